"""Winograd convolution on a CPU: transform tiles of the image, multiply, transform back.

A tile of m x m outputs under an r x r filter costs (m + r - 1)^2 products in place of (m r)^2. The backward
pass is the exact transpose of the forward one, so both gradients share one transform of `dy` and one copy of
the transformed weights.
"""

import math

import numpy as np

from gonet.backend.base import Array, Backend, Workspace
from gonet.backend.convolution import Convolution, ConvShape
from gonet.backend.winograd_transforms import Stage, cook_toom, transform

# A longer span saves more products and loses more digits. These keep a layer within 1e-5 of float64.
LONGEST_SPAN = {3: 7, 5: 8, 7: 8}
FEWEST_CHANNELS = 4  # with fewer, the transforms cost more than the products that they save


def best_tile(shape: ConvShape) -> int | None:
    """The tile side that takes the fewest products, or None where the plain convolution is better."""
    if shape.size not in LONGEST_SPAN or min(shape.inputs, shape.outputs) < FEWEST_CHANNELS:
        return None
    sides = range(2, LONGEST_SPAN[shape.size] - shape.size + 2)
    return min(sides, key=lambda side: _tile_count(shape, side) * (side + shape.size - 1) ** 2)


def _tile_count(shape: ConvShape, side: int) -> int:
    return math.ceil(shape.out_height / side) * math.ceil(shape.out_width / side)


class WinogradConvolution(Convolution):
    def __init__(self, backend: Backend, shape: ConvShape, weight: Array, bias: Array, tile: int) -> None:
        super().__init__(backend, shape, weight, bias)
        self.tile = tile
        span = tile + shape.size - 1
        self.components = span**2
        self.tiles_an_image = _tile_count(shape, tile)
        filter_matrix = cook_toom(tile, shape.size).filter
        self.filter_transform = np.kron(filter_matrix, filter_matrix).astype(np.float32)  # (components, taps)
        self.transformed = backend.empty(self.components * shape.inputs * shape.outputs, np.float32).reshape(
            self.components, shape.inputs, shape.outputs
        )
        self.sum_component = span + 1  # interpolation point (1, 1), where a tile's transform is its sum
        self.floor = np.float32(0 if shape.relu else -np.inf)
        # Stands in for every point off the image: row 0 is read as zeros, and row 1 is written and ignored.
        self.off_image = np.zeros((2, max(shape.inputs, shape.outputs)), np.float32)

    def scratch(self) -> int:
        return self.components * self.tiles_an_image * (self.shape.inputs + self.shape.outputs)

    def refresh(self) -> None:
        taps = self.weight.reshape(self.shape.size**2, -1)
        np.matmul(self.filter_transform, taps, out=self.transformed.reshape(self.components, -1))

    def forward(self, work: Workspace, x: Array, y: Array, skip: Array | None = None) -> None:
        inputs, outputs = self._tiles(work, len(x))
        self._transform(Stage.INPUT, x, inputs, x)
        work.matmul(inputs, self.transformed, outputs)
        self._transform(Stage.OUTPUT, y, outputs, self.bias.reshape(1, 1, 1, -1), skip)

    def backward(
        self,
        work: Workspace,
        x: Array,
        y: Array,
        dy: Array,
        dx: Array | None,
        dweight: Array,
        dbias: Array,
        skip: Array | None = None,
    ) -> None:
        inputs, outputs = self._tiles(work, len(x))
        # Transforming x again costs about what fetching a kept transform would, in a third of the memory.
        self._transform(Stage.INPUT, x, inputs, x)
        self._transform(Stage.OUTPUT_GRADIENT, dy, outputs, y, dy if self.shape.skip_joins else None)
        self.backend.sum_rows(outputs[self.sum_component], dbias)
        dtransformed = work.take("weight tiles", self.transformed.shape)
        work.matmul(inputs.transpose(0, 2, 1), outputs, dtransformed)
        dtaps = dweight.reshape(self.shape.size**2, -1)
        np.matmul(self.filter_transform.T, dtransformed.reshape(self.components, -1), out=dtaps)
        if dx is not None:
            work.matmul(outputs, self.transformed.transpose(0, 2, 1), inputs)
            self._transform(Stage.INPUT_GRADIENT, dx, inputs, dx, skip)

    def _tiles(self, work: Workspace, rows: int) -> tuple[Array, Array]:
        """Buffers of (components, tiles, channels), for the input side and for the output side."""
        tiles = rows * self.tiles_an_image
        # One spare tile keeps the components, which are written side by side, out of each other's cache sets.
        stored = tiles | 1
        return (
            work.take("input tiles", (self.components, stored, self.shape.inputs))[:, :tiles],
            work.take("output tiles", (self.components, stored, self.shape.outputs))[:, :tiles],
        )

    def _transform(
        self, stage: Stage, image: Array, tiles: Array, companion: Array, skip: Array | None = None
    ) -> None:
        shape = self.shape
        kernel = transform(stage, self.tile, shape.size, image.shape[3], skip is not None)
        padding = shape.padding if stage in (Stage.INPUT, Stage.INPUT_GRADIENT) else 0
        kernel(
            image,
            companion,
            image if skip is None else skip,
            tiles,
            self.off_image,
            shape.out_height,
            shape.out_width,
            padding,
            self.floor,
        )
