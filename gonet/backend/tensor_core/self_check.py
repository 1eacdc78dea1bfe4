"""Holds the tensor-core kernels against the portable tier before a network first uses them.

The data are small whole numbers, which bf16 holds and fp32 sums exactly in any order. So every tile must give
the portable result to the last bit, and no tolerance can hide a wrong index.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from gonet.backend.base import Array, Backend, Workspace
from gonet.backend.convolution import ConvShape
from gonet.backend.tensor_core.convolution import TensorCoreConvolution
from gonet.backend.tensor_core.launch import BF16, compile_together
from gonet.backend.tensor_core.tiles import padded

if TYPE_CHECKING:
    from gonet.backend.tensor_core.backend import TensorCoreBackend

ROWS = 3


class Mismatch(Exception):
    pass


def check(tuned: TensorCoreBackend, portable: Backend, shapes: Iterable[ConvShape], rows: int = ROWS) -> None:
    """Raises Mismatch."""
    trials = [Trial(tuned, portable, shape, rows) for shape in shapes]
    compile_together(
        (call for trial in trials for calls in trial.choices for call in calls), tuned.capability
    )
    for trial in trials:
        for tile in range(max(map(len, trial.choices))):
            trial.run(tile)


def to_bf16(values: np.ndarray) -> np.ndarray:
    """The bits of finite float32 values, rounded to the nearest bf16, and to the even one on a tie."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(BF16)


def from_bf16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.uint32) << 16).view(np.float32)


class Trial:
    """One layer's three passes on random data: the calls that make them, and what they must write."""

    def __init__(self, tuned: TensorCoreBackend, portable: Backend, shape: ConvShape, rows: int) -> None:
        self.tuned = tuned
        self.shape = shape
        rng = np.random.default_rng(0)
        sizes = {
            "x": (rows, shape.height, shape.width, shape.inputs),
            "dy": (rows, shape.out_height, shape.out_width, shape.outputs),
            "weight": (shape.size, shape.size, shape.inputs, shape.outputs),
            "bias": (shape.outputs,),
        }
        x, dy, weight, bias = (_whole_numbers(rng, size) for size in sizes.values())
        skips = [
            _whole_numbers(rng, like.shape) if wanted else None
            for like, wanted in ((dy, shape.skip_joins), (x, shape.skip_leaves))
        ]
        x_, dy_, weight_, bias_ = map(portable.to_device, (x, dy, weight, bias))
        y_, dx_, dweight_, dbias_ = results = [
            portable.xp.empty_like(like) for like in (dy_, x_, weight_, bias_)
        ]
        joining, leaving = (None if skip is None else portable.to_device(skip) for skip in skips)
        oracle, work = portable.convolution(shape, weight_, bias_), Workspace(portable)
        oracle.forward(work, x_, y_, joining)
        oracle.backward(work, x_, y_, dy_, dx_, dweight_, dbias_, leaving)
        y, dx, dweight, dbias = map(portable.to_host, results)

        if shape.linked_output:
            y, dy = _packed(y), _packed(dy * (y > 0))
        if shape.linked_input:
            x, dx = _packed(x), _packed(dx * (x > 0))
        if shape.linked_skip:
            joining, leaving = (None if skip is None else tuned.to_device(_packed(skip)) for skip in skips)
        self.expected = {
            "output": y,
            "input gradient": dx,
            "weight gradient": dweight,
            "bias gradient": dbias,
        }
        self.written: list[Array] = [tuned.to_device(array) for array in self.expected.values()]
        y_, dx_, dweight_, dbias_ = self.written
        kernel, work = TensorCoreConvolution(tuned, shape, weight_, bias_), Workspace(tuned)
        x_, dy_ = tuned.to_device(x), tuned.to_device(dy)
        self.choices = [
            *kernel.refresh_choices(),
            *kernel.forward_choices(work, x_, y_, joining),
            *kernel.backward_choices(work, x_, y_, dy_, dx_, dweight_, dbias_, leaving),
        ]

    def run(self, tile: int) -> None:
        for array in self.written:
            array.view(np.uint8).fill(0xFF)  # NaN in either type, so that whatever is left unwritten shows
        for calls in self.choices:
            calls[min(tile, len(calls) - 1)].launch(self.tuned.capability)
        for (name, expected), array in zip(self.expected.items(), self.written, strict=True):
            if not np.array_equal(_as_floats(self.tuned.to_host(array)), _as_floats(expected)):
                raise Mismatch(f"tile {tile} gives a wrong {name} for {self.shape}")


def _whole_numbers(rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
    return rng.integers(-2, 3, size).astype(np.float32)


def _packed(image: np.ndarray) -> np.ndarray:
    channels = image.shape[-1]
    return to_bf16(np.pad(image, [(0, 0)] * 3 + [(0, padded(channels) - channels)]))


def _as_floats(array: np.ndarray) -> np.ndarray:
    return from_bf16(array) if array.dtype == BF16 else array
