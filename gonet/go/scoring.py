"""Area scoring, on arrays (..., size, size) of EMPTY, BLACK and WHITE."""

import numpy as np

from gonet.go.rules import BLACK, EMPTY, WHITE


def owners(stones: np.ndarray) -> np.ndarray:
    """+1 for Black's stones and the points that only they enclose, -1 for White's, and 0 for the rest."""
    black, white = (flood(stones == colour, stones == EMPTY) for colour in (BLACK, WHITE))
    return black.astype(np.int8) - white


def flood(start: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The points of `start`, and all that can be reached from them along points of `through`."""
    while not np.array_equal(grown := start | (beside(start) & through), start):
        start = grown
    return start


def beside(points: np.ndarray) -> np.ndarray:
    near = np.zeros_like(points)
    near[..., 1:, :] |= points[..., :-1, :]
    near[..., :-1, :] |= points[..., 1:, :]
    near[..., 1:] |= points[..., :-1]
    near[..., :-1] |= points[..., 1:]
    return near


def result_text(black_lead: float) -> str:
    """As SGF and the Go Text Protocol write it: "B+3.5", "W+0.5", or "0" for a draw."""
    return f"{'B' if black_lead > 0 else 'W'}+{abs(black_lead):g}" if black_lead else "0"
