"""Scatter and residual plots: a panel of rows for each group and model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from pandas_fitstats.display.figures import (
    COLOURS,
    GREY,
    LARGEST,
    LITERAL,
    joined,
    new_figure,
    style,
    wrapped,
)
from pandas_fitstats.display.wording import Wording
from pandas_fitstats.scoring.layout import lay_out
from pandas_fitstats.scoring.levels import levels
from pandas_fitstats.scoring.reading import FrameReader
from pandas_fitstats.scoring.tidy import tidy_levels
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.rows import Block, is_usable
from pandas_fitstats.stats.wide import quiet

_MOST_PANELS = 16
_MOST_POINTS = 2000
_BINS = 80
_SHADES = LinearSegmentedColormap.from_list("density", ["#cfe3f3", "#3b8fc4", "#04264a"])


def draw(reader: FrameReader, residual: bool, limit: int | None) -> Figure:
    request, rows = reader.request, reader.rows()
    found = levels(reader.tally, request, reader)
    layout = lay_out(found, request)
    words = Wording(tidy_levels(found, layout, request), request)
    # The rows are sorted by key, so the groups of each level lie end to end among them.
    ranges = [Ranges.end_to_end(level.groups.moments[0].rows) for level in found]
    first, length = (np.concatenate(parts)[layout.order] for parts in zip(*ranges, strict=True))
    models = words.model_names()
    limit = limit or max(_MOST_PANELS // len(models), 1)
    groups, notes = words.groups_to_draw(limit)
    if words.grid("n")[groups].max(initial=0) > _MOST_POINTS:
        notes.append(
            f"Darker means more {'rows' if request.weights is None else 'weight'}, on a log scale."
        )

    panels = len(groups) * len(models)
    across = min(max(panels, 1), 4 if len(models) > 5 else max(4 // len(models), 1) * len(models))
    across = 2 if panels == 4 and len(models) < 3 else across
    down, side = max(-(-panels // across), 1), 5.2 if panels < 2 else 3.6 if across < 3 else 3.0
    title = "Residuals against predictions" if residual else "Actual against predicted values"
    title += f", by {', '.join(words.key_names())}." if request.by else "."
    figure = new_figure(side * across, (side + 0.3) * down, title, notes)

    titles = [joined(texts) for texts in words.key_texts(groups)]
    for i, group in enumerate(groups):
        positions = slice(first[group], first[group] + length[group])
        for pair, (actual, predicted) in enumerate(request.pairs):
            axes = figure.add_subplot(down, across, i * len(models) + pair + 1)
            style(axes)
            _draw_rows(axes, rows[pair].block.take(rows[pair].order[positions]), residual)
            heading = [titles[i]] * bool(request.by) + [models[pair]] * (len(models) > 1)
            width, vertical = int(side * 11), f"{actual} − {predicted}" if residual else str(actual)
            scores = _scores(words, group, pair, int(side * 14))
            axes.set_title(
                wrapped(" · ".join(heading), width), x=0, ha="left", fontsize=9, fontweight="bold",
                pad=8 + 10 * len(scores), **LITERAL,
            )  # fmt: skip
            axes.text(
                0,
                1.02,
                "\n".join(scores),
                transform=axes.transAxes,
                fontsize=8,
                va="bottom",
                **LITERAL,
            )
            axes.set_xlabel(wrapped(str(predicted), width, 2), fontsize=8, **LITERAL)
            axes.set_ylabel(wrapped(vertical, width, 2), fontsize=8, **LITERAL)
    return figure


def _scores(words: Wording, group: int, pair: int, width: int) -> list[str]:
    """Give the lines of text that hold a panel's metrics and count."""
    items = [
        f"{metric.title}{':' if np.isnan(words.values[group, pair, i]) else ' ='} "
        + words.cells(np.array([group]), pair, i)[0]
        for i, metric in enumerate(words.request.metrics)
    ]
    lines: list[str] = []
    for item in [*items, f"n = {words.grid('n')[group, pair, 0]:,}"]:
        if lines and len(lines[-1]) + len(item) + 3 <= width:
            lines[-1] += f"   {item}"
        else:
            lines.append(item)
    return lines


@quiet
def _draw_rows(axes: Axes, block: Block, residual: bool) -> None:
    y, x, w = block.floats()
    usable = is_usable(y, x, w)
    x, y, w = x[usable], (y - x if residual else y)[usable], w[usable]
    if not len(x):
        axes.set(xticks=[], yticks=[])
        return
    x_range, y_range = _range(x), _range(y)
    if residual:
        y_range = _padded(min(y_range[0], 0), max(y_range[1], 0))
        x_range = _padded(*x_range)
        axes.axhline(0, color=GREY, linewidth=0.8)
    else:
        x_range = y_range = _padded(min(x_range[0], y_range[0]), max(x_range[1], y_range[1]))
        axes.plot(x_range, y_range, color=GREY, linewidth=0.8)
    inside = (x > x_range[0]) & (x < x_range[1]) & (y > y_range[0]) & (y < y_range[1])
    if outside := len(x) - int(inside.sum()):
        farthest = max([*x[~inside], *y[~inside]], key=abs)
        note = f"{outside:,} far row{'s' * (outside > 1)} not shown, out to {farthest:,.4g}"
        x, y, w = x[inside], y[inside], w[inside]
        axes.text(0.98, 0.02, note, transform=axes.transAxes, fontsize=7, color=GREY, ha="right")

    if len(x) + outside <= _MOST_POINTS or not len(x):
        size, alpha = (22, 0.85) if len(x) <= 100 else (7, 0.45)
        axes.scatter(x, y, s=size, alpha=alpha, color=COLOURS[0], linewidths=0)
    else:
        column, row = (
            np.minimum(((v - low) / (high - low) * _BINS).astype(int), _BINS - 1)
            for v, (low, high) in ((x, x_range), (y, y_range))
        )
        density = np.bincount(row * _BINS + column, w / w.max(), _BINS**2).reshape(_BINS, -1)
        axes.imshow(
            np.ma.masked_equal(density, 0), _SHADES, LogNorm(), aspect="auto",
            interpolation="nearest", origin="lower", extent=(*x_range, *y_range),
        )  # fmt: skip
    axes.set(xlim=x_range, ylim=y_range)
    axes.locator_params(nbins=5)


def _range(values: np.ndarray) -> tuple[float, float]:
    """Cover all values, unless a few far ones among many would squeeze the rest into a corner."""
    low, high = np.clip([values.min(), values.max()], -LARGEST, LARGEST)
    if len(values) > _MOST_POINTS:
        sample = np.clip(values[:: len(values) // 100_000 + 1], low, high)
        near_low, near_high = np.quantile(sample, [0.001, 0.999])
        if (spread := near_high - near_low) > 0:
            low, high = max(low, near_low - spread), min(high, near_high + spread)
    return float(low), float(high)


def _padded(low: float, high: float) -> tuple[float, float]:
    size = max(abs(low), abs(high))
    margin = max(0.05 * (high - low), 1e-12 * size) if high > low else 0.05 * size
    margin = margin if margin > 1e-280 else 1
    return low - margin, high + margin
