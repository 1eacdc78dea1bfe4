"""From a stream of SGF bytes to each game's main line of properties. sgfmill does the tokenising."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO

from sgfmill import sgf_grammar

from gonet.go.game import Fault

MAX_GAME_BYTES = 8 << 20  # with its variations and comments
MAX_GAME_MARKS = 500_000  # brackets and semicolons, which also bounds the nesting of variations
READ_BYTES = 1 << 16

TOO_LARGE = Fault(f"over {MAX_GAME_BYTES >> 20} MB with no new game (the rest of the file is not read)")
TOO_MANY_NODES = Fault(f"over {MAX_GAME_MARKS:,} nodes, variations and values in one game")
NOT_SGF = Fault("no SGF game in the file (empty, a failed download, or saved as UTF-16 instead of UTF-8)")
STRAY_VARIATION = Fault("moves that belong to no game (unbalanced brackets)")

# The name under which a run of plain moves reaches the reader, as b"BpdWdp...".
MOVE_RUN = "GONETMOVERUN"

# Only a game's first node holds these properties. FF[3] allows lower-case letters in their names.
_ROOT_PROPERTY = rb"(?:G[a-z]*M|F[a-z]*F|S[a-z]*Z|C[a-z]*A)[a-z]*\s*\[[\w\s:.-]{1,40}\]"
_ANY_PROPERTY = rb"[A-Za-z]{0,64}+\s*+\[[^\\\]]{0,300}+(?:\\.[^\\\]]{0,300}+){0,4}+\]\s*+"
_ROOT_NODE = re.compile(rb"\(\s*+;\s*+(?:%s){0,40}?%s" % (_ANY_PROPERTY, _ROOT_PROPERTY), re.DOTALL)
_ROOT_NODE_BYTES = 1 << 16  # how far back to look for a first node that a read cut in two
_CHARSET = re.compile(rb"(?<![A-Za-z])C[a-z]*A[a-z]{0,8}\s*\[\s*([\w:.-]{1,40})\s*\]")
_TREE_START = re.compile(rb"\(\s*+;")
_BARE_ROOT = re.compile(rb"(?<![A-Za-z])(?:[A-Z]{2}\[[^\[\]]{0,400}+\]\s*+){0,40}?" + _ROOT_PROPERTY)
_MOVE_NODE = re.compile(rb";\s*+(?:[BW]\[[a-z]{2}\]|%s)" % MOVE_RUN.encode())

# The last byte of damaged or mislabelled text can swallow the closing bracket, as the second half of a
# character or by escaping it, and with it the next property or move. A space before the bracket prevents
# both. A next "property" whose own bracket is escaped is only a quotation in a comment.
_TEXT_BEFORE_PROPERTY = re.compile(rb"[\x80-\xff]\\?(?=\][\s;()]*+[A-Z]{1,2}\[(?![^\]\x80-\xff]{0,40}\\\]))")
# A bracket that is followed by another, with no SGF between them, is text that its writer did not escape.
_BRACKET_IN_TEXT = re.compile(rb"\](?<!\\\])(?=[^\[\];()]*+\])")
# Most of a record is nodes of one move. Joining them into one value spares the tokeniser three tokens a
# move. A bracket after a letter is never escaped, so what follows one cannot be inside a comment.
_PLAIN_MOVES = re.compile(rb"\](?<=[a-z]\])((?:\s*+;[BW]\[[a-z]{2}\])+)(?=\s*+[;()])")

Property = tuple[str, list[bytes]]  # values are UTF-8, with their escapes still in


@dataclass
class MainLine:
    nodes: list[list[Property]] = field(default_factory=list)
    is_whole: bool = False  # false if the text ends, or stops being SGF, before the line does


def main_lines(stream: IO[bytes]) -> Iterator[MainLine | Fault]:
    """Each game of a file or collection, or why it cannot be read. Holds one game in memory at a time."""
    found = False
    for record in _split_at_roots(stream):
        for line in [record] if isinstance(record, Fault) else _read_trees(_to_utf8(record)):
            found = True
            yield line
    if not found:
        yield NOT_SGF


def simple_text(value: bytes) -> str:
    return sgf_grammar.simpletext_value(value).decode(errors="replace").strip()


def _split_at_roots(stream: IO[bytes]) -> Iterator[bytes | Fault]:
    """Cut before each first node, so that a game has its own charset and cannot damage the next one."""
    pending, searched = b"", 1
    while chunk := stream.read(max(READ_BYTES, len(pending))):
        pending += chunk
        start = 0
        for root in _ROOT_NODE.finditer(pending, searched):
            yield pending[start : root.start()]
            start = root.start()
        pending = pending[start:]
        searched = max(1, len(pending) - _ROOT_NODE_BYTES)
        if len(pending) > MAX_GAME_BYTES:
            yield TOO_LARGE
            return
    yield pending


@lru_cache(maxsize=64)
def _codec(charset: str) -> str:
    """The charset, if Python knows it and it writes SGF's punctuation as ASCII does, or else UTF-8."""
    probe = r"(;B[aa]C[\n\u0041+-~])"
    try:
        return charset if probe.encode().decode(charset, "replace") == probe else "utf-8"
    except (LookupError, ValueError):
        return "utf-8"


def _to_utf8(record: bytes) -> bytes:
    if record.isascii() and b"\x1b" not in record:  # the ISO 2022 charsets shift with an escape byte
        return record
    charset = _CHARSET.search(record)
    codec = _codec(charset[1].decode()) if charset else "utf-8"
    return _TEXT_BEFORE_PROPERTY.sub(rb"\g<0> ", record).decode(codec, "replace").encode()


def _join_moves(run: re.Match[bytes]) -> bytes:
    return b"];%s[%s]" % (MOVE_RUN.encode(), run[1].translate(None, b";[] \t\r\n\f\v"))


def _read_trees(text: bytes) -> Iterator[MainLine | Fault]:
    """The games in one cut of a file. There are several only if the later ones lack GM, FF, SZ and CA."""
    if len(text) > MAX_GAME_MARKS and sum(map(text.count, b"[;()")) > MAX_GAME_MARKS:
        yield TOO_MANY_NODES
        return
    text = _BRACKET_IN_TEXT.sub(b"?", _PLAIN_MOVES.sub(_join_moves, text))
    end, may_open_with_move, was_mended = 0, True, False
    while True:
        tree = _TREE_START.search(text, end)
        start = tree.start() if tree else len(text)
        if not was_mended and (bare_root := _BARE_ROOT.search(text, end, start)):  # it lost its "(" or ";"
            text, start, was_mended = b"(;" + text[bare_root.start() :], 0, True
        elif _MOVE_NODE.search(text, end, start):
            yield STRAY_VARIATION
            return
        elif not tree:
            return
        tokens, end = sgf_grammar.tokenise(text, start)
        line = _main_line(tokens)
        opening = {name for name, _ in line.nodes[0]}
        if opening & {"B", "W"} and not may_open_with_move and not opening & {"GM", "FF", "SZ", "PB", "PW"}:
            yield STRAY_VARIATION
            return
        is_closed = tokens.count(("D", b"(")) == tokens.count(("D", b")"))
        if is_closed and _MOVE_NODE.match(text[end : end + 100].lstrip()):
            line.is_whole = is_closed = False  # a stray ")" closed it early
        yield line
        if not is_closed:  # whatever trees follow are this game's variations
            return
        may_open_with_move &= bool(opening & {"B", "W"})


def _main_line(tokens: list[tuple[str, bytes]]) -> MainLine:
    """The main line takes the first child at each fork, so it is all that precedes the first ")"."""
    line = MainLine()
    values: list[bytes] | None = None
    previous = ("D", b"")
    for token in tokens:
        kind, content = token
        if kind == "V" and values is not None:
            values.append(content)
        elif kind == "V" or previous[0] == "I" or (kind == "I" and previous == ("D", b"(")):
            break
        elif kind == "I":
            values = []
            line.nodes[-1].append((content.decode(), values))
        elif content == b")":
            line.is_whole = True
            break
        else:
            values = None
            if content == b";":
                line.nodes.append([])
        previous = token
    return line
