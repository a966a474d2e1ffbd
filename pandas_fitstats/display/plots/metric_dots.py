"""A metric across groups and models, as a dot with its interval for each."""

import numpy as np
from matplotlib.axes import Axes

from pandas_fitstats.display.plots import metric_axis
from pandas_fitstats.display.plots.figures import (
    LITERAL,
    Canvas,
    Grid,
    Look,
    colour,
    marker,
    wrapped,
)
from pandas_fitstats.display.wording import Wording

_MOST_GROUPS = 30


def draw(canvas: Canvas, words: Wording, limit: int | None) -> None:
    groups, notes = words.groups_to_draw(limit or _MOST_GROUPS)
    metrics, models = len(words.titles), len(words.models)
    # Without keys the models are the rows, as on a leaderboard.
    by_model = not words.keys.names
    labels = words.models if by_model else words.keys.joined(groups)
    labels = [wrapped(label, 36, 2) for label in labels]
    per_row = 1 if by_model else models
    row_height = max(0.12 + 0.12 * per_row, 0.36 * any("\n" in label for label in labels))
    width = 3 + 3.5 * metrics + 1.5 * (per_row > 1)
    grid = Grid(metrics, metrics, width, 1.1 + row_height * len(labels), "y")
    panels = canvas.open(grid, metric_axis.title(words), notes, metric_axis.ONE_METRIC)

    offsets = (
        np.arange(models) if by_model else (np.arange(models) - (models - 1) / 2) * 0.7 / models
    )
    heights = np.arange(len(groups))[:, None] + offsets
    for i, axes in enumerate(panels):
        values, low, high = metric_axis.drawable(words, groups, i)
        for model, at in enumerate(heights.T):
            axes.hlines(at, low[:, model], high[:, model], color=colour(model), linewidth=1.2)
            axes.plot(values[:, model], at, **_dot(model))
        for row in range(1, len(labels), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
        metric_axis.finish(axes, "x", words, i, values)
        _note_reasons(axes, words.reasons(groups, i), values, heights)

    first = panels[0]
    first.set_yticks(range(len(labels)), labels, **LITERAL)
    first.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    for label, is_total in zip(first.get_yticklabels(), words.keys.is_total[groups], strict=False):
        label.set_fontweight("bold" if is_total else "normal")
    canvas.head(first, [], [])
    if per_row > 1:
        canvas.legend([(_dot(i), model) for i, model in enumerate(words.models)])


def _note_reasons(axes: Axes, reasons: np.ndarray, values: np.ndarray, heights: np.ndarray) -> None:
    """Write the reason where a dot or its interval would be."""
    to_screen = axes.xaxis.get_transform()
    centre = to_screen.transform(np.array(axes.get_xlim())).mean()
    (middle,) = to_screen.inverted().transform([centre])
    for at, reason in np.ndenumerate(reasons):
        # That a metric never has an interval is said once, in the notes.
        if reason and reason != "no interval":
            text = reason if np.isnan(values[at]) else f"no interval: {reason}"
            on_left = not values[at] < middle  # away from the dot
            axes.text(
                0.01 if on_left else 0.99, float(heights[at]), text,
                transform=axes.get_yaxis_transform(),
                ha="left" if on_left else "right", va="center", fontsize=7, style="italic",
                color=colour(at[1]),
            )  # fmt: skip


def _dot(model: int) -> Look:
    return {"color": colour(model), "marker": marker(model), "markersize": 5, "linestyle": ""}
