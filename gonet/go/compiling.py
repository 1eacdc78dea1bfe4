"""How the Go kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

from gonet.jit import cached_kernel

SOURCES = ("go/encoding.py", "go/rules.py", "go/ladders.py", "go/planes.py")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only other kernels call. Leaving out its Python wrapper shortens compiling."""
    return numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel that Python calls, from any thread."""
    return cached_kernel(function, "the Go rules and planes", SOURCES, error_model="numpy")
