"""The units of each level's intervals and tests: its clusters or its rows, and their times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.keys import Keys, SideKey
from pandas_fitstats.inference.estimate import MIN_UNITS
from pandas_fitstats.inference.jackknife import Clustering, Design, ranked
from pandas_fitstats.inference.units import Units, within_losses
from pandas_fitstats.inputs.key_columns import resolve
from pandas_fitstats.inputs.times import time_levels, time_ticks
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments, RowMoments
from pandas_fitstats.moments.wide import Real
from pandas_fitstats.pipeline.cells import Cells, Groups, Key, Level
from pandas_fitstats.pipeline.reader import FrameReader, group_of_codes, rows_of
from pandas_fitstats.support.checks import is_label


class ClusteredGroups(Groups):
    def __init__(self, cells: Cells, keys: Keys) -> None:
        super().__init__(cells.pooled(cells.keys[:-1]))
        self._cells, self._keys = cells, keys

    def units(self, groups: Cells) -> list[Units]:
        cells, depth = self._cells, len(groups.keys)
        if depth < len(cells.keys) - 1:
            cells = self._cells = cells.pooled([*cells.keys[:depth], cells.keys[-1]])
        ranges = cells.runs(depth) if len(cells) else Ranges.end_to_end(rows_of(groups))
        design = _design_of_inner(cells.keys[-1], self._keys)
        return [Units(pair.take, ranges, design, cells.keys[-1].codes) for pair in cells.moments]

    def keep_within(self) -> None:
        losses = map(within_losses, self.finest.moments, self.units(self.finest))
        self._cells = self._cells.with_within(list(losses))


class GroupsOfRows(Groups):
    def __init__(self, cells: Cells, reader: FrameReader) -> None:
        super().__init__(cells)
        rows = cache(reader.rows)  # the compiled pass does without sorting them

        def of_pair(pair: int) -> RowMoments:
            return rows()[pair]

        design = Design()
        if (times := _times_of_rows(reader)) is not None:
            design = Design(keys=(times._replace(codes=times.codes[of_pair(0).order]),))
        ranges, frequency = Ranges.end_to_end(rows_of(self.finest)), reader.plan.counting.frequency
        self._pairs = [
            Units.of_rows(partial(of_pair, pair), ranges, frequency)._replace(design=design)
            for pair in range(len(cells.moments))
        ]

    def units(self, groups: Cells) -> list[Units]:
        ranges = Ranges.end_to_end(rows_of(groups))
        return [pair._replace(ranges=ranges) for pair in self._pairs]

    def keep_within(self) -> None:
        losses = map(within_losses, self.finest.moments, self._pairs)
        self._pairs = list(map(_with_losses, self._pairs, losses))


def _with_losses(units: Units, losses: Real) -> Units:
    def take(index: np.ndarray) -> Moments:
        return replace(units.take(index), syy_within=losses[index])

    return units._replace(take=take)


def design_of(key: Key, given: Sequence[Any], argument: str, serial: bool | None) -> Design:
    """Find the times and the crossed keys in the cells' key for ``cluster`` or ``over``."""
    name = names_of_keys(given, argument)
    if len(given) == 1 and serial is False:
        return Design(name)
    if key.periodic:
        return Design(name, (Clustering(name, key.codes, is_time=True),))
    is_named = ~key.is_missing()
    distinct, which = ranked(key.codes[is_named])
    labels = key.labels(distinct)

    clusterings = []
    for one, values in zip(given, labels if len(given) > 1 else [labels], strict=True):
        its_name = names_of_keys([one], argument)
        ticks = None if serial is False else time_ticks(values, f"{argument}: column {its_name!r}")
        if len(given) == 1 and ticks is None:
            return Design(name, (Clustering(name, key.codes, is_time=True),) if serial else ())
        of_distinct = pd.factorize(values)[0] if ticks is None else ranked(ticks)[1]
        codes = np.zeros(len(key.codes), np.intp)
        codes[is_named] = of_distinct[which]
        if len(given) == 1:
            clusterings.append(Clustering(name, codes, is_time=True))
        elif of_distinct.max(initial=0) + 1 >= MIN_UNITS:
            clusterings.append(Clustering(its_name, codes, ticks is not None, fewest=MIN_UNITS))
    return Design(name, tuple(clusterings))


def design_of_call(reader: FrameReader) -> Design:
    """Give the design of a frame's units, for its names alone."""
    keys = reader.plan.keys
    if keys.inner:
        return _design_of_inner(reader.cells.keys[-1], keys)
    times = _times_of_rows(reader)
    return Design(keys=() if times is None else (times,))


def _design_of_inner(key: Key, keys: Keys) -> Design:
    if keys.within:
        return Design(names_of_keys(keys.within, "within"))
    return design_of(key, keys.cluster, "cluster", keys.serial)


def with_periods_as_units(level: Level, serial: bool | None) -> Level:
    """A window's units are its periods, which lie in the order of time."""
    name = names_of_keys([level.groups.keys[-1].name], "the index")
    periods = Clustering(name, np.arange(len(level.groups)), is_time=True)
    design = Design(name, () if serial is False else (periods,))
    return level._replace(units=[units._replace(design=design) for units in level.units])


def names_of_keys(given: Sequence[Any], unnamed: str) -> str:
    """Name keys for the sentence that says what was done."""

    def name_of(key: Any) -> str:
        name = key if is_label(key) else getattr(key, "name", None)
        if isinstance(key, pd.Grouper):
            grouper: Any = key
            name = "the index" if grouper.key is None else grouper.key
            return str(name) if grouper.freq is None else f"{name} ({grouper.freq.freqstr})"
        return unnamed if name is None else str(name)

    return " × ".join(map(name_of, given))


def _times_of_rows(reader: FrameReader) -> Clustering | None:
    """Take the ``on`` of ``change`` if that holds times, or else the index, or else the order."""
    keys, index = reader.plan.keys, reader.frame.index
    if keys.serial is False:
        return None
    if isinstance(keys.side, SideKey):
        on = resolve(reader.frame, keys.side.on, "on")
        if (ticks := time_ticks(on.values, on.described)) is not None:
            return Clustering(names_of_keys([on], "the index"), ranked(ticks)[1], is_time=True)
    for level in time_levels(index)[:1]:
        times = index.get_level_values(level)
        if (ticks := time_ticks(times, "The index")) is not None:
            return Clustering(names_of_keys([times], "the index"), ranked(ticks)[1], is_time=True)
    if keys.serial:
        return Clustering("the row number", np.arange(len(index)), is_time=True)
    return None


def unit_of_rows(level: Level, reader: FrameReader) -> np.ndarray:
    """Give each row the position of its unit. For a row that is left out, it means nothing."""
    units = level.units[0]
    if not reader.plan.keys.inner:
        position = np.zeros(len(reader.frame), np.intp)
        position[units.order] = np.arange(len(units.order))
        return position

    clusters = reader.cells.keys[-1].codes
    count = int(clusters.max(initial=0)) + 1
    owners = np.arange(len(level.groups), dtype=np.int64).repeat(units.ranges.length)
    groups = group_of_codes(level.groups, reader)[reader.cell_codes].astype(np.int64)
    of_codes = np.zeros(reader.grouping.codes.size, np.intp)
    of_units = owners * count + units.clusters
    of_codes[reader.cell_codes] = of_units.searchsorted(groups * count + clusters)
    return of_codes[reader.grouping.codes.array()]
