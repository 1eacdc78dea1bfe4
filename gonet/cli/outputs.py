"""Checks where a command will write, before the work that fills it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gonet.errors import GonetError
from gonet.files import numbered_folder


def check_output(output: str | None, *inputs: str | None) -> None:
    if output is None:
        return
    path = Path(output)
    if path.is_dir() or not path.parent.is_dir():
        raise GonetError(f"cannot write {output}: name a file in a folder that exists")
    if path.suffix == ".safetensors":
        raise GonetError(f"{output} is a name for a model, and one could be lost: choose another")
    if path.exists() and any(given and Path(given).exists() and path.samefile(given) for given in inputs):
        raise GonetError(f"{output} is also the input, which would be lost: choose another name")


@contextmanager
def output_folder(given: str | None, name: str) -> Iterator[Path]:
    """The user's, or a new one under runs/, which goes again if it is left empty."""
    folder = Path(given or numbered_folder(name))
    try:
        yield folder
    finally:
        if not given:
            with suppress(OSError):
                folder.rmdir()
