"""Stacks of small matrix products, for processors with AVX-512 or AVX2.

Winograd's operands come from far memory and are used once. BLAS waits for each while it repacks it, and so
reaches about two thirds of its peak. This kernel reads them in place, and fetches the next pair of matrices
while it multiplies the present one.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gonet.backend.vector_code import VectorCode, compile_kernel, native_lanes

LANES = native_lanes() or 16
# This many vector registers (of 32, or of 16) hold a block of the result, which is 2, 3 or 4 vectors wide.
SUMS, WIDTHS = (24, (3, 4, 2)) if LANES == 16 else (12, (2,))
VECTOR_BYTES = 4 * LANES


def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """np.matmul for float32 stacks: (S, M, K) @ (S, K, N). Either may be a transposed view."""
    (_, rows, columns), depth = out.shape, left.shape[2]
    vectors, is_transposed = _best_width(columns), right.strides[2] != right.itemsize
    if vectors is None or rows < SUMS // vectors or (is_transposed and depth < LANES):
        np.matmul(left, right, out=out)
    else:
        _kernel()(left, right, out, np.empty(is_transposed * depth * columns + 16, np.float32), vectors)


@cache
def _best_width(columns: int) -> int | None:
    """The block width, in vectors, that covers the columns with least waste. None leaves the work to BLAS."""
    if not native_lanes():
        return None
    widths = [vectors for vectors in WIDTHS if -columns % (vectors * LANES) <= columns / 3]
    return min(
        (v for v in widths if v * LANES <= columns), key=lambda v: -columns % (v * LANES), default=None
    )


@cache
def _kernel() -> Callable[..., None]:
    stack = types.float32[:, :, :]
    return compile_kernel(_multiply, types.void(stack, stack, stack, types.float32[::1], types.intp))


def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, turned: np.ndarray, vectors: int) -> None:
    # Addresses and strides are in bytes. A last block steps back to end on the edge, and redoes a little.
    (stack, rows, columns), depth = out.shape, left.shape[2]
    height, width = SUMS // vectors, vectors * LANES
    blocks = -(-rows // height) * -(-columns // width)
    is_transposed = right.strides[2] != 4
    # What each block fetches of the next left and right matrices.
    left_share, right_share = 4 * rows * depth // blocks + 1, 4 * depth * columns // blocks + 1
    b_stride = 4 * columns if is_transposed else right.strides[1]
    strides = (*left.strides[1:], b_stride, out.strides[1], left_share // depth + 1, right_share // depth + 1)
    for item in range(stack):
        a = np.intp(left.ctypes.data) + item * left.strides[0]
        b = np.intp(right.ctypes.data) + item * right.strides[0]
        c = np.intp(out.ctypes.data) + item * out.strides[0]
        next_a, next_b = a + left.strides[0], b + right.strides[0]
        if is_transposed:
            source, b = b, (np.intp(turned.ctypes.data) + 63) // 64 * 64
            for first_column in range(0, columns, LANES):
                for first_step in range(0, depth, LANES):
                    j, k = min(first_column, columns - LANES), min(first_step, depth - LANES)
                    _transpose(
                        source + j * right.strides[2] + 4 * k,
                        right.strides[2],
                        b + k * b_stride + 4 * j,
                        b_stride,
                    )
        for first_row in range(0, rows, height):
            for first_column in range(0, columns, width):
                i, j = min(first_row, rows - height), min(first_column, columns - width)
                starts = a + i * left.strides[1], b + 4 * j, c + i * out.strides[1] + 4 * j, next_a, next_b
                if vectors == 2:
                    _block(2, depth, starts, strides)
                elif vectors == 3:
                    _block(3, depth, starts, strides)
                else:
                    _block(4, depth, starts, strides)
                next_a += left_share
                next_b += right_share


@intrinsic(prefer_literal=True)
def _block(typing_context: Any, vectors: Any, depth: Any, starts: Any, strides: Any) -> Any:
    """One block of c = a @ b."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        code, wide = VectorCode(builder, LANES), vectors.literal_value
        a, b, c, *upcoming = cgutils.unpack_tuple(builder, values[2])
        a_row, a_step, b_step, c_row, *upcoming_steps = cgutils.unpack_tuple(builder, values[3])
        places = {
            (i, j): code.at(c, (i, c_row), (j, VECTOR_BYTES))
            for i in range(SUMS // wide)
            for j in range(wide)
        }
        sums = {place: cgutils.alloca_once_value(builder, code.zero) for place in places}
        for address in places.values():
            code.prefetch(address)
        with cgutils.for_range(builder, values[1]) as step:
            for start, stride in zip(upcoming, upcoming_steps, strict=True):
                code.prefetch(code.at(start, (step.index, stride)))
            row = [code.load(code.at(b, (step.index, b_step), (j, VECTOR_BYTES))) for j in range(wide)]
            for i in range(SUMS // wide):
                factor = code.load_one(code.at(a, (step.index, a_step), (i, a_row)))
                for j in range(wide):
                    builder.store(code.add_product(builder.load(sums[i, j]), factor, row[j]), sums[i, j])
        for place, address in places.items():
            code.store(builder.load(sums[place]), address)

    return types.void(vectors, depth, starts, strides), generate


@intrinsic
def _transpose(typing_context: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """LANES x LANES floats, in registers: repeated perfect shuffles of the rows make the columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        code, half = VectorCode(builder, LANES), LANES // 2
        rows = [code.load(code.at(values[0], (i, values[1]))) for i in range(LANES)]
        halves = [[start + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
        for _ in range(LANES.bit_length() - 1):
            rows = [code.shuffle(rows[i], rows[i + half], lanes) for i in range(half) for lanes in halves]
        for i, row in enumerate(rows):
            code.store(row, code.at(values[2], (i, values[3])))

    return types.void(*[types.intp] * 4), generate
