"""The four Winograd transforms between an image and its tiles, as vector code generated from their matrices.

A tile touches up to 128 addresses, far more than a compiler will prove distinct, so it would not vectorise a
plain loop. `_transform_tile` therefore spells the vectors out in LLVM's portable form, which suits any CPU.
Numba's cache watches one file only, so all that shapes the machine code stays in this one.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

from gonet.jit import compile_kernel

POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)  # with infinity; each prefix is a set that rounds well
WIDEST_VECTOR = 16
FUSABLE = ("contract",)


class Matrices(NamedTuple):
    """In one dimension, y = output @ ((filter @ w) * (input @ x))."""

    output: np.ndarray  # (tile, span)
    filter: np.ndarray  # (span, size)
    input: np.ndarray  # (span, span)


def cook_toom(tile: int, size: int) -> Matrices:
    """Correlation by evaluating polynomials at `span` points and interpolating their product."""
    span = tile + size - 1
    points = np.array(POINTS[: span - 1], float)

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    others = [np.delete(points, index) for index in range(span - 1)]
    interpolation = [*(np.append(polyfromroots(roots), 0) for roots in others), polyfromroots(points)]
    scales = [*(np.prod(point - roots) for point, roots in zip(points, others, strict=True)), 1]
    return Matrices(evaluation(tile).T, evaluation(size) / np.array(scales)[:, None], np.array(interpolation))


class Stage(IntEnum):
    """What a transform does, and what its `companion` array is."""

    INPUT = 0  # x -> tiles
    OUTPUT = 1  # tiles -> y, plus the bias (companion), held above `floor`
    OUTPUT_GRADIENT = 2  # dy -> tiles, where y (companion) is above `floor`
    INPUT_GRADIENT = 3  # tiles -> dx, summed where tiles overlap


def transform(stage: Stage, tile: int, size: int, channels: int) -> Callable[..., None]:
    """kernel(image, companion, tiles, off_image, out_height, out_width, padding, floor)."""
    return _compiled(int(stage), tile, size, min(WIDEST_VECTOR, 1 << channels.bit_length() - 1))


@cache
def _compiled(stage: int, tile: int, size: int, lanes: int) -> Callable[..., None]:
    def kernel(
        image: np.ndarray,  # (N, H, W, C)
        companion: np.ndarray,
        tiles: np.ndarray,  # (components, tiles, C)
        off_image: np.ndarray,
        out_height: int,
        out_width: int,
        padding: int,
        floor: float,
    ) -> None:
        index = 0
        for row in range(len(image)):
            for top in range(-padding, out_height - padding, tile):
                for left in range(-padding, out_width - padding, tile):
                    place = (index, row, top, left, padding)
                    _transform_tile(
                        stage, tile, size, lanes, image, companion, tiles, off_image, place, floor
                    )
                    index += 1

    # Numba names machine code and cache files after the function, so each variant needs a name of its own.
    kernel.__qualname__ = f"{Stage(stage).name.lower()}_{tile}_{size}_{lanes}"
    images, whole = types.float32[:, :, :, ::1], types.intp
    arguments = (
        images,
        images,
        types.float32[:, :, :],
        types.float32[:, ::1],
        whole,
        whole,
        whole,
        types.float32,
    )
    return compile_kernel(kernel, types.void(*arguments), "the CPU convolution")


@intrinsic(prefer_literal=True)
def _transform_tile(
    typing_context: Any,
    stage: Any,
    tile: Any,
    size: Any,
    lanes: Any,
    image: Any,
    companion: Any,
    tiles: Any,
    off_image: Any,
    place: Any,
    floor: Any,
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        arrays = [context.make_array(signature.args[i])(context, builder, values[i]) for i in range(4, 8)]
        writer = _TileWriter(builder, lanes.literal_value, arrays, values[8], values[9])
        writer.write(Stage(stage.literal_value), tile.literal_value, size.literal_value)

    return types.void(stage, tile, size, lanes, image, companion, tiles, off_image, place, floor), generate


class _TileWriter:
    """Emits the loop over one tile's channels. Addresses are in floats from an array's start."""

    def __init__(self, builder: Any, lanes: int, arrays: Sequence[Any], place: Any, floor: Any) -> None:
        self.builder = builder
        self.lanes = lanes
        self.vector = ir.VectorType(ir.FloatType(), lanes)
        self.image, self.companion, self.tiles, self.off_image = arrays
        self.index, self.row, self.top, self.left, self.padding = cgutils.unpack_tuple(builder, place)
        _, self.height, self.width, self.channels = cgutils.unpack_tuple(builder, self.image.shape)
        self.floor = self.splat(floor)

    def write(self, stage: Stage, tile: int, size: int) -> None:
        b, matrices = self.builder, cook_toom(tile, size)
        matrix = [matrices.input, matrices.output, matrices.output.T, matrices.input.T][stage]
        span = tile + size - 1
        with cgutils.for_range_slice(b, _whole(0), self.channels, _whole(self.lanes)) as (first_new, _):
            # The last vector steps back to end on the last channel, and so may redo a few.
            last = b.sub(self.channels, _whole(self.lanes))
            self.channel = b.select(b.icmp_signed("<", first_new, last), first_new, last)

            def read(i: int, j: int) -> Any:
                if stage in (Stage.OUTPUT, Stage.INPUT_GRADIENT):
                    return self.load(self.component(i * span + j))
                value = self.load(self.point(self.image, i, j))
                if stage == Stage.INPUT:
                    return value
                active = b.fcmp_ordered(">", self.load(self.point(self.companion, i, j)), self.floor)
                return b.select(active, value, self.vector(None))

            side = matrix.shape[1]
            columns = [self.mix(matrix, [read(i, j) for i in range(side)]) for j in range(side)]
            for i, row in enumerate(zip(*columns, strict=True)):
                for j, value in enumerate(self.mix(matrix, row)):
                    if stage in (Stage.INPUT, Stage.OUTPUT_GRADIENT):
                        self.store(value, self.component(i * span + j))
                        continue
                    target = self.point(self.image, i, j, writing=True)
                    if stage == Stage.OUTPUT:
                        value = b.fadd(value, self.load(self.companion.data))
                        value = b.select(b.fcmp_ordered("<", value, self.floor), self.floor, value)
                    elif min(i, j) < size - 1:
                        value = self.add_overlap(value, target, i < size - 1, j < size - 1, first_new)
                    self.store(value, target)

    def mix(self, matrix: np.ndarray, values: Sequence[Any]) -> list[Any]:
        """matrix @ values, with no work for a 0 and no product for a 1."""
        b, results = self.builder, []
        for row in matrix:
            terms = sorted(((float(c), i) for i, c in enumerate(row) if c), key=lambda term: term[0] != 1)
            scaled = [
                values[i] if c == 1 else b.fmul(values[i], self.vector([c] * self.lanes), flags=FUSABLE)
                for c, i in terms
            ]
            total = scaled[0]
            for term in scaled[1:]:
                total = b.fadd(total, term, flags=FUSABLE)
            results.append(total)
        return results

    def add_overlap(self, value: Any, target: Any, upper: bool, leftmost: bool, first_new: Any) -> Any:
        """Adds what the tile above or to the left has written here, and leaves redone channels as they are."""
        b, written = self.builder, cgutils.false_bit
        for overlaps, start in ((upper, self.top), (leftmost, self.left)):
            if overlaps:
                written = b.or_(written, b.icmp_signed(">", start, b.neg(self.padding)))
        old = self.load(target)
        total = b.fadd(value, b.select(written, old, self.vector(None)))
        redone = self.splat(b.trunc(b.sub(first_new, self.channel), ir.IntType(32)))
        return b.select(b.icmp_signed("<", redone.type(list(range(self.lanes))), redone), old, total)

    def point(self, array: Any, i: int, j: int, writing: bool = False) -> Any:
        b = self.builder
        y, x = b.add(self.top, _whole(i)), b.add(self.left, _whole(j))
        inside = b.and_(b.icmp_unsigned("<", y, self.height), b.icmp_unsigned("<", x, self.width))
        offset = b.mul(b.add(b.mul(b.add(b.mul(self.row, self.height), y), self.width), x), self.channels)
        spare = b.mul(b.extract_value(self.off_image.shape, 1), _whole(int(writing)))
        return b.select(inside, b.gep(array.data, [offset]), b.gep(self.off_image.data, [spare]))

    def component(self, number: int) -> Any:
        b = self.builder
        between_components, between_tiles, _ = cgutils.unpack_tuple(b, self.tiles.strides)
        in_bytes = b.add(b.mul(between_components, _whole(number)), b.mul(between_tiles, self.index))
        return b.gep(self.tiles.data, [b.ashr(in_bytes, _whole(2))])

    def load(self, start: Any) -> Any:
        return self.builder.load(self.at_channel(start), align=4)

    def store(self, value: Any, start: Any) -> None:
        self.builder.store(value, self.at_channel(start), align=4)

    def at_channel(self, start: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(start, [self.channel]), self.vector.as_pointer())

    def splat(self, scalar: Any) -> Any:
        blank = ir.VectorType(scalar.type, self.lanes)(None)
        first = self.builder.insert_element(blank, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), self.lanes)(None))


def _whole(number: int) -> Any:
    return cgutils.intp_t(number)
