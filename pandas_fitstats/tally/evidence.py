"""The evidence of each prediction. For ranks and quantiles, it leads back to the rows."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from pandas_fitstats.inference.evidence import Evidence, Ordered
from pandas_fitstats.loops.sample import Sample
from pandas_fitstats.stats.order import OrderStatistic
from pandas_fitstats.stats.rows import is_usable
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.membership import group_of_codes, unit_of_rows
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level


def evidence_of(
    level: Level, plan: Plan, reader: FrameReader | None, index: np.ndarray | None = None
) -> list[Evidence]:
    """Give each pair's. ``index`` picks groups by position, where -1 picks an empty one."""
    rows = None if reader is None else _LevelRows(level, plan, reader, index)
    evidence = []
    for pair, groups in enumerate(level.groups.moments):
        units = level.units[pair] if level.units else None
        if index is not None:
            groups, units = groups.take(index), units and units.of_groups(index)
        ordered = None if rows is None else partial(rows.ordered, pair)
        evidence.append(Evidence(groups, plan.counting, units, ordered))
    return evidence


class _LevelRows:
    """Sorts the rows into the groups of a level. It does nothing until a statistic is asked for."""

    def __init__(
        self, level: Level, plan: Plan, reader: FrameReader, index: np.ndarray | None
    ) -> None:
        self._level, self._reader, self._index = level, reader, index
        self._has_units = plan.leaves_units_out
        self._is_paired = plan.is_paired

    @cached_property
    def _group_of_codes(self) -> np.ndarray:
        group_of = group_of_codes(self._level.groups, self._reader)
        if self._index is None:
            return group_of
        picked = np.flatnonzero(self._index >= 0)
        renumbered = np.full(len(self._level.groups) + 1, len(self._index))
        renumbered[self._index[picked]] = picked
        return renumbered[group_of]

    @cached_property
    def _unit_of_rows(self) -> np.ndarray:
        return unit_of_rows(self._level, self._reader)

    @cached_property
    def _samples(self) -> dict[int, Sample]:
        """Give each pair's prediction alone, and then its baseline if that is scored too."""
        samples = {}
        for shared, positions in self._reader.samples:
            apart = shared.split(len(self._reader.frame))
            for sample, position in zip(apart, positions, strict=False):
                if self._is_paired and len(apart) > len(positions):
                    predictions = sample.predictions + apart[-1].predictions
                    sample = sample._replace(predictions=predictions, further=())
                samples[position] = sample
        return samples

    def ordered(self, pair: int, statistic: OrderStatistic, of_baseline: bool) -> Ordered:
        from pandas_fitstats.loops.buckets import bucketed
        from pandas_fitstats.tally.ordered_rows import OrderedRows

        sample, cells = self._samples[pair], self._reader.tally.moments[pair]
        complete = all((one.n == one.rows).all() for one in (cells, cells.baseline) if one)
        unit_of_rows = self._unit_of_rows if self._has_units else None

        @quiet
        def read(rows: slice) -> tuple[list[np.ndarray], np.ndarray | None]:
            block = sample.read(rows)
            columns = statistic.columns(block.pair(-1 if of_baseline else 0))
            if block.weights is not None:
                columns.append(block.weights.astype(float, copy=False))
            if unit_of_rows is not None:
                columns.append(unit_of_rows[rows].astype(float))
            if complete:
                return columns, None
            usable = is_usable(*block.floats()) & np.isfinite(block.predictions[-1])
            return columns, np.flatnonzero(usable)

        groups = len(self._level.groups if self._index is None else self._index)
        codes, width = self._reader.grouping.codes, len(read(slice(0, 0))[0])
        buckets = bucketed(codes, self._group_of_codes, groups, read, width, complete)
        units = int(self._level.units[0].ranges.length.sum()) if self._has_units else None
        return OrderedRows(statistic, buckets, sample.weights is not None, units)
