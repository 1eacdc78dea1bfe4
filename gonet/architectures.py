"""The named architectures."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gonet import nn
from gonet.errors import GonetError
from gonet.model import Model


class Size(NamedTuple):
    filters: int
    layers: int  # hidden conv layers


# "alphago" is the paper's. "small" has the same shape. It and "resnet" are sized for minutes on a CPU.
SIZES = {
    "alphago": {"policy": Size(192, 12), "value": Size(192, 12)},
    "small": {"policy": Size(48, 7), "value": Size(32, 5)},
    "resnet": {"policy": Size(48, 9), "value": Size(32, 5), "both": Size(48, 9)},
}
BLOCKS_A_POOLING = 3
HEAD_PLANES = 32


def policy_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (48, 19, 19), **options: Any
) -> Model:
    """AlphaGo's policy net, which gives a score to each point. `options` go to `nn.Network`."""
    return Model([*_trunk(filters, layers), nn.Conv(1, 1), nn.Flatten(), nn.Bias()], input_shape, **options)


def value_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (49, 19, 19), **options: Any
) -> Model:
    """AlphaGo's value net: from -1 (the player to move loses) to +1. The 49th plane says that Black is to move."""
    # The 1x1 filter has no ReLU, as a lone rectified plane dies easily. The last layer starts small, so that
    # the tanh starts where it has a slope.
    head = [nn.Conv(1, 1), nn.Flatten(), nn.Dense(256, relu=True), nn.Dense(1, gain=0.1), nn.Tanh()]
    return Model([*_trunk(filters, layers), *head], input_shape, **options)


def resnet(
    filters: int = 48,
    layers: int = 9,
    input_shape: Sequence[int] | None = None,
    *,
    task: str = "both",
    reply: bool = False,
    **options: Any,
) -> Model:
    """A residual trunk with global pooling, under a "policy" head, a "value" head or "both".

    `layers` counts the trunk's convolutions: one, and two for each block. A value head also takes the side to
    move and the komi, as planes 48 and 49. `reply` adds a head for the opponent's answer, to learn from.
    """
    if task not in SIZES["resnet"]:
        raise GonetError(f"{task!r} is no task: choose from {', '.join(SIZES['resnet'])}")
    if layers < 1:
        raise GonetError(f"a network of {layers} layers has no trunk: give at least 1")
    blocks, plain = divmod(layers - 1, 2)
    trunk: list[nn.Layer] = [nn.Conv(filters, FIRST, relu=True), *[nn.Conv(filters, 3, relu=True)] * plain]
    for block in range(1, blocks + 1):
        # Fixed variance, in place of batch norm. Each block adds as much as the first layer gave, whatever has
        # built up before it, so the signal's variance grows with the depth and not with its power.
        trunk.append(nn.Residual(gain=GAIN / math.sqrt(block)))
        if block < blocks and (blocks - block) % BLOCKS_A_POOLING == 2:
            trunk.append(nn.GlobalBias(filters, gain=0.3))
    trunk.append(nn.Conv(HEAD_PLANES, 1, relu=True, gain=1 / math.sqrt(1 + blocks * GAIN**2)))
    policy = [nn.Conv(1 + reply, 1), nn.Flatten(), nn.Bias()]
    value = [nn.GlobalAverage(), nn.Dense(64, relu=True), nn.Dense(1, gain=0.1), nn.Tanh()]
    head = {"policy": policy, "value": value, "both": [nn.Branches([policy, value])]}[task]
    return Model([*trunk, *head], input_shape or (48 if task == "policy" else 50, 19, 19), **options)


FIRST = 3
GAIN = 0.5


def _trunk(filters: int, layers: int) -> list[nn.Layer]:
    if layers < 1:
        raise GonetError(f"a network of {layers} layers has no trunk: give at least 1")
    return [nn.Conv(filters, 5, relu=True), *[nn.Conv(filters, 3, relu=True)] * (layers - 1)]
