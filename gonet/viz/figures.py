"""Makes and saves figures without pyplot, so that they need no screen and leave no global state."""

import io
import os
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from gonet.errors import GonetError
from gonet.extras import require
from gonet.files import write_atomically

Figure: TypeAlias = Any
Axes: TypeAlias = Any
DPI = 110


def new_figure(width: float, height: float) -> Figure:
    """Sizes are in inches. Raises GonetError without Matplotlib."""
    return _figure_class()(figsize=(width, height), dpi=DPI, layout="constrained")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """In the format that the suffix names, such as .png, .svg or .pdf. Raises GonetError for any other."""
    write_atomically(Path(path), _encoded(figure, checked_format(path)))


def checked_format(path: str | os.PathLike[str]) -> str:
    """Raises GonetError if `save` would."""
    kind = Path(path).suffix.lower().removeprefix(".")
    _figure_class()
    if kind not in ("png", "jpg", "jpeg", "svg", "pdf"):
        raise GonetError(f"cannot write a picture to {path}: end the name with .png, .svg or .pdf")
    return kind


def _encoded(figure: Figure, kind: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=kind)
    return buffer.getvalue()


@cache
def _figure_class() -> type:
    # Jupyter learns to show a plain Figure only from pyplot.
    plain = require("matplotlib.figure", "A picture").Figure
    return type("Figure", (plain,), {"_repr_png_": lambda figure: _encoded(figure, "png")})
