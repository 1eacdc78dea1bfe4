"""The layers with parameters, and Flatten."""

import math
from dataclasses import KW_ONLY, dataclass

from gonet.backend import Array, ConvShape
from gonet.errors import GonetError
from gonet.nn.layer import Context, Layer, Parameter, Shape


@dataclass(frozen=True)
class _Linear(Layer):
    """y = relu(x * weight + bias), on the back end's convolution kernel."""

    _: KW_ONLY
    relu: bool = False
    gain: float = 1.0

    def flops(self, shape: Shape) -> int:
        return 2 * math.prod(self.parameters(shape)["weight"].shape) * math.prod(self.output_shape(shape)[1:])

    def forward(self, context: Context, x: Array, y: Array) -> None:
        assert context.kernel
        context.kernel.forward(context.work, x, y, context.skip)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        assert context.kernel
        dweight, dbias = context.gradients["weight"], context.gradients["bias"]
        wanted_dx = dx if context.wants_dx else None
        context.kernel.backward(context.work, x, y, dy, wanted_dx, dweight, dbias, context.skip)


@dataclass(frozen=True)
class Conv(_Linear):
    """`filters` cross-correlations of `size` x `size`, each over every input plane.

    `padding` is "same" (zeros around the image) or "valid" (none).
    """

    filters: int
    size: int
    padding: str = "same"

    def __post_init__(self) -> None:
        if self.filters < 1 or self.size < 1 or self.size % 2 == 0:
            raise GonetError(f"{self.describe()} needs at least one filter, and an odd size")
        if self.padding not in ("same", "valid"):
            raise GonetError(f"{self.describe()} needs a padding of 'same' or 'valid'")

    def conv_shape(self, shape: Shape) -> ConvShape:
        planes, height, width = shape
        padding = self.size // 2 if self.padding == "same" else 0
        return ConvShape(height, width, planes, self.filters, self.size, padding, self.relu)

    def output_shape(self, shape: Shape) -> Shape:
        conv = self.conv_shape(self.checked_image(shape))
        if min(conv.out_height, conv.out_width) < 1:
            raise GonetError(f"{self.describe()} is larger than its input {shape}: use padding='same'")
        return self.filters, conv.out_height, conv.out_width

    def parameters(self, shape: Shape) -> dict[str, Parameter]:
        fans = shape[0] * self.size**2, self.filters * self.size**2
        weight = Parameter((self.filters, shape[0], self.size, self.size), fans, self.gain, axes=(2, 3, 1, 0))
        return {"weight": weight, "bias": Parameter((self.filters,))}


@dataclass(frozen=True)
class Dense(_Linear):
    """`units` outputs, each connected to every input."""

    units: int

    def __post_init__(self) -> None:
        if self.units < 1:
            raise GonetError(f"{self.describe()} needs at least one unit")

    def conv_shape(self, shape: Shape) -> ConvShape:
        return ConvShape(1, 1, shape[0], self.units, 1, 0, self.relu)

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) != 1:
            raise GonetError(f"{self.describe()} takes a vector, not {shape}: put Flatten() before it")
        return (self.units,)

    def parameters(self, shape: Shape) -> dict[str, Parameter]:
        weight = Parameter((self.units, shape[0]), (shape[0], self.units), self.gain, axes=(1, 0))
        return {"weight": weight, "bias": Parameter((self.units,))}


@dataclass(frozen=True)
class Bias(Layer):
    """Adds a bias of its own to every value: after Flatten, one for each point of the board."""

    def parameters(self, shape: Shape) -> dict[str, Parameter]:
        return {"bias": Parameter(shape, axes=(*range(1, len(shape)), 0))}

    def forward(self, context: Context, x: Array, y: Array) -> None:
        context.xp.add(x, context.parameters["bias"], out=y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        dy.sum(axis=0, out=context.gradients["bias"])
        dx[...] = dy


@dataclass(frozen=True)
class Flatten(Layer):
    """An image as one vector: plane by plane, and row by row."""

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape),)

    def flops(self, shape: Shape) -> int:
        return 0

    def forward(self, context: Context, x: Array, y: Array) -> None:
        planes = context.xp.moveaxis(x, -1, 1)
        y.reshape(planes.shape)[...] = planes

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        planes = context.xp.moveaxis(dx, -1, 1)
        planes[...] = dy.reshape(planes.shape)
