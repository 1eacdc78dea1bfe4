"""A small neural-network library: layers, losses, optimisers, and a gradient checker."""

from gonet.nn import schedules
from gonet.nn.activations import ReLU, Sigmoid, Tanh
from gonet.nn.blocks import Branches, GlobalAverage, GlobalBias, Residual
from gonet.nn.fields import projective_field, receptive_field
from gonet.nn.gradient_check import GradientReport, check_gradients
from gonet.nn.initializers import epsilon_uniform, glorot, he, uniform
from gonet.nn.layer import Chain, Context, Layer, Parameter
from gonet.nn.layers import Bias, Conv, Dense, Flatten
from gonet.nn.losses import Loss, SigmoidCrossEntropy, SoftmaxCrossEntropy, SquaredError
from gonet.nn.minimization import minimize, objective
from gonet.nn.muon import Muon
from gonet.nn.network import Network
from gonet.nn.optimizers import SGD, AdamW, Optimizer
from gonet.nn.perceptron import mlp
from gonet.nn.pooling import AveragePool, MaxPool

__all__ = [
    "SGD",
    "AdamW",
    "AveragePool",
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
    "MaxPool",
    "Muon",
    "Network",
    "Optimizer",
    "Parameter",
    "ReLU",
    "Residual",
    "Sigmoid",
    "SigmoidCrossEntropy",
    "SoftmaxCrossEntropy",
    "SquaredError",
    "Tanh",
    "check_gradients",
    "epsilon_uniform",
    "glorot",
    "he",
    "minimize",
    "mlp",
    "objective",
    "projective_field",
    "receptive_field",
    "schedules",
    "uniform",
]
