"""``kind="metric"``: dots across groups and models, or lines over a time or a number."""

import re
from datetime import tzinfo
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.display.groups import GroupKeys, worst
from pandas_fitstats.display.labels import in_words, listed
from pandas_fitstats.display.plots.figures import (
    DASHES,
    GREY,
    LARGEST,
    LITERAL,
    Canvas,
    Grid,
    Look,
    SpacedLocator,
    add_grid,
    colour,
    draw_band,
    draw_line,
    line_look,
    marker,
    tick_dates,
    told_apart,
    wrapped,
)
from pandas_fitstats.display.plots.panels import Scored
from pandas_fitstats.display.reading import Result
from pandas_fitstats.metrics.metric import Metric

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")  # id, store_id, storeId
_YEARS = range(1000, 5000)  # Matplotlib's ticks must lie between the years 1 and 9999
_DURATIONS = {
    "days": np.timedelta64(1, "D"),
    "hours": np.timedelta64(1, "h"),
    "minutes": np.timedelta64(1, "m"),
    "seconds": np.timedelta64(1, "s"),
}

ONE_METRIC = "Choose one metric"

_MOST_GROUPS = 30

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
            tick_dates(axes, self.zone)
        elif axes.get_xscale() == "linear":
            whole = bool((np.nan_to_num(self.places) % 1 == 0).all())
            axes.xaxis.set_major_locator(SpacedLocator(integer=whole))
            axes.ticklabel_format(axis="x", useOffset=False)
        axes.set_xlabel(wrapped(self.name, 80), **LITERAL)


def ordered_key(keys: GroupKeys) -> OrderedKey | None:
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
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(values.dropna())
    if kind == "date":
        values = pd.Series(np.where(values.isna(), np.array(None), values).astype("M8[s]"))
    if values.dtype.kind == "M":
        times = pd.DatetimeIndex(values)
        instants = times.tz_convert(None) if times.tz else times
        fits = instants.dropna().year.isin(_YEARS).all()
        return OrderedKey(position, name, instants.to_numpy(), times.tz) if fits else None
    if values.dtype.kind == "m":
        spans = pd.TimedeltaIndex(values).to_numpy()
        lengths = {unit: spans / step for unit, step in _DURATIONS.items()}
        fitting = [unit for unit, length in lengths.items() if np.nanmax(abs(length)) >= 2]
        unit = fitting[0] if fitting else "seconds"
        return OrderedKey(position, f"{name} ({unit})", lengths[unit])
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = values.to_numpy(float, na_value=np.nan)
        # Floats must keep the values apart, which rules out long identifiers.
        largest = 2**53 if kind == "integer" else LARGEST
        if not (abs(numbers) > largest).any():
            return OrderedKey(position, name, numbers)
    return None


def metric_title(scored: Scored) -> str:
    models, actuals = scored.result.models, listed(scored.result.actuals)
    if len(models) == 1:
        return scored.titled(f"{models[0]} against {actuals}")
    return scored.titled(f"Models of {actuals}")


def drawable(result: Result, metric: int) -> np.ndarray:
    """Give values, low ends and high ends, each by group and model."""
    return np.clip(result.numbers(metric), -LARGEST, LARGEST)


class MetricAxis(NamedTuple):
    axes: Axes
    side: Literal["x", "y"]
    metric: Metric

    def finish(self, label: str, values: np.ndarray) -> None:
        """Label the axis, and keep the values readable beside wide intervals or very low scores."""
        axes, metric = self.axes, self.metric
        axis = axes.xaxis if self.side == "x" else axes.yaxis
        add_grid(axes, self.side)
        axis.set_label_text(wrapped(label, 36, 2), **LITERAL)
        values = values[np.isfinite(values)]
        if not len(values):
            axis.set_ticks([])
        if not len(values) or axis.get_scale() != "linear":  # the user has chosen the scale
            return

        low, high = axis.get_view_interval()
        reach = max(values.max() - values.min(), abs(values).max())
        if reach > 1e-280:
            lowest = max(values.min() - reach, metric.scale.low - reach / 25)
            highest = min(values.max() + reach, metric.scale.high + reach / 25)
            self._limit(max(low, lowest), min(high, highest))
        if metric.scale.high == 1 and values.min() < -4:
            set_scale = axes.set_xscale if self.side == "x" else axes.set_yscale
            set_scale("symlog", linthresh=1)
            self._limit(3 * values.min(), 1.2)
            axis.set_major_formatter("{x:g}")
            axis.set_label_text(wrapped(f"{label} (log scale below −1)", 36, 2), **LITERAL)
        elif metric.percent and reach < 1e6:
            axis.set_major_formatter(PercentFormatter(1))
        if low < 0 < high:
            draw_across = axes.axvline if self.side == "x" else axes.axhline
            draw_across(0, color=GREY, linewidth=0.8)

    def _limit(self, low: float, high: float) -> None:
        self.axes.set(**{f"{self.side}lim": (low, high)})


def draw_dots(canvas: Canvas, scored: Scored, limit: int | None) -> None:
    groups, notes = scored.groups_to_draw(limit or _MOST_GROUPS)
    drawn = scored.result.only(groups)
    metrics, models = len(drawn.metrics), len(drawn.models)
    if drawn.keys.names:
        labels, dots_per_row = drawn.keys.joined(np.arange(len(groups))), models
        offsets = (np.arange(models) - (models - 1) / 2) * 0.7 / models
    else:  # the models are the rows, as on a leaderboard
        labels, dots_per_row, offsets = drawn.models, 1, np.arange(models, dtype=float)
    labels = told_apart(labels, canvas.label_width, 2)
    heights = np.arange(len(groups))[:, None] + offsets

    row_height = 0.12 + 0.12 * dots_per_row
    if any("\n" in label for label in labels):
        row_height = max(row_height, 0.36)
    legend_width = 1.5 if dots_per_row > 1 else 0
    grid = Grid(
        metrics, metrics, 3 + 3.5 * metrics + legend_width, 1.1 + row_height * len(labels), "y"
    )
    panels = canvas.open(grid, metric_title(scored), notes, ONE_METRIC)

    for metric, axes in enumerate(panels):
        values, low, high = drawable(drawn, metric)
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
    panels = canvas.open(grid, metric_title(scored), notes, ONE_METRIC)

    places = np.unique(key.places[is_placed])
    for metric, axes in enumerate(panels):
        numbers = drawable(result, metric)
        for position, line in enumerate(lines):
            series = np.full((3, len(places), len(result.models)), np.nan)  # no rows make a gap
            series[:, places.searchsorted(key.places[line.groups])] = numbers[:, line.groups]
            for model in range(len(result.models)):
                (values, low, high), look = series[:, :, model], _look(lines, position, model)
                draw_line(axes, places, values, look)
                draw_band(axes, places, low, high, look, opacity=0.15)
        levels = drawable(overall, metric)[0]
        for (_, model), level in np.ndenumerate(levels):
            axes.plot(places[[0, -1]], [level, level], **_level_look(colour(model)))
        values = np.append(drawable(drawn, metric)[0], levels)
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
    """Colour the groups and dash the models, or colour the models of one group."""
    if len(lines) == 1:
        return line_look(model)
    look = line_look(position, model) | {"marker": marker(model)}
    if lines[position].is_total:
        look |= {"color": rcParams["text.color"], "linewidth": 2}
        look["linestyle"] = DASHES[model % len(DASHES)]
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
