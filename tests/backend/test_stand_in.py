"""The stand-in is only worth what it refuses."""

import numpy as np
import pytest

from tests.stand_in import real_cupy
from tests.stand_in.package import cupy

needs_cupy = pytest.mark.skipif(real_cupy.cupy is None, reason="CuPy is not installed")


def test_host_and_device_arrays_do_not_mix(stand_in):
    device, host = cupy.ones(3), np.ones(3)
    for mistake in (
        lambda: device + host,
        lambda: host * device,
        lambda: np.asarray(device),
        lambda: device.fill(host),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_a_graph_replays_with_frozen_numbers_and_live_arrays(stand_in):
    total, step, stream, number = cupy.zeros(1), cupy.ones(1), cupy.cuda.Stream(non_blocking=True), 2
    with stream, cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        stream.begin_capture()
        total += step * number
        graph = stream.end_capture()
    assert total.get() == 0
    number = 3
    step.fill(10)
    graph.launch()
    assert total.get() == 20


@pytest.mark.parametrize(
    "mistake", [lambda x: x @ x, lambda x: x.get(), lambda x: cupy.asarray(np.ones(1)), lambda x: x + 1]
)
def test_a_capture_refuses_cublas_host_copies_and_the_shared_pool(stand_in, mistake):
    square, stream = cupy.ones((2, 2)), cupy.cuda.Stream(non_blocking=True)
    with stream, pytest.raises(RuntimeError):
        stream.begin_capture()
        mistake(square)


@needs_cupy
def test_keywords_that_cupy_lacks_are_refused(stand_in):
    values, indices = cupy.ones(3), cupy.arange(2)
    for mistake in (lambda: cupy.take(values, indices, mode="clip"), lambda: values.sum(where=True)):
        with pytest.raises(TypeError, match="takes no"):
            mistake()


@needs_cupy
def test_every_name_is_in_the_real_cupy():
    from tests.stand_in import device

    pairs = {"": cupy, "cuda.": cupy.cuda, "cuda.runtime.": cupy.cuda.runtime, "ndarray.": cupy.ndarray}
    pairs |= {f"cuda.{name}.": getattr(device, name) for name in ("Event", "Graph", "MemoryPool", "Stream")}
    names = [
        prefix + name for prefix, ours in pairs.items() for name in vars(ours) if not name.startswith("_")
    ]
    for name in [
        *names,
        "cuda.MemoryPointer.copy_from_host_async",
        "RawKernel.max_dynamic_shared_size_bytes",
    ]:
        assert real_cupy.real(name) is not None
    assert real_cupy.cupyx.empty_pinned and issubclass(
        real_cupy.real("cuda.memory.OutOfMemoryError"), MemoryError
    )
