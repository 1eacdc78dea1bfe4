"""The table that `print(net)` shows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gonet.nn.network import Network


def summarize(net: Network) -> str:
    """FLOPs are those of one sample's forward pass, by the textbook count."""
    rows = [("", "layer", "output", "parameters", "FLOPs"), ("", "input", _by(net.input_shape), "", "")]
    for index, layer in enumerate(net.layers):
        count = sum(math.prod(tensor.shape) for tensor in net.layout.layers[index].values())
        flops = layer.flops(net.shapes[index])
        rows.append((str(index), layer.describe(), _by(net.shapes[index + 1]), f"{count:,}", f"{flops:,}"))
    rows.append(("", "total", "", f"{net.layout.size:,}", f"{net.flops:,}"))
    return table(rows, "><<>>")


def table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Columns of text, each aligned "<" or ">"."""
    formats = [f"{side}{max(map(len, column))}" for side, *column in zip(alignments, *rows, strict=True)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)


def _by(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))
