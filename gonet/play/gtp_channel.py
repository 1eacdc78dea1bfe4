"""The framing of the Go Text Protocol, version 2: lines in, responses out, and text streamed meanwhile."""

import inspect
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from queue import SimpleQueue
from typing import TextIO

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ufeff]")


class Failure(Exception):
    """Its message is the response."""


class Channel:
    """A thread reads ahead, so that a command that streams can tell when the next one has come."""

    def __init__(self, lines: Iterable[bytes], output: TextIO) -> None:
        self._output = output
        self._waiting: SimpleQueue[list[str] | None] = SimpleQueue()
        self._number = ""
        self._has_streamed = False
        threading.Thread(target=self._read, args=(lines,), daemon=True).start()

    def serve(self, commands: Mapping[str, Callable[..., str | None]]) -> None:
        """Until `quit` or the end of the input. Each command takes its arguments as strings."""
        while (words := self._waiting.get()) is not None:
            self._number = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
            self._has_streamed = False
            name, *arguments = words or [""]
            try:
                sign, text = "=", _call(commands.get(name), arguments) or ""
            except Failure as failure:
                sign, text = "?", str(failure)
            if self._has_streamed:
                self._write(f"{text}\n\n" if text else "\n")
            else:
                self._write(f"{sign}{self._number} {text}\n\n")
            if name == "quit" and sign == "=":
                return

    def is_interrupted(self) -> bool:
        return not self._waiting.empty()

    def stream(self, line: str = "") -> None:
        """Begins a successful response at once, and adds a line to it."""
        self._write(f"={self._number} \n" * (not self._has_streamed) + (f"{line}\n" if line else ""))
        self._has_streamed = True

    def _read(self, lines: Iterable[bytes]) -> None:
        try:
            for line in lines:
                text = CONTROL_CHARACTERS.sub("", line.decode(errors="surrogateescape"))
                if words := text.partition("#")[0].split():
                    self._waiting.put(words)
        finally:
            self._waiting.put(None)

    def _write(self, text: str) -> None:
        self._output.write(text)
        self._output.flush()


def _call(command: Callable[..., str | None] | None, arguments: list[str]) -> str | None:
    if command is None:
        raise Failure("unknown command")
    try:
        inspect.signature(command).bind(*arguments)
    except TypeError:
        raise Failure("syntax error") from None
    return command(*arguments)
