"""The portable GPU tier: the array code that NumPy runs, on CuPy, in fp32 or fp64."""

import socket
import warnings
from collections.abc import Callable
from importlib import import_module
from itertools import cycle

import cupy
import cupyx
import numpy as np

from gonet.backend.base import Array, Backend, split_at_most
from gonet.errors import GonetError
from gonet.ranks import Ranks

UPLOADS_IN_FLIGHT = 8  # how many steps the host may run ahead of the device
MEMORY_SHARE = 0.8  # of the free memory, the most to fill: validation needs room too


class GpuBackend(Backend):
    name = "cupy"
    tier = "portable"
    is_gpu = True
    xp = cupy
    # The widest activation of a slice, in elements. The portable convolution's patches are nine times that.
    slice_elements = 1 << 24

    def __init__(self, precision: str, reason: str) -> None:
        super().__init__(precision, reason)
        self.properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        self.device = self.properties["name"].decode()
        self.capability = 10 * self.properties["major"] + self.properties["minor"]

    def to_host(self, array: Array) -> np.ndarray:
        return array.get()

    def uploader(self, target: Array) -> Callable[[np.ndarray], None]:
        # `ndarray.set` waits for the device on the default stream. This copies from a ring of pinned buffers,
        # each with an event that tells when the device has read it.
        ring = cycle(
            (cupyx.empty_pinned(target.shape, target.dtype), cupy.cuda.Event(disable_timing=True))
            for _ in range(UPLOADS_IN_FLIGHT)
        )

        def upload(host: np.ndarray) -> None:
            pinned, read = next(ring)
            if not read.done:
                read.synchronize()
            np.copyto(pinned, host)
            target.data.copy_from_host_async(pinned.ctypes.data, pinned.nbytes)
            read.record()

        return upload

    def can_hold(self, size_in_bytes: int, beside: int) -> bool:
        return size_in_bytes + beside <= MEMORY_SHARE * self.free_memory()

    def free_memory(self) -> int:
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    def share_out(self, rows: int, flops: int, floats: int, is_learning: bool) -> list[list[slice]]:
        return [split_at_most(slice(0, rows), max(1, self.slice_elements // floats))]

    def adder(self, ranks: Ranks) -> Callable[[Array], None]:
        cards = ranks.gathered((socket.gethostname(), cupy.cuda.Device().pci_bus_id))
        if len(set(cards)) < len(cards):
            raise GonetError(
                f"{len(cards)} ranks have only {len(set(cards))} GPUs, and NCCL cannot share one: "
                "start one rank for each GPU"
            )
        with warnings.catch_warnings(action="ignore"):  # CuPy's own advice takes several lines
            has_nccl = import_module("cupy.cuda.nccl").available
        if not has_nccl:
            package = f"nvidia-nccl-cu{cupy.cuda.runtime.runtimeGetVersion() // 1000}"
            raise GonetError(f"training on several GPUs needs NCCL: python -m pip install {package}")
        nccl = import_module("cupyx.distributed").NCCLBackend(ranks.size, ranks.rank, use_mpi=True)
        return lambda vector: nccl.all_reduce(vector, vector)  # on the current stream, so nothing waits

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()
