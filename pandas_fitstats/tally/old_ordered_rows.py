"""An order statistic of each group, and its standard errors from the influence of each row."""

from collections.abc import Callable

import numpy as np

from pandas_fitstats.codes.combined import group
from pandas_fitstats.inference.inference import t_quantile
from pandas_fitstats.inference.jackknife import Spread, Units, spread_of
from pandas_fitstats.inference.units import row_units
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.buckets import Buckets, Matrix
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.order import ErrorQuantile, OrderStatistic, Weights
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet

Parts = dict[str, np.ndarray]  # of one metric, by the names that Moments.ordered lists
_Step = Callable[[np.ndarray, list[np.ndarray], Weights, Matrix], None]


class OrderedRows:
    """The usable rows of a prediction, and of the baseline if that is compared, group by group."""

    def __init__(
        self,
        statistic: OrderStatistic,
        buckets: Buckets,
        models: int,
        weighted: bool,
        clusters: np.ndarray | None,
    ) -> None:
        self.statistic, self.buckets = statistic, buckets
        self.size, self.rows = len(buckets.groups.length), int(buckets.groups.length.sum())
        columns = [column[: self.rows] for column in buckets.columns]
        self.weights = columns.pop() if weighted else None
        each = len(columns) // models
        self.models = [columns[at : at + each] for at in range(0, len(columns), each)]
        self.clusters = None if clusters is None else clusters[: self.rows]

    @quiet
    def parts(self, level: float | None, frequency: bool) -> list[Parts]:
        """Give each model's value and, with a level, what its intervals and tests need."""
        found = [{"value": self._value(model)} for model in self.models]
        if level is None:
            return found
        influences, errors, unseen = [], [], []
        for model, parts in zip(self.models, found, strict=True):
            influences.append(influence := self._influence(model))
            spread, variance = self._spread(influence, frequency)
            error, hidden = spread.error[0], np.zeros(self.size)
            parts |= {"units": spread.units, "effective_units": spread.effective_units}
            parts |= {"freedom": spread.freedom[0], "below": error, "above": error}
            if isinstance(self.statistic, ErrorQuantile):
                # Ties hide part of the variance of a share.
                q = self.statistic.q
                hidden = np.sqrt(np.maximum(q * (1 - q) - variance, 0) / spread.effective_units)
                error = np.hypot(error, hidden)
                parts |= self._woodruff(self.statistic, model, error, parts, level)
            errors.append(error)
            unseen.append(hidden)
        if len(found) == 2:
            # Each estimate counts with its error on the side that faces the other.
            higher = found[0]["value"] > found[1]["value"]
            slopes = [
                np.nan_to_num(np.where(higher == first, parts["below"], parts["above"]) / error)
                for first, parts, error in zip((True, False), found, errors, strict=True)
            ]
            own, other = (x * s[self._owner()] for x, s in zip(influences, slopes, strict=True))
            spread, _ = self._spread(own - other, frequency)
            hidden = np.hypot(unseen[0] * slopes[0], unseen[1] * slopes[1])
            found[0]["paired_error"] = np.hypot(spread.error[0], hidden)
            found[0]["paired_freedom"] = spread.freedom[0]
        return found

    def _each(self, model: list[np.ndarray], step: _Step) -> None:
        @quiet
        def run(groups: np.ndarray, matrix: Matrix) -> None:
            weights = None if self.weights is None else matrix(self.weights)
            step(groups, list(map(matrix, model)), weights, matrix)

        self.buckets.map(run)

    def _value(self, model: list[np.ndarray]) -> np.ndarray:
        value = np.full(self.size, np.nan)

        def step(groups: np.ndarray, columns: list[np.ndarray], w: Weights, _: Matrix) -> None:
            value[groups] = self.statistic.value(columns, w)

        self._each(model, step)
        return value

    def _influence(self, model: list[np.ndarray]) -> np.ndarray:
        influence = np.empty(self.rows)

        def step(_: np.ndarray, columns: list[np.ndarray], w: Weights, matrix: Matrix) -> None:
            matrix(influence)[:] = self.statistic.influence(columns, w)

        self._each(model, step)
        return influence

    def _woodruff(
        self,
        quantile: ErrorQuantile,
        model: list[np.ndarray],
        error: np.ndarray,
        parts: Parts,
        level: float,
    ) -> Parts:
        """Turn the error of a share into errors of the quantile, one for each side."""
        t = t_quantile(parts["freedom"], level)
        margin, reach = t * error, np.full((2, self.size), np.nan)

        def step(groups: np.ndarray, columns: list[np.ndarray], w: Weights, _: Matrix) -> None:
            reach[:, groups] = quantile.reach(columns[0], w, margin[groups])

        self._each(model, step)
        enough = margin < min(quantile.q, 1 - quantile.q)  # or a bound lies beyond all the rows
        return {"below": reach[0] / t, "above": reach[1] / t, "units": parts["units"] * enough}

    def _owner(self) -> np.ndarray:
        """Give the group of each row."""
        order = np.argsort(self.buckets.groups.length, kind="stable")
        return order.repeat(self.buckets.groups.length[order])

    def _spread(self, influence: np.ndarray, frequency: bool) -> tuple[Spread, np.ndarray]:
        """Give the jackknife's spread of each group's mean influence, and the mean square."""
        zeros, weights = np.zeros(self.rows), self.weights
        sample = Sample(
            column_of(zeros),
            [column_of(influence)],
            None if weights is None else column_of(weights),
        )
        needs, keys = Needs(weights is not None, errors=True), [self._owner(), self.clusters]
        codes = [Codes.of(x, int(x.max(initial=0)) + 1) for x in keys if x is not None]
        grouping = group(codes, self.rows)
        found, (cells,) = accumulate(sample, grouping.codes, needs)
        ranges = Ranges.end_to_end(np.bincount(grouping.split(found)[0], minlength=self.size))
        groups, units = pool(cells.take, ranges), Units(cells.take, ranges)
        if self.clusters is None:
            rows = RowMoments(sample.read(slice(None)), np.arange(self.rows), needs)
            own = self.buckets.groups
            units = row_units(rows, own, frequency)

        def mean(sums: Real, m: Moments) -> np.ndarray:
            return narrow(in_range(np.divide, sums, m.weight))

        spread = spread_of(lambda m: mean(m.error, m), groups, units)
        return spread, mean(groups.sse, groups)
