"""Holds BLAS to one thread while gonet's own threads are at work."""

import os
import sys
import threading
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _Hold:
    """BLAS's thread count belongs to the process: the first to enter lowers it, and the last restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._usual: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._usual = [(blas, blas.num_threads) for blas in _libraries("scipy.linalg" in sys.modules)]
                for blas, _ in self._usual:
                    blas.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for blas, threads in self._usual:
                    blas.set_num_threads(threads)


@cache
def _libraries(with_scipy: bool) -> list[Any]:
    """Those that are loaded by now. SciPy brings one of its own."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


ONE_BLAS_THREAD = _Hold()

if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=ONE_BLAS_THREAD.reset)
