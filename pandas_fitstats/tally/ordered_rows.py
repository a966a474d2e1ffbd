"""An order statistic of each group, and the influence of each unit on it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pandas_fitstats.loops.buckets import Buckets, Matrix
from pandas_fitstats.stats.order import ErrorQuantile, OrderStatistic, Weights, shares_of
from pandas_fitstats.stats.wide import quiet

# Takes some groups of one size, their columns and weights, and the view that gave those.
_Step: TypeAlias = Callable[[np.ndarray, list[np.ndarray], Weights, Matrix], None]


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

    def reach(self, margin: np.ndarray) -> np.ndarray:
        quantile, reach = self._statistic, np.full((2, len(self.value)), np.nan)
        assert isinstance(quantile, ErrorQuantile), "Only a quantile has a level to move."

        def step(
            groups: np.ndarray, columns: list[np.ndarray], weights: Weights, matrix: Matrix
        ) -> None:
            reach[:, groups] = quantile.reach(columns[0], weights, margin[groups])

        self._for_each_size(step)
        return reach

    def _for_each_size(self, step: _Step) -> None:
        @quiet
        def run(groups: np.ndarray, matrix: Matrix) -> None:
            weights = None if self._weights is None else matrix(self._weights)
            step(groups, list(map(matrix, self._columns)), weights, matrix)

        self._buckets.map(run)
