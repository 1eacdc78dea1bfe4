import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from gonet.data.filters import Filters
from gonet.data.records import read_games
from gonet.data.report import Note, Report
from gonet.errors import GonetError
from tests.go.plain_go import sgf_point

RECORDS = Path(__file__).with_name("records")
EXPECTED = json.loads((RECORDS / "expected.json").read_text(encoding="utf-8"))
GAME = b"(;GM[1];B[pd];W[dp])"


def read(*paths, **options):
    report = Report()
    return list(read_games(*paths, report=report, **options)), report


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def reading(games):
    if not games:
        return {"games": 0}
    game = games[0]
    planes, moves = game.to_arrays()
    assert planes.shape == (len(moves), 48, game.size, game.size) and planes.dtype == np.uint8
    facts = {"games": len(games), "winner": game.winner, "komi": game.komi, "size": game.size}
    facts["moves"] = " ".join(sgf_point(move, game.size) for move in moves)
    for key, index in {
        "own": (0, 0),
        "opponent": (0, 1),
        "last_own": (-1, 0),
        "last_opponent": (-1, 1),
    }.items():
        facts[key] = " ".join(sorted(sgf_point(point, game.size) for point in np.flatnonzero(planes[index])))
    return facts


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_record_reads_as_expected(name):
    games, report = read(RECORDS / name)
    expected = EXPECTED[name].get("either", [EXPECTED[name]])[0]
    expected = {key: value for key, value in expected.items() if key != "why"}
    assert {key: reading(games).get(key) for key in expected} == expected
    cuts = {"occupied-point.sgf": 5, "cut-short.sgf": 5, "off-the-board.sgf": 3, "setup-in-mid-game.sgf": 3}
    notes = [("cut short", cuts[name])] if name in cuts else [] if games else [("skipped", None)]
    assert [(note.verdict, note.move) for note in report.notes] == notes
    assert all(name in str(note) for note in report.notes)


MEMBERS = {
    "a/b/棋譜.SGF": GAME,
    "x.mgt": GAME,
    "a/._x.sgf": b"\0\5",
    "README.txt": GAME,
    "bad.sgf": b"<html>",
}
ARCHIVES = {
    "a.zip": zipped(MEMBERS),
    "A.ZIP": zipped(MEMBERS, zipfile.ZIP_LZMA),
    "a.tar": tarred(MEMBERS),
    "a.tar.gz": gzip.compress(tarred(MEMBERS)),
    "a.tgz": gzip.compress(tarred(MEMBERS)),
    "a.tar.bz2": bz2.compress(tarred(MEMBERS)[:2000]) + bz2.compress(tarred(MEMBERS)[2000:]),
    "a.tar.xz": lzma.compress(tarred(MEMBERS)),
    "nested.zip": zipped({"inner.tar.gz": gzip.compress(tarred({"deep.zip": zipped(MEMBERS)}))}),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_give_their_records_and_ignore_the_rest(tmp_path, name):
    (tmp_path / name).write_bytes(ARCHIVES[name])
    games, report = read(tmp_path)
    assert [Path(game.source).name for game in games] == ["棋譜.SGF", "x.mgt"]
    assert [Path(note.source).name for note in report.notes] == ["bad.sgf"]
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_collections(tmp_path, suffix, module):
    (tmp_path / f"all.sgf.{suffix}").write_bytes(module.compress(GAME * 3))
    assert len(read(tmp_path)[0]) == 3


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_folders_with_loops_pipes_and_broken_links(tmp_path):
    for name, content in MEMBERS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.sgf").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe.sgf")
    games, report = read(tmp_path)
    assert len(games) == 2
    assert [Path(note.source).name for note in report.notes] == ["bad.sgf", "gone.sgf"]
    assert len(read(tmp_path / "README.txt")[0]) == 1  # a file that is named is read, whatever its suffix


@pytest.mark.parametrize(
    ("suffix", "advice"), [("7z", "unpack"), ("RAR", "unpack"), ("gib", "convert"), ("ngf", "convert")]
)
def test_other_formats_say_what_to_do(tmp_path, suffix, advice):
    (tmp_path / f"a.{suffix}").write_bytes(b"data")
    (tmp_path / "b.sgf").write_bytes(GAME)
    with pytest.raises(GonetError, match=advice):
        read_games(tmp_path / f"a.{suffix}")
    games, report = read(tmp_path)
    assert len(games) == 1 and advice in str(report)


def test_a_missing_path_is_an_error_before_any_reading(tmp_path):
    with pytest.raises(GonetError, match="does not exist"):
        read_games(RECORDS, tmp_path / "absent")


def test_without_a_report_losses_are_logged(caplog):
    assert not list(read_games(RECORDS / "another-game.sgf"))
    assert "a game other than Go" in caplog.text


def test_a_cut_off_archive_keeps_its_first_games_and_is_reported(tmp_path, game_texts):
    whole = gzip.compress(tarred({f"{number}.sgf": text for number, text in enumerate(game_texts)}))
    (tmp_path / "a.tar.gz").write_bytes(whole[: len(whole) * 3 // 4])
    games, report = read(tmp_path)
    assert 10 < len(games) < 40 and "damaged" in str(report)


@pytest.mark.parametrize("name", ARCHIVES)
def test_mutated_archives_never_stop_a_collection(tmp_path, name):
    random = np.random.default_rng(0)
    (tmp_path / "z.sgf").write_bytes(GAME)
    for _ in range(100):
        content = np.frombuffer(ARCHIVES[name], np.uint8).copy()
        content[random.integers(len(content), size=3)] = random.integers(256, size=3)
        (tmp_path / name).write_bytes(content[: random.choice([None, random.integers(len(content))])])
        assert read(tmp_path)[0][-1].source.endswith("z.sgf")


def nested_zips(depth):
    return zipped({"a.zip": nested_zips(depth - 1)} if depth else {"a.sgf": GAME})


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.sgf.bz2", lambda: bz2.compress(bytes(1 << 20)) * 5000, "over 8 MB"),
        (
            "a.tar.bz2",
            lambda: bz2.compress(tarred({"a.bin": bytes(1 << 20)})) * 5000,
            "expands over 200 times",
        ),
        ("a.zip", lambda: zipped({"a.sgf": bytes(70 << 20)}), "expands over 200 times"),
        ("a.zip", lambda: nested_zips(30), "layers of archives"),
    ],
)
def test_bombs_are_refused_in_little_time_and_memory(tmp_path, name, make, reason):
    (tmp_path / name).write_bytes(make())
    (tmp_path / "b.sgf").write_bytes(GAME)
    read(tmp_path / "b.sgf")  # compiled before measuring
    tracemalloc.start()
    start = time.process_time()
    games, report = read(tmp_path)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(games) == 1 and reason in str(report)
    assert seconds < 10 and peak < 100 << 20


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        (Filters(), "abcde"),
        (Filters(min_rank="6d"), "abc"),
        (Filters(min_rank="1p"), "c"),
        (Filters(min_rank="5k"), "abcd"),
        (Filters(no_handicap=True), "abce"),
        (Filters(size=9), "e"),
        (Filters(min_moves=2), "a"),
    ],
)
def test_filters(tmp_path, filters, kept):
    records = {
        "a": "BR[6d]WR[7d];B[aa];W[bb]",
        "b": "BR[9段]WR[P3段];B[aa];W[]",
        "c": "BR[1p]WR[P9段];B[aa]",
        "d": "BR[2k]WR[9d]HA[2];W[aa]",
        "e": "SZ[9]WR[9d];B[aa]",
    }
    for name, record in records.items():
        (tmp_path / f"{name}.sgf").write_text(f"(;{record})", encoding="utf-8")
    games, report = read(tmp_path, filters=filters)
    assert "".join(Path(game.source).stem for game in games) == kept
    assert report.skipped.total() == 5 - len(kept)


@pytest.mark.parametrize(
    "options", [{"min_rank": "strong"}, {"min_rank": 6}, {"size": 21}, {"min_moves": -1}]
)
def test_impossible_filters_are_refused(options):
    with pytest.raises(GonetError):
        Filters(**options)


def test_a_name_cannot_forge_a_line_of_the_log():
    assert str(Note("skipped", "棋\n\x1b[2J\udcff.sgf", "why")) == r"skipped: 棋\n\x1b[2J\udcff.sgf: why"


@pytest.mark.parametrize(("collection", "files"), [("kgs-test", 1757), ("fox-pro.zip", 9669)])
def test_real_collections_are_read(reference_data, collection, files):
    games, report = read(reference_data / "games" / collection)
    assert len(games) + report.skipped.total() == files
    assert len(games) - report.cut_short.total() >= 0.995 * files
