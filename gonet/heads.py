"""What a Go network's outputs mean, and the loss over several heads."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.layer import Shape
from gonet.nn.losses import Loss, SoftmaxCrossEntropy, SquaredError, checked_labels, log_softmax

TASKS = ("policy", "value", "both")
NO_REPLY = -1
VALUE_WEIGHT, REPLY_WEIGHT = 0.5, 0.15


class Heads(NamedTuple):
    """In order, and where present: a score for each move, one for each reply to it, and the value."""

    points: int
    policy: bool
    reply: bool
    value: bool

    @classmethod
    def of(cls, input_shape: Shape, output_shape: Shape) -> "Heads":
        """Raises GonetError for a network that is not for Go."""
        if len(input_shape) != 3:
            raise GonetError("the network takes vectors, not boards: use one that was made for Go")
        points = input_shape[1] * input_shape[2]
        policies, values = divmod(output_shape[0], points)
        if len(output_shape) != 1 or policies > 2 or values > 1:
            raise GonetError(
                f"the network's output is {output_shape}: Go needs ({points},) for moves, (1,) for a value, "
                f"or ({points + 1},) for both"
            )
        return cls(points, policies > 0, policies > 1, values > 0)

    @property
    def task(self) -> str:
        return "both" if self.policy and self.value else "policy" if self.policy else "value"

    @property
    def are_several(self) -> bool:
        return self.policy + self.reply + self.value > 1

    def loss(self, value_weight: float = VALUE_WEIGHT, reply_weight: float = REPLY_WEIGHT) -> Loss:
        if self.are_several:
            return HeadsLoss(self, value_weight, reply_weight)
        return SoftmaxCrossEntropy() if self.policy else SquaredError()


@dataclass(frozen=True)
class HeadsLoss(Loss):
    """Targets are ints (N, 3): the move, the reply or -1, and the outcome as +1, -1, or 0 for none."""

    heads: Heads
    value_weight: float
    reply_weight: float

    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        points, policies, dy = self.heads.points, 1 + self.heads.reply, xp.empty_like(y)
        # (N, policies, points). The move and its reply share every kernel.
        log_probabilities = log_softmax(xp, y[:, : policies * points].reshape(len(y), policies, points))
        labels = targets[:, :policies, None]
        wanted = xp.arange(points) == labels
        weights = (labels != NO_REPLY) * (1 + (self.reply_weight - 1) * xp.arange(policies, dtype=y.dtype))[
            :, None
        ]
        losses = -(log_probabilities * wanted * weights).sum(axis=(1, 2))
        dy[:, : policies * points] = ((xp.exp(log_probabilities) - wanted) * weights).reshape(len(y), -1)
        if self.heads.value:
            outcomes = targets[:, 2].astype(y.dtype)
            error = (y[:, -1] - outcomes) * (outcomes * outcomes)
            losses += self.value_weight * error * error
            dy[:, -1] = 2 * self.value_weight * error
        return losses, dy

    def hits(self, xp: Any, y: Array, targets: Array) -> Array:
        return y[:, : self.heads.points].argmax(axis=1) == targets[:, 0]

    def checked_targets(self, targets: ArrayLike, shape: Shape) -> np.ndarray:
        targets = np.asarray(targets)
        if targets.shape[1:] != (3,) or not np.isin(targets[:, 2], (-1, 0, 1)).all():
            raise GonetError(
                "several heads need targets of (N, 3): move, reply or -1, and outcome +1, -1 or 0"
            )
        for labels in (targets[:, 0], np.where(targets[:, 1] == NO_REPLY, 0, targets[:, 1])):
            checked_labels(labels, (self.heads.points,))
        return targets

    def target_type(self, floats: np.dtype) -> np.dtype:
        return np.dtype(np.int32)


def move_log_probabilities(
    scores: np.ndarray, destinations: np.ndarray, legal: np.ndarray | None
) -> np.ndarray:
    """The mean prediction (N, points), from scores (symmetries, N, points) for boards whose points moved to
    `destinations` (symmetries, N or 1, points). Where no move is legal, all are -inf."""
    scores = np.take_along_axis(scores, destinations, axis=2)
    if legal is not None:
        scores = np.where(legal | ~legal.any(axis=1, keepdims=True), scores, -np.inf)
    each = log_softmax(np, scores)
    mean = each[0] if len(each) == 1 else np.logaddexp.reduce(each, axis=0) - np.log(len(each))
    return mean if legal is None else np.where(legal, mean, -np.inf)
