"""Go and the planes once more, slowly and straight from docs/planes.md, to check the kernels against."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from gonet.go.game import Game
from gonet.go.rules import BLACK, PASS, WHITE


@cache
def around(size, point, steps=((0, 1), (1, 0), (0, -1), (-1, 0))):
    row, column = divmod(point, size)
    places = [(row + down, column + across) for down, across in steps]
    return [r * size + c for r, c in places if 0 <= r < size and 0 <= c < size]


def other(colour):
    return BLACK + WHITE - colour


@dataclass
class PlainBoard:
    """Never changed: `after` makes a new one."""

    size: int
    stones: dict = field(default_factory=dict)  # point: (colour, turn played)
    turn: int = 0
    ko: tuple | None = None  # (point, colour) that may not be played

    def colour(self, point):
        return self.stones.get(point, (0,))[0]

    def chain(self, point):
        """(stones, liberties)"""
        stones, liberties, waiting = {point}, set(), [point]
        while waiting:
            for near in around(self.size, waiting.pop()):
                if near not in self.stones:
                    liberties.add(near)
                elif self.colour(near) == self.colour(point) and near not in stones:
                    stones.add(near)
                    waiting.append(near)
        return stones, liberties

    def after(self, point, colour):
        """The next board, or None if the move is illegal."""
        if point == PASS:
            return PlainBoard(self.size, self.stones, self.turn + 1)
        if point in self.stones or self.ko == (point, colour):
            return None
        board = PlainBoard(self.size, self.stones | {point: (colour, self.turn)}, self.turn + 1)
        enemies = [
            board.chain(near) for near in around(self.size, point) if self.colour(near) == other(colour)
        ]
        captured = {stone for stones, liberties in enemies if not liberties for stone in stones}
        for stone in captured:
            del board.stones[stone]
        stones, liberties = board.chain(point)
        if len(captured) == len(stones) == len(liberties) == 1:
            board.ko = (captured.pop(), other(colour))
        return board if liberties else None

    def ways_out(self, prey):
        stones, ways = self.chain(prey)
        beside = {near for stone in stones for near in around(self.size, stone)}
        for hunter in beside:
            if self.colour(hunter) == other(self.colour(prey)) and len(last := self.chain(hunter)[1]) == 1:
                ways |= last
        return ways

    def captures(self, prey, attack):
        board = self.after(attack, other(self.colour(prey)))
        if not board or len(board.chain(prey)[1]) != 1:
            return False
        return not any(board.escapes(prey, way) for way in board.ways_out(prey))

    def escapes(self, prey, way):
        if not (board := self.after(way, self.colour(prey))):
            return False
        liberties = board.chain(prey)[1]
        return len(liberties) > 2 or (
            len(liberties) == 2 and not any(board.captures(prey, p) for p in liberties)
        )

    def is_eye(self, point, colour, examining=()):
        if point in examining:
            return True
        if point in self.stones or any(self.colour(near) != colour for near in around(self.size, point)):
            return False
        diagonals = around(self.size, point, ((1, 1), (1, -1), (-1, 1), (-1, -1)))
        bad = sum(
            self.colour(d) != colour and not self.is_eye(d, colour, (*examining, point)) for d in diagonals
        )
        return bad <= (len(diagonals) == 4)

    def planes(self, colour):
        planes = np.zeros((48, self.size**2), np.uint8)
        planes[3] = 1
        for point in range(self.size**2):
            if point in self.stones:
                owner, played = self.stones[point]
                stones, liberties = self.chain(point)
                planes[
                    [int(owner != colour), 3 + min(self.turn - played, 8), 11 + min(len(liberties), 8)], point
                ] = 1
                if point == min(stones) and owner != colour and len(liberties) == 2:
                    planes[44, [attack for attack in liberties if self.captures(point, attack)]] = 1
                if point == min(stones) and owner == colour and len(liberties) == 1:
                    planes[45, [way for way in self.ways_out(point) if self.escapes(point, way)]] = 1
                continue
            planes[2, point] = 1
            if board := self.after(point, colour):
                stones, liberties = board.chain(point)
                captured = len(self.stones) + 1 - len(board.stones)
                planes[[20 + min(captured, 7), 35 + min(len(liberties), 8)], point] = 1
                planes[27 + min(len(stones), 8), point] = len(liberties) == 1
                planes[46, point] = not self.is_eye(point, colour)
        return planes.reshape(48, self.size, self.size)


def random_game(seed, size, length, irregular=0.03):
    """Random legal moves that fill no eye. `irregular` is the rate of passes and of moves out of turn."""
    random = np.random.default_rng(seed)
    board, colour, turns = PlainBoard(size), BLACK, []
    while len(turns) < length:
        candidates = random.permutation(size * size).tolist() if random.random() >= irregular else []
        point = next((p for p in candidates if board.after(p, colour) and not board.is_eye(p, colour)), PASS)
        board = board.after(point, colour)
        turns.append((colour, point))
        colour = other(colour) if random.random() >= irregular else colour
    return Game(np.zeros((size, size), np.uint8), np.array(turns, np.int64))


def sgf_point(label, size):
    return "" if label == PASS else chr(97 + label % size) + chr(97 + label // size)


def to_sgf(game, header=""):
    moves = "".join(f";{' BW'[colour]}[{sgf_point(label, game.size)}]" for colour, label in game.turns)
    return f"(;GM[1]FF[4]SZ[{game.size}]{header}{moves})"


def transformed(game, table):
    """The game under one row of `symmetries`."""
    turns = game.turns.copy()
    is_move = turns[:, 1] != PASS
    turns[is_move, 1] = np.argsort(table)[turns[is_move, 1]]
    return Game(game.setup.ravel()[table].reshape(game.setup.shape), turns)
