"""`gonet match`, `gonet selfplay` and `gonet analyze`."""

import json
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from sgfmill import sgf, sgf_moves

import gonet
from gonet.cli import main
from gonet.go.history import History
from gonet.play import MatchResult, selfplay
from gonet.play.match import elo
from tests.go.test_board import GNU_GO

# It answers `genmove` with the Python expression in its argument.
FAKE = """
import sys, time
print("a banner")
for line in sys.stdin:
    name = line.split()[0]
    answers = {"name": "fake ]\\\\", "known_command": "true", "final_score": "W+2"}
    answer = eval(sys.argv[1]) if name == "genmove" else answers.get(name, "")
    print("=", answer, end="\\r\\n\\r\\n", flush=True)
    if name == "quit":
        break
"""


def fake(move):
    return shlex.join([sys.executable, "-c", FAKE, move])


def match(capsys, *arguments):
    status = main(["match", *arguments, "--out", "games", "--json", "--seed", "0"])
    printed, messages = capsys.readouterr()
    return status, printed and json.loads(printed), messages


def test_the_interval_and_elo():
    assert MatchResult(36, 4).interval == pytest.approx((0.7695, 0.9604), abs=1e-4)
    assert MatchResult(10, 0).interval == pytest.approx((0.7225, 1), abs=1e-4)
    assert MatchResult(1, 1, 2).win_rate == 0.5 and elo(10 / 11) == pytest.approx(400) and elo(0) == -np.inf


def test_models_alternate_colours_and_the_games_are_saved(small_model, capsys):
    status, result, _ = match(capsys, small_model, small_model, "--games", "4", "--visits-a", "5")
    games = list(gonet.read_games("games"))
    assert status == 0 and ["5 visits" in game.black_name for game in games] == [True, False] * 2
    assert result["wins"] == sum(game.winner == colour for game, colour in zip(games, "BWBW", strict=True))
    assert len({game.turns.tobytes() for game in games}) == 4 == result["wins"] + result["losses"]
    assert match(capsys, small_model, small_model)[0] == 1 and len(list(Path("games").iterdir())) == 4


def test_no_game_is_played_twice_even_when_the_openings_meet(small_model, capsys, monkeypatch):
    monkeypatch.setattr("gonet.play.match.SAMPLED_TURNS", 0)
    match(capsys, small_model, small_model, "--games", "6")
    assert len({game.turns.tobytes() for game in gonet.read_games("games")}) == 6


def test_two_programs_need_no_model_and_a_name_stays_text(small_model, capsys):
    status, result, _ = match(capsys, fake("'pass'"), fake("'resign'"), "--games", "2")
    assert (status, result["wins"], result["elo"]) == (0, 2, None)
    assert gonet.read_game("games/game-1.sgf").white_name == "fake ]\\"


def test_the_referee_keeps_the_score(small_model, capsys):
    _, result, _ = match(
        capsys, small_model, fake("'pass'"), "--games", "1", "--referee", fake("0"), "--no-resign"
    )
    assert result["losses"] == 1 and gonet.read_game("games/game-1.sgf").result == "W+2"


@pytest.mark.parametrize(
    ("move", "message"),
    [
        ("time.sleep(99)", "no answer to 'genmove W' within"),
        ("sys.exit()", "exited"),
        ("'A1'", "bad move"),
        ("'Z0'", "bad move"),
    ],
)
def test_a_failing_opponent_is_reported_and_counts_for_nobody(small_model, capsys, move, message):
    status, result, said = match(capsys, small_model, fake(move), "--games", "1", "--timeout", "3")
    assert status == 1 and not result and message in said.splitlines()[-1]
    assert gonet.read_game("games/game-1.sgf").winner is None


def test_a_program_that_is_not_there_gets_one_line(small_model, capsys):
    status, _, said = match(capsys, small_model, "no-such-program --mode gtp")
    assert status == 1 and said.startswith("gonet: cannot run") and len(said.splitlines()) == 1


@pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
def test_gnu_go_beats_an_untrained_net(small_model, capsys):
    gnu_go = f"{GNU_GO} --mode gtp --chinese-rules --seed 1"
    status, result, _ = match(
        capsys, gnu_go, small_model, "--games", "2", "--komi", "0.5", "--referee", gnu_go
    )
    assert (status, result["a"]) == (0, "GNU Go 3.8") and result["wins"] >= 1


def test_self_play_is_read_back_and_scored_as_sgfmill_does(small_model):
    assert (
        main(["selfplay", small_model, "--games", "20", "--batch", "8", "--out", "out", "--seed", "0"]) == 0
    )
    report = gonet.prepare("out", out="set")
    assert (report.used, report.notes) == (20, [])
    for record in Path("out/games.sgf").read_bytes().split(b"(;")[1:]:
        game = sgf.Sgf_game.from_bytes(b"(;" + record)
        board, moves = sgf_moves.get_setup_and_moves(game)
        for colour, point in moves:
            if point:
                board.play(*point, colour)
        lead = board.area_score() - 7.5
        assert game.get_root().get("RE") == (f"B+{lead:g}" if lead > 0 else f"W+{-lead:g}")


def test_value_data_is_the_position_after_each_random_move(small_model):
    assert (
        main(["selfplay", small_model, "--games", "30", "--value-data", "--out", "out", "--seed", "0"]) == 0
    )
    data, records = gonet.load_dataset("out/value"), Path("out/games.sgf").read_text().split("(;")[1:]
    turns = [
        int(sgf.Sgf_game.from_string("(;" + record).get_root().get("GC").split()[1]) for record in records
    ]
    assert len(data) == 30 and len(set(turns)) > 10
    for row, (game, turn) in enumerate(zip(gonet.read_games("out/games.sgf"), turns, strict=True)):
        board = History.of(game, turn).board
        assert np.array_equal(data.planes([row])[0], board.planes())
        assert data.outcomes[row] == (1 if game.winner == board.to_move else -1)
        assert data.black_to_move[row] == (board.to_move == "B")
    assert main(["train", "value", "out/value", "--filters", "4", "--layers", "1"]) == 0


def test_ctrl_c_keeps_the_finished_games(small_model, monkeypatch):
    usual = selfplay.to_sgf
    monkeypatch.setattr(
        selfplay, "to_sgf", lambda *given: signal.raise_signal(signal.SIGINT) or usual(*given)
    )
    assert (
        main(["selfplay", small_model, "--games", "999", "--batch", "1", "--value-data", "--out", "out"])
        == 130
    )
    assert len(gonet.load_dataset("out/value")) == len(list(gonet.read_games("out/games.sgf"))) == 1


def test_a_review_in_every_form(small_model, capsys, untrained):
    untrained.model.set_parameters(4 * untrained.model.get_parameters())  # for values that swing
    untrained.model.save(small_model)
    record = "(;CA[UTF-8]SZ[5]PB[<b>李 \\] ]RE[W+R]AB[aa];W[cc];B[bb];B[db];W[];B[dd];W[bd];B[cb];W[dc])"
    Path("game.sgf").write_text(record, encoding="utf-8")
    arguments = ["analyze", "game.sgf", small_model, "--seed", "0"]
    assert main([*arguments, "--json", "--sgf", "review.sgf"]) == 0
    review, game, again = (
        json.loads(capsys.readouterr().out),
        *map(gonet.read_game, ("game.sgf", "review.sgf")),
    )
    assert [move["colour"] + move["played"] for move in review["moves"][:4]] == ["WC3", "BB4", "BD4", "Wpass"]
    assert np.array_equal(again.turns, game.turns) and np.array_equal(again.setup, game.setup)
    assert (again.black_name, again.result) == ("<b>李 ]", "W+R")
    rates = [review["opening_win_rate"], *(move["black_win_rate"] for move in review["moves"])]
    worst = review["moves"][(number := review["mistakes"][0]) - 1]
    assert worst["loss"] == max(move["loss"] for move in review["moves"])
    assert worst["loss"] == pytest.approx(
        (rates[number - 1] - rates[number]) * (1 if worst["colour"] == "B" else -1)
    )
    fork = sgf.Sgf_game.from_bytes(Path("review.sgf").read_bytes()).get_main_sequence()[number - 1]
    assert len(fork) > 1 and "lost" in fork[0].get("C") and fork[1].get_move()[0] == worst["colour"].lower()
    assert main(arguments) == 0 and f"move {number}: " in capsys.readouterr().out
    assert main([*arguments, "--sgf", "game.sgf"]) == 1 and Path("game.sgf").read_text("utf-8") == record
    pytest.importorskip("matplotlib")
    assert main([*arguments, "--picture", "rates.svg"]) == 0 and "<svg" in Path("rates.svg").read_text(
        "utf-8"
    )
