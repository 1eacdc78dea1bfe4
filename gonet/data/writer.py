"""Games into the arrays of a data set, on every core.

Threads, not processes: the kernel runs without the GIL and is compiled once, and threads need no guard in
the user's script and no fork of a process that may hold CUDA.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gonet.data.report import printable
from gonet.data.storage import DTYPES, GAME_SOURCES, REPORT_LOG, ArrayWriter, staging, write_manifest
from gonet.go.game import Game, encode_games
from gonet.machine import usable_cores

JOB_POSITIONS, JOB_GAMES = 4096, 256  # either takes about 3 MB
POSITION_ARRAYS = ("codes", "moves", "outcomes", "black_to_move")

KeyedGame = tuple[Game, int]  # with its entry in game_keys


def write_games(folder: Path, size: int, games: Iterable[KeyedGame]) -> None:
    """Write every array and the list of sources. The files are the same on any number of cores."""
    writers = _writers(folder, size)
    workers = usable_cores()
    waiting: deque[Future[None]] = deque()
    job: list[KeyedGame] = []
    first_game = first_row = game_count = row_count = 0
    pool = ThreadPoolExecutor(workers, thread_name_prefix="gonet-prepare")
    try:
        with (folder / GAME_SOURCES).open("w", encoding="utf-8") as sources:
            for game, key in games:
                print(printable(game.source), file=sources)
                job.append((game, key))
                game_count += 1
                row_count += len(game.moves)
                if row_count - first_row >= JOB_POSITIONS or len(job) == JOB_GAMES:
                    waiting.append(pool.submit(_write_job, writers, job, first_game, first_row))
                    job, first_game, first_row = [], game_count, row_count
                    if len(waiting) > 2 * workers:  # reading is the faster half: hold it back
                        waiting.popleft().result()
        if job:
            waiting.append(pool.submit(_write_job, writers, job, first_game, first_row))
        for future in waiting:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    _finish(writers, game_count, row_count)


class Position(NamedTuple):
    codes: np.ndarray
    move: int
    outcome: int
    black_to_move: bool
    komi: float


@contextmanager
def lone_positions(folder: Path, size: int) -> Iterator[Callable[[Position], None]]:
    """Gives a function that adds a position as a game of its own. The folder is whole after the block."""
    folder.mkdir()
    with staging(folder) as stage:
        writers, rows, keys = _writers(stage, size), 0, np.random.default_rng(0)

        def add(position: Position) -> None:
            nonlocal rows
            columns = dict(zip((*POSITION_ARRAYS, "game_komi"), position, strict=True))
            for name, value in (columns | {"game_starts": rows, "game_keys": keys.integers(1 << 63)}).items():
                writers[name].write(rows, np.array([value]))
            rows += 1

        yield add
        _finish(writers, rows, rows)
        (stage / GAME_SOURCES).write_text("self-play\n" * rows, encoding="utf-8")
        (stage / REPORT_LOG).touch()
        write_manifest(stage, size, {})


def _writers(folder: Path, size: int) -> dict[str, ArrayWriter]:
    return {name: ArrayWriter(folder, name, (size * size,) if name == "codes" else ()) for name in DTYPES}


def _finish(writers: dict[str, ArrayWriter], game_count: int, row_count: int) -> None:
    writers["game_starts"].write(game_count, np.array([row_count]))
    for name, writer in writers.items():
        writer.set_length(row_count if name in POSITION_ARRAYS else game_count + (name == "game_starts"))


def _write_job(
    writers: dict[str, ArrayWriter], job: list[KeyedGame], first_game: int, first_row: int
) -> None:
    games = [game for game, _ in job]
    writers["codes"].write(first_row, encode_games(games))
    for name in POSITION_ARRAYS[1:]:
        writers[name].write(first_row, np.concatenate([getattr(game, name) for game in games]))
    starts = np.cumsum([first_row, *(len(game.moves) for game in games[:-1])])
    writers["game_starts"].write(first_game, starts)
    writers["game_keys"].write(first_game, np.array([key for _, key in job], np.uint64))
    writers["game_komi"].write(first_game, np.array([game.komi for game in games], float))  # None is NaN
