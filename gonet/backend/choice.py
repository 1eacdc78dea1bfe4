"""Turns a back end's name and a precision into a back end, and records why."""

import os
from importlib.util import find_spec

from gonet.backend.base import Backend
from gonet.backend.cpu import CpuBackend
from gonet.errors import GonetError
from gonet.ranks import ALONE, Ranks

NAMES = ("auto", "numpy", "cupy")
PRECISIONS = ("auto", "bf16", "fp32", "fp64")


def get_backend(
    backend: str | Backend | None = None, precision: str = "auto", ranks: Ranks = ALONE
) -> Backend:
    """The back end of that name. None means GONET_BACKEND, and "auto" takes a GPU when one answers.

    One of several `ranks` gets its own GPU, or its share of the cores. Raises GonetError where what was
    asked for cannot run.
    """
    if isinstance(backend, Backend):
        return backend if precision in ("auto", backend.precision) else get_backend(backend.name, precision)
    name = backend or os.environ.get("GONET_BACKEND") or "auto"
    asked = f"{name} was asked for" if backend else f"GONET_BACKEND is {name}"
    if name not in NAMES:
        raise GonetError(f"{asked}, which is no back end: choose from {', '.join(NAMES)}")
    if precision not in PRECISIONS:
        raise GonetError(f"{precision} is no precision: choose from {', '.join(PRECISIONS)}")

    no_gpu = asked if name == "numpy" else _why_no_gpu(ranks)
    if no_gpu is None:
        return _gpu_backend(precision, asked if name == "cupy" else "a GPU answered")
    if name == "cupy":
        raise GonetError(f"the cupy back end cannot run: {no_gpu}; or choose --backend numpy")
    if precision == "bf16":
        raise GonetError(f"bf16 runs on a GPU only, and {no_gpu}; or choose --precision fp32")
    return CpuBackend("fp32" if precision == "auto" else precision, no_gpu, threads=ranks.seat.threads)


def _why_no_gpu(ranks: Ranks) -> str | None:
    try:
        import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else f"does not load ({_first_line(error)})"
        return f"CuPy {cause}: for an NVIDIA GPU, install gonet's cuda12 or cuda13 extra"
    try:
        if ranks.size > 1:  # a scheduler may show each rank all the GPUs, or only its own
            cupy.cuda.runtime.setDevice(ranks.seat.number % cupy.cuda.runtime.getDeviceCount())
        # CuPy imports with no driver and no CUDA libraries; a product is the first thing to need both.
        probe = cupy.ones((2, 2), cupy.float32)
        cupy.matmul(probe, probe).get()
    except Exception as error:  # CuPy's errors share no narrower base class
        return f"no GPU answers CuPy ({_first_line(error)}): check nvidia-smi and the CUDA version"
    return None


def _gpu_backend(precision: str, reason: str) -> Backend:
    from gonet.backend.gpu import GpuBackend

    if precision in ("fp32", "fp64"):
        return GpuBackend(precision, f"{reason}, and {precision} was asked for")
    portable = GpuBackend("fp32", reason)
    if portable.capability < 80:
        obstacle = f"bf16 needs compute capability 8.0, and this GPU has {portable.capability / 10}"
    elif find_spec("triton") is None:
        obstacle = "bf16 needs Triton, which the cuda12 and cuda13 extras install on Linux"
    else:
        from gonet.backend.tensor_core.backend import TensorCoreBackend

        return TensorCoreBackend(f"{reason}, and has bf16 tensor cores", may_fall_back=precision == "auto")
    if precision == "bf16":
        raise GonetError(f"{obstacle}: choose --precision fp32")
    portable.reason = f"{reason}; {obstacle}"
    return portable


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
