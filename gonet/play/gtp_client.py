"""Another program that plays Go, run as a child and spoken to in the Go Text Protocol."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO

from gonet.errors import GonetError
from gonet.go.board import move_named
from gonet.go.history import History, Turn
from gonet.play.player import RESIGN, Choice

LONGEST_LINE = 1 << 16
SECONDS_TO_QUIT = 1.0


class ProgramFailure(GonetError):
    """It hung, crashed, or gave an answer that cannot be right."""


class Program:
    """`command` is split as a shell would, but no shell runs. After a failure, the next use restarts it."""

    def __init__(self, command: str, timeout: float = 120.0) -> None:
        if not 0 < timeout < threading.TIMEOUT_MAX:
            raise GonetError(f"the timeout is {timeout}: give a number of seconds above 0")
        self.command, self.timeout = command, timeout
        self.name = command
        self._process: subprocess.Popen[bytes] | None = None
        self._told: tuple[int, float, list[Turn]] | None = None  # the size, komi and turns that it knows
        self.name = " ".join(f"{self.ask('name')} {self.ask('version')}".split())

    def choose(self, history: History) -> Choice:
        colour, turns = history.board.to_move, self._catch_up(history)
        answer = self.ask(f"genmove {colour}")
        if answer.lower() == RESIGN:
            self._told = None
            return RESIGN
        try:
            history.board.copy().play(move := move_named(answer, history.board.size))
        except GonetError as error:
            raise self._failure(f"made a bad move: {str(error).rpartition(':')[0]}") from None
        turns.append((colour, move))
        return move

    def can_count(self) -> bool:
        return self.ask("known_command final_score").lower() == "true"

    def final_score(self, history: History) -> str:
        self._catch_up(history)
        return self.ask("final_score")

    def ask(self, command: str) -> str:
        """The text of a successful response. Raises ProgramFailure."""
        process, deadline = self._process or self._start(), time.monotonic() + self.timeout
        assert process.stdin
        with suppress(OSError):  # reading tells of a crash
            process.stdin.write(f"{command}\n".encode())
            process.stdin.flush()
        lines: list[str] = []
        while not lines or lines[-1]:
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise Empty
                line = self._lines.get(timeout=left)
            except Empty:
                raise self._failure(f"gave no answer to {command!r} within {self.timeout:g} s") from None
            if line is None:
                raise self._failure(f"exited without an answer to {command!r}")
            if lines or line.startswith(("=", "?")):  # anything before that is a banner
                lines.append(line)
        text = "\n".join(lines)[1:].strip()
        if lines[0].startswith("?"):
            raise self._failure(f"refused {command!r}: {text[:200]!r}")
        return text

    def close(self) -> None:
        if not (process := self._process):
            return
        self._process = self._told = None
        with suppress(OSError, subprocess.TimeoutExpired):
            assert process.stdin
            with process.stdin as commands:
                commands.write(b"quit\n")
            process.wait(SECONDS_TO_QUIT)
        if sys.platform != "win32":
            with suppress(OSError):  # with its children, as it may be a wrapper script
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()

    def _start(self) -> "subprocess.Popen[bytes]":
        try:
            arguments = self.command if sys.platform == "win32" else shlex.split(self.command) or [""]
            self._process = subprocess.Popen(
                arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ProgramFailure(
                f"cannot run {self.command!r} ({cause}): give a model, or a GTP program's command line"
            ) from None
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        threading.Thread(target=_read, args=(self._process.stdout, self._lines), daemon=True).start()
        return self._process

    def _catch_up(self, history: History) -> list[Turn]:
        """Tells it the turns that it has not seen, and returns the list of those that it knows."""
        board, told = history.board, self._told
        if not told or told != (board.size, history.komi, history.turns[: len(told[2])]):
            for command in (f"boardsize {board.size}", "clear_board", f"komi {history.komi:g}"):
                self.ask(command)
            self._told = told = board.size, history.komi, []
        for colour, move in history.turns[len(told[2]) :]:
            self.ask(f"play {colour} {board.name_of(move)}")
            told[2].append((colour, move))
        return told[2]

    def _failure(self, what: str) -> ProgramFailure:
        self.close()
        return ProgramFailure(f"{self.name} {what}")


def _read(stream: IO[bytes], lines: SimpleQueue[str | None]) -> None:
    with stream:
        while line := stream.readline(LONGEST_LINE):
            lines.put(line.decode(errors="replace").strip())
    lines.put(None)
