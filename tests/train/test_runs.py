"""Run folders: resuming, refusing, and surviving."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gonet
from gonet import GonetError
from gonet.data.locking import locked
from gonet.train.run_folder import RunFolder
from gonet.train.step import Stepper
from tests.samples import TASKS, marked_points

OPTIONS = {"filters": 16, "layers": 2, "batch": 16, "epochs": 4}
STORED = Path(__file__).with_name("format-1")


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "data.npz", **marked_points())
    return tmp_path / "data.npz"


def train(task, *paths, **options):
    return gonet.run_training(task, *paths, progress=False, **options)


def interrupted(task, *paths, at_step, **options):
    usual = Stepper.step

    def step(self, rate):
        usual(self, rate)
        if self.done == at_step:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stepper, "step", step)
        train(task, *paths, **options)
    assert RunFolder(options["out"], 0).read_checkpoint().progress.step == at_step


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_ctrl_c_saves_and_resuming_changes_no_bit(tmp_path, data, task, optimizer):
    whole = train(task, data, out=tmp_path / "whole", optimizer=optimizer, **OPTIONS)
    interrupted(task, data, at_step=13, out=tmp_path / "parts", optimizer=optimizer, **OPTIONS)
    interrupted(task, at_step=60, out=tmp_path / "parts", resume=True)  # with the recorded paths and options
    parts = train(task, out=tmp_path / "parts", resume=True)
    assert parts.model.read_bytes() == whole.model.read_bytes()
    logged = [json.loads(line) for line in (tmp_path / "parts/metrics.jsonl").read_text().splitlines()]
    assert [entry["validation"] for entry in logged] == [entry["validation"] for entry in whole.history]


def command(task, data, out):
    options = [
        "--filters=16",
        "--layers=2",
        "--batch=16",
        "--epochs=25",
        "--checkpoint-seconds=0.02",
        "--resume",
    ]
    return [sys.executable, "-m", "gonet", "train", task, str(data), "--out", str(out), *options]


def start_and_wait_for_a_checkpoint(arguments, checkpoint):
    def stamp():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    before, process = (
        stamp(),
        subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True),
    )
    while stamp() == before and process.poll() is None:
        time.sleep(0.002)
    return process


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM to catch")
def test_a_run_killed_at_random_moments_ends_with_the_same_weights(tmp_path, data):
    subprocess.run(command("both", data, tmp_path / "whole"), check=True, capture_output=True)
    rng, arguments, statuses = random.Random(0), command("both", data, tmp_path / "killed"), []
    for stop in (
        signal.SIGKILL,
        signal.SIGKILL,
        signal.SIGTERM,
        signal.SIGKILL,
        signal.SIGINT,
        signal.SIGKILL,
    ):
        process = start_and_wait_for_a_checkpoint(arguments, tmp_path / "killed/checkpoint.safetensors")
        time.sleep(rng.uniform(0, 0.04))
        process.send_signal(stop)
        messages = process.communicate()[1]
        statuses.append(process.returncode)
        assert "Traceback" not in messages and (stop == signal.SIGKILL or "and saved" in messages)
    assert statuses == [-9, -9, 143, -9, 130, -9]
    subprocess.run(arguments, check=True, capture_output=True)
    assert (tmp_path / "killed/model.safetensors").read_bytes() == (
        tmp_path / "whole/model.safetensors"
    ).read_bytes()
    assert contents(tmp_path / "killed").keys() == contents(tmp_path / "whole").keys()


@pytest.mark.parametrize("fatal_write", range(1, 7))
def test_a_full_disk_at_any_write_loses_nothing(tmp_path, data, monkeypatch, fatal_write):
    options, writes = OPTIONS | {"epochs": 0.04}, iter(range(1, 99))  # one step, and so six writes

    def fsync(_):
        if next(writes) == fatal_write:
            raise OSError(28, "No space left on device")

    whole = train("policy", data, out=tmp_path / "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        train("policy", data, out=tmp_path / "run", **options)
    assert (
        train("policy", data, out=tmp_path / "run", resume=True, **options).model.read_bytes()
        == whole.model.read_bytes()
    )


def test_a_finished_run_is_left_alone(tmp_path, data):
    first = train("policy", data, out=tmp_path / "run", resume=True, **OPTIONS)
    before = contents(first.folder)
    assert train("policy", data, out=first.folder, resume=True, **OPTIONS) == first
    with pytest.raises(GonetError, match=r"already holds a run.*--resume"):
        train("policy", data, out=first.folder, **OPTIONS)
    assert contents(first.folder) == before


def test_a_timed_run_resumes_with_its_remaining_time(tmp_path, data, monkeypatch):
    steps, usual = [], Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda self, rate: (usual(self, rate), steps.append(rate)))
    monkeypatch.setattr(time, "monotonic", lambda: 3.0 * len(steps))
    interrupted("policy", data, at_step=11, out=tmp_path / "run", filters=16, layers=2, minutes=1)
    last = train("policy", out=tmp_path / "run", resume=True).history[-1]
    assert (last["seconds"], last["step"]) == (60, 22)  # each start's first step is free


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("value", {}, "the task was policy"),
        ("policy", {"lr": 0.5}, "--lr was 0.025, and is now 0.5"),
        ("policy", {"epochs": 5}, "--epochs was 4"),
        ("policy", {"minutes": 5}, "--minutes was not set"),
        ("policy", {"no_handicap": True}, "--no-handicap was False"),
    ],
)
def test_a_changed_setting_is_named_and_refused(tmp_path, data, task, change, message):
    interrupted("policy", data, at_step=3, out=tmp_path / "run", **OPTIONS)
    before = contents(tmp_path / "run")
    with pytest.raises(GonetError, match=message):
        train(task, data, out=tmp_path / "run", resume=True, **change)
    assert contents(tmp_path / "run") == before


def test_data_may_move_but_not_change(tmp_path, data):
    interrupted("policy", data, at_step=3, out=tmp_path / "run", **OPTIONS)
    moved = shutil.copy(data, tmp_path / "moved.npz")
    np.savez(data, **marked_points(seed=1))
    with pytest.raises(GonetError, match="the data is not what the run began with"):
        train("policy", data, out=tmp_path / "run", resume=True)
    assert train("policy", moved, out=tmp_path / "run", resume=True).history[-1]["step"] == 95
    with pytest.raises(GonetError, match="the data is not what the run began with"):
        train("policy", data, out=tmp_path / "run", resume=True)


@pytest.mark.parametrize(("first", "second"), [("numpy", "cupy"), ("cupy", "numpy")])
def test_a_checkpoint_resumes_on_the_other_back_end(stand_in, tmp_path, data, first, second):
    options = OPTIONS | {"epochs": 0.4, "optimizer": "sgd", "net": "small"}
    whole = train("policy", data, out=tmp_path / "whole", **options)
    interrupted("policy", data, at_step=5, out=tmp_path / "run", backend=first, precision="fp32", **options)
    parts = train("policy", out=tmp_path / "run", resume=True, backend=second, precision="fp32")
    # The weights move by about 0.01. Rounding, and a unit or two across a kink, are far below that.
    np.testing.assert_allclose(
        *(gonet.load_model(run.model).get_parameters() for run in (parts, whole)), atol=1e-4
    )


def test_two_processes_cannot_share_a_run(tmp_path, data):
    (tmp_path / "run").mkdir()
    with locked(tmp_path / "run"):
        second = subprocess.run(command("policy", data, tmp_path / "run"), capture_output=True, text=True)
    assert second.returncode == 1 and "another process is writing" in second.stderr


def test_divergence_keeps_the_last_good_checkpoint(tmp_path, data, monkeypatch):
    usual = Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda self, rate: usual(self, rate if self.done < 5 else np.inf))
    with pytest.raises(GonetError, match=r"stopped being finite at step 6: .*lower learning rate.*--init"):
        train("policy", data, out=tmp_path / "run", checkpoint_seconds=0, **OPTIONS)
    assert RunFolder(tmp_path / "run", 0).read_checkpoint().progress.step == 5
    assert np.isfinite(gonet.load_model(tmp_path / "run").get_parameters()).all()


def test_a_false_start_leaves_nothing_in_the_way(tmp_path, data, monkeypatch):
    monkeypatch.setattr("gonet.backend.cpu.free_memory", lambda: 1 << 30)
    with pytest.raises(GonetError, match=r"out of memory.*--batch \d+ would fit"):
        train("policy", data, out=tmp_path / "run", **OPTIONS | {"batch": 10**9})
    assert not (tmp_path / "run").exists()


def test_init_fine_tunes(tmp_path, data):
    first = train("policy", data, out=tmp_path / "first", **OPTIONS)
    second = train("policy", data, out=tmp_path / "second", init=first.model, positions=64)
    assert second.history[0]["loss"] < first.history[0]["loss"] / 2
    assert second.model.read_bytes() != first.model.read_bytes()
    with pytest.raises(GonetError, match="is for `train policy`, not `train value`"):
        train("value", data, out=tmp_path / "third", init=first.model)


def test_files_of_format_1_still_open(tmp_path):
    """The run was stopped at step 3 of 6. Never make these files again: add a folder for each new format."""
    run = Path(shutil.copytree(STORED, tmp_path / "run"))
    expected, data = json.loads((run / "expected.json").read_text()), gonet.load_dataset(run / "data.npz")
    assert gonet.load_model(run).predict(data.planes([0]))[0] == pytest.approx(expected["stopped"], abs=1e-5)
    finished = train("both", run / "data.npz", out=run, resume=True)
    assert gonet.load_model(finished.model).predict(data.planes([0]))[0] == pytest.approx(
        expected["finished"], abs=1e-5
    )
