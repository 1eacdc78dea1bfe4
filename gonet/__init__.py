"""Train AlphaGo's policy and value networks from game records, on NumPy or CuPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gonet import image as image
    from gonet import nn as nn
    from gonet import play as play
    from gonet import viz as viz
    from gonet.architectures import policy_net as policy_net
    from gonet.architectures import resnet as resnet
    from gonet.architectures import value_net as value_net
    from gonet.backend import get_backend as get_backend
    from gonet.data.dataset import Dataset as Dataset
    from gonet.data.filters import Filters as Filters
    from gonet.data.load import load_dataset as load_dataset
    from gonet.data.preparation import prepare as prepare
    from gonet.data.records import read_game as read_game
    from gonet.data.records import read_games as read_games
    from gonet.data.report import Report as Report
    from gonet.data.tensors import dataset_from_arrays as dataset_from_arrays
    from gonet.errors import GonetError as GonetError
    from gonet.export import export_onnx as export_onnx
    from gonet.go.board import Board as Board
    from gonet.go.game import Game as Game
    from gonet.model import Model as Model
    from gonet.model import load_model as load_model
    from gonet.train.evaluation import evaluate as evaluate
    from gonet.train.fitting import fit as fit
    from gonet.train.runs import run_training as run_training

# Each is imported on first use, so that `gonet --help` is quick and tensors need neither Numba nor sgfmill.
_HOMES = {
    "Board": "go.board",
    "Dataset": "data.dataset",
    "Filters": "data.filters",
    "Game": "go.game",
    "GonetError": "errors",
    "Model": "model",
    "Report": "data.report",
    "dataset_from_arrays": "data.tensors",
    "evaluate": "train.evaluation",
    "export_onnx": "export",
    "fit": "train.fitting",
    "get_backend": "backend",
    "load_dataset": "data.load",
    "load_model": "model",
    "policy_net": "architectures",
    "prepare": "data.preparation",
    "read_game": "data.records",
    "read_games": "data.records",
    "resnet": "architectures",
    "run_training": "train.runs",
    "value_net": "architectures",
}
_PACKAGES = ("image", "nn", "play", "viz")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"gonet.{name}")
    if name in _HOMES:
        return getattr(import_module(f"gonet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gonet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
