"""``kind="metric"``: dots across groups and models, or lines over a time or a number."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.display.labels import GroupKeys, in_words, listed
from pandas_fitstats.display.plots import figures
from pandas_fitstats.display.plots.figures import GREY, LARGEST, LITERAL, Canvas, Grid, Look, Side
from pandas_fitstats.display.plots.panels import Scored, worst
from pandas_fitstats.display.reading import Result
from pandas_fitstats.inputs.times import UnreadableTimesError, read_times
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")  # id, store_id, storeId
_YEARS = range(1000, 5000)  # Matplotlib's ticks must lie between the years 1 and 9999
_DURATIONS = {
    "days": np.timedelta64(1, "D"),
    "hours": np.timedelta64(1, "h"),
    "minutes": np.timedelta64(1, "m"),
    "seconds": np.timedelta64(1, "s"),
}
_ONE_METRIC = "Choose one metric"
_MOST_GROUPS = 30  # of dots, by default
_MOST_LINES = 6


class OrderedKey(NamedTuple):
    position: int  # among the keys
    name: str
    places: np.ndarray  # each group's place on the axis: a float or a time in UTC, NaN or NaT
    zone: tzinfo | None = None

    @property
    def is_time(self) -> bool:
        return self.places.dtype.kind == "M"

    def unplaced(self, rows: int) -> list[str]:
        lacking = "time" if self.is_time else self.name
        return [f"Rows with no {lacking} are not shown: {rows:,}."] if rows else []

    def label(self, axes: Axes) -> None:
        if self.is_time:
            figures.tick_dates(axes, self.zone)
        elif axes.get_xscale() == "linear":
            whole = bool((np.nan_to_num(self.places) % 1 == 0).all())
            axes.xaxis.set_major_locator(figures.SpacedLocator(integer=whole))
            axes.ticklabel_format(axis="x", useOffset=False)
        axes.set_xlabel(figures.wrapped(self.name, 80), **LITERAL)


def _ordered_key(keys: GroupKeys) -> OrderedKey | None:
    """Choose the last key of times, or else the last of numbers."""
    candidates = [key_at(keys, position) for position in range(len(keys.names))]
    usable = [key for key in candidates if key and _makes_an_axis(key)]
    return max(usable, key=lambda key: (key.is_time, key.position), default=None)


def _makes_an_axis(key: OrderedKey) -> bool:
    varies = np.nanmin(key.places) < np.nanmax(key.places)
    return varies and (key.is_time or not _IDENTIFIER.search(key.name))


def key_at(keys: GroupKeys, position: int) -> OrderedKey | None:
    """Place a key's values on an axis, if it has any and they fit on one."""
    name, values = keys.names[position], keys.values[position]
    if values.isna().all():
        return None
    times = None
    with suppress(UnreadableTimesError):  # a key of ``by`` need not be a time
        times = read_times(values, name)
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex):
        instants = times.tz_convert(None) if times.tz else times
        fits = instants.dropna().year.isin(_YEARS).all()
        return OrderedKey(position, name, instants.to_numpy(), times.tz) if fits else None
    if isinstance(times, pd.TimedeltaIndex):
        lengths = {unit: times.to_numpy() / step for unit, step in _DURATIONS.items()}
        fitting = [unit for unit, length in lengths.items() if np.nanmax(abs(length)) >= 2]
        unit = fitting[0] if fitting else "seconds"
        return OrderedKey(position, f"{name} ({unit})", lengths[unit])
    kind = pd.api.types.infer_dtype(values.dropna())
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = values.to_numpy(float, na_value=np.nan)
        # Floats must keep the values apart, which rules out long identifiers.
        largest = 2**53 if kind == "integer" else LARGEST
        if not (abs(numbers) > largest).any():
            return OrderedKey(position, name, numbers)
    return None


def _title(scored: Scored) -> str:
    models, actuals = scored.result.models, listed(scored.result.actuals)
    if len(models) == 1:
        return scored.titled(f"{models[0]} against {actuals}")
    return scored.titled(f"Models of {actuals}")


def _finish_axis(axes: Axes, side: Side, metric: Metric, label: str, values: np.ndarray) -> None:
    """Label a metric's axis, and keep its values readable beside wide intervals or low scores."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    figures.add_grid(axes, side)
    axis.set_label_text(figures.wrapped(label, 36, 2), **LITERAL)
    values = values[np.isfinite(values)]
    if not len(values):
        axis.set_ticks([])
    if not len(values) or axis.get_scale() != "linear":  # the user has chosen the scale
        return

    low, high = axis.get_view_interval()
    room = max(values.max() - values.min(), abs(values).max())
    if room > 1e-280:
        lowest = max(low, values.min() - room, metric.scale.low - room / 25)
        highest = min(high, values.max() + room, metric.scale.high + room / 25)
        axes.set(**{f"{side}lim": (lowest, highest)})
    if metric.scale.high == 1 and values.min() < -4:
        (axes.set_xscale if side == "x" else axes.set_yscale)("symlog", linthresh=1)
        axes.set(**{f"{side}lim": (3 * values.min(), 1.2)})
        axis.set_major_formatter("{x:g}")
        axis.set_label_text(figures.wrapped(f"{label} (log scale below −1)", 36, 2), **LITERAL)
    elif metric.percent and room < 1e6:
        axis.set_major_formatter(PercentFormatter(1))
    if low < 0 < high:
        (axes.axvline if side == "x" else axes.axhline)(0, color=GREY, linewidth=0.8)


def draw(canvas: Canvas, front: FrameFront, plan: PredictionPlan, limit: int | None) -> None:
    """Draw dots, or lines where a key is ordered."""
    scored, window = Scored.of(front, plan), plan.keys.window
    keys = scored.result.keys
    key = key_at(keys, len(keys.names) - 1) if window else _ordered_key(keys)
    if key and key.position and plan.keys.totals and not window:
        # Totals roll up the last keys, and a line needs them to keep the ordered one.
        by = list(plan.keys.by)
        by.insert(0, by.pop(key.position))
        scored = Scored.of(front, replace(plan, keys=replace(plan.keys, by=by)))
        key = key_at(scored.result.keys, 0)
    if key:
        draw_lines(canvas, scored, key, limit)
    else:
        draw_dots(canvas, scored, limit)


def draw_dots(canvas: Canvas, scored: Scored, limit: int | None) -> None:
    groups, notes = scored.groups_to_draw(limit or _MOST_GROUPS)
    drawn = scored.result.only(groups)
    metrics, models = len(drawn.metrics), len(drawn.models)
    if drawn.keys.names:
        labels, dots_per_row = drawn.keys.joined(np.arange(len(groups))), models
        offsets = (np.arange(models) - (models - 1) / 2) * 0.7 / models
    else:  # the models are the rows, as on a leaderboard
        labels, dots_per_row, offsets = drawn.models, 1, np.arange(models, dtype=float)
    labels = figures.told_apart(labels, canvas.label_width, 2)
    heights = np.arange(len(groups))[:, None] + offsets

    row_height = 0.12 + 0.12 * dots_per_row
    if any("\n" in label for label in labels):
        row_height = max(row_height, 0.36)
    legend_width = 1.5 if dots_per_row > 1 else 0
    grid = Grid(
        metrics, metrics, 3 + 3.5 * metrics + legend_width, 1.1 + row_height * len(labels), "y"
    )
    panels = canvas.open(grid, _title(scored), notes, _ONE_METRIC)

    for metric, axes in enumerate(panels):
        values, low, high = figures.drawable(drawn.numbers(metric))
        for model, at in enumerate(heights.T):
            axes.hlines(
                at, low[:, model], high[:, model], color=_dot(model)["color"], linewidth=1.2
            )
            axes.plot(values[:, model], at, **_dot(model))
        for row in range(1, len(labels), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
        _finish_axis(axes, "x", drawn.metrics[metric], drawn.titles[metric], values)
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
    to_axes = axes.transScale + axes.transLimits
    middle, _ = to_axes.inverted().transform((0.5, 0.5))
    for at, reason in np.ndenumerate(reasons):
        # That a metric never has an interval is said once, in the notes.
        if reason and reason != "no interval":
            text = reason if np.isnan(values[at]) else f"no interval: {reason}"
            on_left = not values[at] < middle  # away from the dot
            axes.text(
                0.01 if on_left else 0.99, float(heights[at]), text,
                transform=axes.get_yaxis_transform(),
                ha="left" if on_left else "right", va="center", fontsize=7, style="italic",
                color=_dot(at[1])["color"],
            )  # fmt: skip


def _dot(model: int) -> Look:
    return figures.line_look(model) | {"markersize": 5, "linestyle": ""}


class _Line(NamedTuple):
    name: str
    groups: np.ndarray
    is_total: bool  # it pools all other keys


def draw_lines(canvas: Canvas, scored: Scored, key: OrderedKey, limit: int | None) -> None:
    """Draw along a key that all totals keep, but for the grand total."""
    result, is_placed = scored.result, ~pd.isna(key.places)
    lines, choice = _lines(scored, key, np.flatnonzero(is_placed), limit or _MOST_LINES)
    drawn = result.only(np.concatenate([line.groups for line in lines]))
    # With no other key to pool, the total is one level across the figure.
    has_level = len(result.keys.names) == 1
    overall = result.only(np.flatnonzero(result.keys.is_grand_total & has_level))
    unplaced = key.unplaced(result.rows_read()[~is_placed & ~result.keys.is_total].sum())
    notes = [*choice, *scored.notes, *_gaps(drawn), *unplaced]
    grid = Grid(len(result.metrics), 1, 9, 1 + 2.8 * len(result.metrics), "x")
    panels = canvas.open(grid, _title(scored), notes, _ONE_METRIC)

    places = np.unique(key.places[is_placed])
    for metric, axes in enumerate(panels):
        numbers = figures.drawable(result.numbers(metric))
        for position, line in enumerate(lines):
            series = np.full((3, len(places), len(result.models)), np.nan)  # no rows make a gap
            series[:, places.searchsorted(key.places[line.groups])] = numbers[:, line.groups]
            for model in range(len(result.models)):
                (values, low, high), look = series[:, :, model], _look(lines, position, model)
                figures.draw_line(axes, places, values, look)
                figures.draw_band(axes, places, low, high, look, opacity=0.15)
        levels = figures.drawable(overall.numbers(metric))[0]
        for (_, model), level in np.ndenumerate(levels):
            axes.plot(places[[0, -1]], [level, level], **_level_look(model))
        values = np.append(figures.drawable(drawn.numbers(metric))[0], levels)
        _finish_axis(axes, "y", result.metrics[metric], result.titles[metric], values)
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
        entries.append((_level_look(0) | ({"color": GREY} if len(models) > 1 else {}), "Total"))
    return entries


def _level_look(model: int) -> Look:
    return figures.line_look(model) | {"linestyle": "--", "linewidth": 1, "marker": ""}


def _look(lines: list[_Line], position: int, model: int) -> Look:
    """Colour the groups and dash the models, or colour the models of one group."""
    if len(lines) == 1:
        return figures.line_look(model)
    look = figures.line_look(position, model) | {"marker": figures.line_look(model)["marker"]}
    if lines[position].is_total:
        look |= {"color": rcParams["text.color"], "linewidth": 2}
        look["linestyle"] = figures.line_look(0, model)["linestyle"]
    return look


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
