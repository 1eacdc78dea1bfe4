"""From stored rows to a network's inputs: gathered, turned by a symmetry and expanded, on the device."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gonet.backend import Array, Backend
from gonet.data.examples import Draw, Examples
from gonet.go.encoding import STATE_PLANES, WITHOUT_HISTORY

PREFETCHED_BATCHES = 8  # each on a thread of its own, so that a slow disk has several reads in hand
UPLOAD_PIECE = 64 << 20  # bytes; a copy to the device pins as much host memory


class Staged(NamedTuple):
    """What the host gathers for one batch."""

    choices: (
        np.ndarray
    )  # (3, batch): each sample's row in the device's inputs, its symmetry, its table's start
    targets: np.ndarray
    added: np.ndarray | None
    inputs: np.ndarray | None  # None when the device holds them all


class Batch:
    """Fixed buffers on the device, which `send` fills and `load` expands.

    With `resident`, all inputs are copied to the device once, and a step sends only row numbers and targets.
    """

    def __init__(
        self, examples: Examples, size: int, backend: Backend, target_type: np.dtype, resident: bool = False
    ) -> None:
        self.examples = examples
        self.backend = backend
        self.resident = resident
        xp, stored = backend.xp, examples.inputs
        target_shape = examples.targets_of(Draw(*np.zeros((3, 0), int))).shape[1:]
        self.targets = xp.empty((size, *target_shape), target_type)
        self._choices = xp.empty((3, size), np.int64)
        self._added = xp.empty((size, max(1, examples.added_planes)), backend.dtype)
        self._inputs = xp.empty(
            (len(stored) if resident else size, *stored.shape[1:]), stored.dtype.newbyteorder("=")
        )
        if resident:
            piece = max(1, UPLOAD_PIECE // stored[0].nbytes)
            for start in range(0, len(stored), piece):
                self._inputs[start : start + piece] = backend.to_device(stored[start : start + piece])
        buffers = self._choices, self.targets, self._added, self._inputs
        self._uploads = [backend.uploader(buffer) for buffer in buffers]
        self._point_maps = backend.to_device(examples.point_maps)
        table = np.concatenate([STATE_PLANES, STATE_PLANES[WITHOUT_HISTORY]])
        self._table = backend.to_device(
            np.pad(table, [(0, 0), (0, examples.added_planes)]).astype(backend.dtype)
        )

    def stage(self, draw: Draw) -> Staged:
        """The host's part, which any thread may do."""
        examples, rows = self.examples, draw.rows if self.resident else np.arange(len(draw.rows))
        return Staged(
            np.stack([rows, draw.symmetries, len(STATE_PLANES) * draw.hidden], dtype=np.int64),
            examples.targets_of(draw),
            examples.added_to(draw.rows) if examples.added_planes else None,
            None if self.resident else examples.inputs[draw.rows],
        )

    def stage_ahead(self, draws: Iterable[Draw]) -> Iterator[Staged]:
        """`stage` for each draw, in order, and ahead of time where it may have to wait for a disk."""
        if self.resident or not isinstance(self.examples.inputs, np.memmap):
            yield from map(self.stage, draws)
            return
        waiting: deque[Future[Staged]] = deque()
        pool = ThreadPoolExecutor(PREFETCHED_BATCHES, thread_name_prefix="gonet-prefetch")
        try:
            for draw in draws:
                waiting.append(pool.submit(self.stage, draw))
                if len(waiting) > PREFETCHED_BATCHES:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)
        finally:
            # The garbage collector may get here on any thread and under any lock, where a join can deadlock.
            pool.shutdown(wait=False)

    def send(self, staged: Staged) -> None:
        for upload, array in zip(self._uploads, staged, strict=True):
            if array is not None:
                upload(array)

    def load(self, part: slice, x: Array) -> None:
        """Writes these samples of the batch into `x`, channels last. It touches only the device."""
        rows, turns, table_starts = self._choices[:, part]
        if x.ndim == 2:  # vectors, which have no points to turn
            x[...] = self._inputs[rows] if self.resident else self._inputs[part]
            return
        points, added = self._point_maps[turns], self.examples.added_planes  # (n, points)
        x = x.reshape(*points.shape, -1)
        if self.examples.packed:
            codes = self._inputs.reshape(-1).take(rows[:, None] * points.shape[1] + points)
            self.backend.take_rows(self._table, codes + table_starts[:, None], x)
        else:
            planes = self._inputs.reshape(*self._inputs.shape[:2], -1).transpose(0, 2, 1)  # (N, points, C)
            x[:, :, : planes.shape[2]] = planes[rows[:, None], points]
        if added:
            x[:, :, -added:] = self._added[part, None]
