"""Runs one test body on several back ends."""

import pytest


def on(*precisions, cpu=True):
    """Parametrises the `backend` fixture: the CPU, the stand-in for CuPy, and a real GPU."""
    cases = [f"cpu-{precision}" for precision in precisions if cpu and precision != "bf16"]
    cases += [f"standin-{precision}" for precision in precisions]
    cases += [pytest.param(f"gpu-{precision}", marks=pytest.mark.gpu) for precision in precisions]
    return pytest.mark.parametrize("backend", cases, indirect=True)


on_every_tier = on("fp32", "bf16")
on_gpu_tiers = on("fp32", "bf16", cpu=False)
on_tensor_cores = on("bf16")
