"""PUCT tree search on a policy and a value. Several trees can share each batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from gonet.go.board import COLOURS, other
from gonet.go.history import History
from gonet.go.planes import look
from gonet.go.rules import BLACK, PASS, POSITION
from gonet.play.evaluator import Evaluator
from gonet.play.manners import is_barred
from gonet.play.tree_kernels import NO_CHILD, NODE, WIDTH, back_up, gather_leaves

MOST_NODES = 200_000  # of 592 bytes each. A search stops when its tree is full
# A batch takes this share of a tree's visits so far, within limits: a young tree has few paths to try.
BATCH_SHARE, SMALLEST_BATCH, LARGEST_BATCH = 1 / 4, 4, {False: 16, True: 128}  # the last by "is it a GPU?"
LONGEST_VARIATION = 12


class Candidate(NamedTuple):
    move: int | None
    prior: float
    visits: int
    win_rate: float | None  # for the player to move; None if the move was not tried
    variation: list[int | None]  # the move, and the best play after it


class Tree:
    """Its root is the position that it was last told to `follow`."""

    def __init__(self, visits: int = MOST_NODES) -> None:
        self.nodes = np.zeros(min(visits, MOST_NODES), NODE)  # the system lends memory only as it is touched
        self.used = 0  # nodes, and so visits
        self.history: History

    @property
    def win_rate(self) -> float:
        return (1 + float(self.nodes["total"][0] / self.nodes["visits"][0])) / 2

    def follow(self, history: History) -> None:
        """Moves the root, and keeps whatever the tree knows below it."""
        root = self._node_of(history) if self.used else None
        self.history = history.copy()
        if root != 0:
            self._keep_below(root)
        self._bar_moves()

    def candidates(self, most: int = WIDTH) -> list[Candidate]:
        """The best first: by visits, and then by prior."""
        root = self.nodes[0]
        slots = [
            slot for slot in np.lexsort((-root["prior"], -root["move_visits"])) if root["prior"][slot] > 0
        ]
        return [
            Candidate(
                _move(root["move"][slot]),
                float(root["prior"][slot]),
                visits := int(root["move_visits"][slot]),
                (1 + float(root["move_total"][slot]) / visits) / 2 if visits else None,
                self._variation(slot),
            )
            for slot in slots[:most]
        ]

    def _bar_moves(self) -> None:
        """At the root only. Deeper down, simple ko is all that applies."""
        if not self.used:
            return
        root, codes = self.nodes[0], self.history.board.codes()
        for slot, (move, prior) in enumerate(zip(root["move"].tolist(), root["prior"].tolist(), strict=True)):
            if prior > 0 and move != PASS and is_barred(self.history, move, codes[move]):
                root["prior"][slot] = 0
        if not root["prior"].any():
            root["move"][0], root["prior"][0] = PASS, 1
            root["child"][0] = root["move_visits"][0] = root["move_total"][0] = 0

    def gather(self, positions: np.ndarray, colours: np.ndarray) -> int:
        """Fills the start of both arrays with new leaves, and returns how many."""
        board = self.history.board
        if not self.used:
            positions[0], colours[0] = board.position[0], COLOURS[board.to_move]
            return 1
        return gather_leaves(
            self.nodes, self.used, board.position, COLOURS[board.to_move], positions, colours
        )

    def expand(self, moves: np.ndarray, priors: np.ndarray, values: np.ndarray) -> None:
        """Gives the gathered leaves the network's answers."""
        first, self.used = self.used, self.used + len(values)
        self.nodes["move"][first : self.used, : moves.shape[1]] = moves
        self.nodes["prior"][first : self.used, : moves.shape[1]] = priors
        back_up(self.nodes, first, values)
        if not first:
            self._bar_moves()

    def _node_of(self, history: History) -> int | None:
        old, index = self.history, 0
        is_same_game = history.komi == old.komi and np.array_equal(history.start.stones, old.start.stones)
        if not is_same_game or history.turns[: len(old.turns)] != old.turns:
            return None
        mover = old.board.to_move
        for colour, move in history.turns[len(old.turns) :]:
            node = self.nodes[index]
            child = node["child"][node["move"] == (PASS if move is None else move)].max(initial=NO_CHILD)
            if colour != mover or child == NO_CHILD:
                return None
            index, mover = int(child), other(mover)
        return index if mover == history.board.to_move else None

    def _keep_below(self, root: int | None) -> None:
        nodes, kept = self.nodes[: self.used], np.zeros(self.used, bool)
        generation = np.array([] if root is None else [root], int)
        while len(generation):
            kept[generation] = True
            generation = (children := nodes["child"][generation])[children != NO_CHILD]
        places, self.used = np.maximum(np.cumsum(kept) - 1, NO_CHILD), int(kept.sum())
        raw = nodes.view(np.uint8).reshape(len(nodes), NODE.itemsize)  # far quicker to move than records
        raw[: self.used], raw[self.used :] = raw[kept], 0
        for link in ("parent", "child"):
            nodes[link][: self.used] = places[nodes[link][: self.used]]

    def _variation(self, slot: int) -> list[int | None]:
        node = self.nodes[0]
        moves = [_move(node["move"][slot])]
        while len(moves) < LONGEST_VARIATION and node["child"][slot] != NO_CHILD:
            node = self.nodes[node["child"][slot]]
            slot = int(node["move_visits"].argmax())
            if node["move_visits"][slot]:
                moves.append(_move(node["move"][slot]))
        return moves


def search(
    evaluator: Evaluator, trees: Sequence[Tree], visits: int, should_stop: Callable[[], bool] = lambda: False
) -> None:
    """Grows each tree to `visits` nodes, kept ones included. One visit is the bare policy.

    A new root gets all eight symmetries, since its priors steer every visit, or choose the move alone.
    """
    largest = LARGEST_BATCH[evaluator.model.backend.is_gpu]
    positions, colours = np.empty(len(trees) * largest, POSITION), np.empty(len(trees) * largest, np.int64)
    komi = np.empty(len(colours))
    with evaluator.model.backend.many_passes(), _cleared_on_error(trees):
        while growing := [tree for tree in trees if tree.used < min(visits, len(tree.nodes))]:
            rootless = [tree for tree in growing if not tree.used]
            growing, shares, filled = rootless or growing, [], 0
            for tree in growing:
                batch = min(max(SMALLEST_BATCH, int(tree.used * BATCH_SHARE)), largest)
                room = slice(filled, filled + min(batch, min(visits, len(tree.nodes)) - tree.used))
                shares.append(slice(filled, filled + tree.gather(positions[room], colours[room])))
                komi[shares[-1]], filled = tree.history.komi, shares[-1].stop
            codes = look(positions[:filled], colours[:filled])
            policy, values = evaluator.assess(
                codes, colours[:filled] == BLACK, komi[:filled], thorough=bool(rootless)
            )
            moves = np.argsort(-policy, axis=1)[:, :WIDTH]
            priors = np.take_along_axis(policy, moves, axis=1)
            must_pass = priors[:, 0] == 0
            moves[must_pass, 0], priors[must_pass, 0] = PASS, 1
            values = np.zeros(filled) if values is None else values.astype(np.float64)
            for tree, share in zip(growing, shares, strict=True):
                tree.expand(moves[share], priors[share], values[share])
            if should_stop():
                break


@contextmanager
def _cleared_on_error(trees: Sequence[Tree]) -> Iterator[None]:
    """An interruption leaves nodes that wait for an answer."""
    try:
        yield
    except BaseException:
        for tree in trees:
            tree.nodes, tree.used = np.zeros(len(tree.nodes), NODE), 0
        raise


def _move(label: np.integer) -> int | None:
    return None if label == PASS else int(label)
