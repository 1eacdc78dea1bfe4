import time

import numpy as np
import pytest

from gonet.data.records import read_games
from gonet.errors import GonetError
from gonet.go.board import Board
from gonet.go.encoding import PLANE_NAMES, STATE_IS_LEGAL, STATE_PLANES, unpack_planes
from gonet.go.game import Game
from gonet.go.rules import PASS
from gonet.go.symmetry import symmetries
from tests.go.plain_go import PlainBoard, random_game, transformed


def marked(board, plane):
    return {board.name_of(move) for move in np.flatnonzero(board.planes()[PLANE_NAMES.index(plane)])}


def test_every_bit_of_the_reference_positions(reference_data):
    reference = dict(np.load(reference_data / "planes" / "planes.npz"))
    compared = 0
    for number, game in enumerate(read_games(reference_data / "planes" / "games.sgf")):
        rows = reference["game"] == number
        planes = unpack_planes(game.to_codes()[reference["position"][rows]], 19, 19)
        assert np.array_equal(planes, np.unpackbits(reference["packed"][rows], axis=1)), game.source
        compared += len(planes)
    assert compared == 11_460


@pytest.mark.parametrize(("size", "length", "games"), [(5, 70, 8), (6, 80, 3), (9, 160, 3), (13, 230, 1)])
def test_random_games_match_a_recount_from_scratch(size, length, games):
    planes_seen = np.zeros(48, bool)
    for seed in range(games):
        game = random_game(seed, size, length)
        planes, board = iter(game.to_arrays()[0]), PlainBoard(size)
        for turn, (colour, label) in enumerate(game.turns.tolist()):
            if label != PASS:
                expected = board.planes(colour)
                wrong = np.flatnonzero((next(planes) != expected).any(axis=(1, 2)))
                assert not [PLANE_NAMES[plane] for plane in wrong], f"seed {seed}, turn {turn}"
                planes_seen |= expected.any(axis=(1, 2))
            board = board.after(label, colour)
    assert planes_seen[[21, 29, 44, 45]].all()  # the games did hold captures, self-ataris and ladders


@pytest.mark.parametrize("size", [5, 8, 19])
def test_planes_turn_with_the_board(size):
    game = random_game(1, size, size * size)
    for table in symmetries(size, size):
        turned = transformed(game, table)
        assert np.array_equal(turned.to_codes(), game.to_codes()[:, table])
        assert np.array_equal(turned.canonical_form(), game.canonical_form())


def test_what_is_kept_between_moves_equals_a_fresh_start():
    game, board = random_game(2, 19, 500), Board()
    codes = iter(game.to_codes())
    for colour, label in game.turns:
        board.to_move = " BW"[colour]
        if label != PASS:
            assert np.array_equal(next(codes), board.codes())
        board.play(None if label == PASS else label)


@pytest.mark.parametrize(("breaker", "attacks"), [(None, {"C16"}), ((15, 16), set())])
def test_a_ladder_is_read_across_the_whole_board(breaker, attacks):
    setup = np.zeros((19, 19), int)
    setup[2, 2] = 2
    setup[[1, 2, 1], [2, 1, 3]] = 1
    if breaker:
        setup[breaker] = 2
    assert marked(Board(19, setup, "B"), "ladder capture") == attacks
    setup[3, 2] = 1
    assert marked(Board(19, setup, "W"), "ladder escape") == ({"D17"} if breaker else set())


def test_eyes_vouch_for_one_another_and_false_ones_are_sensible():
    board = Board.from_diagram("""
        . X X X .
        X . X O X
        X X X O O
        . . . . .
        . . . . .""")
    assert {"A5", "B4"}.isdisjoint(marked(board, "sensible"))
    assert "E5" in marked(board, "sensible")


def test_no_position_stalls_the_encoder():
    Board().codes()  # compiled before the clock starts
    chequered = np.indices((19, 19)).sum(axis=0) % 2  # the recursive eye test would never finish
    kos = np.tile([[0, 1, 2, 0], [1, 2, 0, 2], [0, 1, 2, 0]], (7, 5))[:19, :19]
    kos[:, -1] = kos[-1] = 0
    start = time.process_time()
    assert not marked(Board(19, chequered), "sensible")
    assert Board(19, kos).legal_moves().size
    assert time.process_time() - start < 2


def test_each_state_has_its_own_planes():
    assert STATE_PLANES.shape == (len(STATE_IS_LEGAL), len(PLANE_NAMES)) == (1089, 48)
    assert len(np.unique(STATE_PLANES, axis=0)) == len(STATE_PLANES)
    assert np.array_equal(STATE_IS_LEGAL, STATE_PLANES[:, 20:28].any(axis=1))


@pytest.mark.parametrize(("shape", "count"), [((4, 4), 8), ((3, 5), 4)])
def test_symmetries_are_the_distinct_rotations_and_reflections(shape, count):
    board = np.arange(np.prod(shape)).reshape(shape)
    views = [np.rot90(side, turns) for side in (board, board.T) for turns in range(4)]
    table = symmetries(*shape)
    assert table.shape == (count, board.size) and table.dtype == np.int32
    assert table[0].tolist() == board.ravel().tolist()
    assert set(map(tuple, table)) == {tuple(view.ravel()) for view in views if view.shape == shape}


def test_a_made_up_game_cannot_send_the_kernel_off_the_board():
    with pytest.raises(GonetError, match="off the board"):
        Game(np.zeros((5, 5), np.uint8), np.array([[1, 9999]])).to_arrays()
