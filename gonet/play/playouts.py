"""Games played on by the bare policy, many in one batch, and what they say of a position's score."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gonet.go.board import COLOURS
from gonet.go.history import History
from gonet.go.planes import look
from gonet.go.rules import BLACK, EMPTY, POSITION, WHITE
from gonet.go.scoring import beside, flood, owners
from gonet.play.evaluator import Evaluator
from gonet.play.manners import is_barred

TEMPERATURE = 0.67  # the paper's. Below 1, it favours the likelier moves
PLAYOUTS, PLAYOUT_TEMPERATURE = 8, 0.4
MOST_TURNS_A_POINT = 3


def sample_moves(
    evaluator: Evaluator, games: Sequence[History], temperature: float = TEMPERATURE
) -> list[int | None]:
    """A move for each game, drawn from the policy. It is a pass only where nothing is playable."""
    positions = np.empty(len(games), POSITION)
    rows = positions.view(np.uint8).reshape(len(games), -1)  # far quicker to fill than records
    for row, game in zip(rows, games, strict=True):
        row[:] = game.board.position.view(np.uint8)
    colours = np.array([COLOURS[game.board.to_move] for game in games])
    komi = [game.komi for game in games]
    codes = look(positions, colours)
    policy = evaluator.assess(codes, colours == BLACK, komi, valued=False).policy
    with np.errstate(divide="ignore"):  # the highest of these is a draw from policy ** (1 / temperature)
        scores = np.log(policy) + temperature * evaluator.rng.gumbel(size=policy.shape)
    moves: list[int | None] = []
    for game, score, code in zip(games, scores, codes, strict=True):
        while score[move := int(score.argmax())] > -np.inf and is_barred(game, move, code[move]):
            score[move] = -np.inf
        moves.append(move if score[move] > -np.inf else None)
    return moves


def has_ended(game: History) -> bool:
    return game.passes == 2 or len(game.turns) >= MOST_TURNS_A_POINT * game.board.size**2


@dataclass(frozen=True)
class Count:
    """A position scored by area, with dead stones lifted. Arrays are (size, size)."""

    dead: np.ndarray
    seki: np.ndarray
    open_points: int  # which belong to neither side yet
    black_lead: float  # after komi
    played_out: np.ndarray  # Black's lead at the end of each playout


class OutOfTime(Exception):
    pass


def count(
    evaluator: Evaluator, history: History, white: Evaluator | None = None, deadline: float = math.inf
) -> Count:
    """Stones are dead where the other side owns their point at the end of most playouts.

    With `white`, each side defends its own groups. Raises OutOfTime once `time.monotonic()` > `deadline`.
    """
    games, stones = [history.copy() for _ in range(PLAYOUTS)], history.board.stones
    for game in games:
        game.turns.clear()  # earlier passes do not end a playout
    with evaluator.model.backend.many_passes():
        while live := [game for game in games if not has_ended(game)]:
            if time.monotonic() > deadline:
                raise OutOfTime
            mover = white if white and live[0].board.to_move == "W" else evaluator  # they keep in step
            for game, move in zip(live, sample_moves(mover, live, PLAYOUT_TEMPERATURE), strict=True):
                game.play(move)
    ends = owners(np.stack([game.board.stones for game in games]))
    shared = beside(((ends == 0).mean(axis=0) > 0.5) & (stones == EMPTY))
    dead, seki = np.zeros((2, *stones.shape), bool)
    for colour, sign in ((BLACK, 1), (WHITE, -1)):
        own = stones == colour
        dead |= own & (sign * ends.mean(axis=0) < 0)
        seki |= flood(own & shared, own)
    now = owners(np.where(dead, EMPTY, stones))
    leads = ends.sum(axis=(1, 2)) - history.komi
    return Count(dead, seki & ~dead, int((now == 0).sum()), float(now.sum() - history.komi), leads)
