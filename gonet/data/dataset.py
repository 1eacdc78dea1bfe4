"""Labelled positions, and the views of them that training and evaluation ask for."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from gonet.errors import GonetError
from gonet.go.encoding import unpack_planes

FINGERPRINT_BYTES = 64 << 20  # of the inputs, which may be far larger than memory
FINGERPRINT_BLOCKS = 64


@dataclass(frozen=True, eq=False)
class Dataset:
    """A view of N stored positions. Views share their arrays and differ only in `rows`."""

    inputs: np.ndarray = field(repr=False)  # packed: uint16 codes (N, H * W); otherwise (N, C, H, W)
    packed: bool
    shape: tuple[int, int, int]  # (C, H, W)
    moves: np.ndarray | None = field(repr=False)  # (N,) row * W + column
    outcomes: np.ndarray | None = field(repr=False)  # (N,) +1 or -1 for the player to move, 0 for no label
    black_to_move: np.ndarray | None = field(repr=False)  # (N,) bool
    rows: np.ndarray  # the stored rows in this view, ascending
    fingerprint: str  # of what is stored, so the same in every view
    # Game g is the stored rows from game_starts[g] up to game_starts[g + 1].
    game_starts: np.ndarray | None = field(default=None, repr=False)  # (G + 1,)
    # Well-mixed numbers that order the games for a split. Games that share one stay together.
    game_keys: np.ndarray | None = field(default=None, repr=False)  # (G,) uint64
    game_komi: np.ndarray | None = field(default=None, repr=False)  # (G,) float32, NaN where unknown

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, test: float = 0.05) -> tuple["Dataset", "Dataset"]:
        """(train, test), the second with that share of the games, or of the last rows if games are unknown.

        The same data always splits the same way. Raises GonetError if a side would be empty.
        """
        if not 0 < test < 1:
            raise GonetError(
                f"the share to hold out is {test}: give a fraction between 0 and 1, such as 0.05"
            )
        if self.game_starts is None or self.game_keys is None:
            kept = len(self) - _held_out(len(self), test, "position")
            return replace(self, rows=self.rows[:kept]), replace(self, rows=self.rows[kept:])
        # Matching dtypes keep searchsorted from converting millions of rows.
        lengths = np.diff(np.searchsorted(self.rows, self.game_starts.astype(self.rows.dtype)))
        keys = np.unique(self.game_keys[lengths > 0])
        in_test = np.repeat(self.game_keys < keys[_held_out(len(keys), test, "game")], lengths)
        return replace(self, rows=self.rows[~in_test]), replace(self, rows=self.rows[in_test])

    def labelled(self, label: Literal["moves", "outcomes"]) -> "Dataset":
        """The positions that have this label. Raises GonetError if there are none."""
        values = {"moves": self.moves, "outcomes": self.outcomes}[label]
        if values is None:
            network = "policy" if label == "moves" else "value"
            raise GonetError(f"the data has no '{label}', which a {network} net needs: add that array")
        if label == "moves":
            return self
        rows = self.rows[(values != 0)[self.rows]]
        if not len(rows):
            raise GonetError(
                "no position has an outcome, which a value net needs: use games won by resignation or "
                "on points (draws and wins on time, by forfeit or by disconnection give none)"
            )
        return replace(self, rows=rows)

    def sample(self, n: int) -> "Dataset":
        """At most n positions, spread evenly over the whole view, and the same on every call."""
        return replace(self, rows=sample_rows(self.rows, n))

    def planes(self, indices: np.ndarray | list[int] | range | slice) -> np.ndarray:
        """The planes (n, C, H, W) of this view's positions `indices`, which count from 0 to len(self)."""
        inputs = np.asarray(self.inputs[np.atleast_1d(self.rows[indices])])
        return unpack_planes(inputs, *self.shape[1:]) if self.packed else inputs


def sample_rows(rows: np.ndarray, n: int) -> np.ndarray:
    """One at random from each of n equal stretches of `rows`. An even stride would pick a single colour."""
    if n < 1:
        raise GonetError(f"cannot take a sample of {n} positions: ask for 1 or more")
    if n >= len(rows):
        return rows
    edges = np.arange(n + 1, dtype=np.int64) * len(rows) // n
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def _held_out(count: int, share: float, unit: str) -> int:
    if count < 2:
        raise GonetError(
            f"the data holds only {count} {unit}, too few to set some aside: add more, "
            "or train without validation (--validation 0)"
        )
    return min(max(round(count * share), 1), count - 1)


def all_rows(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def spread_blocks(inputs: np.ndarray) -> list[np.ndarray]:
    """Runs of rows from one end of `inputs` to the other: all of a small array, a sample of a large one."""
    if inputs.nbytes <= FINGERPRINT_BYTES:
        return [inputs]
    length = max(1, FINGERPRINT_BYTES // FINGERPRINT_BLOCKS // inputs[0].nbytes)
    starts = np.arange(FINGERPRINT_BLOCKS) * (len(inputs) - length) // (FINGERPRINT_BLOCKS - 1)
    return [inputs[start : start + length] for start in starts]


def fingerprint_of(inputs: np.ndarray, *labels: np.ndarray | None) -> str:
    """A digest of every label, and of `spread_blocks(inputs)`."""
    digest = hashlib.sha256(f"{inputs.shape} {inputs.dtype.str}".encode())
    for array in (*spread_blocks(inputs), *labels):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
