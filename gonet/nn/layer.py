"""What a layer is: a description, with its forward and backward passes side by side."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from gonet.backend import Array, Convolution, ConvShape, Workspace

Shape: TypeAlias = tuple[int, ...]  # of one sample: (channels, height, width) or (features,)


def channels_last(shape: Shape) -> Shape:
    """The shape in which layers see one sample."""
    return (*shape[1:], shape[0])


@dataclass(frozen=True)
class Parameter:
    """One tensor of a layer. With fans it is a weight, drawn at random and decayed; without, a bias."""

    shape: Shape  # as users and model files see it
    fans: tuple[int, int] | None = None  # units in, units out
    gain: float = 1.0  # scales the initial weights
    axes: tuple[int, ...] | None = None  # the order in which the layer wants them, if not as in `shape`


@dataclass(frozen=True)
class Context:
    """All that a layer may use during a pass."""

    xp: Any
    parameters: dict[str, Array]
    gradients: dict[str, Array]  # `backward` overwrites each
    work: Workspace
    kernel: Convolution | None  # for a layer that has a `conv_shape`
    wants_dx: bool  # when False, `dx` may be left alone


@dataclass(frozen=True)
class Layer(ABC):
    """Sizes and options, with no arrays and no device. Subclass it as a frozen dataclass.

    Images reach `forward` and `backward` channels last, (N, H, W, C), and vectors as (N, F). Both methods
    write into the arrays that they are given. They must not copy to the host or branch on data: the same
    body runs on several threads at once, and inside a CUDA graph.
    """

    def output_shape(self, shape: Shape) -> Shape:
        """Raises GonetError for an input that the layer cannot take."""
        return shape

    def parameters(self, shape: Shape) -> dict[str, Parameter]:
        return {}

    def conv_shape(self, shape: Shape) -> ConvShape | None:
        """The convolution to have ready as `context.kernel`, made from `weight` and `bias`."""
        return None

    def flops(self, shape: Shape) -> int:
        """Of one sample's forward pass, by the textbook count."""
        return math.prod(shape)

    @abstractmethod
    def forward(self, context: Context, x: Array, y: Array) -> None:
        """Writes `y`."""

    @abstractmethod
    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        """Writes `dx` and `context.gradients`. It may overwrite `dy`."""

    def describe(self) -> str:
        """Such as Conv(filters=192, size=3, relu=True): options at their defaults are left out."""
        options = sorted(fields(self), key=lambda option: bool(option.kw_only))
        chosen = [option.name for option in options if getattr(self, option.name) != option.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in chosen)})"
