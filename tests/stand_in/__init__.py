"""A strict stand-in for CuPy, so that all of gonet's GPU code runs on a machine with no GPU.

It computes with NumPy and Triton's interpreter, and refuses what CuPy or CUDA would refuse or get wrong.
It cannot see races, false promises of alignment, or speed.
"""

import sys
from importlib import import_module
from importlib.util import find_spec

GPU_MODULES = ["gonet.backend.gpu"]
if find_spec("triton"):
    GPU_MODULES += [f"gonet.backend.tensor_core.{name}" for name in ("graph", "launch", "tuning")]


def use_cupy(monkeypatch, cupy, cupyx):
    """Points gonet at this CuPy, real or not, until the test ends."""
    for name, package in (("cupy", cupy), ("cupyx", cupyx)):
        monkeypatch.setitem(sys.modules, name, package)
    for module in map(import_module, GPU_MODULES):
        for name, package in (("cupy", cupy), ("cupyx", cupyx)):
            if hasattr(module, name):
                monkeypatch.setattr(module, name, package)
        if hasattr(module, "_load"):
            module._load.cache_clear()
            module.compile_build.cache_clear()
    monkeypatch.setattr(sys.modules["gonet.backend.gpu"].GpuBackend, "xp", cupy)


def use_for_good(cards):
    """For a process of its own, on a machine with so many pretend GPUs."""
    import pytest

    from tests.stand_in import nccl, package

    package.DEVICE.cards = cards
    use_cupy(pytest.MonkeyPatch(), package.cupy, package.cupyx)
    sys.modules.update(nccl.MODULES)
