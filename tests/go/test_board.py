import os
import shutil
import subprocess

import numpy as np
import pytest

from gonet.errors import GonetError
from gonet.go.board import Board
from gonet.go.handicap import implied_setup
from gonet.go.rules import PASS
from tests.go.plain_go import random_game

GNU_GO = shutil.which("gnugo", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
KO = """
    . X O . .
    X O . O .
    . X O . .
    . . . . X
    . . . X ."""


def test_ko_forbids_one_move_for_one_turn():
    board = Board.from_diagram(KO)
    assert board.play(7) == 1
    assert 6 not in board.legal_moves()
    with pytest.raises(GonetError, match=r"B4 is illegal for W \(ko"):
        board.play(6)
    assert board.copy().play(6, "B") == 0  # the taker may fill it
    board.play(None)
    board.play(None)
    assert board.play(6) == 1


@pytest.mark.parametrize(("move", "message"), [(24, "suicide"), (1, "occupied"), (25, "off"), (-1, "off")])
def test_an_illegal_move_changes_nothing(move, message):
    board = Board.from_diagram(KO, "W")
    before = board.codes()
    with pytest.raises(GonetError, match=message):
        board.play(move)
    assert board.to_move == "W" and np.array_equal(board.codes(), before)


def test_a_copy_is_independent_and_prints_as_a_diagram():
    board = Board(5)
    board.play(1)
    board.copy().play(2)
    assert str(board).splitlines()[:2] == ["   A B C D E", " 5 .(X). . ."]
    assert str(board).endswith("White (O) to move")


@pytest.mark.parametrize(
    "arguments",
    [(4,), (20,), (5, np.ones((5, 5))), (5, np.zeros((6, 6))), (5, np.eye(5) * 3), (5, None, "X")],
)
def test_impossible_boards_are_refused(arguments):
    with pytest.raises(GonetError):
        Board(*arguments)


def ask_gnu_go(commands):
    output = subprocess.run(
        [GNU_GO, "--mode", "gtp"],
        input="\n".join(commands) + "\n",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    answers = output.strip().split("\n\n")
    assert all(answer.startswith("=") for answer in answers)
    return [set(answer[1:].split()) for answer in answers]


@pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
@pytest.mark.parametrize(("size", "games"), [(5, 10), (9, 4), (13, 1), (19, 1)])
def test_gnu_go_agrees_on_legal_moves_and_captures(size, games):
    questions, captured = [(f"boardsize {size}", set())], 0
    for seed in range(games):
        board, taken = Board(size), {"B": 0, "W": 0}
        questions.append(("clear_board", set()))
        for _, label in random_game(seed, size, 3 * size * size // 2, irregular=0).turns:
            colour, move = board.to_move, None if label == PASS else label
            questions.append((f"all_legal {colour}", set(map(board.name_of, board.legal_moves()))))
            taken[colour] += board.play(move)
            questions.append((f"play {colour} {board.name_of(move)}", set()))
            questions.append((f"captures {colour}", {str(taken[colour])}))
            for number, side in enumerate("BW", 1):
                stones = set(map(board.name_of, np.flatnonzero(board.stones == number)))
                questions.append((f"list_stones {side}", stones))
        captured += sum(taken.values())
    commands, expected = zip(*questions, strict=True)
    assert ask_gnu_go(commands) == list(expected)
    assert captured > 20


@pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
@pytest.mark.parametrize(("size", "most"), [(7, 4), (9, 9), (12, 4), (13, 9), (19, 9)])
def test_gnu_go_agrees_on_handicap_points(size, most):
    for handicap in range(2, most + 1):
        setup, _ = implied_setup(handicap, size, np.array([[2, 0]]))
        theirs = ask_gnu_go([f"boardsize {size}", f"fixed_handicap {handicap}"])[1]
        assert set(map(Board(size).name_of, np.flatnonzero(setup))) == theirs
