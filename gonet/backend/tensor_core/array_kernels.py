"""The Triton kernels that only move, convert or add up elements. `conv_kernels` describes the layouts."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def _unpadded(
    index: tensor, INPUTS: constexpr, OUTPUTS: constexpr, PADDED_INPUTS: constexpr, PADDED_OUTPUTS: constexpr
) -> tuple:
    """For an element of the packed weights: its place in the master weights, and whether it has one."""
    output = index % PADDED_OUTPUTS
    channel = index // PADDED_OUTPUTS % PADDED_INPUTS
    tap = index // (PADDED_OUTPUTS * PADDED_INPUTS)
    return (tap * INPUTS + channel) * OUTPUTS + output, (channel < INPUTS) & (output < OUTPUTS)


@triton.jit
def sum_parts(
    parts: tensor,
    dweight: tensor,
    dbias: tensor,
    splits: tensor,
    TAPS: constexpr,
    INPUTS: constexpr,
    OUTPUTS: constexpr,
    PADDED_INPUTS: constexpr,
    PADDED_OUTPUTS: constexpr,
    BLOCK: constexpr,
) -> None:
    WEIGHTS: constexpr = TAPS * PADDED_INPUTS * PADDED_OUTPUTS
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for split in tl.range(splits, loop_unroll_factor=4):
        total += tl.load(
            parts + split * (WEIGHTS + PADDED_OUTPUTS) + index, index < WEIGHTS + PADDED_OUTPUTS, 0.0
        )
    place, real = _unpadded(index, INPUTS, OUTPUTS, PADDED_INPUTS, PADDED_OUTPUTS)
    tl.store(dweight + place, total, real & (index < WEIGHTS))
    tl.store(dbias + index - WEIGHTS, total, (index >= WEIGHTS) & (index < WEIGHTS + OUTPUTS))


@triton.jit
def pack_weights(
    weight: tensor,
    packed: tensor,
    TAPS: constexpr,
    INPUTS: constexpr,
    OUTPUTS: constexpr,
    PADDED_INPUTS: constexpr,
    PADDED_OUTPUTS: constexpr,
    BLOCK: constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = index < TAPS * PADDED_INPUTS * PADDED_OUTPUTS
    place, real = _unpadded(index, INPUTS, OUTPUTS, PADDED_INPUTS, PADDED_OUTPUTS)
    tl.store(packed + index, tl.load(weight + place, real & live, 0.0).to(tl.bfloat16), live)


@triton.jit
def pack_image(
    image: tensor,  # (points, CHANNELS) fp32
    gate: tensor,  # with GATED, values pass only where this is above zero: a ReLU's mask
    packed: tensor,  # (points, PADDED) bf16
    points: tensor,
    CHANNELS: constexpr,
    PADDED: constexpr,
    GATED: constexpr,
    WRITE_BACK: constexpr,  # the gated values, to `image`
    BLOCK: constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = index < points * PADDED
    place = index // PADDED * CHANNELS + index % PADDED
    real = live & (index % PADDED < CHANNELS)
    values = tl.load(image + place, real, 0.0)
    if GATED:
        values = tl.where(tl.load(gate + place, real, 0.0) > 0, values, 0.0)
    if WRITE_BACK:
        tl.store(image + place, values, real)
    tl.store(packed + index, values.to(tl.bfloat16), live)


@triton.jit
def sum_points(
    image: tensor,  # (N, POINTS, CHANNELS) fp32
    sums: tensor,  # (N, CHANNELS) fp32
    POINTS: constexpr,
    CHANNELS: constexpr,
    ROWS: constexpr,
    COLUMNS: constexpr,
) -> None:
    channel = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, POINTS, ROWS):
        point = first + tl.arange(0, ROWS)
        places = (tl.program_id(0) * POINTS + point[:, None]) * CHANNELS + channel[None, :]
        total += tl.load(image + places, (point < POINTS)[:, None] & (channel < CHANNELS)[None, :], 0.0)
    tl.store(sums + tl.program_id(0) * CHANNELS + channel, tl.sum(total, axis=0), channel < CHANNELS)


@triton.jit
def spread(
    vector: tensor,  # (N, CHANNELS) fp32
    image: tensor,  # with ADD
    target: tensor,  # (N, POINTS, CHANNELS) fp32
    points: tensor,  # N * POINTS
    POINTS: constexpr,
    CHANNELS: constexpr,
    ADD: constexpr,
    BLOCK: constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = index < points * CHANNELS
    values = tl.load(vector + index // (POINTS * CHANNELS) * CHANNELS + index % CHANNELS, live, 0.0)
    if ADD:
        values += tl.load(image + index, live, 0.0)
    tl.store(target + index, values, live)


@triton.jit
def update(
    weight: tensor,
    gradient: tensor,
    first: tensor,  # the optimiser's state: one vector, or with STATES == 2, two
    second: tensor,
    numbers: tensor,
    size: tensor,
    RULE: constexpr,
    STATES: constexpr,
    NUMBERS: constexpr,
    BLOCK: constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = index < size
    state: tl.tuple = (tl.load(first + index, live, 0.0),)
    if STATES == 2:
        state += (tl.load(second + index, live, 0.0),)
    loaded: tl.tuple = ()
    for number in tl.static_range(NUMBERS):
        loaded += (tl.load(numbers + number),)
    new_weight, new_state = RULE(
        tl.load(weight + index, live, 0.0), tl.load(gradient + index, live, 0.0), state, loaded
    )
    tl.store(weight + index, new_weight, live)
    tl.store(first + index, new_state[0], live)
    if STATES == 2:
        tl.store(second + index, new_state[1], live)


@triton.jit
def sqrt(values: tensor) -> tensor:
    """For optimisers' rules: rounded correctly, as NumPy's is."""
    return tl.sqrt_rn(values)
