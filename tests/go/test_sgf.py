import io
import time
from pathlib import Path

import numpy as np
import pytest

from gonet.go import sgf_syntax
from gonet.go.encoding import STATE_IS_LEGAL
from gonet.go.game import Fault, Game
from gonet.go.sgf import DAMAGED, read_sgf
from tests.go.plain_go import random_game, sgf_point, to_sgf

RECORDS = Path(__file__).parents[1] / "data" / "records"
MOVES = b";B[pd];W[dp];B[pp];W[dd]"


def read(text):
    return [game for _, game in read_sgf(io.BytesIO(text), "test")]


def points(game):
    return " ".join(sgf_point(label, game.size) for label in game.moves)


def stones(game):
    return " ".join(sorted(sgf_point(label, game.size) for label in np.flatnonzero(game.setup)))


@pytest.mark.parametrize("seed", range(12))
def test_a_game_written_in_any_layout_reads_back(seed):
    random = np.random.default_rng(seed)
    game = random_game(seed, int(random.integers(5, 20)), 60, irregular=0.1)
    extras = ["", "", "", "\r\n", "BL[3.5]", r"C[a \] ;B[aa\] (;GM[1\] \\]", "C[;W[bb]", "C[好]", "LB[aa:B]"]
    text, endings = f"(;GM[1]SZ[{game.size}]", [")"]
    for colour, label in game.turns:
        if random.random() < 0.1:
            text += "("
            endings.append(random.choice([")", ")(;B[aa];W[bb];B[cc])"]))
        text += f";{' BW'[colour]}[{sgf_point(label, game.size) or random.choice(['', 'tt'])}]"
        text += random.choice(extras)
    (read_back,) = read((text + "".join(reversed(endings))).encode())
    assert np.array_equal(read_back.turns, game.turns) and not read_back.cut_short


@pytest.mark.parametrize(
    "header",
    [
        b"CA[no-such-charset]PB[\x95\\]",
        b"CA[utf-16]PB[\xff\xfe]",
        b"CA[hex]PB[\xff]",
        b"CA[idna]PB[\xff]",
        b"PB[\x95\\]PW[\x94\\]",  # Shift JIS with no CA
        b"PB[\x83]\x83\x8b]",  # the second byte of a character is "]"
        b"CA[GBK]PB[\xba]",  # half a character
        "CA[GBK]PB[李]".encode(),  # UTF-8 after all
        b"CA[Big5]C[\xb3\\\xa5\\]",
        b"C[\x95\\]",
        b"PB[name [9d]]",
        "CA[ISO-2022-JP]PB[本因坊秀策]".encode("iso2022_jp"),
        "C[引用 [黑\\];B[aa\\] 完]".encode(),
    ],
)
def test_awkward_text_costs_no_moves(header):
    (game,) = read(b"(;GM[1]RE[W+R]" + header + MOVES + b")")
    assert (points(game), game.winner, game.cut_short) == ("pd dp pp dd", "W", None)


def test_each_game_of_a_collection_has_its_own_charset():
    text = b"".join(
        f"(;GM[1]CA[{charset}]RE[{result}]BR[9段];B[aa])\n".encode(charset)
        for charset, result in [("UTF-8", "黑胜"), ("GBK", "白中盘胜"), ("Shift_JIS", "黒中押し勝ち")]
    )
    assert [(game.winner, game.black_rank) for game in read(text)] == [
        ("B", "9段"),
        ("W", "9段"),
        ("B", "9段"),
    ]


def test_a_collection_is_the_same_wherever_reads_cut_it(monkeypatch):
    games = [random_game(seed, 9, 12) for seed in range(20)]
    monkeypatch.setattr(sgf_syntax, "READ_BYTES", 7)
    read_back = read("\n".join(map(to_sgf, games)).encode())
    assert [game.turns.tolist() for game in read_back] == [game.turns.tolist() for game in games]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"(;GM[1];B[aa];W[bb](;GM[1];B[cc])", ["aa bb!", "cc"]),
        (b"(;GM[1];B[aa];W[b\n(;GM[1];B[cc])", ["aa!", "cc"]),
        (b"(;GM[1];B[aa];W[bb]\n;GM[1];B[cc];W[dd])", ["aa bb!"]),
        (b"(;B[aa];W[bb])(;B[cc])", ["aa bb", "cc"]),
        (b"(;PB[x];B[aa])(;PB[y];B[cc])", ["aa", "cc"]),
        (b"(GM[1]SZ[9];B[aa](;W[bb])(;W[cc]))", ["aa bb"]),
        (b"(;GM[1];B[aa]) ;GM[1];B[cc](;W[dd])(;W[ee]))", ["aa", "cc dd"]),
        (b"(;GM[1];B[aa](;W[bb]))(;W[cc]))", ["aa bb", None]),
        (b"(;GM[1];B[aa]);W[bb](;B[cc])(;B[dd]))", ["aa!"]),
        (b"a];W[bb](;B[cc])(;B[dd]))", [None]),
        (b"(;GM[1];B[aa]%(;W[bb])(;W[cc]))", ["aa!"]),
        (b"(;GM[1];B[aa];W;B[cc])", ["aa!"]),
        (b"(;GM[1];B[aa];W[bb][cc];B[dd])", ["aa!"]),
        (b"(;GM[1];B[aa];W[Q16];B[dd])", ["aa!"]),
        (b"(;GM[1];B[aa]W[bb];B[pass];W[c\\\nc];AE[aa])", ["aa bb cc"]),
    ],
)
def test_broken_structure_is_reported_and_never_invents_a_game(text, expected):
    """ "!" marks a game that is cut short, and None one that is skipped."""
    games = read(text)
    assert [points(g) + "!" * bool(g.cut_short) if isinstance(g, Game) else None for g in games] == expected


@pytest.mark.parametrize(
    ("text", "setup", "moves", "handicap"),
    [
        (b"HA[2];B[aa];W[];B[bb];W[cc]", "aa bb", "cc", 2),
        (b"HA[1];B[aa];W[cc]", "", "aa cc", 0),
        (b"HA[2];B[aa];W[cc]", "", "aa cc", 2),
        (b";B[aa];B[bb];W[cc]", "", "aa bb cc", 2),
        (b"AB[aa][bb];W[cc]", "aa bb", "cc", 2),
        (b"W[cc]AB[aa][bb][dd];B[ee]", "aa bb dd", "cc ee", 3),
        (b"AB[aa][bb]AW[dd];AE[aa];B[cc]", "bb dd", "cc", 0),
        (b"HA[6];W[jd]", "dd dj dp pd pj pp", "jd", 6),
        (b"HA[6];W[cc];B[pj]", "dd dp jd jp pd pp", "cc pj", 6),  # as old Fox records have them
    ],
)
def test_handicap_and_set_up(text, setup, moves, handicap):
    (game,) = read(b"(;GM[1]" + text + b")")
    assert (stones(game), points(game), game.handicap) == (setup, moves, handicap)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"SZ[21];B[aa]", "not a square from"),
        (b"SZ[19:13];B[aa]", "not a square from"),
        (b"SZ[9]AB[pp];W[aa]", "set-up stones off the board"),
        (b"AB[aa]AW[ab][ba];B[cc]", "no liberties"),
        (b"HA[12];W[aa]", "no standard points"),
        (b"HA[2];W[aa];B[pd]", "no standard points"),
        (b"HA[4];B[pd]", "no moves"),
        (b";B[];W[]", "no moves"),
    ],
)
def test_unusable_games_are_skipped_with_the_reason(text, reason):
    (fault,) = read(b"(;GM[1]" + text + b")")
    assert reason in fault.reason


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (b"AB[ba][ab][bc]AW[ca][bb][db][cc];B[cb];W[bb]", Fault("ko retaken at once", 2)),
        (b"AW[ab][ba];B[];W[dd];B[aa]", Fault("suicide", 3)),
        (b"HA[2];B[aa];B[bb];W[cc];B[aa]", Fault("move on an occupied point", 4)),
        (b";B[aa];W[bb", Fault(DAMAGED, 2)),
    ],
)
def test_faults_name_the_move_as_a_viewer_counts_it(text, fault):
    assert read(b"(;GM[1]" + text + b")")[0].cut_short == fault


@pytest.mark.parametrize(
    ("start", "unit", "repeats", "reason"),
    [
        (b"(;GM[1]C[", b"x", 20 << 20, "over 8 MB"),
        (b"(;GM[1]", b"(;", 1 << 20, "nodes, variations"),
        (b"(;GM[1]", b";B[];W[]", 6000, "over 10,000 moves"),
        (b"", b"(;C[", 100_000, "breaks off"),
        (b"", b"GM[1])", 100_000, "no moves"),
        (b"(;GM[1]C[", b"\xff\\] ", 500_000, "breaks off"),
        (b"", b"( ", 200_000, "no SGF game"),
        (b"(;GM[1]", b" ", 1 << 20, "breaks off"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_oversized_records_are_refused_quickly(start, unit, repeats, reason):
    read(b"(;B[aa])")  # compiled before the clock starts
    began = time.process_time()
    (fault,) = read(start + unit * repeats)
    assert reason in fault.reason
    assert time.process_time() - began < 3


def mutated(text, others, random):
    text = bytearray(text)
    pieces = [
        *(bytes([byte]) for byte in b"()[];\\:BW \xff\x00"),
        b"AB[",
        b"HA[9]",
        b"SZ[5]",
        b"CA[GBK]",
        b"9" * 30,
    ]
    for _ in range(random.integers(1, 6)):
        start = int(random.integers(len(text) + 1))
        other = others[random.integers(len(others))]
        choices = [
            b"",
            random.bytes(1),
            pieces[random.integers(len(pieces))],
            other[random.integers(40) :][:40],
        ]
        text[start : start + random.choice([0, 0, 1, 5])] = choices[random.integers(4)]
    return bytes(text)


def test_mutated_records_never_crash_and_give_only_legal_moves():
    random = np.random.default_rng(0)
    seeds = [file.read_bytes()[:500] for file in sorted(RECORDS.glob("*.sgf"))]
    seeds += [to_sgf(random_game(seed, 5, 50)).encode() for seed in range(8)]
    kinds = set()
    for number in range(10_000):
        text = mutated(seeds[number % len(seeds)], seeds, random)
        games = read(text)
        assert games, text  # a file always gives a game or a reason
        for game in games:
            kinds.add(game.reason if isinstance(game, Fault) else game.cut_short and game.cut_short.reason)
            if isinstance(game, Game):
                assert STATE_IS_LEGAL[game.to_codes()[np.arange(len(game.moves)), game.moves]].all(), text
    assert len(kinds) >= 12
