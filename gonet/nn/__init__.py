"""A small neural-network library: layers, losses, optimisers, and a gradient checker."""

from gonet.nn import schedules
from gonet.nn.activations import ReLU, Sigmoid, Tanh
from gonet.nn.gradient_check import GradientReport, check_gradients
from gonet.nn.initializers import epsilon_uniform, glorot, he, uniform
from gonet.nn.layer import Context, Layer, Parameter
from gonet.nn.layers import Bias, Conv, Dense, Flatten
from gonet.nn.losses import Loss, SoftmaxCrossEntropy, SquaredError
from gonet.nn.network import Network, load_model
from gonet.nn.optimizers import SGD, AdamW, Optimizer

__all__ = [
    "SGD",
    "AdamW",
    "Bias",
    "Context",
    "Conv",
    "Dense",
    "Flatten",
    "GradientReport",
    "Layer",
    "Loss",
    "Network",
    "Optimizer",
    "Parameter",
    "ReLU",
    "Sigmoid",
    "SoftmaxCrossEntropy",
    "SquaredError",
    "Tanh",
    "check_gradients",
    "epsilon_uniform",
    "glorot",
    "he",
    "load_model",
    "schedules",
    "uniform",
]
