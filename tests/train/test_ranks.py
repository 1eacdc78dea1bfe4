"""Real MPI ranks, on the CPU and under the stand-in for CuPy."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import gonet
from gonet.machine import usable_cores
from gonet.train.run_folder import RunFolder
from tests.samples import marked_points

MPIEXEC = shutil.which(
    "mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
)
needs_mpi = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs mpi4py and mpiexec")
# Ten steps of a batch that neither two nor three ranks can share evenly.
OPTIONS = {"filters": 16, "layers": 3, "batch": 13, "positions": 130, "optimizer": "sgd"}
TRAIN = ["train", "both", "data.npz", "--out=run", *(f"--{name}={value}" for name, value in OPTIONS.items())]
# What one rank does after its fifth step.
MISHAP = """
import os, signal
from gonet.train.step import Stepper
usual = Stepper.step
def step(self, rate):
    usual(self, rate)
    if self.done == 5 and self.ranks.rank == 1:
        {}
Stepper.step = step
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    np.savez("data.npz", **marked_points())


def launch(ranks, *arguments, first=""):
    program = f"{first}\nimport sys\nfrom gonet.cli import main\nsys.exit(main(sys.argv[1:]))"
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def assert_as_one_process(result):
    assert result.returncode == 0, result.stderr
    alone = gonet.run_training("both", "data.npz", out="alone", progress=False, **OPTIONS)
    # The weights move by about 0.01. Rounding, and a unit or two across a kink, are far below that.
    np.testing.assert_allclose(
        *(gonet.load_model(run).get_parameters() for run in ("run", "alone")), atol=1e-5
    )
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["validation"] == pytest.approx(alone.history[-1]["validation"], rel=1e-4)
    assert last["loss"] == pytest.approx(alone.history[-1]["loss"], rel=1e-4)


@needs_mpi
def test_three_ranks_give_the_weights_of_one_and_speak_once():
    assert_as_one_process(result := launch(3, *TRAIN))
    assert result.stdout.count("Model:") == result.stderr.count("Back end:") == 1
    assert f"on {max(1, usable_cores(3))} CPU thread" in result.stderr and "each of 3 ranks" in result.stderr
    shared = json.loads(launch(3, "eval", "run", "data.npz", "--json", "--positions=2").stdout)
    assert shared == pytest.approx(
        gonet.evaluate(gonet.load_model("run"), gonet.load_dataset("data.npz"), positions=2)
    )


@needs_mpi
@pytest.mark.parametrize(
    ("mishap", "saved_step", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", 4, ""),
        ("raise OSError(5, 'the disk is gone')", 4, "the disk is gone"),
        ("signal.raise_signal(signal.SIGTERM)", 5, "Stopped at step 5 and saved"),
    ],
    ids=["killed", "error", "pre-empted"],
)
def test_one_ranks_end_is_the_jobs_and_it_resumes_on_fewer(mishap, saved_step, message):
    stopped = launch(2, *TRAIN, "--checkpoint-seconds=0", first=MISHAP.format(mishap))
    assert stopped.returncode != 0 and message in stopped.stderr and "Traceback" not in stopped.stderr
    assert RunFolder(Path("run"), 0).read_checkpoint().progress.step == saved_step
    assert_as_one_process(launch(1, *TRAIN, "--resume"))


@needs_mpi
def test_minutes_stop_all_ranks_at_one_step_and_one_prepares():
    Path("games.sgf").write_text("".join(f"(;SZ[5];B[a{row}];W[c{row}];B[dd])" for row in "abc"))
    fast_clock = MISHAP.format("import time; now = time.monotonic; time.monotonic = lambda: now() + 600")
    result = launch(
        2, "train", "policy", "games.sgf", "--minutes=5", "--layers=1", "--batch=4", first=fast_clock
    )
    assert result.returncode == 0 and "Trained on 20 positions" in result.stdout
    assert result.stderr.count("Preparing the games") == 1 and len(list(Path("runs").iterdir())) == 1


@needs_mpi
def test_an_error_of_every_rank_is_told_once():
    result = launch(2, *TRAIN, "--batch=1")
    assert result.returncode != 0 and result.stderr.count("gonet: --batch 1 is for all 2 ranks") == 1


@needs_mpi
@pytest.mark.parametrize("cards", [2, 1])
def test_nccl_under_the_stand_in(cards):
    set_up = f"from tests.stand_in import use_for_good; use_for_good(cards={cards})"
    result = launch(2, *TRAIN, "--backend=cupy", "--precision=fp32", first=set_up)
    if cards == 2:
        assert_as_one_process(result)
    else:
        assert result.returncode != 0 and "start one rank for each GPU" in result.stderr


@needs_mpi
@pytest.mark.gpu
def test_nccl_on_real_cards(real_gpu):
    if gonet.get_backend("cupy", "fp32").xp.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    assert_as_one_process(launch(2, *TRAIN, "--backend=cupy", "--precision=fp32"))


@pytest.mark.parametrize(
    ("variables", "without", "message"),
    [
        ({"SLURM_STEP_NUM_TASKS": "4"}, "mpi4py", "4 ranks needs mpi4py: python -m pip install mpi4py"),
        pytest.param({"OMPI_COMM_WORLD_SIZE": "4"}, "torch", "MPI joined 1", marks=needs_mpi),
        ({"SLURM_NTASKS": "4"}, "mpi4py", None),
        ({"PMI_SIZE": "4", "GONET_ALONE": "1"}, "mpi4py", None),
    ],
)
def test_a_launcher_never_gets_separate_copies_unasked(variables, without, message):
    program = (
        f"import sys; sys.modules[{without!r}] = None; from gonet.cli import main; sys.exit(main({TRAIN}))"
    )
    result = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True
    )
    assert (result.returncode, Path("run").exists()) == ((1, False) if message else (0, True))
    assert (message or "") in result.stderr
