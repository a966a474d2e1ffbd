"""The values of ``over`` in the order in which they are averaged: by group, and then by unit."""

from __future__ import annotations

import numpy as np

from pandas_fitstats.inference.averages import MeanUnits
from pandas_fitstats.stats.averaging import run_sums
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import Real
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.tally import Key, Level, Tally
from pandas_fitstats.tally.times import serial_codes
from pandas_fitstats.tally.windows import with_empty_periods


class Arrangement:
    """It is the same for all models. A group with no rows has one empty cell."""

    groups: Tally  # of the result, with their rows alone
    runs: Ranges  # the cells of each group
    values: np.ndarray  # how many values of ``over`` each group has
    units: MeanUnits

    def __init__(self, level: Level, last_key: Key, plan: Plan) -> None:
        """The level's groups are the cells. ``last_key`` is the cluster, if there is one."""
        cells, keys = level.groups, plan.keys
        by = cells.keys[len(keys.over) :]
        unit_codes, serial = _unit_codes(level, last_key, plan)
        sorting = [key.codes for key in by] + ([] if unit_codes is None else [unit_codes])
        self._source = np.lexsort(sorting[::-1]) if sorting else None
        order = slice(None) if self._source is None else self._source

        self.runs = Ranges.of_runs([key.codes[order] for key in by], len(cells))
        rows = cells.moments[0].rows[order]
        heads = np.arange(len(cells))[order][self.runs.first]
        first = cells.first
        self.groups = Tally(
            [key.take(heads) for key in by],
            [Moments(rows=run_sums(rows, self.runs))],
            None if first is None else np.minimum.reduceat(first[order], self.runs.first),
        )
        if not (len(cells) or keys.by):
            self._add_empty_groups(self.groups.as_one_empty_group())
        elif len(keys.by) == len(by) == 1 and by[0].periodic:
            filled = with_empty_periods(Level(1, self.groups, []), keys.by[0], plan)
            self._add_empty_groups(filled.groups)

        self.values = run_sums(self.in_order(np.ones(len(cells), np.int64), 0), self.runs)
        clusters = None
        if keys.cluster and unit_codes is not None:
            owners = np.arange(len(self.groups)).repeat(self.runs.length)
            clusters = Ranges.of_runs([owners, self.in_order(unit_codes, 0)], len(owners))
        self.units = MeanUnits(self.runs, clusters, serial)

    def __len__(self) -> int:
        return int(self.runs.length.sum())

    def in_order(self, of_cells: Real, empty: float) -> Real:
        """Put something of the level's cells in this order, with a filling for the empty ones."""
        if self._source is None:
            return of_cells
        if self._source.min(initial=0) == 0:
            return of_cells[self._source]
        filling = np.array([empty], getattr(of_cells, "dtype", float))
        return np.concatenate([of_cells, filling])[self._source]

    def _add_empty_groups(self, groups: Tally) -> None:
        has_rows = groups.moments[0].rows > 0
        lengths = np.ones(len(groups), np.intp)
        lengths[has_rows] = self.runs.length
        source = np.full(lengths.sum(), -1)
        source[has_rows.repeat(lengths)] = self.in_order(np.arange(len(self)), 0)
        self.groups, self.runs, self._source = groups, Ranges.end_to_end(lengths), source


def _unit_codes(level: Level, last_key: Key, plan: Plan) -> tuple[np.ndarray | None, bool]:
    """Give each cell's cluster or time, if it has one, and say if their order matters."""
    if plan.ci is None:
        return None, False
    if plan.keys.cluster:
        return _clusters_of_cells(level, last_key), bool(level.units[0].serial)
    codes = serial_codes(level.groups.keys[0], plan.keys)
    return codes, codes is not None


def _clusters_of_cells(level: Level, cluster: Key) -> np.ndarray:
    units = level.units[0]
    is_named = units.clusters != cluster.missing
    if (run_sums(is_named.astype(np.intp), units.ranges) > 1).any():
        raise ValueError(
            "over and cluster can be combined only where each value of over lies within one "
            "cluster, as a store does in its region. Here one spans several, so leave over out "
            "to take the clusters as units, or cluster to take the values of over."
        )
    return np.maximum.reduceat(np.where(is_named, units.clusters, 0), units.ranges.first)
