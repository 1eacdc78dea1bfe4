"""Where handicap stones go, and those that a record announces with HA but does not set up."""

import numpy as np

from gonet.go.rules import BLACK, OCCUPIED, PASS, WHITE, new_positions, play_turns


def implied_setup(handicap: int, size: int, turns: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The set-up, and how many of the turns it was written as. None if the stones cannot be known."""
    setup = np.zeros((size, size), np.uint8)
    opening = np.flatnonzero(turns[:, 1] != PASS)[:handicap]
    colours, labels = turns[opening].T
    if not len(opening):
        return next(iter(fixed_layouts(handicap, size)), setup), 0
    if colours[0] == WHITE:
        fitting = [layout for layout in fixed_layouts(handicap, size) if not _is_contradicted(layout, turns)]
        return (fitting[0], 0) if fitting else None
    if (colours == BLACK).all() and len(set(labels)) == len(labels):  # free placement, written as moves
        setup.flat[labels] = BLACK
        return setup, int(opening[-1]) + 1
    return setup, 0


def most_fixed_stones(size: int) -> int:
    return 0 if size < 7 else 4 if size == 7 or size % 2 == 0 else 9


def fixed_layouts(handicap: int, size: int) -> list[np.ndarray]:
    """The Go Text Protocol's placement as GNU Go has it, then that of old Fox records where it differs."""
    if handicap > most_fixed_stones(size):
        return []
    near = 3 if size >= 12 else 2
    far, middle = size - 1 - near, size // 2
    corners = [(far, near), (near, far), (near, near), (far, far)]  # (row, column)
    points = [*corners, (middle, near), (middle, far), (far, middle), (near, middle)][:handicap]
    if handicap in (5, 7, 9):
        points = [*points[: handicap - 1], (middle, middle)]
    layout = np.zeros((size, size), np.uint8)
    layout[tuple(np.transpose(points))] = BLACK
    # Fox put the two side stones at the top and bottom.
    return [layout, layout.T.copy()] if handicap in (6, 7) else [layout]


def _is_contradicted(layout: np.ndarray, turns: np.ndarray) -> bool:
    """Whether the game plays on one of these stones, which therefore was never there."""
    played, refusal = play_turns(new_positions(layout), turns)
    if refusal != OCCUPIED:
        return False
    label = turns[played, 1]
    return layout.flat[label] == BLACK and label not in turns[:played, 1]
