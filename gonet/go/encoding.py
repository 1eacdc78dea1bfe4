"""The 48 planes, and the one uint16 code that stands for all of them at a point.

The planes are one-hot groups that mostly exclude one another, so a point has only 1,089 states:
`STATE_PLANES[code]` are its planes. docs/planes.md defines them.
"""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

# Raise it when a plane's meaning or a code's number changes: older data sets are then refused.
PLANES_VERSION = 1

BINS = 8  # in each counting group; the last also holds everything larger


def _group(name: str, first: int) -> list[str]:
    return [f"{name} {count}" for count in range(first, first + BINS - 1)] + [f"{name} {first + BINS - 1}+"]


PLANE_NAMES = (
    "own stone",
    "opponent stone",
    "empty",
    "ones",
    *_group("turns since", 1),
    *_group("liberties", 1),
    *_group("capture size", 0),
    *_group("self-atari size", 1),
    *_group("liberties after", 1),
    "ladder capture",
    "ladder escape",
    "sensible",
    "zeros",
)

# Codes come in three runs. Kernels compute them by these sums, in which every term counts from 0:
#   a stone                  (is_opponent * BINS + turns_since) * BINS + liberties
#   a legal move             FIRST_MOVE + (capture_size * FATES + fate) * FLAG_SETS + flags
#   an illegal empty point   ILLEGAL
# A move's fate is its self-atari size (0 to 7), or else its liberties after, from two (8 to 14).
FATES = 2 * BINS - 1
LADDER_CAPTURE, LADDER_ESCAPE, SENSIBLE = 1, 2, 4
FLAG_SETS = 8
FIRST_MOVE = 2 * BINS * BINS  # a multiple of FLAG_SETS, so that a flag can be set with `|`
ILLEGAL = FIRST_MOVE + BINS * FATES * FLAG_SETS


def _state_planes() -> np.ndarray:
    def plane(name: str, offset: int = 0) -> int:
        return PLANE_NAMES.index(name) + offset

    states = [
        [plane("own stone", is_opponent), plane("turns since 1", age), plane("liberties 1", liberties)]
        for is_opponent, age, liberties in product(range(2), range(BINS), range(BINS))
    ]
    flag_names = {LADDER_CAPTURE: "ladder capture", LADDER_ESCAPE: "ladder escape", SENSIBLE: "sensible"}
    for captured, fate, flags in product(range(BINS), range(FATES), range(FLAG_SETS)):
        states.append(
            [plane("empty"), plane("capture size 0", captured)]
            + [plane("liberties after 1", max(0, fate - BINS + 1))]
            + ([plane("self-atari size 1", fate)] if fate < BINS else [])
            + [plane(name) for flag, name in flag_names.items() if flags & flag]
        )
    states.append([plane("empty")])

    table = np.zeros((len(states), len(PLANE_NAMES)), np.uint8)
    for code, planes in enumerate(states):
        table[code, planes] = 1
    table[:, plane("ones")] = 1
    return table


STATE_PLANES = _state_planes()  # (states, 48)
STATE_IS_LEGAL = (np.arange(len(STATE_PLANES)) >= FIRST_MOVE) & (np.arange(len(STATE_PLANES)) != ILLEGAL)
LEGAL_PLANES = slice(
    PLANE_NAMES.index("capture size 0"), PLANE_NAMES.index("self-atari size 1")
)  # any is set
# For each code, the one that it becomes when its stone's age is withheld, as a set-up stone's is.
WITHOUT_HISTORY = np.arange(len(STATE_PLANES))
WITHOUT_HISTORY[:FIRST_MOVE] |= (BINS - 1) * BINS

USUAL_KOMI = 6.5  # stands in where a record gives none
AREA_KOMI = 7.5  # for gonet's own games, which are scored by area
KOMI_UNIT, MOST_KOMI_UNITS = 15, 2


def game_planes(black_to_move: ArrayLike, komi: ArrayLike) -> np.ndarray:
    """(N, 2): the values of planes 48 and 49, which are whether Black is to move, and the mover's komi."""
    units = np.clip(np.nan_to_num(komi, nan=USUAL_KOMI) / KOMI_UNIT, -MOST_KOMI_UNITS, MOST_KOMI_UNITS)
    return np.stack([black_to_move, np.where(black_to_move, -units, units)], axis=1, dtype=np.float32)


def unpack_planes(codes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Codes (N, height * width) to uint8 planes (N, 48, height, width)."""
    planes = STATE_PLANES[codes].reshape(len(codes), height, width, len(PLANE_NAMES))
    return np.ascontiguousarray(planes.transpose(0, 3, 1, 2))
