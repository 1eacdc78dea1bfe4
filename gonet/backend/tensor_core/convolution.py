"""One layer's convolution on tensor cores: which kernels run, on which buffers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gonet.backend.base import Array, Workspace
from gonet.backend.convolution import Convolution, ConvShape
from gonet.backend.tensor_core import array_kernels, conv_kernels
from gonet.backend.tensor_core.launch import BF16, Call
from gonet.backend.tensor_core.tiles import longest_step, padded, tiles_for

if TYPE_CHECKING:
    from gonet.backend.tensor_core.backend import TensorCoreBackend

BLOCK = 1024  # elements, in the kernels that only move data
POINTS_A_STEP = 64
FEWEST_STEPS = 4  # a shorter split spends more on writing its part than on summing it
BF16_ONE = 0x3F80


class TensorCoreConvolution(Convolution):
    """Linked activations stay in bf16, and a linked gradient arrives with the ReLU's mask already applied.

    Other activations are fp32, and are packed on the way in. Each pass is a list of choices, and a choice is
    a list of calls that all give the same result.
    """

    backend: TensorCoreBackend

    def __init__(self, backend: TensorCoreBackend, shape: ConvShape, weight: Array, bias: Array) -> None:
        super().__init__(backend, shape, weight, bias)
        self.inputs, self.outputs = padded(shape.inputs), padded(shape.outputs)
        self.packed = backend.empty(shape.size**2 * self.inputs * self.outputs, BF16)
        self.ones = backend.xp.full(16, BF16_ONE, BF16)
        self.padding_constants = {
            "TAPS": shape.size**2,
            "INPUTS": shape.inputs,
            "OUTPUTS": shape.outputs,
            "PADDED_INPUTS": self.inputs,
            "PADDED_OUTPUTS": self.outputs,
            "BLOCK": BLOCK,
        }

    def scratch(self) -> int:
        return self.shape.height * self.shape.width * (self.inputs + self.outputs) // 2

    def refresh(self) -> None:
        self.backend.launch(self.refresh_choices())

    def forward(self, work: Workspace, x: Array, y: Array, skip: Array | None = None) -> None:
        self.backend.launch(self.forward_choices(work, x, y, skip))

    def backward(self, work: Workspace, *arrays: Array, **named: Array) -> None:
        self.backend.launch(self.backward_choices(work, *arrays, **named))

    def refresh_choices(self) -> list[list[Call]]:
        grid = (math.ceil(self.packed.size / BLOCK),)
        return [[Call(array_kernels.pack_weights, grid, (self.weight, self.packed), self.padding_constants)]]

    def forward_choices(self, work: Workspace, x: Array, y: Array, skip: Array | None) -> list[list[Call]]:
        source = self._packed_input(work, x)
        packing = [] if source is x else [self._pack(x, None, source)]
        return [*packing, self._convolve(source, self.bias, skip, y, backward=False)]

    def backward_choices(
        self,
        work: Workspace,
        x: Array,
        y: Array,
        dy: Array,
        dx: Array | None,
        dweight: Array,
        dbias: Array,
        skip: Array | None = None,
    ) -> list[list[Call]]:
        choices = []
        if not self.shape.linked_output:
            unpacked, dy = dy, work.take("packed dy", (*dy.shape[:-1], self.outputs), BF16)
            choices.append(self._pack(unpacked, y if self.shape.relu else None, dy))
        choices += self._weight_gradient(work, self._packed_input(work, x), dy, dweight, dbias)
        if dx is not None:
            choices.append(self._convolve(dy, x, skip, dx, backward=True))
        return choices

    def _packed_input(self, work: Workspace, x: Array) -> Array:
        """Named after this layer, so that it lasts from the forward pass to the backward one."""
        return x if self.shape.linked_input else work.take((self, "x"), (*x.shape[:-1], self.inputs), BF16)

    def _pack(self, image: Array, gate: Array | None, packed: Array) -> list[Call]:
        arguments = image, image if gate is None else gate, packed, math.prod(image.shape[:-1])
        constants = {"CHANNELS": image.shape[-1], "PADDED": packed.shape[-1], "GATED": gate is not None}
        constants["WRITE_BACK"] = gate is not None and self.shape.skip_joins
        return [
            Call(
                array_kernels.pack_image,
                (math.ceil(packed.size / BLOCK),),
                arguments,
                {**constants, "BLOCK": BLOCK},
            )
        ]

    def _convolve(
        self, source: Array, companion: Array, skip: Array | None, target: Array, backward: bool
    ) -> list[Call]:
        shape, points, depth = self.shape, math.prod(target.shape[:-1]), source.shape[-1]
        columns = self.inputs if backward else self.outputs
        constants = {
            "HEIGHT": shape.out_height if backward else shape.height,
            "WIDTH": shape.out_width if backward else shape.width,
            "SIZE": shape.size,
            "PADDING": shape.size - 1 - shape.padding if backward else shape.padding,
            "DEPTH": depth,
            "COLUMNS": columns,
            "CHANNELS": shape.inputs if backward else shape.outputs,
            "STORED": target.shape[-1],
            "SKIP": 0 if skip is None else skip.shape[-1],
            "RELU": shape.linked_input if backward else shape.relu,
            "BACKWARD": backward,
        }
        return [
            Call(
                conv_kernels.convolve,
                (math.ceil(points / tile.rows) * (columns // tile.columns),),
                (source, self.packed, companion, source if skip is None else skip, target, points),
                constants | tile.constants(),
                tile.warps,
                tile.stages,
            )
            for tile in tiles_for(
                columns, longest_step(depth), self.backend.capability, self.backend.shared_memory
            )
        ]

    def _weight_gradient(
        self, work: Workspace, x: Array, dy: Array, dweight: Array, dbias: Array
    ) -> list[list[Call]]:
        shape, points = self.shape, math.prod(dy.shape[:-1])
        entries = shape.size**2 * self.inputs + 1
        tiles = tiles_for(self.outputs, POINTS_A_STEP, self.backend.capability, self.backend.shared_memory)
        blocks = [math.ceil(entries / tile.rows) * (self.outputs // tile.columns) for tile in tiles]
        # Enough splits to give each multiprocessor a block. They fix the order of the sum, so they depend on
        # the problem and the device alone, and never on a timing.
        all_steps = math.ceil(points / POINTS_A_STEP)
        steps = max(FEWEST_STEPS, math.ceil(all_steps / max(1, self.backend.multiprocessors // blocks[0])))
        splits = math.ceil(all_steps / steps)
        parts = work.take("weight gradient parts", (splits, entries, self.outputs))
        constants = {
            "HEIGHT": shape.height,
            "WIDTH": shape.width,
            "SIZE": shape.size,
            "PADDING": shape.padding,
            "INPUTS": self.inputs,
            "COLUMNS": self.outputs,
        }
        arguments = x, dy, self.ones, parts, points, steps
        products = [
            Call(
                conv_kernels.weight_gradient,
                (count, splits),
                arguments,
                constants | tile.constants(),
                tile.warps,
                tile.stages,
            )
            for tile, count in zip(tiles, blocks, strict=True)
        ]
        grid = (math.ceil(entries * self.outputs / BLOCK),)
        return [
            products,
            [Call(array_kernels.sum_parts, grid, (parts, dweight, dbias, splits), self.padding_constants)],
        ]
