"""Lines over time: a run's progress, and a game's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gonet.errors import GonetError
from gonet.viz.figures import Figure, new_figure

# A panel's title, its name among the training figures, and its names among the validation ones.
PANELS = (
    ("loss", "loss", ("loss", "value_mse")),
    ("accuracy", "accuracy", ("top1", "accuracy", "winner")),
)


def curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """From what `fit` returns, or the entries of a run's metrics.jsonl."""
    if not history:
        raise GonetError("the run has no report yet: try again when it has trained for longer")
    validated = history[-1].get("validation", {})
    is_two_headed = {"top1", "value_mse"} <= validated.keys()
    panels = [*PANELS, *[("value error", "", ("value_mse",))] * is_two_headed]
    figure, positions = new_figure(4 * len(panels), 3.4), [entry["positions"] for entry in history]
    for axes, (title, trained, names) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        if trained:
            whole = "training, all heads" if is_two_headed and trained == "loss" else "training"
            axes.plot(positions, [entry[trained] for entry in history], ".-", label=whole, color="#999")
        if name := next((name for name in names if name in validated), None):
            axes.plot(positions, [entry["validation"][name] for entry in history], ".-", label="validation")
        axes.set(title=title, xlabel="positions")
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def win_rates(for_black: Sequence[float], notes: Mapping[int, str]) -> Figure:
    """Black's win rate after 0, 1, 2... moves, with `notes` at some of them."""
    figure, rates = new_figure(10, 3.8), 100 * np.asarray(for_black)
    axes, moves = figure.subplots(), np.arange(len(for_black))
    axes.fill_between(moves, rates, 50, where=rates >= 50, interpolate=True, color="#333", alpha=0.5, lw=0)
    axes.fill_between(moves, rates, 50, where=rates <= 50, interpolate=True, color="#ddd", lw=0)
    axes.plot(moves, rates, color="#1565c0")
    for order, (move, text) in enumerate(sorted(notes.items())):
        axes.plot(move, rates[move], "o", color="#d33")
        # In rows along the top and bottom, so that neighbours do not overlap.
        place, line = (move, (95, 3, 88, 10)[order % 4]), {"arrowstyle": "-", "color": "#d33", "lw": 0.6}
        axes.annotate(text, (move, rates[move]), place, ha="center", size=8, arrowprops=line)
    axes.set(xlabel="move", ylabel="Black's win rate, %", ylim=(0, 100))
    axes.margins(x=0.02)
    axes.grid(alpha=0.3)
    return figure
