"""What each command of the Go Text Protocol does."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterable

import numpy as np

from gonet import __version__
from gonet.data.records import read_game
from gonet.errors import GonetError
from gonet.go.board import move_named
from gonet.go.handicap import fixed_layouts, most_fixed_stones
from gonet.go.history import History
from gonet.go.rules import BLACK, EMPTY
from gonet.go.scoring import result_text
from gonet.play.clock import Clock
from gonet.play.gtp_channel import Channel, Failure
from gonet.play.player import RESIGN, Choice, Player
from gonet.play.playouts import Count, count, sample_moves
from gonet.play.search import MOST_NODES, search

log = logging.getLogger(__name__)

COLOUR_WORDS = {"b": "B", "black": "B", "w": "W", "white": "W"}
IDLE_SECONDS = 0.02


class Engine:
    def __init__(self, player: Player, channel: Channel) -> None:
        self.player, self.channel = player, channel
        self.size = player.evaluator.size
        self.history = History(self.size)
        self.settings = 0, 1, 0  # no time limit
        self._last_count: tuple[object, Count] | None = None
        self.commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: "gonet",
            "version": lambda: __version__,
            "known_command": lambda name: "true" if name in self.commands else "false",
            "list_commands": lambda: "\n".join(self.commands),
            "quit": lambda: None,
            "boardsize": self.boardsize,
            "clear_board": self.clear_board,
            "komi": self.komi,
            "fixed_handicap": self.fixed_handicap,
            "place_free_handicap": self.place_free_handicap,
            "set_free_handicap": self.set_free_handicap,
            "play": self.play,
            "genmove": self.genmove,
            "reg_genmove": lambda colour: self._name_of(self._choose(_colour(colour), lambda: None)),
            "undo": self.undo,
            "time_settings": self.time_settings,
            "time_left": self.time_left,
            "final_score": lambda: result_text(self._count().black_lead),
            "final_status_list": self.final_status_list,
            "loadsgf": self.loadsgf,
            "showboard": lambda: f"\n{self.history.board}",
            "lz-analyze": self.lz_analyze,
            "lz-genmove_analyze": self.lz_genmove_analyze,
        }
        self.clear_board()
        Player(player.evaluator, min(player.visits, 8)).choose(self.history)  # compiles before any clock runs

    # Set-up

    def boardsize(self, size: str) -> None:
        if _whole(size) != self.size:
            log.warning("The model is for %sx%s boards only", self.size, self.size)
            raise Failure("unacceptable size")
        self.clear_board()

    def clear_board(self) -> None:
        self.history = History(self.size, self.history.komi)
        self._wind_clocks()

    def komi(self, points: str) -> None:
        if not re.fullmatch(r"[+-]?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", points):
            raise Failure("syntax error")
        self.history.komi = float(points)

    def fixed_handicap(self, stones: str) -> str:
        self._check_handicap(_whole(stones), most_fixed_stones(self.size))
        return self._set_up(np.flatnonzero(fixed_layouts(int(stones), self.size)[0]))

    def place_free_handicap(self, stones: str) -> str:
        """The fixed points first, and then where the policy would play."""
        self._check_handicap(_whole(stones), self.size**2 - 1)
        fixed = min(int(stones), most_fixed_stones(self.size))
        points = np.flatnonzero(fixed_layouts(fixed, self.size)[0]).tolist() if fixed else []
        while len(points) < int(stones):
            self._set_up(points)
            self.history.board.to_move = "B"
            if (point := sample_moves(self.player.evaluator, [self.history], 0)[0]) is None:
                break  # the specification lets an engine place fewer
            points.append(point)
        return self._set_up(points)

    def set_free_handicap(self, *vertices: str) -> None:
        points = [self._move(vertex, "bad vertex list") for vertex in vertices]
        self._check_empty()
        if None in points or not 2 <= len(set(points)) == len(points) < self.size**2:
            raise Failure("bad vertex list")
        self._set_up(point for point in points if point is not None)

    def loadsgf(self, path: str, move_number: str | None = None) -> None:
        """The position before that move."""
        turns = math.inf if move_number is None else max(0, _whole(move_number) - 1)
        try:
            game = read_game(path)
            self.player.evaluator.check_size(game.size)
            if game.cut_short and turns > len(game.turns):
                raise GonetError(f"{path} cannot be followed from move {game.cut_short.move}")
        except (GonetError, OSError) as error:
            log.warning("%s", error)
            raise Failure("cannot load file") from None
        komi, self.history = self.history.komi, History.of(game, int(min(turns, len(game.turns))))
        self.history.komi = komi if game.komi is None else game.komi

    def time_settings(self, main_time: str, period: str, period_stones: str) -> None:
        self.settings = _whole(main_time), _whole(period), _whole(period_stones)
        self._wind_clocks()

    def time_left(self, colour: str, seconds: str, stones: str) -> None:
        clock = self.clocks[_colour(colour)]
        clock.seconds, clock.stones = _whole(seconds.partition(".")[0]), _whole(stones)

    # Play

    def play(self, colour: str, vertex: str) -> None:
        try:
            self.history.play(self._move(vertex, "illegal move"), _colour(colour))
        except GonetError:
            raise Failure("illegal move") from None

    def genmove(self, colour: str) -> str:
        return self._generate(_colour(colour), lambda: None)

    def undo(self) -> None:
        if not self.history.turns:
            raise Failure("cannot undo")
        self.history.undo()

    def final_status_list(self, status: str) -> str:
        if status not in ("alive", "seki", "dead"):
            raise Failure("syntax error")
        found, stones = self._count(), self.history.board.stones != EMPTY
        chosen = {"alive": stones & ~found.dead & ~found.seki, "seki": found.seki, "dead": found.dead}[status]
        return " ".join(map(self._name_of, np.flatnonzero(chosen).tolist()))

    # Leela Zero's extensions

    def lz_analyze(self, *arguments: str) -> None:
        """Thinks aloud until the next command comes."""
        colour, report = self._analysis_options(arguments)
        if not self.player.evaluator.has_value:
            raise Failure("the model has no value head")

        def should_stop() -> bool:
            report()
            return self.channel.is_interrupted()

        self.channel.stream()
        self.player.tree.follow(self._with_to_move(colour))
        search(self.player.evaluator, [self.player.tree], MOST_NODES, should_stop)
        while not should_stop():  # the tree is full
            time.sleep(IDLE_SECONDS)

    def lz_genmove_analyze(self, *arguments: str) -> str:
        colour, report = self._analysis_options(arguments)
        self.channel.stream()
        vertex = self._generate(colour, report)
        return f"play {vertex}"

    def _analysis_options(self, arguments: tuple[str, ...]) -> tuple[str, Callable[[], None]]:
        """[COLOUR] [[interval] CENTISECONDS]: the colour, and a function that reports when it is time."""
        words = [word for word in map(str.lower, arguments) if word != "interval"]
        colour = _colour(words.pop(0)) if words and words[0] in COLOUR_WORDS else self.history.board.to_move
        if len(words) > 1:
            raise Failure("syntax error")
        interval, last = (_whole(words[0]) / 100 or math.inf) if words else 1.0, time.monotonic()

        def report() -> None:
            nonlocal last
            if time.monotonic() - last >= interval:
                last = time.monotonic()
                self.channel.stream(self._info())

        return colour, report

    def _info(self) -> str:
        """Rates are in hundredths of a per cent. `lcb` is two standard errors below the rate, at the most."""
        return " ".join(
            f"info move {self._name_of(move)} visits {visits} winrate {rate * 1e4:.0f} "
            f"prior {prior * 1e4:.0f} lcb {max(0, rate - visits**-0.5) * 1e4:.0f} order {order} "
            f"pv {' '.join(map(self._name_of, line))}"
            for order, (move, prior, visits, rate, line) in enumerate(self.player.tree.candidates())
            if rate is not None
        )

    def _generate(self, colour: str, watch: Callable[[], None]) -> str:
        started = time.monotonic()
        choice = self._choose(colour, watch)
        self.clocks[colour].spend(time.monotonic() - started)
        if choice != RESIGN:
            self.history.play(choice, colour)
        return self._name_of(choice)

    def _choose(self, colour: str, watch: Callable[[], None]) -> Choice:
        seconds = self.clocks[colour].allowance(int((self.history.board.stones == EMPTY).sum()))
        return self.player.choose(self._with_to_move(colour), seconds, watch)

    def _with_to_move(self, colour: str) -> History:
        history = self.history.copy()
        history.board.to_move = colour
        return history

    def _count(self) -> Count:
        """Kept, so that the score and the three lists agree."""
        key = self.history.board.stones.tobytes(), self.history.komi
        if self._last_count is None or self._last_count[0] != key:
            self._last_count = key, count(self.player.evaluator, self.history)
        return self._last_count[1]

    def _wind_clocks(self) -> None:
        self.clocks = {colour: Clock.of_settings(*self.settings) for colour in "BW"}

    def _check_empty(self) -> None:
        if self.history.board.stones.any():
            raise Failure("board not empty")

    def _check_handicap(self, stones: int, most: int) -> None:
        self._check_empty()
        if not 2 <= stones <= most:
            raise Failure("invalid number of stones")

    def _set_up(self, points: Iterable[int]) -> str:
        setup = np.zeros((self.size, self.size), np.uint8)
        setup.flat[list(points)] = BLACK
        self.history = History(self.size, self.history.komi, setup, "W")
        return " ".join(map(self._name_of, np.flatnonzero(setup).tolist()))

    def _move(self, vertex: str, if_off_the_board: str) -> int | None:
        if not re.fullmatch("pass|[a-hj-z][0-9]{1,2}", vertex.lower()):
            raise Failure("syntax error")
        try:
            return move_named(vertex, self.size)
        except GonetError:
            raise Failure(if_off_the_board) from None

    def _name_of(self, choice: Choice) -> str:
        return RESIGN if choice == RESIGN else self.history.board.name_of(choice)


def _whole(word: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", word):
        raise Failure("syntax error")
    return int(word)


def _colour(word: str) -> str:
    if word.lower() not in COLOUR_WORDS:
        raise Failure("syntax error")
    return COLOUR_WORDS[word.lower()]
