"""Each row's loss, as the search for slices sees it. No reported value comes from these."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.codes.combined import group as group_codes
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.group_sums import group_sums
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.methods.slices.criteria import Criterion
from pandas_fitstats.methods.slices.group_rows import GroupRows, Rows
from pandas_fitstats.methods.slices.sizes import precisions_of, sizes_of
from pandas_fitstats.stats.arithmetic import positive
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import scan

_SAMPLED_ROWS = 1 << 15
_BLOCK = 1 << 15
_ROUNDING = 1e-11  # losses that differ by less than this share of them are equal
_LARGEST = 1e30  # float32 holds it


class Totals(NamedTuple):
    """Sums over the rows of each of some segments."""

    n: np.ndarray  # with frequency weights, of the repeated rows
    weight: np.ndarray
    weight_squares: np.ndarray  # the variance of a weighted sum, in that of one row
    capped: np.ndarray
    uncapped: np.ndarray


class Losses(NamedTuple):
    """Losses less the usual one, or less the baseline's, in units of a cap that few exceed.

    Higher is worse. The search ranks by losses cut off at the cap, so that no single row makes a
    finding.
    """

    values: np.ndarray  # NaN where a row is not usable
    weights: np.ndarray | None
    weights_are_copies: bool
    precisions: np.ndarray | None  # inverse variances of mean 1, if those differ between rows
    is_paired: bool  # with a baseline
    ideal: float | None  # the mean of a perfect fit, if a metric can miss it on either side

    def mirrored(self) -> "Losses":
        """Give the losses for a search on the other side of the ideal."""
        assert self.ideal is not None
        return self._replace(values=-self.values, ideal=-self.ideal)

    def take(self, rows: np.ndarray) -> "Losses":
        return self._replace(
            values=self.values.take(rows),
            weights=None if self.weights is None else self.weights.take(rows),
            precisions=None if self.precisions is None else self.precisions.take(rows),
        )

    def totals(self, codes: Codes) -> np.ndarray:
        """Give codes × the fields of ``Totals``."""
        uncapped = column_of(self.values)
        return np.column_stack(self._totals(codes, _mapped(_capped, uncapped), uncapped))

    @quiet
    def variances(self) -> tuple[float, float]:
        """Give those of the capped and the uncapped losses. Both lie about 0, so little cancels."""
        one_group = group_codes([], len(self.values)).codes
        uncapped = column_of(self.values)
        columns = _mapped(_capped, uncapped), uncapped
        squares = [_mapped(partial(np.square, dtype=float), column) for column in columns]
        sums = self._totals(one_group, *columns)
        of_squares = self._totals(one_group, *squares)
        (of_capped,) = of_squares.capped / sums.weight - (sums.capped / sums.weight) ** 2
        (of_uncapped,) = of_squares.uncapped / sums.weight - (sums.uncapped / sums.weight) ** 2
        return of_capped, of_uncapped

    def _totals(self, codes: Codes, capped: Column, uncapped: Column) -> Totals:
        weights = None if self.weights is None else column_of(self.weights)
        if self.precisions is None:
            summed = group_sums(codes, [uncapped, capped], weights)
            uncapped_sum, capped_sum = summed.sums
            weight, weight_squares = summed.weight, summed.weight_squares
        else:
            # A precision multiplies a row's weight and divides its variance, so it is not squared.
            precisions = column_of(self.precisions)
            factors = [capped, uncapped] if weights is None else [capped, uncapped, weights]
            products = [_mapped(np.multiply, precisions, factor) for factor in factors]
            summed = group_sums(codes, [precisions, *products], weights)
            weight, capped_sum, uncapped_sum, *if_weighted = summed.sums
            weight_squares = if_weighted[0] if if_weighted else weight
        if self.weights_are_copies:
            return Totals(summed.weight, weight, weight, capped_sum, uncapped_sum)
        return Totals(summed.n, weight, weight_squares, capped_sum, uncapped_sum)


def _capped(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -1, 1)


def _mapped(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """Apply a function to each block of some columns, which have no masks."""
    return lambda part: (function(*(column(part)[0] for column in columns)), None)


@quiet
def losses_of(group: GroupRows, criterion: Criterion) -> Losses:
    """Give the losses for the criterion's first direction."""
    direction, unit = criterion.directions[0], criterion.unit(group.moments)

    def scaled_loss(pair: Pair, unit: Real) -> Real:
        return criterion.loss(pair, group.moments) / unit

    def excess(rows: Rows, usual: float) -> np.ndarray:
        pairs = group.pairs(rows)
        units = positive(sizes_of(pairs), 1.0) if criterion.has_sizes else unit
        model, *baseline = (narrow(in_range(scaled_loss, pair, units)) for pair in pairs)
        reference: Real = baseline[0] if baseline else usual
        difference = (model - reference) * direction
        return difference * (abs(difference) > _ROUNDING * abs(reference))

    sampled = _evenly_spaced(group.copies)
    usual = direction * float(np.median(excess(sampled, 0.0)))
    cap = _cap(abs(excess(sampled, usual)), float(group.copies.sum()))
    values = np.empty(len(group.copies), np.float32)

    @quiet
    def fill(rows: slice) -> None:
        values[rows] = np.clip(excess(rows, usual) / cap, -_LARGEST, _LARGEST)
        values[rows][~group.usable[rows]] = np.nan

    scan(fill, len(values), _BLOCK)
    ideal = None
    if criterion.is_two_sided:
        scaled_ideal = narrow(in_range(np.divide, np.array([criterion.metric.ideal], float), unit))
        ideal = direction * (float(scaled_ideal[0]) - usual) / cap
    return Losses(
        values=values,
        weights=_weights(group),
        weights_are_copies=group.has_copies,
        precisions=precisions_of(group, sampled) if criterion.has_sizes else None,
        is_paired=group.has_baseline,
        ideal=ideal,
    )


def _weights(group: GroupRows) -> np.ndarray | None:
    if group.has_copies:
        return group.copies
    weights = group.blocks[0].weights
    if weights is None:
        return None
    return (weights / weights.max(where=group.usable, initial=0)).astype(np.float32)


def _evenly_spaced(copies: np.ndarray) -> np.ndarray:
    """Pick evenly spaced rows, as if each were there as often as it counts."""
    total = float(copies.sum())
    ranks = np.floor(np.linspace(0, total - 1, int(min(total, _SAMPLED_ROWS))))
    if copies.dtype == bool and total == len(copies):
        return ranks.astype(np.intp)
    rows = np.flatnonzero(copies)
    if copies.dtype == bool:
        return rows[ranks.astype(np.intp)]
    return rows[np.cumsum(copies[rows])[:-1].searchsorted(ranks, "right")]


def _cap(sampled_excess: np.ndarray, rows: float) -> float:
    """Give the size that about √n of the n rows with any excess pass."""
    above_zero = sampled_excess[sampled_excess > 0]
    if not len(above_zero):
        return 1.0
    rows_with_excess = rows * len(above_zero) / len(sampled_excess)
    return float(np.quantile(above_zero, 1 - rows_with_excess**-0.5, method="lower"))
