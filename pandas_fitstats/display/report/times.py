"""The times of a report: the units of its tests, and the periods by which it follows the scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.report.calls import CallKeys, code_of
from pandas_fitstats.display.report.phrases import counted
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.inputs.times import read_times, time_columns, time_levels
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.checks import is_label

_MOST_UNITS, _POOLED_UNITS = 10_000, 1500  # more times than the first are pooled into the second
_MOST_GAPS = 0.1  # a column with more, such as the date of a cancellation, is not the rows' time
_DAY = 86_400


class _Length(NamedTuple):
    frequency: str
    name: str
    seconds: float
    place: str = "in the {name} from"  # the words before the label that pandas gives a period


_LENGTHS = [
    _Length("s", "second", 1),
    _Length("min", "minute", 60),
    _Length("10min", "ten minutes", 600),
    _Length("h", "hour", 3600),
    _Length("6h", "six hours", _DAY / 4),
    _Length("D", "day", _DAY, "on"),
    _Length("W", "week", 7 * _DAY, "in the week ending"),
    _Length("MS", "month", 30 * _DAY),
    _Length("QS", "quarter", 91 * _DAY),
    _Length("YS", "year", math.inf),
]
_FIXED = [length for length in _LENGTHS if length.frequency in ("s", "min", "h", "D")]


class TimeAxis(NamedTuple):
    key: KeyColumn  # on the user's rows
    grouping: CallKeys
    name: str  # as in "by week"
    place: str  # as in "lowest in the week ending 2024-03-03"


class Times:
    """A column or an index of times, or of steps such as years, horizons or durations."""

    def __init__(self, front: FrameFront, **where: Any) -> None:
        """``where`` is a Grouper's ``key`` or ``level``, or nothing for a plain index."""
        self._front, self._where = front, where
        self._key = where.get("key", pd.Grouper(**where))
        self.is_column = "key" in where
        self._column = column = resolve(front.frame, self._key, "on")
        self.label, self.name = column.name, as_text("time" if column.name is None else column.name)

        times = read_times(column.values, column.described)
        self.are_numbers = times is None
        values = pd.Index(column.values) if times is None else times
        if isinstance(values, pd.CategoricalIndex):
            values = pd.Index(np.asarray(values))
        self._values = pd.Series(values.array, front.frame.index, name=column.name, copy=False)
        self._distinct = self._values.drop_duplicates().dropna()
        if self.are_numbers and len(self._distinct) and values.dtype.kind not in "iuf":
            raise TypeError(
                f"{column.described} must hold times, or numbers such as years, not values like "
                f"{self._distinct.iloc[0]!r:.80}. Read times with pd.to_datetime."
            )

    @property
    def dates_the_rows(self) -> bool:
        return len(self._distinct) > 1 and self._values.isna().mean() <= _MOST_GAPS

    def units(self) -> Any:
        """Give the key of clusters. Of very many times, neighbours would be pooled anyway."""
        if len(self._distinct) <= _MOST_UNITS or isinstance(self._values.dtype, pd.PeriodDtype):
            return self._key
        bulk = self._distinct.quantile([0.01, 0.99])  # a stray time must not make the periods long
        if self.are_numbers:
            step = _round_step(np.ptp(bulk) / _POOLED_UNITS)
            return self._values // step * step
        length = _length_for(bulk, _POOLED_UNITS)
        return pd.Grouper(**self._where, freq=length.frequency if length.seconds < _DAY else "D")

    def periods(self, most: int) -> TimeAxis:
        """Bin the times, if there are more than so many."""
        values, distinct = self._values, self._distinct
        column = f"df[{code_of(self._key)}]" if self.is_column else "df.index"
        code, frame_code, name, place, grouper = code_of(self._key), "df", self.name, "at", None
        if len(distinct) > most and self.are_numbers:
            step = _round_step(np.ptp(distinct[np.isfinite(distinct)].astype(float)) / most)
            values, code = values // step * step, f"{column} // {step} * {step}"
            name, place = f"{name}, in steps of {step:g}", "in the step from"
        elif len(distinct) > most:
            if isinstance(values.dtype, pd.PeriodDtype):  # a Grouper cannot bin these
                values, distinct = (pd.Series(one.dt.to_timestamp()) for one in (values, distinct))
                frame_code = "df.to_timestamp()"
                if self.is_column:
                    frame_code = f"df.assign(**{{{code}: {column}.dt.to_timestamp()}})"
            choose = _fixed_length_for if values.dtype.kind == "m" else _length_for
            length = choose(distinct, most)
            grouper = pd.Grouper(**self._where, freq=length.frequency)
            code, name, place = code_of(grouper), length.name, length.place.format(name=length.name)
        key = KeyColumn(self.label, values, "on", grouper) if len(distinct) > most else self._column
        grouping = CallKeys(self._front.key_list([key], "on"), code, frame_code)
        return TimeAxis(key, grouping, name, place)


def times_in(front: FrameFront, by: Sequence[Any]) -> list[Times]:
    """Find the index of times, or else the columns of times. The keys of groups are none."""
    groups = [key.name for key in by if isinstance(key, KeyColumn) and key.grouper is None]
    groups += filter(is_label, by)

    def usable(found: list[Times]) -> list[Times]:
        return [times for times in found if times.dates_the_rows and times.label not in groups]

    index = front.frame.index
    levels = [{"level": index.names[at] or at} for at in time_levels(index)]
    of_index = usable([Times(front, **(level if index.nlevels > 1 else {})) for level in levels])
    return of_index[:1] or usable([Times(front, key=label) for label in time_columns(front.frame)])


def _round_step(least: float) -> float:
    """Give the next of 1, 2 and 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _length_for(times: pd.Series, most: int) -> _Length:
    """Choose the shortest usual period, of which at most so many cover the times."""
    seconds = (times.max() - times.min()).total_seconds() / most
    return next(length for length in _LENGTHS if length.seconds >= seconds)


def _fixed_length_for(times: pd.Series, most: int) -> _Length:
    """Choose a round count of seconds, minutes, hours or days, since durations have no calendar."""
    seconds = max((times.max() - times.min()).total_seconds() / most, 1)
    unit = [length for length in _FIXED if length.seconds <= seconds][-1]
    count = math.ceil(_round_step(seconds / unit.seconds))
    name = f"steps of {counted(count, unit.name)}"
    return _Length(f"{count}{unit.frequency}", name, count * unit.seconds, "in the step from")
