"""All that only a real GPU can show: parity, the sanitizer, the tile sweep, the benchmark and a short run."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from gonet.files import numbered_folder

ROOT = Path(__file__).parents[1]
# Small enough for the sanitizer, and still through every kernel.
SANITIZED = "test_every_tile_is_exact_on_whole_numbers or test_ten_steps"


def steps(out: Path, games: list[str]) -> dict[str, list[str]]:
    gonet, gpu = [sys.executable, "-m", "gonet"], ["--backend", "cupy", "--precision", "bf16"]
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", str(ROOT / "tests")]
    benchmark = [sys.executable, str(ROOT / "scripts/benchmark.py"), *gpu]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--target-processes", "all"]
    return {
        "check": [*gonet, "check", *gpu],
        "parity": tests,
        "tiles": [*benchmark, "tiles", "--quick"],
        "benchmark": [*benchmark, "train", "infer", "--quick"],
        "training": [*gonet, "train", "policy", *games, *gpu, "--minutes", "0.5", "--out", str(out / "run")],
        "memcheck": [*sanitizer, *tests, "-k", f"bf16 and ({SANITIZED})"],
        "racecheck": [
            *sanitizer,
            "--tool",
            "racecheck",
            *tests,
            "-k",
            "test_every_tile_is_exact_on_whole_numbers",
        ],
    }


def main() -> None:
    names = list(steps(Path(), []))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--games", nargs="+", default=[], metavar="PATH", help="default: the embedded ones")
    parser.add_argument("--out", type=Path, help="for the logs (default: a new folder under runs/)")
    parser.add_argument("--minutes", type=float, default=9.5, help="for all the steps (default: 9.5)")
    args = parser.parse_args()
    (out := args.out or numbered_folder("gpu-check")).mkdir(parents=True, exist_ok=True)
    deadline, unproved = time.monotonic() + 60 * args.minutes, []
    for name in args.only:
        started, log = time.monotonic(), out / f"{name}.log"
        verdict = run(steps(out, args.games)[name], log, deadline - started)
        print(f"{name}: {verdict} in {time.monotonic() - started:.0f} s")
        print(
            *(f"    {line[-200:]}" for line in log.read_text(errors="replace").splitlines()[-14:]),
            sep="\n",
            flush=True,
        )
        unproved += [name] * (verdict != "passed")
        if unproved == ["check"]:  # nothing else can work
            break
    print(f"The logs are in {out}")
    if unproved:
        sys.exit(f"Not shown to work: {', '.join(unproved)}. Try one again with --only")


def run(command: list[str], log: Path, seconds: float) -> str:
    with log.open("w") as file:
        if not shutil.which(command[0]):
            return f"not run, as {command[0]} (from the CUDA toolkit) is not on the PATH"
        try:
            environment = os.environ | {"GONET_REQUIRE_GPU": "1"}
            status = subprocess.call(
                command, stdout=file, stderr=file, env=environment, timeout=max(0, seconds)
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return "FAILED" if status else "passed"


if __name__ == "__main__":
    main()
