"""One training step, from choosing the batch to updating the weights."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gonet.backend import Array
from gonet.data.batches import Batch, Staged
from gonet.data.examples import Examples, shuffled_draws
from gonet.nn import Loss, Network, Optimizer
from gonet.nn.plan import Plan


class Sums(NamedTuple):
    """Over the samples since the last reading."""

    loss: float
    hits: float
    finite_steps: int  # before the first non-finite loss


class Stepper:
    """Nothing in a step waits for the device: losses add up there until `read` asks for them."""

    def __init__(
        self,
        net: Network,
        examples: Examples,
        loss: Loss,
        optimizer: Optimizer,
        batch: int,
        seed: int,
        done: int = 0,
        hide_history: float = 0,
    ) -> None:
        self.net = net
        self.loss = loss
        self.size = batch
        self.done = done
        backend = net.backend
        self.updater = optimizer.updater(net)
        self._plan = Plan(net)
        resident = backend.can_hold(examples.inputs.nbytes, beside=bytes_needed(net, examples, batch))
        self._batch = Batch(examples, batch, backend, loss.target_type(backend.dtype), resident)
        self._staged: Iterator[Staged] = self._batch.stage_ahead(
            shuffled_draws(examples, batch, seed, done * batch, hide_history)
        )
        self._sums = backend.xp.zeros((len(Sums._fields), batch), np.float64)
        self._gradient: Array = None
        self._is_one_graph = self.updater.is_replayable
        self._on_device = backend.replayable(self._learn)

    def step(self, rate: float) -> None:
        self._batch.send(next(self._staged))
        self.updater.prepare(self.done + 1, rate)
        self._on_device()
        if not self._is_one_graph:
            self.updater.apply(self._gradient)
        self.done += 1

    def read(self) -> Sums:
        losses, hits, finite_steps = self.net.backend.to_host(self._sums)
        self._sums.fill(0)
        return Sums(float(losses.sum()), float(hits.sum()), int(finite_steps.min()))

    def _learn(self) -> None:
        self._gradient = self._plan.backpropagate(self.size, self._batch.load, self._score)
        if self._is_one_graph:
            self.updater.apply(self._gradient)

    def _score(self, part: slice, y: Array) -> Array:
        xp, targets = self.net.backend.xp, self._batch.targets[part]
        losses, dy = self.loss.measure(xp, y, targets)
        loss_sum, hit_sum, finite_steps = self._sums[:, part]
        loss_sum += losses
        hit_sum += self.loss.hits(xp, y, targets)
        finite_steps += xp.isfinite(loss_sum)
        return dy / self.size


def bytes_needed(net: Network, examples: Examples, batch: int) -> int:
    """A generous estimate of what a step takes on the device, beside the network itself."""
    shares = Plan(net).shares(batch)
    sizes = [
        math.prod(net.input_shape),
        *(math.prod(node.output_shape) for node in net.all_nodes if not node.has_skip),
    ]
    rows_at_once = sum(max(part.stop - part.start for part in share) for share in shares)
    scratch = max((kernel.scratch() for kernel in net.kernels), default=0)
    floats = rows_at_once * (sum(sizes) + 4 * net.widest + scratch)  # gradients take turns in a few buffers
    floats += (2 + len(shares)) * net.layout.size  # the optimiser's state, and each worker's gradient
    return floats * net.backend.dtype.itemsize + batch * net.backend.staged_copies * (
        examples.inputs[0].nbytes + 64
    )
