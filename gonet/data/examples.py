"""Data matched to one network: its inputs and targets, and the order in which training meets them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from gonet.data.dataset import Dataset, sample_rows
from gonet.errors import GonetError
from gonet.go.encoding import PLANE_NAMES, game_planes
from gonet.go.symmetry import destinations, symmetries
from gonet.heads import NO_REPLY, Heads
from gonet.nn.layer import Shape


class Draw(NamedTuple):
    """Each is (batch,)."""

    rows: np.ndarray  # as stored
    symmetries: np.ndarray
    hidden: np.ndarray  # whether the order of the last moves is withheld


@dataclass(frozen=True, eq=False)
class Examples:
    """Plain arrays, used as they are."""

    inputs: np.ndarray  # (N, C, H, W) or (N, F)
    targets: np.ndarray  # (N, ...)
    rows: np.ndarray  # the stored rows to use
    packed: bool = False  # the inputs are uint16 codes (N, H * W)
    added_planes: int = 0  # after the stored ones, each the same at every point

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, size: int) -> Self:
        return replace(self, rows=sample_rows(self.rows, size))

    @cached_property
    def point_maps(self) -> np.ndarray:
        """(symmetries, points): for each point of a turned input, the stored point that it shows."""
        return np.arange(np.prod(self.inputs.shape[2:], dtype=int))[None]

    def targets_of(self, draw: Draw) -> np.ndarray:
        return self.targets[draw.rows]

    def added_to(self, rows: np.ndarray) -> np.ndarray:
        """(rows, added_planes)."""
        return np.empty((len(rows), 0), np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class GoExamples(Examples):
    """Positions, which may be turned and mirrored. `targets` are the moves, or a value net's outcomes."""

    dataset: Dataset
    heads: Heads

    @cached_property
    def point_maps(self) -> np.ndarray:
        return symmetries(*self.dataset.shape[1:])

    @cached_property
    def point_destinations(self) -> np.ndarray:
        """The reverse: where each stored point goes."""
        return destinations(*self.dataset.shape[1:])

    def targets_of(self, draw: Draw) -> np.ndarray:
        if not self.heads.policy:
            return self.targets[draw.rows, None]
        moves = self.point_destinations[draw.symmetries, self.targets[draw.rows]]
        if not self.heads.are_several:
            return moves
        outcomes = self.outcomes_of(draw.rows).astype(moves.dtype)
        return np.stack([moves, self._replies(draw), outcomes], axis=1)

    def outcomes_of(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows)) if self.dataset.outcomes is None else self.dataset.outcomes[rows]

    def added_to(self, rows: np.ndarray) -> np.ndarray:
        if not self.added_planes:
            return super().added_to(rows)
        data = self.dataset
        assert data.black_to_move is not None
        komi = np.nan if data.game_komi is None else data.game_komi[self._games_of(rows)]
        return game_planes(data.black_to_move[rows], komi)[:, : self.added_planes]

    def moves_before(self, rows: np.ndarray) -> np.ndarray:
        """In each one's game, for prepared records."""
        assert self.dataset.game_starts is not None
        return rows - self.dataset.game_starts[self._games_of(rows)]

    def _replies(self, draw: Draw) -> np.ndarray:
        """Only prepared records are known to hold each game's positions in order."""
        data, following = self.dataset, np.minimum(draw.rows + 1, len(self.inputs) - 1)
        if not (self.heads.reply and self.packed) or data.game_starts is None or data.black_to_move is None:
            return np.full(len(following), NO_REPLY)
        answered = self._games_of(following) == self._games_of(draw.rows)
        answered &= data.black_to_move[following] != data.black_to_move[draw.rows]
        return np.where(answered, self.point_destinations[draw.symmetries, self.targets[following]], NO_REPLY)

    def _games_of(self, rows: np.ndarray) -> np.ndarray:
        assert self.dataset.game_starts is not None
        return np.searchsorted(self.dataset.game_starts, rows, side="right") - 1


def most_added_planes(dataset: Dataset) -> int:
    """What the data can tell a value head: the side to move, and beside the usual 48 planes also the komi."""
    return 0 if dataset.black_to_move is None else 2 if dataset.shape[0] == len(PLANE_NAMES) else 1


def go_examples(dataset: Dataset, input_shape: Shape, output_shape: Shape) -> GoExamples:
    """Raises GonetError where the data does not suit a network of these shapes."""
    (planes, height, width), heads = dataset.shape, Heads.of(input_shape, output_shape)
    if input_shape[1:] != (height, width):
        takes = "x".join(map(str, input_shape[1:]))
        raise GonetError(
            f"the network takes {takes} boards, but the data is {height}x{width}: use data that matches"
        )
    added = input_shape[0] - planes
    if heads.value and dataset.black_to_move is None and added in (1, 2):
        raise GonetError(
            f"the network takes {input_shape[0]} planes, with the side to move, but the data has {planes}: "
            "add 'black_to_move' to it"
        )
    if not 0 <= added <= heads.value * most_added_planes(dataset):
        raise GonetError(
            f"the network takes {input_shape[0]} planes, but the data has {planes}: use data that matches"
        )
    dataset = dataset.labelled("moves" if heads.policy else "outcomes")
    targets = dataset.moves if heads.policy else dataset.outcomes
    assert targets is not None
    return GoExamples(
        dataset.inputs, targets, dataset.rows, dataset.packed, added, dataset=dataset, heads=heads
    )


def shuffled_draws(
    examples: Examples, batch: int, seed: int, start: int = 0, hide_history: float = 0
) -> Iterator[Draw]:
    """Endless batches from sample `start` on. Each epoch has its own order over all rows, and own symmetries.

    A batch runs on into the next epoch, so all are full.
    """
    first_epoch, skipped = divmod(start, len(examples))
    waiting = [np.empty(0, dtype) for dtype in (examples.rows.dtype, np.uint8, bool)]
    for epoch in count(first_epoch):
        rng = np.random.default_rng([seed, epoch])
        whole = Draw(
            rng.permutation(examples.rows),
            rng.integers(len(examples.point_maps), size=len(examples), dtype=np.uint8),
            rng.integers(256, size=len(examples), dtype=np.uint8) < round(256 * hide_history),
        )
        waiting = [np.concatenate([old, new[skipped:]]) for old, new in zip(waiting, whole, strict=True)]
        skipped = 0
        del whole
        while len(waiting[0]) >= batch:
            yield Draw(*(column[:batch] for column in waiting))
            waiting = [column[batch:] for column in waiting]
