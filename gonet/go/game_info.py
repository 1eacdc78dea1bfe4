"""Results, komi and ranks, in the spellings of servers and of people."""

import re
import unicodedata
from functools import lru_cache

_COLOUR = r"(?P<colour>black|white|b|w|[黑黒白흑백])[方棋番]?"
_SCORE = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_WIN = re.compile(rf"{_COLOUR}(?:\s*\+|\s+(?:wins?|won)\b|\s*(?={_SCORE}$))(?P<manner>.*)")
_EASTERN_WIN = re.compile(rf"{_COLOUR}(?P<manner>[^黑黒白흑백]*[胜勝승][^黑黒白흑백]*)")
_LOSS = re.compile(
    rf"{_COLOUR}\s*(?:loses|lost|(?=resign|forfeit|.*[负負败敗패]け?$|认输|投了))(?P<manner>.*)"
)
_DRAW = re.compile(r"^\s*0+(?:[.,]0*)?$|[无無][胜勝]|무승부")  # "B+0" is how some programs write one
# The ways to win that say something about the position. Any other (time, forfeit, offline...) does not.
_ON_THE_BOARD = re.compile(
    rf"(?:[\s!.()/+]|by|r(?:es(?:ign(?:ation|ed|s)?)?)?|{_SCORE}|points?|pts?|moku|score"
    r"|中[盘盤]|中押し?|认输|投了|불계|[胜勝승负負败敗패ちけ目子点又半집반분之分一二三四五六七八九十])*+"
)

_RANK = re.compile(
    r"(?P<pro>p|pro|职业|職業|프로)?\s*(?P<number>\d{1,2})[\s-]*(?P<unit>[a-z段级級단급]+)(?P<rest>.*)"
)
_NUMERALS = str.maketrans("初一二三四五六七八九초", "11234567891")
_KYU, _DAN, _PRO = ("k", "kyu", "级", "級", "급"), ("d", "dan", "段", "단"), ("p", "pro")
STRONGEST_AMATEUR = 9


def _plain(text: str) -> str:
    """Lower case, with full-width letters and digits as ASCII. No real value is longer than the cut."""
    return unicodedata.normalize("NFKC", text[:200]).strip().lower()


@lru_cache(maxsize=1024)
def parse_result(text: str) -> tuple[str | None, bool]:
    """The winner ("B", "W" or None), and whether the win was by resignation or on points."""
    text = _plain(text)
    win = _WIN.fullmatch(text) or _EASTERN_WIN.fullmatch(text)
    if not (match := win or _LOSS.fullmatch(text)):
        return None, False
    if _DRAW.search(match["manner"]):
        return None, False
    names_black = match["colour"] in ("black", "b", "黑", "黒", "흑")
    return "B" if names_black == bool(win) else "W", bool(_ON_THE_BOARD.fullmatch(match["manner"]))


def parse_komi(text: str, rules: str = "", application: str = "") -> float | None:
    """Komi in points, or None if it is absent or unreadable."""
    text = _plain(text).replace("\N{MINUS SIGN}", "-")
    match = re.fullmatch(r"([+-]?(?:\d{1,4}(?:[.,]\d*)?|[.,]\d+))\s*(?:points?|pts?|目|집)?(半|반)?", text)
    if not match:
        return None
    komi = float(match[1].replace(",", ".")) + (0.5 if match[2] else 0)
    is_whole_number = match[1].lstrip("+-").isdecimal()
    if is_whole_number and komi % 25 == 0 and (abs(komi) > 100 or "foxwq" in application):
        komi /= 100  # Fox writes hundredths
        if _plain(rules) == "chinese" and 2 < abs(komi) < 5:
            return 2 * komi  # of stones, each worth two points
    if komi % 0.5 == 0.25:  # quarters only arise when counting in stones
        return 2 * komi
    return komi if abs(komi) <= 361 else None


@lru_cache(maxsize=1024)
def parse_rank(text: str) -> int | None:
    """A number that orders ranks: 1 kyu is 0, 1 dan is 1, 9 dan is 9 and professionals are 10 to 18."""
    match = _RANK.fullmatch(_plain(text).translate(_NUMERALS))
    if not match:
        return None
    number, unit = int(match["number"]), match["unit"]
    if unit in _KYU and number >= 1:
        return 1 - number
    if unit in _DAN + _PRO and 1 <= number <= 10:
        is_professional = match["pro"] or unit in _PRO or match["rest"].strip(" ()").startswith("pro")
        return min(number, 9) + (STRONGEST_AMATEUR if is_professional else 0)
    return None
