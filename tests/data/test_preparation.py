import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from gonet.cli import main
from gonet.data import storage, writer
from gonet.data.filters import Filters
from gonet.data.load import STARTER_GAMES, load_dataset
from gonet.data.locking import locked
from gonet.data.preparation import prepare
from gonet.data.records import read_games
from gonet.errors import GonetError
from gonet.go.symmetry import symmetries
from tests.go.plain_go import random_game, to_sgf, transformed

HERE = Path(__file__).parent


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def prepared(games, tmp_path):
    prepare(games, out=tmp_path / "set")
    return tmp_path / "set"


def test_a_data_set_holds_exactly_its_games(games, prepared):
    dataset, originals = load_dataset(prepared), list(read_games(games))
    assert dataset.packed and dataset.shape == (48, 9, 9) and isinstance(dataset.inputs, np.memmap)
    assert dataset.game_komi.tolist() == [number + 0.5 for number in range(40)]
    assert (prepared / "games.txt").read_text().splitlines() == [game.source for game in originals]
    for number, game in enumerate(originals):
        rows = np.arange(*dataset.game_starts[number : number + 2])
        planes, moves = game.to_arrays()
        assert np.array_equal(dataset.planes(rows), planes) and np.array_equal(dataset.moves[rows], moves)
        assert dataset.black_to_move[rows[:2]].tolist() == [True, False]
        assert dataset.outcomes[rows[:2]].tolist() == [[1, -1], [-1, 1], [-1, 1], [0, 0]][number % 4]


def test_the_files_do_not_depend_on_the_cores(games, prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "JOB_POSITIONS", 70)
    monkeypatch.setenv("GONET_THREADS", "5")
    prepare(games, out=tmp_path / "again")
    assert contents(tmp_path / "again") == contents(prepared)


def test_a_game_is_kept_once_however_it_is_turned(tmp_path):
    game = random_game(0, 9, 60, irregular=0)
    copies = [to_sgf(transformed(game, table), f"PB[{table[0]}]") for table in symmetries(9, 9)]
    others = [copies[0][:-1] + ";B[];W[])", copies[3][:-13] + ")", to_sgf(random_game(1, 9, 60))]
    (tmp_path / "a.sgf").write_text("".join(copies + others))
    report = prepare(tmp_path, out=tmp_path / "set")
    assert (report.used, report.skipped) == (3, {"duplicate of an earlier game": 8})
    # The copy without its last moves is another game, but on the same side of any split.
    whole, shorter, other = load_dataset(tmp_path / "set").game_keys
    assert whole == shorter != other


def test_the_commonest_size_wins_unless_one_is_asked_for(games, tmp_path):
    (games / "big.sgf").write_text("(;B[aa])")
    assert prepare(games, out=tmp_path / "a").skipped == {"the board is not 9x9": 1}
    assert prepare(games, out=tmp_path / "b", filters=Filters(size=19)).skipped == {
        "the board is not 19x19": 40
    }
    assert np.isnan(load_dataset(tmp_path / "b").game_komi).all()


def test_the_command_reports_and_logs_each_loss(tmp_path, capsys):
    assert main(["prepare", str(HERE / "records"), "--out", str(tmp_path), "--min-moves", "2"]) == 0
    summary, log = capsys.readouterr().out, (tmp_path / "report.log").read_text(encoding="utf-8")
    assert "2  the board is not 19x19" in summary and "1  fewer than 2 moves" in summary
    assert "setup-in-mid-game.sgf, move 3: stones added" in log
    assert "move 5" in next(line for line in log.splitlines() if "occupied-point.sgf" in line)


@pytest.mark.parametrize(("name", "message"), [("error-page.sgf", "no SGF game"), ("..", "no game records")])
def test_nothing_usable_is_an_error_and_leaves_nothing(tmp_path, name, message):
    with pytest.raises(GonetError, match=message):
        prepare(tmp_path if name == ".." else HERE / "records" / name, out=tmp_path / "set")
    assert not list(tmp_path.iterdir())


def test_nothing_is_replaced_unasked(games, prepared, tmp_path):
    before = contents(prepared)
    with pytest.raises(GonetError, match="--overwrite"):
        prepare(games, out=prepared)
    with pytest.raises(GonetError, match="no game could be used"):
        prepare(games, out=prepared, overwrite=True, filters=Filters(min_rank="9p"))
    assert contents(prepared) == before

    (tmp_path / "tensors").mkdir()
    np.save(tmp_path / "tensors" / "moves.npy", [1])
    for taken in (games, games / "00.sgf", tmp_path / "tensors"):
        with pytest.raises(GonetError, match="name a new"):
            prepare(games, out=taken, overwrite=True)

    (prepared / "notes.txt").write_text("mine")
    assert (
        prepare(games / "00.sgf", out=prepared, overwrite=True).positions == len(load_dataset(prepared)) == 30
    )
    assert (prepared / "notes.txt").read_text() == "mine"


def test_two_writers_cannot_share_a_folder(games, prepared):
    with locked(prepared), pytest.raises(GonetError, match="another process"):
        prepare(games, out=prepared, overwrite=True)


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size")
def test_a_full_disk_keeps_the_last_good_data_set(games, prepared):
    import resource

    before, limits = contents(prepared), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(GonetError, match="make room"):
            prepare(games, out=prepared, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(prepared) == before


def test_a_killed_prepare_never_looks_whole_and_can_be_run_again(games, tmp_path):
    out = tmp_path / "set"
    script = "import sys, gonet.data.preparation as p; p.prepare(sys.argv[1], out=sys.argv[2])"
    codes = out / storage.STAGING / "codes.npy"
    with subprocess.Popen([sys.executable, "-c", script, STARTER_GAMES, out]) as process:
        while process.poll() is None and not (codes.exists() and codes.stat().st_size > 1 << 20):
            time.sleep(0.01)
        process.kill()
    with pytest.raises(GonetError, match="unfinished"):
        load_dataset(out)
    assert prepare(games, out=out).positions == len(load_dataset(out))
    assert not codes.parent.exists()


def change_manifest(**changes):
    return lambda text: json.dumps(json.loads(text) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("dataset.json", change_manifest(version=2), "newer gonet"),
        ("dataset.json", change_manifest(planes_version=99), "newer gonet"),
        ("dataset.json", change_manifest(planes_version=0), "older definition"),
        ("dataset.json", change_manifest(format="other"), "not gonet's"),
        ("dataset.json", change_manifest(size=13), "damaged"),
        ("dataset.json", change_manifest(version="1"), "damaged"),
        ("dataset.json", lambda text: b"[]", "not gonet's"),
        ("dataset.json", lambda text: text[:20], "damaged"),
        ("codes.npy", lambda data: data[:-2], "codes.npy is missing or cut short"),
        ("codes.npy", lambda data: data[:-2] + b"\xff\xff", "damaged"),
        ("moves.npy", lambda data: data[:-1] + b"\x7f", "damaged"),
        ("outcomes.npy", lambda data: b"", "damaged"),
        ("game_starts.npy", lambda data: data.replace(b"<i8", b"|O8"), "damaged"),
    ],
)
def test_a_bad_data_set_gets_one_line(prepared, name, damage, message):
    (prepared / name).write_bytes(damage((prepared / name).read_bytes()))
    with pytest.raises(GonetError, match=message) as error:
        load_dataset(prepared)
    assert "\n" not in str(error.value)


def test_a_data_set_of_the_first_format_still_opens(tmp_path):
    dataset = load_dataset(shutil.copytree(HERE / "format-1" / "set", tmp_path / "set"))
    planes, moves = zip(
        *(game.to_arrays() for game in read_games(HERE / "format-1" / "games.sgf")), strict=True
    )
    assert np.array_equal(dataset.planes(slice(None)), np.concatenate(planes))
    assert np.array_equal(dataset.moves, np.concatenate(moves))
    assert dataset.game_komi[0] == 6.5 and len(dataset.labelled("outcomes")) == len(moves[0])
