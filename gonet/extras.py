"""Imports the libraries that gonet does not need, and names the command that installs a missing one."""

from importlib import import_module
from typing import Any

from gonet.errors import GonetError

PACKAGE_NAMES = {"sklearn": "scikit-learn"}


def require(module: str, purpose: str) -> Any:
    """Raises GonetError if the module's package is not installed."""
    top = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != top:
            raise
        package = PACKAGE_NAMES.get(top, top)
        raise GonetError(f"{purpose} needs {package}: python -m pip install {package}") from None
