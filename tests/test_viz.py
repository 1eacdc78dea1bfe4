import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import gonet
from gonet import viz
from gonet.cli import main
from gonet.go.encoding import PLANE_NAMES
from tests.samples import go_net, marked_points


@pytest.fixture(autouse=True)
def in_a_folder_with_a_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("game.sgf").write_text("(;SZ[5];B[cc];W[bb];B[cb])")
    go_net("both").save("model")


@pytest.fixture
def matplotlib():
    return pytest.importorskip("matplotlib")


def test_a_board_prints_and_draws_itself():
    board = gonet.Board(9)
    board.play(20)
    assert repr(board).splitlines()[3] == " 7 . .(X). . . + . ."
    stones = [c for c in ElementTree.fromstring(board._repr_svg_()) if c.get("r") == "0.47"]
    assert [(stone.get("cx"), stone.get("cy")) for stone in stones] == [("2", "2")]


def test_the_best_moves_are_labelled_on_their_points(matplotlib):
    policy = np.zeros(25)
    policy[[1, 19]] = 0.7, 0.3
    figure = viz.position(gonet.Board(5), policy, value=0.5)
    (axes,) = figure.axes
    assert [(text.get_position(), text.get_text()) for text in axes.texts] == [((1, 0), "70"), ((4, 3), "30")]
    assert "75%" in axes.get_title() and "B5 70%" in axes.get_title()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_every_plane_is_named(matplotlib):
    titles = [axes.get_title().partition(" ")[2] for axes in viz.planes(gonet.Board(5)).axes]
    assert titles == list(PLANE_NAMES)


@pytest.mark.parametrize(
    "arguments", ["position game.sgf --model model --move 2", "filters model --layer 1", "field model"]
)
def test_show_writes_a_picture_and_keeps_the_last(matplotlib, arguments):
    Path(f"{(subject := arguments.split()[0])}.png").write_text("mine")
    assert main(["show", *arguments.split()]) == 0
    assert Path(f"{subject}-2.png").read_bytes().startswith(b"\x89PNG")
    assert Path(f"{subject}.png").read_text() == "mine"


def test_a_run_draws_its_curves(matplotlib):
    np.savez("data.npz", **marked_points())
    gonet.run_training("both", "data.npz", out="run", filters=8, layers=1, progress=False)
    assert main(["show", "curves", "run", "--out", "again.png"]) == 0
    assert Path("again.png").read_bytes() == Path("run/curves.png").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("position", "which one"),
        ("position game.sgf", "the board is 5x5, but the model is for 19x19"),
        ("planes game.sgf --move 4", "has 3 moves"),
        ("planes model", "gives no game"),
        ("filters model --layer 99", "the conv layers are"),
        ("field model --point Z9", "from A1 to E5"),
        ("field model --out field.docx", ".png"),
        ("curves .", "no metrics.jsonl"),
        ("curves game.sgf", "damaged"),
    ],
)
def test_bad_input_gets_one_line(matplotlib, capsys, arguments, message):
    assert main(["show", *arguments.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_without_matplotlib_the_install_command_is_named(monkeypatch, capsys):
    viz.figures._figure_class.cache_clear()
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["show", "filters", "model"]) == 1 and "pip install matplotlib" in capsys.readouterr().err
    assert main(["show", "net", "model"]) == 0 and "Residual" in capsys.readouterr().out
