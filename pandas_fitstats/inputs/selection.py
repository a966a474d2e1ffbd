"""The rows that a value, a list or a slice selects in a column, as ``.loc`` would in an index."""

import re
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d(:\d\d){0,2})?)?")
_ISO_TIME = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_NUMBER = re.compile(r"\d+")
_YEAR = re.compile(r"\d{4}")
_LOCAL_DATE = re.compile(r"\d\d?[-/.]\w+[-/.]\d{2,4}\b")
_MONTH_OR_DAY = re.compile(
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?|(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?)\b",
    re.IGNORECASE,
)
_FEW_SPANS = 8
_MOST_SAMPLED = 1 << 16


class _Span(NamedTuple):
    """The values that one bound stands for."""

    start: Any
    stop: Any
    closed: bool = True  # it holds its stop

    @property
    def has_zone(self) -> bool:
        return getattr(self.start, "tzinfo", None) is not None

    def has_begun(self, clock: pd.Series) -> np.ndarray:
        return _marks(clock >= self.start)

    def has_not_ended(self, clock: pd.Series) -> np.ndarray:
        return _marks(clock <= self.stop if self.closed else clock < self.stop)


def selected(values: pd.Series, wanted: Any) -> np.ndarray:
    """Mark the rows. A slice holds both its ends, and a text such as "2024-05" all its times."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _of_categories(values, wanted)
    if dtype := time_dtype(values):
        values = values.astype(dtype)  # type: ignore[call-overload]
    if isinstance(wanted, slice):
        return _between(values, wanted.start, wanted.stop)
    items = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    present = [item for item in items if pd.isna(item) is not True]
    times = values.dtype.kind in "mM" or isinstance(values.dtype, pd.PeriodDtype)
    if times or all(_is_iso_text(values, x) for x in present):
        spans = [_span(values, item) for item in present]
        found = np.zeros(len(values), bool)
        for zoned in {span.has_zone for span in spans}:
            found |= _in_any(_clock(values, zoned), [x for x in spans if x.has_zone == zoned])
    elif values.dtype.type is np.float32:  # in which 0.1 is not quite Python's 0.1
        found = _marks(values.isin(np.array(present, np.float32)))
    else:
        found = _marks(values == present[0] if len(present) == 1 else values.isin(present))
    return found | _marks(values.isna()) if len(present) < len(items) else found


def _in_any(clock: pd.Series, spans: list[_Span]) -> np.ndarray:
    if len(spans) <= _FEW_SPANS:
        return np.any([x.has_begun(clock) & x.has_not_ended(clock) for x in spans], axis=0)
    codes, distinct = pd.factorize(clock, sort=True)
    ascending = distinct.astype(object) if _is_text(clock) else distinct
    kept = np.zeros(len(ascending) + 1, bool)  # the code of a missing value, -1, picks the last
    instants = ascending.get_indexer(pd.Index([x.start for x in spans if x.start is x.stop]))
    kept[instants[instants >= 0]] = True
    for start, stop, closed in (x for x in spans if x.start is not x.stop):
        first = ascending.get_slice_bound(start, "left")
        kept[first : ascending.get_slice_bound(stop, "right" if closed else "left")] = True
    return kept[codes]


def time_dtype(values: pd.Series) -> str | None:
    """Name pandas' own dtype for Python's and Arrow's times, in which they compare to text."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "mM":
        unit, zone = (
            getattr(dtype.pyarrow_dtype, "unit", "s"),
            getattr(dtype.pyarrow_dtype, "tz", None),
        )
        kind = "datetime64" if dtype.kind == "M" else "timedelta64"
        return f"{kind}[{unit}, {zone}]" if zone else f"{kind}[{unit}]"
    held = pd.api.types.infer_dtype(values) if dtype.type is np.object_ else None
    if held == "datetime" and not any(getattr(x, "tzinfo", None) for x in values.to_numpy()):
        return "datetime64[us]"
    return "datetime64[s]" if held == "date" else None


def holds_iso_times(values: pd.Series) -> bool:
    """Say if all values are texts of dates, or of times with no zone."""
    if not (_is_text(values) and re.fullmatch(_ISO_TIME, _first_text(values))):
        return False
    texts = values.dropna()
    if not _marks(texts.str.fullmatch(_ISO_TIME)).all():
        return False
    return not pd.to_datetime(texts, format="ISO8601", errors="coerce").hasnans


def examples(values: pd.Series, most: int) -> np.ndarray:
    """Give the positions of so many distinct values, the lowest and the highest that are seen."""
    positions = np.linspace(0, len(values) - 1, min(len(values), _MOST_SAMPLED)).astype(int)
    codes = pd.factorize(values.take(positions), sort=True)[0]
    found, first = np.unique(codes, return_index=True)
    first = first[found >= 0]
    return positions[np.delete(first, slice(most // 2, -most // 2))]


def _of_categories(values: pd.Series, wanted: Any) -> np.ndarray:
    categories, codes = values.cat.categories, values.cat.codes.to_numpy()
    if isinstance(wanted, slice):
        ends = [end for end in (wanted.start, wanted.stop) if end is not None]
        if values.cat.ordered and all(end in categories for end in ends):
            kept = np.zeros(len(categories) + 1, bool)
            kept[:-1][categories.slice_indexer(wanted.start, wanted.stop)] = True
            return kept[codes]
        if values.cat.ordered and not categories.is_monotonic_increasing:
            raise ValueError("The ends of a slice must be among its ordered categories.")
    # The code of a missing value, -1, picks the last mark.
    missing = not isinstance(wanted, slice) and bool(np.any(pd.isna(wanted)))
    return np.append(selected(pd.Series(categories), wanted), missing)[codes]


def _between(values: pd.Series, low: Any, high: Any) -> np.ndarray:
    for end in (low, high):
        if isinstance(end, str) and _is_text(values) and not _is_iso_text(values, end):
            _check_sorts(values, end)
    marks = _marks(values.notna())
    for end, holds in ((low, _Span.has_begun), (high, _Span.has_not_ended)):
        if end is not None:
            span = _span(values, end)
            marks = marks & holds(span, _clock(values, span.has_zone))
    return marks


def _check_sorts(texts: pd.Series, end: str) -> None:
    """Refuse the end of a slice that the alphabet puts elsewhere than a reader would."""
    if _LOCAL_DATE.match(end) or _MONTH_OR_DAY.match(end):
        raise ValueError(
            "Text does not sort as dates do. Convert it with pd.to_datetime, or give a list."
        )
    if _NUMBER.search(end):
        padded_end = _padded(end)
        for text in texts.unique():
            if isinstance(text, str) and (text < end) != (_padded(text) < padded_end):
                first, second = sorted([text, end])
                raise ValueError(
                    f"As text, {first!r} comes before {second!r}. Convert the column to numbers "
                    "or to ordered categories, or give a list."
                )


def _padded(text: str) -> str:
    return _NUMBER.sub(lambda number: number[0].zfill(20), text)


def _clock(values: pd.Series, has_zone: bool) -> pd.Series:
    """Give what a bound is compared with. A time with no zone is read off the local clock."""
    local = not has_zone and isinstance(values.dtype, pd.DatetimeTZDtype)
    return values.dt.tz_localize(None) if local else values


def _span(values: pd.Series, bound: Any) -> _Span:
    if _is_iso_text(values, bound):  # such texts sort as their times do
        bound = bound.replace(" ", "T")
        bound = bound if _first_text(values)[10:11] == "T" else bound.replace("T", " ")
        return _Span(bound, bound + "~")
    if isinstance(values.dtype, pd.PeriodDtype):
        return _of_periods(bound, values.dt.freq)
    if values.dtype.kind == "M":
        if isinstance(bound := _period_or_instant(bound), pd.Period):
            return _Span(bound.start_time, (bound + 1).start_time, closed=False)
    elif values.dtype.kind == "m" and isinstance(bound, str):
        bound = pd.Timedelta(bound)
    return _Span(bound, bound)


def _of_periods(bound: Any, frequency: Any) -> _Span:
    """Give the first and the last of a column's periods that a bound reaches into."""
    if isinstance(bound, str) and str(own := pd.Period(bound, frequency)) == bound:
        return _Span(own, own)  # a fiscal "2024Q1" is not the calendar's
    bound = _period_or_instant(bound)
    if isinstance(bound, pd.Period):
        return _Span(bound.asfreq(frequency, "start"), bound.asfreq(frequency, "end"))
    own = pd.Period(bound, frequency) if isinstance(bound, datetime) else bound
    return _Span(own, own)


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


def _is_iso_text(values: pd.Series, bound: Any) -> bool:
    """Tell a date such as "2024-05" among texts, as ``read_csv`` leaves times."""
    if not (_is_text(values) and isinstance(bound, str)):
        return False
    if _YEAR.fullmatch(bound):  # among other texts, it may be a code
        return bool(_ISO_DATE.match(_first_text(values)))
    return bool(_ISO_DATE.fullmatch(bound))


def _first_text(values: pd.Series) -> str:
    return next((value for value in values.array if isinstance(value, str)), "")


def _is_text(values: pd.Series) -> bool:
    return values.dtype.type in (str, np.object_)


def _marks(found: pd.Series) -> np.ndarray:
    return found.to_numpy(bool, na_value=False)
