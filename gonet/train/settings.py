"""The settings of a named run, their defaults, and what may change when it is resumed."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from gonet.architectures import SIZES, default_size
from gonet.data.filters import Filters
from gonet.errors import GonetError
from gonet.heads import REPLY_WEIGHT, TASKS, VALUE_WEIGHT
from gonet.nn import SGD, AdamW, Muon, Optimizer
from gonet.nn.schedules import SCHEDULES
from gonet.train.budget import Budget

OPTIMIZERS: dict[str, type[SGD | AdamW]] = {"muon": Muon, "adamw": AdamW, "sgd": SGD}
# For a net with a policy head, and for a value net. AdamW's suit 48 filters; a wider trunk wants less.
LEARNING_RATES = {"muon": (0.025, 0.01), "adamw": (0.003, 0.002), "sgd": (0.02, 0.01)}
REFERENCE_FILTERS = 48
HIDDEN_HISTORY = 0.04
STARTER_MINUTES = 1


@dataclass(frozen=True)
class Settings:
    """None means "not given": a new run takes a default, and a resumed one its recorded value."""

    task: str
    paths: list[str] | None = None
    net: str | None = None
    filters: int | None = None
    layers: int | None = None
    init: str | None = None
    optimizer: str | None = None
    lr: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    clip: float | None = None
    schedule: str | None = None
    value_weight: float | None = None
    reply_weight: float | None = None
    hide_history: float | None = None
    batch: int | None = None
    seed: int | None = None
    validation: float | None = None
    epochs: float | None = None
    positions: int | None = None
    minutes: float | None = None
    min_rank: str | None = None
    no_handicap: bool | None = None
    size: int | None = None
    min_moves: int | None = None
    data: str | None = None  # the data set's fingerprint

    def __post_init__(self) -> None:
        choices = {"task": TASKS, "net": SIZES, "optimizer": OPTIMIZERS, "schedule": SCHEDULES}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise GonetError(f"{value!r} is no {name}: choose from {', '.join(allowed)}")
        for name, least in {"filters": 1, "layers": 1, "batch": 1, "seed": 0}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise GonetError(f"--{name} is {value}: it must be {least} or more")
        if self.validation is not None and not 0 <= self.validation < 1:
            raise GonetError(
                f"--validation is {self.validation}: give a fraction below 1, such as 0.05, or 0 for none"
            )
        for name, most in {"value_weight": math.inf, "reply_weight": math.inf, "hide_history": 1}.items():
            if (value := getattr(self, name)) is not None and not 0 <= value < most:
                raise GonetError(f"--{name.replace('_', '-')} is {value}: it must be from 0 to below {most}")
        if self.net not in (None, "resnet") and (self.task == "both" or self.reply_weight):
            raise GonetError(f"the {self.net} net has one head, and this needs more: choose --net resnet")
        if self.init and (self.net or self.filters or self.layers):
            raise GonetError(
                "--init takes the model's own architecture: leave out --net, --filters and --layers"
            )

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def with_defaults(self, on_gpu: bool) -> "Settings":
        net = self.net or ("alphago" if on_gpu and self.task != "both" else "resnet")
        is_plain = net != "resnet" and not self.init
        optimizer = self.optimizer or ("adamw" if is_plain else "muon")
        defaults: dict[str, Any] = asdict(Filters()) | {
            "paths": [],
            "optimizer": optimizer,
            "lr": LEARNING_RATES[optimizer][self.task == "value"],
            "momentum": 0.9,
            "weight_decay": 0.03 if optimizer == "muon" else 0.0,
            "schedule": "linear",
            "value_weight": VALUE_WEIGHT,
            "reply_weight": 0.0 if is_plain else REPLY_WEIGHT,
            "hide_history": 0.0 if is_plain else HIDDEN_HISTORY,
            "batch": 256 if on_gpu else 128 if optimizer == "muon" else 64,
            "seed": 0,
            "validation": 0.05,
        }
        if self.init:
            defaults["lr"] /= 10  # a full rate would undo what the model has learned
        else:
            defaults |= {"net": net, **default_size(net, self.task, on_gpu)._asdict()}
            if optimizer == "adamw":
                narrowness = min(1, REFERENCE_FILTERS / (self.filters or defaults["filters"]))
                defaults["lr"] = float(f"{defaults['lr'] * narrowness:.3g}")
        if optimizer == "sgd":
            defaults["clip"] = 5.0  # a deep plain net's first gradients can be a hundred times its later ones
        if self.budget() == Budget():
            defaults |= {"epochs": 1.0, "minutes": None if self.paths else STARTER_MINUTES}
        return Settings(**defaults | self.given())

    def resuming(self, recorded: "Settings") -> "Settings":
        """The recorded settings. The data may have moved, as its fingerprint vouches for it."""
        for name, value in self.given().items():
            if name != "paths" and value != getattr(recorded, name):
                option = "the task" if name == "task" else "--" + name.replace("_", "-")
                was = "not set" if getattr(recorded, name) is None else getattr(recorded, name)
                raise GonetError(
                    f"cannot resume: {option} was {was}, and is now {value}; leave it out, or start a new run"
                )
        return replace(recorded, paths=self.paths or recorded.paths)

    def budget(self) -> Budget:
        return Budget(self.epochs, self.positions, self.minutes)

    def game_filters(self) -> Filters:
        return Filters(**self._given_among(Filters))

    def build_optimizer(self) -> Optimizer:
        kind = OPTIMIZERS[self.optimizer or "muon"]
        return kind(**self._given_among(kind))

    def _given_among(self, kind: type) -> dict[str, Any]:
        names = {field.name for field in fields(kind)}
        return {name: value for name, value in self.given().items() if name in names}
