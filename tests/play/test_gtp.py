import io
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gonet.play import Evaluator, Player
from gonet.play.gtp_channel import Channel
from gonet.play.gtp_engine import Engine
from tests.samples import go_net


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    player = Player(Evaluator(go_net("both", size=9, filters=8, layers=1), seed=0), 4)

    def talk(text):
        channel = Channel(
            io.BytesIO(text if isinstance(text, bytes) else text.encode()), output := io.StringIO()
        )
        channel.serve(Engine(player, channel).commands)
        *responses, rest = output.getvalue().split("\n\n")
        assert not rest
        return [response.strip() for response in responses]

    return talk


def test_framing(talk):
    text = "\ufeff7 name # a comment\r\n\n  # only one\n\tproto\x01col_version\t\n8 nonsense\n9\nquit\nname\n"
    assert talk(text) == ["=7 gonet", "= 2", "?8 unknown command", "?9 unknown command", "="]


@pytest.mark.parametrize(
    ("commands", "last"),
    [
        ("known_command undo", "= true"),
        ("known_command redo", "= false"),
        ("boardsize 19", "? unacceptable size"),
        ("boardsize nine", "? syntax error"),
        ("komi nan", "? syntax error"),
        ("play b", "? syntax error"),
        ("play green a1", "? syntax error"),
        ("play b i3", "? syntax error"),
        ("play b t19", "? illegal move"),
        ("play BLACK e5; play w E5", "? illegal move"),
        ("play b a2; play b b1; play w a1", "? illegal move"),
        ("play b e5; undo; play w e5", "="),
        ("play b PASS; undo; undo", "? cannot undo"),
        ("fixed_handicap 2; undo", "? cannot undo"),
        ("fixed_handicap 3", "= C7 G7 C3"),
        ("fixed_handicap 10", "? invalid number of stones"),
        ("place_free_handicap 1", "? invalid number of stones"),
        ("play b e5; fixed_handicap 2", "? board not empty"),
        ("play b e5; clear_board; set_free_handicap a1 b2", "="),
        ("set_free_handicap a1 b2; play w b2", "? illegal move"),
        ("set_free_handicap a1 a1", "? bad vertex list"),
        ("set_free_handicap a1 pass", "? bad vertex list"),
        ("set_free_handicap a1", "? bad vertex list"),
        ("reg_genmove b; undo", "? cannot undo"),
        ("genmove b; undo", "="),
        ("time_settings 0 1 1; time_left b 0 1; genmove b; undo", "="),
        ("final_status_list asleep", "? syntax error"),
        ("loadsgf nowhere.sgf", "? cannot load file"),
    ],
)
def test_responses(talk, commands, last):
    *earlier, response = talk(commands.replace("; ", "\n"))
    assert response == last and all(each.startswith("=") for each in earlier)


def test_free_handicap_goes_beyond_the_fixed_points(talk):
    assert len(set(talk("place_free_handicap 12")[0].split()[1:])) == 12


def test_loadsgf_stops_before_the_move(talk):
    Path("game.sgf").write_text("(;SZ[9]AB[aa];W[bb];B[cc];W[dd])")
    Path("problem.sgf").write_text("(;SZ[9]AB[aa]AW[bb]PL[W])")
    Path("large.sgf").write_text("(;SZ[19];B[aa])")
    before_two, problem = talk("loadsgf game.sgf 2\nshowboard\nloadsgf problem.sgf\nshowboard")[1::2]
    assert before_two.count("O") == 1 and before_two.endswith("Black (X) to move")
    assert " 8 . O ." in problem and problem.endswith("White (O) to move")
    assert talk("loadsgf game.sgf\nloadsgf large.sgf\nundo\nplay b d6") == [
        "=",
        "? cannot load file",
        "=",
        "=",
    ]


def test_the_score_and_the_lists_agree(talk):
    rows = "".join(f"AB[a{row}][c{row}][d{row}][e{row}]AW[f{row}][g{row}][i{row}]" for row in "abcdefghi")
    Path("end.sgf").write_text(f"(;SZ[9]KM[2.5]{rows}AB[ba][bc][be][bh]AW[ha][hc][he][hh][bf])")
    lists = "".join(f"final_status_list {status}\n" for status in ("dead", "seki", "alive"))
    _, score, dead, seki, alive = talk(f"loadsgf end.sgf\nfinal_score\n{lists}")
    assert (score, dead, seki, len(alive.split())) == ("= B+6.5", "= B4", "=", 1 + 9 * 7 + 8)


def test_no_line_crashes_the_engine(talk):
    rng, names = random.Random(0), talk("list_commands")[0].split()[1:]
    names = [name for name in names if name != "quit" and not name.startswith("final")]
    words = [
        "b",
        "W",
        "pass",
        "e5",
        "A1",
        "z99",
        "0",
        "2",
        "9",
        "-1",
        "1e9",
        "9" * 30,
        "٣",
        ".",
        "\0",
        "interval",
    ]
    lines = [" ".join([rng.choice(names), *rng.choices(words, k=rng.randrange(4))]) for _ in range(1500)]
    responses = talk("\n".join(lines).encode() + b"\n\xff\xfe\n")
    assert len(responses) == len(lines) + 1 and all(response[0] in "=?" for response in responses)


def test_a_model_that_fails_to_load_is_an_error_at_start(tmp_path):
    command = [sys.executable, "-m", "gonet", "gtp", tmp_path / "nowhere"]
    result = subprocess.run(command, input="name\n", capture_output=True, text=True)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)


def test_under_sabakis_controller(small_model):
    if (
        not shutil.which("node")
        or subprocess.run(["node", "-e", "require('@sabaki/gtp')"], capture_output=True).returncode
    ):
        pytest.skip("needs Node.js, with @sabaki/gtp on NODE_PATH")
    script = Path(__file__).with_name("sabaki.js")
    command = ["node", script, sys.executable, "-m", "gonet", "gtp", small_model, "--visits", "30"]
    seen = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    assert not any(response["error"] for response in seen["responses"]) and seen["exit"] == 0
    assert seen["responses"][-2]["content"].splitlines()[-1].startswith("play ")
    for line in seen["info"]:
        for order, info in enumerate(line.split("info ")[1:]):
            words = info.split()
            fields = dict(zip(words[:14:2], words[1:14:2], strict=True))
            assert list(fields) == ["move", "visits", "winrate", "prior", "lcb", "order", "pv"]
            assert (fields["order"], fields["pv"]) == (str(order), fields["move"])
            assert 0 <= int(fields["lcb"]) <= int(fields["winrate"]) <= 10_000
    assert len(seen["info"]) >= 3
