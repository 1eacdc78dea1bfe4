"""What a layer is: a description, with its forward and backward passes side by side."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol, TypeAlias

from gonet.backend import Array, Convolution, ConvShape, Workspace
from gonet.errors import GonetError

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


class Chain(NamedTuple):
    """Layers in sequence, inside another layer."""

    layers: Sequence[Layer]
    input_shape: Shape
    has_skip: bool = False  # from the first layer's input to the last one's sum: both must be convolutions


class ChainPasses(Protocol):
    """Runs a chain, and keeps its activations from the one pass to the other."""

    output_shape: Shape

    def forward(self, x: Array, y: Array | None = None) -> Array:
        """Returns `y`, or if none is given an array that lasts until the next chain runs."""

    def backward(self, dy: Array, dx: Array | None = None) -> Array:
        """Returns `dx` likewise, and writes the gradients of the chain's own parameters."""


class Context(NamedTuple):
    """All that a layer may use during a pass."""

    xp: Any
    parameters: dict[str, Array]
    gradients: dict[str, Array]  # `backward` overwrites each
    work: Workspace
    kernel: Convolution | None  # for a layer that has a `conv_shape`
    chains: Sequence[ChainPasses]  # for a layer that has `chains`
    skip: Array | None  # for a convolution at either end of a skip
    wants_dx: bool  # when False, `dx` may be left alone
    name: str

    def keep(self, label: str, shape: Shape) -> Array:
        """An array of this layer's own, which lasts from its forward pass to its backward one."""
        return self.work.take((self.name, label), shape)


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

    def chains(self, shape: Shape) -> list[Chain]:
        """The layers to have ready as `context.chains`."""
        return []

    def flops(self, shape: Shape) -> int:
        """Of one sample's forward pass, by the textbook count, and without those of its chains."""
        return math.prod(shape)

    @abstractmethod
    def forward(self, context: Context, x: Array, y: Array) -> None:
        """Writes `y`."""

    @abstractmethod
    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        """Writes `dx` and `context.gradients`. It may overwrite `dy`."""

    def checked_image(self, shape: Shape) -> Shape:
        if len(shape) != 3:
            raise GonetError(f"{self.describe()} takes (planes, height, width), not {shape}")
        return shape

    def describe(self) -> str:
        """Such as Conv(filters=192, size=3, relu=True): options at their defaults are left out."""
        options = sorted(fields(self), key=lambda option: bool(option.kw_only))
        chosen = [option.name for option in options if getattr(self, option.name) != option.default]
        return (
            f"{type(self).__name__}({', '.join(f'{name}={_brief(getattr(self, name))}' for name in chosen)})"
        )


def _brief(option: Any) -> str:
    if isinstance(option, tuple):
        return "..."
    return f"{option:.3g}" if isinstance(option, float) else repr(option)


def output_shape_of(layers: Sequence[Layer], shape: Shape) -> Shape:
    for layer in layers:
        shape = layer.output_shape(shape)
    return shape
