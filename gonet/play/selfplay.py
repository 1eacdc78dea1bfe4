"""Games of a policy against itself, many in one batch, and the paper's value data set."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gonet.data.writer import Position, lone_positions
from gonet.errors import GonetError
from gonet.files import empty_folder
from gonet.go.encoding import AREA_KOMI
from gonet.go.history import History
from gonet.go.scoring import owners, result_text
from gonet.go.sgf_writing import to_sgf
from gonet.play.evaluator import Evaluator
from gonet.play.playouts import TEMPERATURE, has_ended, sample_moves
from gonet.train.stopping import deferred_signals

GAMES_FILE, VALUE_FOLDER = "games.sgf", "value"
LATEST_RANDOM_TURN = 450 / 361  # for each point of the board: the paper drew it from 1 to 450


@dataclass
class _Game:
    history: History
    random_turn: int | None  # from 0
    sample: Position | None = None  # the position after it, with no outcome yet


def self_play(
    evaluator: Evaluator,
    games: int,
    out: str | os.PathLike[str],
    *,
    value_data: bool = False,
    komi: float = AREA_KOMI,
    temperature: float = TEMPERATURE,
    batch: int | None = None,
    progress: bool = False,
) -> int:
    """Writes `out`/games.sgf, and returns the number of moves. Games go on until only eyes are left.

    With `value_data`, each game has one uniformly random move at a random turn, and `out`/value is a data
    set of the position after it. Ctrl-C and SIGTERM keep the finished games. Raises GonetError.
    """
    batch = (512 if evaluator.model.backend.is_gpu else 64) if batch is None else batch
    if games < 1 or batch < 1 or not 0 < temperature < math.inf:
        raise GonetError("the games, the batch and the temperature must each be above 0")
    start, turns = History(evaluator.size, komi), 0
    folder = empty_folder(Path(out))
    with deferred_signals() as stop_signals, ExitStack() as stack:
        stack.enter_context(evaluator.model.backend.many_passes())
        file = stack.enter_context((folder / GAMES_FILE).open("xb"))
        keep = (
            stack.enter_context(lone_positions(folder / VALUE_FOLDER, evaluator.size)) if value_data else None
        )
        bar = stack.enter_context(
            tqdm(total=games, unit=" games", smoothing=0, disable=None if progress else True)
        )
        for game in _finished(evaluator, start, games, batch, temperature, value_data, stop_signals):
            black_lead = float(owners(game.history.board.stones).sum() - komi)
            info = {"PB": "gonet", "PW": "gonet", "RU": "Chinese", "RE": result_text(black_lead)}
            if keep and game.sample and game.random_turn is not None:
                info["GC"] = f"Move {game.random_turn + 1} is random."
                outcome = int(np.sign(black_lead)) * (1 if game.sample.black_to_move else -1)
                keep(game.sample._replace(outcome=outcome))
            file.write(to_sgf(game.history, info))
            file.flush()
            turns += len(game.history.turns)
            bar.update()
    return turns


def _finished(
    evaluator: Evaluator,
    start: History,
    games: int,
    batch: int,
    temperature: float,
    value_data: bool,
    stop_signals: list[int],
) -> Iterator[_Game]:
    """A game that ends before it has given its position is dropped, and another takes its place."""
    latest, rng = round(LATEST_RANDOM_TURN * evaluator.size**2), evaluator.rng
    live: list[_Game] = []
    while games and not stop_signals:
        while len(live) < min(batch, games):
            live.append(_Game(start.copy(), int(rng.integers(latest)) if value_data else None))
        moves = sample_moves(evaluator, [game.history for game in live], temperature)
        for game, move in zip(list(live), moves, strict=True):
            history, board = game.history, game.history.board
            if len(history.turns) == game.random_turn:
                legal = [point for point in board.legal_moves().tolist() if not history.repeats(point)]
                move = legal[rng.integers(len(legal))] if legal else None
            elif len(history.turns) - 1 == game.random_turn and move is not None:
                game.sample = Position(board.codes(), move, 0, board.to_move == "B", history.komi)
            history.play(move)
            if has_ended(history):
                live = [other for other in live if other is not game]
                if game.sample or not value_data:
                    games -= 1
                    yield game
