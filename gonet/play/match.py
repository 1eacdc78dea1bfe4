"""Two players against each other, with alternating colours, and what the result says of their strength."""

import logging
import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from gonet.errors import GonetError
from gonet.files import empty_folder, write_atomically
from gonet.go.board import Board, other
from gonet.go.encoding import AREA_KOMI
from gonet.go.history import History
from gonet.go.scoring import result_text
from gonet.go.sgf_writing import to_sgf
from gonet.go.symmetry import symmetries
from gonet.play.gtp_client import Program, ProgramFailure
from gonet.play.player import RESIGN, Player
from gonet.play.playouts import count, has_ended, sample_moves

log = logging.getLogger(__name__)

SAMPLED_TURNS = 8  # in these a model draws its move from the policy, or all its games would be alike
MOST_FAILURES_IN_A_ROW = 3
Z = 1.96  # for 95 %


@dataclass
class MatchResult:
    """As the first player sees it. A game that a program's failure broke off counts for neither side."""

    wins: int = 0
    losses: int = 0
    draws: int = 0
    turns: int = 0
    failures: list[str] = field(default_factory=list)

    @property
    def games(self) -> int:
        return self.wins + self.losses + self.draws

    @property
    def win_rate(self) -> float:
        return (self.wins + self.draws / 2) / self.games if self.games else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95 %."""
        if not (games := self.games):
            return 0.0, 1.0
        rate, spread = self.win_rate, Z * Z / games
        half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
        low, high = ((rate + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
        return 0.0 if rate == 0 else low, 1.0 if rate == 1 else high


def elo(win_rate: float) -> float:
    """The rating difference at which this win rate is expected."""
    if win_rate in (0, 1):
        return math.copysign(math.inf, win_rate - 0.5)
    return 400 * math.log10(win_rate / (1 - win_rate))


def play_match(
    first: Player | Program,
    second: Player | Program,
    games: int = 10,
    *,
    out: str | os.PathLike[str] | None = None,
    size: int | None = None,
    komi: float = AREA_KOMI,
    referee: Program | None = None,
    result: MatchResult | None = None,
) -> MatchResult:
    """`first` is Black in the odd games. Each is saved in the folder `out`, which must be new or empty.

    The score is the `referee`'s, or else that of a program that plays and can count, or else the models'.
    `result` is filled as the games end, so that it outlasts an interruption. Raises GonetError.
    """
    if games < 1:
        raise GonetError(f"a match cannot have {games} games: give 1 or more")
    models = [side for side in (first, second) if isinstance(side, Player)]
    size = (models[0].evaluator.size if models else 19) if size is None else size
    for model in models:
        model.evaluator.check_size(size)
    start, result, failures_in_a_row = History(size, komi), result or MatchResult(), 0
    programs = [side for side in (first, second) if isinstance(side, Program)]
    referee = referee or next((side for side in programs if side.can_count()), None)
    if not (referee or models):
        raise GonetError("neither program can count a finished game: add --referee COMMAND")
    folder = None if out is None else empty_folder(Path(out))
    first_met: dict[int, int] = {}  # for each position, the number of a game
    for number in range(1, games + 1):
        colour, history, comment = "B" if number % 2 else "W", start.copy(), ""
        sides = {colour: first, other(colour): second}
        try:
            outcome = _play(history, sides, number, first_met) or _score(history, referee, sides)
            failures_in_a_row = 0
            result.draws += outcome == "0"
            result.wins += outcome[0] == colour
            result.losses += outcome[0] == other(colour)
        except ProgramFailure as failure:
            outcome, comment, failures_in_a_row = "Void", str(failure), failures_in_a_row + 1
            result.failures.append(f"game {number}: {failure}")
        result.turns += len(history.turns)
        if folder:
            info = {
                "PB": sides["B"].name,
                "PW": sides["W"].name,
                "RU": "" if referee else "Chinese",
                "RE": outcome,
                "GC": comment,
            }
            write_atomically(folder / f"game-{number:0{len(str(games))}}.sgf", to_sgf(history, info))
        names = f"{sides['B'].name} (B) against {sides['W'].name} (W)"
        log.info("Game %s, %s: %s after %s moves", number, names, comment or outcome, len(history.turns))
        if failures_in_a_row == MOST_FAILURES_IN_A_ROW:
            break
    return result


def _play(
    history: History, sides: dict[str, Player | Program], number: int, first_met: dict[int, int]
) -> str | None:
    """The result if one side resigns.

    A model also draws its move wherever an earlier game has been, since a repeated game would count twice.
    """
    while not has_ended(history):
        side = sides[history.board.to_move]
        is_old = first_met.setdefault(_unturned_key(history.board), number) < number
        if isinstance(side, Player) and (is_old or len(history.turns) < SAMPLED_TURNS):
            history.play(sample_moves(side.evaluator, [history])[0])
        elif (choice := side.choose(history)) == RESIGN:
            return f"{other(history.board.to_move)}+R"
        else:
            history.play(choice)
    return None


def _unturned_key(board: Board) -> int:
    """The same for a position and its mirror images, which the bare policy plays alike."""
    return min(hash(image.tobytes()) for image in board.stones.ravel()[symmetries(board.size, board.size)])


def _score(history: History, referee: Program | None, sides: dict[str, Player | Program]) -> str:
    if referee is None:
        models = [side.evaluator for side in (sides["B"], sides["W"]) if isinstance(side, Player)]
        return result_text(count(models[0], history, white=models[-1]).black_lead)
    answer = referee.final_score(history)
    winner, _, margin = answer.upper().partition(" ")[0].partition("+")
    try:
        return result_text({"B": 1, "W": -1, "0": 0}[winner] * float(margin or winner))
    except (KeyError, ValueError):
        raise ProgramFailure(f"{referee.name} gave {answer[:80]!r} as the score") from None
