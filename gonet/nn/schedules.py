"""Schedules map the share of the budget that is spent, 0 to 1, to a factor on the learning rate."""

import math
from collections.abc import Callable
from typing import TypeAlias

Schedule: TypeAlias = Callable[[float], float]

WARM_UP = 0.03


def constant(progress: float) -> float:
    return 1.0


def linear(progress: float) -> float:
    """Up for the first 3 %, then straight down to 0."""
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def cosine(progress: float) -> float:
    """Up for the first 3 %, then down to 0 along half a cosine."""
    return progress / WARM_UP if progress < WARM_UP else math.sin(linear(progress) * math.pi / 2) ** 2


def halving(progress: float) -> float:
    """The paper's, which halved the rate every 80 million of its 340 million steps."""
    return 0.5 ** math.floor(progress * 340 / 80)


SCHEDULES: dict[str, Schedule] = {
    schedule.__name__: schedule for schedule in (linear, cosine, halving, constant)
}
