"""The rows that a value, a list or a slice selects in a column, as ``.loc`` would in an index."""

import re
from datetime import date, datetime
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_LOCAL_DATE = re.compile(r"\d\d?[-/.]\w+[-/.]\d{2,4}\b")
_FEW_PERIODS = 8
_MOST_SAMPLED = 1 << 16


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
        found = _in_any_period(values, present)
    else:
        found = _marks(values == present[0] if len(present) == 1 else values.isin(present))
    return found | _marks(values.isna()) if len(present) < len(items) else found


def _in_any_period(values: pd.Series, periods: list[Any]) -> np.ndarray:
    codes: slice | np.ndarray = slice(None)
    if len(periods) > _FEW_PERIODS:  # each distinct time is then compared once
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        values = pd.Series(distinct)
    none = np.zeros(len(values), bool)
    return reduce(np.logical_or, (_between(values, x, x) for x in periods), none)[codes]


def time_dtype(values: pd.Series) -> str | None:
    """Name pandas' own dtype for dates and for Arrow's times, in which they compare to text."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "mM":
        unit, zone = (
            getattr(dtype.pyarrow_dtype, "unit", "s"),
            getattr(dtype.pyarrow_dtype, "tz", None),
        )
        kind = "datetime64" if dtype.kind == "M" else "timedelta64"
        return f"{kind}[{unit}, {zone}]" if zone else f"{kind}[{unit}]"
    is_dates = dtype.type is np.object_ and pd.api.types.infer_dtype(values) == "date"
    return "datetime64[s]" if is_dates else None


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
    # The code of a missing value, -1, picks the last mark.
    missing = not isinstance(wanted, slice) and bool(np.any(pd.isna(wanted)))
    return np.append(selected(pd.Series(categories), wanted), missing)[codes]


def _between(values: pd.Series, low: Any, high: Any) -> np.ndarray:
    marks = _marks(values.notna())
    if low is not None:
        clock, start, _ = _span(values, low)
        marks = marks & _marks(clock >= start)
    if high is not None:
        clock, start, stop = _span(values, high)
        marks = marks & _marks(clock <= start if stop is None else clock < stop)
    return marks


def _span(values: pd.Series, bound: Any) -> tuple[pd.Series, Any, Any]:
    """Give what a bound is compared with, its start and, if it is a period, where that stops."""
    if _is_iso_text(values, bound):  # such texts sort as their times do
        return values, bound, bound + "~"
    if values.dtype.kind != "M":
        if isinstance(bound, str) and _LOCAL_DATE.match(bound) and _is_text(values):
            raise ValueError("Text does not sort as dates do. Convert it with pd.to_datetime.")
        return values, bound, None
    if isinstance(bound, str) and pd.Timestamp(bound).tz is not None:
        bound = pd.Timestamp(bound)
    if getattr(bound, "tzinfo", None) is None and values.dt.tz is not None:
        values = values.dt.tz_localize(None)  # a time with no zone is read off the local clock
    if isinstance(bound, date) and not isinstance(bound, datetime):
        bound = bound.isoformat()
    if not isinstance(bound, str | pd.Period):
        return values, bound, None
    period = pd.Period(bound)
    return values, period.start_time, (period + 1).start_time


def _is_iso_text(values: pd.Series, bound: Any) -> bool:
    """Tell a date such as "2024-05" among texts, as ``read_csv`` leaves times."""
    return _is_text(values) and isinstance(bound, str) and bool(_ISO_DATE.fullmatch(bound))


def _is_text(values: pd.Series) -> bool:
    return values.dtype.type in (str, np.object_)


def _marks(found: pd.Series) -> np.ndarray:
    return found.to_numpy(bool, na_value=False)
