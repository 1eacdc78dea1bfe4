"""A position as text for a terminal, and as SVG for a notebook."""

import numpy as np

from gonet.go.handicap import fixed_layouts, most_fixed_stones

COLUMN_LETTERS = "ABCDEFGHJKLMNOPQRST"  # as on real boards, with no I
MARKS = ".XO"  # EMPTY, BLACK, WHITE
STAR = "+"
WOOD, STONE_COLOURS = "#e6c88c", (None, "#151515", "#fafafa")
PIXELS_A_POINT = 22


def star_points(size: int) -> np.ndarray:
    """(size, size) bool."""
    count = min(most_fixed_stones(size), 9 if size >= 15 else 5)
    return fixed_layouts(count, size)[0] > 0 if count else np.zeros((size, size), bool)


def as_text(stones: np.ndarray, last_move: int | None) -> str:
    """The last move is in brackets."""
    size = len(stones)
    marks = np.where(star_points(size) & (stones == 0), STAR, np.array(list(MARKS))[stones])
    lines = [[f"{size - row:2}", *f" {' '.join(marks[row])} "] for row in range(size)]
    if last_move is not None:
        row, column = divmod(last_move, size)
        lines[row][2 * column + 1], lines[row][2 * column + 3] = "(", ")"
    return "\n".join(["   " + " ".join(COLUMN_LETTERS[:size]), *("".join(line).rstrip() for line in lines)])


def as_svg(stones: np.ndarray, last_move: int | None, caption: str) -> str:
    size = len(stones)

    def disc(row: int, column: int, radius: float, fill: str | None, stroke: str = "#000") -> str:
        return f'<circle cx="{column}" cy="{row}" r="{radius}" fill="{fill}" stroke="{stroke}"/>'

    def label(row: float, column: float, text: object) -> str:
        return f'<text x="{column}" y="{row + 0.18}">{text}</text>'

    grid = "".join(f"M0 {line}H{size - 1}M{line} 0V{size - 1}" for line in range(size))
    parts = [
        f'<rect x="-1.5" y="-1.5" width="100%" height="100%" fill="{WOOD}"/><path d="{grid}" stroke="#000"/>',
        *(label(-0.95, line, COLUMN_LETTERS[line]) + label(line, -0.95, size - line) for line in range(size)),
        label(size, size / 2 - 0.5, caption),
        *(disc(row, column, 0.08, "#000") for row, column in np.argwhere(star_points(size))),
        *(disc(row, column, 0.47, STONE_COLOURS[stones[row, column]]) for row, column in np.argwhere(stones)),
        *([] if last_move is None else [disc(*divmod(last_move, size), 0.15, "#d33", "none")]),
    ]
    width, height = size + 1.25, size + 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * PIXELS_A_POINT}" '
        f'height="{height * PIXELS_A_POINT}" viewBox="-1.5 -1.5 {width} {height}" stroke-width="0.04" '
        f'font-family="sans-serif" font-size="0.5" text-anchor="middle">{"".join(parts)}</svg>'
    )
