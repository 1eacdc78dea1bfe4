"""Rules for initial weights. They draw on the host, so a seed gives the same weights on every back end."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gonet.nn.layer import Shape


class Fans(NamedTuple):
    """Units into and out of one layer, and of the whole network."""

    layer_in: int
    layer_out: int
    network_in: int
    network_out: int


Initializer: TypeAlias = Callable[[np.random.Generator, Shape, Fans], np.ndarray]


def uniform(epsilon: float) -> Initializer:
    """Uniform in [-epsilon, epsilon]."""
    return lambda rng, shape, fans: rng.uniform(-epsilon, epsilon, shape)


def epsilon_uniform(rng: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
    """One range for every layer: epsilon = sqrt(6 / (the network's inputs + its outputs))."""
    return uniform(math.sqrt(6 / (fans.network_in + fans.network_out)))(rng, shape, fans)


def glorot(rng: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
    """A range for each layer: epsilon = sqrt(6 / (its units in + its units out))."""
    return uniform(math.sqrt(6 / (fans.layer_in + fans.layer_out)))(rng, shape, fans)


def he(rng: np.random.Generator, shape: Shape, fans: Fans) -> np.ndarray:
    """Normal with variance 2 / units in, which keeps the signal's size through deep ReLU networks."""
    return rng.normal(0, math.sqrt(2 / fans.layer_in), shape)
