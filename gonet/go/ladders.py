"""Ladder reading: a depth-first search in which each side wins if the other has no winning reply.

The stack is explicit because Numba cannot cache recursive functions. Most ladders stand untouched for
many moves, so each answer is kept with the points that its search looked at, and reused until one changes.
"""

from typing import Any

import numpy as np

from gonet.go.compiling import kernel
from gonet.go.rules import (
    CELLS,
    EMPTY,
    MAX_TRIAL_DEPTH,
    NEIGHBOURS,
    STRIDE,
    Position,
    opponent,
    place,
    scan_chain,
    take_back,
)

MAX_NODES = 10_000  # in one search; a ladder from corner to corner takes about a hundred
MAX_REPLIES = 8 * CELLS

# An answer has a byte for each cell: what stood there, and these bits.
STONE_BITS, LOOKED_AT, WINS = 3, 4, 8

SEARCH = np.dtype(
    [
        # For each move on the board, by depth: what `take_back` needs, and where its untried replies begin.
        ("cell", np.int64, MAX_TRIAL_DEPTH),
        ("captures", np.int64, MAX_TRIAL_DEPTH),
        ("ko", np.int64, MAX_TRIAL_DEPTH),
        ("first_reply", np.int64, MAX_TRIAL_DEPTH),
        ("replies", np.int64, MAX_REPLIES),  # a stack, tried from the top
        ("hunters", np.uint16, 4 * CELLS),  # the stones beside the prey
        ("answers", np.uint8, (CELLS, CELLS)),  # by the stone that stands for the prey
        ("has_answer", np.uint8, CELLS),
    ],
    align=True,
)
Search = Any


def new_search() -> np.ndarray:
    """An array of one SEARCH."""
    searches = np.empty(1, SEARCH)
    searches["has_answer"] = False
    return searches


@kernel
def push_ways_out(position: Position, search: Search, top: int) -> int:
    """Push the ways out of the chain in atari that was scanned last. Returns the new top of `replies`.

    Captures go on top: one often escapes at once, where extending means reading a whole ladder.
    """
    first, size = top, position.chain_size
    search.replies[top] = position.liberties[0]
    top += 1
    hunter = opponent(np.int64(position.stones[position.chain[0]]))
    hunters, prey_scan = 0, position.scan
    for index in range(size):
        for step in NEIGHBOURS:
            search.hunters[np.uint64(hunters)] = cell = np.uint64(position.chain[index] + step)
            hunters += position.stones[cell] == hunter
    for index in range(hunters):
        cell = search.hunters[index]
        is_unscanned = position.seen[cell] == prey_scan
        if is_unscanned and scan_chain(position, np.int64(cell), np.int64(2)) == 1:
            search.replies[top] = capture = position.liberties[0]
            first_match = first
            while search.replies[first_match] != capture:
                first_match += 1
            top += first_match == top
    return top


@kernel
def empty_neighbours(position: Position, cell: int) -> int:
    """Also stamps the neighbours as looked at, as `scan_chain` does."""
    count = 0
    for step in NEIGHBOURS:
        position.seen[cell + step] = position.scan
        count += position.stones[cell + step] == EMPTY
    return count


@kernel
def push_attacks(position: Position, search: Search, top: int) -> int:
    """Push the attacks on the chain with two liberties that was scanned last, the likelier on top.

    An attack is left out if extending at the other liberty would plainly give three.
    """
    first, second = np.int64(position.liberties[0]), np.int64(position.liberties[1])
    touching = abs(first - second) == 1 or abs(first - second) == STRIDE
    first_room = empty_neighbours(position, first) - touching
    second_room = empty_neighbours(position, second) - touching
    if first_room < second_room:
        first, second, first_room, second_room = second, first, second_room, first_room
    search.replies[top] = second
    top += first_room < 3
    search.replies[top] = first
    return top + (second_room < 3)


@kernel
def wins_ladder(position: Position, search: Search, prey: int, cell: int, colour: int, top: int) -> bool:
    """Whether `colour` at `cell` captures the chain at `prey`, or escapes with it if it is their own.

    Leaves the position, and `search.replies` below `top`, as they were.
    """
    prey_colour = position.stones[prey]
    starts_as_prey = colour == prey_colour
    depth = 0
    for _ in range(MAX_NODES):
        ko = position.ko
        empty_neighbours(position, cell)  # `place` looks at them
        captures = place(position, cell, colour)
        wins = False
        if captures >= 0:
            search.cell[depth], search.captures[depth], search.ko[depth] = cell, captures, ko
            search.first_reply[depth] = top
            liberties = scan_chain(position, prey, np.int64(3))
            if colour == prey_colour:
                wins = liberties >= 2
                if liberties == 2:
                    top = push_attacks(position, search, top)
            elif liberties == 1:
                wins = True
                top = push_ways_out(position, search, top)
            if wins:  # unless one of the replies just pushed wins
                depth += 1
                colour = opponent(colour)
            else:
                take_back(position, cell, captures, ko)

        # Here `colour` has no winning reply so far to the move at depth - 1. Settle what can be settled.
        while depth > 0 and top == search.first_reply[depth - 1]:
            depth -= 1  # no reply is left, so that move wins
            take_back(position, search.cell[depth], search.captures[depth], search.ko[depth])
            if depth == 0:
                return True
            depth -= 1  # and the move that it answered loses
            take_back(position, search.cell[depth], search.captures[depth], search.ko[depth])
            top = search.first_reply[depth]
        if depth == 0:
            return False
        if depth == MAX_TRIAL_DEPTH or top > MAX_REPLIES - CELLS:
            break
        top -= 1
        cell = search.replies[top]

    while depth > 0:  # a search cut short counts as an escape
        depth -= 1
        take_back(position, search.cell[depth], search.captures[depth], search.ko[depth])
    return starts_as_prey


@kernel
def read_ladders(position: Position, search: Search, prey: int) -> None:
    """Bring `search.answers[prey]` up to date, for a chain with one or two liberties.

    WINS marks the moves that escape with a chain in atari, or that capture one with two liberties. A ko
    that is already on the board could only forbid such a first move, and is left to the caller.
    """
    if search.has_answer[prey]:
        changes = np.uint8(0)
        for cell in range(CELLS):
            answer = search.answers[prey, cell]
            change = np.uint8(answer ^ position.stones[cell]) & (STONE_BITS if answer & LOOKED_AT else 0)
            changes = np.uint8(changes | change)  # the casts keep the loop in byte-wide vectors
        if not changes:
            return

    ko, earlier_scan, colour = position.ko, position.scan, np.int64(position.stones[prey])
    position.ko = 0
    if scan_chain(position, prey, np.int64(3)) == 1:
        count = push_ways_out(position, search, np.int64(0))
    else:
        count, colour = push_attacks(position, search, np.int64(0)), opponent(colour)
    winners = 0
    for index in range(count):
        search.replies[winners] = cell = search.replies[index]
        winners += wins_ladder(position, search, prey, cell, colour, count)
    position.ko = ko

    for cell in range(CELLS):
        search.answers[prey, cell] = position.stones[cell] + (position.seen[cell] > earlier_scan) * LOOKED_AT
    for index in range(winners):
        search.answers[prey, search.replies[index]] |= WINS
    search.has_answer[prey] = True
