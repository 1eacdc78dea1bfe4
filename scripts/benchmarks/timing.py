"""Times contenders in turn, so that a machine's changing speed falls on all of them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gonet.backend import Backend

WARM_UPS = 5  # at most: a GPU's first calls compile, tune and record a graph
SECONDS_A_ROUND, SECONDS_TO_SETTLE = 0.4, 0.1


class Contender(NamedTuple):
    call: Callable[[], object]
    finish: Callable[[], object] = lambda: None  # waits for the device


@dataclass(frozen=True)
class Rate:
    """Items a second, in each round."""

    rounds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def __str__(self) -> str:
        spread = (max(self.rounds) - min(self.rounds)) / 2 / self.median
        return f"{self.median:,.{max(0, 2 - int(np.log10(self.median)))}f} ± {spread:.0%}"


def race(
    contenders: Mapping[str, Contender], items: int, rounds: int, on_gpu: bool = False
) -> dict[str, Rate]:
    """Each call does `items` items of work."""
    calls = {}
    for name, contender in contenders.items():
        for _ in range(WARM_UPS):
            if (took := seconds(contender, 1)) > SECONDS_A_ROUND and not on_gpu:
                break
        calls[name] = max(1, round(SECONDS_A_ROUND / took))
    rates = {name: Rate([]) for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            time.sleep(SECONDS_TO_SETTLE)  # the last one's idle threads spin for a while
            rates[name].rounds.append(items * calls[name] / seconds(contender, calls[name]))
    return rates


def seconds(contender: Contender, calls: int) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        contender.call()
    contender.finish()
    return time.perf_counter() - started


def cpu_limit(backend: Backend) -> float:
    """FLOP/s of one large float32 product, on every core."""
    side = 2048
    left, right, out = np.ones((3, side, side), np.float32)
    product = Contender(lambda: backend.matmul(left, right, out, backend.threads))
    with backend.many_passes():
        return max(race({"": product}, 2 * side**3, rounds=3)[""].rounds)
