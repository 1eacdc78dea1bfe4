"""The stand-in's `cupyx.distributed`. The sum goes over MPI, between the processes' pretend GPUs."""

import inspect
from types import SimpleNamespace

from tests.stand_in.array import host
from tests.stand_in.device import DEVICE
from tests.stand_in.real_cupy import cupy

if cupy:
    import warnings

    with warnings.catch_warnings(action="ignore"):  # that NCCL itself is missing
        from cupyx.distributed import NCCLBackend as RealBackend


class NCCLBackend:
    def __init__(self, *arguments, **options):
        from mpi4py import MPI

        if cupy:
            inspect.signature(RealBackend).bind(*arguments, **options)
        self._mpi = MPI
        assert options == {"use_mpi": True}, "otherwise CuPy starts a server of its own"
        assert arguments == (MPI.COMM_WORLD.size, MPI.COMM_WORLD.rank)

    def all_reduce(self, in_array, out_array):
        if cupy:
            inspect.signature(RealBackend.all_reduce).bind(self, in_array=in_array, out_array=out_array)
        DEVICE.forbid_in_capture("an all-reduce")
        source, target = host(in_array), host(out_array)
        assert source.flags.c_contiguous and source.dtype.char in "fd", "NCCL would refuse it"
        DEVICE.enqueue(lambda: self._mpi.COMM_WORLD.Allreduce(source.copy(), target), "all-reduce")


MODULES = {
    "cupy.cuda.nccl": SimpleNamespace(available=True),
    "cupyx.distributed": SimpleNamespace(NCCLBackend=NCCLBackend),
}
