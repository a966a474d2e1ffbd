"""Windows over periods, and the periods without rows: how many there may be, and where they go."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.arguments.limits import check_window_units, excess_of_gaps
from pandas_fitstats.inference.units import Units
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.times import NUMBERS_TO_TIMES, are_dates_as_numbers
from pandas_fitstats.moments.pooling import Ranges, roll
from pandas_fitstats.moments.state import Moments, merge
from pandas_fitstats.pipeline.cells import Cells, Key, Level

_WEEKDAYS = {4: "Fridays", 5: "Saturdays", 6: "Sundays"}
_WEEKENDS = ([5, 6], [4, 5], [4], [5], [6])
_USUAL_DAYS = {"W": (7, 7), "MS": (26, 33), "QS": (87, 94), "YS": (362, 368)}


class Timeline(NamedTuple):
    """Every period from each group's first to its last."""

    keys: list[Key]
    first: np.ndarray | None  # as in Cells
    source: np.ndarray  # each period's position among the cells, or -1
    elapsed: np.ndarray  # its distance from the group's first period


def timeline(cells: Cells, plan: Call, count: int | None = None) -> Timeline:
    """Add the empty periods to cells whose last key is the period. ``count`` asks for all bins."""
    *keys, period = cells.keys
    occupied, series = period.codes.astype(np.int64, copy=False), _series(cells)
    _refuse_stray_times(cells, series, "on" if plan.keys.window else "by")
    start = occupied[series.first]
    span = occupied[series.first + series.length - 1] - start + 1
    if count is not None:
        start, span = np.zeros_like(start), np.full_like(span, count)
    plan.check_cells(span.sum(dtype=float))

    span = span.astype(np.intp)
    codes, owner = Ranges(start, span).positions()
    source = np.full(len(codes), -1)
    shift = np.repeat(Ranges.end_to_end(span).first - start, series.length)
    source[occupied + shift] = np.arange(len(cells))
    first = None
    if cells.first is not None:  # periods stay in order of time, so they take their series' row
        first = np.zeros_like(owner)
        if keys:
            first = np.minimum.reduceat(cells.first, series.first)[owner]
    filled = [*(key.take(series.first[owner]) for key in keys), period._replace(codes=codes)]
    return Timeline(filled, first, source, codes - start[owner])


def _series(cells: Cells) -> Ranges:
    *keys, period = cells.keys
    return Ranges.of_runs([*(key.codes for key in keys), period.is_missing()], len(cells))


def _steps(cells: Cells, series: Ranges) -> np.ndarray:
    """Give the distance from each cell to the next of its series, or 0 for the last."""
    steps = np.diff(cells.keys[-1].codes.astype(np.int64, copy=False), append=0)
    steps[series.first + series.length - 1] = 0
    return steps


def _described(period: Key, argument: str) -> str:
    return argument if period.name is None else f"{argument}: column {period.name!r}"


def _refuse_stray_times(cells: Cells, series: Ranges, argument: str) -> None:
    period, steps = cells.keys[-1], _steps(cells, series)
    if excess := excess_of_gaps(steps - 1, len(cells)):
        widest = int(steps.argmax())
        before, after = period.labels(period.codes[widest : widest + 2])
        raise ValueError(
            f"{_described(period, argument)} has no rows between {before} and {after}. That makes "
            f"{excess}. If one of them is a placeholder or mistyped, correct it or make it "
            "missing. Otherwise use longer periods."
        )


def refuse_wrong_default(cells: Cells, window: Window, length: int) -> None:
    """Raise where the period that ``every`` defaults to cannot be the one that was meant."""
    period, steps = cells.keys[-1], _steps(cells, _series(cells))
    described, steps = _described(period, "on"), steps[steps > 0]
    if not len(steps):
        return
    dtype = period.labels(period.codes[:0]).dtype
    if dtype.kind in "iuf":
        _refuse_dates_as_numbers(period, described)
    if length == 1:
        return
    if length <= steps.min():
        raise _too_far_apart(described, dtype, steps, length)
    are_periods = isinstance(dtype, pd.PeriodDtype)
    counts_days = dtype == "period[D]" if are_periods else dtype.kind not in "iufm"
    if counts_days and isinstance(window.length, int):
        _refuse_working_days(period, described, length, are_periods)


def _too_far_apart(described: str, dtype: Any, steps: np.ndarray, length: int) -> ValueError:
    nearest = int(steps.min())
    every: int | str
    if dtype.kind in "iuf" or isinstance(dtype, pd.PeriodDtype):
        unit, default, every = "steps", "1", int(np.gcd.reduce(steps))
    else:
        unit, default, every = "days", "'D'", f"{nearest}D"
        for name, (least, most) in _USUAL_DAYS.items():
            if least <= nearest <= most and dtype.kind != "m":
                every = name
    return ValueError(
        f"{described} has its rows at least {nearest} {unit} apart, so no window of {length} "
        f"{unit} would hold two periods. Name the data's period, as in every={every!r}, "
        f"or give every={default} if {unit} were meant."
    )


def _refuse_working_days(period: Key, described: str, length: int, are_periods: bool) -> None:
    """Twenty calendar days hold only 14 rows of a market that is closed at weekends."""
    codes = _occupied(period).astype(np.int64)
    first = period.labels(codes[:1])[0]
    first_day = (first if are_periods else pd.Timestamp(first)).day_of_week
    weekdays = (np.arange(codes[-1] - codes[0] + 1) + first_day) % 7
    is_open = np.bincount(weekdays[codes - codes[0]], minlength=7) > 0
    closed = np.flatnonzero(~is_open).tolist()
    # Sparse days may miss a weekday by chance, and a single day may be a holiday.
    is_dense = len(codes) >= 0.75 * is_open[weekdays].sum()
    closed_days = np.count_nonzero(~is_open[weekdays])
    if not (closed in _WEEKENDS and closed_days >= 2 and is_dense):
        return
    names = " or ".join(_WEEKDAYS[day] for day in closed)
    business = "every='B' to count business days, " if closed == [5, 6] and not are_periods else ""
    raise ValueError(
        f"{described} has no rows on {names}, but window={length} counts calendar days. "
        f"Give {business}every='D' if calendar days were meant, or use "
        f"transform(window={length}) for the last {length} rows."
    )


def _refuse_dates_as_numbers(period: Key, described: str) -> None:
    """Counted as steps, 202312 would be followed by 202313."""
    numbers = np.asarray(period.labels(_occupied(period)), float)
    if are_dates_as_numbers(numbers):
        raise ValueError(
            f"{described} holds numbers such as {int(numbers[0])}, which read as dates and not "
            f"as steps. {NUMBERS_TO_TIMES} If they do count steps, give every=1."
        )


def _occupied(period: Key) -> np.ndarray:
    return np.unique(period.codes[~period.is_missing()])


def with_empty_periods(level: Level, key: object, plan: Call) -> Level:
    bins = key.groups if isinstance(key, KeyColumn) else None  # a groupby's, which all stay
    periods = timeline(level.groups, plan, None if bins is None else len(bins))
    units = [pair.of_groups(periods.source) for pair in level.units]
    moments = [_by_period(pair, periods) for pair in level.groups.moments]
    return Level(level.depth, Cells(periods.keys, moments, periods.first), units)


def windows(cells: Cells, plan: Call, window: Window) -> Iterator[Level]:
    period = cells.keys[-1]
    length = 1
    if not period.is_missing().all():  # or else its dtype is only a guess
        length = window.periods(period.labels(period.codes[:0]).dtype)
    by_level = [cells]
    for depth in reversed(range(len(plan.keys.by) if plan.keys.totals else 0)):
        by_level.append(by_level[-1].pooled([*by_level[-1].keys[:depth], by_level[-1].keys[-1]]))
    timelines = [timeline(level, plan) for level in by_level]
    if window.every is None:
        refuse_wrong_default(by_level[-1], window, length)
    for level, periods in zip(by_level, timelines, strict=True):
        yield _level(level, periods, length, plan)


def _level(cells: Cells, periods: Timeline, length: int, plan: Call) -> Level:
    reach = np.minimum(periods.elapsed + 1, length)
    cells_before = np.insert(np.cumsum(periods.source >= 0), 0, 0)
    first = cells_before[np.arange(len(reach)) - reach + 1]
    held = Ranges(first, cells_before[1:] - first)  # the cells in each window
    alike = Ranges.of_runs(list(held), len(reach))  # a window stays the same over empty periods
    if plan.ci:
        check_window_units(held.length[alike.first].sum(dtype=float) * len(cells.moments))

    def rolled(pair: Moments) -> Moments:
        if 2 * len(alike.first) > len(reach):
            return roll(_by_period(pair, periods), reach)
        distinct = _merged(pair, held.take(alike.first))
        return distinct[np.arange(len(distinct)).repeat(alike.length)]

    groups = Cells(periods.keys, [rolled(pair) for pair in cells.moments], periods.first)
    units = [Units(pair.take, held) for pair in cells.moments if plan.ci]
    return Level(len(cells.keys) - 1, groups, units)


def _by_period(moments: Moments, periods: Timeline) -> Moments:
    return moments if len(moments) == len(periods.source) else moments.take(periods.source)


def _merged(cells: Moments, ranges: Ranges) -> Moments:
    """Merge each range out of spans of 1, 2, 4, ... cells, as the bits of its length say."""
    merged, at = cells.take(np.full(len(ranges.first), -1)), ranges.first
    spans, width = cells, 1
    while True:
        wanted = ranges.length & width
        merged, at = merge(merged, spans.take(np.where(wanted, at, -1))), at + wanted
        if 2 * width > ranges.length.max(initial=0):
            return merged
        spans, width = merge(spans[:-width], spans[width:]), 2 * width
