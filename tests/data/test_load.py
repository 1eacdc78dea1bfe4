import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gonet
from gonet.data import load
from gonet.data.filters import Filters
from gonet.data.load import load_dataset
from gonet.data.preparation import prepare
from gonet.errors import GonetError


def run_script(text, *arguments, **options):
    command = [sys.executable, "-c", text, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def test_the_starter_games_are_embedded_and_small_on_disk():
    dataset = load_dataset()
    assert (len(dataset), len(dataset.game_keys), dataset.shape) == (297_411, 1000, (48, 19, 19))
    assert np.count_nonzero(dataset.outcomes[dataset.game_starts[:-1]] == -1) == 544  # White's wins
    assert sum(file.stat().st_size for file in Path(dataset.inputs.filename).parent.iterdir()) < 730 * len(
        dataset
    )


def test_records_are_prepared_again_only_when_something_changed(games, caplog, monkeypatch):
    def is_rebuilt(**options):
        caplog.clear()
        with caplog.at_level("INFO", "gonet"):
            load_dataset(games, **options)
        return "Preparing" in caplog.text

    assert is_rebuilt() and not is_rebuilt()
    assert is_rebuilt(filters=Filters(min_moves=40)) and not is_rebuilt()
    (games / "39.sgf").unlink()
    assert is_rebuilt()

    file, before = games / "00.sgf", load_dataset(games).fingerprint
    state = file.stat()
    file.write_bytes(file.read_bytes().replace(b"B+R", b"W+R"))
    os.utime(file, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert is_rebuilt() and load_dataset(games).fingerprint != before

    Path(load_dataset(games).moves.filename).unlink()
    assert is_rebuilt()
    monkeypatch.setattr(load, "source_digest", lambda *patterns: "other planes")
    assert is_rebuilt() and not is_rebuilt()


def test_the_fingerprint_follows_the_content_and_not_the_place(games, tmp_path):
    prepare(shutil.copytree(games, tmp_path / "copy"), out=tmp_path / "set")
    assert load_dataset(games).fingerprint == load_dataset(tmp_path / "set").fingerprint


def test_two_plain_scripts_at_once_prepare_the_games_once(games):
    script = (
        "import logging, sys; from gonet.data.load import load_dataset; logging.basicConfig(level='INFO');"
        "print(len(load_dataset(sys.argv[1])), sorted({'sgfmill', 'numba'} & set(sys.modules)))"
    )
    outputs = [process.communicate()[0] for process in [run_script(script, games) for _ in range(2)]]
    assert sorted("Preparing" in output for output in outputs) == [False, True]
    assert sorted(output.splitlines()[-1] for output in outputs) == [
        "1980 ['numba', 'sgfmill']",
        "1980 []",
    ]


def test_with_nowhere_to_cache_it_compiles_once_says_so_and_runs(games, tmp_path):
    """Files stand where the caches' folders would be made, which stops even the superuser."""
    package = tmp_path / "install" / "gonet"
    shutil.copytree(Path(gonet.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := package / "go" / "__pycache__").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "GONET_CACHE", "NUMBA_CACHE_DIR"], str(blocked))
    script = (
        "import logging, sys; from gonet.data.load import load_dataset; logging.basicConfig(level='INFO');"
        "print(len(load_dataset(sys.argv[1])))"
    )
    output = run_script(script, games, cwd=package.parent, env=os.environ | places).communicate()[0]
    assert output.count("Compiling") == 1 and "set GONET_CACHE" in output
    assert output.splitlines()[-1] == "1980"


def test_requests_that_cannot_be_met(games, tmp_path):
    prepare(games, out=(prepared := tmp_path / "set"))
    (tmp_path / "empty").mkdir()
    assert len(load_dataset(prepared / "dataset.json", filters=Filters(size=9))) == 1980
    for paths, filters, message in [
        ([prepared, games], Filters(), "cannot be combined"),
        ([prepared], Filters(no_handicap=True), "filters choose among game records"),
        ([prepared], Filters(size=19), "filters choose among game records"),
        ([tmp_path / "empty"], Filters(), "there is no data"),
        ([tmp_path / "absent.npz"], Filters(), "does not exist"),
    ]:
        with pytest.raises(GonetError, match=message):
            load_dataset(*paths, filters=filters)
