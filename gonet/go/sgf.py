"""What an SGF record means: its board, set-up stones, handicap and legal moves."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from gonet.go.game import Fault, Game
from gonet.go.game_info import parse_komi, parse_result
from gonet.go.handicap import implied_setup
from gonet.go.rules import (
    BLACK,
    EMPTY,
    MAX_SIZE,
    MIN_SIZE,
    PASS,
    REFUSALS,
    WHITE,
    every_chain_breathes,
    new_positions,
    play_turns,
)
from gonet.go.sgf_syntax import MOVE_RUN, MainLine, Property, main_lines, simple_text

MAX_TURNS = 10_000

DAMAGED = "the record breaks off or stops being SGF"
SETUP_COLOURS = {"AB": BLACK, "AW": WHITE, "AE": EMPTY}
GAME_INFO = frozenset(["GM", "SZ", "HA", "KM", "RE", "RU", "AP", "BR", "WR", "PB", "PW", "PL"])
WRITTEN_PASS = b"tt"


class _Unusable(Exception):
    """Raised with the reason why a record gives no game."""


def read_sgf(stream: IO[bytes], name: str, needs_moves: bool = True) -> Iterator[tuple[str, Game | Fault]]:
    """(source, game) for each game in the stream, with a Fault in place of one that cannot be used."""
    for number, line in enumerate(main_lines(stream), 1):
        source = name if number == 1 else f"{name}, game {number}"
        try:
            yield source, line if isinstance(line, Fault) else _read_game(line, source, needs_moves)
        except _Unusable as error:
            yield source, Fault(*error.args)


def _read_game(line: MainLine, source: str, needs_moves: bool) -> Game:
    info = _game_info(line)
    if info.get("GM", "1") != "1":
        raise _Unusable("a game other than Go")
    size = _board_size(info.get("SZ", "19"))
    edits, written, fault = _written_turns(line)
    setup = _setup_stones(edits, size)
    turns = _turns_on_board(written, size)
    if len(turns) < len(written) // 3:
        fault = Fault("move off the board", len(turns) + 1)

    handicap = int(info["HA"]) if re.fullmatch(r"\d{1,3}", info.get("HA", "")) else 0
    turns_in_setup = 0
    if handicap >= 2 and not setup.any():
        if not (implied := implied_setup(handicap, size, turns)):
            raise _Unusable("a handicap with no stones, and no standard points that fit the moves")
        setup, turns_in_setup = implied
        turns = turns[turns_in_setup:]
    position = new_positions(setup)
    if not every_chain_breathes(position):
        raise _Unusable("set-up stones with no liberties")
    played, refusal = play_turns(position, turns)
    if refusal:
        turns, fault = turns[:played], Fault(REFUSALS[refusal], turns_in_setup + played + 1)
    stones_played = turns[turns[:, 1] != PASS, 0]
    if not len(stones_played) and (needs_moves or fault):
        raise _Unusable(fault.reason, fault.move) if fault else _Unusable("no moves")

    # HA is often left out, so also count the stones that Black has down before White's first.
    head_start = np.count_nonzero(setup == BLACK) + int(np.argmax(np.append(stones_played, BLACK) == WHITE))
    handicap = max(handicap, 0 if (setup == WHITE).any() else int(head_start))
    winner, won_on_the_board = parse_result(info.get("RE", ""))
    first = {"B": BLACK, "W": WHITE}.get(info.get("PL", "")[:1].upper(), WHITE if handicap >= 2 else BLACK)
    return Game(
        setup=setup,
        turns=turns,
        komi=parse_komi(info.get("KM", ""), info.get("RU", ""), info.get("AP", "")),
        winner=winner,
        won_on_the_board=won_on_the_board,
        handicap=handicap if handicap >= 2 else 0,
        black_rank=info.get("BR", ""),
        white_rank=info.get("WR", ""),
        black_name=info.get("PB", ""),
        white_name=info.get("PW", ""),
        result=info.get("RE", ""),
        first_player="B" if (turns[0, 0] if len(turns) else first) == BLACK else "W",
        source=source,
        cut_short=fault,
    )


def _game_info(line: MainLine) -> dict[str, str]:
    """The first value of each property that is not blank, but the last AP: Fox adds its own to GNU Go's."""
    info: dict[str, str] = {}
    for node in line.nodes:
        for name, values in node:
            is_wanted = name in GAME_INFO and (name not in info or name == "AP")
            if is_wanted and values and (text := simple_text(values[0])):
                info[name] = text
    return info


def _board_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,2})(?:\.0*)?(?:\s*[:x]\s*\1)?", text)
    if not match or not MIN_SIZE <= int(match[1]) <= MAX_SIZE:
        raise _Unusable(f"the board is not a square from {MIN_SIZE}x{MIN_SIZE} to {MAX_SIZE}x{MAX_SIZE}")
    return int(match[1])


def _written_turns(line: MainLine) -> tuple[list[Property], bytearray, Fault | None]:
    """The set-up properties, the turns as three letters each (b"Bpd"), and what ended them early."""
    edits: list[Property] = []
    written = bytearray()
    reason = None if line.is_whole else DAMAGED
    was_edited = False
    # Within a node, stones are set up before its move is played.
    properties = (item for node in line.nodes for item in sorted(node, key=lambda p: p[0] in ("B", "W")))
    for name, values in properties:
        if name in SETUP_COLOURS and any(value.strip() for value in values):
            was_edited = bool(written)
            if not was_edited:
                edits.append((name, values))
        elif name in ("GM", "SZ") and written:  # the next game, with no bracket before it
            reason = DAMAGED
            break
        elif name in ("B", "W", MOVE_RUN) and values:
            if was_edited:  # an edit after the last move, such as lifting dead stones, loses nothing
                reason = "stones added or removed in mid-game"
                break
            if not (letters := _turn_letters(name, values)):
                reason = "unreadable move"
                break
            written += letters
    if len(written) > 3 * MAX_TURNS:
        raise _Unusable(f"over {MAX_TURNS:,} moves")
    return edits, written, Fault(reason, len(written) // 3 + 1) if reason else None


def _turn_letters(name: str, values: list[bytes]) -> bytes | None:
    if name == MOVE_RUN:
        return values[0] if len(values[0]) % 3 == 0 else None
    point = _without_spaces(values[0])
    if point.lower() in (b"", b"pass"):
        point = WRITTEN_PASS
    return name.encode() + point if len(point) == 2 and len(values) == 1 else None


def _without_spaces(value: bytes) -> bytes:
    """Mail programs wrap lines anywhere, even inside a point."""
    return b"".join(value.replace(b"\\", b"").split())


def _turns_on_board(written: bytearray, size: int) -> np.ndarray:
    """(T, 2) rows of (colour, label or PASS), up to the first point that is off the board."""
    colours, columns, rows = np.frombuffer(written, np.uint8).reshape(-1, 3).T
    columns, rows = columns - np.uint8(ord("a")), rows - np.uint8(ord("a"))  # other bytes wrap to over 25
    is_pass = (columns == MAX_SIZE) & (rows == MAX_SIZE)
    turns = np.empty((len(colours), 2), np.int64)
    turns[:, 0] = np.where(colours == ord("B"), BLACK, WHITE)
    turns[:, 1] = np.where(is_pass, PASS, rows.astype(np.int64) * size + columns)
    is_off = (np.maximum(columns, rows) >= size) & ~is_pass
    return turns[: is_off.argmax()] if is_off.any() else turns


def _setup_stones(edits: list[Property], size: int) -> np.ndarray:
    setup = np.zeros((size, size), np.uint8)
    for name, values in edits:
        for value in filter(None, map(_without_spaces, values)):
            corners = re.fullmatch(rb"([a-z])([a-z])(?::([a-z])([a-z]))?", value)
            numbers = [ord(letter) - ord("a") for letter in corners.groups() if letter] if corners else [size]
            if max(numbers) >= size:
                raise _Unusable("set-up stones off the board")
            columns, rows = numbers[0::2], numbers[1::2]
            setup[min(rows) : max(rows) + 1, min(columns) : max(columns) + 1] = SETUP_COLOURS[name]
    return setup
