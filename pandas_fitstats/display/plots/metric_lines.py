"""A metric over time or an ordered number, as a line for each group and model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from pandas_fitstats.display.plots import metric_axis
from pandas_fitstats.display.plots.figures import COLOURS, GREY, Canvas, Grid, Look, colour, marker
from pandas_fitstats.display.plots.ordered import OrderedKey
from pandas_fitstats.display.ranking import worst
from pandas_fitstats.display.wording import Wording, in_words

_MOST_LINES = 6
_DASHES = ["-", "--", ":", "-."]
_FEW_POINTS = 60


class _Line(NamedTuple):
    name: str
    groups: np.ndarray
    is_total: bool  # it pools all other keys


def draw(canvas: Canvas, words: Wording, key: OrderedKey, limit: int | None) -> None:
    """Draw along a key that, under totals, is the first: then every total but one has a place."""
    placed = ~pd.isna(key.places)
    lines, choice = _lines(words, key, np.flatnonzero(placed), limit or _MOST_LINES)
    drawn = np.concatenate([line.groups for line in lines])
    # With no other key to pool, the total is one level across the figure.
    overall = np.flatnonzero(words.keys.depth == 0)[: len(words.keys.names) == 1]
    notes = [*choice, *words.figure_notes(), *_gaps(words, drawn, ~placed, key)]
    grid = Grid(len(words.titles), 1, 9, 1 + 2.8 * len(words.titles), "x")
    panels = canvas.open(grid, metric_axis.title(words), notes, metric_axis.ONE_METRIC)

    places = np.unique(key.places[placed])
    for i, axes in enumerate(panels):
        for position, line in enumerate(lines):
            series = np.full((3, len(places), len(words.models)), np.nan)  # no rows make a gap
            at = places.searchsorted(key.places[line.groups])
            series[:, at] = metric_axis.drawable(words, line.groups, i)
            for model in range(len(words.models)):
                _draw_line(axes, places, series[:, :, model], _look(lines, position, model))
        for (_, model), level in np.ndenumerate(metric_axis.drawable(words, overall, i)[0]):
            axes.plot(places[[0, -1]], [level] * 2, color=colour(model), linestyle="--", lw=1)
        values = metric_axis.drawable(words, np.append(drawn, overall), i)[0]
        metric_axis.finish(axes, "y", words, i, values)
    key.label(panels[-1])
    canvas.head(panels[0], [], [])

    entries = [(_look(lines, i, 0), line.name) for i, line in enumerate(lines) if line.name]
    if len(words.models) > 1:
        grey = {"color": GREY} if len(lines) > 1 else {}
        entries += [(_look(lines, 0, i) | grey, model) for i, model in enumerate(words.models)]
    if len(overall):
        shade = GREY if len(words.models) > 1 else colour(0)
        entries.append(({"color": shade, "linestyle": "--", "linewidth": 1}, "Total"))
    if entries:
        canvas.legend(entries)


def _lines(
    words: Wording, key: OrderedKey, placed: np.ndarray, limit: int
) -> tuple[list[_Line], list[str]]:
    """Gather the groups that differ only in the ordered key, and choose the worst such lines."""
    others = words.keys.without(key.position)
    columns = pd.concat([pd.Series(others.depth), *others.values], axis=1, ignore_index=True)
    by_line = columns.iloc[placed].groupby(list(columns), sort=False, dropna=False, observed=True)
    line_of = by_line.ngroup().to_numpy()
    heads = placed[np.unique(line_of, return_index=True)[1]]
    is_total = others.is_total[heads] & (others.depth[heads] == 0)
    bad = pd.Series(words.badness()[placed]).groupby(line_of).mean().to_numpy()
    chosen, notes = worst(bad, is_total, limit, words.titles[0])
    if not notes:
        chosen = chosen[np.argsort(is_total, kind="stable")]
    names = others.joined(heads[chosen])
    lines = [
        _Line(name, placed[line_of == line], is_total[line])
        for name, line in zip(names, chosen, strict=True)
    ]
    return lines, notes


def _look(lines: list[_Line], position: int, model: int) -> Look:
    """Colour the groups and dash the models, or colour the models of one group.

    Where the colours run out, they start again with the next dashes.
    """
    shade, dashes = (position, model) if len(lines) > 1 else (model, 0)
    dashes += shade // len(COLOURS)
    look: Look = {"color": colour(shade), "linestyle": _DASHES[dashes % len(_DASHES)]}
    look |= {"marker": marker(model), "markersize": 3.5, "linewidth": 1.2}
    if lines[position].is_total and len(lines) > 1:
        look |= {"color": rcParams["text.color"], "linewidth": 2}
        look["linestyle"] = _DASHES[model % len(_DASHES)]
    return look


def _draw_line(axes: Axes, places: np.ndarray, series: np.ndarray, look: Look) -> None:
    values, low, high = series
    # Among many points, only one between two gaps needs a marker, since it has no line.
    marked = _alone(values) | (len(places) < _FEW_POINTS)
    axes.plot(places, values, markevery=marked.tolist(), **look)
    if np.isfinite(low).any():
        axes.fill_between(places, low, high, color=look["color"], alpha=0.15, linewidth=0)
        if (lone := _alone(low)).any():
            axes.vlines(places[lone], low[lone], high[lone], color=look["color"], alpha=0.4)


def _alone(values: np.ndarray) -> np.ndarray:
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    return gaps[:-2] & ~gaps[1:-1] & gaps[2:]


def _gaps(words: Wording, drawn: np.ndarray, unplaced: np.ndarray, key: OrderedKey) -> list[str]:
    notes = []
    reasons = pd.Series(words.grid("reason")[drawn].ravel()).dropna().unique()
    if len(reasons):
        notes.append(f"Gaps are undefined values: {', '.join(map(in_words, reasons))}.")
    if words.plan.ci:
        defined = pd.isna(words.grid("reason")[drawn])
        reasons = pd.Series(words.grid("ci_reason")[drawn][defined]).dropna().unique()
        if lacking := [in_words(reason) for reason in reasons if reason != "no_interval"]:
            notes.append(f"Some values have no interval: {', '.join(lacking)}.")
    rows = (words.grid("n") + words.grid("n_dropped"))[unplaced & ~words.keys.is_total, 0, 0].sum()
    if rows:
        notes.append(f"Rows with no {'time' if key.is_time else key.name} are not shown: {rows:,}.")
    return notes
