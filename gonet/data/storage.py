"""The prepared data set on disk: a folder of .npy files and a manifest. docs/data.md describes it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from gonet.data.dataset import Dataset, all_rows, fingerprint_of
from gonet.errors import GonetError
from gonet.go.encoding import PLANE_NAMES, PLANES_VERSION

FORMAT, FORMAT_VERSION = "gonet data set", 1
MANIFEST = "dataset.json"  # arrives last, so a folder that has one is whole
STAGING = ".unfinished"
GAME_SOURCES, REPORT_LOG = "games.txt", "report.log"
DTYPES = {
    "codes": "<u2",
    "moves": "<i2",
    "outcomes": "i1",
    "black_to_move": "?",
    "game_starts": "<i8",
    "game_keys": "<u8",
    "game_komi": "<f4",
}
FILES = (*(f"{name}.npy" for name in DTYPES), GAME_SOURCES, REPORT_LOG, MANIFEST)

# What NumPy raises for a file that is not a whole .npy of plain numbers.
NPY_ERRORS = (ValueError, EOFError, OverflowError, SyntaxError, TypeError, TokenError)


class ArrayWriter:
    """A .npy file whose length is known only at the end. Any thread can write rows, in any order."""

    def __init__(self, folder: Path, name: str, row_shape: tuple[int, ...] = ()) -> None:
        self._path, self._dtype, self._row_shape = folder / f"{name}.npy", np.dtype(DTYPES[name]), row_shape
        self._row_bytes = self._dtype.itemsize * int(np.prod(row_shape))
        self._path.touch()
        self._header_bytes = self.set_length(0)

    def set_length(self, rows: int) -> int:
        """Write the header and return its size, which NumPy pads so that it stays the same."""
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (rows, *self._row_shape)}
        with self._path.open("r+b") as file:
            np.lib.format.write_array_header_1_0(file, header)
            return file.tell()

    def write(self, first_row: int, rows: np.ndarray) -> None:
        # Not through a memory map, where a full disk would be a crash instead of an OSError.
        with self._path.open("r+b") as file:
            file.seek(self._header_bytes + first_row * self._row_bytes)
            file.write(np.ascontiguousarray(rows, self._dtype).data)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A place to write a data set's files, which replace those in `folder` only if all goes well.

    The caller holds the folder's lock.
    """
    stage = folder / STAGING
    shutil.rmtree(stage, ignore_errors=True)  # left by a process that was killed
    stage.mkdir()
    try:
        yield stage
        for name in FILES:
            with (stage / name).open("r+b") as file:
                os.fsync(file.fileno())
    except BaseException as error:
        shutil.rmtree(stage, ignore_errors=True)
        if isinstance(error, OSError):
            raise GonetError(
                f"cannot write the data set in {folder} ({error.strerror or error}): make room for about 730 "
                "bytes a position, or use another disk (with --out, or GONET_CACHE for the cache)"
            ) from error
        raise
    (folder / MANIFEST).unlink(missing_ok=True)
    for name in FILES:
        (stage / name).replace(folder / name)
    stage.rmdir()


def write_manifest(folder: Path, size: int, provenance: dict[str, Any]) -> None:
    arrays = _map_arrays(folder)
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "planes_version": PLANES_VERSION,
        "size": size,
        "games": len(arrays["game_keys"]),
        "positions": len(arrays["codes"]),
        "fingerprint": fingerprint_of(*arrays.values()),
        **provenance,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def is_prepared(folder: Path) -> bool:
    """Whether the folder is meant as a prepared data set, whole or not."""
    signs = (STAGING, "codes.npy", "game_keys.npy")
    return any((folder / name).exists() for name in signs) and not (folder / "planes.npy").exists()


def read_manifest(folder: Path) -> dict[str, Any]:
    """Raises GonetError unless it is the manifest of a data set that this version reads."""
    if not (folder / MANIFEST).exists():
        raise GonetError(
            f"the data set {folder} is unfinished (it has no {MANIFEST}): run gonet prepare again"
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, RecursionError):
        raise _damaged(folder, f"{MANIFEST} is not JSON") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise GonetError(f"{folder / MANIFEST} is not gonet's: give a folder that gonet prepare wrote")
    if not all(type(manifest.get(key)) is int for key in ("version", "planes_version", "size")):
        raise _damaged(folder, f"{MANIFEST} lacks a version or the board size")
    if manifest["version"] > FORMAT_VERSION or manifest["planes_version"] > PLANES_VERSION:
        raise GonetError(f"the data set {folder} is from a newer gonet: upgrade gonet, or prepare it again")
    if manifest["planes_version"] < PLANES_VERSION:
        raise GonetError(f"the data set {folder} holds an older definition of the planes: prepare it again")
    return manifest


def open_prepared(folder: Path) -> Dataset:
    """Map a prepared data set. Raises GonetError if it is unfinished, damaged, foreign or newer."""
    manifest = read_manifest(folder)
    arrays = _map_arrays(folder)
    size, codes = manifest["size"], arrays["codes"]
    fingerprint = fingerprint_of(*arrays.values())
    if fingerprint != manifest.get("fingerprint") or codes.shape[1:] != (size * size,) or size < 0:
        raise _damaged(folder, "its files have changed since it was written")
    return Dataset(
        inputs=arrays.pop("codes"),
        packed=True,
        shape=(len(PLANE_NAMES), size, size),
        rows=all_rows(len(codes)),
        fingerprint=fingerprint,
        **arrays,
    )


def _map_arrays(folder: Path) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, dtype in DTYPES.items():
        try:
            arrays[name] = array = np.lib.format.open_memmap(folder / f"{name}.npy", mode="r")
        except (FileNotFoundError, *NPY_ERRORS):
            raise _damaged(folder, f"{name}.npy is missing or cut short") from None
        if array.dtype != dtype or array.ndim != (2 if name == "codes" else 1):
            raise _damaged(folder, f"{name}.npy has the wrong type or shape")
    return arrays


def _damaged(folder: Path, cause: str) -> GonetError:
    return GonetError(f"the data set {folder} is damaged ({cause}): copy or prepare it again")
