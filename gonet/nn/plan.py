"""Runs a batch through a network's layers, forward and back, in buffers that it keeps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from gonet.backend import Array, Workspace
from gonet.nn.layer import Context, channels_last

if TYPE_CHECKING:
    from gonet.nn.network import Network

# Each is called once for each slice of the batch, perhaps on several threads at once.
Load: TypeAlias = Callable[[slice, Array], None]  # fills the input
Score: TypeAlias = Callable[[slice, Array], Array]  # sees the output; for a backward pass, returns dJ/dy
Receive: TypeAlias = Callable[[slice, Array], None]  # sees dJ/dx
Watch: TypeAlias = Callable[[slice, list[Array]], None]  # sees every activation as stored, between the passes


class Plan:
    """Buffers grow to the largest slice seen and never move otherwise, so a CUDA graph can own a plan."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._workers: list[_Worker] = []

    def shares(self, rows: int) -> list[list[slice]]:
        net = self.network
        return net.backend.share_out(rows, net.flops, max(map(math.prod, net.shapes)))

    def forward(self, rows: int, load: Load, score: Score) -> None:
        def work(worker: _Worker, share: list[slice]) -> None:
            for part in share:
                score(part, worker.forward(part, load, keep=False)[-1])

        self._run(rows, work)

    def backpropagate(
        self,
        rows: int,
        load: Load,
        score: Score,
        receive_dx: Receive | None = None,
        watch: Watch | None = None,
    ) -> Array:
        """The gradient, summed over the batch, as a flat vector that the next call overwrites."""

        def work(worker: _Worker, share: list[slice]) -> None:
            for part in share:
                activations = worker.forward(part, load, keep=True)
                if watch:
                    watch(part, activations)
                dy = score(part, activations[-1])
                dx = worker.backward(activations, dy, add=part is not share[0], wants_dx=bool(receive_dx))
                if receive_dx:
                    receive_dx(part, dx)

        total, *others = (worker.gradient() for worker in self._run(rows, work))
        if others:
            self.network.backend.add(total, others)
        return total

    def _run(self, rows: int, work: Callable[[_Worker, list[slice]], None]) -> list[_Worker]:
        backend, shares = self.network.backend, self.shares(rows)
        self._workers += [_Worker(self.network) for _ in shares[len(self._workers) :]]
        for worker in self._workers:
            worker.work.threads = backend.threads // len(shares)
        backend.for_each(lambda index: work(self._workers[index], shares[index]), range(len(shares)))
        return self._workers[: len(shares)]


class _Worker:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.work = Workspace(network.backend)
        self._gradients: list[dict[str, Array]] = [{} for _ in network.layers]

    def gradient(self) -> Array:
        return self.work.take("gradient", (self.network.layout.size,))

    def forward(self, part: slice, load: Load, keep: bool) -> list[Array]:
        """Every layer's input, and the output. Unless they are to be kept, two buffers take turns."""
        net, rows = self.network, part.stop - part.start
        activations = [
            self._edge("x", edge if keep else edge % 2, edge, rows) for edge in range(len(net.shapes))
        ]
        load(part, activations[0])
        for index, layer in enumerate(net.layers):
            layer.forward(self._context(index, {}, False), activations[index], activations[index + 1])
        return activations

    def backward(self, activations: list[Array], dy: Array, add: bool, wants_dx: bool) -> Array:
        """Writes the gradient, or adds to it, and returns the input's."""
        net = self.network
        if not any(self._gradients):
            self._gradients = net.layout.by_layer(self.gradient())
        dy = net.backend.xp.ascontiguousarray(dy, dtype=net.backend.dtype)
        for index in reversed(range(len(net.layers))):
            totals = self._gradients[index]
            fresh = (
                {name: self.work.take(("d", name), t.shape) for name, t in totals.items()} if add else totals
            )
            dx = self._edge("dx", index % 2, index, len(dy))
            context = self._context(index, fresh, wants_dx or index > 0)
            net.layers[index].backward(context, activations[index], activations[index + 1], dy, dx)
            if add:
                for name, total in totals.items():
                    total += fresh[name]
            dy = dx
        return dy

    def _context(self, index: int, gradients: dict[str, Array], wants_dx: bool) -> Context:
        net = self.network
        return Context(
            net.backend.xp, net.layer_parameters[index], gradients, self.work, net.kernels[index], wants_dx
        )

    def _edge(self, kind: str, buffer: int, edge: int, rows: int) -> Array:
        """The array between layers `edge - 1` and `edge`."""
        net = self.network
        *points, channels = channels_last(net.shapes[edge])
        kernel = net.kernels[edge] if edge < len(net.layers) else None
        dtype = net.backend.dtype
        if kernel and kernel.shape.linked_input:
            channels, dtype = net.backend.link_format(channels)
        return self.work.take((kind, buffer), (rows, *points, channels), dtype)
