"""The contract that every back end keeps, with the portable answer wherever there is one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gonet.backend.convolution import Convolution, ConvShape
from gonet.ranks import Ranks

Array: TypeAlias = Any  # a NumPy or a CuPy array, as the back end has it
Item = TypeVar("Item")
VECTOR_PIECE = 1 << 16  # elements: a piece and its temporaries stay in the second-level cache

# (weight, gradient, state, numbers) -> (weight, state), element by element, in arithmetic and `sqrt` alone,
# so that NumPy, CuPy and Triton can each run the same function. `state` and `numbers` are tuples.
UpdateRule: TypeAlias = Callable[[Array, Array, Any, Any], tuple[Array, Any]]


class Backend(ABC):
    """A device and a precision. Back ends are plain objects, so several can live in one process."""

    name: str  # "numpy" or "cupy"
    tier: str  # "portable" or "tuned"
    device: str
    is_gpu = False
    xp: Any  # the array module
    threads = 1  # host threads that share a pass
    staged_copies = 1  # of a raw batch, for estimates of memory

    def __init__(self, precision: str, reason: str) -> None:
        self.precision = precision
        self.reason = reason
        self.dtype = np.dtype(np.float64 if precision == "fp64" else np.float32)

    def __str__(self) -> str:
        return f"{self.name} on {self.device}, {self.tier} tier, {self.precision} ({self.reason})"

    # Memory

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        return self.xp.empty(size, dtype)

    def to_device(self, host: np.ndarray) -> Array:
        return self.xp.asarray(host)

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """A copy on the host. It waits for the device."""

    @abstractmethod
    def uploader(self, target: Array) -> Callable[[np.ndarray], None]:
        """A function that copies a host array into `target` without allocating or stalling the device."""

    @abstractmethod
    def can_hold(self, size_in_bytes: int, beside: int) -> bool:
        """Whether a data set is worth copying whole to the device, `beside` the bytes that a step needs."""

    @abstractmethod
    def free_memory(self) -> int | None:
        """Bytes still to be had on the device, where it can tell."""

    # Running

    @abstractmethod
    def share_out(self, rows: int, flops: int, floats: int, is_learning: bool) -> list[list[slice]]:
        """For each worker, the slices of a batch that it takes through the network, one after another.

        `flops` is a row's forward pass and `floats` its widest activation.
        """

    def for_each(self, work: Callable[[Item], None], items: Sequence[Item]) -> None:
        """Does `work` on every item, on all threads."""
        for item in items:
            work(item)

    def many_passes(self) -> AbstractContextManager[None]:
        """Spares each pass inside the block a little set-up, which small networks notice."""
        return nullcontext()

    def replayable(self, step: Callable[[], None]) -> Callable[[], None]:
        """`step`, made cheap to repeat. It must touch the same device arrays each time, and no host data."""
        return step

    def adder(self, ranks: Ranks) -> Callable[[Array], None]:
        """A function that replaces a vector by its sum over the ranks. All must ask for theirs together."""
        return ranks.add_up

    def synchronize(self) -> None:  # noqa: B027 (a CPU has nothing to wait for)
        """Waits until the device has done all that it was given."""

    # Kernels

    def vetted(self, shapes: Iterable[ConvShape]) -> "Backend":
        """The back end that a network of these convolutions should run on: this one, unless it fails them."""
        return self

    def convolution(self, shape: ConvShape, weight: Array, bias: Array) -> Convolution:
        return Convolution(self, shape, weight, bias)

    def link_format(self, channels: int) -> tuple[int, np.dtype]:
        """The stored channels and type of an activation that only two linked convolutions see."""
        return channels, self.dtype

    def matmul(self, left: Array, right: Array, out: Array, threads: int) -> None:
        self.xp.matmul(left, right, out=out)

    def take_rows(self, table: Array, indices: Array, out: Array) -> None:
        """out[...] = table[indices], for indices known to be in range."""
        self.xp.take(table, indices, axis=0, out=out)

    def sum_rows(self, matrix: Array, out: Array) -> None:
        matrix.sum(axis=0, out=out)

    def sum_points(self, image: Array, out: Array) -> None:
        """(N, H, W, C) to (N, C)."""
        image.sum(axis=(1, 2), out=out)

    def spread(self, vector: Array, image: Array | None, out: Array) -> None:
        """out (N, H, W, C) = `vector` (N, C) at every point, plus `image` if there is one."""
        if image is None:
            out[...] = vector[:, None, None]
        else:
            self.xp.add(image, vector[:, None, None], out=out)

    def for_pieces(self, work: Callable[[slice], None], length: int, longest: int) -> None:
        """Does `work` on slices that cover `length` items: short ones on a CPU, and one on a GPU."""
        work(slice(0, length))

    def norm(self, vector: Array) -> Array:
        return self.xp.sqrt(self.xp.square(vector).sum())

    def add(self, total: Array, parts: Sequence[Array]) -> None:
        """Adds vectors to `total`, in order."""

        def add_piece(piece: slice) -> None:
            for part in parts:
                total[piece] += part[piece]

        self.for_pieces(add_piece, len(total), VECTOR_PIECE)

    def update(
        self, rule: UpdateRule, weight: Array, gradient: Array, state: Sequence[Array], numbers: Array
    ) -> None:
        """Applies an optimiser's rule to vectors of one length, in place."""

        def update_piece(piece: slice) -> None:
            old_state = tuple(vector[piece] for vector in state)
            weight[piece], new_state = rule(weight[piece], gradient[piece], old_state, tuple(numbers))
            for old, new in zip(old_state, new_state, strict=True):
                old[...] = new

        self.for_pieces(update_piece, len(weight), VECTOR_PIECE)


class Workspace:
    """One worker's reusable buffers, each as large as the most that was asked of it."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.threads = 1  # the worker's own, and any that have no rows to work on
        self._buffers: dict[Hashable, Array] = {}

    def take(self, name: Hashable, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> Array:
        """A contiguous array that holds whatever was last written under this name and type."""
        key = name, self.backend.dtype if dtype is None else np.dtype(dtype)
        size = math.prod(shape)
        if key not in self._buffers or self._buffers[key].size < size:
            self._buffers[key] = self.backend.empty(size, key[1])
        return self._buffers[key][:size].reshape(shape)

    def matmul(self, left: Array, right: Array, out: Array) -> None:
        self.backend.matmul(left, right, out, self.threads)


def split_evenly(start: int, stop: int, parts: int) -> list[slice]:
    if parts == 1:
        return [slice(start, stop)]
    edges = [start + (stop - start) * part // parts for part in range(parts + 1)]
    return list(map(slice, edges, edges[1:]))


def split_at_most(whole: slice, longest: int) -> list[slice]:
    return split_evenly(whole.start, whole.stop, math.ceil((whole.stop - whole.start) / longest))
