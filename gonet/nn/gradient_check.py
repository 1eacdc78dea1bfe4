"""Checks backpropagation against central differences, (J(t + h) - J(t - h)) / 2h, in float64."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from gonet.nn.losses import Loss
from gonet.nn.network import Network
from gonet.nn.summary import table

# A step that crosses a kink, such as a ReLU's, spoils the difference, and a shorter one clears it. A wrong
# gradient is wrong at every step.
STEPS = (1e-4, 1e-5, 1e-6, 1e-7)
# No step clears a kink that the point lies exactly on, as zero biases on zero inputs do. So it is nudged.
# Among a million units one may still lie too close, so what fails is tried again at other nudged points.
NUDGE, POINTS = 1e-3, 3
EVERY_ELEMENT_UP_TO = 2e9  # FLOPs for one difference of every parameter; beyond it, sample


@dataclass(frozen=True)
class GradientReport:
    """True when the check passed."""

    errors: dict[str, float]  # for each tensor, the worst relative error of its probes
    tolerance: float
    fault: str | None  # the layer, or the loss, whose backward pass is wrong

    @property
    def passed(self) -> bool:
        return self.fault is None

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        rows = [
            (name, f"{e:.1e}", "ok" if e <= self.tolerance else "WRONG") for name, e in self.errors.items()
        ]
        verdict = (
            f"passed: every error is under {self.tolerance:g}"
            if self
            else f"failed: the fault is in {self.fault}"
        )
        return f"{table([('tensor', 'error', ''), *rows], '<><')}\nGradient check {verdict}"


def check_gradients(
    network: Network,
    inputs: ArrayLike,
    targets: ArrayLike,
    loss: Loss,
    *,
    l2: float = 0.0,
    samples: int | None = None,
    directions: int = 2,
    tolerance: float = 1e-5,
    seed: int = 0,
) -> GradientReport:
    """Checks a float64 copy of the network, on its own back end, at slightly nudged parameters.

    Each tensor is probed along `directions` random directions, which involve all its elements at once, and at
    `samples` single elements: by default all of them in a small network, and two in a large one.
    """
    net, inputs = network.to(precision="fp64"), network.checked_inputs(inputs)
    if samples is None:
        samples = net.layout.size if net.layout.size * net.flops * len(inputs) <= EVERY_ELEMENT_UP_TO else 2
    prober, start = _Prober(samples, directions, tolerance, seed), net.get_parameters()
    errors = dict.fromkeys(net.layout.tensors, math.inf)
    for _ in range(POINTS):
        if not (unproved := [name for name, error in errors.items() if error > tolerance]):
            break
        net.set_parameters(prober.nudged(start))
        gradient = net.layout.by_name(net.cost_and_gradient(inputs, targets, loss, l2)[1])
        for index, names in groupby(unproved, _layer_of):
            # A layer's tensors change nothing below it, so each difference runs only the rest of the network.
            upper, x = net.section(index, len(net.layers)), net.section(0, index).predict(inputs)
            for name in names:
                own_name = f"0.{name.partition('.')[2]}"
                cost = partial(_cost_with, upper, own_name, x, targets, loss, l2)
                errors[name] = min(
                    errors[name], prober.error(cost, upper.weights()[own_name], gradient[name])
                )
    wrong = [_layer_of(name) for name, error in errors.items() if error > tolerance]
    fault = _find_fault(net, inputs, targets, loss, max(wrong), prober) if wrong else None
    return GradientReport(errors, tolerance, fault)


def _layer_of(tensor: str) -> int:
    return int(tensor.partition(".")[0])


def _cost_with(
    net: Network, name: str, inputs: np.ndarray, targets: ArrayLike, loss: Loss, l2: float, tensor: np.ndarray
) -> float:
    with net.changing_parameters() as parameters:
        net.layout.by_name(parameters)[name][...] = net.backend.to_device(tensor)
    return net.cost(inputs, targets, loss, l2)


class _Prober:
    def __init__(self, samples: int, directions: int, tolerance: float, seed: int) -> None:
        self.samples = samples
        self.directions = max(1, directions)
        self.tolerance = tolerance
        self.seed = seed
        self.nudges = np.random.default_rng([seed, 0])

    def nudged(self, values: np.ndarray) -> np.ndarray:
        return values + NUDGE * self.nudges.standard_normal(values.shape)

    def error(self, cost: Callable[[np.ndarray], float], point: np.ndarray, gradient: np.ndarray) -> float:
        """The worst relative error of `gradient` at `point`. The last call of `cost` is at `point` itself."""
        if not np.isfinite(gradient).all():
            return math.inf
        # Errors are relative to the slope, but to no less than the gradient's typical element or than what
        # rounding in J lets the longest step resolve: a slope that happens to be near zero proves nothing.
        resolution = 10 * np.finfo(np.float64).eps * abs(cost(point)) / STEPS[0]
        floor = max(math.sqrt(np.mean(gradient**2)), resolution / self.tolerance, np.finfo(np.float64).tiny)
        worst = 0.0
        for direction in self._probes(point.shape):
            slope, best = float(np.sum(gradient * direction)), math.inf
            for step in STEPS:
                measured = (cost(point + step * direction) - cost(point - step * direction)) / (2 * step)
                best = min(best, abs(measured - slope) / max(abs(measured), abs(slope), floor))
                if best <= self.tolerance:
                    break
            worst = max(worst, best)
            if worst > self.tolerance:
                break
        cost(point)
        return worst

    def _probes(self, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
        """The same at every point, so that trying again cannot miss what the first try found."""
        size, rng = math.prod(shape), np.random.default_rng([self.seed, 1])
        for _ in range(self.directions):
            yield rng.standard_normal(shape) / math.sqrt(size)
        for element in rng.choice(size, min(self.samples, size), replace=False):
            yield np.eye(1, size, element).reshape(shape)


def _find_fault(
    net: Network, inputs: np.ndarray, targets: ArrayLike, loss: Loss, last_wrong: int, prober: _Prober
) -> str:
    """A wrong dx spoils the tensors below its layer, not that layer's own. So follow dx from the loss."""
    count, culprit = len(net.layers), last_wrong
    for start in range(count, last_wrong, -1):
        upper, x = net.section(start, count), net.section(0, start).predict(inputs)
        cost, points = (
            partial(upper.cost, targets=targets, loss=loss),
            (prober.nudged(x) for _ in range(POINTS)),
        )
        if all(
            prober.error(cost, at, upper.input_gradient(at, targets, loss)) > prober.tolerance
            for at in points
        ):
            culprit = start
            break
    if culprit == count:
        return f"the loss, {type(loss).__name__}"
    return f"layer {culprit}, {net.layers[culprit].describe()}"
