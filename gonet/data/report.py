"""What became of each record: used, cut short or skipped, and why."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TextIO

MAX_NOTES = 100_000  # kept in memory; the log has no limit


@dataclass(frozen=True)
class Note:
    """One game that was cut short or skipped."""

    verdict: Literal["cut short", "skipped"]
    source: str
    reason: str
    move: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        place = self.source if self.move is None else f"{self.source}, move {self.move}"
        return f"{self.verdict}: {printable(place)}: {self.reason}" + (
            f" ({self.detail})" if self.detail else ""
        )


@dataclass
class Report:
    """Games cut short are also counted as used. `str(report)` is the summary that `gonet prepare` prints."""

    used: int = 0
    positions: int = 0
    cut_short: Counter[str] = field(default_factory=Counter)  # by reason
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[Note] = field(default_factory=list, repr=False)
    log: TextIO | None = field(default=None, repr=False, compare=False)  # gets a line for each note

    def add(self, note: Note) -> None:
        (self.skipped if note.verdict == "skipped" else self.cut_short)[note.reason] += 1
        if len(self.notes) < MAX_NOTES:
            self.notes.append(note)
        if self.log:
            print(note, file=self.log)

    def __str__(self) -> str:
        lines = [f"Games used: {self.used:,} ({self.positions:,} positions)"]
        for title, reasons in (("Of those, cut short", self.cut_short), ("Skipped", self.skipped)):
            lines.append(f"{title}: {reasons.total():,}")
            lines += [f"{count:>9,}  {reason}" for reason, count in reasons.most_common()]
        return "\n".join(lines)


def printable(name: str) -> str:
    """A name in any script stays as it is, but cannot break a line or send codes to a terminal."""
    if name.isprintable():
        return name
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
