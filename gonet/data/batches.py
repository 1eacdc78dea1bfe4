"""From stored rows to a network's inputs: gathered, turned by a symmetry and expanded, on the device."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from gonet.backend import Array, Backend
from gonet.data.dataset import Dataset
from gonet.errors import GonetError
from gonet.go.encoding import STATE_PLANES
from gonet.go.symmetry import symmetries

PREFETCHED_BATCHES = 8  # each on a thread of its own, so that a slow disk has several reads in hand
UPLOAD_PIECE = 64 << 20  # bytes; a copy to the device pins as much host memory


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs and targets, matched to one network."""

    inputs: np.ndarray  # uint16 codes (N, H * W) if `packed`, else (N, C, H, W) or (N, F)
    targets: np.ndarray  # (N, ...)
    rows: np.ndarray  # the stored rows to use
    board: tuple[int, int] | None = None  # Go positions have one, and may be turned and mirrored
    packed: bool = False
    targets_are_points: bool = False  # and so turn with the board
    black_to_move: np.ndarray | None = None  # (N,), to add as a last plane

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, size: int) -> "Examples":
        return replace(self, rows=Dataset.sample(self, size).rows)  # TEMP

    @cached_property
    def point_maps(self) -> np.ndarray:
        """(symmetries, points): for each point of a turned input, the stored point that it shows."""
        if self.board:
            return symmetries(*self.board)
        return np.arange(np.prod(self.inputs.shape[2:], dtype=int))[None]

    @cached_property
    def point_destinations(self) -> np.ndarray:
        """The reverse: where each stored point goes."""
        return np.argsort(self.point_maps, axis=1)


def go_examples(dataset: Dataset, input_shape: tuple[int, ...], output_shape: tuple[int, ...]) -> Examples:
    """The moves for a net with a score for each point, or the outcomes for one with a single output.

    A net that takes one more plane than the data has is also told the side to move. Raises GonetError.
    """
    planes, height, width = dataset.shape
    if input_shape[1:] != (height, width):
        takes = "x".join(map(str, input_shape[1:])) + " boards" if input_shape[1:] else "vectors"
        raise GonetError(
            f"the network takes {takes}, but the data is {height}x{width}: use data that matches"
        )
    is_policy = output_shape == (height * width,)
    if not is_policy and output_shape != (1,):
        raise GonetError(
            f"the network's output is {output_shape}: Go needs ({height * width},) for moves, or (1,)"
        )
    adds_side = not is_policy and input_shape[0] == planes + 1
    if adds_side and dataset.black_to_move is None:
        raise GonetError(
            f"the network takes {planes} planes and the side to move: add 'black_to_move' to the data"
        )
    if input_shape[0] != planes + adds_side:
        raise GonetError(
            f"the network takes {input_shape[0]} planes, but the data has {planes}: use data that matches"
        )
    dataset = dataset.labelled("moves" if is_policy else "outcomes")
    targets = dataset.moves if is_policy else dataset.outcomes
    assert targets is not None
    return Examples(
        dataset.inputs,
        targets if is_policy else targets[:, None],
        dataset.rows,
        (height, width),
        dataset.packed,
        is_policy,
        dataset.black_to_move if adds_side else None,
    )


class Draw(NamedTuple):
    rows: np.ndarray  # (batch,) stored rows
    symmetries: np.ndarray  # (batch,)


def shuffled_draws(examples: Examples, batch: int, seed: int, start: int = 0) -> Iterator[Draw]:
    """Endless batches from sample `start` on. Each epoch has its own order over all rows, and its own symmetries.

    A batch runs on into the next epoch, so all are full.
    """
    first_epoch, skipped = divmod(start, len(examples))
    rows, turns = np.empty(0, examples.rows.dtype), np.empty(0, np.uint8)
    for epoch in count(first_epoch):
        rng = np.random.default_rng([seed, epoch])
        rows = np.concatenate([rows, rng.permutation(examples.rows)[skipped:]])
        turns = np.concatenate(
            [turns, rng.integers(len(examples.point_maps), size=len(examples), dtype=np.uint8)[skipped:]]
        )
        skipped = 0
        while len(rows) >= batch:
            yield Draw(rows[:batch], turns[:batch])
            rows, turns = rows[batch:], turns[batch:]


class Staged(NamedTuple):
    """What the host gathers for one batch."""

    choices: np.ndarray  # (3, batch): each sample's row in the device's inputs, its symmetry, and its side
    targets: np.ndarray
    inputs: np.ndarray | None  # None when the device holds them all


class Batch:
    """Fixed buffers on the device, which `send` fills and `load` expands.

    With `resident`, all the inputs are copied to the device once, and a step sends only row numbers and targets.
    """

    def __init__(
        self, examples: Examples, size: int, backend: Backend, target_type: np.dtype, resident: bool = False
    ) -> None:
        self.examples = examples
        self.backend = backend
        self.resident = resident
        xp, stored = backend.xp, examples.inputs
        self.targets = xp.empty((size, *examples.targets.shape[1:]), target_type)
        self._choices = xp.empty((3, size), np.int64)
        self._inputs = xp.empty(
            (len(stored) if resident else size, *stored.shape[1:]), stored.dtype.newbyteorder("=")
        )
        if resident:
            piece = max(1, UPLOAD_PIECE // stored[0].nbytes)
            for start in range(0, len(stored), piece):
                self._inputs[start : start + piece] = backend.to_device(stored[start : start + piece])
        self._uploads = [backend.uploader(buffer) for buffer in (self._choices, self.targets, self._inputs)]
        self._point_maps = backend.to_device(examples.point_maps)
        # With the side to move, the table has a second half, for Black.
        table = STATE_PLANES
        if examples.black_to_move is not None:
            table = np.concatenate([np.pad(table, [(0, 0), (0, 1)], constant_values=side) for side in (0, 1)])
        self._table = backend.to_device(table.astype(backend.dtype))

    def stage(self, draw: Draw) -> Staged:
        """The host's part, which any thread may do."""
        examples, choices = self.examples, np.zeros((3, len(draw.rows)), np.int64)
        choices[0] = draw.rows if self.resident else np.arange(len(draw.rows))
        choices[1] = draw.symmetries
        if examples.black_to_move is not None:
            choices[2] = examples.black_to_move[draw.rows]
        targets = examples.targets[draw.rows]
        if examples.targets_are_points:
            targets = examples.point_destinations[draw.symmetries, targets]
        return Staged(choices, targets, None if self.resident else examples.inputs[draw.rows])

    def stage_ahead(self, draws: Iterable[Draw]) -> Iterator[Staged]:
        """`stage` for each draw, in order, and ahead of time where it may have to wait for a disk."""
        if self.resident or not isinstance(self.examples.inputs, np.memmap):
            yield from map(self.stage, draws)
            return
        waiting: deque[Future[Staged]] = deque()
        with ThreadPoolExecutor(PREFETCHED_BATCHES, thread_name_prefix="gonet-prefetch") as pool:
            for draw in draws:
                waiting.append(pool.submit(self.stage, draw))
                if len(waiting) > PREFETCHED_BATCHES:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def send(self, staged: Staged) -> None:
        for upload, array in zip(self._uploads, staged, strict=True):
            if array is not None:
                upload(array)

    def load(self, part: slice, x: Array) -> None:
        """Writes these samples of the batch into `x`, channels last. It touches only the device."""
        rows, turns, sides = self._choices[:, part]
        examples, points = self.examples, self._point_maps[turns]  # (n, points)
        x = x.reshape(*points.shape, -1)
        if examples.packed:
            codes = self._inputs.reshape(-1).take(rows[:, None] * points.shape[1] + points)
            if examples.black_to_move is not None:
                codes = codes + len(STATE_PLANES) * sides[:, None]
            self.backend.take_rows(self._table, codes, x)
            return
        planes = self._inputs.reshape(*self._inputs.shape[:2], -1).transpose(0, 2, 1)  # (N, points, C)
        x[:, :, : planes.shape[2]] = planes[rows[:, None], points]
        if examples.black_to_move is not None:
            x[:, :, -1] = sides[:, None]
