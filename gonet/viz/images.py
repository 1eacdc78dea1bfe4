"""Grids of small images: learned filters, and what they make of an input."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gonet import nn
from gonet.errors import GonetError
from gonet.go.encoding import PLANE_NAMES
from gonet.viz.figures import Figure, new_figure

SIGNED = "RdBu_r"  # red above zero, and blue below
# A Go filter has 48 planes, and these say the most: the stones, the last two moves, and ataris.
TELLING_PLANES = (0, 1, 2, 4, 5, 12, 13)
TITLE_INCHES = 0.3


def gallery(
    images: Sequence[np.ndarray],
    names: Sequence[str] | None = None,
    columns: int = 8,
    colours: str = "gray",
    limits: tuple[float, float] | None = None,
    title: str = "",
    inches: float = 1.4,
) -> Figure:
    """Images (height, width) or RGB. Without `limits`, each has its own scale."""
    columns = min(columns, len(images))
    rows = math.ceil(len(images) / columns)
    tall = inches * images[0].shape[0] / images[0].shape[1] + 0.2 * bool(names)
    figure = new_figure(columns * inches, rows * tall + TITLE_INCHES * bool(title))
    for index, image in enumerate(images):
        axes = figure.add_subplot(rows, columns, index + 1, xticks=[], yticks=[])
        axes.imshow(image, cmap=colours, clim=limits)
        if names:
            axes.set_title(names[index], fontsize=8, pad=3)
    if title:
        figure.suptitle(title, fontsize=11)
    return figure


def filters(net: nn.Network, layer: int = 0, most: int = 32) -> Figure:
    """A conv layer's first `most` filters, a column each, with a row for each of a few input planes."""
    if not 0 <= layer < len(net.nodes) or not isinstance(net.nodes[layer].entry.layer, nn.Conv):
        found = [node.name for node in net.nodes if isinstance(node.entry.layer, nn.Conv)]
        raise GonetError(f"layer {layer} has no filters: the conv layers are {', '.join(found) or 'none'}")
    weight = net.weights()[f"{net.nodes[layer].entry.name}.weight"]
    (count, depth, size, _), is_go = weight.shape, layer == 0 and weight.shape[1] >= len(PLANE_NAMES)
    shown = TELLING_PLANES if is_go else range(min(depth, 8))
    weight = weight[:most, list(shown)]
    # Each filter on its own scale, with a gap of one cell around it.
    scaled = weight / np.maximum(np.abs(weight).max(axis=(1, 2, 3), keepdims=True), 1e-30)
    cells = np.pad(scaled, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    sheet = cells.transpose(1, 2, 0, 3).reshape(len(shown) * (size + 1), -1)[:-1, :-1]
    inches = min(1.2, 11 / len(weight))
    figure = new_figure(max(4, inches * len(weight) + 1.2), inches * len(shown) + 0.8)
    axes = figure.add_subplot(facecolor="#555")
    axes.imshow(sheet, cmap=SIGNED, vmin=-1, vmax=1, interpolation="nearest")
    middles = np.arange(max(len(weight), len(shown))) * (size + 1) + size // 2
    axes.set_xticks(middles[: len(weight)], range(len(weight)), fontsize=8)
    axes.set_yticks(
        middles[: len(shown)], [PLANE_NAMES[i] if is_go else f"plane {i}" for i in shown], fontsize=8
    )
    axes.tick_params(length=0)
    axes.set_title(f"Layer {layer}: {len(weight)} of {count} filters (red is positive)", fontsize=11)
    return figure


def feature_maps(net: nn.Network, sample: ArrayLike, layer: int = 0, most: int = 32) -> Figure:
    """The first `most` planes that a layer makes of one input, (planes, height, width)."""
    if not 0 <= layer < len(net.nodes) or len(net.shapes[layer + 1]) != 3:
        raise GonetError(f"layer {layer} gives no image: choose one before Flatten")
    maps = net.section(0, layer + 1).predict(np.asarray(sample)[None])[0, :most]
    return gallery(
        list(maps), [str(number) for number in range(len(maps))], title=f"Layer {layer}: feature maps"
    )
