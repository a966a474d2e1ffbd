"""The rows that a value, a list or a slice selects in a column, as ``.loc`` would in an index."""

from datetime import date, datetime
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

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
    marks = [np.zeros(len(values), bool)]
    if len(present) < len(items):
        marks.append(_marks(values.isna()))
    if values.dtype.kind in "mM" or isinstance(values.dtype, pd.PeriodDtype):
        return reduce(np.logical_or, (_between(values, x, x) for x in present), marks[-1])
    found = values == present[0] if len(present) == 1 else values.isin(present)
    return _marks(found) | marks[-1]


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


def _span(values: pd.Series, bound: Any) -> tuple[pd.Series, Any, pd.Timestamp | None]:
    """Give what a bound is compared with, its start and, if it is a period, where that stops."""
    if values.dtype.kind != "M":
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


def _marks(found: pd.Series) -> np.ndarray:
    return found.to_numpy(bool, na_value=False)
