"""Imports point one way, and nothing heavy is loaded before it is needed."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gonet
from tests.samples import marked_points

PACKAGE = Path(gonet.__file__).parent
BASE = ["errors", "extras", "files", "machine", "sources", "jit", "ranks"]
ORDER = [
    *BASE,
    "backend",
    "nn",
    "go",
    "heads",
    "model",
    "data",
    "architectures",
    "checks",
    "export",
    "image",
    "viz",
    "train",
    "play",
    "cli",
    "__main__",
]


def imports():
    """(file, module) for each import in the package, inside functions too."""
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file.relative_to(PACKAGE), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (
                    (file.relative_to(PACKAGE), f"{node.module}.{alias.name}") for alias in node.names
                )


def test_imports_point_up_the_list():
    for file, module in imports():
        part, (package, *inner) = file.parts[0].removesuffix(".py"), module.split(".")
        if package == "gonet" and part != "__init__" and inner != ["__version__"]:
            assert ORDER.index(inner[0]) <= ORDER.index(part), f"{file} imports {module}"
            assert part != "go" or inner[0] in ("go", *BASE), f"{file} imports {module}"


@pytest.mark.parametrize(
    ("library", "home"),
    [("cupy", "backend/"), ("triton", "backend/tensor_core/"), ("sgfmill", "go/sgf"), ("torch", "no")],
)
def test_libraries_keep_to_their_homes(library, home):
    users = {file.as_posix() for file, module in imports() if module.split(".")[0] == library}
    assert all(user.startswith(home) for user in users) and (users or library == "torch")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["train", "policy", "data.npz", "--layers=1", "--filters=2", "--positions=1"], "sgfmill"),
    ],
)
def test_a_command_runs_without(tmp_path, arguments, unwanted):
    np.savez(tmp_path / "data.npz", **marked_points())
    program = f"import sys; sys.modules[{unwanted!r}] = None; from gonet.cli import main; "
    program += f"sys.exit(main({arguments}))"
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_public_name_resolves():
    assert all(getattr(gonet, name) for name in gonet.__all__)
