"""The user's tensors on disk: an .npz file, or a folder of .npy files. Nothing is ever unpickled."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gonet.data.dataset import Dataset
from gonet.data.storage import NPY_ERRORS
from gonet.data.tensors import dataset_from_arrays
from gonet.errors import GonetError

ARRAY_NAMES = ("planes", "moves", "outcomes", "games", "black_to_move", "channels_last")
ZIP_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields before the data


def is_tensors(path: Path) -> bool:
    if path.is_dir():
        return any((path / f"{name}.npy").exists() for name in ARRAY_NAMES)
    return path.suffix.lower() in (".npz", ".npy") and path.exists()


def load_tensors(path: Path) -> Dataset:
    """Memory-maps every array that is not compressed."""
    if path.suffix.lower() == ".npy" and not path.is_dir():
        raise GonetError(
            f"{path} is a single array: give a folder with planes.npy and moves.npy or outcomes.npy"
        )
    arrays, found = _read_folder(path) if path.is_dir() else _read_npz(path)
    if "planes" not in arrays or not {"moves", "outcomes"} & arrays.keys():
        raise GonetError(f"{path} holds the arrays {found}: it needs 'planes', with 'moves' or 'outcomes'")
    layout = arrays.pop("channels_last", None)
    try:
        return dataset_from_arrays(**arrays, channels_last=None if layout is None else bool(layout.any()))
    except GonetError as error:
        raise GonetError(f"{path}: {error}") from None


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise GonetError(f"{what} does not fit in memory: save it uncompressed, with np.savez") from None
    except (*NPY_ERRORS, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error):
        raise GonetError(
            f"{what} is damaged or holds Python objects: save plain arrays again with np.save or np.savez"
        ) from None


def _read_folder(folder: Path) -> tuple[dict[str, np.ndarray], list[str]]:
    found = sorted(file.stem for file in folder.glob("*.npy"))
    arrays: dict[str, np.ndarray] = {}
    for name in set(found).intersection(ARRAY_NAMES):
        with _reading(str(file := folder / f"{name}.npy")):
            arrays[name] = np.lib.format.open_memmap(file, mode="r")
    return arrays, found


def _read_npz(path: Path) -> tuple[dict[str, np.ndarray], list[str]]:
    with _reading(str(path)), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        arrays = {
            name: _member_array(path, archive, members[name]) for name in ARRAY_NAMES if name in members
        }
    return arrays, sorted(members)


def _member_array(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as stream:
        # Labels are read whole, which also verifies their checksum.
        is_mappable = member.filename == "planes.npy" and member.compress_type == zipfile.ZIP_STORED
        if is_mappable and np.lib.format.read_magic(stream) == (1, 0):
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            if (
                not dtype.hasobject
                and 0 < np.prod(shape) * dtype.itemsize == member.file_size - stream.tell()
            ):
                # np.load cannot map an .npz, but an uncompressed member is a plain .npy inside it.
                offset = _data_offset(path, member) + stream.tell()
                return np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran else "C")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    with path.open("rb") as file:
        file.seek(member.header_offset)
        lengths = ZIP_LOCAL_HEADER.unpack(file.read(ZIP_LOCAL_HEADER.size))
    return member.header_offset + ZIP_LOCAL_HEADER.size + sum(lengths)
