"""The search tree's inner loops. Nodes lie in one array, with the root first and a child after its parent."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gonet.go.compiling import SOURCES, kernel
from gonet.go.rules import opponent, play_turn
from gonet.jit import cached_kernel

WIDTH = 32  # a node keeps its likeliest moves only
EXPLORATION = 1.5  # PUCT's constant, for values from -1 to +1
DOUBT = 0.25  # an untried move is taken as this much worse than its node, once the likely ones are tried
NO_CHILD = 0

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("slot", np.int32),  # among the parent's moves
        ("visits", np.int32),  # 0 while the network has not answered
        ("total", np.float32),  # of those visits' values, for the player to move here
        # For each move. The last two include visits that are still under way, as losses.
        ("move", np.int16, WIDTH),
        ("prior", np.float32, WIDTH),  # 0 where there is no move
        ("child", np.int32, WIDTH),
        ("move_visits", np.int32, WIDTH),
        ("move_total", np.float32, WIDTH),
    ],
    align=True,
)

entry_point: Callable[..., Any] = partial(
    cached_kernel, purpose="the search", sources=SOURCES, error_model="numpy"
)


@kernel
def best_slot(node: Any) -> int:
    tried, visits = 0.0, 1
    for slot in range(WIDTH):
        tried += node.prior[slot] * (node.move_visits[slot] > 0)
        visits += node.move_visits[slot]
    untried, reach = node.total / node.visits - DOUBT * np.sqrt(tried), EXPLORATION * np.sqrt(visits)
    best, highest = 0, -np.inf
    for slot in range(WIDTH):
        count = node.move_visits[slot]
        score = (node.move_total[slot] / count if count else untried) + reach * node.prior[slot] / (1 + count)
        if node.prior[slot] > 0 and score > highest:
            best, highest = slot, score
    return best


@kernel
def add_along_path(nodes: np.ndarray, index: int, visits: int, total: float) -> None:
    """To each move from the root down to this node."""
    while index:
        node = nodes[index]
        nodes[node.parent].move_visits[node.slot] += visits
        nodes[node.parent].move_total[node.slot] += total
        index = node.parent


@entry_point
def gather_leaves(
    nodes: np.ndarray, used: int, root: np.ndarray, colour: int, positions: np.ndarray, colours: np.ndarray
) -> int:
    """Adds a node, from `used` on, for each of `positions`, which it fills. Returns how many it added.

    Each path takes a virtual loss, which turns the next away. It stops early if one still meets a new node.
    """
    for leaf in range(len(positions)):
        positions[leaf] = root[0]
        index, mover, new = 0, colour, used + leaf
        while index != new:
            node = nodes[index]
            if not node.visits:
                return leaf
            slot = best_slot(node)
            play_turn(positions[leaf], mover, np.int64(node.move[slot]))
            if node.child[slot] == NO_CHILD:
                node.child[slot], nodes[new].parent, nodes[new].slot = new, index, slot
            index, mover = node.child[slot], opponent(mover)
        colours[leaf] = mover
        add_along_path(nodes, new, 1, -1.0)
    return len(positions)


@entry_point
def back_up(nodes: np.ndarray, first: int, values: np.ndarray) -> None:
    """Puts the new nodes' values in place of their virtual losses."""
    for leaf in range(len(values)):
        index, value = first + leaf, values[leaf]
        while True:
            node = nodes[index]
            node.visits += 1
            node.total += value
            if not index:
                break
            index, value = node.parent, -value
            nodes[index].move_total[node.slot] += 1 + value
