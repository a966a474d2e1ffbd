"""The jackknife's units: rows, clusters or periods, each of which is left out of its group.

A unit is taken out of the moments by the update of Chan, Golub and LeVeque (1983), run backwards.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pandas_fitstats.inference.estimate import StandardError
from pandas_fitstats.inference.jackknife import (
    BATCH,
    INDEPENDENT_ROWS,
    Design,
    Influences,
    PowerSums,
    by_statistic,
    jackknife,
)
from pandas_fitstats.metrics.metric import Counting, Formula, Metric
from pandas_fitstats.metrics.order_statistics import OrderStatistic
from pandas_fitstats.moments.pooling import Ranges, Take, pool
from pandas_fitstats.moments.state import Moments, RowMoments, merge
from pandas_fitstats.moments.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import in_threads

DOMINANT = 2.0**-8  # a unit that leaves less than this of a sum is not subtracted from it
POSITIVE_SUMS = ("weight", "syy", "spp", "see")  # beside the terms that have no sign
_MOST_COPIES = 1 << 20


class Units(NamedTuple):
    """What is left out in turn."""

    take: Take  # gives the moments of the units at some positions
    ranges: Ranges  # the positions of each group's units
    design: Design = INDEPENDENT_ROWS
    clusters: np.ndarray = np.zeros(0, np.intp)  # the code of the cluster at each position
    rows: Callable[[], RowMoments] | None = None  # or else the rows, which are sorted on demand
    frequencies: Take | None = None  # under frequency weights, gives all copies of each row

    @classmethod
    def of_rows(cls, rows: Callable[[], RowMoments], ranges: Ranges, frequency: bool) -> "Units":
        """Make a unit of each row, or under frequency weights of each copy of a row."""

        def take(index: np.ndarray) -> Moments:
            return rows().take(index)

        if not frequency:
            return cls(take, ranges, rows=rows)
        some_copies = cache(lambda: _with_some_copies(rows()))
        return cls(lambda index: some_copies().take(index), ranges, rows=rows, frequencies=take)

    @property
    def order(self) -> np.ndarray:
        """The frame's row at each position."""
        assert self.rows is not None, "The units are rows."
        return self.rows().order

    def of_groups(self, index: np.ndarray) -> "Units":
        """Pick groups by position, where -1 picks one with no units."""
        first, length = (np.append(values, 0)[index] for values in self.ranges)
        return self._replace(ranges=Ranges(first, length))


@quiet
def _with_some_copies(rows: RowMoments) -> RowMoments:
    """One copy among millions changes a statistic by less than its rounding, so take more."""
    weights = np.asarray(rows.block.weights, float)
    taken = np.where(weights >= 1, np.maximum(weights // _MOST_COPIES, 1), weights)
    baseline = rows.baseline and _with_some_copies(rows.baseline)
    return replace(rows, block=rows.block._replace(weights=taken), baseline=baseline)


class LeftOut(Protocol):
    """Some units, each of which is left out of its group. The compiled pass traces its own."""

    def of_groups(self, values: np.ndarray) -> Real:
        """Give each unit the value of its group."""

    def replicates(self, formula: Formula, counting: Counting, of_baseline: bool) -> Real:
        """Apply a formula to each unit's group without it."""


# Gives how far each of some statistics changes without each unit.
Changes: TypeAlias = Callable[[LeftOut], list[Real]]


class UnitBatch:
    """Leaves units out of moments."""

    def __init__(
        self, groups: Moments, units: Units, position: np.ndarray, group: np.ndarray
    ) -> None:
        self.position, self.group = position, group
        self._groups, self._units = groups, units
        self.unit = units.take(position)
        self.share = narrow(in_range(np.divide, self.unit.weight, groups.weight[group]))
        self._rest: Moments | None = None

    def of_groups(self, values: np.ndarray) -> np.ndarray:
        return values[self.group]

    def replicates(self, formula: Formula, counting: Counting, of_baseline: bool) -> np.ndarray:
        return counting.apply(formula, scored(self.rest, of_baseline))

    @property
    def rest(self) -> Moments:
        """The moments of each unit's group without it."""
        if self._rest is None:
            self._rest = self._subtracted()
        return self._rest

    def influences(self, changes: list[np.ndarray]) -> Influences:
        """Allow for empty units, and divide a change among the copies that were taken."""
        change, share, copies = np.array(changes, float), self.share, np.ones(len(self.share))
        if self._units.rows and self._units.frequencies:
            taken, rows = narrow(self.unit.weight), self._units.rows()
            copies = np.asarray(rows.block.weights)[rows.order[self.position]].astype(float)
            change, share = change / taken, share / taken
        if (used := self.unit.n > 0).all():
            return Influences(change, share, copies)
        return Influences(*(np.where(used, field, 0.0) for field in (change, share, copies)))

    def _subtracted(self) -> Moments:
        whole = self._groups[self.group]
        rest = merge(whole, -self.unit)
        within, rest.syy_within = rest.syy_within, None
        if len(lost := np.flatnonzero(_cancelled(whole, rest))):
            rest[lost] = replace(self._others(lost), syy_within=None)
        if within is not None:
            # It cannot be merged from the others; nothing left makes the interval unstable.
            rest.syy_within = np.where(within > whole.syy_within * 2.0**-30, within, 0.0)
        return rest

    def _others(self, index: np.ndarray) -> Moments:
        """Merge the other units of the group. One of several copies never dominates it."""
        position = self.position[index]
        first, length = self._units.ranges.take(self.group[index])
        before = Ranges(first, position - first)
        after = Ranges(position + 1, first + length - position - 1)
        take = self._units.frequencies or self._units.take
        return merge(pool(take, before), pool(take, after))


def _cancelled(whole: Moments, rest: Moments) -> np.ndarray:
    """Mark where subtracting a unit lost too many digits. A group has at most a few such units."""
    lost = np.zeros(len(whole), bool)
    sums = [(getattr(whole, name), getattr(rest, name)) for name in POSITIVE_SUMS]
    sums += [(whole.terms[term], rest.terms[term]) for term in whole.terms if not term.signed]
    for before, after in sums:
        if before is not None:
            lost |= (before > 0) & ~(after > before * DOMINANT)
    if whole.baseline is not None:
        lost |= _cancelled(whole.baseline, rest.baseline)
    return lost


def for_each_unit(measure: Callable[[UnitBatch], Real], groups: Moments, units: Units) -> Real:
    """Measure something of each unit, along the last axis, group after group."""
    pieces, owner = units.ranges.cut(BATCH)

    @quiet
    def run(batch: slice) -> Real:
        position, piece = pieces.take(batch).positions()
        return measure(UnitBatch(groups, units, position, owner[batch][piece]))

    return np.concatenate(in_threads(run, pieces.batches(BATCH) or [slice(0, 0)]), axis=-1)


def within_losses(groups: Moments, units: Units) -> Real:
    """Give what each unit takes from its group's syy."""
    return for_each_unit(lambda left: groups.syy[left.group] - left.rest.syy, groups, units)


class Ordered(Protocol):
    """An order statistic of each group. No merge can give it, so it comes from the rows."""

    value: np.ndarray

    def influences(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each unit's mean influence by position, and each group's mean square of them."""

    def margins(self, margin: np.ndarray) -> np.ndarray:
        """For a quantile, give how far it moves down and up when its level moves by a margin."""


class Evidence(NamedTuple):
    """All that is known of one prediction in each group."""

    groups: Moments
    counting: Counting
    units: Units | None = None  # if the call has intervals
    # Goes back to the rows for a statistic of the prediction or, if asked, of its baseline.
    ordered: Callable[[OrderStatistic, bool], Ordered] | None = None
    # Adds up the powers of the rows' changes in one compiled pass, where it can.
    compiled: Callable[[Changes, Moments], np.ndarray | None] | None = None
    is_baseline: bool = False  # the prediction's baseline is scored in its place

    def of_baseline(self) -> "Evidence":
        return self._replace(is_baseline=True)

    def sampled(self) -> tuple[Moments, Units]:
        assert self.units is not None, "A call with intervals has units."
        return self.groups, self.units

    @property
    def design(self) -> Design:
        return self.sampled()[1].design

    @property
    def effective_rows(self) -> np.ndarray:
        return self.counting.effective_size(self.groups)

    def order_statistic(self, statistic: OrderStatistic) -> Ordered:
        assert self.ordered is not None, "The front ends without rows refuse such metrics."
        return self.ordered(statistic, self.is_baseline)

    def evaluate(self, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        """Give values and reason codes. A value is NaN exactly where it has a reason."""
        if metric.order is None:
            return metric.evaluate(scored(self.groups, self.is_baseline), self.counting)
        return self.with_reasons(metric, self.order_statistic(metric.order).value)

    def with_reasons(self, metric: Metric, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return metric.with_reasons(value, scored(self.groups, self.is_baseline), self.counting)

    def influences(self, changes: Changes, position: np.ndarray, group: np.ndarray) -> Influences:
        batch = UnitBatch(*self.sampled(), position, group)
        return batch.influences(changes(batch))

    @quiet
    def standard_errors(self, changes: Changes) -> list[StandardError]:
        """Run the jackknife."""
        groups, units = self.sampled()

        def of_moments(ranges: Ranges) -> list[StandardError]:
            return jackknife(ranges, lambda *at: self.influences(changes, *at), units.design)

        powers = self.compiled(changes, groups) if self.compiled else None
        if powers is None:
            return of_moments(units.ranges)
        sums = PowerSums(1.0 * groups.n, 1 / self.effective_rows, np.ones(powers.shape[1:]), powers)
        compiled = by_statistic(sums.standard_error())
        # Where a row holds nearly all of a sum, only a merge of the others is exact.
        again = ~np.isfinite(powers).all(axis=(0, 1)) & (groups.n > 1)
        if not again.any():
            return compiled
        exact = of_moments(Ranges(units.ranges.first, units.ranges.length * again))
        return [one.where(again, other) for one, other in zip(exact, compiled, strict=True)]


def scored(moments: Moments, is_baseline: bool) -> Moments:
    """Give the moments of the prediction, or those by which its baseline is scored as one."""
    if not is_baseline:
        return moments
    return replace(moments.baseline, baseline=moments.baseline, syy_within=moments.syy_within)
