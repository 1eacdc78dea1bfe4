"""Layers made of other layers, and the mean over a whole image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.activations import Tanh
from gonet.nn.layer import Chain, Context, Layer, Shape, output_shape_of
from gonet.nn.layers import Conv, Dense


@dataclass(frozen=True)
class Residual(Layer):
    """y = relu(x + conv(relu(conv(x)))), with 3x3 filters. `gain` scales the second one's initial weights."""

    gain: float = 1.0

    def output_shape(self, shape: Shape) -> Shape:
        return self.checked_image(shape)

    def chains(self, shape: Shape) -> list[Chain]:
        convolutions = Conv(shape[0], 3, relu=True), Conv(shape[0], 3, relu=True, gain=self.gain)
        return [Chain(convolutions, shape, has_skip=True)]

    def forward(self, context: Context, x: Array, y: Array) -> None:
        context.chains[0].forward(x, y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        context.chains[0].backward(dy, dx)


@dataclass(frozen=True)
class GlobalAverage(Layer):
    """The mean of each plane, as a vector."""

    def output_shape(self, shape: Shape) -> Shape:
        return self.checked_image(shape)[:1]

    def forward(self, context: Context, x: Array, y: Array) -> None:
        context.work.backend.sum_points(x, y)
        y /= _points(x)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        dy /= _points(x)
        context.work.backend.spread(dy, None, dx)


@dataclass(frozen=True)
class GlobalBias(Layer):
    """Global pooling: the planes' means go through `units` hidden units, and give each plane a bias.

    So every point hears of the whole board at once: of a ko, say, or of who leads.
    """

    units: int
    gain: float = 1.0

    def output_shape(self, shape: Shape) -> Shape:
        return self.checked_image(shape)

    def chains(self, shape: Shape) -> list[Chain]:
        return [Chain([Dense(self.units), Tanh(), Dense(shape[0], gain=self.gain)], shape[:1])]

    def forward(self, context: Context, x: Array, y: Array) -> None:
        backend, means = context.work.backend, context.keep("means", (len(x), x.shape[3]))
        backend.sum_points(x, means)
        means /= _points(x)
        backend.spread(context.chains[0].forward(means), x, y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        backend, dbiases = context.work.backend, context.keep("dbiases", (len(x), x.shape[3]))
        backend.sum_points(dy, dbiases)
        dmeans = context.chains[0].backward(dbiases)
        dmeans /= _points(x)
        backend.spread(dmeans, dy, dx)


@dataclass(frozen=True)
class Branches(Layer):
    """Lists of layers that all see the same input. Each ends in a vector, and those are joined end to end."""

    branches: Sequence[Sequence[Layer]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "branches", tuple(map(tuple, self.branches)))
        if not self.branches or not all(self.branches):
            raise GonetError("Branches needs one or more lists of layers, none of them empty")

    def output_shape(self, shape: Shape) -> Shape:
        ends = [output_shape_of(branch, shape) for branch in self.branches]
        if any(len(end) != 1 for end in ends):
            raise GonetError(f"the branches end in {ends}: end each with Flatten() or GlobalAverage()")
        return (sum(end[0] for end in ends),)

    def chains(self, shape: Shape) -> list[Chain]:
        return [Chain(branch, shape) for branch in self.branches]

    def forward(self, context: Context, x: Array, y: Array) -> None:
        for chain, columns in zip(context.chains, _columns(context), strict=True):
            y[:, columns] = chain.forward(x)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        (first, columns), *others = zip(context.chains, _columns(context), strict=True)
        first.backward(dy[:, columns], dx)
        for chain, columns in others:
            dx += chain.backward(dy[:, columns])


def _columns(context: Context) -> list[slice]:
    edges = [0, *accumulate(chain.output_shape[0] for chain in context.chains)]
    return list(map(slice, edges, edges[1:]))


def _points(image: Array) -> int:
    return image.shape[1] * image.shape[2]
