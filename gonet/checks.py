"""What `gonet check` runs: the gradient check, and a back end against float64 on the CPU."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gonet import nn
from gonet.backend import Array, Backend
from gonet.models import policy_net, value_net
from gonet.nn.layer import channels_last

# The relative error that one layer may add. fp32: Winograd's transforms lose about two of its seven digits.
# bf16: both operands are rounded to 8 bits, an error of up to 2^-8 each.
ERROR_A_LAYER = {"fp64": 1e-13, "fp32": 1e-5, "bf16": 2**-7}


@dataclass(frozen=True)
class Comparison:
    """True when the two agree."""

    backend: Backend
    output_error: float
    gradient_error: float
    tolerance: float

    def __bool__(self) -> bool:
        return self.output_error <= self.tolerance and self.gradient_error <= self.tolerance

    def __str__(self) -> str:
        return (
            f"{self.backend.device} ({self.backend.tier} tier, {self.backend.precision}) against float64 on the CPU "
            f"{'passed' if self else 'failed'}: outputs differ by {self.output_error:.1e} and gradients by "
            f"{self.gradient_error:.1e}, where rounding allows {self.tolerance:.1e}"
        )


def check_network(
    task: str, filters: int, layers: int, backend: Backend
) -> Iterator[nn.GradientReport | Comparison]:
    rng = np.random.default_rng(0)
    net = (policy_net if task == "policy" else value_net)(filters, layers, backend=backend)
    planes = rng.random((5, *net.input_shape)) < 0.2
    loss = nn.SoftmaxCrossEntropy() if task == "policy" else nn.SquaredError()
    targets = (
        rng.integers(net.output_shape[0], size=len(planes)) if task == "policy" else np.ones(len(planes))
    )
    yield nn.check_gradients(net, planes[:1], targets[:1], loss)
    yield compare_with_float64(net, planes, targets, loss)


def compare_with_float64(net: nn.Network, inputs: ArrayLike, targets: ArrayLike, loss: nn.Loss) -> Comparison:
    """Outputs, and each tensor's gradient, by relative error in the Euclidean norm.

    Rounding leaves a few units on the other side of a ReLU's kink, where both answers are right and far
    apart. So the float64 backward pass takes its masks from the network under test.
    """
    oracle = net.to("numpy", "fp64")
    masks = relu_masks(net, inputs, targets, loss)

    def impose_masks(part: slice, activations: list[Array]) -> None:
        for edge, mask in masks.items():
            np.copyto(activations[edge], mask[part] * np.maximum(activations[edge], np.finfo(float).tiny))

    _, ours = net.cost_and_gradient(inputs, targets, loss)
    _, theirs = oracle.cost_and_gradient(inputs, targets, loss, watch=impose_masks)
    # A tensor whose gradient is zero but for rounding, as a bias under a softmax, has no relative error.
    places = [
        at for at in net.layout.places.values() if np.linalg.norm(theirs[at]) > 1e-9 * np.linalg.norm(theirs)
    ]
    return Comparison(
        net.backend,
        relative_error(net.predict(inputs), oracle.predict(inputs)),
        float(np.max([relative_error(ours[at], theirs[at]) for at in places])),
        ERROR_A_LAYER[net.backend.precision] * sum(map(bool, net.kernels)),
    )


def relative_error(measured: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(measured - exact) / np.linalg.norm(exact))


def relu_masks(
    net: nn.Network, inputs: ArrayLike, targets: ArrayLike, loss: nn.Loss
) -> dict[int, np.ndarray]:
    """Where each rectified activation is above zero, channels last, by its place in `net.shapes`."""
    edges = [
        i + 1 for i, layer in enumerate(net.layers) if getattr(layer, "relu", isinstance(layer, nn.ReLU))
    ]
    masks = {edge: np.empty((np.shape(inputs)[0], *channels_last(net.shapes[edge])), bool) for edge in edges}

    def keep_masks(part: slice, activations: list[Array]) -> None:
        for edge, mask in masks.items():  # any stored format has zero as zero, and any padding at the end
            mask[part] = net.backend.to_host(activations[edge])[..., : mask.shape[-1]] != 0

    net.cost_and_gradient(inputs, targets, loss, watch=keep_masks)
    return masks
