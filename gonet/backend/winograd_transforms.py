"""The four Winograd transforms between an image and its tiles, as vector code generated from their matrices.

A tile touches up to 128 addresses, far more than a compiler will prove distinct, so it would not vectorise a
plain loop. `_transform_tile` therefore spells the vectors out in LLVM's portable form, which suits any CPU.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots

from gonet.backend.vector_code import INT32, VectorCode, compile_kernel, native_lanes, whole

POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)  # with infinity; each prefix is a set that rounds well
WIDEST_VECTOR = native_lanes() or 8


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
    """What a transform does, and what its `companion` array is. In brackets: the same with a skip."""

    INPUT = 0  # x -> tiles
    OUTPUT = 1  # tiles -> y, plus the bias (companion) [and `skip`], held above `floor`
    OUTPUT_GRADIENT = 2  # dy -> tiles, where y (companion) is above `floor` [and dy is zeroed elsewhere]
    INPUT_GRADIENT = 3  # tiles -> dx, summed where tiles overlap [plus `skip`]


def transform(stage: Stage, tile: int, size: int, channels: int, skips: bool) -> Callable[..., None]:
    """kernel(image, companion, skip, tiles, off_image, out_height, out_width, padding, floor)."""
    return _compiled(int(stage), tile, size, min(WIDEST_VECTOR, 1 << channels.bit_length() - 1), int(skips))


@cache
def _compiled(stage: int, tile: int, size: int, lanes: int, skips: int) -> Callable[..., None]:
    def kernel(
        image: np.ndarray,  # (N, H, W, C)
        companion: np.ndarray,
        skip: np.ndarray,
        tiles: np.ndarray,  # (components, tiles, C)
        off_image: np.ndarray,
        out_height: int,
        out_width: int,
        padding: int,
        floor: float,
    ) -> None:
        arrays, index = (image, companion, skip, tiles, off_image), 0
        for row in range(len(image)):
            for top in range(-padding, out_height - padding, tile):
                for left in range(-padding, out_width - padding, tile):
                    _transform_tile(
                        stage, tile, size, lanes, skips, arrays, (index, row, top, left, padding), floor
                    )
                    index += 1

    # Numba names machine code and cache files after the function, so each variant needs a name of its own.
    kernel.__qualname__ = f"{Stage(stage).name.lower()}_{tile}_{size}_{lanes}_{skips}"
    floats = types.float32
    arrays = *[floats[:, :, :, ::1]] * 3, floats[:, :, :], floats[:, ::1]
    return compile_kernel(kernel, types.void(*arrays, *[types.intp] * 3, floats))


@intrinsic(prefer_literal=True)
def _transform_tile(
    _: Any, stage: Any, tile: Any, size: Any, lanes: Any, skips: Any, arrays: Any, place: Any, floor: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        typed = zip(arrays, cgutils.unpack_tuple(builder, values[5]), strict=True)
        opened = [context.make_array(kind)(context, builder, value) for kind, value in typed]
        writer = _TileWriter(builder, lanes.literal_value, opened, values[6], values[7])
        writer.write(Stage(stage.literal_value), tile.literal_value, size.literal_value, skips.literal_value)

    return types.void(stage, tile, size, lanes, skips, arrays, place, floor), generate


class _TileWriter:
    """Emits the loop over one tile's channels."""

    def __init__(self, builder: Any, lanes: int, arrays: Sequence[Any], place: Any, floor: Any) -> None:
        self.builder = builder
        self.code = VectorCode(builder, lanes)
        self.image, self.companion, self.skip, self.tiles, self.zeros = (
            builder.ptrtoint(x.data, cgutils.intp_t) for x in arrays
        )
        self.bin = builder.add(self.zeros, builder.extract_value(arrays[4].strides, 0))
        self.index, self.row, self.top, self.left, self.padding = cgutils.unpack_tuple(builder, place)
        _, self.height, self.width, self.channels = cgutils.unpack_tuple(builder, arrays[0].shape)
        self.image_strides = cgutils.unpack_tuple(builder, arrays[0].strides)[:3]
        self.between_components, self.between_tiles, _ = cgutils.unpack_tuple(builder, arrays[3].strides)
        self.floor = self.code.splat(floor)

    def write(self, stage: Stage, tile: int, size: int, skips: int) -> None:
        b, matrices, lanes = self.builder, cook_toom(tile, size), whole(self.code.lanes)
        matrix = [matrices.input, matrices.output, matrices.output.T, matrices.input.T][stage]
        self.stage, self.tile, self.size, self.skips = stage, tile, size, skips
        with cgutils.for_range_slice(b, whole(0), self.channels, lanes) as (first_new, _):
            # The last vector steps back to end on the last channel, and so may redo a few.
            last = b.sub(self.channels, lanes)
            self.channel = b.select(b.icmp_signed("<", first_new, last), first_new, last)
            self.redone = b.sub(first_new, self.channel)
            side = matrix.shape[1]
            columns = [self.mix(matrix, [self.read(i, j) for i in range(side)]) for j in range(side)]
            for i, row in enumerate(zip(*columns, strict=True)):
                for j, value in enumerate(self.mix(matrix, row)):
                    self.put(value, i, j)

    def mix(self, matrix: np.ndarray, values: Sequence[Any]) -> list[Any]:
        """matrix @ values. A 0 costs nothing, and a sum starts from a 1 where it has one."""
        results = []
        for row in matrix:
            total = self.constant(-0.0)  # adding it changes nothing, so the compiler drops it
            for index in sorted(np.flatnonzero(row).tolist(), key=lambda index: row[index] != 1):
                total = self.code.add_product(total, self.constant(row[index]), values[index])
            results.append(total)
        return results

    def read(self, i: int, j: int) -> Any:
        if self.stage in (Stage.OUTPUT, Stage.INPUT_GRADIENT):
            return self.code.load(self.component(i, j))
        value = self.code.load(self.point(self.image, i, j, self.zeros))
        if self.stage == Stage.INPUT:
            return value
        y = self.code.load(self.point(self.companion, i, j, self.zeros))
        value = self.builder.select(self.builder.fcmp_ordered(">", y, self.floor), value, self.code.zero)
        if self.skips:
            self.code.store(value, self.point(self.image, i, j, self.bin))
        return value

    def put(self, value: Any, i: int, j: int) -> None:
        b, code = self.builder, self.code
        if self.stage in (Stage.INPUT, Stage.OUTPUT_GRADIENT):
            code.store(value, self.component(i, j))
            return
        target = self.point(self.image, i, j, self.bin)
        start_from = code.load(self.point(self.skip, i, j, self.zeros)) if self.skips else self.constant(-0.0)
        if self.stage == Stage.OUTPUT:
            value = b.fadd(b.fadd(value, start_from), code.load(code.at(self.companion, (self.channel, 4))))
            value = b.select(b.fcmp_ordered("<", value, self.floor), self.floor, value)  # a NaN stays one
        elif min(i, j) < self.size - 1:
            # Add what the tile above or to the left wrote here, and leave redone channels as they are.
            written = cgutils.false_bit
            for offset, start in ((i, self.top), (j, self.left)):
                if offset < self.size - 1:
                    written = b.or_(written, b.icmp_signed(">", start, b.neg(self.padding)))
            old, redone = code.load(target), code.splat(b.trunc(self.redone, INT32))
            value = b.fadd(value, b.select(written, old, start_from))
            value = b.select(b.icmp_signed("<", redone.type(list(range(code.lanes))), redone), old, value)
        else:
            value = b.fadd(value, start_from)
        code.store(value, target)

    def point(self, image: Any, i: int, j: int, off_image: Any) -> Any:
        b, code = self.builder, self.code
        y, x = b.add(self.top, whole(i)), b.add(self.left, whole(j))
        inside = b.and_(b.icmp_unsigned("<", y, self.height), b.icmp_unsigned("<", x, self.width))
        address = code.at(image, *zip((self.row, y, x), self.image_strides, strict=True))
        address = code.at(b.select(inside, address, off_image), (self.channel, 4))
        code.prefetch(code.at(address, (self.tile, self.image_strides[1])))  # for the next row of tiles
        return address

    def component(self, i: int, j: int) -> Any:
        number = i * (self.tile + self.size - 1) + j
        terms = (number, self.between_components), (self.index, self.between_tiles), (self.channel, 4)
        address = self.code.at(self.tiles, *terms)
        # The processor's own prefetcher cannot follow this many streams at once.
        self.code.prefetch(self.code.at(address, (1, self.between_tiles)))
        return address

    def constant(self, number: float) -> Any:
        return self.code.zero.type([float(number)] * self.code.lanes)
