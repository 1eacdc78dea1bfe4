"""Pictures on a Go board."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gonet import nn
from gonet.errors import GonetError
from gonet.go.board import Board
from gonet.go.diagram import COLUMN_LETTERS, STONE_COLOURS, WOOD, star_points
from gonet.go.encoding import PLANE_NAMES
from gonet.viz.figures import Axes, Figure, new_figure
from gonet.viz.images import gallery

HEAT = "#1565c0"
FAINTEST_LABELLED = 0.005


def position(
    board: Board, policy: ArrayLike | None = None, value: float | None = None, top: int = 5
) -> Figure:
    """The policy as a heat map, with the `top` moves labelled: `position(board, *model.assess(board))`."""
    figure = new_figure(6, 6.5)
    axes = figure.subplots()
    draw_board(axes, board.stones, board.last_move)
    title = board.turn_in_words + ("" if value is None else f", with a win rate of {(1 + value) / 2:.0%}")
    if policy is not None:
        if (shares := np.asarray(policy, float).ravel()).size != board.size**2:
            raise GonetError(f"the policy has {shares.size} numbers: give one for each of the board's points")
        shade(axes, np.sqrt(shares / (shares.max() or 1)).reshape(board.size, board.size))
        best = [move for move in np.argsort(-shares)[:top] if shares[move] >= FAINTEST_LABELLED]
        for move in best:
            ink = "white" if shares[move] > shares.max() / 3 else "black"
            label(axes, move, board.size, f"{100 * shares[move]:.0f}", ink)
        title += "\n" + "   ".join(f"{board.name_of(move)} {shares[move]:.0%}" for move in best[:6])
    axes.set_title(title, fontsize=11)
    return figure


def planes(board: Board | ArrayLike) -> Figure:
    """The 48 planes of a board, or of one position's array, by name."""
    stack = board.planes() if isinstance(board, Board) else np.asarray(board)
    if stack.ndim != 3 or len(stack) != len(PLANE_NAMES):
        raise GonetError(f"the planes are {stack.shape}: give one position's (48, size, size)")
    names = [f"{number} {name}" for number, name in enumerate(PLANE_NAMES)]
    return gallery(list(stack), names, columns=8, colours="Blues", limits=(0, 1))


def receptive_field(net: nn.Network, output: Any) -> Figure:
    """The points of the input that can affect an output; see `nn.receptive_field`."""
    if len(net.input_shape) != 3:
        raise GonetError("the network takes vectors, which have no picture: use nn.receptive_field")
    field = nn.receptive_field(net, output).max(axis=0)
    (height, width), figure = field.shape, new_figure(6, 6.3)
    axes = figure.subplots()
    if height == width <= len(COLUMN_LETTERS):
        is_move = isinstance(output, int | np.integer) and 0 <= output < field.size <= net.output_shape[0]
        draw_board(axes, np.zeros(field.shape, int), int(output) if is_move else None)
    shade(axes, 0.5 * field)
    span = f"{field.any(axis=1).sum()} x {field.any(axis=0).sum()}"
    axes.set_title(f"Receptive field: {span} of {height} x {width} points", fontsize=11)
    return figure


def draw_board(axes: Axes, stones: np.ndarray, marked: int | None) -> None:
    from matplotlib.patches import Circle

    size, lines = len(stones), np.arange(len(stones))
    axes.set(
        facecolor=WOOD, aspect="equal", xlim=(-0.7, size - 0.3), ylim=(size - 0.3, -0.7), autoscale_on=False
    )
    axes.set_xticks(lines, COLUMN_LETTERS[:size], fontsize=8)
    axes.set_yticks(lines, size - lines, fontsize=8)
    axes.tick_params(length=0)
    for draw in (axes.hlines, axes.vlines):
        draw(lines, 0, size - 1, color="#5a4420", linewidth=0.6, zorder=1)
    axes.scatter(*np.nonzero(star_points(size)), s=10, color="#5a4420", zorder=1)
    for row, column in np.argwhere(stones):
        colour = STONE_COLOURS[stones[row, column]]
        axes.add_artist(Circle((column, row), 0.47, facecolor=colour, edgecolor="black", lw=0.5, zorder=3))
    if marked is not None:
        axes.add_artist(Circle(divmod(marked, size)[::-1], 0.17, color="#d33", zorder=4))


def shade(axes: Axes, strength: np.ndarray) -> None:
    """`strength` is (height, width), from 0 to 1."""
    from matplotlib.colors import to_rgb

    colour = np.broadcast_to(to_rgb(HEAT), (*strength.shape, 3))
    axes.imshow(np.dstack([colour, 0.95 * strength]), interpolation="nearest", zorder=2)


def label(axes: Axes, move: int, size: int, text: str, ink: str) -> None:
    row, column = divmod(move, size)
    axes.text(
        column, row, text, color=ink, ha="center", va="center_baseline", size=9, weight="bold", zorder=5
    )
