"""A trained network at work: search, a player, game reviews, matches and self-play."""

from gonet.go.history import History
from gonet.play.analysis import Analysis, analyze
from gonet.play.evaluator import Evaluator, load_evaluator
from gonet.play.gtp_client import Program
from gonet.play.match import MatchResult, play_match
from gonet.play.player import RESIGN, Player
from gonet.play.selfplay import self_play

__all__ = [
    "RESIGN",
    "Analysis",
    "Evaluator",
    "History",
    "MatchResult",
    "Player",
    "Program",
    "analyze",
    "load_evaluator",
    "play_match",
    "self_play",
]
