"""Whole commands, timed from outside as a user meets them."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import gonet
from gonet.backend import Backend
from gonet.data.load import STARTER_GAMES
from gonet.machine import allowed_cores, usable_cores

GONET = (sys.executable, "-m", "gonet")
MEMORY_SAMPLING = 0.05  # seconds


def run(*command: object, cores: int | None = None, **environment: str) -> tuple[float, int]:
    """Its seconds, and its peak bytes, mapped files aside. That and the limit on `cores` need Linux."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | environment, stdout=said, stderr=said
        )
        if cores:
            os.sched_setaffinity(process.pid, sorted(allowed_cores())[:cores])
        while process.poll() is None:
            if (status := Path(f"/proc/{process.pid}/status")).exists():
                peak = max(peak, 1024 * int((status.read_text().partition("RssAnon:")[2] or "0").split()[0]))
            time.sleep(min(MEMORY_SAMPLING, (time.perf_counter() - started) / 50))
        if process.returncode:
            said.seek(0)
            raise gonet.GonetError(f"{' '.join(map(str, command))} failed: {said.read().decode()[-300:]}")
    return time.perf_counter() - started, peak


def prepare(args: Namespace, backend: Backend) -> Iterator[str]:
    """`gonet prepare` on --games, start-up included."""
    gonet.load_dataset()  # compiles
    for cores in sorted({1, usable_cores()}) if sys.platform == "linux" else ():
        with tempfile.TemporaryDirectory() as out:
            games = args.games or [STARTER_GAMES]
            took, peak = run(*GONET, "prepare", *games, "--out", out, cores=cores)
            positions = len(gonet.load_dataset(out))
        yield f"{positions:,} positions, cores {cores}: {positions / took:,.0f} a second, {peak / 1e6:.0f} MB"


def start(args: Namespace, backend: Backend) -> Iterator[str]:
    """Seconds of waiting."""
    yield f"gonet --help: {statistics.median(run(*GONET, '--help')[0] for _ in range(args.rounds)):.2f}"
    with tempfile.TemporaryDirectory() as folder:
        caches = {name: f"{folder}/cache" for name in ("GONET_CACHE", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR")}
        one_step = *GONET, "train", "policy", "--positions=1", "--validation=0", f"--backend={backend.name}"
        cold, *warm = (
            run(*one_step, f"--out={folder}/{n}", cores=None, **caches)[0] for n in range(1 + args.rounds)
        )
    yield f"a whole run of one step, on a new install: {cold:.1f}"
    yield f"the same with warm caches: {statistics.median(warm):.1f}"


def ranks(args: Namespace, backend: Backend) -> Iterator[str]:
    """Positions a second at 192 filters and 64 positions a rank, with one core or one GPU for each."""
    if not (
        launcher := shutil.which(
            "mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        )
    ):
        yield "left out: there is no mpiexec"
        return
    speeds: dict[int, list[float]] = {1: [], 2: []}
    steps = 500 if backend.is_gpu else 4
    for _ in range(args.rounds):
        for count, found in speeds.items():
            with tempfile.TemporaryDirectory() as out:
                size = (
                    f"--batch={64 * count}",
                    f"--positions={64 * count * steps}",
                    f"--backend={backend.name}",
                )
                train = *GONET, "train", "policy", "--net=alphago", "--validation=0", *size, "--out", out
                run(launcher, "-n", count, *train, GONET_THREADS="1")
                last = json.loads(Path(out, "metrics.jsonl").read_text().splitlines()[-1])
            found.append(64 * count * (steps - 1) / last["seconds"])  # the clock starts after the first step
    one, two = map(statistics.median, speeds.values())
    yield f"one rank {one:,.1f}; two ranks {two:,.1f}; efficiency {two / one / 2:.0%}"
