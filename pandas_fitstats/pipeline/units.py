"""The units of each level's intervals and tests: its clusters or its rows, and their times."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.keys import Keys, SideKey
from pandas_fitstats.inference.serial import Serial, SharedTimes
from pandas_fitstats.inference.units import Units, row_units, within_losses
from pandas_fitstats.inputs.key_columns import resolve
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real
from pandas_fitstats.pipeline.cells import Cells, Groups, Key, Level
from pandas_fitstats.pipeline.reader import FrameReader, group_of_codes, rows_of

# Texts of these forms sort by time.
_ISO_DATE = r"\d{4}-(?:0[1-9]|1[0-2])(?:-\d\d(?:[ T]\d\d.*)?)?"
_TIME_LABEL = rf"{_ISO_DATE}|\d{{4}}(?:-?W\d\d|-?Q[1-4]|/\d\d/\d\d(?: \d\d.*)?|-\d\d-\d\d/[\d-]+)"


class ClusteredGroups(Groups):
    def __init__(self, cells: Cells, keys: Keys) -> None:
        *grouping, cluster = cells.keys
        super().__init__(cells.pooled(grouping))
        codes = serial_codes(cluster, keys) if keys.cluster else None
        self._serial = codes is not None
        if codes is not None and codes is not cluster.codes:
            cells = replace(cells, keys=[*grouping, cluster._replace(codes=codes)])
            cells = cells.pooled(cells.keys)
        self._cells = cells

    def units(self, groups: Cells) -> list[Units]:
        cells, depth = self._cells, len(groups.keys)
        if depth < len(cells.keys) - 1:
            cells = self._cells = cells.pooled([*cells.keys[:depth], cells.keys[-1]])
        ranges = cells.runs(depth) if len(cells) else Ranges.end_to_end(rows_of(groups))
        codes, serial = cells.keys[-1].codes, self._serial
        return [Units(pair.take, ranges, clusters=codes, serial=serial) for pair in cells.moments]

    def keep_within(self) -> None:
        losses = map(within_losses, self.finest.moments, self.units(self.finest))
        self._cells = self._cells.with_within(list(losses))


class GroupsOfRows(Groups):
    def __init__(self, cells: Cells, reader: FrameReader) -> None:
        super().__init__(cells)
        ranges = Ranges.end_to_end(rows_of(self.finest))
        frequency = reader.plan.counting.frequency
        self._pairs = [row_units(rows, ranges, frequency) for rows in reader.rows()]
        self._times = times = row_times(reader)
        self._is_rising = times is not None and (times[1:] > times[:-1]).all()

    def units(self, groups: Cells) -> list[Units]:
        ranges = Ranges.end_to_end(rows_of(groups))
        pairs = [pair._replace(ranges=ranges) for pair in self._pairs]
        if self._times is None:
            return pairs
        keeps_the_frames_order = len(groups) == len(self.finest)
        if keeps_the_frames_order and self._is_rising:
            return [pair._replace(serial=True) for pair in pairs]
        times = self._times[pairs[0].order]
        order = in_time_order(times, ranges)
        times = times[order]
        serial: Serial = SharedTimes(times) if (times[1:] == times[:-1]).any() else True
        return [pair.reordered(order)._replace(serial=serial) for pair in pairs]

    def keep_within(self) -> None:
        losses = map(within_losses, self.finest.moments, self._pairs)
        self._pairs = list(map(_with_losses, self._pairs, losses))


def _with_losses(units: Units, losses: Real) -> Units:
    def take(index: np.ndarray) -> Moments:
        return replace(units.take(index), syy_within=losses[index])

    return units._replace(take=take)


def holds_times(values: Any, as_text: str = _ISO_DATE) -> bool:
    """Say if an array holds datetimes, dates, periods, or texts of this pattern."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return holds_times(values.dtype.categories, as_text)
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return True
    if values.dtype.kind not in "OU":
        return False
    first = next((value for value in values if pd.isna(value) is not True), None)
    if isinstance(first, date | pd.Period):
        return pd.api.types.infer_dtype(values) in ("date", "datetime", "period")
    if not (isinstance(first, str) and re.fullmatch(as_text, first)):
        return False
    texts = pd.Series(values).dropna().drop_duplicates()
    return bool(texts.str.fullmatch(f"(?:{as_text})").to_numpy(bool, na_value=False).all())


def _follows_time(values: Any) -> bool:
    """Durations, bins of times and labels such as 2024Q1 also put units in the order of time."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _follows_time(dtype.categories)
    if isinstance(dtype, pd.IntervalDtype):
        dtype = dtype.subtype
    return dtype.kind in "mM" or holds_times(values, _TIME_LABEL)


def levels_of(index: pd.Index) -> list[pd.Index]:
    return list(index.levels) if isinstance(index, pd.MultiIndex) else [index]


def time_level(index: pd.Index) -> int | None:
    """Find the level that follows time. Of several, as a cutoff and a day, take the finest."""
    levels = levels_of(index)
    of_times = [position for position, level in enumerate(levels) if _follows_time(level)]
    return max(of_times, key=lambda position: len(levels[position]), default=None)


def _key_follows_time(key: Key) -> bool:
    if key.periodic:
        return True
    codes = key.codes[~key.is_missing()]
    one = key.labels(codes[:1])
    if not _follows_time(one):
        return False
    return one.dtype.kind in "mM" or _follows_time(key.labels(np.unique(codes)))


def serial_codes(key: Key, keys: Keys) -> np.ndarray | None:
    """Give codes that rise with time, if this key of ``cluster`` or ``over`` is taken in order."""
    is_lone = len(keys.cluster or keys.over) == 1
    if keys.serial is False or not is_lone:
        return None
    if not _key_follows_time(key):
        return key.codes if keys.serial else None
    dtype = key.labels(key.codes[:0]).dtype
    if not isinstance(dtype, pd.CategoricalDtype):
        return key.codes
    # Categories may stand in any order. The missing value's code follows theirs.
    ranks = np.argsort(dtype.categories.argsort())
    return np.append(ranks, len(ranks))[key.codes]


def row_times(reader: FrameReader) -> np.ndarray | None:
    """Give numbers that rise with the time of each row, if rows are taken in order."""
    serial = reader.plan.keys.serial
    if serial is False:
        return None
    if (times := _times_of_rows(reader)) is None:
        return np.arange(len(reader.frame)) if serial else None
    return _as_numbers(times)


def _times_of_rows(reader: FrameReader) -> pd.Index | None:
    """Find the ``on`` of ``change`` if that holds times, or else the index or its level."""
    side, index = reader.plan.keys.side, reader.frame.index
    if isinstance(side, SideKey) and holds_times(on := resolve(reader.frame, side.on, "on").values):
        return pd.Index(on)
    level = time_level(index)
    return None if level is None else index.get_level_values(level)


def in_time_order(times: np.ndarray, groups: Ranges) -> np.ndarray | slice:
    """Give the index that sorts each group by time. The groups lie end to end."""
    count = len(groups.length)
    owners = np.arange(count, dtype=np.min_scalar_type(count)).repeat(groups.length)
    if ((times[1:] >= times[:-1]) | (owners[1:] != owners[:-1])).all():
        return slice(None)
    by_time = np.argsort(times)
    if count == 1:
        return by_time
    return by_time[np.argsort(owners[by_time], kind="stable")]


def _as_numbers(times: pd.Index) -> np.ndarray:
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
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
        return len(units) == 1 and (column.grouper is not None or _follows_time(column.values))
    return not keys.within and _times_of_rows(reader) is not None


def unit_of_rows(level: Level, reader: FrameReader) -> np.ndarray:
    """Give each row the position of its unit. For a row that is left out, it means nothing."""
    units, keys = level.units[0], reader.plan.keys
    if not keys.inner:
        position = np.zeros(len(reader.frame), np.intp)
        position[units.order] = np.arange(len(units.order))
        return position

    cluster = reader.cells.keys[-1]
    in_order = serial_codes(cluster, keys) if units.serial else None
    clusters = cluster.codes if in_order is None else in_order
    count = int(clusters.max(initial=0)) + 1
    owners = np.arange(len(level.groups), dtype=np.int64).repeat(units.ranges.length)
    groups = group_of_codes(level.groups, reader)[reader.cell_codes].astype(np.int64)
    of_codes = np.zeros(reader.grouping.codes.size, np.intp)
    of_units = owners * count + units.clusters
    of_codes[reader.cell_codes] = of_units.searchsorted(groups * count + clusters)
    return of_codes[reader.grouping.codes.array()]
