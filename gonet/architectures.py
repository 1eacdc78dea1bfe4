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
GPU_RESNET = Size(192, 21)
BLOCKS_A_POOLING = 3
HEAD_PLANES = 32
BLOCK_GAIN = 0.25


def default_size(net: str, task: str, on_gpu: bool) -> Size:
    return GPU_RESNET if on_gpu and net == "resnet" else SIZES[net][task]


def policy_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (48, 19, 19), **options: Any
) -> Model:
    """AlphaGo's policy net, which gives a score to each point. `options` go to `nn.Network`."""
    return Model([*_trunk(filters, layers), nn.Conv(1, 1), nn.Flatten(), nn.Bias()], input_shape, **options)


def value_net(
    filters: int = 192, layers: int = 12, input_shape: Sequence[int] = (49, 19, 19), **options: Any
) -> Model:
    """AlphaGo's value net: from -1 (the player to move loses) to +1. Plane 48 is set on Black's turn."""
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
    trunk: list[nn.Layer] = [nn.Conv(filters, 3, relu=True), *[nn.Conv(filters, 3, relu=True)] * plain]
    for block in range(1, blocks + 1):
        # Fixed variance, in place of batch norm: a later block starts smaller, as more has built up below.
        trunk.append(nn.Residual(gain=BLOCK_GAIN / math.sqrt(block)))
        if block < blocks and (blocks - block) % BLOCKS_A_POOLING == 2:
            trunk.append(nn.GlobalBias(filters, gain=0.3))
    trunk.append(nn.Conv(HEAD_PLANES, 1, relu=True, gain=1 / math.sqrt(1 + blocks * BLOCK_GAIN**2)))
    policy: list[nn.Layer] = [nn.Conv(1 + reply, 1), nn.Flatten(), nn.Bias()]
    # Means differ little from one position to the next, so a ReLU here would be on for all of them, or dead.
    value: list[nn.Layer] = [
        nn.GlobalAverage(),
        nn.Dense(64, gain=2.0),
        nn.Tanh(),
        nn.Dense(1, gain=0.3),
        nn.Tanh(),
    ]
    head = policy if task == "policy" else value if task == "value" else [nn.Branches([policy, value])]
    return Model([*trunk, *head], input_shape or (48 if task == "policy" else 50, 19, 19), **options)


def _trunk(filters: int, layers: int) -> list[nn.Layer]:
    if layers < 1:
        raise GonetError(f"a network of {layers} layers has no trunk: give at least 1")
    return [nn.Conv(filters, 5, relu=True), *[nn.Conv(filters, 3, relu=True)] * (layers - 1)]
