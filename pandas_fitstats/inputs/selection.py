"""The rows that a value, a list or a slice selects in a column, as ``.loc`` would in an index."""

from __future__ import annotations

import calendar
import re
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.times import holds_times, is_time_dtype, named_time, read_times

_NUMBER = re.compile(r"\d+")
_FEW_SPANS = 8
_MOST_SAMPLED = 1 << 16


class _Span(NamedTuple):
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
        return _marks(clock >= self.start)

    def has_not_ended(self, clock: pd.Series) -> np.ndarray:
        return _marks(clock <= self.stop if self.holds_stop else clock < self.stop)


def selected(values: pd.Series, wanted: Any) -> np.ndarray:
    """Mark the rows. A slice holds both its ends, and a text such as "2024-05" all its times."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _among_categories(values, wanted)
    if isinstance(wanted, slice):
        return _between(values, wanted.start, wanted.stop)

    items = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    present_items = [item for item in items if pd.isna(item) is not True]
    rows = _equal_to_any(values, present_items)
    if len(present_items) < len(items):
        return rows | _marks(values.isna())
    return rows


def _compares_as_times(values: pd.Series, bounds: list[Any]) -> bool:
    """Times held as text or numbers stay so beside a bound that is no time, such as 20240131."""

    def is_time(bound: Any) -> bool:
        if isinstance(bound, str):
            return named_time(bound, "The selection") is not None
        return isinstance(bound, date | timedelta | pd.Period | np.datetime64)

    if is_time_dtype(values.dtype):
        return True
    return all(map(is_time, bounds)) and holds_times(values, "It")


def examples(values: pd.Series, most: int) -> np.ndarray:
    """Give the positions of so many distinct values, the lowest and the highest that are seen."""
    sampled = np.linspace(0, len(values) - 1, min(len(values), _MOST_SAMPLED)).astype(int)
    codes, _ = pd.factorize(values.take(sampled), sort=True)
    distinct_codes, first_places = np.unique(codes, return_index=True)
    ascending = sampled[first_places[distinct_codes >= 0]]
    return np.delete(ascending, slice(most // 2, -most // 2))


def _equal_to_any(values: pd.Series, items: list[Any]) -> np.ndarray:
    if _compares_as_times(values, items):
        local = _clock(values, has_zone=False)
        spans = [_span_of(item, local) for item in items]
        rows = np.zeros(len(values), bool)
        for has_zone in {span.has_zone for span in spans}:
            alike = [span for span in spans if span.has_zone == has_zone]
            rows |= _in_any(_clock(values, has_zone) if has_zone else local, alike)
        return rows
    if values.dtype.type is np.float32:  # in which 0.1 is not quite Python's 0.1
        return _marks(values.isin(np.array(items, np.float32)))
    if len(items) == 1:
        return _marks(values == items[0])
    return _marks(values.isin(items))


def _in_any(clock: pd.Series, spans: list[_Span]) -> np.ndarray:
    if len(spans) <= _FEW_SPANS:
        return np.any([span.has_begun(clock) & span.has_not_ended(clock) for span in spans], axis=0)

    # Many spans are looked up among the distinct times, so that the rows are read only once.
    codes, ascending = pd.factorize(clock, sort=True)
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
    elif not values.cat.ordered or categories.is_monotonic_increasing or holds_times(values, "It"):
        kept = selected(pd.Series(categories), wanted)
    else:
        raise ValueError("The ends of a slice must be among its ordered categories.")
    return _of_rows(kept, codes, keep_missing=False)


def _between(values: pd.Series, low: Any, high: Any) -> np.ndarray:
    ends = [end for end in (low, high) if end is not None]
    rows = _marks(values.notna())
    if not _compares_as_times(values, ends):
        _refuse_text_out_of_order([end for end in ends if isinstance(end, str)], values)
        rows = rows if low is None else rows & _marks(values >= low)
        return rows if high is None else rows & _marks(values <= high)
    local = _clock(values, has_zone=False)
    for end, holds in ((low, _Span.has_begun), (high, _Span.has_not_ended)):
        if end is not None:
            span = _span_of(end, local)
            rows = rows & holds(span, _clock(values, has_zone=True) if span.has_zone else local)
    return rows


def _refuse_text_out_of_order(ends: list[str], values: pd.Series) -> None:
    """Refuse a slice of text that the alphabet would order otherwise than a reader."""
    if not ends:
        return
    texts = [value for value in pd.Series(values.unique()).tolist() if isinstance(value, str)]
    for end in ends:
        _refuse_dates_out_of_order(end, texts)
        _refuse_numbers_out_of_order(end, texts)


def _refuse_dates_out_of_order(end: str, texts: list[str]) -> None:
    """The alphabet puts "Apr" before "Jan", and "1 janv. 2025" before "2024-12-31"."""
    names = [*calendar.month_name[1:], *calendar.month_abbr[1:]]
    names += [*calendar.day_name, *calendar.day_abbr]
    is_name = re.split(r"[\W\d]", end)[0].capitalize() in names
    layout = _NUMBER.sub("0", end)
    is_date = named_time(end, "The selection") is not None
    if is_name or (is_date and any(not _NUMBER.sub("0", t).startswith(layout) for t in texts)):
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


def _marks(condition: pd.Series) -> np.ndarray:
    return condition.to_numpy(bool, na_value=False)


def _clock(values: pd.Series, has_zone: bool) -> pd.Series:
    """Give what a bound is compared with. A time with no zone is read off the local clock."""
    return pd.Series(read_times(values, "It", local=not has_zone), copy=False)


def _span_of(bound: Any, times: pd.Series) -> _Span:
    if isinstance(times.dtype, pd.PeriodDtype):
        return _span_of_periods(bound, times.dt.freq)
    if times.dtype.kind == "M":
        bound = _period_or_instant(bound)
        if isinstance(bound, pd.Period):
            return _Span(bound.start_time, (bound + 1).start_time, holds_stop=False)
    elif isinstance(bound, str):
        bound = pd.Timedelta(bound)
    return _Span(bound, bound)


def _span_of_periods(bound: Any, frequency: Any) -> _Span:
    """Give the first and the last of a column's periods that a bound reaches into."""
    if isinstance(bound, str):
        period = pd.Period(bound, frequency)
        if str(period) == bound:  # a fiscal "2024Q1" is not the calendar's
            return _Span(period, period)
    bound = _period_or_instant(bound)
    if isinstance(bound, pd.Period):
        return _Span(bound.asfreq(frequency, "start"), bound.asfreq(frequency, "end"))
    if isinstance(bound, datetime):
        bound = pd.Period(bound, frequency)
    return _Span(bound, bound)


def _period_or_instant(bound: Any) -> Any:
    """Take a date, or a text with no zone, for all of the time that it names."""
    if isinstance(bound, np.datetime64):
        is_date = np.datetime_data(bound.dtype)[0] in ("Y", "M", "D")
        bound = str(bound) if is_date else pd.Timestamp(bound)
    elif isinstance(bound, date) and not isinstance(bound, datetime):
        bound = bound.isoformat()
    if not isinstance(bound, str):
        return bound
    return named_time(bound, "The selection") or pd.Period(bound)
