"""Which games go into a data set."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gonet.errors import GonetError
from gonet.go.game_info import parse_rank

if TYPE_CHECKING:
    from gonet.go.game import Game


@dataclass(frozen=True)
class Filters:
    """The defaults keep every game of the commonest board size."""

    min_rank: str | None = None  # of both players, such as "5k", "6d" or "1p"
    no_handicap: bool = False
    size: int | None = None
    min_moves: int = 0  # passes aside

    def __post_init__(self) -> None:
        if self.min_rank is not None and parse_rank(str(self.min_rank)) is None:
            raise GonetError(f"the minimum rank {self.min_rank!r} is not a rank: write it like 5k, 6d or 1p")
        if self.size is not None and not 5 <= self.size <= 19:
            raise GonetError(f"the board size is {self.size}: give one from 5 to 19")
        if self.min_moves < 0:
            raise GonetError(f"the minimum number of moves is {self.min_moves}: give 0 or more")

    def objection(self, game: "Game") -> str | None:
        """Why the game is left out, or None to keep it."""
        if self.no_handicap and game.handicap:
            return "handicap game"
        if self.min_moves and len(game.moves) < self.min_moves:
            return f"fewer than {self.min_moves} moves"
        if self.min_rank is not None and (lowest := parse_rank(self.min_rank)) is not None:
            ranks = [parse_rank(game.black_rank), parse_rank(game.white_rank)]
            if any(rank is not None and rank < lowest for rank in ranks):
                return f"a player ranked below {self.min_rank}"
            if None in ranks:
                return "a player of unknown rank"
        if self.size is not None and game.size != self.size:
            return f"the board is not {self.size}x{self.size}"
        return None


NO_FILTERS = Filters()
