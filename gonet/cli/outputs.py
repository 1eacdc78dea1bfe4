"""Checks a file to be written, before the work that fills it."""

from pathlib import Path

from gonet.errors import GonetError


def check_output(output: str | None, *inputs: str | None) -> None:
    if output is None:
        return
    path = Path(output)
    if path.is_dir() or not path.parent.is_dir():
        raise GonetError(f"cannot write {output}: name a file in a folder that exists")
    if path.exists() and any(given and Path(given).exists() and path.samefile(given) for given in inputs):
        raise GonetError(f"{output} is also the input, which would be lost: choose another name")
