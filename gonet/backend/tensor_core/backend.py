"""The tuned GPU back end."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
import triton
import triton.language as tl

from gonet.backend.base import Array, Backend, UpdateRule
from gonet.backend.convolution import Convolution, ConvShape
from gonet.backend.gpu import GpuBackend
from gonet.backend.tensor_core import array_kernels, self_check
from gonet.backend.tensor_core.convolution import BLOCK, TensorCoreConvolution
from gonet.backend.tensor_core.graph import Replay
from gonet.backend.tensor_core.launch import BF16, Call
from gonet.backend.tensor_core.tiles import padded
from gonet.backend.tensor_core.tuning import Findings
from gonet.errors import GonetError

log = logging.getLogger(__name__)


class TensorCoreBackend(GpuBackend):
    tier = "tuned"
    # Kernels index with 32 bits, and padding can widen a one-channel activation 16 times.
    slice_elements = (1 << 27) - 1

    def __init__(self, reason: str, may_fall_back: bool) -> None:
        super().__init__("bf16", reason)
        self.may_fall_back = may_fall_back
        self.shared_memory = self.properties["sharedMemPerBlockOptin"]
        self.multiprocessors = self.properties["multiProcessorCount"]
        self.findings = Findings(self.device, self.capability)

    def vetted(self, shapes: Iterable[ConvShape]) -> Backend:
        if not (new := [shape for shape in dict.fromkeys(shapes) if not self.findings.has_passed(shape)]):
            return self
        log.info("Compiling the GPU kernels, and checking them against plain CuPy; later runs reuse them")
        portable = GpuBackend("fp32", self.reason)
        try:
            self_check.check(self, portable, new)
        except Exception as error:  # a mismatch, or anything that a compiler or a driver may raise
            last_line = str(error).strip().rpartition("\n")[2]
            cause = f"the bf16 kernels failed their check ({type(error).__name__}: {last_line})"
            if not self.may_fall_back:
                raise GonetError(f"{cause}: choose --precision fp32") from error
            log.warning("Going on in fp32, on the portable tier: %s", cause)
            portable.reason = cause
            return portable
        self.findings.record_passes(new)
        return self

    def convolution(self, shape: ConvShape, weight: Array, bias: Array) -> Convolution:
        return TensorCoreConvolution(self, shape, weight, bias)

    def link_format(self, channels: int) -> tuple[int, np.dtype]:
        return padded(channels), BF16

    def launch(self, choices: Iterable[list[Call]]) -> None:
        for calls in choices:
            self.findings.fastest(calls).launch(self.capability)

    def replayable(self, step: Callable[[], None]) -> Callable[[], None]:
        return Replay(step)

    def sum_points(self, image: Array, out: Array) -> None:
        rows, height, width, channels = image.shape
        constants = {"POINTS": height * width, "CHANNELS": channels, "ROWS": 64, "COLUMNS": 32}
        grid = rows, math.ceil(channels / constants["COLUMNS"])
        Call(array_kernels.sum_points, grid, (image, out), constants).launch(self.capability)

    def spread(self, vector: Array, image: Array | None, out: Array) -> None:
        rows, height, width, channels = out.shape
        arguments = vector, out if image is None else image, out, rows * height * width
        constants = {"POINTS": height * width, "CHANNELS": channels, "ADD": image is not None, "BLOCK": BLOCK}
        Call(array_kernels.spread, (math.ceil(out.size / BLOCK),), arguments, constants).launch(
            self.capability
        )

    def update(
        self, rule: UpdateRule, weight: Array, gradient: Array, state: Sequence[Array], numbers: Array
    ) -> None:
        arguments = weight, gradient, state[0], state[-1], numbers, weight.size
        constants = {"RULE": _in_triton(rule), "STATES": len(state), "NUMBERS": numbers.size, "BLOCK": BLOCK}
        Call(array_kernels.update, (math.ceil(weight.size / BLOCK),), arguments, constants).launch(
            self.capability
        )


@cache
def _in_triton(rule: Any) -> Any:
    """The same source as a Triton function, where `sqrt` is Triton's."""
    names = {
        "__name__": rule.__module__,
        "sqrt": array_kernels.sqrt,
        "tl": tl,
        "Array": tl.tensor,
        "Any": tl.tensor,
    }
    return triton.jit(FunctionType(rule.__code__, names))
