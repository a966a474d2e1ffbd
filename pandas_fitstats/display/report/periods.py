"""The periods by which a report follows the scores over time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.report.calls import Grouping, code_of
from pandas_fitstats.display.report.phrases import counted
from pandas_fitstats.inputs.keys import KeyColumn, resolve
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.times import holds_times

_FEWEST, _MOST = 12, 100  # periods that a figure may have, by how many rows there are
_ROWS_PER_PERIOD = 20
_MOST_UNITS, _POOLED_UNITS = 10_000, 1500  # more times than the first are pooled into the second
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
        column = resolve(front.frame, on, "on")
        values = column.values.array
        if isinstance(values, pd.Categorical):
            values = pd.Series(values.categories).reindex(values.codes).array  # -1 gives a gap
        self._values = pd.Series(values, front.frame.index, name=on)
        self._distinct = self._values.dropna().drop_duplicates()
        self.are_steps = self._distinct.dtype.kind in "iufm"
        if len(self._distinct) and not (self.are_steps or holds_times(self._distinct)):
            raise TypeError(
                f"on: column {on!r} must hold times, or numbers such as years, not values like "
                f"{self._distinct.iloc[0]!r:.80}. Read times with pd.to_datetime."
            )

    def units(self) -> object:
        """Give the key of clusters. Of very many times, neighbours would be pooled anyway."""
        distinct = self._distinct
        if len(distinct) <= _MOST_UNITS or distinct.dtype.kind not in "Miuf":
            return self._on
        bulk = distinct.quantile([0.01, 0.99])  # a stray time must not make the periods long
        if distinct.dtype.kind == "M":
            frequency, _ = _frequency(bulk, _POOLED_UNITS)
            return pd.Grouper(key=self._on, freq=frequency)
        step = _round_step(np.ptp(bulk) / _POOLED_UNITS)
        return self._values // step

    def periods(self, rows: int) -> Grouping:
        most = int(np.clip(rows // _ROWS_PER_PERIOD, _FEWEST, _MOST))
        values, distinct, label, frame_code = self._values, self._distinct, code_of(self._on), "df"
        if reading := _reading_as_timestamps(distinct):
            convert, template = reading
            values, distinct = convert(values), convert(distinct)
            frame_code = f"df.assign(**{{{label}: {template.format(f'df[{label}]')}}})"

        code, name, grouper = label, as_text(self._on), None
        if len(distinct) > most and distinct.dtype.kind in "iuf":
            step = _round_step(np.ptp(distinct[np.isfinite(distinct)].astype(float)) / most)
            values = values // step * step
            code, name = f"df[{label}] // {step} * {step}", f"{name}, in steps of {step:g}"
        elif len(distinct) > most:
            frequency, name = _frequency(distinct, most)
            grouper = pd.Grouper(key=self._on, freq=frequency)
            code = code_of(grouper)
        column = KeyColumn(self._on, values, "on", grouper)
        return Grouping(self._front.key_list([column], "on"), code, frame_code, name=name)


def _reading_as_timestamps(times: pd.Series) -> tuple[Callable[[Any], Any], str] | None:
    """Give the conversion that text or periods need before they are binned, and its code."""
    if isinstance(times.dtype, pd.PeriodDtype):
        return lambda values: values.dt.to_timestamp(), "{}.dt.to_timestamp()"
    if pd.api.types.infer_dtype(times) == "string":
        return partial(pd.to_datetime, format="ISO8601"), "pd.to_datetime({})"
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
