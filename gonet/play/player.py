"""Chooses moves: by search, with a pass when the game is over and a resignation when it is lost."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final, Literal, TypeAlias

import numpy as np

from gonet.errors import GonetError
from gonet.go.history import History
from gonet.go.scoring import owners
from gonet.play.evaluator import Evaluator
from gonet.play.playouts import Count, OutOfTime, count
from gonet.play.search import Candidate, Tree, search

RESIGN: Final = "resign"
Choice: TypeAlias = int | Literal["resign"] | None

VISITS = 200
# A count takes about a thousand positions through the network, so it is made only on one of these signs.
HOPELESS, AIMLESS = 0.25, 0.25  # a win rate; the prior of the best move, when that is inside a territory
LEAST_FILLED, TURNS_BETWEEN_COUNTS = 0.3, 12
AGREEMENT = 0.75  # the share of playouts that must end with the count's winner
RESIGNING_MARGIN, RESIGNING_DEVIATIONS = 0.05, 3  # of the board; of the playouts' scores


class Player:
    """`visits` is 200 by default, or 1 for a policy with no value. Raises GonetError."""

    def __init__(
        self, evaluator: Evaluator, visits: int | None = None, resigns: bool = True, name: str = "gonet"
    ) -> None:
        self.visits = checked_visits((VISITS if evaluator.has_value else 1) if visits is None else visits)
        if self.visits > 1:
            evaluator.require_value("a search of more than one visit")
        self.evaluator, self.resigns, self.name = evaluator, resigns, name
        self.tree = Tree()
        self._counted_at = -math.inf

    def choose(
        self, history: History, seconds: float = math.inf, watch: Callable[[], object] = lambda: None
    ) -> Choice:
        """A label, None for a pass, or RESIGN. `watch` is called after each batch of the search."""
        self.evaluator.check_size(history.board.size)
        deadline = time.monotonic() + seconds

        def should_stop() -> bool:
            watch()
            return time.monotonic() >= deadline

        self.tree.follow(history)
        search(self.evaluator, [self.tree], 1)
        if self._may_be_decided(history, self.tree.candidates(1)[0]):
            if history.passes and _wins_as_it_stands(history):
                return None
            self._counted_at = len(history.turns)
            with suppress(OutOfTime):
                found = count(self.evaluator, history, deadline=deadline)
                if self.resigns and _is_lost(history, found):
                    return RESIGN
                if _is_over(history, found):
                    return None
        search(self.evaluator, [self.tree], self.visits, should_stop)
        return self.tree.candidates(1)[0].move

    def _may_be_decided(self, history: History, best: Candidate) -> bool:
        stones = history.board.stones
        if best.move is None or np.count_nonzero(stones) < LEAST_FILLED * stones.size / (1 + history.passes):
            return False
        if history.passes:
            return True
        if 0 < len(history.turns) - self._counted_at < TURNS_BETWEEN_COUNTS:
            return False
        if self.resigns and self.tree.win_rate < HOPELESS:
            return True
        return best.prior < AIMLESS and bool(owners(stones).flat[best.move])


def checked_visits(visits: int) -> int:
    if visits < 1:
        raise GonetError(f"a search cannot have {visits} visits: give 1 for the bare policy, or more")
    return visits


def _wins_as_it_stands(history: History) -> bool:
    """With every stone taken as alive and next to nothing left open, which needs no playouts."""
    owned = owners(history.board.stones)
    return _sign(history) * (owned.sum() - history.komi) > 0 and (owned == 0).sum() <= 2 * history.board.size


def _sign(history: History) -> int:
    return 1 if history.board.to_move == "B" else -1


def _is_lost(history: History, found: Count) -> bool:
    """While the board is open or a fight is on, the playouts scatter, and a few losses prove nothing."""
    leads = found.played_out * _sign(history)
    margin = max(RESIGNING_MARGIN * history.board.size**2, RESIGNING_DEVIATIONS * leads.std(ddof=1))
    return leads.mean() < -margin


def _is_over(history: History, found: Count) -> bool:
    """After the opponent's pass, a few neutral points may stay open if they would not change the winner."""
    is_clear = (np.sign(found.played_out) == np.sign(found.black_lead)).mean() >= AGREEMENT
    return is_clear and found.open_points <= (history.board.size if history.passes else 0)
