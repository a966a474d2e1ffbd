"""Whether the units of a call are times, whose errors may be related, and their order if so."""

from __future__ import annotations

import re
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.keys import resolve
from pandas_fitstats.request.keys import Keys, SideKey
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Key

_ISO_DATE = r"\d{4}-(?:0[1-9]|1[0-2])(?:-\d\d(?:[ T]\d\d.*)?)?"  # so its texts sort by time
_HEAD = 1 << 14  # rows that often settle a question about all


def holds_times(values: Any) -> bool:
    """Say if an array holds datetimes, dates, periods or ISO dates as text."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return holds_times(values.dtype.categories)
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return True
    if values.dtype.kind not in "OU":
        return False
    first = next((value for value in values if pd.isna(value) is not True), None)
    if isinstance(first, date | pd.Period):
        return pd.api.types.infer_dtype(values) in ("date", "datetime", "period")
    if not (isinstance(first, str) and re.fullmatch(_ISO_DATE, first)):
        return False
    texts = pd.Series(values).dropna().drop_duplicates()
    return bool(texts.str.fullmatch(_ISO_DATE).to_numpy(bool, na_value=False).all())


def time_level(index: pd.Index) -> int | None:
    """Find the one level of an index that holds times."""
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    of_times = [position for position, level in enumerate(levels) if holds_times(level)]
    return of_times[0] if len(of_times) == 1 else None


def key_holds_times(key: Key) -> bool:
    if key.periodic:
        return True
    codes = key.codes[~key.is_missing()]
    one = key.labels(codes[:1])
    return holds_times(one) and (one.dtype.kind == "M" or holds_times(key.labels(np.unique(codes))))


def serial_codes(key: Key, keys: Keys) -> np.ndarray | None:
    """Give codes that rise with time, if this key of ``cluster`` or ``over`` is taken in order."""
    is_lone = len(keys.cluster or keys.over) == 1
    if keys.serial is False or not is_lone:
        return None
    if not key_holds_times(key):
        return key.codes if keys.serial else None
    dtype = key.labels(key.codes[:0]).dtype
    if not isinstance(dtype, pd.CategoricalDtype):
        return key.codes
    # Categories may stand in any order. The missing value's code follows theirs.
    ranks = np.argsort(dtype.categories.argsort())
    return np.append(ranks, len(ranks))[key.codes]


def row_times(reader: FrameReader) -> np.ndarray | None:
    """Give numbers that rise with the time of each row, if rows are taken in order.

    By default they are where the index holds times, and none of them twice in one group.
    """
    serial = reader.plan.keys.serial
    if serial is False:
        return None
    if (values := _times_of_rows(reader)) is None:
        return np.arange(len(reader.frame)) if serial else None
    times = _as_numbers(values)
    if serial or (times[1:] > times[:-1]).all():
        return times
    groups = reader.grouping.codes.array()
    for rows in (slice(0, _HEAD), slice(None)):
        if _has_ties(np.sort(times[rows])) and _has_ties_in_a_group(groups[rows], times[rows]):
            return None
    return times


def _has_ties(ascending: np.ndarray) -> bool:
    return bool((ascending[1:] == ascending[:-1]).any())


def _has_ties_in_a_group(groups: np.ndarray, times: np.ndarray) -> bool:
    order = np.argsort(groups, kind="stable")
    groups, times = groups[order], times[order]
    times = times[in_time_order(groups, times)]
    return bool(((times[1:] == times[:-1]) & (groups[1:] == groups[:-1])).any())


def _times_of_rows(reader: FrameReader) -> pd.Index | None:
    """Find the ``on`` of ``change`` if that holds times, or else the index or its level."""
    side, index = reader.plan.keys.side, reader.frame.index
    if isinstance(side, SideKey) and holds_times(on := resolve(reader.frame, side.on, "on").values):
        return pd.Index(on)
    level = time_level(index)
    return None if level is None else index.get_level_values(level)


def in_time_order(groups: np.ndarray, times: np.ndarray) -> np.ndarray | slice:
    """Give the index that sorts each group by time. The groups are already sorted."""
    if ((times[1:] >= times[:-1]) | (groups[1:] != groups[:-1])).all():
        return slice(None)
    by_time = np.argsort(times)  # which is several times as fast as a stable sort
    if _has_ties(times[by_time]):
        by_time = np.argsort(times, kind="stable")
    if groups[0] == groups[-1]:
        return by_time
    return by_time[np.argsort(groups[by_time], kind="stable")]


def _as_numbers(times: pd.Index) -> np.ndarray:
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        return times.asi8  # type: ignore[union-attr]
    if isinstance(times, pd.CategoricalIndex):
        return _as_numbers(times.categories)[times.codes]
    return times.factorize(sort=True)[0]


def units_are_times(reader: FrameReader) -> bool:
    """Say if the call takes its units in order, and allows for related errors."""
    keys = reader.plan.keys
    if keys.serial is not None:
        return keys.serial
    if keys.window:
        return True
    if units := keys.cluster or keys.over:
        column = reader.key_columns[-1 if keys.cluster else 0]
        return len(units) == 1 and (column.grouper is not None or holds_times(column.values))
    return not keys.within and row_times(reader) is not None
