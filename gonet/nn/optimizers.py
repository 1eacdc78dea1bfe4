"""Optimisers. Each is a description and one rule, which every back end runs on the flat vector."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy import sqrt

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.network import Network


@dataclass(frozen=True)
class Optimizer(ABC):
    """`weight_decay` shrinks weights, not biases, by lr * weight_decay a step, apart from the gradient.

    `clip` is the longest gradient allowed; a longer one is scaled down to it.
    """

    lr: float
    _: KW_ONLY
    momentum: float = 0.0
    weight_decay: float = 0.0
    clip: float | None = None

    state_names: ClassVar[tuple[str, ...]]
    rule: ClassVar[Any]  # an UpdateRule, as a static method

    def __post_init__(self) -> None:
        if not 0 < self.lr < math.inf:
            raise GonetError(f"the learning rate is {self.lr}: it must be above 0")
        if not 0 <= self.momentum < 1:
            raise GonetError(f"the momentum is {self.momentum}: it must be from 0 to below 1")
        if not 0 <= self.weight_decay < math.inf:
            raise GonetError(f"the weight decay is {self.weight_decay}: it must be 0 or more")
        if self.clip is not None and not self.clip > 0:
            raise GonetError(f"the gradient is clipped to {self.clip}: it must be above 0")

    @abstractmethod
    def numbers(self, step: int, rate: float) -> tuple[float, ...]:
        """What the rule needs at this step (from 1), after the gradient's scale and the weight kept."""

    def updater(self, network: Network) -> "Updater":
        return Updater(network, self)


def sgd_rule(weight: Array, gradient: Array, state: Any, numbers: Any) -> tuple[Array, Any]:
    scale, kept, rate, momentum = numbers
    velocity = momentum * state[0] + scale * gradient
    return kept * weight - rate * velocity, (velocity,)


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent, with heavy-ball momentum."""

    lr: float = 0.003

    state_names = ("velocity",)
    rule = staticmethod(sgd_rule)

    def numbers(self, step: int, rate: float) -> tuple[float, ...]:
        return rate, self.momentum


def adamw_rule(weight: Array, gradient: Array, state: Any, numbers: Any) -> tuple[Array, Any]:
    scale, kept, rate, mean_kept, square_kept, mean_share, square_share, epsilon = numbers
    mean = mean_kept * state[0] + mean_share * scale * gradient
    square = square_kept * state[1] + square_share * scale * scale * gradient * gradient
    return kept * weight - rate * mean / (sqrt(square) + epsilon), (mean, square)


@dataclass(frozen=True)
class AdamW(Optimizer):
    """Adam with decoupled weight decay. `momentum` is its beta 1."""

    lr: float = 0.001
    _: KW_ONLY
    momentum: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    state_names = ("mean", "square")
    rule = staticmethod(adamw_rule)

    def numbers(self, step: int, rate: float) -> tuple[float, ...]:
        # Both averages start at zero. Their corrections are folded into the rate and into epsilon.
        beta1, beta2, correction = self.momentum, self.beta2, math.sqrt(1 - self.beta2**step)
        return (
            rate * correction / (1 - beta1**step),
            beta1,
            beta2,
            1 - beta1,
            1 - beta2,
            self.epsilon * correction,
        )


class Updater:
    """An optimiser on one network. Numbers that change live on the device, where a graph sees them."""

    is_replayable = True

    def __init__(self, network: Network, optimizer: Optimizer) -> None:
        self.network = network
        self.optimizer = optimizer
        xp, dtype, layout = network.backend.xp, network.backend.dtype, network.layout
        self.state = {name: xp.zeros(layout.size, dtype) for name in optimizer.state_names}
        self.weights = [slice(0, layout.weight_count)]  # those that the optimiser's rule is for
        self.numbers = xp.zeros((2, 2 + len(optimizer.numbers(1, 0))), dtype)  # for weights, and for biases
        self._upload = network.backend.uploader(self.numbers)

    def prepare(self, step: int, rate: float) -> None:
        """The host's half of a step (from 1)."""
        numbers, kept = self.optimizer.numbers(step, rate), 1 - rate * self.optimizer.weight_decay
        self._upload(np.array([(1, kept, *numbers), (1, 1, *numbers)], self.numbers.dtype))

    def apply(self, gradient: Array) -> None:
        """The device's half."""
        backend, clip = self.network.backend, self.optimizer.clip
        if clip is not None and clip < math.inf:
            self.numbers[:, 0] = clip / backend.xp.maximum(backend.norm(gradient), clip)
        with self.network.changing_parameters() as parameters:
            self.move(parameters, gradient)

    def move(self, parameters: Array, gradient: Array) -> None:
        layout, rule = self.network.layout, type(self.optimizer).rule
        for row, parts in enumerate([self.weights, [slice(layout.weight_count, layout.size)]]):
            for part in parts:
                if part.stop > part.start:
                    state = [vector[part] for vector in self.state.values()]
                    self.network.backend.update(
                        rule, parameters[part], gradient[part], state, self.numbers[row]
                    )
