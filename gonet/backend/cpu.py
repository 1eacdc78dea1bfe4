"""NumPy on every core. Each thread takes its own rows through the whole network, on one BLAS thread."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache, partial

import numpy as np
from numpy.typing import DTypeLike

from gonet.backend.base import Array, Backend, Item, split_at_most, split_evenly
from gonet.backend.blas_threads import ONE_BLAS_THREAD
from gonet.backend.convolution import Convolution, ConvShape
from gonet.machine import free_memory, usable_cores

CACHE_LINE = 64
WORTH_A_THREAD = 4e6  # FLOPs: any less is over before another thread has woken
FEWEST_ROWS = 4  # a learning worker writes a whole gradient; for fewer rows, share out each product
# A slice has this many rows, or more if they are small. Longer ones are no faster, and take more memory.
SLICE_ROWS, SLICE_ELEMENTS = 16, 1 << 20


class CpuBackend(Backend):
    name = "numpy"
    xp = np
    staged_copies = 10  # the batch in use, and those fetched ahead

    def __init__(
        self,
        precision: str = "fp32",
        reason: str = "asked for",
        tuned: bool = True,
        threads: int | None = None,
    ) -> None:
        super().__init__(precision, reason)
        self.tier = "tuned" if tuned and precision == "fp32" else "portable"
        self.threads = threads or usable_cores()
        self.device = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        # NumPy aligns to 16 bytes only, and then every 64-byte vector straddles two cache lines.
        size_in_bytes = size * np.dtype(dtype).itemsize
        raw = np.empty(size_in_bytes + CACHE_LINE, np.uint8)
        return raw[-raw.ctypes.data % CACHE_LINE :][:size_in_bytes].view(dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return np.array(array)

    def uploader(self, target: Array) -> Callable[[np.ndarray], None]:
        return partial(np.copyto, target)

    def can_hold(self, size_in_bytes: int, beside: int) -> bool:
        return False  # the operating system already keeps as much of a mapped file as fits

    def free_memory(self) -> int | None:
        return free_memory()

    def share_out(self, rows: int, flops: int, floats: int, is_learning: bool) -> list[list[slice]]:
        most = rows // FEWEST_ROWS if is_learning else rows
        workers = max(1, min(self.threads, most, int(rows * flops / WORTH_A_THREAD)))
        longest = max(SLICE_ROWS, SLICE_ELEMENTS // floats)
        return [split_at_most(share, longest) for share in split_evenly(0, rows, workers)]

    def for_each(self, work: Callable[[Item], None], items: Sequence[Item]) -> None:
        def work_through(share: slice) -> None:
            for item in items[share]:
                work(item)

        if items:
            with _pool_lock(), ONE_BLAS_THREAD:
                self._side_by_side(work_through, split_evenly(0, len(items), min(self.threads, len(items))))

    def many_passes(self) -> AbstractContextManager[None]:
        return ONE_BLAS_THREAD

    def convolution(self, shape: ConvShape, weight: Array, bias: Array) -> Convolution:
        if self.tier == "tuned" and shape.size > 1:
            from gonet.backend import winograd  # Numba is slow to import, and dense networks never need it

            if tile := winograd.best_tile(shape):
                return winograd.WinogradConvolution(self, shape, weight, bias, tile)
        return super().convolution(shape, weight, bias)

    def matmul(self, left: Array, right: Array, out: Array, threads: int) -> None:
        def multiply(part: slice) -> None:
            if right.ndim == 2:
                np.matmul(left[part], right, out=out[part])
            else:  # only Winograd has stacks
                from gonet.backend import products

                products.multiply(left[part], right[part], out[part])

        parts = min(threads, len(out), int(2 * out.size * left.shape[-1] / WORTH_A_THREAD))
        if parts > 1:
            self._side_by_side(multiply, split_evenly(0, len(out), parts))
        else:
            multiply(slice(None))

    def take_rows(self, table: Array, indices: Array, out: Array) -> None:
        np.take(table, indices, axis=0, out=out, mode="clip")  # the default mode copies `out` twice

    def norm(self, vector: Array) -> Array:
        # Not `dot`: outside `for_each` that wakes BLAS's own threads, which then spin against ours.
        return np.sqrt(np.einsum("i,i", vector, vector))

    def sum_rows(self, matrix: Array, out: Array) -> None:
        np.matmul(np.ones(matrix.shape[-2], self.dtype), matrix, out=out)  # several times as fast as `sum`

    def sum_points(self, image: Array, out: Array) -> None:
        self.sum_rows(image.reshape(len(image), -1, image.shape[3]), out)

    def for_pieces(self, work: Callable[[slice], None], length: int, longest: int) -> None:
        self.for_each(work, split_at_most(slice(0, length), longest))

    def _side_by_side(self, work: Callable[[slice], None], shares: list[slice]) -> None:
        def quietly(share: slice) -> None:
            with np.errstate(all="ignore"):  # as on a GPU; training reports a non-finite loss itself
                work(share)

        if len(shares) == 1:
            return quietly(shares[0])
        others = [_pool(self.threads).submit(quietly, share) for share in shares[1:]]
        try:
            quietly(shares[0])
        finally:
            wait(others)  # even on an error: they write into the caller's buffers
        for other in others:
            other.result()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="gonet")


_pool_lock = cache(threading.RLock)  # with one caller at a time, a worker that shares out finds a free thread

if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_pool_lock.cache_clear)
