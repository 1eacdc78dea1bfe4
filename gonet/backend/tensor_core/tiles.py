"""The few block shapes that a matrix product may use."""

from typing import NamedTuple

# (rows, most columns, warps): for large batches, for middling ones, and for those that cannot fill the GPU.
OUTLINES = ((128, 256, 8), (128, 128, 8), (64, 128, 4))
MOST_COLUMNS_BEFORE_HOPPER = 128  # older tensor cores take their operands from registers, and run out
MOST_STAGES = 4
POWERS = (256, 128, 64, 32, 16)


class Tile(NamedTuple):
    rows: int
    wide: int
    narrow: int
    step: int  # along the sum
    warps: int
    stages: int

    @property
    def columns(self) -> int:
        return self.wide + self.narrow

    def constants(self) -> dict[str, int]:
        return {"ROWS": self.rows, "WIDE": self.wide, "NARROW": self.narrow, "STEP": self.step}


def padded(channels: int) -> int:
    return 16 if channels <= 16 else -(-channels // 32) * 32


def longest_step(depth: int) -> int:
    return next(step for step in (64, 32, 16) if depth % step == 0)


def tiles_for(columns: int, step: int, capability: int, shared_memory: int) -> list[Tile]:
    """Every tile that divides `columns` exactly, with as many loads in flight as shared memory has room for.

    All sum in the same order, so the choice among them does not change the result.
    """
    pairs = [(wide, narrow) for wide in POWERS for narrow in (0, *POWERS[:-1]) if narrow < wide]
    tiles = []
    for rows, most, warps in OUTLINES:
        most = most if capability >= 90 else min(most, MOST_COLUMNS_BEFORE_HOPPER)
        wide, narrow = max(
            (pair for pair in pairs if sum(pair) <= most and columns % sum(pair) == 0), key=sum
        )
        stages = min(MOST_STAGES, shared_memory // ((rows + wide + narrow) * step * 2))
        tiles.append(Tile(rows, wide, narrow, step, warps, stages))
    return list(dict.fromkeys(tiles))
