"""Losses. A network ends in scores (logits), and the softmax belongs to its loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.activations import sigmoid
from gonet.nn.layer import Shape, channels_last


@dataclass(frozen=True)
class Loss(ABC):
    """Like a layer, a loss sees channels last, and must not copy to the host or branch on data."""

    @abstractmethod
    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        """Each sample's loss, (N,), and its gradient with respect to `y`."""

    def hits(self, xp: Any, y: Array, targets: Array) -> Array:
        """(N,): whether each sample counts as right. By default, whether all its signs are."""
        return (y * targets > 0).reshape(len(y), -1).all(axis=1)

    def checked_targets(self, targets: ArrayLike, shape: Shape) -> np.ndarray:
        """A user's targets for outputs of `shape`, as `measure` takes them. Raises GonetError."""
        targets = np.atleast_1d(targets)
        if targets.shape[1:] != shape and not (targets.ndim == 1 and shape == (1,)):
            raise GonetError(
                f"the targets are {targets.shape}, but each sample's output is {shape}: reshape them"
            )
        if targets.dtype.kind not in "biuf" or not np.isfinite(targets).all():
            raise GonetError("the targets are not all finite numbers: remove those samples")
        return np.moveaxis(targets.reshape(-1, *shape), 1, -1).reshape(-1, *channels_last(shape))

    def target_type(self, floats: np.dtype) -> np.dtype:
        """The type in which targets go to a device that computes in `floats`."""
        return floats


def log_softmax(xp: Any, scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def checked_labels(targets: ArrayLike, shape: Shape) -> np.ndarray:
    """Class numbers, (N,), known to be in range: a GPU would wrap a bad index without a word."""
    labels = np.asarray(targets)
    if len(shape) != 1:
        raise GonetError(f"labels need one score a class, but the output is {shape}: end with Flatten()")
    if labels.ndim != 1 or labels.dtype.kind not in "biu":
        raise GonetError(f"the labels are {labels.dtype} {labels.shape}: give one whole number a sample")
    if len(labels) and not 0 <= labels.min() <= labels.max() < shape[0]:
        row = int(np.argmax((labels < 0) | (labels >= shape[0])))
        raise GonetError(f"label {labels[row]} of sample {row} is out of range: use 0 to {shape[0] - 1}")
    return labels


@dataclass(frozen=True)
class SoftmaxCrossEntropy(Loss):
    """-log softmax(y)[label]."""

    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        log_probabilities = log_softmax(xp, y)
        wanted = xp.arange(y.shape[1]) == targets[:, None]
        return -(log_probabilities * wanted).sum(axis=1), xp.exp(log_probabilities) - wanted

    def hits(self, xp: Any, y: Array, targets: Array) -> Array:
        return y.argmax(axis=1) == targets

    def checked_targets(self, targets: ArrayLike, shape: Shape) -> np.ndarray:
        return checked_labels(targets, shape)

    def target_type(self, floats: np.dtype) -> np.dtype:
        return np.dtype(np.int32)


@dataclass(frozen=True)
class SquaredError(Loss):
    """The sum of (y - target)^2 over a sample's outputs. On targets of +1 and -1, answering 0 scores 1."""

    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        error = y - targets
        return (error * error).reshape(len(y), -1).sum(axis=1), 2 * error


@dataclass(frozen=True)
class SigmoidCrossEntropy(Loss):
    """The sum over outputs of -t log(h) - (1 - t) log(1 - h), where h = sigmoid(y).

    Targets are class numbers, or else from 0 to 1 for each output.
    """

    def measure(self, xp: Any, y: Array, targets: Array) -> tuple[Array, Array]:
        losses = xp.maximum(y, 0) - y * targets + xp.log1p(xp.exp(-xp.abs(y)))  # which cannot overflow
        return losses.reshape(len(y), -1).sum(axis=1), sigmoid(xp, y) - targets

    def hits(self, xp: Any, y: Array, targets: Array) -> Array:
        """The highest score is a wanted class. A lone output, or an image, must be on the right side."""
        if y.ndim > 2 or y.shape[1] == 1:
            return super().hits(xp, y, targets - 0.5)
        return (targets * (xp.arange(y.shape[1]) == y.argmax(axis=1)[:, None])).sum(axis=1) > 0.5

    def checked_targets(self, targets: ArrayLike, shape: Shape) -> np.ndarray:
        if np.ndim(targets) == 1 and shape != (1,):
            return checked_labels(targets, shape)[:, None] == np.arange(shape[0])
        targets = super().checked_targets(targets, shape)
        if ((targets < 0) | (targets > 1)).any():
            raise GonetError("a sigmoid's targets must be from 0 to 1: scale them, or use SquaredError")
        return targets


def default_loss(targets: ArrayLike, shape: Shape) -> Loss:
    """Softmax cross-entropy for class numbers, and otherwise squared error."""
    has_labels = np.ndim(targets) == 1 and np.asarray(targets).dtype.kind in "biu"
    return SoftmaxCrossEntropy() if has_labels and shape != (1,) else SquaredError()
