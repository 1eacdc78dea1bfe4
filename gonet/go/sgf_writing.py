"""A game as SGF. sgfmill does the escaping, so any name or comment stays text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sgfmill import sgf

from gonet import __version__
from gonet.go.board import other
from gonet.go.history import History, Turn
from gonet.go.rules import BLACK, WHITE


class Remark(NamedTuple):
    """On one turn. Each variation is a comment, and moves in place of that turn and of those after it."""

    comment: str
    variations: Sequence[tuple[str, Sequence[int | None]]] = ()


def to_sgf(history: History, info: Mapping[str, Any], remarks: Sequence[Remark] = ()) -> bytes:
    """`info` holds properties of the first node, such as PB and RE. Those that are empty are left out."""
    size, stones = history.board.size, history.start.stones
    game = sgf.Sgf_game(size)

    def point(label: int | np.integer) -> tuple[int, int]:
        return size - 1 - int(label) // size, int(label) % size  # sgfmill counts rows from the bottom

    def extended(parent: Any, turn: Turn, comment: str = "") -> Any:
        node = parent.new_child()
        node.set_move(turn[0].lower(), None if turn[1] is None else point(turn[1]))
        if comment:
            node.set("C", comment)
        return node

    node = game.get_root()
    for name, value in {"AP": ("gonet", __version__), "KM": history.komi, **info}.items():
        if value not in (None, ""):  # a file's name may hold bytes that are no text
            node.set(name, value.encode(errors="replace").decode() if isinstance(value, str) else value)
    node.set_setup_stones(
        *([point(p) for p in np.flatnonzero(stones == colour)] for colour in (BLACK, WHITE))
    )
    for index, turn in enumerate(history.turns):
        remark = remarks[index] if index < len(remarks) else Remark("")
        parent, node = node, extended(node, turn, remark.comment)
        for comment, moves in remark.variations:
            branch, colour = parent, turn[0]
            for move in moves:
                branch = extended(branch, (colour, move), comment if branch is parent else "")
                colour = other(colour)
    return game.serialise()
