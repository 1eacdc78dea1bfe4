"""Times gonet and its peers in turn. Rates are medians, with half their range. Ratios are gonet's lead."""

import argparse
import platform
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

import gonet
from gonet.backend import Backend
from gonet.cli.backend import add_backend_arguments

SECTIONS = {
    "train": "networks",
    "infer": "networks",
    "memory": "networks",
    "batches": "networks",
    "tiles": "networks",
    "prepare": "commands",
    "start": "commands",
    "ranks": "commands",
    "play": "playing",
    "learn": "learning",
}
ON_REQUEST = ("tiles", "ranks", "learn")
LIBRARIES = ("numpy", "numba", "torch", "onnxruntime", "triton")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"of {', '.join(SECTIONS)} (default: all but {', '.join(ON_REQUEST)})",
    )
    add("--rounds", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    add("--quick", action="store_true", help="only the first two cases of each section")
    add("--case", type=int, nargs=3, metavar=("FILTERS", "BATCH", "SIZE"), help="one policy net of your own")
    add("--layers", type=int, default=12, help="of that net (default: 12)")
    add(
        "--games",
        nargs="+",
        metavar="PATH",
        help="records to prepare (default: the embedded ones), or to learn",
    )
    add("--test", nargs="+", metavar="PATH", help="records to score `learn` on")
    add("--minutes", type=float, default=3, help="of PyTorch's runs in `learn` (default: 3)")
    add("--plot", default="accuracy.png", help="for `learn` (default: accuracy.png)")
    add_backend_arguments(parser)
    args = parser.parse_args(arguments)
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"{unknown.pop()} is no section: choose from {', '.join(SECTIONS)}")
    try:
        backend = gonet.get_backend(args.backend, args.precision)
        backend = gonet.get_backend(
            backend.name, backend.precision
        )  # by name, so that a fallback is an error
        print(describe(backend))
        if "tiles" in args.sections and backend.precision != "bf16":
            raise gonet.GonetError("`tiles` needs a GPU with bf16")
        for name in args.sections or [name for name in SECTIONS if name not in ON_REQUEST]:
            section = getattr(import_module(f"benchmarks.{SECTIONS[name]}"), name)
            print(f"\n{name}: {section.__doc__}")
            for line in section(args, backend):
                print(f"  {line}", flush=True)
    except gonet.GonetError as error:
        sys.exit(f"{parser.prog}: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"{parser.prog}: this section needs {error.name}: python -m pip install {error.name}")


def describe(backend: Backend) -> str:
    facts = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    processor = facts.partition("model name")[2].partition("\n")[0].strip("\t :") or platform.processor()
    blas: Any = next((pool for pool in threadpool_info() if pool["user_api"] == "blas"), {})
    versions = [
        f"{name} {found.version}" for name in LIBRARIES for found in metadata.distributions(name=name)
    ]
    return f"{backend}\n{processor}, BLAS kernel {blas.get('architecture', 'unknown')}\n{', '.join(versions)}"


if __name__ == "__main__":
    main()
