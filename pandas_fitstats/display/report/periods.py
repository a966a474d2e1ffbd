"""The periods by which a report follows the scores over time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.report.calls import Grouping, code_of
from pandas_fitstats.display.report.phrases import counted
from pandas_fitstats.inputs.keys import resolve
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.times import holds_times

_FEWEST, _MOST = 12, 100  # periods that a figure may have, by how many rows there are
_ROWS_PER_PERIOD = 20
_DAY = 86_400
# The frequency, the name and the seconds of each usual period.
_PERIODS = [
    ("s", "second", 1), ("min", "minute", 60), ("10min", "ten minutes", 600), ("h", "hour", 3600),
    ("6h", "six hours", _DAY / 4), ("D", "day", _DAY), ("W", "week", 7 * _DAY),
    ("MS", "month", 30 * _DAY), ("QS", "quarter", 91 * _DAY), ("YS", "year", math.inf),
]  # fmt: skip
_FIXED = [period for period in _PERIODS if period[0] in ("s", "min", "h", "D")]  # for durations


class Times:
    """The column ``on``: times, or steps such as years, horizons or durations."""

    def __init__(self, front: FrameFront, on: Hashable) -> None:
        self._front, self._on = front, on
        self._column = resolve(front.frame, on, "on")
        values = pd.Series(self._column.values)
        self._distinct = values.dropna().drop_duplicates()
        if isinstance(values.dtype, pd.CategoricalDtype):
            self._distinct = self._distinct.astype(values.dtype.categories.dtype)
        self.are_steps = self._distinct.dtype.kind in "iufm"
        if len(self._distinct) and not (self.are_steps or holds_times(self._distinct)):
            raise TypeError(
                f"on: column {on!r} must hold times, or numbers such as years, not values like "
                f"{self._distinct.iloc[0]!r:.80}. Read times with pd.to_datetime."
            )

    def periods(self, rows: int) -> Grouping:
        most = int(np.clip(rows // _ROWS_PER_PERIOD, _FEWEST, _MOST))
        column, distinct, frame_code = self._column, self._distinct, "df"
        if reading := _reading_as_timestamps(distinct):
            convert, template = reading
            column, distinct = (
                column._replace(values=convert(pd.Series(column.values))),
                convert(distinct),
            )
            label = code_of(self._on)
            frame_code = f"df.assign(**{{{label}: {template.format(f'df[{label}]')}}})"
        elif isinstance(column.values.dtype, pd.CategoricalDtype):
            column = column._replace(values=pd.Series(np.asarray(column.values)))

        code, name = code_of(self._on), as_text(self._on)
        if len(distinct) > most and distinct.dtype.kind in "iuf":
            step = _round_step(float(np.ptp(distinct[np.isfinite(distinct)].astype(float))) / most)
            column = column._replace(values=column.values // step * step)
            code, name = f"df[{code}] // {step} * {step}", f"{name}, in steps of {step:g}"
        elif len(distinct) > most:
            frequency, name = _frequency(distinct, most)
            grouper = pd.Grouper(key=self._on, freq=frequency)
            column, code = column._replace(grouper=grouper), code_of(grouper)
        return Grouping(self._front.key_list([column], "on"), code, frame_code, name=name)


def _reading_as_timestamps(times: pd.Series) -> tuple[Callable[[Any], pd.Series], str] | None:
    """Give the conversion that text or periods need before they are binned, and its code."""
    if isinstance(times.dtype, pd.PeriodDtype):
        return lambda values: values.astype(times.dtype).dt.to_timestamp(), "{}.dt.to_timestamp()"
    if pd.api.types.infer_dtype(times) == "string":
        return lambda values: pd.to_datetime(
            values.astype(object), format="ISO8601"
        ), "pd.to_datetime({})"
    return None


def _round_step(least: float) -> float:
    """Give the next of 1, 2 and 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _frequency(times: pd.Series, most: int) -> tuple[str, str]:
    """Choose the shortest usual period, of which at most so many cover the times, and name it."""
    seconds = (times.max() - times.min()).total_seconds() / most
    if times.dtype.kind == "m":
        fitting = [period for period in _FIXED if period[2] <= seconds]
        unit, name, length = fitting[-1] if fitting else _FIXED[0]
        count = math.ceil(_round_step(seconds / length))
        return f"{count}{unit}", f"steps of {counted(count, name)}"
    frequency, name, _ = next(period for period in _PERIODS if period[2] >= seconds)
    return frequency, name
