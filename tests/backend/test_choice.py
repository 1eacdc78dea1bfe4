import sys

import pytest

from gonet import GonetError, get_backend
from gonet.machine import usable_cores


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


def test_auto_takes_the_cpu_and_says_why(no_cupy):
    backend = get_backend("auto")
    assert (backend.name, backend.tier, backend.precision) == ("numpy", "tuned", "fp32")
    assert "CuPy is not installed" in str(backend)


@pytest.mark.parametrize(
    ("name", "precision", "message"),
    [
        ("cupy", "auto", "CuPy is not installed.*cuda12 or cuda13.*--backend numpy"),
        ("numpy", "bf16", "GPU only.*--precision fp32"),
        ("torch", "auto", "no back end"),
        ("numpy", "fp16", "no precision"),
    ],
)
def test_what_cannot_run_names_the_fix(no_cupy, name, precision, message):
    with pytest.raises(GonetError, match=message):
        get_backend(name, precision)


def test_the_environment_chooses_unless_the_caller_does(stand_in, monkeypatch):
    monkeypatch.setenv("GONET_BACKEND", "cupy")
    assert (get_backend().name, get_backend("numpy").name) == ("cupy", "numpy")
    monkeypatch.setenv("GONET_BACKEND", "gpu")
    with pytest.raises(GonetError, match="GONET_BACKEND is gpu"):
        get_backend()


def test_auto_takes_the_best_tier_that_the_gpu_has(stand_in, monkeypatch):
    pytest.importorskip("triton")
    assert get_backend("auto").tier == "tuned"
    stand_in.properties |= {"major": 7, "minor": 5}
    assert get_backend("auto").tier == "portable" and "7.5" in str(get_backend("auto"))
    with pytest.raises(GonetError, match=r"compute capability 8\.0"):
        get_backend("cupy", "bf16")


def test_fp32_needs_no_triton(stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert get_backend("cupy", "fp32").tier == "portable"
    assert "needs Triton" in str(get_backend("cupy"))


@pytest.mark.parametrize(("limit", "most"), [("150000 100000", 2), ("20000 100000", 1), ("max 100000", 64)])
def test_threads_follow_affinity_and_quota(monkeypatch, tmp_path, limit, most):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.delenv("GONET_THREADS", raising=False)
    monkeypatch.setattr("gonet.machine.CGROUP_CPU_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert usable_cores() == most
