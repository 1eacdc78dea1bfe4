"""One door to every kind of training data."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from gonet.data.archives import StrPath, record_files
from gonet.data.dataset import Dataset
from gonet.data.filters import NO_FILTERS, Filters
from gonet.data.locking import locked
from gonet.data.storage import MANIFEST, REPORT_LOG, is_prepared, open_prepared, read_manifest
from gonet.data.tensor_files import is_tensors, load_tensors
from gonet.errors import GonetError
from gonet.go.encoding import PLANES_VERSION
from gonet.machine import cache_folder
from gonet.ranks import ALONE, Ranks
from gonet.sources import source_digest

logger = logging.getLogger(__name__)

STARTER_GAMES = Path(__file__).with_name("starter.sgf.xz")
# The code that decides what a cached data set holds.
READER_SOURCES = ("go/*.py", "data/archives.py", "data/filters.py", "data/preparation.py", "data/writer.py")


def load_dataset(*paths: StrPath, filters: Filters = NO_FILTERS, ranks: Ranks = ALONE) -> Dataset:
    """Open game records, one prepared data set, or one set of tensors (.npz, or a folder of .npy).

    Records are prepared once and cached. With no path, opens the embedded, machine-played starter games.
    Raises GonetError, with the cause and the fix, for anything else.
    """
    if ranks.size > 1:  # the leader prepares, and the others find its work in the cache
        opened = cache(lambda: load_dataset(*paths, filters=filters))
        fingerprint = ranks.from_leader(lambda: opened().fingerprint)
        if (dataset := opened()).fingerprint != fingerprint:
            raise GonetError(
                f"rank {ranks.rank} finds other data than rank 0: give every machine the same files"
            )
        return dataset
    places = [Path(path) for path in paths] or [STARTER_GAMES]
    for place in places:
        folder = place.parent if place.name == MANIFEST and place.exists() else place
        if not (is_prepared(folder) or is_tensors(place)):
            continue
        if len(places) > 1:
            raise GonetError(
                f"{place} is a data set, and those cannot be combined: give it alone, or only game records"
            )
        dataset = open_prepared(folder) if is_prepared(folder) else load_tensors(place)
        is_right_size = filters.size is None or dataset.shape[1:] == (filters.size, filters.size)
        if replace(filters, size=None) != NO_FILTERS or not is_right_size:
            raise GonetError(
                f"filters choose among game records, and {place} is a finished data set: "
                "leave them out, or give the records"
            )
        return dataset
    return _cached(places, filters)


def _cached(places: list[Path], filters: Filters) -> Dataset:
    files = record_files(places)
    if not files:
        raise GonetError(
            f"there is no data in {', '.join(map(str, places))}: give .sgf files or archives of them, "
            "a prepared data set, an .npz file or a folder with planes.npy"
        )
    # One folder for each request, so that changed files replace their old data set instead of piling up.
    folder = _cache_root() / _digest([place.resolve() for place in places], filters)
    stamp = _digest(PLANES_VERSION, source_digest(*READER_SOURCES), list(map(_file_state, files)))
    folder.mkdir(exist_ok=True)
    with locked(folder, wait=True):
        with suppress(GonetError):  # absent or damaged: make it again
            if read_manifest(folder).get("stamp") == stamp:
                return open_prepared(folder)

        from gonet.data.preparation import prepare_locked  # only now are Numba and sgfmill needed

        logger.info("Preparing the games, once, in %s", folder)
        report = prepare_locked(files, folder, filters, stamp)
        logger.info(
            "%s%s", report, f"\nEach file and move is in {folder / REPORT_LOG}" if report.notes else ""
        )
        return open_prepared(folder)


def _file_state(file: Path) -> tuple[object, ...]:
    """The change time and inode give away an edit that keeps the size and restores the modification time."""
    try:
        state = file.stat()
    except OSError:  # a broken link, which the report will name
        return ()
    return file.name, state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:20]


def _cache_root() -> Path:
    root = cache_folder() / "datasets"
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    return root if root.is_dir() and os.access(root, os.W_OK) else _temporary_root(root)


@cache
def _temporary_root(unwritable: Path) -> Path:
    logger.warning("Cannot write to %s, so prepared games will not be kept: set GONET_CACHE", unwritable)
    root = Path(tempfile.mkdtemp(prefix="gonet-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root
