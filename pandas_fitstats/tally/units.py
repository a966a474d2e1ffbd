"""The units of each level's intervals and tests: its clusters, or its rows."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.serial import Serial, SharedTimes
from pandas_fitstats.inference.units import Units, row_units, within_losses
from pandas_fitstats.request.keys import Keys
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import Real
from pandas_fitstats.tally.levels import Groups
from pandas_fitstats.tally.membership import rows_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally
from pandas_fitstats.tally.times import in_time_order, row_times, serial_codes


class ClusteredGroups(Groups):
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


class GroupsOfRows(Groups):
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
