"""The worked examples, and that every branch of the benchmark runs. Nothing here asserts a speed."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gonet
from gonet.data.load import STARTER_GAMES

SCRIPTS = Path(__file__).parents[1] / "scripts"
TINY = ["--case", "16", "2", "5", "--layers", "2", "--rounds", "1"]


def run(script, *arguments, cwd):
    command = [sys.executable, SCRIPTS / script, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_step_by_step(tmp_path):
    pytest.importorskip("sklearn")
    said = run("step_by_step.py", "--rounds", "1", cwd=tmp_path).stdout
    assert re.search(r"equal weights.*differ by 0\.0000", said) and "Gradient check passed" in said
    assert float(re.search(r"L-BFGS: J.*held out (.*)%", said)[1]) >= 97
    ours, theirs = re.search(r"its defaults: gonet .* s, (.*)%; scikit-learn .* s, (.*)%", said).groups()
    assert float(ours) >= float(theirs)


def test_image_filters(tmp_path):
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib")
    said = run("image_filters.py", cwd=tmp_path).stdout
    assert float(re.search(r"motion blur in (.*)%", said)[1]) > 80
    assert len(list(tmp_path.glob("runs/image-filters/*.png"))) == 3
    (tmp_path / "notes.jpg").write_text("no picture")
    refused = run("image_filters.py", "notes.jpg", cwd=tmp_path)
    assert refused.returncode == 1 and len(refused.stderr.splitlines()) == 1


@pytest.fixture
def benchmark(monkeypatch):
    pytest.importorskip("torch")
    import benchmark

    monkeypatch.setattr("benchmarks.timing.SECONDS_A_ROUND", 0.001)
    monkeypatch.setattr("benchmarks.timing.WARM_UPS", 2)
    return benchmark


def test_the_benchmark_on_a_cpu(benchmark, capsys):
    pytest.importorskip("onnxruntime")
    benchmark.main(["train", "infer", *TINY])
    said = capsys.readouterr().out
    assert re.search(r"gonet .*%\); PyTorch fp32 .*x", said) and re.search(r"ONNX Runtime .*x", said)


def test_the_benchmark_on_a_gpu(benchmark, stand_in, monkeypatch, capsys):
    pytest.importorskip("triton")
    monkeypatch.setattr("torch.compile", lambda function, mode, dynamic: function)
    monkeypatch.setattr("gonet.backend.tensor_core.tuning.TIMED_LAUNCHES", 1)
    benchmark.main(["train", "infer", "tiles", *TINY, "--backend", "cupy"])
    said = capsys.readouterr().out
    assert "tuned tier, bf16" in said and ", compiled" in said and "weight_gradient" in said


def test_the_plain_peer_learns_and_hands_back_its_weights(benchmark):
    from benchmarks.learning import _train_plain

    data = gonet.load_dataset(STARTER_GAMES).sample(64)
    before, after = gonet.policy_net(8, 1), _train_plain(data, 8, 1, rate=0.01, minutes=0.02)
    assert not np.array_equal(before.get_parameters(), after.get_parameters())
    assert gonet.evaluate(after, data)["loss"] < gonet.evaluate(before, data)["loss"]


def test_the_gpu_check_fails_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run("check_gpu.py", cwd=tmp_path)
    assert result.returncode == 1 and "check: FAILED" in result.stdout and "cannot run" in result.stdout
