"""Safetensors files with a kind and a format version: the container of models and checkpoints."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from gonet.errors import GonetError
from gonet.files import write_atomically

METADATA_KEY = (
    "gonet"  # just one, as safetensors orders keys at random and equal models should be equal files
)


def write(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    tensors: Mapping[str, Any],
) -> None:
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header = {"format": kind, "format_version": version, "crc32": _checksum(contiguous), **header}
    metadata = {METADATA_KEY: json.dumps(header)}
    write_atomically(Path(path), safetensors.numpy.save(contiguous, metadata))


@contextmanager
def reading(
    path: str | os.PathLike[str], kind: str, version: int
) -> Iterator[tuple[Any, dict[str, np.ndarray]]]:
    """The header and the tensors. Whatever the block finds amiss in them counts as damage to the file."""
    if not Path(path).is_file():
        raise GonetError(f"there is no {kind} file at {path}: check the path")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(METADATA_KEY, "{}"))
            if header.get("format") != kind:
                found = f"a gonet {header['format']}" if "format" in header else "not from gonet"
                raise GonetError(f"{path} is {found}: give a gonet {kind}")
            if header["format_version"] > version:
                raise GonetError(
                    f"{path} is in {kind} format {header['format_version']}: upgrade gonet to read it"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            if _checksum(tensors) != header["crc32"]:
                raise ValueError("its checksum is wrong")
            yield header, tensors
    except GonetError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise GonetError(f"{path} is damaged or is no gonet {kind} ({error}): use another copy") from error


def _checksum(tensors: Mapping[str, np.ndarray]) -> int:
    """Safetensors notices a file that is cut short, but not one whose numbers have changed."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return checksum
