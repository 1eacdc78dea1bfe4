"""Runs a batch through a network's layers, forward and back, in buffers that it keeps."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, TypeAlias

from gonet.backend import Array, Workspace
from gonet.nn.layer import Context, Shape, channels_last
from gonet.nn.wiring import Node

if TYPE_CHECKING:
    from gonet.nn.network import Network

# Each is called once for each slice of the batch, perhaps on several threads at once.
Load: TypeAlias = Callable[[slice, Array], None]  # fills the input
Score: TypeAlias = Callable[[slice, Array], Array]  # sees the output; for a backward pass, returns dJ/dy
Receive: TypeAlias = Callable[[slice, Array], None]  # sees dJ/dx
Watch: TypeAlias = Callable[
    [slice, dict[str, Array]], None
]  # sees each layer's stored output, between the passes


class Plan:
    """Buffers grow to the largest slice seen and never move otherwise, so a CUDA graph can own a plan."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._workers: list[_Worker] = []

    def shares(self, rows: int, is_learning: bool = True) -> list[list[slice]]:
        net = self.network
        return net.backend.share_out(rows, net.flops, net.widest, is_learning)

    def forward(self, rows: int, load: Load, score: Score) -> None:
        def work(worker: _Worker, share: list[slice]) -> None:
            for part in share:
                score(part, worker.forward(part, load, keep=False))

        self._run(self.shares(rows, is_learning=False), work)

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
                y = worker.forward(part, load, keep=True)
                if watch:
                    watch(part, worker.outputs)
                dx = worker.backward(score(part, y), add=part is not share[0], wants_dx=bool(receive_dx))
                if receive_dx:
                    receive_dx(part, dx)

        total, *others = (worker.gradient() for worker in self._run(self.shares(rows), work))
        if others:
            self.network.backend.add(total, others)
        return total

    def _run(self, shares: list[list[slice]], work: Callable[[_Worker, list[slice]], None]) -> list[_Worker]:
        backend = self.network.backend
        self._workers += [_Worker(self.network) for _ in shares[len(self._workers) :]]
        for worker in self._workers:
            worker.work.threads = backend.threads // len(shares)
        backend.for_each(lambda index: work(self._workers[index], shares[index]), range(len(shares)))
        return self._workers[: len(shares)]


class _Worker:
    """One thread's buffers."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.work = Workspace(network.backend)
        self.keep = False  # every activation; otherwise two buffers take turns
        self.add = False  # to the gradient; otherwise it is overwritten
        self.outputs: dict[str, Array] = {}
        self._gradients: dict[str, dict[str, Array]] = {}
        self._chain = _Chain(self, network.nodes, network.input_shape, depth=0, has_skip=False)

    def gradient(self) -> Array:
        return self.work.take("gradient", (self.network.layout.size,))

    def gradients_of(self, node: Node) -> dict[str, Array]:
        if node.name not in self._gradients:
            self._gradients[node.name] = self.network.layout.of_layer(self.gradient(), node.name)
        return self._gradients[node.name]

    def forward(self, part: slice, load: Load, keep: bool) -> Array:
        self.keep = keep
        x = self.work.take("input", (part.stop - part.start, *channels_last(self.network.input_shape)))
        load(part, x)
        return self._chain.forward(x)

    def backward(self, dy: Array, add: bool, wants_dx: bool) -> Array:
        self.add = add
        return self._chain.backward(dy, wants_dx=wants_dx)


class _Chain:
    """One worker's passes through layers in sequence."""

    def __init__(
        self, worker: _Worker, nodes: list[Node], input_shape: Shape, depth: int, has_skip: bool
    ) -> None:
        self.worker = worker
        self.nodes = nodes
        self.depth = depth
        self.has_skip = has_skip
        self.shapes = [input_shape, *(node.output_shape for node in nodes)]
        self.output_shape = self.shapes[-1]
        self.inner = [
            [_Chain(worker, chain, chain[0].input_shape, depth + 1, node.has_skip) for chain in node.chains]
            for node in nodes
        ]
        self.activations: list[Array] = []

    def forward(self, x: Array, y: Array | None = None) -> Array:
        self.activations = [x]
        for index, node in enumerate(self.nodes):
            is_last = node is self.nodes[-1]
            buffer = node.name if self.worker.keep else (self.depth, index % 2)
            output = y if is_last and y is not None else self._edge(("y", buffer), index + 1, len(x))
            context = self._context(index, {}, x if self.has_skip and is_last else None, False)
            node.layer.forward(context, self.activations[-1], output)
            self.activations.append(output)
            self.worker.outputs[node.name] = output
        return self.activations[-1]

    def backward(self, dy: Array, dx: Array | None = None, wants_dx: bool = True) -> Array:
        worker, backend = self.worker, self.worker.network.backend
        if not self.has_skip:  # whose gradient comes as the back end stores it
            dy = backend.xp.ascontiguousarray(dy, dtype=backend.dtype)
        skip = dy if self.has_skip else None
        for index, node in reversed(list(enumerate(self.nodes))):
            fresh = totals = worker.gradients_of(node)
            if worker.add:
                fresh = {
                    name: worker.work.take(("d", self.depth, name), t.shape) for name, t in totals.items()
                }
            below = self._edge(("dx", self.depth, index % 2), index, len(dy)) if index or dx is None else dx
            context = self._context(index, fresh, None if index else skip, wants_dx or index > 0)
            node.layer.backward(context, self.activations[index], self.activations[index + 1], dy, below)
            if worker.add:
                for name, total in totals.items():
                    total += fresh[name]
            dy = below
        return dy

    def _context(
        self, index: int, gradients: dict[str, Array], skip: Array | None, wants_dx: bool
    ) -> Context:
        node, work = self.nodes[index], self.worker.work
        return Context(
            work.backend.xp,
            node.parameters,
            gradients,
            work,
            node.kernel,
            self.inner[index],
            skip,
            wants_dx,
            node.name,
        )

    def _edge(self, buffer: Hashable, edge: int, rows: int) -> Array:
        """The array between layers `edge - 1` and `edge`."""
        work = self.worker.work
        *points, channels = channels_last(self.shapes[edge])
        dtype = work.backend.dtype
        if edge < len(self.nodes) and self.nodes[edge].has_linked_input:
            channels, dtype = work.backend.link_format(channels)
        return work.take(buffer, (rows, *points, channels), dtype)
