"""How long to train."""

import math
from dataclasses import asdict, dataclass

from gonet.errors import GonetError


@dataclass(frozen=True)
class Budget:
    """Training ends when the first of these runs out. With none given, it lasts one epoch."""

    epochs: float | None = None
    positions: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        for name, amount in asdict(self).items():
            if amount is not None and not 0 < amount < math.inf:
                raise GonetError(f"the budget is {amount} {name}: it must be above 0")

    def __str__(self) -> str:
        amounts = [f"{n:,.12g} {name[:-1] if n == 1 else name}" for name, n in asdict(self).items() if n]
        return " or ".join(amounts or ["1 epoch"]) + ", whichever ends first" * (len(amounts) > 1)

    def steps(self, epoch: int, batch: int) -> int | None:
        """None when only time limits them."""
        epochs = self.epochs if self.epochs or self.positions or self.minutes else 1
        limits = [limit for limit in (self.positions, epochs and epochs * epoch) if limit]
        return math.ceil(min(limits) / batch) if limits else None

    def spent(self, steps: float, seconds: float, epoch: int, batch: int) -> float:
        """From 0 to 1."""
        by_steps = steps / (self.steps(epoch, batch) or math.inf)
        return min(1.0, max(by_steps, seconds / 60 / (self.minutes or math.inf)))
