"""The search, the player, and the rules that they keep."""

import numpy as np
import pytest

from gonet import Board, GonetError
from gonet.go.encoding import PLANE_NAMES, STATE_PLANES
from gonet.go.scoring import owners
from gonet.model import Assessment
from gonet.play import RESIGN, Evaluator, History, Player
from gonet.play.clock import Clock
from gonet.play.playouts import Count, count, sample_moves
from gonet.play.search import Tree, search
from tests.backends import on_every_tier
from tests.samples import go_net


def history_of(diagram, to_move="B", komi=0.5):
    stones = Board.from_diagram(diagram).stones
    return History(len(stones), komi, stones, to_move)


class StoneCounter(Evaluator):
    """No taste in moves, and a value that counts stones."""

    def assess(self, codes, black_to_move, komi, **options):
        planes = STATE_PLANES[codes].astype(float)
        policy = planes[:, :, PLANE_NAMES.index("sensible")]
        lead = (planes[:, :, 0] - planes[:, :, 1]).sum(axis=1)
        return Assessment(
            policy / np.maximum(policy.sum(axis=1, keepdims=True), 1), np.tanh((lead + 0.5) / 4)
        )


@pytest.mark.parametrize("mover", "BW")
def test_the_search_finds_a_capture_that_the_policy_does_not(untrained, mover):
    diagram = ". . . . .\n. X X X .\nX O O O .\n. X X X .\n. . . . O"
    history = history_of(diagram if mover == "B" else diagram.translate(str.maketrans("XO", "OX")), mover)
    tree = Tree(400)
    tree.follow(history)
    search(StoneCounter(untrained.model), [tree], 400)
    assert tree.candidates()[0].move == 14 and tree.win_rate > 0.7


def test_a_new_root_is_the_mean_of_all_symmetries_even_beside_a_grown_tree(untrained):
    history, grown, new = history_of(". . . . .\n. X . . .\n. . . O .\n. X . . .\n. . . . ."), Tree(), Tree()
    for tree in (grown, new):
        tree.follow(history)
    search(untrained, [grown], 3)
    search(untrained, [grown, new], 9)
    expected = untrained.model.assess(history.board, komi=history.komi, symmetries=8).policy
    for tree in (grown, new):
        assert_consistent(tree)
        assert tree.used == 9 and len(found := tree.candidates()) == 22
        assert [each.prior for each in found] == pytest.approx([expected[each.move] for each in found])


def assert_consistent(tree):
    """No virtual loss is left, and each node's figures are the sums of its children's."""
    nodes = tree.nodes[: tree.used]
    assert nodes["visits"][0] == tree.used and not tree.nodes[tree.used :][:50].view(np.uint8).any()
    assert np.array_equal(nodes["visits"], 1 + nodes["move_visits"].sum(axis=1))
    for index, node in enumerate(nodes[1:], 1):
        parent, slot = nodes[node["parent"]], node["slot"]
        assert parent["child"][slot] == index and parent["move_visits"][slot] == node["visits"]
        assert parent["move_total"][slot] == pytest.approx(-node["total"], abs=1e-3)


def test_a_tree_is_reused_and_stays_whole(untrained):
    history, tree = History(5), Tree(300)
    tree.follow(history)
    for _ in range(6):
        search(untrained, [tree], 10_000)
        assert tree.used == 300  # and no more, whatever is asked
        assert_consistent(tree)
        best = tree.candidates()[0]
        history.play(best.move)
        tree.follow(history)
        assert tree.used == best.visits > 0
        assert_consistent(tree)


@pytest.mark.parametrize("change", ["komi", "undo", "colour"])
def test_a_tree_of_another_position_is_dropped(untrained, change):
    history, tree = History(5), Tree()
    history.play(12)
    tree.follow(history)
    search(untrained, [tree], 20)
    if change == "undo":
        history.undo()
    history.komi, history.board.to_move = 7.5 + (change == "komi"), "W" if change == "komi" else "B"
    tree.follow(history)
    assert tree.used == 0


def test_an_interrupted_search_can_go_on(untrained, monkeypatch):
    player = Player(untrained, 50)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        usual = untrained.assess
        patch.setattr(
            untrained, "assess", lambda codes, *rest, thorough: 1 / thorough and usual(codes, *rest)
        )
        player.choose(History(5))
    player.choose(History(5))
    assert_consistent(player.tree)


@on_every_tier
def test_two_models_search_on_every_tier(backend):
    evaluator = Evaluator(
        *(go_net(task, backend, filters=8, layers=1) for task in ("policy", "value")), seed=0
    )
    player = Player(evaluator, 5)
    assert player.choose(History(5)) in range(25) and player.tree.win_rate != 0.5


@pytest.mark.parametrize("visits", [1, 12])
def test_no_move_repeats_a_position_or_fills_an_eye(untrained, visits):
    bans, player = 0, Player(untrained, visits, resigns=False)
    for _ in range(10):
        history = History(5)
        seen = {history.board.stones.tobytes()}
        for turn in range(50):
            board = history.board
            bans += any(history.repeats(move) for move in board.legal_moves().tolist())
            move = (
                player.choose(history, seconds=0.005)
                if turn % 3
                else sample_moves(untrained, [history], 5)[0]
            )
            assert move is None or board.planes()[PLANE_NAMES.index("sensible")].flat[move]
            for each in (move, None, None):  # the passes lift every simple ko
                history.play(each)
            assert move is None or board.stones.tobytes() not in seen
            seen.add(board.stones.tobytes())
    assert bans


def test_superko_bans_the_only_move(untrained):
    history = history_of(". X O . O\nX O . O O\nX X O O .\n. X X O O\nX . X X O")
    for move in (7, None, None):  # Black takes the ko, and the passes lift the simple ban
        history.play(move)
    assert 6 in history.board.legal_moves() and history.repeats(6)
    assert Player(untrained, 9).choose(history) != 6 != sample_moves(untrained, [history])[0]


def finished_game(wall=9):
    """Black owns the columns up to `wall`, and each side has a dead stone in one of the other's eyes."""
    stones = np.ones((19, 19), np.uint8)
    stones[:, wall + 1 :] = 2
    stones[1::3, 1:3] = stones[1::3, 16:18] = 0
    stones[4, 1], stones[7, 17] = 2, 1
    return stones


def test_a_finished_game_is_counted_and_passed(bundled):
    history = History(19, 7.5, finished_game())
    found = count(bundled, history)
    assert np.argwhere(found.dead).tolist() == [[4, 1], [7, 17]]
    assert (found.black_lead, found.open_points, found.seki.any()) == (19 - 7.5, 0, False)
    history.play(None, "W")
    assert Player(bundled, 1).choose(history) is None


def test_an_early_pass_is_not_answered_by_a_pass(bundled):
    history = History()
    history.play(None)
    assert Player(bundled, 1).choose(history) not in (None, RESIGN)


def test_a_lost_game_is_resigned_unless_told_not_to(bundled):
    history = History(19, 7.5, finished_game(wall=4), "W")
    history.play(None)
    assert Player(bundled, 1).choose(history) == RESIGN
    assert Player(bundled, 1, resigns=False).choose(history) is None


@pytest.mark.parametrize(("scatter", "resigns"), [(5, True), (35, False)])
def test_lost_playouts_that_scatter_widely_are_no_reason_to_resign(bundled, monkeypatch, scatter, resigns):
    history, nothing = History(19, 7.5, finished_game(wall=4), "W"), np.zeros((19, 19), bool)
    history.play(None)
    found = Count(nothing, nothing, 100, -40, -40 + scatter * np.array([-1, 1] * 4))
    monkeypatch.setattr("gonet.play.player.count", lambda *given, deadline: found)
    assert (Player(bundled, 1).choose(history) == RESIGN) == resigns


def test_seki_is_left_standing(untrained):
    history = history_of("X X . O O\nX X X O O\nX X X O O\nX X X O O\nX X . O O")
    found = count(untrained, history)
    assert found.seki.sum() == 23 and found.black_lead == 13 - 10 - 0.5
    assert owners(history.board.stones).flat[2] == 0


@pytest.mark.parametrize(("inside", "is_seki"), [(". X X X .", True), ("O . X X .", False)])
def test_three_stones_in_a_row_make_a_seki_and_two_kill(inside, is_seki):
    history = history_of(f"O {inside} O\n{'O' * 7}\n{'X' * 7}\n" + "X.X.X.X\nXXXXXXX\n" * 2)
    found = count(Evaluator(go_net("both", size=7, filters=8, layers=1), seed=0), history)
    assert found.seki[0, 3] == found.seki[1, 0] == is_seki
    assert not (is_seki and found.dead.any())


def test_a_short_clock_still_passes_when_the_game_is_over(bundled):
    history = History(19, 7.5, finished_game(wall=12), "W")
    history.play(None)
    assert Player(bundled, 10**6).choose(history, seconds=0) is None


def test_models_that_cannot_play_are_named():
    for call in (
        lambda: Evaluator(go_net("value")),
        lambda: Evaluator(go_net("policy"), go_net("policy")),
        lambda: Evaluator(go_net("policy"), go_net("value", size=7)),
        lambda: Player(Evaluator(go_net("policy")), 2),
        lambda: Player(Evaluator(go_net("both")), 0),
    ):
        with pytest.raises(GonetError):
            call()


@pytest.mark.parametrize("settings", [(60, 0, 0), (10, 30, 5), (0, 5, 1), (0, 300, 25)])
def test_the_clock_never_runs_out(settings):
    clock, (main, period, stones), total = Clock.of_settings(*settings), settings, 0
    for move in range(200):
        spent = clock.allowance(max(0, 361 - 2 * move))
        assert clock.stones == 0 or spent < clock.seconds
        clock.spend(spent)
        total += spent
        assert clock.seconds > 0
    assert 0.4 < total / (main + (200 * period / stones if stones else 0)) < 1
    assert Clock.of_settings(0, 1, 0).allowance(361) == np.inf
