"""Holds the stand-in to the real CuPy, where that is installed: it imports with no GPU."""

import inspect
import re
from functools import cache, reduce
from importlib.util import find_spec

if find_spec("cupy"):
    import cupy
    import cupyx
else:
    cupy = cupyx = None


def real(path):
    return reduce(getattr, path.split("."), cupy)


@cache
def keywords(path):
    """Those that CuPy's own function takes. Compiled ones tell theirs only in their docstrings."""
    function = real(path)
    if inspect.isfunction(function):
        return set(inspect.signature(function).parameters)
    text = function.__doc__ or ""
    return {*re.findall(r"(\w+)=", text.partition("\n\n")[0]), *re.findall(r"(?m)^\s+(\w+) \(", text)}


def check_call(path, /, *arguments, **options):
    if cupy is None:
        return
    if unknown := set(options) - keywords(path):
        raise TypeError(f"cupy.{path} takes no {', '.join(unknown)}")
    if inspect.isfunction(real(path)):
        inspect.signature(real(path)).bind(*arguments, **options)
