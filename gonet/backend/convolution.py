"""The portable convolution: plain array code for any device and precision, and the tuned ones' oracle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gonet.backend.base import Array, Backend, Workspace


@dataclass(frozen=True)
class ConvShape:
    """A stride-1 convolution with a bias and perhaps a ReLU. A dense layer is the 1x1 case on a 1x1 image.

    Where a rectified convolution feeds another, the two are *linked*: nothing else sees the activation or
    its gradient, so the back end chooses how they are stored and which side applies the ReLU's mask.

    A *skip* runs from the input of one convolution to a later one, and joins its sum before the ReLU.
    """

    height: int
    width: int
    inputs: int
    outputs: int
    size: int
    padding: int
    relu: bool
    linked_input: bool = False
    linked_output: bool = False
    skip_leaves: bool = False
    skip_joins: bool = False
    linked_skip: bool = False  # the far end of the skip is linked, and stored so

    @property
    def out_height(self) -> int:
        return self.height + 2 * self.padding - self.size + 1

    @property
    def out_width(self) -> int:
        return self.width + 2 * self.padding - self.size + 1


class Convolution:
    """One layer's kernel. Images are contiguous (N, H, W, C), and weights (size, size, inputs, outputs)."""

    def __init__(self, backend: Backend, shape: ConvShape, weight: Array, bias: Array) -> None:
        self.backend = backend
        self.shape = shape
        self.weight = weight
        self.bias = bias

    def scratch(self) -> int:
        """About how many floats a pass needs for each sample, beside its arguments."""
        shape = self.shape
        return shape.height * shape.width * ((shape.size**2 + 2) * shape.inputs + shape.outputs)

    def refresh(self) -> None:
        """Rebuilds whatever is derived from the weights. The network calls it after every change."""

    def forward(self, work: Workspace, x: Array, y: Array, skip: Array | None = None) -> None:
        """`skip` is given where one joins."""
        outputs = self.shape.outputs
        work.matmul(self._patches(work, x), self.weight.reshape(-1, outputs), y.reshape(-1, outputs))
        y += self.bias
        if skip is not None:
            y += skip
        if self.shape.relu:
            self.backend.xp.maximum(y, 0, out=y)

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
        """Writes the three gradients, after `forward` on the same arrays. It may overwrite `dy`.

        Where a skip joins, `dy` ends as the skip's gradient. Where one leaves, that is given as `skip`.
        """
        shape = self.shape
        if shape.relu:
            dy *= y > 0
        dy = dy.reshape(-1, shape.outputs)
        patches = self._patches(work, x)
        work.matmul(patches.T, dy, dweight.reshape(-1, shape.outputs))
        self.backend.sum_rows(dy, dbias)
        if dx is None:
            return
        dpatches = dx.reshape(patches.shape) if shape.size == 1 else patches
        if shape.outputs == 1:  # an outer product, which matmul does slowly
            self.backend.xp.multiply(dy, self.weight.reshape(1, -1), out=dpatches)
        else:
            work.matmul(dy, self.weight.reshape(-1, shape.outputs).T, dpatches)
        if shape.size > 1:
            padded, interior = self._zero_padded(work, len(x))
            for window, tap in self._taps(padded, dpatches):
                window += tap
            dx[...] = interior
        if skip is not None:
            dx += skip

    def _patches(self, work: Workspace, x: Array) -> Array:
        """(N * out_height * out_width, size * size * inputs): the inputs that each output point sees."""
        shape = self.shape
        if shape.size == 1:
            return x.reshape(-1, shape.inputs)
        padded, interior = self._zero_padded(work, len(x))
        interior[...] = x
        points = len(x) * shape.out_height * shape.out_width
        patches = work.take("patches", (points, shape.size**2 * shape.inputs))
        for window, tap in self._taps(padded, patches):
            tap[...] = window
        return patches

    def _zero_padded(self, work: Workspace, rows: int) -> tuple[Array, Array]:
        shape, pad = self.shape, self.shape.padding
        padded = work.take("padded", (rows, shape.height + 2 * pad, shape.width + 2 * pad, shape.inputs))
        padded.fill(0)
        return padded, padded[:, pad : pad + shape.height, pad : pad + shape.width]

    def _taps(self, padded: Array, patches: Array) -> Iterator[tuple[Array, Array]]:
        """For each tap of the filter, the shifted image and its place among the patches, as views."""
        size, height, width = self.shape.size, self.shape.out_height, self.shape.out_width
        patches = patches.reshape(len(padded), height, width, size, size, -1)
        for row, column in product(range(size), repeat=2):
            yield padded[:, row : row + height, column : column + width], patches[:, :, :, row, column]
