"""Where each layer's tensors lie in a network's one flat parameter vector."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Array
from gonet.errors import GonetError
from gonet.nn.layer import Parameter


class Layout:
    """Weights come first and biases last, so that decay and L2 act on one slice, `vector[:weight_count]`.

    Weights of one shape lie together, so that Muon can take them as one stack. A tensor's name is its layer's
    and its own, such as "3.weight", or "3.1.weight" for the second layer inside layer 3.
    """

    def __init__(self, tensors: dict[str, Parameter]) -> None:
        self.tensors = tensors
        self.places: dict[str, slice] = {}
        self.size = 0
        for name, tensor in sorted(tensors.items(), key=lambda item: (not item[1].fans, item[1].shape)):
            self.places[name] = slice(self.size, self.size + math.prod(tensor.shape))
            self.size = self.places[name].stop
        self.weight_count = sum(math.prod(tensor.shape) for tensor in tensors.values() if tensor.fans)

    def of_layer(self, vector: Array, layer: str) -> dict[str, Array]:
        """A layer's own tensors as contiguous views, with their axes as it wants them."""
        names = [name for name in self.tensors if name.rpartition(".")[0] == layer]
        return {name.rpartition(".")[2]: self._stored(vector, name) for name in names}

    def by_name(self, vector: Array) -> dict[str, Array]:
        """Views in the usual shapes, such as (filters, planes, height, width)."""
        return {
            name: self._stored(vector, name).transpose(np.argsort(_axes(tensor)).tolist())
            for name, tensor in self.tensors.items()
        }

    def flatten(self, tensors: Mapping[str, ArrayLike], dtype: np.dtype) -> np.ndarray:
        """The reverse of `by_name`, on the host. Raises GonetError unless names and shapes match exactly."""
        if odd := sorted(set(tensors) ^ set(self.tensors)):
            raise GonetError(f"tensor {odd[0]} is {'not in the network' if odd[0] in tensors else 'missing'}")
        vector = np.empty(self.size, dtype)
        for name, view in self.by_name(vector).items():
            if np.shape(tensors[name]) != view.shape:
                raise GonetError(
                    f"tensor {name} is {np.shape(tensors[name])}, but the network has {view.shape}"
                )
            view[...] = tensors[name]
        return vector

    def _stored(self, vector: Array, name: str) -> Array:
        tensor = self.tensors[name]
        return vector[self.places[name]].reshape([tensor.shape[axis] for axis in _axes(tensor)])


def _axes(tensor: Parameter) -> Sequence[int]:
    return tensor.axes or range(len(tensor.shape))
