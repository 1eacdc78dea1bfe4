"""A game in progress: its board, and what a board alone cannot tell."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from gonet.errors import GonetError
from gonet.go.board import COLOUR_LETTERS, COLOURS, Board
from gonet.go.encoding import AREA_KOMI, USUAL_KOMI
from gonet.go.game import Game
from gonet.go.rules import PASS

Turn = tuple[str, int | None]  # "B" or "W", and a label or None for a pass


class History:
    """It accepts whatever `Board` does, since rule sets differ. `repeats` tells of positional superko."""

    def __init__(
        self, size: int = 19, komi: float = AREA_KOMI, setup: ArrayLike | None = None, to_move: str = "B"
    ) -> None:
        if not math.isfinite(komi):
            raise GonetError(f"the komi is {komi}: give a number of points")
        self.komi = komi
        self.start = Board(size, setup, to_move)
        self._restart()

    @classmethod
    def of(cls, game: Game, turns: int | None = None) -> "History":
        """A record after so many of its turns, by default all. Raises GonetError."""
        if turns is not None and not 0 <= turns <= len(game.turns):
            raise GonetError(
                f"the game has {len(game.turns)} moves, not {turns}: give 0 to {len(game.turns)}"
            )
        history = cls(
            game.size, USUAL_KOMI if game.komi is None else game.komi, game.setup, game.first_player
        )
        for colour, label in game.turns[:turns].tolist():
            history.play(None if label == PASS else label, COLOUR_LETTERS[colour])
        if len(history.turns) < len(game.turns):
            history.board.to_move = COLOUR_LETTERS[game.turns[len(history.turns), 0]]
        return history

    def play(self, move: int | None, colour: str | None = None) -> None:
        """Raises GonetError for an illegal move, and changes nothing."""
        turn = colour or self.board.to_move, move
        self.board.play(move, turn[0])
        self.turns.append(turn)
        self._ever_placed.add(turn)
        self._seen.add(_key(self.board))

    def undo(self) -> None:
        *kept, (colour, _) = self.turns
        self._restart()
        for mover, move in kept:
            self.play(move, mover)
        self.board.to_move = colour

    def repeats(self, move: int) -> bool:
        """Whether this legal move would bring back an earlier arrangement of the stones."""
        if (self.board.to_move, move) not in self._ever_placed:
            return False
        trial = self.board.copy()
        trial.play(move)
        return _key(trial) in self._seen

    @property
    def passes(self) -> int:
        """0, 1, or 2 for a game that has ended."""
        last_moves = [move for _, move in self.turns[-2:]]
        return last_moves.count(None) if last_moves[-1:] == [None] else 0

    def copy(self) -> "History":
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def _restart(self) -> None:
        self.board = self.start.copy()
        self.turns: list[Turn] = []
        self._seen = {_key(self.board)}
        self._ever_placed: set[Turn] = {
            (colour, int(point))
            for colour, number in COLOURS.items()
            for point in np.flatnonzero(self.board.stones == number)
        }


def _key(board: Board) -> bytes:
    return board.position["stones"].tobytes()
