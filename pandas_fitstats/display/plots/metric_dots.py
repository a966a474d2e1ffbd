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
from pandas_fitstats.display.plots.metric_axis import MetricAxis
from pandas_fitstats.display.plots.scored import Scored

_MOST_GROUPS = 30


def draw(canvas: Canvas, scored: Scored, limit: int | None) -> None:
    groups, notes = scored.groups_to_draw(limit or _MOST_GROUPS)
    drawn = scored.result.only(groups)
    metrics, models = len(drawn.metrics), len(drawn.models)
    if drawn.keys.names:
        labels, dots_per_row = drawn.keys.joined(np.arange(len(groups))), models
        offsets = (np.arange(models) - (models - 1) / 2) * 0.7 / models
    else:  # the models are the rows, as on a leaderboard
        labels, dots_per_row, offsets = drawn.models, 1, np.arange(models, dtype=float)
    labels = [wrapped(label, 36, 2) for label in labels]
    heights = np.arange(len(groups))[:, None] + offsets

    row_height = 0.12 + 0.12 * dots_per_row
    if any("\n" in label for label in labels):
        row_height = max(row_height, 0.36)
    legend_width = 1.5 if dots_per_row > 1 else 0
    grid = Grid(
        metrics, metrics, 3 + 3.5 * metrics + legend_width, 1.1 + row_height * len(labels), "y"
    )
    panels = canvas.open(grid, metric_axis.title(scored), notes, metric_axis.ONE_METRIC)

    for metric, axes in enumerate(panels):
        values, low, high = metric_axis.drawable(drawn, metric)
        for model, at in enumerate(heights.T):
            axes.hlines(at, low[:, model], high[:, model], color=colour(model), linewidth=1.2)
            axes.plot(values[:, model], at, **_dot(model))
        for row in range(1, len(labels), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
        MetricAxis(axes, "x", drawn.metrics[metric]).finish(drawn.titles[metric], values)
        _note_reasons(axes, drawn.reasons(metric), values, heights)

    first = panels[0]
    first.set_yticks(range(len(labels)), labels, **LITERAL)
    first.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    for label, is_total in zip(first.get_yticklabels(), drawn.keys.is_total, strict=False):
        label.set_fontweight("bold" if is_total else "normal")
    canvas.head(first, [], [])
    if dots_per_row > 1:
        canvas.legend([(_dot(position), model) for position, model in enumerate(drawn.models)])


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
