"""Which inputs can affect an output, and the reverse.

A NaN spoils every number that is computed from it, whatever the weights. So one is sent through the network's
own passes, and no layer, not even a user's, has to describe its connections.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.layer import Shape
from gonet.nn.losses import Loss
from gonet.nn.network import Network

SAMPLES = 4  # a user's layer may drop the NaN for some inputs, as a ReLU written with `where` does


def receptive_field(net: Network, output: Any) -> np.ndarray:
    """Booleans of `net.input_shape`: the inputs that can affect `net.predict(x)[0][output]`.

    `output` is any NumPy index, such as a move's label, or `np.s_[:, row, column]`.
    """
    marks, (twin, inputs) = _marks(net.output_shape, output), _float64_twin(net)
    gradient = twin.input_gradient(inputs, np.broadcast_to(marks, (SAMPLES, *marks.shape)), _Spoiler())
    return np.isnan(gradient).any(axis=0)


def projective_field(net: Network, input: Any) -> np.ndarray:
    """Booleans of `net.output_shape`: the outputs that `x[0][input]` can affect."""
    marks, (twin, inputs) = _marks(net.input_shape, input), _float64_twin(net)
    return np.isnan(twin.predict(np.where(marks, np.nan, inputs))).any(axis=0)


def _marks(shape: Shape, index: Any) -> np.ndarray:
    marks = np.zeros(shape, bool)
    try:
        marks[index] = True
    except IndexError:
        raise GonetError(f"{index!r} is no index into {shape}: choose one inside it") from None
    return marks


def _float64_twin(net: Network) -> tuple[Network, np.ndarray]:
    """In float64, as Winograd's convolution would smear a NaN over a whole tile."""
    twin = Network(net.layers, net.input_shape, backend="numpy", precision="fp64")
    return twin, np.random.default_rng(0).normal(size=(SAMPLES, *net.input_shape))


@dataclass(frozen=True)
class _Spoiler(Loss):
    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        return np.zeros(len(y)), np.where(targets, np.nan, 0.0)
