"""Replays a step as a CUDA graph: one launch in place of a hundred."""

import logging
from collections.abc import Callable

import cupy

log = logging.getLogger(__name__)


class Replay:
    """Each call runs the step once. The first compiles, tunes and allocates, and the second records it."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._launch: Callable[[], None] | None = None
        self._warm = False
        # A graph keeps using the addresses of its temporaries, which the shared pool would hand out again.
        self._pool = cupy.cuda.MemoryPool()
        self._stream = cupy.cuda.Stream(non_blocking=True)  # the default stream cannot be captured

    def __call__(self) -> None:
        if not self._warm:
            self._step()
            self._warm = True
            return
        self._launch = self._launch or self._capture()
        self._launch()

    def _capture(self) -> Callable[[], None]:
        with self._stream, cupy.cuda.using_allocator(self._pool.malloc):
            self._stream.begin_capture()
            try:
                self._step()
            except NotImplementedError as error:  # CuPy's answer to cuBLAS, which a user's own layer may call
                log.warning("Steps will run without a CUDA graph, and so more slowly: %s", error)
                return self._step
            finally:
                graph = self._stream.end_capture()
        return graph.launch
