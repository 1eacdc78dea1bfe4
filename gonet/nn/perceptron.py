"""The textbook's multilayer perceptron."""

from typing import Any

from gonet.errors import GonetError
from gonet.nn.activations import Sigmoid, Tanh
from gonet.nn.layer import Layer
from gonet.nn.layers import Dense
from gonet.nn.network import Network


def mlp(
    features: int,
    classes: int,
    hidden: int | None = None,
    layers: int = 1,
    activation: str = "sigmoid",
    **options: Any,
) -> Network:
    """`layers` hidden layers of `hidden` units, by default as many as the features or classes, if more.

    `activation` is "sigmoid", "tanh" or "relu". The outputs are scores: the last sigmoid or softmax belongs
    to the loss. `options` go to `Network`.
    """
    units = max(features, classes) if hidden is None else hidden
    kinds: dict[str, list[Layer]] = {
        "sigmoid": [Dense(units), Sigmoid()],
        "tanh": [Dense(units), Tanh()],
        "relu": [Dense(units, relu=True)],
    }
    if activation not in kinds:
        raise GonetError(f"{activation!r} is no activation: choose from {', '.join(kinds)}")
    if layers < 0:
        raise GonetError(f"a network cannot have {layers} hidden layers: give 0 or more")
    return Network([*kinds[activation] * layers, Dense(classes)], (features,), **options)
