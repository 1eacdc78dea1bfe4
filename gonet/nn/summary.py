"""The table that `print(net)` shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gonet.nn.wiring import walk

if TYPE_CHECKING:
    from gonet.nn.network import Network


def summarize(net: Network) -> str:
    """FLOPs are those of one sample's forward pass, by the textbook count."""
    rows = [("", "layer", "output", "parameters", "FLOPs"), ("", "input", _by(net.input_shape), "", "")]
    for node in net.nodes:
        inside = list(walk([node]))
        count = sum(tensor.size for each in inside for tensor in each.parameters.values())
        flops = sum(each.layer.flops(each.input_shape) for each in inside)
        rows.append((node.name, node.layer.describe(), _by(node.output_shape), f"{count:,}", f"{flops:,}"))
    rows.append(("", "total", "", f"{net.layout.size:,}", f"{net.flops:,}"))
    return table(rows, "><<>>")


def table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Columns of text, each aligned "<" or ">"."""
    formats = [f"{side}{max(map(len, column))}" for side, *column in zip(alignments, *rows, strict=True)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)


def _by(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))
