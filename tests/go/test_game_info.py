import pytest

from gonet.go.game_info import parse_komi, parse_rank, parse_result

ON_THE_BOARD = {
    "B": "B+R|B+Resign|b+res.|B+|B+0.5|B + 12,5|B+3.5 points|Black+R|Black wins|Black won by 2.5 points|B2.5"
    "|White resigns|White lost by resignation"
    "|黑中盘胜|黑胜3又3/4子|黒中押し勝ち|黒半目勝ち|흑 불계승|白中盘负|Ｂ＋Ｒ",  # noqa: RUF001
    "W": "W+R|w+2,5|White wins by resignation|白胜|白1目半勝|백 6.5집승|Black resigned",
}
OFF_THE_BOARD = {
    "B": "B+T|B+Time|B+F|B+Forfeit|B+Offline|B+Disconnect|B+Illegal|Black wins on time|White lost on time"
    "|White forfeits|黑超时胜|白超时负|黒時間切れ勝ち|黒反則勝ち|흑 시간승",
    "W": "W+Time|W+T 3.5|白断线胜|백 기권승",
}
NO_WINNER = (
    "|?|0|Draw|Jigo|Void|Unfinished|B+0|W+0.0|Both lost|Won|Black|和棋|持碁|무승부|黑白无胜负|B+R or W+R?"
)


@pytest.mark.parametrize(("table", "is_label"), [(ON_THE_BOARD, True), (OFF_THE_BOARD, False)])
def test_results_with_a_winner(table, is_label):
    expected = {text: (winner, is_label) for winner, texts in table.items() for text in texts.split("|")}
    assert {text: parse_result(text) for text in expected} == expected


def test_results_without_a_winner_give_no_label():
    *unknown, doubtful = NO_WINNER.split("|")
    assert [text for text in unknown if parse_result(text) != (None, False)] == []
    assert not parse_result(doubtful)[1]


@pytest.mark.parametrize(
    ("arguments", "komi"),
    [
        (("6.50",), 6.5),
        (("6,5",), 6.5),
        ((".5",), 0.5),
        (("0",), 0),
        (("-100.00",), -100),
        (("6目半",), 6.5),
        (("50",), 50),
        (("50", "Japanese", "foxwq"), 0.5),
        (("375", "Chinese"), 7.5),
        (("350", "Chinese"), 7),
        (("750", "Chinese"), 7.5),
        (("450", "Japanese"), 4.5),
        (("3.75",), 7.5),
        (("",), None),
        (("nan",), None),
        (("9999.5",), None),
    ],
)
def test_komi(arguments, komi):
    assert parse_komi(*arguments) == komi


def test_ranks_are_ordered_across_spellings():
    ladder = ["30k", "18级|18k?|18 kyu", "1k|1級|1급", "1d|初段|1 Dan", "6d|6D*|6-dan|6단", "9d|9段|九段"]
    ladder += ["1p|P1段|1 dan pro", "9p|P9段|职业九段"]
    numbers = [{parse_rank(text) for text in rung.split("|")} for rung in ladder]
    assert numbers == [{-29}, {-17}, {0}, {1}, {6}, {9}, {10}, {18}]
    assert {parse_rank(text) for text in ("", "?", "NR", "0k", "7", "2700", "99d")} == {None}
