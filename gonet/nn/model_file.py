"""Model files: an architecture and its weights."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from gonet.errors import GonetError
from gonet.nn import tensor_file
from gonet.nn.activations import ReLU, Sigmoid, Tanh
from gonet.nn.layer import Layer, Shape
from gonet.nn.layers import Bias, Conv, Dense, Flatten

KIND, VERSION = "model", 1
FILE_NAME = "model.safetensors"
LAYERS: tuple[type[Layer], ...] = (Bias, Conv, Dense, Flatten, ReLU, Sigmoid, Tanh)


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
    with tensor_file.reading(Path(path, FILE_NAME) if Path(path).is_dir() else path, KIND, VERSION) as (
        header,
        weights,
    ):
        return *from_architecture(header, own_layers), weights


def architecture(layers: Sequence[Layer], input_shape: Shape) -> dict[str, Any]:
    return {"input_shape": input_shape, "layers": [{"type": type(x).__name__, **asdict(x)} for x in layers]}


def from_architecture(
    header: Mapping[str, Any], own_layers: Sequence[type[Layer]] = ()
) -> tuple[list[Layer], Shape]:
    classes = {kind.__name__: kind for kind in (*LAYERS, *own_layers)}
    layers = []
    for options in map(dict, header["layers"]):
        name = options.pop("type")
        if name not in classes:
            raise GonetError(f"the model has a {name!r} layer: upgrade gonet, or pass its class in `layers=`")
        layers.append(classes[name](**options))
    return layers, tuple(header["input_shape"])
