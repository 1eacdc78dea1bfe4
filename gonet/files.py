"""Writing that survives a crash, and overwrites nothing unasked."""

import os
from contextlib import suppress
from pathlib import Path

from gonet.errors import GonetError


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a killed writer left. Only the folder's one writer may call this."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def numbered_folder(name: str) -> Path:
    """Makes runs/NAME-1, or the next that is free."""
    number = 1
    while True:
        with suppress(FileExistsError):
            (path := Path("runs", f"{name}-{number}")).mkdir(parents=True)
            return path
        number += 1


def empty_folder(path: Path) -> Path:
    """Makes it if need be. Raises GonetError if it holds anything."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise GonetError(f"{path} is already in use: give --out a new or empty folder")
    path.mkdir(parents=True, exist_ok=True)
    return path
