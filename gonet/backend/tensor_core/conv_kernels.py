"""The Triton convolutions, as implicit matrix products: bf16 operands, summed in fp32.

Images are (N, H, W, C), a matrix with a row for each point. Packed weights are (taps, inputs, outputs).
Packed channels are padded with zeros to a multiple of 16. Block sizes must be powers of two, so a block of
columns is two: WIDE and NARROW (192 = 128 + 64), the second perhaps 0.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def convolve(
    source: tensor,  # (N, HEIGHT, WIDTH, DEPTH) bf16
    weights: tensor,
    companion: tensor,  # forward: the bias. Backward, with RELU: the layer's input, shaped as `target`
    skip: tensor,  # (points, SKIP), bf16 or fp32: added to the result, before the ReLU or its mask
    target: tensor,  # (N, OUT_HEIGHT, OUT_WIDTH, STORED), bf16 or fp32
    points: tensor,  # N * OUT_HEIGHT * OUT_WIDTH
    HEIGHT: constexpr,
    WIDTH: constexpr,
    SIZE: constexpr,
    PADDING: constexpr,
    DEPTH: constexpr,  # padded channels of the source
    COLUMNS: constexpr,  # padded channels of the result
    CHANNELS: constexpr,  # its real ones
    STORED: constexpr,  # COLUMNS or CHANNELS
    SKIP: constexpr,  # the same, or 0 for no skip
    RELU: constexpr,
    BACKWARD: constexpr,  # the input gradient: the same sum, with the filter flipped and transposed
    ROWS: constexpr,
    WIDE: constexpr,
    NARROW: constexpr,
    STEP: constexpr,
) -> None:
    # Blocks that share rows are neighbours in the grid, so they meet the source in the cache.
    point = tl.program_id(0) // (COLUMNS // (WIDE + NARROW)) * ROWS + tl.arange(0, ROWS)
    first_column = tl.program_id(0) % (COLUMNS // (WIDE + NARROW)) * (WIDE + NARROW)
    top, left, corner = _window(point, HEIGHT, WIDTH, SIZE, PADDING)
    wide = first_column + tl.arange(0, WIDE)
    wide_sum = tl.zeros((ROWS, WIDE), tl.float32)
    if NARROW > 0:
        narrow = first_column + WIDE + tl.arange(0, NARROW)
        narrow_sum = tl.zeros((ROWS, NARROW), tl.float32)

    for step in range(SIZE * SIZE * (DEPTH // STEP)):
        tap = step // (DEPTH // STEP)
        depth = step % (DEPTH // STEP) * STEP + tl.arange(0, STEP)
        row = top + tap // SIZE
        column = left + tap % SIZE
        inside = (point < points) & (row >= 0) & (row < HEIGHT) & (column >= 0) & (column < WIDTH)
        shifted = corner + tap // SIZE * WIDTH + tap % SIZE
        block = tl.load(source + shifted[:, None] * DEPTH + depth[None, :], inside[:, None], 0.0)
        wide_sum = tl.dot(
            block, _filters(weights, tap, depth, wide, SIZE, DEPTH, COLUMNS, BACKWARD), wide_sum
        )
        if NARROW > 0:
            filters = _filters(weights, tap, depth, narrow, SIZE, DEPTH, COLUMNS, BACKWARD)
            narrow_sum = tl.dot(block, filters, narrow_sum)

    _finish(wide_sum, companion, skip, target, point, points, wide, CHANNELS, STORED, SKIP, RELU, BACKWARD)
    if NARROW > 0:
        _finish(
            narrow_sum, companion, skip, target, point, points, narrow, CHANNELS, STORED, SKIP, RELU, BACKWARD
        )


@triton.jit
def _window(point: tensor, HEIGHT: constexpr, WIDTH: constexpr, SIZE: constexpr, PADDING: constexpr) -> tuple:
    """Where the filter starts for each output point: its top row, left column, and that point's number."""
    OUT_HEIGHT: constexpr = HEIGHT + 2 * PADDING - SIZE + 1
    OUT_WIDTH: constexpr = WIDTH + 2 * PADDING - SIZE + 1
    top = point // OUT_WIDTH % OUT_HEIGHT - PADDING
    left = point % OUT_WIDTH - PADDING
    if 2 * PADDING == SIZE - 1:
        corner = point - PADDING * (WIDTH + 1)
    else:
        corner = (point // (OUT_HEIGHT * OUT_WIDTH) * HEIGHT + top) * WIDTH + left
    return top, left, corner


@triton.jit
def _filters(
    weights: tensor,
    tap: tensor,
    depth: tensor,
    columns: tensor,
    SIZE: constexpr,
    DEPTH: constexpr,
    COLUMNS: constexpr,
    BACKWARD: constexpr,
) -> tensor:
    """(depth, columns). Tensor cores read either order, so one copy of the weights serves both passes."""
    if BACKWARD:
        block = tl.load(
            weights + ((SIZE * SIZE - 1 - tap) * COLUMNS + columns[:, None]) * DEPTH + depth[None, :]
        ).T
    else:
        block = tl.load(weights + (tap * DEPTH + depth[:, None]) * COLUMNS + columns[None, :])
    return block


@triton.jit
def _finish(
    total: tensor,
    companion: tensor,
    skip: tensor,
    target: tensor,
    point: tensor,
    points: tensor,
    columns: tensor,
    CHANNELS: constexpr,
    STORED: constexpr,
    SKIP: constexpr,
    RELU: constexpr,
    BACKWARD: constexpr,
) -> None:
    places = point[:, None] * STORED + columns[None, :]
    stored = (point < points)[:, None] & (columns < STORED)[None, :]
    if SKIP > 0:
        skipped = (point < points)[:, None] & (columns < SKIP)[None, :]
        total += tl.load(skip + point[:, None] * SKIP + columns[None, :], skipped, 0.0).to(tl.float32)
    if not BACKWARD:
        total += tl.load(companion + columns, columns < CHANNELS, 0.0)[None, :]
        if RELU:
            total = tl.where(total <= 0, 0.0, total)  # unlike `maximum`, this lets a NaN be seen
    result = total.to(target.dtype.element_ty)
    if BACKWARD and RELU:
        result = tl.where(
            tl.load(companion + places, stored, 0.0).to(tl.float32) > 0, result, tl.zeros_like(result)
        )
    tl.store(target + places, result, stored)


@triton.jit
def weight_gradient(
    x: tensor,  # (N, HEIGHT, WIDTH, INPUTS) bf16
    dy: tensor,  # (points, COLUMNS) bf16
    ones: tensor,  # (16,) bf16
    parts: tensor,  # (splits, taps * INPUTS + 1, COLUMNS) fp32: the last row is the bias's gradient
    points: tensor,
    steps: tensor,  # of STEP points, for each split
    HEIGHT: constexpr,
    WIDTH: constexpr,
    SIZE: constexpr,
    PADDING: constexpr,
    INPUTS: constexpr,
    COLUMNS: constexpr,
    ROWS: constexpr,
    WIDE: constexpr,
    NARROW: constexpr,
    STEP: constexpr,
) -> None:
    """Each split sums over its own points, and `sum_parts` adds them in order: no atomics, no chance."""
    WEIGHTS: constexpr = SIZE * SIZE * INPUTS
    entry = tl.program_id(0) // (COLUMNS // (WIDE + NARROW)) * ROWS + tl.arange(0, ROWS)
    first_column = tl.program_id(0) % (COLUMNS // (WIDE + NARROW)) * (WIDE + NARROW)
    # A bias is the weight of an input that is always 1, so entries past the weights read `ones`.
    is_weight = (entry < WEIGHTS)[:, None]
    down = entry // INPUTS // SIZE
    across = entry // INPUTS % SIZE
    shift = tl.max_contiguous(tl.multiple_of((down * WIDTH + across) * INPUTS + entry % INPUTS, 16), 16)
    wide = first_column + tl.arange(0, WIDE)
    wide_sum = tl.zeros((ROWS, WIDE), tl.float32)
    if NARROW > 0:
        narrow = first_column + WIDE + tl.arange(0, NARROW)
        narrow_sum = tl.zeros((ROWS, NARROW), tl.float32)

    for step in range(steps):
        point = (tl.program_id(1) * steps + step) * STEP + tl.arange(0, STEP)
        top, left, corner = _window(point, HEIGHT, WIDTH, SIZE, PADDING)
        row = down[:, None] + top[None, :]
        column = across[:, None] + left[None, :]
        inside = (row >= 0) & (row < HEIGHT) & (column >= 0) & (column < WIDTH)
        places = tl.where(
            is_weight, x + shift[:, None] + corner[None, :] * INPUTS, ones + (entry % 16)[:, None]
        )
        block = tl.load(places, (point < points)[None, :] & (inside | ~is_weight), 0.0)
        live = (point < points)[:, None]
        gradients = dy + point[:, None] * COLUMNS
        wide_sum = tl.dot(block, tl.load(gradients + wide[None, :], live, 0.0), wide_sum)
        if NARROW > 0:
            narrow_sum = tl.dot(block, tl.load(gradients + narrow[None, :], live, 0.0), narrow_sum)

    part = parts + (tl.program_id(1) * (WEIGHTS + 1) + entry)[:, None] * COLUMNS
    tl.store(part + wide[None, :], wide_sum, (entry <= WEIGHTS)[:, None])
    if NARROW > 0:
        tl.store(part + narrow[None, :], narrow_sum, (entry <= WEIGHTS)[:, None])
