"""The rows that a value, a list or a slice selects in a column, as ``.loc`` would in an index."""

from __future__ import annotations

import calendar
import re
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.times import first_text, may_hold_text, time_dtype

_NUMBER = re.compile(r"\d+")
_DATE_WITH_YEAR_LAST = re.compile(r"\d\d?[-/.]\w+[-/.]\d{2,4}\b")
_FEW_SPANS = 8
_MOST_SAMPLED = 1 << 16

ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d(:\d\d){0,2})?)?")
_YEAR = re.compile(r"\d{4}")
_AFTER_ANY_TIME = "~"  # it sorts after every character of an ISO time


def selected(values: pd.Series, wanted: Any) -> np.ndarray:
    """Mark the rows. A slice holds both its ends, and a text such as "2024-05" all its times."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _among_categories(values, wanted)
    if dtype := time_dtype(values):
        values = values.astype(dtype)  # type: ignore[call-overload]
    if isinstance(wanted, slice):
        return _between(values, wanted.start, wanted.stop)

    items = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    present_items = [item for item in items if pd.isna(item) is not True]
    rows = _equal_to_any(values, present_items)
    if len(present_items) < len(items):
        return rows | marks(values.isna())
    return rows


def examples(values: pd.Series, most: int) -> np.ndarray:
    """Give the positions of so many distinct values, the lowest and the highest that are seen."""
    sampled = np.linspace(0, len(values) - 1, min(len(values), _MOST_SAMPLED)).astype(int)
    codes, _ = pd.factorize(values.take(sampled), sort=True)
    distinct_codes, first_places = np.unique(codes, return_index=True)
    ascending = sampled[first_places[distinct_codes >= 0]]
    return np.delete(ascending, slice(most // 2, -most // 2))


def _equal_to_any(values: pd.Series, items: list[Any]) -> np.ndarray:
    are_times = values.dtype.kind in "mM" or isinstance(values.dtype, pd.PeriodDtype)
    if are_times or all(is_date_among_texts(item, values) for item in items):
        spans = [span_of(item, values) for item in items]
        rows = np.zeros(len(values), bool)
        for has_zone in {span.has_zone for span in spans}:
            alike = [span for span in spans if span.has_zone == has_zone]
            rows |= _in_any(clock_for(values, has_zone), alike)
        return rows
    if values.dtype.type is np.float32:  # in which 0.1 is not quite Python's 0.1
        return marks(values.isin(np.array(items, np.float32)))
    if len(items) == 1:
        return marks(values == items[0])
    return marks(values.isin(items))


def _in_any(clock: pd.Series, spans: list[Span]) -> np.ndarray:
    if len(spans) <= _FEW_SPANS:
        return np.any([span.has_begun(clock) & span.has_not_ended(clock) for span in spans], axis=0)

    # Many spans are looked up among the distinct times, so that the rows are read only once.
    codes, ascending = pd.factorize(clock, sort=True)
    if may_hold_text(clock):
        ascending = ascending.astype(object)
    kept = np.zeros(len(ascending), bool)
    instants = ascending.get_indexer(pd.Index([span.start for span in spans if span.is_one_value]))
    kept[instants[instants >= 0]] = True
    for span in spans:
        if not span.is_one_value:
            first = ascending.get_slice_bound(span.start, "left")
            stop = ascending.get_slice_bound(span.stop, "right" if span.holds_stop else "left")
            kept[first:stop] = True
    return _of_rows(kept, codes, keep_missing=False)


def _of_rows(kept: np.ndarray, codes: np.ndarray, keep_missing: bool) -> np.ndarray:
    """Turn marks of distinct values into marks of rows. The code of a missing value is -1."""
    return np.append(kept, keep_missing)[codes]


def _among_categories(values: pd.Series, wanted: Any) -> np.ndarray:
    categories, codes = values.cat.categories, values.cat.codes.to_numpy()
    if not isinstance(wanted, slice):
        kept = selected(pd.Series(categories), wanted)
        return _of_rows(kept, codes, keep_missing=bool(np.any(pd.isna(wanted))))

    ends = [end for end in (wanted.start, wanted.stop) if end is not None]
    if values.cat.ordered and all(end in categories for end in ends):
        kept = np.zeros(len(categories), bool)
        kept[categories.slice_indexer(wanted.start, wanted.stop)] = True
    elif values.cat.ordered and not categories.is_monotonic_increasing:
        raise ValueError("The ends of a slice must be among its ordered categories.")
    else:
        kept = selected(pd.Series(categories), wanted)
    return _of_rows(kept, codes, keep_missing=False)


def _between(values: pd.Series, low: Any, high: Any) -> np.ndarray:
    text_ends = [end for end in (low, high) if isinstance(end, str)]
    if text_ends and may_hold_text(values):
        _refuse_text_out_of_order(text_ends, values)
    rows = marks(values.notna())
    if low is not None:
        span = span_of(low, values)
        rows = rows & span.has_begun(clock_for(values, span.has_zone))
    if high is not None:
        span = span_of(high, values)
        rows = rows & span.has_not_ended(clock_for(values, span.has_zone))
    return rows


def _refuse_text_out_of_order(ends: list[str], values: pd.Series) -> None:
    """Refuse a slice of text that the alphabet would order otherwise than a reader."""
    distinct = pd.Series(values.unique()).tolist()
    texts = [value for value in distinct if isinstance(value, str)]
    for end in ends:
        if is_date_among_texts(end, values):
            _refuse_other_than_iso_dates(texts)
        else:
            _refuse_date_out_of_order(end)
            _refuse_numbers_out_of_order(end, texts)


def _refuse_other_than_iso_dates(texts: list[str]) -> None:
    for text in texts:
        if not ISO_DATE.match(text):
            raise ValueError(
                f"{text!r:.80} is no ISO date, so it does not sort as one. "
                "Convert the column with pd.to_datetime, and give its format=."
            )


def _refuse_date_out_of_order(end: str) -> None:
    """The alphabet puts "Apr" before "Jan", and "01/02/2025" before "31/12/2024"."""
    names = [*calendar.month_name[1:], *calendar.month_abbr[1:]]
    names += [*calendar.day_name, *calendar.day_abbr]
    first_word = re.split(r"[\W\d]", end)[0]
    if first_word.capitalize() in names or _DATE_WITH_YEAR_LAST.match(end):
        raise ValueError(
            "Text does not sort as dates do. Convert it with pd.to_datetime, or give a list."
        )


def _refuse_numbers_out_of_order(end: str, texts: list[str]) -> None:
    """The alphabet puts "v10" before "v9"."""
    if not _NUMBER.search(end):
        return
    padded_end = _padded(end)
    for text in texts:
        if (text < end) != (_padded(text) < padded_end):
            first, second = sorted([text, end])
            raise ValueError(
                f"As text, {first!r} comes before {second!r}. Convert the column to numbers "
                "or to ordered categories, or give a list."
            )


def _padded(text: str) -> str:
    return _NUMBER.sub(lambda number: number[0].zfill(20), text)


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
