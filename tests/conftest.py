import os
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

from gonet.backend import get_backend
from gonet.errors import GonetError
from tests.stand_in import use_cupy


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or fill the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GONET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real games and reference planes, which are not gonet's to publish."""
    if not (folder := os.environ.get("GONET_TEST_DATA")):
        pytest.skip("set GONET_TEST_DATA to the folder of reference games and planes")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def cpu_unless_asked():
    """A test that names no back end runs on the CPU, whatever the machine has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GONET_BACKEND", "numpy")
        yield


@pytest.fixture
def stand_in(request, monkeypatch):
    """Puts the stand-in in CuPy's place, and gives its device."""
    from tests.stand_in.device import DEVICE
    from tests.stand_in.package import cupy, cupyx

    DEVICE.reset()
    use_cupy(monkeypatch, cupy, cupyx)
    if find_spec("triton"):
        from gonet.backend.tensor_core import tiles
        from tests.stand_in.interpreter import pretend_to_compile

        monkeypatch.setattr("triton.compile", pretend_to_compile)
    if find_spec("triton") and not request.node.get_closest_marker("every_tile"):
        # The interpreter's time goes by the block, not by the element.
        for module in ("backend", "convolution"):
            monkeypatch.setattr(f"gonet.backend.tensor_core.{module}.BLOCK", 1 << 16)
        monkeypatch.setattr("gonet.backend.tensor_core.tiles.OUTLINES", tiles.OUTLINES[:1])
    return DEVICE


@pytest.fixture
def real_gpu(monkeypatch):
    from tests.stand_in.real_cupy import cupy, cupyx

    monkeypatch.delenv("CUPY_TF32", raising=False)  # fp32 must mean fp32
    if cupy:
        use_cupy(monkeypatch, cupy, cupyx)
    _open("cupy", "fp32", required=bool(os.environ.get("GONET_REQUIRE_GPU")))


def _open(name, precision, required):
    try:
        return get_backend(name, precision)
    except GonetError as error:
        if required:
            raise
        pytest.skip(str(error))


@pytest.fixture
def backend(request):
    """One of the cases in tests/backends.py. bf16 is asked for by name, so that a fallback is a failure."""
    machine, precision = request.param.split("-")
    if machine == "cpu":
        return get_backend("numpy", precision)
    request.getfixturevalue("real_gpu" if machine == "gpu" else "stand_in")
    return _open("cupy", precision, required=machine == "gpu" and bool(os.environ.get("GONET_REQUIRE_GPU")))


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell's background job starts with SIGINT ignored, and several tests send one."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)
