"""A small neural-network library: layers, losses, optimisers, and a gradient checker."""

from gonet.nn import schedules
from gonet.nn.activations import ReLU, Sigmoid, Tanh
from gonet.nn.blocks import Branches, GlobalAverage, GlobalBias, Residual
from gonet.nn.gradient_check import GradientReport, check_gradients
from gonet.nn.initializers import epsilon_uniform, glorot, he, uniform
from gonet.nn.layer import Chain, Context, Layer, Parameter
from gonet.nn.layers import Bias, Conv, Dense, Flatten
from gonet.nn.losses import Loss, SoftmaxCrossEntropy, SquaredError
from gonet.nn.muon import Muon
from gonet.nn.network import Network
from gonet.nn.optimizers import SGD, AdamW, Optimizer

__all__ = [
    "SGD",
    "AdamW",
    "Bias",
    "Branches",
    "Chain",
    "Context",
    "Conv",
    "Dense",
    "Flatten",
    "GlobalAverage",
    "GlobalBias",
    "GradientReport",
    "Layer",
    "Loss",
    "Muon",
    "Network",
    "Optimizer",
    "Parameter",
    "ReLU",
    "Residual",
    "Sigmoid",
    "SoftmaxCrossEntropy",
    "SquaredError",
    "Tanh",
    "check_gradients",
    "epsilon_uniform",
    "glorot",
    "he",
    "schedules",
    "uniform",
]
