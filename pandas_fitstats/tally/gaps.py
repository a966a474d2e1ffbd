"""The periods without rows: how many there may be, and where they go among the others."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.conversions import WEEKS, calendar_format, from_calendar_numbers
from pandas_fitstats.request.limits import excess_of_gaps
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.tally import Key, Tally

_USUAL_DAYS = {"W": (7, 7), "MS": (26, 33), "QS": (87, 94), "YS": (362, 368)}


class Timeline(NamedTuple):
    """Every period from each group's first to its last."""

    keys: list[Key]
    first: np.ndarray | None  # as in Tally
    source: np.ndarray  # each period's position among the cells, or -1
    elapsed: np.ndarray  # its distance from the group's first period


def timeline(cells: Tally, plan: Plan, count: int | None = None) -> Timeline:
    """Add the empty periods to cells whose last key is the period. ``count`` asks for all bins."""
    *keys, period = cells.keys
    own, series = period.codes.astype(np.int64, copy=False), _series(cells)
    _refuse_stray_times(cells, series, "on" if plan.keys.window else "by")
    start = own[series.first]
    span = own[series.first + series.length - 1] - start + 1
    if count is not None:
        start, span = np.zeros_like(start), np.full_like(span, count)
    plan.check_cells(span.sum(dtype=float))
    span = span.astype(np.intp)
    codes, owner = Ranges(start, span).positions()
    source = np.full(len(codes), -1)
    shift = np.repeat(Ranges.end_to_end(span).first - start, series.length)
    source[own + shift] = np.arange(len(cells))
    first = None
    if cells.first is not None:  # periods stay in order of time
        first = (
            np.minimum.reduceat(cells.first, series.first)[owner] if keys else np.zeros_like(owner)
        )
    filled = [*(key.take(series.first[owner]) for key in keys), period._replace(codes=codes)]
    return Timeline(filled, first, source, codes - start[owner])


def _series(cells: Tally) -> Ranges:
    *keys, period = cells.keys
    return Ranges.of_runs([*(key.codes for key in keys), period.is_missing()], len(cells))


def _steps(cells: Tally, series: Ranges) -> np.ndarray:
    """Give the distance from each cell to the next of its series, or 0 for the last."""
    steps = np.diff(cells.keys[-1].codes.astype(np.int64, copy=False), append=0)
    steps[series.first + series.length - 1] = 0
    return steps


def _described(period: Key, argument: str) -> str:
    return argument if period.name is None else f"{argument}: column {period.name!r}"


def _refuse_stray_times(cells: Tally, series: Ranges, argument: str) -> None:
    period, steps = cells.keys[-1], _steps(cells, series)
    if excess := excess_of_gaps(steps - 1, len(cells)):
        widest = int(steps.argmax())
        before, after = period.labels(period.codes[widest : widest + 2])
        raise ValueError(
            f"{_described(period, argument)} has no rows between {before} and {after}. That makes "
            f"{excess}. If one of them is a placeholder or mistyped, correct it or make it "
            "missing. Otherwise use longer periods."
        )


def refuse_wrong_default(cells: Tally, length: int) -> None:
    """Raise where the period that ``every`` defaults to cannot be the one that was meant."""
    period, steps = cells.keys[-1], _steps(cells, _series(cells))
    described, steps = _described(period, "on"), steps[steps > 0]
    if not len(steps):
        return
    dtype = period.labels(period.codes[:0]).dtype
    if dtype.kind in "iuf":
        _refuse_dates_as_numbers(period, described)
    if not 1 < length <= (nearest := int(steps.min())):
        return
    every: int | str
    if dtype.kind in "iuf" or isinstance(dtype, pd.PeriodDtype):
        unit, default, every = "steps", "1", int(np.gcd.reduce(steps))
    else:
        usual = (name for name, (least, most) in _USUAL_DAYS.items() if least <= nearest <= most)
        unit, default, every = "days", "'D'", f"{nearest}D"
        every = every if dtype.kind == "m" else next(usual, every)
    raise ValueError(
        f"{described} has its rows at least {nearest} {unit} apart, so no window of {length} "
        f"{unit} would hold two periods. Name the data's period, as in every={every!r}, "
        f"or give every={default} if {unit} were meant."
    )


def _refuse_dates_as_numbers(period: Key, described: str) -> None:
    """Counted as steps, 202312 would be followed by 202313."""
    numbers = pd.Series(period.labels(np.unique(period.codes[~period.is_missing()])))
    form = calendar_format(numbers)
    if form and form != "%Y" and numbers.min() // 100 < numbers.max() // 100:
        then = {"%Y%m": " Then give every='MS'.", WEEKS: " Then give every='W'."}.get(form, "")
        raise ValueError(
            f"{described} holds numbers such as {int(numbers[0])}, which read as dates and not "
            f"as steps. {from_calendar_numbers(period.name, form)}{then} "
            "If they do count steps, give every=1."
        )
