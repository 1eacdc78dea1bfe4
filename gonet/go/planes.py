"""The kernel that turns a game into point codes (see encoding.py).

A move changes few points. So each player's codes are kept from turn to turn, and only points beside a
changed chain are worked out again. What depends on the whole board (ladders, eyes, ko and the stones'
ages) is laid over a copy of them for each position.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gonet.errors import GonetError
from gonet.go.compiling import entry_point, kernel
from gonet.go.encoding import (
    BINS,
    FATES,
    FIRST_MOVE,
    FLAG_SETS,
    ILLEGAL,
    LADDER_CAPTURE,
    LADDER_ESCAPE,
    SENSIBLE,
)
from gonet.go.ladders import WINS, Search, new_search, read_ladders
from gonet.go.rules import (
    BLACK,
    CELLS,
    EDGE,
    EMPTY,
    NEIGHBOURS,
    PASS,
    STRIDE,
    WHITE,
    Position,
    cell_of,
    ko_ban,
    opponent,
    place,
    play_turn,
    scan_chain,
    take_back,
)

LOOK = -2  # in place of a label: encode the position and play nothing
CELL_AND_NEIGHBOURS = (0, *NEIGHBOURS)
DIAGONALS = (-STRIDE - 1, -STRIDE + 1, STRIDE - 1, STRIDE + 1)

# What a point needs before its kept code can be used.
NOTHING, NEW_CODE, EYE_TEST, LADDER_TEST = 0, 1, 2, 3

MEMO = np.dtype(
    [
        ("codes", np.uint16, (WHITE + 1, CELLS)),  # by the colour to move
        ("needs", np.uint8, (WHITE + 1, CELLS)),
        ("result", np.uint16, CELLS),  # the position being encoded
        ("eyes", np.int64, CELLS),
        ("preys", np.int64, CELLS),
    ],
    align=True,
)
Memo = Any


def encode(positions: np.ndarray, games: list[np.ndarray]) -> np.ndarray:
    """Play each game's legal turns on its position, and return the codes before each that is not a pass.

    The positions are of one size, and the result is uint16 (N, size * size). Many games in one call keep
    threads from queueing for the GIL.
    """
    size, turns = int(positions["size"][0]), np.concatenate(games, dtype=np.int64)
    if not ((turns >= (BLACK, LOOK)) & (turns <= (WHITE, size * size - 1))).all():
        raise GonetError("a game has a turn that is off the board: get games from read_games")
    codes = np.empty((np.count_nonzero(turns[:, 1] != PASS), size * size), np.uint16)
    starts = np.cumsum([0, *map(len, games)], dtype=np.int64)
    _encode_games(positions, np.zeros(1, MEMO), new_search(), turns, starts, codes)
    return codes


def look(positions: np.ndarray, colours: ArrayLike) -> np.ndarray:
    """The codes of positions as they stand, each as its colour sees it."""
    turns = np.full((len(positions), 1, 2), LOOK)
    turns[:, 0, 0] = colours
    return encode(positions, list(turns))


@kernel
def note_chain(position: Position, memo: Memo, start: int) -> None:
    """Renew the codes of a chain's stones, and mark the moves on its liberties as out of date."""
    owner = np.int64(position.stones[start])
    liberties = scan_chain(position, start, np.int64(CELLS))
    code = (BINS - 1) * BINS + min(liberties, BINS) - 1
    for index in range(position.chain_size):
        stone = position.chain[index]
        memo.codes[owner, stone] = code
        memo.codes[opponent(owner), stone] = code + BINS * BINS
        memo.needs[BLACK, stone] = memo.needs[WHITE, stone] = NOTHING
    # One stone stands for its chain in the ladder tests.
    if liberties <= 2:
        memo.needs[owner if liberties == 1 else opponent(owner), start] = LADDER_TEST
    for index in range(liberties):
        liberty = position.liberties[index]
        memo.needs[BLACK, liberty] = memo.needs[WHITE, liberty] = NEW_CODE


@kernel
def note_change(position: Position, memo: Memo, cell: int) -> None:
    """Account for a stone that came to `cell` or left it."""
    for step in CELL_AND_NEIGHBOURS:
        near = cell + step
        if position.stones[near] == EMPTY:
            memo.needs[BLACK, near] = memo.needs[WHITE, near] = NEW_CODE
        elif position.stones[near] != EDGE:
            note_chain(position, memo, near)


@kernel
def move_code(position: Position, cell: int, colour: int) -> int:
    """The code of an empty point, ko aside and with no flags."""
    ko = position.ko
    position.ko = 0
    captures = place(position, cell, colour)
    if captures < 0:
        position.ko = ko
        return ILLEGAL
    liberties = scan_chain(position, cell, np.int64(BINS))
    fate = min(position.chain_size, BINS) - 1 if liberties == 1 else BINS + liberties - 2
    take_back(position, cell, captures, ko)
    return FIRST_MOVE + (min(captures, BINS - 1) * FATES + fate) * FLAG_SETS


@kernel
def is_surrounded(position: Position, cell: int, colour: int) -> bool:
    surrounded = True
    for step in NEIGHBOURS:
        surrounded &= (position.stones[cell + step] == colour) | (position.stones[cell + step] == EDGE)
    return surrounded


@kernel
def flag_false_eyes(position: Position, memo: Memo, colour: int, count: int) -> None:
    """Of the first `count` surrounded points in `memo.eyes`, flag as SENSIBLE those that are no eyes.

    Eyes vouch for one another. Taking all for eyes, and striking out failures until none is left, gives
    the answer of the recursive definition without its exponential cost.
    """
    position.scan += 1
    for index in range(count):
        position.seen[memo.eyes[index]] = position.scan  # still taken for an eye
    settled = False
    while not settled:
        settled = True
        for index in range(count):
            cell = memo.eyes[index]
            bad, on_edge = 0, False
            for step in DIAGONALS:
                stone = position.stones[cell + step]
                on_edge |= stone == EDGE
                bad += (stone != EDGE) & (stone != colour) & (position.seen[cell + step] != position.scan)
            if position.seen[cell] == position.scan and bad + on_edge > 1:
                position.seen[cell] = 0
                settled = False
                if memo.result[cell] != ILLEGAL:
                    memo.result[cell] |= SENSIBLE


@kernel
def flag_ladders(position: Position, memo: Memo, search: Search, prey: int, colour: int) -> None:
    """Flag the escapes of an own chain in atari, or the captures of an opposing one with two liberties."""
    read_ladders(position, search, prey)
    flag = LADDER_ESCAPE if position.stones[prey] == colour else LADDER_CAPTURE
    for cell in range(CELLS):
        memo.result[cell] |= flag if search.answers[prey, cell] & WINS else 0


@kernel
def encode_position(position: Position, memo: Memo, search: Search, colour: int) -> None:
    """Set `memo.result` to the codes of the position, as `colour` sees it."""
    eyes, preys = 0, 0
    for cell in range(STRIDE, (position.size + 1) * STRIDE):
        if memo.needs[colour, cell] == NOTHING:
            continue
        if memo.needs[colour, cell] == NEW_CODE:
            code = move_code(position, cell, colour)
            surrounded = is_surrounded(position, cell, colour)
            memo.codes[colour, cell] = code if surrounded or code == ILLEGAL else code | SENSIBLE
            memo.needs[colour, cell] = EYE_TEST if surrounded else NOTHING
        memo.eyes[eyes] = memo.preys[preys] = cell
        eyes += memo.needs[colour, cell] == EYE_TEST
        preys += memo.needs[colour, cell] == LADDER_TEST

    for cell in range(CELLS):
        # Stones are kept as the oldest. An empty point's `played_on` is that of a captured stone.
        newness = max(0, position.played_on[cell] - position.turn + BINS) * (position.stones[cell] != EMPTY)
        memo.result[cell] = memo.codes[colour, cell] - newness * BINS
    flag_false_eyes(position, memo, colour, eyes)
    for index in range(preys):
        flag_ladders(position, memo, search, memo.preys[index], colour)
    ko_cell = position.ko - ko_ban(np.int64(0), colour)
    if 0 < ko_cell < CELLS:
        memo.result[ko_cell] = ILLEGAL


@entry_point
def _encode_games(
    positions: np.ndarray,
    memos: np.ndarray,
    searches: np.ndarray,
    turns: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
) -> None:
    memo, search, size, filled = memos[0], searches[0], positions[0].size, 0
    for game in range(len(positions)):
        position = positions[game]
        for cell in range(CELLS):
            memo.needs[BLACK, cell] = memo.needs[WHITE, cell] = NEW_CODE * (position.stones[cell] != EDGE)
        for cell in range(CELLS):
            if position.stones[cell] != EMPTY and memo.needs[BLACK, cell] == NEW_CODE:
                note_chain(position, memo, cell)
        for turn in range(starts[game], starts[game + 1]):
            colour, label = turns[turn, 0], turns[turn, 1]
            if label != PASS:
                encode_position(position, memo, search, colour)
                for row in range(size):
                    first_label, first_cell = np.uint64(row * size), np.uint64((row + 1) * STRIDE + 1)
                    for column in range(np.uint64(size)):  # unsigned, or each index is tested for wrapping
                        codes[filled, first_label + column] = memo.result[first_cell + column]
                filled += 1
            if label != LOOK:
                captures = play_turn(position, colour, label)
                if label != PASS:
                    note_change(position, memo, cell_of(label, size))
                for captured in range(captures):
                    note_change(position, memo, np.int64(position.captured[captured]))
