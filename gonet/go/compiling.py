"""How the Go kernels are compiled: once, without the GIL, and kept on disk where that is possible."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from gonet.go.sources import source_digest

logger = logging.getLogger(__name__)

KERNEL_SOURCES = ("go/encoding.py", "go/rules.py", "go/ladders.py", "go/planes.py")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only other kernels call. Leaving out its Python wrapper shortens compiling."""
    return numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel that Python calls, from any thread."""
    # Numba names its cache files after the function, and would not notice that a callee's file changed.
    function.__qualname__ += "_" + source_digest(*KERNEL_SOURCES)
    dispatcher = numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy")
    with suppress(RuntimeError):  # neither the package nor the user's cache is writable: compile each time
        dispatcher.enable_caching()
    return dispatcher


class _AnnounceCompiling(event.Listener):
    """Numba sends this event only when its disk cache has no answer."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("gonet.go."):
            self.announced = True
            logger.info("Compiling the Go rules and planes for this machine; later runs reuse them")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompiling())
