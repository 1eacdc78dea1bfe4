"""Reviews a game: the best moves and the win rate at each turn, and the largest mistakes."""

from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from gonet import viz
from gonet.go.board import COLOUR_LETTERS, COLOUR_NAMES, move_named
from gonet.go.game import Game
from gonet.go.history import History
from gonet.go.rules import PASS
from gonet.go.sgf_writing import Remark, to_sgf
from gonet.nn.summary import table
from gonet.play.evaluator import Evaluator
from gonet.play.player import checked_visits
from gonet.play.search import Tree, search
from gonet.viz.figures import Figure

VISITS, BEST_MOVES, MISTAKES = 32, 3, 5
SMALLEST_MISTAKE = 0.02
TREES_AT_ONCE, NODES_AT_ONCE = 32, 200_000


@dataclass(frozen=True)
class Suggestion:
    move: str
    policy: float
    visits: int
    black_win_rate: float | None  # None if the search did not try it
    variation: list[str]


@dataclass(frozen=True)
class Review:
    number: int  # from 1
    colour: str
    played: str
    black_win_rate: float  # after it
    loss: float  # of the mover's win rate; 0 for the move that the search would have played
    best: list[Suggestion]


@dataclass(frozen=True)
class Analysis:
    game: Game
    opening_win_rate: float  # Black's, before the first move
    moves: list[Review]

    @property
    def mistakes(self) -> list[Review]:
        """The largest first."""
        worst = sorted(self.moves, key=lambda review: -review.loss)[:MISTAKES]
        return [review for review in worst if review.loss >= SMALLEST_MISTAKE]

    def __str__(self) -> str:
        rows = [("move", "played", "Black wins", "loss", "best moves (policy)")]
        for move in self.moves:
            loss = f"{move.loss:.1%}" if move.loss >= SMALLEST_MISTAKE else ""
            played = f"{move.colour} {move.played}"
            rows.append((str(move.number), played, f"{move.black_win_rate:.1%}", loss, _best_moves(move)))
        mistakes = [
            f"move {move.number}: {COLOUR_NAMES[move.colour]}'s {move.played} lost {move.loss:.1%}; "
            f"{move.best[0].move} was best"
            for move in self.mistakes
        ]
        return "\n".join([table(rows, "><>><"), "", "Largest mistakes", *(mistakes or ["none"])])

    def as_dict(self) -> dict[str, Any]:
        return {
            "black": self.game.black_name,
            "white": self.game.white_name,
            "komi": History.of(self.game, 0).komi,
            "opening_win_rate": self.opening_win_rate,
            "moves": list(map(asdict, self.moves)),
            "mistakes": [review.number for review in self.mistakes],
        }

    def as_sgf(self) -> bytes:
        """The main line, with a comment on each move, and variations where it lost something."""
        game, remarks = self.game, []
        for move in self.moves:
            comment = f"Black's win rate: {move.black_win_rate:.1%}\nBest moves (policy): {_best_moves(move)}"
            better = [best for best in move.best if best.move != move.played][
                : 2 * (move.loss >= SMALLEST_MISTAKE)
            ]
            variations = [
                (
                    "" if best.black_win_rate is None else f"Black's win rate: {best.black_win_rate:.1%}",
                    [move_named(name, game.size) for name in best.variation],
                )
                for best in better
            ]
            remarks.append(Remark(comment + f"\nThis move lost {move.loss:.1%}" * bool(better), variations))
        info = {"PB": game.black_name, "PW": game.white_name, "BR": game.black_rank, "WR": game.white_rank}
        return to_sgf(
            History.of(game),
            info | {"RE": game.result, "HA": game.handicap or None, "KM": game.komi},
            remarks,
        )

    def picture(self) -> Figure:
        rates = [self.opening_win_rate, *(move.black_win_rate for move in self.moves)]
        notes = {move.number: f"{move.number}: {move.colour} {move.played}" for move in self.mistakes}
        return viz.win_rates(rates, notes)


def analyze(game: Game, evaluator: Evaluator, visits: int = VISITS, progress: bool = False) -> Analysis:
    """Searches every position of the main line, many in each batch. Raises GonetError."""
    evaluator.require_value("a review")
    evaluator.check_size(game.size)
    history, turns = History.of(game, 0), game.turns.tolist()
    at_once, total = min(TREES_AT_ONCE, max(1, NODES_AT_ONCE // checked_visits(visits))), len(turns) + 1
    found: list[tuple[float, list[Suggestion]]] = []
    with tqdm(total=total, unit=" positions", leave=False, disable=None if progress else True) as bar:
        for first in range(0, total, at_once):
            trees = [Tree(visits) for _ in range(min(at_once, total - first))]
            for index, tree in enumerate(trees, first):
                if index:
                    history.play(None if turns[index - 1][1] == PASS else turns[index - 1][1])
                if index < len(turns):
                    history.board.to_move = COLOUR_LETTERS[turns[index][0]]
                tree.follow(history)
            search(evaluator, trees, visits)
            found += map(_findings, trees)
            bar.update(len(trees))
    reviews = []
    for index, (colour, move) in enumerate(history.turns):
        (before, best), (after, _), played = found[index], found[index + 1], history.board.name_of(move)
        loss = (
            0.0 if played == best[0].move else max(0.0, before - after if colour == "B" else after - before)
        )
        reviews.append(Review(index + 1, colour, played, after, loss, best))
    return Analysis(game, found[0][0], reviews)


def _findings(tree: Tree) -> tuple[float, list[Suggestion]]:
    board = tree.history.board

    def for_black(rate: float) -> float:
        return rate if board.to_move == "B" else 1 - rate

    return for_black(tree.win_rate), [
        Suggestion(
            board.name_of(move),
            prior,
            visits,
            None if rate is None else for_black(rate),
            list(map(board.name_of, line)),
        )
        for move, prior, visits, rate, line in tree.candidates(BEST_MOVES)
    ]


def _best_moves(review: Review) -> str:
    return "  ".join(f"{best.move} {best.policy:.0%}" for best in review.best)
