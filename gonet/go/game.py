"""One game record, as far as its moves are legal."""

from dataclasses import dataclass, field

import numpy as np

from gonet.go.encoding import unpack_planes
from gonet.go.planes import encode
from gonet.go.rules import BLACK, PASS, WHITE, new_positions
from gonet.go.symmetry import destinations, symmetries


@dataclass(frozen=True)
class Fault:
    """Why a record was skipped or cut short. Reports count by `reason`, so it holds no particulars."""

    reason: str
    move: int | None = None  # counted from 1, passes included, as viewers show it


@dataclass(frozen=True, eq=False)
class Game:
    """A record's main line. `read_games` makes these, and has checked that every turn is legal."""

    setup: np.ndarray = field(repr=False)  # (size, size) uint8 of EMPTY, BLACK and WHITE
    turns: np.ndarray = field(repr=False)  # (T, 2) int64 rows of (colour, label or PASS)
    komi: float | None = None
    winner: str | None = None  # "B" or "W", as recorded
    won_on_the_board: bool = False  # by resignation or on points, so the winner is a fair value label
    handicap: int = 0
    black_rank: str = ""
    white_rank: str = ""
    black_name: str = ""
    white_name: str = ""
    result: str = ""  # as recorded
    first_player: str = "B"
    source: str = ""  # the file, and which game of it if not the first
    cut_short: Fault | None = None

    @property
    def size(self) -> int:
        return len(self.setup)

    @property
    def moves(self) -> np.ndarray:
        """The N labels, `row * size + column`, of the moves that are not passes."""
        return self.turns[self.turns[:, 1] != PASS, 1]

    @property
    def black_to_move(self) -> np.ndarray:
        """(N,) bool."""
        return self.turns[self.turns[:, 1] != PASS, 0] == BLACK

    @property
    def outcomes(self) -> np.ndarray:
        """(N,) int8: +1 where the player to move won and -1 where they lost, or all 0 for no label."""
        for_black = (1 if self.winner == "B" else -1) if self.won_on_the_board else 0
        return np.where(self.black_to_move, np.int8(for_black), np.int8(-for_black))

    def to_codes(self) -> np.ndarray:
        """The positions before each of `moves`, packed as uint16 (N, size * size)."""
        return encode_games([self])

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """(planes, moves): uint8 (N, 48, size, size) and N labels, one for each move that is not a pass."""
        return unpack_planes(self.to_codes(), self.size, self.size), self.moves

    def canonical_form(self) -> np.ndarray:
        """Little-endian uint16 (size * size + N,): the set-up, then the moves with their colours.

        It is the same for a game's rotations and reflections, whatever its names, result and passes.
        """
        points = self.size * self.size
        colours = np.where(self.black_to_move, BLACK, WHITE) * points
        setups = self.setup.ravel()[symmetries(self.size, self.size)]
        forms = np.hstack([setups, destinations(self.size, self.size)[:, self.moves] + colours]).astype("<u2")
        return np.frombuffer(min(form.tobytes() for form in forms), "<u2")


def encode_games(games: list[Game]) -> np.ndarray:
    """The `to_codes` of games of one size, end to end."""
    return encode(new_positions(*(game.setup for game in games)), [game.turns for game in games])
