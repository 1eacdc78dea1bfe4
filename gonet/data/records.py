"""Games from files, folders and archives."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gonet.data.archives import StrPath, Unpacker, record_files
from gonet.data.filters import NO_FILTERS, Filters
from gonet.data.report import Note, Report
from gonet.errors import GonetError
from gonet.go.game import Fault, Game
from gonet.go.sgf import read_sgf

logger = logging.getLogger(__name__)


def read_games(
    *paths: StrPath, filters: Filters = NO_FILTERS, report: Report | None = None
) -> Iterator[Game]:
    """Yield the games in SGF files, folders and archives (tar, zip, gz, bz2, xz), duplicates included.

    A bad record never raises: it is counted in `report`, or without one in a logged warning at the end.
    Raises GonetError at once for a path that is missing or in a format that gonet does not read.
    """
    files = record_files(paths)

    def games() -> Iterator[Game]:
        tally = Report() if report is None else report
        for game in games_in(files, tally):
            if objection := filters.objection(game):
                count_as_skipped(game, objection, tally)
            else:
                count_as_used(game, tally)
                yield game
        if report is None and tally.notes:
            logger.warning("%s\nFor each file and move, pass a Report to read_games", tally)

    return games()


def read_game(path: StrPath) -> Game:
    """The first game of a file, even if it is only a set-up position. Raises GonetError."""
    if Path(path).is_dir():
        raise GonetError(f"{path} is a folder: give one SGF file")
    report = Report()
    games = games_in(record_files([path]), report, needs_moves=False)
    if (game := next(games, None)) is None or report.notes:
        reason = report.notes[0].reason if report.notes else "no SGF in it"
        raise GonetError(f"{path} gives no game ({reason}): check the file")
    if game.cut_short:
        logger.warning("%s ends at move %s: %s", path, game.cut_short.move, game.cut_short.reason)
    if next(games, None):
        logger.warning("%s holds several games, and this is the first", path)
    return game


def games_in(
    files: list[Path],
    report: Report,
    on_read: Callable[[int], object] = lambda count: None,
    needs_moves: bool = True,
) -> Iterator[Game]:
    """Every readable game. Only the unreadable ones are put in `report`: the caller judges the rest."""
    unpacker = Unpacker(
        partial(read_sgf, needs_moves=needs_moves),
        lambda name, reason: report.add(Note("skipped", name, reason)),
    )
    for file in files:
        for source, game in unpacker.unpack(file, on_read):
            if isinstance(game, Fault):
                report.add(Note("skipped", source, game.reason, game.move))
            else:
                yield game


def count_as_used(game: Game, report: Report) -> None:
    report.used += 1
    report.positions += len(game.moves)
    if game.cut_short:
        report.add(Note("cut short", game.source, game.cut_short.reason, game.cut_short.move))


def count_as_skipped(game: Game, reason: str, report: Report) -> None:
    """For a game that could be read. Its own fault is still worth knowing."""
    fault = game.cut_short
    detail = f"also cut short at move {fault.move}: {fault.reason}" if fault else ""
    report.add(Note("skipped", game.source, reason, detail=detail))
