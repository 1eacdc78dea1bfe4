"""Compiles Numba kernels, keeps them on disk, and says so when that means a wait."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import event

from gonet.sources import source_digest

log = logging.getLogger(__name__)

_purposes: dict[Any, str] = {}


def cached_kernel(
    function: Callable[..., Any], purpose: str, sources: tuple[str, ...], **options: Any
) -> Any:
    """`function` as machine code that releases the GIL. `sources` are the files of all that it calls."""
    # Numba names its cache files after the function, and would not notice that a callee's file changed.
    function.__qualname__ += "_" + source_digest(*sources)
    kernel = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    # Numba keeps code beside the source, or else in the user's cache. With neither writable, it raises.
    with suppress(RuntimeError):
        kernel.enable_caching()
    _purposes[kernel] = purpose
    return kernel


class _Announcer(event.Listener):
    """Numba sends this event only when its disk cache has no answer."""

    def on_start(self, started: event.Event) -> None:
        if purpose := _purposes.get(started.data["dispatcher"]):
            _announce(purpose)

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce(purpose: str) -> None:
    log.info("Compiling %s for this machine, once", purpose)


event.register("numba:compile", _Announcer())
