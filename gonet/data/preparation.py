"""From game records to a prepared data set."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from tqdm.auto import tqdm

from gonet.data.archives import StrPath, record_files
from gonet.data.filters import NO_FILTERS, Filters
from gonet.data.locking import LOCK_FILE, locked
from gonet.data.records import count_as_skipped, count_as_used, games_in
from gonet.data.report import Report, printable
from gonet.data.storage import FILES, MANIFEST, REPORT_LOG, STAGING, staging, write_manifest
from gonet.data.writer import KeyedGame, write_games
from gonet.errors import GonetError
from gonet.go.game import Game

USUAL_SIZE = 19
# Games that share this many opening moves fall on one side of a split, as a game and its cut-off copy must.
OPENING_MOVES = 50


def prepare(*paths: StrPath, out: StrPath, filters: Filters = NO_FILTERS, overwrite: bool = False) -> Report:
    """Write the games under `paths` as a data set in the folder `out`, and report on them.

    `out` must be new or empty, unless `overwrite` allows replacing the data set in it. Raises GonetError if
    no game can be used. After any failure `out` is as it was.
    """
    files, folder = record_files(paths), Path(out)
    if not files:
        names = ", ".join(printable(str(path)) for path in paths) or "the paths given"
        raise GonetError(
            f"there are no game records in {names}: give .sgf files, or folders or archives of them"
        )
    _check_destination(folder, overwrite)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        _check_destination(folder, overwrite)  # another process may have finished in between
        try:
            return prepare_locked(files, folder, filters)
        except BaseException:
            if is_new and {entry.name for entry in folder.iterdir()} == {LOCK_FILE}:
                shutil.rmtree(folder, ignore_errors=True)
            raise


def _check_destination(folder: Path, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise GonetError(f"{folder} is a file: name a new folder for the data set")
    names = {entry.name for entry in folder.iterdir()} - {LOCK_FILE, "lost+found"}
    if MANIFEST in names and "codes.npy" in names:
        if not overwrite:
            raise GonetError(f"{folder} already holds a data set: name a new folder, or add --overwrite")
    elif names - ({STAGING, *FILES} if names & {STAGING, "game_keys.npy"} else set()):
        raise GonetError(f"{folder} holds files that are not a data set: name a new or empty folder")


def prepare_locked(files: list[Path], folder: Path, filters: Filters, stamp: str | None = None) -> Report:
    """`prepare`, for a caller that holds the folder's lock. `stamp` goes into the manifest."""
    with staging(folder) as stage:
        size = filters.size or USUAL_SIZE
        report, sizes = _write(files, stage, filters, size)
        # Reading is quick beside encoding, so a wrong first guess costs little.
        if filters.size is None and sizes and sizes[size] < max(sizes.values()):
            size = max(sizes, key=lambda size: (sizes[size], size))
            report, _ = _write(files, stage, filters, size)
        if not report.used:
            reason, count = report.skipped.most_common(1)[0]
            example = next((note.source for note in report.notes if note.reason == reason), files[0])
            raise GonetError(
                f"no game could be used ({report.skipped.total():,} skipped; {count:,} like "
                f"{printable(str(example))}: {reason}): check the files and the filters"
            )
        provenance = {"filters": asdict(filters), "cut_short": report.cut_short, "skipped": report.skipped}
        write_manifest(stage, size, provenance | ({"stamp": stamp} if stamp else {}))
    return report


def _write(files: list[Path], stage: Path, filters: Filters, size: int) -> tuple[Report, Counter[int]]:
    """Also counts, by board size, the games that pass the filters."""
    sizes: Counter[int] = Counter()
    total = sum(file.stat().st_size for file in files if file.is_file())
    for name in FILES:
        (stage / name).unlink(missing_ok=True)
    with (
        (stage / REPORT_LOG).open("w", encoding="utf-8") as log,
        tqdm(desc="Preparing", total=total, unit="B", unit_scale=True, leave=False, disable=None) as bar,
    ):
        report = Report(log=log)
        write_games(stage, size, _chosen(games_in(files, report, bar.update), filters, size, report, sizes))
        print(report, file=log)
    report.log = None
    return report, sizes


def _chosen(
    games: Iterable[Game], filters: Filters, size: int, report: Report, sizes: Counter[int]
) -> Iterator[KeyedGame]:
    right_size = Filters(size=size)
    seen: set[bytes] = set()
    for game in games:
        if not (objection := filters.objection(game)):
            sizes[game.size] += 1
            objection = right_size.objection(game)
        if not objection:
            form = game.canonical_form()
            if (identity := hashlib.sha256(form.data).digest()[:14]) not in seen:
                seen.add(identity)
                count_as_used(game, report)
                opening = hashlib.sha256(form[: size * size + OPENING_MOVES].data)
                yield game, int.from_bytes(opening.digest()[:8], "little")
                continue
        count_as_skipped(game, objection or "duplicate of an earlier game", report)
