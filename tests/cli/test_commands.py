import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gonet
from gonet.cli import main
from tests.samples import go_net, marked_points

SCRIPTS = Path(__file__).parents[2] / "scripts"
TINY = ["--filters", "16", "--layers", "2"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", **marked_points())


@pytest.mark.parametrize(
    ("task", "keys"), [("policy", {"top1", "top5", "loss"}), ("value", {"value_mse", "constant_mse"})]
)
def test_the_scripts_train_on_the_embedded_games(task, keys, capsys):
    script = [sys.executable, SCRIPTS / f"train_{task}.py", "--positions", "640", *TINY]
    result = subprocess.run(script, capture_output=True, text=True, check=True)
    assert all(
        said in result.stderr for said in ("default: resnet", "machine-played", "positions/s", "accuracy")
    )
    run = Path("runs", f"{task}-1")
    assert str(run / "model.safetensors") in result.stdout
    assert json.loads((run / "settings.json").read_text())["positions"] == 640
    assert gonet.load_model(run).input_shape == (48 + 2 * (task == "value"), 19, 19)
    starter = Path(gonet.__file__).with_name("data") / "starter.sgf.xz"
    assert main(["eval", str(run), str(starter), "--positions", "50", "--symmetries", "8", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    assert keys <= set(metrics) and metrics["positions"] == 50


def test_tensors_train_as_they_are(capsys):
    assert (
        main(["train", "value", "--validation", "0", "data.npz", *TINY, "--epochs", "20", "--out", "run"])
        == 0
    )
    assert gonet.load_model("run").input_shape == (6, 5, 5)
    assert main(["eval", "run", "data.npz"]) == 0
    assert float(capsys.readouterr().out.split("value_mse")[1].split()[0]) < 0.5


def test_a_gpu_takes_the_papers_net(stand_in, capsys):
    options = [
        "--backend",
        "cupy",
        "--precision",
        "fp32",
        "--batch",
        "2",
        "--positions",
        "2",
        "--validation",
        "0",
    ]
    assert main(["train", "policy", "data.npz", *options]) == 0
    assert "default: alphago" in capsys.readouterr().err
    assert [layer.filters for layer in gonet.load_model("runs/policy-1").layers[:12]] == [192] * 12


@pytest.mark.parametrize("device", ["numpy", "cupy"])
def test_check(stand_in, device, capsys):
    assert main(["check", "--backend", device, "--precision", "fp32", "--layers", "2"]) == 0
    said = capsys.readouterr().out
    assert f"Back end: {device} on" in said and "tier" in said
    assert said.count("Gradient check passed") == said.count("against float64 on the CPU passed") == 3


def test_check_fails_on_a_wrong_tuned_kernel(monkeypatch, capsys):
    from gonet.backend.winograd import WinogradConvolution

    usual = WinogradConvolution.backward
    monkeypatch.setattr(WinogradConvolution, "backward", lambda *given: (usual(*given), given[-2].fill(0)))
    assert main(["check", "--layers", "1"]) == 1
    assert "CPU failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train policy nowhere", "nowhere"),
        ("train policy empty.npz", "no positions|empty"),
        ("train policy wild.npz", "25"),
        ("train policy data.npz --batch 0", "--batch is 0"),
        ("train policy data.npz --minutes -1", "above 0"),
        ("train policy data.npz --lr nan", "learning rate"),
        ("train policy data.npz --validation 5", "fraction"),
        ("train policy data.npz --resume", "--out"),
        ("train policy data.npz --out data.npz", "is a file"),
        ("eval nowhere data.npz", "no model file"),
        ("eval data.npz data.npz", "no gonet model"),
        ("eval model data.npz", "takes 48 planes, but the data has 6"),
    ],
)
def test_bad_input_gets_one_line_and_the_same_on_both_back_ends(stand_in, capsys, arguments, message):
    arrays = marked_points()
    np.savez("empty.npz", **{name: array[:0] for name, array in arrays.items()})
    np.savez("wild.npz", **arrays | {"moves": arrays["moves"] + 2})
    go_net("policy").save("model")
    lines = []
    for device in ("numpy", "cupy"):
        assert main([*arguments.split(), "--backend", device, "--precision", "fp32"]) == 1
        lines += capsys.readouterr().err.splitlines()
    assert len(lines) == 2 and lines[0] == lines[1]
    assert lines[0].startswith("gonet: ") and any(words in lines[0] for words in message.split("|"))
    assert not list(Path().glob("runs/*"))


def test_cupy_with_no_gpu_gets_one_line(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = subprocess.run(
        [sys.executable, "-m", "gonet", "train", "policy", "--backend", "cupy"],
        capture_output=True,
        text=True,
    )
    assert (
        result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "--backend numpy" in result.stderr
    )
