"""Which legal moves gonet will not play, whatever its policy says."""

import numpy as np

from gonet.go.board import COLOURS
from gonet.go.encoding import PLANE_NAMES, STATE_PLANES
from gonet.go.history import History
from gonet.go.scoring import flood


def _plane(name: str) -> np.ndarray:
    return STATE_PLANES[:, PLANE_NAMES.index(name)] == 1


def _sacrificed_stones() -> np.ndarray:
    """For each code: the size of the chain that a move puts into atari while it captures nothing, or 0."""
    first = PLANE_NAMES.index("self-atari size 1")
    return STATE_PLANES[:, first : first + 8] @ np.arange(1, 9) * _plane("capture size 0")


STATE_SACRIFICE = _sacrificed_stones()
# No own eye, and no sacrifice of six stones or more: none that large kills.
STATE_IS_PLAYABLE = _plane("sensible") & (STATE_SACRIFICE < 6)


def is_barred(history: History, move: int, code: int) -> bool:
    """For a playable move, what its code cannot tell: positional superko, and giving up a seki."""
    return history.repeats(move) or (STATE_SACRIFICE[code] >= 4 and not _is_killing_shape(history, move))


def _is_killing_shape(history: History, move: int) -> bool:
    """Four or five stones leave one eye when captured only as a square, a T, a cross or a bulky five."""
    own = history.board.stones == COLOURS[history.board.to_move]
    placed = np.arange(own.size).reshape(own.shape) == move
    rows, columns = np.nonzero(flood(placed, own))
    neighbours = (abs(rows - rows[:, None]) + abs(columns - columns[:, None]) == 1).sum(axis=1)
    has_a_centre, has_a_square = neighbours.max() == len(rows) - 1, neighbours.sum() == 2 * len(rows)
    return bool(has_a_centre or has_a_square)
