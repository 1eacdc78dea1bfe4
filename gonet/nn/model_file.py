"""Model files: an architecture and its weights."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gonet.errors import GonetError
from gonet.nn import tensor_file
from gonet.nn.activations import ReLU, Sigmoid, Tanh
from gonet.nn.blocks import Branches, GlobalAverage, GlobalBias, Residual
from gonet.nn.layer import Layer, Shape
from gonet.nn.layers import Bias, Conv, Dense, Flatten
from gonet.nn.pooling import AveragePool, MaxPool

KIND, VERSION = "model", 1
FILE_NAME = "model.safetensors"
LAYERS: tuple[type[Layer], ...] = (
    AveragePool,
    Bias,
    Branches,
    Conv,
    Dense,
    Flatten,
    GlobalAverage,
    GlobalBias,
    MaxPool,
    ReLU,
    Residual,
    Sigmoid,
    Tanh,
)


def write(
    path: str | os.PathLike[str],
    layers: Sequence[Layer],
    input_shape: Shape,
    weights: Mapping[str, np.ndarray],
) -> None:
    tensor_file.write(path, KIND, VERSION, architecture(layers, input_shape), weights)


def read(
    path: str | os.PathLike[str], own_layers: Sequence[type[Layer]] = ()
) -> tuple[list[Layer], Shape, dict[str, np.ndarray]]:
    """`path` is a model file, or a folder with one under the usual name."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else path
    with tensor_file.reading(file, KIND, VERSION) as (header, weights):
        return *from_architecture(header, own_layers), weights


def architecture(layers: Sequence[Layer], input_shape: Shape) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, Layer):
            options = {option.name: plain(getattr(value, option.name)) for option in fields(value)}
            return {"type": type(value).__name__, **options}
        if isinstance(value, np.generic):
            return value.item()
        return list(map(plain, value)) if isinstance(value, tuple | list) else value

    return {"input_shape": input_shape, "layers": plain(layers)}


def from_architecture(
    header: Mapping[str, Any], own_layers: Sequence[type[Layer]] = ()
) -> tuple[list[Layer], Shape]:
    classes = {kind.__name__: kind for kind in (*LAYERS, *own_layers)}

    def built(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(built, value)) if isinstance(value, list) else value
        options = {name: built(option) for name, option in value.items()}
        if (name := options.pop("type")) not in classes:
            raise GonetError(f"the model has a {name!r} layer: upgrade gonet, or pass its class in `layers=`")
        return classes[name](**options)

    return list(built(header["layers"])), tuple(header["input_shape"])
