"""The rotations and reflections that map a board onto itself."""

from functools import cache

import numpy as np


@cache
def symmetries(height: int, width: int) -> np.ndarray:
    """A read-only int32 table (S, height * width): `board[table[s]]` is a flat board under symmetry s.

    S is 8 for a square and 4 otherwise, and row 0 is the identity.
    """
    points = np.arange(height * width, dtype=np.int32).reshape(height, width)
    views = [points, points[:, ::-1], points[::-1], points[::-1, ::-1]]
    if height == width:
        views += [view.T for view in views]
    table = np.stack([view.ravel() for view in views])
    table.flags.writeable = False
    return table


@cache
def destinations(height: int, width: int) -> np.ndarray:
    """The reverse table: under symmetry s, label m becomes `table[s, m]`."""
    table = np.argsort(symmetries(height, width), axis=1)
    table.flags.writeable = False
    return table
