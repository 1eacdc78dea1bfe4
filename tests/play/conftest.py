import pytest

from gonet.play import Evaluator, load_evaluator
from tests.samples import go_net


@pytest.fixture
def untrained():
    """For 5x5."""
    return Evaluator(go_net("both", filters=8, layers=1), seed=0)


@pytest.fixture
def bundled():
    return load_evaluator(seed=0)


@pytest.fixture
def small_model(tmp_path, monkeypatch, untrained):
    monkeypatch.chdir(tmp_path)
    untrained.model.save("small.safetensors")
    return "small.safetensors"
