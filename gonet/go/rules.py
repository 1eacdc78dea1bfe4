"""The rules as kernels: chains, captures, suicide and simple ko, with moves that can be taken back.

Three ways to name a point:

    label   row * size + column, with row 0 at the top   data sets, networks and every Python interface
    SGF     two letters, column then row, from "aa"      records
    cell    (row + 1) * STRIDE + column + 1              kernels; a border of EDGE saves bounds checks
"""

from functools import cache
from typing import Any

import numpy as np

from gonet.go.compiling import entry_point, kernel

MIN_SIZE, MAX_SIZE = 5, 19
EMPTY, BLACK, WHITE, EDGE = 0, 1, 2, 3
PASS = -1

STRIDE = MAX_SIZE + 1  # one border column serves the rows on both sides of it
CELLS = 448  # (MAX_SIZE + 2) * STRIDE + 1, rounded up so that loops over all cells are whole vectors
NEIGHBOURS = (-STRIDE, -1, 1, STRIDE)
MAX_TRIAL_DEPTH = 512  # moves that may be waiting to be taken back
LONG_AGO = -1000  # the turn on which set-up stones count as played

# Why a move was refused. They are negative so that `place` can return them instead of a count.
OCCUPIED, KO, SUICIDE = -1, -2, -3
REFUSALS = {OCCUPIED: "move on an occupied point", KO: "ko retaken at once", SUICIDE: "suicide"}

# One record rather than many arrays: a kernel receives it as a single pointer, with no reference counts.
POSITION = np.dtype(
    [
        ("size", np.int64),
        ("turn", np.int64),
        ("ko", np.int64),  # ko_ban(cell, colour) of the move that ko forbids, or 0
        ("stones", np.uint8, CELLS),
        ("played_on", np.int32, CELLS),  # the turn of the stone that stands there
        # Captured stones, most recent last, so that `take_back` can restore them.
        ("captured", np.uint16, CELLS + MAX_TRIAL_DEPTH),
        ("captured_count", np.int64),
        # What `scan_chain` last found.
        ("chain", np.uint16, CELLS),
        ("chain_size", np.int64),
        ("liberties", np.uint16, CELLS),
        ("seen", np.int64, CELLS),  # equal to `scan` where that scan has been, so it is never cleared
        ("scan", np.int64),
    ],
    align=True,
)
# Numba gives a record's fields as attributes, which no static type describes.
Position = Any


@cache
def label_cells(size: int) -> np.ndarray:
    """The cell of each label, (size * size,)."""
    rows, columns = np.divmod(np.arange(size * size), size)
    return (rows + 1) * STRIDE + columns + 1


def new_positions(*setups: np.ndarray) -> np.ndarray:
    """An array with a POSITION for each set-up, (size, size) of EMPTY, BLACK and WHITE."""
    size = len(setups[0])
    positions = np.zeros(len(setups), POSITION)
    positions["size"] = size
    positions["played_on"] = LONG_AGO
    positions["stones"] = EDGE
    positions["stones"][:, label_cells(size)] = np.reshape(setups, (len(setups), size * size))
    return positions


@kernel
def opponent(colour: int) -> int:
    return BLACK + WHITE - colour


@kernel
def cell_of(label: int, size: int) -> int:
    return (label // size + 1) * STRIDE + label % size + 1


@kernel
def ko_ban(cell: int, colour: int) -> int:
    return colour * CELLS + cell


@kernel
def scan_chain(position: Position, start: int, enough: int) -> int:
    """Count the liberties of the chain at `start`, and list them and its stones in `position`.

    Stops at `enough` liberties, so the lists are whole only when the count is smaller.
    """
    stones, seen, chain, liberties = position.stones, position.seen, position.chain, position.liberties
    colour = stones[start]
    position.scan += 1
    scan = position.scan
    seen[start] = scan
    chain[0] = start
    size, visited, count = 1, 0, 0
    while visited < size and count < enough:
        stone = chain[visited]
        visited += 1
        for step in NEIGHBOURS:
            # Always write and sometimes advance: branches here would be mispredicted half the time.
            cell = np.uint64(stone + step)
            is_new = seen[cell] != scan
            seen[cell] = scan
            chain[np.uint64(size)] = cell
            liberties[np.uint64(count)] = cell
            size += is_new & (stones[cell] == colour)
            count += is_new & (stones[cell] == EMPTY)
    position.chain_size = size
    return min(count, enough)


@kernel
def place(position: Position, cell: int, colour: int) -> int:
    """Put a stone down and return how many it captures, or else a refusal with nothing changed."""
    stones = position.stones
    if stones[cell] != EMPTY:
        return OCCUPIED
    if position.ko == ko_ban(cell, colour):
        return KO
    stones[cell] = colour
    captures, has_liberty, has_friend = 0, False, False
    for step in NEIGHBOURS:
        neighbour = stones[cell + step]
        has_liberty |= neighbour == EMPTY
        has_friend |= neighbour == colour
        if neighbour == opponent(colour) and scan_chain(position, cell + step, np.int64(1)) == 0:
            for index in range(position.chain_size):
                stones[position.chain[index]] = EMPTY
                position.captured[position.captured_count + captures] = position.chain[index]
                captures += 1
    if captures == 0 and not has_liberty and scan_chain(position, cell, np.int64(1)) == 0:
        stones[cell] = EMPTY
        return SUICIDE
    position.ko = 0
    if captures == 1 and not has_liberty and not has_friend:
        position.ko = ko_ban(np.int64(position.captured[position.captured_count]), opponent(colour))
    position.captured_count += captures
    return captures


@kernel
def take_back(position: Position, cell: int, captures: int, ko: int) -> None:
    """Undo the latest `place`, given what it returned and the ko from before it."""
    captured_colour = opponent(np.int64(position.stones[cell]))
    position.stones[cell] = EMPTY
    position.captured_count -= captures
    for index in range(captures):
        position.stones[position.captured[position.captured_count + index]] = captured_colour
    position.ko = ko


@kernel
def play_turn(position: Position, colour: int, label: int) -> int:
    """Play a move or PASS for good. Returns what `place` does, and lists the captures from index 0."""
    position.captured_count = 0
    if label == PASS:
        position.ko = 0
    else:
        cell = cell_of(label, position.size)
        refusal = place(position, cell, colour)
        if refusal < 0:
            return refusal
        position.played_on[cell] = position.turn
    position.turn += 1
    return position.captured_count


@entry_point
def play_turns(positions: np.ndarray, turns: np.ndarray) -> tuple[int, int]:
    """Play int64 (T, 2) rows of (colour, label) up to the first illegal one.

    Returns how many were played, and the refusal or 0. Labels must be PASS or on the board.
    """
    for index in range(len(turns)):
        refusal = play_turn(positions[0], turns[index, 0], turns[index, 1])
        if refusal < 0:
            return index, refusal
    return len(turns), 0


@entry_point
def every_chain_breathes(positions: np.ndarray) -> bool:
    position = positions[0]
    for cell in range(CELLS):
        if BLACK <= position.stones[cell] <= WHITE and scan_chain(position, cell, np.int64(1)) == 0:
            return False
    return True
