"""The groups that a call reports, level by level: the finest ones, their windows and totals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.serial import Serial, SharedTimes
from pandas_fitstats.inference.units import Units, row_units, within_losses
from pandas_fitstats.request.keys import Keys
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import Real
from pandas_fitstats.tally.membership import rows_of
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally
from pandas_fitstats.tally.times import in_time_order, row_times, serial_codes


def levels(cells: Tally, plan: Plan, reader: FrameReader | None) -> list[Level]:
    """Give the finest level first. There is no reader where the rows came in chunks."""
    keys = plan.keys
    cells = _placed(cells, keys.depth, keys.dropna)
    if keys.window:
        from pandas_fitstats.tally.windows import windows

        return list(windows(cells, plan, keys.window))

    source = _Groups(cells)
    if keys.inner:
        source = _Clusters(cells, keys)
    elif reader and plan.rows_are_units:
        source = _Rows(cells, reader)
    all_levels = list(_groups_and_totals(source, plan))
    if keys.depth == 1 and cells.keys[0].periodic and not keys.over:
        from pandas_fitstats.tally.windows import with_empty_periods

        all_levels[0] = with_empty_periods(all_levels[0], keys.grouping[0].given, plan)
    return all_levels


def _placed(cells: Tally, depth: int, dropna: bool) -> Tally:
    """Leave out what ``dropna`` does, and count the rows with no time or cluster as dropped."""
    if dropna and not (kept := cells.complete(depth)).all():
        cells = cells.take(np.flatnonzero(kept))
    if len(cells.keys) > depth and (unplaced := cells.keys[-1].is_missing()).any():
        cells = replace(cells, moments=[pair.without_rows_of(unplaced) for pair in cells.moments])
    return cells


class _Groups:
    """The finest groups. A subclass gives the units of each level, from the finest on."""

    def __init__(self, groups: Tally) -> None:
        if not groups.keys and not len(groups):
            groups = groups.as_one_empty_group()
        self.finest = groups

    def units(self, groups: Tally) -> list[Units]:
        return []

    def keep_within(self) -> None:
        """Note for the totals what each unit takes from the syy of its finest group."""


class _Clusters(_Groups):
    def __init__(self, cells: Tally, keys: Keys) -> None:
        *grouping, cluster = cells.keys
        super().__init__(cells.pooled(grouping))
        codes = serial_codes(cluster, keys) if keys.cluster else None
        self._serial = codes is not None
        if codes is not None and codes is not cluster.codes:
            cells = replace(cells, keys=[*grouping, cluster._replace(codes=codes)])
            cells = cells.pooled(cells.keys)
        self._cells = cells

    def units(self, groups: Tally) -> list[Units]:
        cells, depth = self._cells, len(groups.keys)
        if depth < len(cells.keys) - 1:
            cells = self._cells = cells.pooled([*cells.keys[:depth], cells.keys[-1]])
        ranges = cells.runs(depth) if len(cells) else Ranges.end_to_end(rows_of(groups))
        codes, serial = cells.keys[-1].codes, self._serial
        return [Units(pair.take, ranges, clusters=codes, serial=serial) for pair in cells.moments]

    def keep_within(self) -> None:
        losses = map(within_losses, self.finest.moments, self.units(self.finest))
        self._cells = self._cells.with_within(list(losses))


class _Rows(_Groups):
    def __init__(self, cells: Tally, reader: FrameReader) -> None:
        super().__init__(cells)
        ranges = Ranges.end_to_end(rows_of(self.finest))
        frequency = reader.plan.counting.frequency
        self._pairs = [row_units(rows, ranges, frequency) for rows in reader.rows()]
        self._times = times = row_times(reader)
        self._is_rising = times is not None and (times[1:] > times[:-1]).all()

    def units(self, groups: Tally) -> list[Units]:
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


def _groups_and_totals(source: _Groups, plan: Plan) -> Iterator[Level]:
    groups, keys = source.finest, plan.keys
    reads_within = keys.totals and plan.reads("within")
    if reads_within:
        groups = groups.with_within([pair.syy for pair in groups.moments])
    yield Level(keys.depth, groups, source.units(groups))
    if not keys.totals:
        return

    if reads_within and plan.leaves_units_out:
        source.keep_within()
    for depth in reversed(range(len(keys.outer), keys.depth)):
        groups = groups.pooled(groups.keys[:depth])
        yield Level(depth, groups, source.units(groups))
