"""How long to think, under the Go Text Protocol's main time and Canadian overtime."""

import math
from dataclasses import dataclass

LAG, SAFE_SHARE = 0.2, 0.9  # seconds lost on the way to the controller; of the rest, what a move may use
FEWEST_MOVES_LEFT = 30


@dataclass
class Clock:
    """One player's."""

    seconds: float = math.inf  # left, of the main time or of this overtime period
    period: float = 0.0
    period_stones: int = 0
    stones: int = 0  # still to play in this period, and 0 in main time

    @classmethod
    def of_settings(cls, main_time: int, period: int, period_stones: int) -> "Clock":
        is_unlimited = period > 0 and period_stones == 0
        return cls() if is_unlimited else cls(main_time, period, period_stones if period else 0)

    def allowance(self, empty_points: int) -> float:
        if self.stones:
            share = self.seconds / self.stones
        else:
            overtime = self.period / self.period_stones if self.period_stones else 0
            share = self.seconds / max(FEWEST_MOVES_LEFT, empty_points / 2) + overtime
        return max(0.0, SAFE_SHARE * share - LAG)

    def spend(self, seconds: float) -> None:
        """On one move. It keeps the time for controllers that never send `time_left`."""
        self.seconds -= seconds
        if self.period_stones and not self.stones and self.seconds <= 0:
            self.seconds, self.stones = self.seconds + self.period, self.period_stones
        if self.stones == 1:
            self.seconds, self.stones = self.period, self.period_stones
        elif self.stones:
            self.stones -= 1
