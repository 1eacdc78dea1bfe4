"""A position to play on from Python."""

import operator
import re

import numpy as np
from numpy.typing import ArrayLike

from gonet.errors import GonetError
from gonet.go.diagram import COLUMN_LETTERS, MARKS, STAR, as_svg, as_text
from gonet.go.encoding import STATE_IS_LEGAL, unpack_planes
from gonet.go.planes import look
from gonet.go.rules import (
    BLACK,
    EMPTY,
    MAX_SIZE,
    MIN_SIZE,
    PASS,
    REFUSALS,
    WHITE,
    every_chain_breathes,
    label_cells,
    new_positions,
    play_turns,
)

COLOURS = {"B": BLACK, "W": WHITE}
COLOUR_LETTERS = {BLACK: "B", WHITE: "W"}
COLOUR_NAMES = {"B": "Black", "W": "White"}


class Board:
    """Stones, the player to move, ko, and the history that the planes need.

    A move is a label, `row * size + column` with row 0 at the top, or None for a pass. Suicide and simple
    ko are illegal.
    """

    def __init__(self, size: int = 19, setup: ArrayLike | None = None, to_move: str = "B") -> None:
        """`setup` is (size, size) of 0 for empty, 1 for Black and 2 for White."""
        if not MIN_SIZE <= size <= MAX_SIZE:
            raise GonetError(f"the board size is {size}: give one from {MIN_SIZE} to {MAX_SIZE}")
        stones = np.zeros((size, size), np.uint8) if setup is None else np.asarray(setup)
        if stones.shape != (size, size) or not np.isin(stones, (EMPTY, BLACK, WHITE)).all():
            raise GonetError(
                f"the set-up must be {size}x{size}, with 0 for empty, 1 for Black and 2 for White"
            )
        _colour_number(to_move)
        self.size, self.to_move = size, to_move
        self.last_move: int | None = None
        self.position = new_positions(stones)  # as the kernels take it
        if not every_chain_breathes(self.position):
            raise GonetError("the set-up has stones with no liberties: take them off")

    @classmethod
    def from_diagram(cls, diagram: str, to_move: str = "B") -> "Board":
        """A board from lines of "." for empty, "X" for Black and "O" for White. Spaces are ignored."""
        rows = ["".join(line.split()).replace(STAR, ".") for line in diagram.strip().splitlines()]
        if any(len(row) != len(rows) or set(row) - set(MARKS) for row in rows):
            raise GonetError("the diagram must be a square of '.', 'X' and 'O'")
        return cls(len(rows), [[MARKS.index(mark) for mark in row] for row in rows], to_move)

    def copy(self) -> "Board":
        board = object.__new__(type(self))
        vars(board).update(vars(self), position=self.position.copy())
        return board

    __copy__ = copy

    @property
    def stones(self) -> np.ndarray:
        """A new (size, size) array of 0 for empty, 1 for Black and 2 for White."""
        return self.position["stones"][0, label_cells(self.size)].reshape(self.size, self.size)

    def play(self, move: int | None, colour: str | None = None) -> int:
        """Play for `colour` ("B" or "W"; by default the player to move) and return the stones captured.

        Raises GonetError for an illegal move, and leaves the board as it was.
        """
        colour = colour or self.to_move
        if move is not None and not 0 <= operator.index(move) < self.size**2:
            raise GonetError(f"move {move} is off the board: give 0 to {self.size**2 - 1}, or None to pass")
        turn = np.array([[_colour_number(colour), PASS if move is None else move]], np.int64)
        _, refusal = play_turns(self.position, turn)
        if refusal:
            raise GonetError(
                f"{self.name_of(move)} is illegal for {colour} ({REFUSALS[refusal]}): play elsewhere"
            )
        self.to_move, self.last_move = other(colour), None if move is None else int(move)
        return int(self.position["captured_count"][0])

    def codes(self) -> np.ndarray:
        """The packed position, uint16 (size * size,), as the player to move sees it."""
        return look(self.position, [_colour_number(self.to_move)])[0]

    def planes(self) -> np.ndarray:
        """uint8 (48, size, size), as the player to move sees them."""
        return unpack_planes(self.codes()[None], self.size, self.size)[0]

    def legal_moves(self) -> np.ndarray:
        """The labels, ascending, on which the player to move may play."""
        return np.flatnonzero(STATE_IS_LEGAL[self.codes()])

    def name_of(self, move: int | None) -> str:
        """A move as players and the Go Text Protocol write it, such as "Q16" or "pass"."""
        if move is None:
            return "pass"
        row, column = divmod(int(move), self.size)
        return f"{COLUMN_LETTERS[column]}{self.size - row}"

    @property
    def turn_in_words(self) -> str:
        return f"{COLOUR_NAMES[self.to_move]} to move"

    def __repr__(self) -> str:
        mover = f"{COLOUR_NAMES[self.to_move]} ({MARKS[COLOURS[self.to_move]]})"
        return f"{as_text(self.stones, self.last_move)}\n{mover} to move"

    def _repr_svg_(self) -> str:
        return as_svg(self.stones, self.last_move, self.turn_in_words)


def move_named(name: str, size: int) -> int | None:
    """The reverse of `Board.name_of`, in either letter case. Raises GonetError."""
    if name.lower() == "pass":
        return None
    match = re.fullmatch(rf"([{COLUMN_LETTERS[:size]}])([0-9]{{1,2}})", name.upper())
    if not match or not 1 <= int(match[2]) <= size:
        last = f"{COLUMN_LETTERS[:size][-1]}{size}"
        raise GonetError(f"{name!r} is no point of the board: give one from A1 to {last}")
    return (size - int(match[2])) * size + COLUMN_LETTERS.index(match[1])


def other(colour: str) -> str:
    return "W" if colour == "B" else "B"


def _colour_number(colour: str) -> int:
    if colour not in COLOURS:
        raise GonetError(f"the colour is {colour!r}: give 'B' or 'W'")
    return COLOURS[colour]
