"""Muon: momentum, made orthogonal, so that a step moves a weight matrix equally in every direction."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.layer import Parameter
from gonet.nn.network import Network
from gonet.nn.optimizers import AdamW, Updater

# Five rounds of s -> a s + b s^3 + c s^5 bring singular values from 0.003 and up to about 1.
ROUNDS, QUINTIC = 5, (3.4445, -4.7750, 2.0315)
NARROWEST = 8  # units on either side of a matrix. A narrower one, such as an output layer, is left to AdamW
PIECE = 1 << 17  # elements of a stack, for one thread at a time


@dataclass(frozen=True)
class Muon(AdamW):
    """Weight matrices step by `lr` in the spectral norm. The rest takes AdamW, at `adamw_share` of the rate.

    The rate falls as 1 / sqrt(1 + step / `settling`), beside the schedule. Without normalisation layers, a
    steady rate would let a long run's weights wander far; this way one rate suits a minute and a day.
    """

    lr: float = 0.02
    _: KW_ONLY
    adamw_share: float = 0.25
    settling: float = 1000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.settling > 0 and 0 < self.adamw_share < math.inf):
            raise GonetError("Muon's settling and adamw_share must be above 0")

    def updater(self, network: Network) -> Updater:
        return _MuonUpdater(network, self)


class _MuonUpdater(Updater):
    optimizer: Muon
    is_replayable = False  # CuPy refuses cuBLAS in a graph

    def __init__(self, network: Network, optimizer: Muon) -> None:
        super().__init__(network, optimizer)
        layout = network.layout
        self.rate = 0.0
        self.weights, self.stacks = [], []
        weights = [name for name in layout.places if layout.tensors[name].fans]
        for shape, names in groupby(weights, lambda name: _matrix_shape(layout.tensors[name])):
            places = [layout.places[name] for name in names]
            part = slice(places[0].start, places[-1].stop)
            if shape:
                self.stacks.append((part, shape))
            else:
                self.weights.append(part)

    def prepare(self, step: int, rate: float) -> None:
        self.rate = rate / math.sqrt(1 + step / self.optimizer.settling)
        super().prepare(step, self.rate * self.optimizer.adamw_share)

    def move(self, parameters: Array, gradient: Array) -> None:
        super().move(parameters, gradient)
        for part, shape in self.stacks:
            stacks = [
                vector[part].reshape(-1, *shape) for vector in (parameters, gradient, self.state["mean"])
            ]
            longest = math.ceil(PIECE / math.prod(shape))
            self.network.backend.for_pieces(partial(self._move_stack, *stacks), len(stacks[0]), longest)

    def _move_stack(self, weights: Array, gradients: Array, means: Array, piece: slice) -> None:
        momentum, weight, mean = self.optimizer.momentum, weights[piece], means[piece]
        fresh = (1 - momentum) * self.numbers[0, 0] * gradients[piece]
        mean *= momentum
        mean += fresh
        fresh += momentum * mean  # Nesterov's look ahead
        inputs, outputs = weight.shape[1:]
        if self.optimizer.weight_decay:
            weight *= 1 - self.rate * self.optimizer.weight_decay
        weight -= orthogonalized(
            self.network.backend.xp, fresh, self.rate * math.sqrt(max(1, outputs / inputs))
        )


def _matrix_shape(tensor: Parameter) -> tuple[int, int] | None:
    """(inputs, outputs), as stored."""
    outputs = tensor.shape[tensor.axes[-1] if tensor.axes else -1]
    shape = math.prod(tensor.shape) // outputs, outputs
    return shape if min(shape) >= NARROWEST else None


def orthogonalized(xp: Any, stack: Array, length: float = 1.0) -> Array:
    """Each matrix of (S, M, N) with its singular vectors, and singular values of about `length`.

    Newton-Schulz, run on the small Gram matrix: the tall one is multiplied only at the start and at the end.
    """
    if stack.shape[1] < stack.shape[2]:
        return orthogonalized(xp, stack.transpose(0, 2, 1), length).transpose(0, 2, 1)
    (a, b, c), identity = QUINTIC, xp.eye(stack.shape[2], dtype=stack.dtype)
    gram = stack.transpose(0, 2, 1) @ stack
    # Its Frobenius norm bounds its eigenvalues, far more tightly than its trace.
    bound = xp.sqrt((gram * gram).sum(axis=(1, 2), keepdims=True)) + math.sqrt(np.finfo(stack.dtype).tiny)
    gram, total = gram / bound, length / xp.sqrt(bound) * identity
    for remaining in reversed(range(ROUNDS)):
        factor = a * identity + gram @ (b * identity + c * gram)
        total = total @ factor
        if remaining:
            gram = factor @ gram @ factor
    return stack @ total
