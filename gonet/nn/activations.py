"""Element-wise activations. `Conv(relu=True)` and `Dense(relu=True)` are faster than a ReLU layer."""

from dataclasses import dataclass
from typing import Any

from gonet.backend import Array
from gonet.nn.layer import Context, Layer


def sigmoid(xp: Any, x: Array, out: Array | None = None) -> Array:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    y = xp.multiply(x, 0.5, out=out)
    xp.tanh(y, out=y)
    y += 1
    y *= 0.5
    return y


@dataclass(frozen=True)
class ReLU(Layer):
    def forward(self, context: Context, x: Array, y: Array) -> None:
        context.xp.maximum(x, 0, out=y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        context.xp.multiply(dy, y > 0, out=dx)


@dataclass(frozen=True)
class Tanh(Layer):
    def forward(self, context: Context, x: Array, y: Array) -> None:
        context.xp.tanh(x, out=y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        context.xp.multiply(dy, 1 - y * y, out=dx)


@dataclass(frozen=True)
class Sigmoid(Layer):
    def forward(self, context: Context, x: Array, y: Array) -> None:
        sigmoid(context.xp, x, y)

    def backward(self, context: Context, x: Array, y: Array, dy: Array, dx: Array) -> None:
        context.xp.multiply(dy, y * (1 - y), out=dx)
