"""Writes a network as ONNX, so that other programs can run it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gonet import __version__, nn
from gonet.errors import GonetError
from gonet.extras import require
from gonet.files import write_atomically
from gonet.nn.model_file import LAYERS
from gonet.nn.wiring import Node

OPSET, IR_VERSION = 17, 8  # old enough for runtimes from 2022 on
INPUT, OUTPUT = "inputs", "outputs"


def export_onnx(net: nn.Network, path: str | os.PathLike[str]) -> None:
    """The graph takes float32 "inputs" of any batch size, and its "outputs" are what `net.predict` gives.

    Raises GonetError for a layer of your own.
    """
    write_atomically(Path(path), to_onnx(net).SerializeToString())


def to_onnx(net: nn.Network) -> Any:
    onnx = require("onnx", "Export")
    helper, graph = onnx.helper, _Graph(onnx.helper)
    graph.nodes.append(helper.make_node("Identity", [graph.chain(net.nodes, INPUT)], [OUTPUT]))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])]
        for name, shape in ((INPUT, net.input_shape), (OUTPUT, net.output_shape))
    ]
    tensors = {name: tensor.astype(np.float32) for name, tensor in net.weights().items()} | graph.constants
    weights = [onnx.numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()]
    return helper.make_model(
        helper.make_graph(graph.nodes, "gonet", *ends, weights),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="gonet",
        producer_version=__version__,
    )


class _Graph:
    """Each method adds operators, and returns the name of their result."""

    def __init__(self, helper: Any) -> None:
        self.helper = helper
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray] = {}

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(self.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def chain(self, nodes: Sequence[Node], x: str, skip: str | None = None) -> str:
        for node in nodes:
            x = self.layer(node, x)
            if skip and node is nodes[-1]:
                x = self.add("Add", x, skip)
            if getattr(node.layer, "relu", False):
                x = self.add("Relu", x)
        return x

    def layer(self, node: Node, x: str) -> str:
        """Without its ReLU."""
        weight, bias, layer = f"{node.name}.weight", f"{node.name}.bias", node.layer
        match layer if type(layer) in LAYERS else None:  # a subclass may compute something else
            case nn.Conv():
                assert node.conv
                return self.add("Conv", x, weight, bias, pads=[node.conv.padding] * 4)
            case nn.Dense():
                return self.add("Gemm", x, weight, bias, transB=1)
            case nn.Bias():
                return self.add("Add", x, bias)
            case nn.Flatten() | nn.ReLU() | nn.Sigmoid() | nn.Tanh():
                return self.add(type(layer).__name__.capitalize(), x)
            case nn.MaxPool(size) | nn.AveragePool(size):
                return self.add(type(layer).__name__, x, kernel_shape=[size] * 2, strides=[size] * 2)
            case nn.Residual():
                return self.chain(node.chains[0], x, skip=x)
            case nn.GlobalAverage():
                return self.means(x)
            case nn.GlobalBias():
                self.constants["board axes"] = np.array([2, 3], np.int64)
                biases = self.chain(node.chains[0], self.means(x))
                return self.add("Add", x, self.add("Unsqueeze", biases, "board axes"))
            case nn.Branches():
                return self.add("Concat", *(self.chain(chain, x) for chain in node.chains), axis=1)
        raise GonetError(f"layer {node.name}, {layer.describe()}, has no ONNX form: use gonet's own layers")

    def means(self, x: str) -> str:
        return self.add("Flatten", self.add("GlobalAveragePool", x))
