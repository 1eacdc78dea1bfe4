"""The named architectures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gonet import nn
from gonet.errors import GonetError


class Size(NamedTuple):
    filters: int
    layers: int  # hidden conv layers


# "alphago" is the paper's. "small" has the same shape, sized for minutes on a CPU.
SIZES = {
    "alphago": {"policy": Size(192, 12), "value": Size(192, 12)},
    "small": {"policy": Size(48, 7), "value": Size(32, 5)},
}


def policy_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (48, 19, 19), **options: Any
) -> nn.Network:
    """AlphaGo's policy net, which gives a score to each point. `options` go to `nn.Network`."""
    return nn.Network(
        [*_trunk(filters, layers), nn.Conv(1, 1), nn.Flatten(), nn.Bias()], input_shape, **options
    )


def value_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (49, 19, 19), **options: Any
) -> nn.Network:
    """AlphaGo's value net: from -1 (the player to move loses) to +1. The 49th plane says that Black is to move."""
    # The 1x1 filter has no ReLU, as a lone rectified plane dies easily. The last layer starts small, so that
    # the tanh starts where it has a slope.
    head = [nn.Conv(1, 1), nn.Flatten(), nn.Dense(256, relu=True), nn.Dense(1, gain=0.1), nn.Tanh()]
    return nn.Network([*_trunk(filters, layers), *head], input_shape, **options)


def _trunk(filters: int, layers: int) -> list[nn.Layer]:
    if layers < 1:
        raise GonetError(f"a network of {layers} layers has no trunk: give at least 1")
    return [nn.Conv(filters, 5, relu=True), *[nn.Conv(filters, 3, relu=True)] * (layers - 1)]
