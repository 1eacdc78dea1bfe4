"""Layers that shrink an image, by keeping one number for each block of each plane."""

from dataclasses import dataclass
from itertools import product

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.layer import Context, Layer, Shape


@dataclass(frozen=True)
class _Pool(Layer):
    """Blocks are `size` x `size` and do not overlap. Rows and columns that fill no block are dropped."""

    size: int = 2

    def output_shape(self, shape: Shape) -> Shape:
        planes, height, width = self.checked_image(shape)
        if not 1 <= self.size <= min(height, width):
            raise GonetError(f"{self.describe()} needs a size from 1 to {min(height, width)} for {shape}")
        return planes, height // self.size, width // self.size

    def corners(self, image: Array) -> list[Array]:
        """For each place in a block, a view of that place in every block."""
        size = self.size
        whole = image[:, : image.shape[1] // size * size, : image.shape[2] // size * size]
        return [whole[:, row::size, column::size] for row, column in product(range(size), repeat=2)]


@dataclass(frozen=True)
class MaxPool(_Pool):
    """The largest value of each block. Equal ones share the gradient."""

    def forward(self, context: Context, x: Array, y: Array) -> None:
        y[...], *others = self.corners(x)
        for corner in others:
            context.xp.maximum(y, corner, out=y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        winners = [corner == y for corner in self.corners(x)]
        dy /= sum(winners[1:], winners[0].astype(dy.dtype))
        dx.fill(0)
        for won, corner in zip(winners, self.corners(dx), strict=True):
            context.xp.multiply(dy, won, out=corner)


@dataclass(frozen=True)
class AveragePool(_Pool):
    """The mean of each block."""

    def forward(self, context: Context, x: Array, y: Array) -> None:
        y[...], *others = self.corners(x)
        for corner in others:
            y += corner
        y /= self.size**2

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        dy /= self.size**2
        dx.fill(0)
        for corner in self.corners(dx):
            corner[...] = dy
