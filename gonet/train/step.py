"""One training step, from choosing the batch to updating the weights."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gonet.backend import Array
from gonet.data.batches import Batch, Staged
from gonet.data.examples import Draw, Examples, shuffled_draws
from gonet.nn import Loss, Network, Optimizer
from gonet.nn.plan import Plan
from gonet.ranks import ALONE, Ranks


class Sums(NamedTuple):
    """Over the samples since the last reading."""

    loss: float
    hits: float
    finite_steps: int  # before the first non-finite loss


class Stepper:
    """Nothing in a step waits for the device: losses add up there until `read` asks for them.

    Every rank draws the same batch, takes its share, and makes the same update from the summed gradient.
    """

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
        ranks: Ranks = ALONE,
    ) -> None:
        self.net = net
        self.loss = loss
        self.ranks = ranks
        self.whole_batch, share = batch, ranks.share_of(batch)
        self.size = size = share.stop - share.start
        self.done = done
        backend = net.backend
        self.updater = optimizer.updater(net)
        self._plan = Plan(net)
        resident = backend.can_hold(examples.inputs.nbytes, beside=bytes_needed(net, examples, size))
        self._batch = Batch(examples, size, backend, loss.target_type(backend.dtype), resident)
        self._staged: Iterator[Staged] = self._batch.stage_ahead(
            Draw(*(column[share] for column in draw))
            for draw in shuffled_draws(examples, batch, seed, done * batch, hide_history)
        )
        self._sums = backend.xp.zeros((len(Sums._fields), size), np.float64)
        self._gradient: Array = None
        self._add_up = backend.adder(ranks) if ranks.size > 1 else None
        self._is_one_graph = self.updater.is_replayable and not self._add_up
        self._on_device = backend.replayable(self._learn)

    def step(self, rate: float) -> None:
        self._batch.send(next(self._staged))
        self.updater.prepare(self.done + 1, rate)
        self._on_device()
        if self._add_up:
            self._add_up(self._gradient)
        if not self._is_one_graph:
            self.updater.apply(self._gradient)
        self.done += 1

    def read(self) -> Sums:
        losses, hits, finite_steps = self.net.backend.to_host(self._sums)
        self._sums.fill(0)
        each = np.array(self.ranks.gathered((losses.sum(), hits.sum(), finite_steps.min())))
        return Sums(float(each[:, 0].sum()), float(each[:, 1].sum()), int(each[:, 2].min()))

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
        return dy / self.whole_batch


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
