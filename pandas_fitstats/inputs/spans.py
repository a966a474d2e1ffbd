"""The values that one bound of a selection stands for: "2024-05" is all the times of that May."""

import re
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.time_forms import first_text, may_hold_text

ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d(:\d\d){0,2})?)?")
_YEAR = re.compile(r"\d{4}")
_AFTER_ANY_TIME = "~"  # it sorts after every character of an ISO time


class Span(NamedTuple):
    start: Any
    stop: Any
    holds_stop: bool = True

    @property
    def is_one_value(self) -> bool:
        return self.start is self.stop

    @property
    def has_zone(self) -> bool:
        return getattr(self.start, "tzinfo", None) is not None

    def has_begun(self, clock: pd.Series) -> np.ndarray:
        return marks(clock >= self.start)

    def has_not_ended(self, clock: pd.Series) -> np.ndarray:
        return marks(clock <= self.stop if self.holds_stop else clock < self.stop)


def marks(condition: pd.Series) -> np.ndarray:
    return condition.to_numpy(bool, na_value=False)


def clock_for(values: pd.Series, has_zone: bool) -> pd.Series:
    """Give what a bound is compared with. A time with no zone is read off the local clock."""
    if isinstance(values.dtype, pd.DatetimeTZDtype) and not has_zone:
        return values.dt.tz_localize(None)
    return values


def span_of(bound: Any, values: pd.Series) -> Span:
    if is_date_among_texts(bound, values):  # such texts sort as their times do
        separator = "T" if first_text(values)[10:11] == "T" else " "
        bound = re.sub("[ T]", separator, bound)
        return Span(bound, bound + _AFTER_ANY_TIME)
    if isinstance(values.dtype, pd.PeriodDtype):
        return _span_of_periods(bound, values.dt.freq)
    if values.dtype.kind == "M":
        bound = _period_or_instant(bound)
        if isinstance(bound, pd.Period):
            return Span(bound.start_time, (bound + 1).start_time, holds_stop=False)
    elif values.dtype.kind == "m" and isinstance(bound, str):
        bound = pd.Timedelta(bound)
    return Span(bound, bound)


def is_date_among_texts(bound: Any, values: pd.Series) -> bool:
    """Tell a date such as "2024-05" among texts, as ``read_csv`` leaves times."""
    if not (may_hold_text(values) and isinstance(bound, str)):
        return False
    if _YEAR.fullmatch(bound):  # among other texts, it may be a code
        return bool(ISO_DATE.match(first_text(values)))
    return bool(ISO_DATE.fullmatch(bound))


def _span_of_periods(bound: Any, frequency: Any) -> Span:
    """Give the first and the last of a column's periods that a bound reaches into."""
    if isinstance(bound, str):
        period = pd.Period(bound, frequency)
        if str(period) == bound:  # a fiscal "2024Q1" is not the calendar's
            return Span(period, period)
    bound = _period_or_instant(bound)
    if isinstance(bound, pd.Period):
        return Span(bound.asfreq(frequency, "start"), bound.asfreq(frequency, "end"))
    if isinstance(bound, datetime):
        bound = pd.Period(bound, frequency)
    return Span(bound, bound)


def _period_or_instant(bound: Any) -> Any:
    """Take a date, or a text with no zone, for all of the time that it names."""
    if isinstance(bound, np.datetime64):
        is_date = np.datetime_data(bound.dtype)[0] in ("Y", "M", "D")
        bound = str(bound) if is_date else pd.Timestamp(bound)
    elif isinstance(bound, date) and not isinstance(bound, datetime):
        bound = bound.isoformat()
    if not isinstance(bound, str):
        return bound
    has_zone = ":" in bound and pd.Timestamp(bound).tz is not None
    return pd.Timestamp(bound) if has_zone else pd.Period(bound)
