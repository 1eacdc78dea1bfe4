"""A network: layers, a back end, and one flat vector of parameters."""

import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gonet.backend import Array, Backend, Convolution, get_backend
from gonet.errors import GonetError
from gonet.nn import model_file
from gonet.nn.initializers import Fans, Initializer, glorot, he
from gonet.nn.layer import Layer, Shape
from gonet.nn.layout import Layout
from gonet.nn.losses import Loss
from gonet.nn.plan import Load, Plan, Watch
from gonet.nn.summary import summarize
from gonet.nn.wiring import walk, wire


class Network:
    """Layers in sequence. Its methods take and return NumPy arrays, (N, C, H, W) or (N, F), on any back end.

    `init` is the rule for initial weights: by default He before a ReLU, and Glorot elsewhere. `weights` gives
    them by name instead. Raises GonetError where the layers do not fit together.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: Sequence[int],
        *,
        backend: str | Backend | None = None,
        precision: str = "auto",
        seed: int = 0,
        init: Initializer | None = None,
        weights: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if len(input_shape) not in (1, 3) or min(input_shape) < 1:
            raise GonetError(f"input_shape is {input_shape}: give (planes, height, width) or (features,)")
        self.layers = tuple(layers)
        self.input_shape: Shape = tuple(map(int, input_shape))
        self.nodes = wire(self.layers, self.input_shape)
        self.all_nodes = nodes = list(walk(self.nodes))
        self.shapes = [self.input_shape, *(node.output_shape for node in self.nodes)]  # around each layer
        self.output_shape = self.shapes[-1]
        self.widest = max(map(math.prod, [self.input_shape, *(node.output_shape for node in nodes)]))
        self.flops = sum(node.layer.flops(node.input_shape) for node in nodes)
        self.layout = Layout(
            {
                f"{n.name}.{name}": tensor
                for n in nodes
                for name, tensor in n.layer.parameters(n.input_shape).items()
            }
        )
        self.backend = get_backend(backend, precision).vetted(node.conv for node in nodes if node.conv)
        self._parameters = self.backend.empty(self.layout.size, self.backend.dtype)
        for node in nodes:
            node.parameters = tensors = self.layout.of_layer(self._parameters, node.name)
            if node.conv:
                node.kernel = self.backend.convolution(node.conv, tensors["weight"], tensors["bias"])
        self.kernels = [node.kernel for node in nodes if node.kernel]
        self._with_copies = [k for k in self.kernels if type(k).refresh is not Convolution.refresh]
        self._plan = Plan(self)
        self._plan_in_use = threading.Lock()
        if weights is None:
            self.initialize(init, seed)
        else:
            self.set_parameters(self.layout.flatten(weights, self.backend.dtype))

    def __repr__(self) -> str:
        return summarize(self)

    def __reduce__(self) -> tuple:
        """Copies and pickles rebuild the network: its views and kernels would not follow a copied vector."""
        backend = self.backend
        rebuild = partial(
            type(self), backend=backend.name, precision=backend.precision, weights=self.weights()
        )
        return rebuild, (self.layers, self.input_shape)

    def to(self, backend: str | Backend | None = None, precision: str = "auto") -> Self:
        """A copy, on another back end or in another precision."""
        backend = backend or self.backend
        return type(self)(
            self.layers, self.input_shape, backend=backend, precision=precision, weights=self.weights()
        )

    def section(self, start: int, stop: int) -> "Network":
        """A copy of layers `start` to `stop - 1`. `section(0, n).predict` gives feature maps."""
        named = ((name.partition("."), tensor) for name, tensor in self.weights().items())
        weights = {
            f"{int(i) - start}.{rest}": tensor for (i, _, rest), tensor in named if start <= int(i) < stop
        }
        return Network(self.layers[start:stop], self.shapes[start], backend=self.backend, weights=weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the architecture and weights as safetensors. A failed write leaves any older file whole."""
        model_file.write(path, self.layers, self.input_shape, self.weights())

    # Parameters. Kernels keep transformed copies of them, so every change goes through `changing_parameters`.

    @contextmanager
    def changing_parameters(self) -> Iterator[Array]:
        """The flat vector itself, on the device. Do not keep it beyond the `with` block."""
        try:
            yield self._parameters
        finally:
            self.backend.for_each(lambda kernel: kernel.refresh(), self._with_copies)

    def get_parameters(self) -> np.ndarray:
        """A copy of the flat vector."""
        return self.backend.to_host(self._parameters)

    def set_parameters(self, vector: ArrayLike) -> None:
        vector = np.asarray(vector, self.backend.dtype)
        if vector.shape != (self.layout.size,):
            raise GonetError(
                f"the network has {self.layout.size} parameters, but the vector is {vector.shape}"
            )
        with self.changing_parameters() as parameters:
            parameters[...] = self.backend.to_device(vector)

    def weights(self) -> dict[str, np.ndarray]:
        """A read-only copy of each tensor, by name, in PyTorch's shapes."""
        vector = self.get_parameters()
        vector.flags.writeable = False  # writing to a copy would silently change nothing
        return self.layout.by_name(vector)

    def set_weights(self, tensors: Mapping[str, ArrayLike]) -> None:
        """Replaces the named tensors, and keeps the others."""
        self.set_parameters(self.layout.flatten({**self.weights(), **tensors}, self.backend.dtype))

    def initialize(self, init: Initializer | None = None, seed: int = 0) -> None:
        """Draws new weights, and sets the biases to zero."""
        rng = np.random.default_rng(seed)
        vector = np.zeros(self.layout.size, self.backend.dtype)
        views, units = (
            self.layout.by_name(vector),
            (math.prod(self.input_shape), math.prod(self.output_shape)),
        )
        for node in self.all_nodes:
            draw = init or (he if node.before_relu else glorot)
            for name, tensor in node.layer.parameters(node.input_shape).items():
                if tensor.fans:
                    values = draw(rng, tensor.shape, Fans(*tensor.fans, *units))
                    views[f"{node.name}.{name}"][...] = tensor.gain * values
        self.set_parameters(vector)

    # Passes

    def predict(self, inputs: ArrayLike) -> np.ndarray:
        """The last layer's outputs. For a policy net these are scores, before the softmax."""
        inputs = self.checked_inputs(inputs)
        return self.outputs(len(inputs), self._loader(inputs))

    def outputs(self, rows: int, load: Load) -> np.ndarray:
        """`predict`, for inputs that `load` writes straight into the first layer's buffer."""
        outputs = np.empty((rows, *self.output_shape), self.backend.dtype)
        with self._plan_in_use:
            self._plan.forward(rows, load, self._collector(outputs))
        return outputs

    def cost(self, inputs: ArrayLike, targets: ArrayLike, loss: Loss, l2: float = 0.0) -> float:
        """J = (the sum of the samples' losses + l2 / 2 * the sum of the squared weights) / N."""
        inputs, targets = self.checked_samples(inputs, targets, loss)
        losses = np.empty(len(inputs))
        with self._plan_in_use:
            self._plan.forward(len(inputs), self._loader(inputs), self._scorer(loss, targets, losses))
        return self._mean_cost(losses, l2)

    def cost_and_gradient(
        self, inputs: ArrayLike, targets: ArrayLike, loss: Loss, l2: float = 0.0, watch: Watch | None = None
    ) -> tuple[float, np.ndarray]:
        """`cost`, and by backpropagation its gradient over the flat vector."""
        inputs, targets = self.checked_samples(inputs, targets, loss)
        losses = np.empty(len(inputs))
        with self._plan_in_use:
            gradient = self._plan.backpropagate(
                len(inputs), self._loader(inputs), self._scorer(loss, targets, losses), watch=watch
            )
            if l2:
                gradient[: self.layout.weight_count] += l2 * self._parameters[: self.layout.weight_count]
            return self._mean_cost(losses, l2), self.backend.to_host(gradient) / len(inputs)

    def input_gradient(self, inputs: ArrayLike, targets: ArrayLike, loss: Loss) -> np.ndarray:
        """The gradient of `cost` with respect to the inputs."""
        inputs, targets = self.checked_samples(inputs, targets, loss)
        gradient = np.empty(inputs.shape, self.backend.dtype)
        score = self._scorer(loss, targets, np.empty(len(inputs)))
        with self._plan_in_use:
            self._plan.backpropagate(len(inputs), self._loader(inputs), score, self._collector(gradient))
        return gradient / len(inputs)

    def checked_inputs(self, inputs: ArrayLike) -> np.ndarray:
        inputs = np.asarray(inputs)
        if inputs.shape[1:] != self.input_shape:
            wanted = ", ".join(map(str, self.input_shape))
            raise GonetError(f"the inputs are {inputs.shape}, but the network takes a batch of (N, {wanted})")
        if inputs.dtype.kind not in "biuf":
            raise GonetError(f"the inputs are {inputs.dtype}: give numbers")
        if not len(inputs):
            raise GonetError("the batch is empty: give at least one sample")
        return inputs

    def checked_finite(self, inputs: ArrayLike) -> np.ndarray:
        inputs = self.checked_inputs(inputs)
        if inputs.dtype.kind == "f" and not np.isfinite([inputs.min(), inputs.max()]).all():
            raise GonetError("the inputs are not all finite numbers: remove or fill in those samples")
        return inputs

    def checked_samples(
        self, inputs: ArrayLike, targets: ArrayLike, loss: Loss
    ) -> tuple[np.ndarray, np.ndarray]:
        inputs, targets = self.checked_inputs(inputs), loss.checked_targets(targets, self.output_shape)
        if len(inputs) != len(targets):
            raise GonetError(f"there are {len(inputs)} inputs and {len(targets)} targets: give one for each")
        return inputs, targets.astype(loss.target_type(self.backend.dtype), copy=False)

    def _loader(self, inputs: np.ndarray) -> Load:
        def load(part: slice, x: Array) -> None:
            given = self.backend.to_device(inputs[part])
            x[...] = given if given.ndim == 2 else given.transpose(0, 2, 3, 1)

        return load

    def _collector(self, whole: np.ndarray) -> Load:
        def collect(part: slice, array: Array) -> None:
            whole[part] = np.moveaxis(self.backend.to_host(array), -1, 1)

        return collect

    def _scorer(self, loss: Loss, targets: np.ndarray, losses: np.ndarray) -> Load:
        def score(part: slice, y: Array) -> Array:
            part_losses, dy = loss.measure(self.backend.xp, y, self.backend.to_device(targets[part]))
            losses[part] = self.backend.to_host(part_losses)
            return dy

        return score

    def _mean_cost(self, losses: np.ndarray, l2: float) -> float:
        penalty = (
            l2 / 2 * float(self.backend.norm(self._parameters[: self.layout.weight_count])) ** 2 if l2 else 0
        )
        return float(losses.sum() + penalty) / len(losses)
