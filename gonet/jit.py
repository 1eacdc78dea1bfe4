"""Compiles Numba kernels, keeps them on disk, and says so when that means a wait."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)


def compile_kernel(function: Callable[..., Any], signature: Any, purpose: str) -> Callable[..., Any]:
    """`function` as machine code that releases the GIL."""
    kernel = numba.njit(function, nogil=True)
    # Numba keeps code beside the source, or else in the user's cache. With neither writable, it raises.
    with suppress(RuntimeError):
        kernel.enable_caching()
    with event.install_listener("numba:compile", _Announcer(purpose)):
        kernel.compile(signature)
    kernel.disable_compile()
    return kernel


class _Announcer(event.Listener):
    def __init__(self, purpose: str) -> None:
        self.purpose = purpose

    def on_start(self, _: event.Event) -> None:
        _announce(self.purpose)

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def _announce(purpose: str) -> None:
    log.info("Compiling %s for this machine; later runs reuse it", purpose)
