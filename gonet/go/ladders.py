"""Ladder reading: a depth-first search in which each side wins if the other has no winning reply.

The stack is explicit because Numba cannot cache recursive functions.
"""

from typing import Any

import numpy as np

from gonet.go.compiling import kernel
from gonet.go.rules import (
    CELLS,
    EMPTY,
    MAX_TRIAL_DEPTH,
    NEIGHBOURS,
    Position,
    opponent,
    place,
    scan_chain,
    take_back,
)

MAX_NODES = 10_000  # in one search; a ladder from corner to corner takes about a hundred
MAX_REPLIES = 8 * CELLS

SEARCH = np.dtype(
    [
        # For each move on the board, by depth: what `take_back` needs, and where its untried replies begin.
        ("cell", np.int64, MAX_TRIAL_DEPTH),
        ("captures", np.int64, MAX_TRIAL_DEPTH),
        ("ko", np.int64, MAX_TRIAL_DEPTH),
        ("first_reply", np.int64, MAX_TRIAL_DEPTH),
        ("replies", np.int64, MAX_REPLIES),  # a stack, tried from the top
        ("prey_stones", np.uint16, CELLS),
    ],
    align=True,
)
Search = Any


@kernel
def push_ways_out(position: Position, search: Search, top: int) -> int:
    """Push the ways out of the chain in atari that was scanned last. Returns the new top of `replies`."""
    first, size, last_liberty = top, position.chain_size, position.liberties[0]
    hunter = opponent(np.int64(position.stones[position.chain[0]]))
    for index in range(size):  # the scans below overwrite `position.chain`
        search.prey_stones[index] = position.chain[index]
    for index in range(size):
        for step in NEIGHBOURS:
            cell = search.prey_stones[index] + step
            if position.stones[cell] == hunter and scan_chain(position, cell, np.int64(2)) == 1:
                is_new = position.liberties[0] != last_liberty
                for earlier in range(first, top):
                    is_new &= search.replies[earlier] != position.liberties[0]
                search.replies[top] = position.liberties[0]
                top += is_new
    search.replies[top] = last_liberty
    return top + 1


@kernel
def empty_neighbours(position: Position, cell: int) -> int:
    count = 0
    for step in NEIGHBOURS:
        count += position.stones[cell + step] == EMPTY
    return count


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
        captures = place(position, cell, colour)
        wins = False
        if captures >= 0:
            search.cell[depth], search.captures[depth], search.ko[depth] = cell, captures, ko
            search.first_reply[depth] = top
            liberties = scan_chain(position, prey, np.int64(3))
            if colour == prey_colour:
                wins = liberties >= 2
                if liberties == 2:
                    search.replies[top], search.replies[top + 1] = (
                        position.liberties[0],
                        position.liberties[1],
                    )
                    top += 2
            elif liberties == 1 and empty_neighbours(position, np.int64(position.liberties[0])) < 3:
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
