"""The stand-in's `cupy` and `cupyx` namespaces: only what gonet uses."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.stand_in import array, device
from tests.stand_in.array import compute, host, ndarray
from tests.stand_in.device import DEVICE
from tests.stand_in.real_cupy import check_call

SAME_AS_NUMPY = "abs add multiply maximum exp log log1p tanh sqrt square isfinite take moveaxis arange eye"


def empty(shape, dtype=float):
    return ndarray(DEVICE.allocate(shape, dtype))


def full(shape, fill_value, dtype=float):
    result = empty(shape, dtype)
    result.fill(fill_value)
    return result


def asarray(a):
    DEVICE.forbid_in_capture("a copy from the host")
    assert isinstance(a, np.ndarray)
    result = empty(a.shape, a.dtype.newbyteorder("="))
    DEVICE.enqueue(partial(np.copyto, host(result), a), "upload", kind="upload")
    return result


def ascontiguousarray(a, dtype):
    if host(a).flags.c_contiguous and a.dtype == dtype:
        return a
    return compute("copy", np.ascontiguousarray, a, dtype)


def raw_module(path):
    from tests.stand_in.interpreter import RawModule  # needs Triton

    return RawModule(path)


def _checked(path, function):
    def call(*arguments, **options):
        check_call(path, *arguments, **options)
        return function(*arguments, **options)

    return call


def _namespace(prefix, functions, **others):
    return SimpleNamespace(**{name: _checked(prefix + name, f) for name, f in functions.items()}, **others)


def _elapsed(start, stop):
    assert start._timed and stop._timed
    return float(_pretend_clock.random())  # so that every tile gets its turn


_pretend_clock = np.random.default_rng(0)

runtime = _namespace(
    "cuda.runtime.",
    {
        "getDevice": lambda: DEVICE.card,
        "getDeviceCount": lambda: DEVICE.cards,
        "setDevice": DEVICE.choose,
        "getDeviceProperties": lambda number: DEVICE.properties,
        "memGetInfo": lambda: (DEVICE.free, DEVICE.capacity),
    },
)
cuda = _namespace(
    "cuda.",
    {
        "Device": lambda: SimpleNamespace(pci_bus_id=f"0000:0{DEVICE.card}:00.0"),
        "Event": device.Event,
        "MemoryPool": device.MemoryPool,
        "Stream": device.Stream,
        "get_current_stream": lambda: DEVICE.streams[-1],
        "get_elapsed_time": _elapsed,
        "using_allocator": DEVICE.using_allocator,
    },
    runtime=runtime,
)
cupy = _namespace(
    "",
    {
        **{name: partial(compute, name, getattr(np, name)) for name in SAME_AS_NUMPY.split()},
        "RawModule": raw_module,
        "asarray": asarray,
        "ascontiguousarray": ascontiguousarray,
        "empty": empty,
        "empty_like": lambda prototype: empty(prototype.shape, prototype.dtype),
        "full": full,
        "get_default_memory_pool": device.MemoryPool,
        "matmul": array.matmul,
        "ones": lambda shape, dtype=float: full(shape, 1, dtype),
        "zeros": lambda shape, dtype=float: full(shape, 0, dtype),
    },
    cuda=cuda,
    float32=np.float32,
    ndarray=ndarray,
    __version__="stand-in",
)
cupyx = SimpleNamespace(empty_pinned=DEVICE.empty_pinned)
