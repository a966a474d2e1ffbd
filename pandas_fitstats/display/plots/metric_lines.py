"""A metric over time or an ordered number, as a line for each group and model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from pandas_fitstats.display.labels import in_words
from pandas_fitstats.display.plots import metric_axis
from pandas_fitstats.display.plots.figures import COLOURS, GREY, Canvas, Grid, Look, colour, marker
from pandas_fitstats.display.plots.metric_axis import MetricAxis
from pandas_fitstats.display.plots.ordered import OrderedKey
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.ranking import worst
from pandas_fitstats.display.result import Result

_MOST_LINES = 6
_DASHES = ["-", "--", ":", "-."]
_FEW_POINTS = 60


class _Line(NamedTuple):
    name: str
    groups: np.ndarray
    is_total: bool  # it pools all other keys


def draw(canvas: Canvas, scored: Scored, key: OrderedKey, limit: int | None) -> None:
    """Draw along a key that all totals keep, but for the grand total."""
    result, is_placed = scored.result, ~pd.isna(key.places)
    lines, choice = _lines(scored, key, np.flatnonzero(is_placed), limit or _MOST_LINES)
    drawn = result.only(np.concatenate([line.groups for line in lines]))
    # With no other key to pool, the total is one level across the figure.
    has_level = len(result.keys.names) == 1
    overall = result.only(np.flatnonzero(result.keys.is_grand_total & has_level))
    notes = [*choice, *scored.notes, *_gaps(drawn), *_unplaced(result, ~is_placed, key)]
    grid = Grid(len(result.metrics), 1, 9, 1 + 2.8 * len(result.metrics), "x")
    panels = canvas.open(grid, metric_axis.title(scored), notes, metric_axis.ONE_METRIC)

    places = np.unique(key.places[is_placed])
    for metric, axes in enumerate(panels):
        numbers = metric_axis.drawable(result, metric)
        for position, line in enumerate(lines):
            series = np.full((3, len(places), len(result.models)), np.nan)  # no rows make a gap
            series[:, places.searchsorted(key.places[line.groups])] = numbers[:, line.groups]
            for model in range(len(result.models)):
                _draw_line(axes, places, series[:, :, model], _look(lines, position, model))
        levels = metric_axis.drawable(overall, metric)[0]
        for (_, model), level in np.ndenumerate(levels):
            axes.plot(places[[0, -1]], [level, level], **_level_look(colour(model)))
        values = np.append(metric_axis.drawable(drawn, metric)[0], levels)
        MetricAxis(axes, "y", result.metrics[metric]).finish(result.titles[metric], values)
    key.label(panels[-1])
    canvas.head(panels[0], [], [])
    if entries := _legend(lines, result.models, with_level=overall.keys.count > 0):
        canvas.legend(entries)


def _lines(
    scored: Scored, key: OrderedKey, placed: np.ndarray, limit: int
) -> tuple[list[_Line], list[str]]:
    """Gather the groups that differ only in the ordered key, and choose the worst such lines."""
    other_keys = scored.result.keys.without(key.position).take(placed)
    line_of, first_groups = other_keys.numbered()
    is_total = other_keys.is_grand_total[first_groups]
    badness = pd.Series(scored.badness()[placed]).groupby(line_of).mean().to_numpy()
    chosen, notes = worst(badness, is_total, limit, scored.criterion)
    if not notes:
        chosen = chosen[np.argsort(is_total, kind="stable")]
    names = other_keys.joined(first_groups[chosen])
    lines = [
        _Line(name, placed[line_of == line], is_total[line])
        for name, line in zip(names, chosen, strict=True)
    ]
    return lines, notes


def _legend(lines: list[_Line], models: list[str], with_level: bool) -> list[tuple[Look, str]]:
    entries = [
        (_look(lines, position, 0), line.name) for position, line in enumerate(lines) if line.name
    ]
    if len(models) > 1:
        grey = {"color": GREY} if len(lines) > 1 else {}
        entries += [
            (_look(lines, 0, position) | grey, model) for position, model in enumerate(models)
        ]
    if with_level:
        entries.append((_level_look(GREY if len(models) > 1 else colour(0)), "Total"))
    return entries


def _level_look(shade: str) -> Look:
    return {"color": shade, "linestyle": "--", "linewidth": 1}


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


def _gaps(drawn: Result) -> list[str]:
    def among(reasons: np.ndarray) -> list[str]:
        met = pd.Series(reasons.ravel()).dropna().unique()
        return [in_words(reason) for reason in met if reason != "no_interval"]

    notes, reasons = [], drawn.grid("reason")
    if of_values := among(reasons):
        notes.append(f"Gaps are undefined values: {', '.join(of_values)}.")
    if drawn.has_intervals and (of_intervals := among(drawn.grid("ci_reason")[pd.isna(reasons)])):
        notes.append(f"Some values have no interval: {', '.join(of_intervals)}.")
    return notes


def _unplaced(result: Result, is_unplaced: np.ndarray, key: OrderedKey) -> list[str]:
    count = result.rows_read()[is_unplaced & ~result.keys.is_total].sum()
    lacking = "time" if key.is_time else key.name
    return [f"Rows with no {lacking} are not shown: {count:,}."] if count else []
