"""What `gonet check` runs: the gradient check, and a back end against float64 on the CPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gonet import nn
from gonet.architectures import policy_net, resnet, value_net
from gonet.backend import Array, Backend
from gonet.model import Model
from gonet.nn.layer import channels_last

# The relative error that one layer may add. fp32: Winograd's transforms lose about two of its seven digits.
# bf16: both operands are rounded to 8 bits, an error of up to 2^-8 each.
ERROR_A_LAYER = {"fp64": 1e-13, "fp32": 1e-5, "bf16": 2**-7}
NETWORKS: dict[str, Callable[..., Model]] = {"policy": policy_net, "value": value_net, "residual": resnet}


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
            f"{self.backend.device} ({self.backend.tier} tier, {self.backend.precision}) "
            f"against float64 on the CPU {'passed' if self else 'failed'}: "
            f"outputs differ by {self.output_error:.1e} and gradients by "
            f"{self.gradient_error:.1e}, where rounding allows {self.tolerance:.1e}"
        )


def check_network(
    name: str, filters: int, layers: int, backend: Backend
) -> Iterator[nn.GradientReport | Comparison]:
    net = NETWORKS[name](filters, layers, backend=backend)
    planes, targets = random_samples(net, 5)
    yield nn.check_gradients(net, planes[:1], targets[:1], net.heads.loss())
    yield compare_with_float64(net, planes, targets, net.heads.loss())


def random_samples(net: Model, rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Planes, and targets for `net.heads.loss()`."""
    rng, heads = np.random.default_rng(seed), net.heads
    planes = rng.random((rows, *net.input_shape)) < 0.2
    labels = np.stack([*rng.integers(heads.points, size=(2, rows)), rng.choice([-1, 1], rows)], axis=1)
    return planes, labels if heads.are_several else labels[:, 0] if heads.policy else labels[:, 2].astype(
        float
    )


def compare_with_float64(net: nn.Network, inputs: ArrayLike, targets: ArrayLike, loss: nn.Loss) -> Comparison:
    """Outputs, and each tensor's gradient, by relative error in the Euclidean norm.

    Rounding leaves a few units on the other side of a ReLU's kink, where both answers are right and far
    apart. So the float64 backward pass takes its masks from the network under test.
    """
    oracle = net.to("numpy", "fp64")
    masks = relu_masks(net, inputs, targets, loss)

    def impose_masks(part: slice, outputs: dict[str, Array]) -> None:
        for name, mask in masks.items():
            np.copyto(outputs[name], mask[part] * np.maximum(outputs[name], np.finfo(float).tiny))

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
        ERROR_A_LAYER[net.backend.precision] * len(net.kernels),
    )


def relative_error(measured: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(measured - exact) / np.linalg.norm(exact))


def relu_masks(
    net: nn.Network, inputs: ArrayLike, targets: ArrayLike, loss: nn.Loss
) -> dict[str, np.ndarray]:
    """Where each rectified layer's output is above zero, channels last."""
    masks = {
        node.name: np.empty((np.shape(inputs)[0], *channels_last(node.output_shape)), bool)
        for node in net.all_nodes
        if getattr(node.layer, "relu", isinstance(node.layer, nn.ReLU))
    }

    def keep_masks(part: slice, outputs: dict[str, Array]) -> None:
        for name, mask in masks.items():  # any stored format has zero as zero, and any padding at the end
            mask[part] = net.backend.to_host(outputs[name])[..., : mask.shape[-1]] != 0

    net.cost_and_gradient(inputs, targets, loss, watch=keep_masks)
    return masks
