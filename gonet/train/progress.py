"""Where a training run stands, and the bar that shows it."""

import logging
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

log = logging.getLogger(__name__)

SMOOTHING_SAMPLES = 4000  # the bar's loss and accuracy are means over about this many
SECONDS_BEFORE_ESTIMATE = 3


@dataclass
class Progress:
    """All that a resumed run needs, beside its weights and the optimiser's state."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    history: list[dict[str, Any]] = field(default_factory=list)  # an entry for each report
    # Sums over the steps since the last report.
    loss: float = 0.0
    hits: float = 0.0
    best_loss: float | None = None  # on validation
    best_parameters: np.ndarray | None = None

    @property
    def last_report(self) -> dict[str, Any]:
        return self.history[-1] if self.history else {"step": 0, "progress": 0.0}


class Bar:
    """Shows the share of the budget that is spent, the loss, the accuracy and the speed."""

    def __init__(self, shown: bool, spent: float, positions: int, seconds: float) -> None:
        self._start = positions, seconds
        self._means: np.ndarray | None = None
        self._estimated = not shown
        self._bar = tqdm(
            total=1.0,
            initial=spent,
            disable=not shown,
            mininterval=0.4 if sys.stderr.isatty() else 20,  # a log file does not overwrite its lines
            miniters=0,
            smoothing=0,
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        )

    def update(
        self, spent: float, positions: int, seconds: float, loss: float, hits: float, samples: int
    ) -> None:
        means = np.array([loss, hits]) / samples
        weight = min(1, samples / min(SMOOTHING_SAMPLES, positions - self._start[0]))
        self._means = means if self._means is None else self._means + weight * (means - self._means)
        elapsed = max(seconds - self._start[1], 1e-3)
        speed = (positions - self._start[0]) / elapsed
        postfix = f"loss {self._means[0]:.3f}, accuracy {self._means[1]:.1%}, {speed:,.0f} positions/s"
        self._bar.set_postfix_str(postfix, refresh=False)
        self._bar.update(spent - self._bar.n)
        if not self._estimated and elapsed >= SECONDS_BEFORE_ESTIMATE and spent > self._bar.initial:
            self._estimated = True
            remaining = elapsed * (1 - spent) / (spent - self._bar.initial)
            self.say(f"Expected time: {duration(remaining)} more, at {speed:,.0f} positions a second")

    def say(self, message: str) -> None:
        with tqdm.external_write_mode(file=sys.stderr):
            log.info("%s", message)

    def close(self) -> None:
        self._bar.close()


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} seconds"
