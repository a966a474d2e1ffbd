"""The evidence of each prediction, in each group or on its two sides, with the way to its rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.engine.influences import power_sums
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Sample
from pandas_fitstats.engine.sorting import Buckets, Matrix, bucketed
from pandas_fitstats.inference.two_samples import Sides
from pandas_fitstats.inference.units import Changes, Evidence, Ordered
from pandas_fitstats.metrics.order_statistics import (
    ErrorQuantile,
    OrderStatistic,
    Weights,
    shares_of,
)
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.cells import Cells, Level
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.reader import FrameReader, group_of_codes
from pandas_fitstats.pipeline.units import unit_of_rows

# What a cell's first key says where two sets of rows are compared. Higher codes are on neither too.
FIRST, SECOND, NEITHER = range(3)

# Takes some groups of one size, their columns and weights, and the view that gave those.
_Step: TypeAlias = Callable[[np.ndarray, list[np.ndarray], Weights, Matrix], None]


def evidence_of(
    level: Level, plan: Call, reader: FrameReader | None, index: np.ndarray | None = None
) -> list[Evidence]:
    """Give each pair's. ``index`` picks groups by position, where -1 picks an empty one."""
    rows = None if reader is None else _LevelRows(level, plan, reader, index)
    may_compile = not (plan.counting.frequency or any(metric.order for metric in plan.metrics))
    evidence = []
    for pair, groups in enumerate(level.groups.moments):
        units = level.units[pair] if level.units else None
        if index is not None:
            groups, units = groups.take(index), units and units.of_groups(index)
        ordered = None if rows is None else partial(rows.ordered, pair)
        compiled = None
        if rows and units and units.design.is_of_rows and may_compile:
            compiled = partial(rows.power_sums, pair)
        evidence.append(Evidence(groups, plan.counting, units, ordered, compiled))
    return evidence


class SidedLevel(NamedTuple):
    """The groups that have rows on either side."""

    level: Level  # their keys, with the moments of the first side
    sides: list[Sides]  # per pair of columns


def side_by_side(cells: Cells, plan: Call, reader: FrameReader | None) -> list[SidedLevel]:
    """Give the finest groups, and with totals then the grand total."""
    depths = {plan.keys.depth, 1}
    wanted = [level for level in levels(cells, plan, reader) if level.depth in depths]
    return [_aligned(level, plan, reader) for level in wanted]


def _aligned(level: Level, plan: Call, reader: FrameReader | None) -> SidedLevel:
    groups = level.groups
    side, *keys = groups.keys
    order = np.lexsort([key.codes for key in (side, *reversed(keys))])
    order = order[side.codes[order] < NEITHER]
    runs = Ranges.of_runs([key.codes[order] for key in keys], len(order))
    head, tail = order[runs.first], order[runs.first + runs.length - 1]
    first = evidence_of(level, plan, reader, np.where(side.codes[head] == FIRST, head, -1))
    second = evidence_of(level, plan, reader, np.where(side.codes[tail] == SECOND, tail, -1))
    joined = Cells(
        [key.take(head) for key in keys],
        [evidence.groups for evidence in first],
        None if groups.first is None else np.minimum(groups.first[head], groups.first[tail]),
    )
    sides = [Sides(*pair) for pair in zip(first, second, strict=True)]
    return SidedLevel(Level(len(keys), joined, []), sides)


class _LevelRows:
    """Sorts the rows into the groups of a level. It does nothing until a statistic is asked for."""

    def __init__(
        self, level: Level, plan: Call, reader: FrameReader, index: np.ndarray | None
    ) -> None:
        self._level, self._reader, self._index = level, reader, index
        self._has_units, self._is_paired = plan.leaves_units_out, plan.is_paired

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
        """Give each pair's prediction alone, and then any baseline."""
        samples = {}
        for shared, positions in self._reader.samples:
            has_baseline = len(shared.predictions) > len(positions)
            if len(positions) == 1:
                samples[positions[0]] = shared
                continue
            apart = shared.split(len(self._reader.frame))
            for sample, position in zip(apart, positions, strict=False):
                if has_baseline:
                    sample = sample._replace(
                        predictions=sample.predictions + apart[-1].predictions,
                        extra=[*sample.extra, *apart[-1].extra],
                    )
                samples[position] = sample
        return samples

    def power_sums(self, pair: int, changes: Changes, groups: Moments) -> np.ndarray | None:
        codes = self._reader.grouping.codes
        if (kernels := kernels_for(codes.rows)) is None:
            return None
        sample = self._samples[pair]
        return power_sums(kernels, sample, codes, self._group_of_codes, changes, groups)

    def ordered(self, pair: int, statistic: OrderStatistic, of_baseline: bool) -> Ordered:
        sample, cells = self._samples[pair], self._reader.cells.moments[pair]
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
            usable = is_usable(*block.floats())
            if self._is_paired:
                usable &= np.isfinite(block.predictions[-1])
            return columns, np.flatnonzero(usable)

        groups = len(self._level.groups if self._index is None else self._index)
        codes, width = self._reader.grouping.codes, len(read(slice(0, 0))[0])
        buckets = bucketed(codes, self._group_of_codes, groups, read, width, complete)
        units = int(self._level.units[0].ranges.length.sum()) if self._has_units else None
        return OrderedRows(statistic, buckets, sample.weights is not None, units)


class OrderedRows:
    """The usable rows of a prediction, group by group."""

    def __init__(
        self, statistic: OrderStatistic, buckets: Buckets, weighted: bool, units: int | None
    ) -> None:
        """The statistic's columns are followed by any weights, and then by each row's unit."""
        self._statistic, self._buckets, self._units = statistic, buckets, units or 0
        self._rows = int(buckets.groups.length.sum())
        self._columns = [column[: self._rows] for column in buckets.columns]
        self._unit_of_rows = np.zeros(0) if units is None else self._columns.pop()
        self._weights = self._columns.pop() if weighted else None
        self.value = np.full(len(buckets.groups.length), np.nan)

        def step(
            groups: np.ndarray, columns: list[np.ndarray], weights: Weights, matrix: Matrix
        ) -> None:
            self.value[groups] = statistic.value(columns, weights)

        self._for_each_size(step)

    @quiet
    def influences(self) -> tuple[np.ndarray, np.ndarray]:
        parts, shares = np.empty((2, self._rows))
        mean_square = np.zeros(len(self.value))

        def step(
            groups: np.ndarray, columns: list[np.ndarray], weights: Weights, matrix: Matrix
        ) -> None:
            influence = self._statistic.influence(columns, weights)
            matrix(shares)[:] = share = shares_of(weights, influence)
            mean_square[groups] = (share * influence * influence).sum(axis=1)
            mean = (share * influence).sum(axis=1, keepdims=True)
            matrix(parts)[:] = share * (influence - mean)

        self._for_each_size(step)
        unit = self._unit_of_rows.astype(np.intp)
        unit_shares = np.bincount(unit, shares, self._units)
        unit_parts = np.bincount(unit, parts, self._units)
        return unit_parts / np.where(unit_shares > 0, unit_shares, 1), mean_square

    def margins(self, margin: np.ndarray) -> np.ndarray:
        quantile, margins = self._statistic, np.full((2, len(self.value)), np.nan)
        assert isinstance(quantile, ErrorQuantile), "Only a quantile has a level to move."

        def step(
            groups: np.ndarray, columns: list[np.ndarray], weights: Weights, matrix: Matrix
        ) -> None:
            margins[:, groups] = quantile.margins(columns[0], weights, margin[groups])

        self._for_each_size(step)
        return margins

    def _for_each_size(self, step: _Step) -> None:
        @quiet
        def run(groups: np.ndarray, matrix: Matrix) -> None:
            weights = None if self._weights is None else matrix(self._weights)
            step(groups, list(map(matrix, self._columns)), weights, matrix)

        self._buckets.map(run)
