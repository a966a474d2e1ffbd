"""The verdicts of ``slices``: a finding is tested on all rows, and on those of no earlier one."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.inference.estimate import Estimate
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.paired import against_baseline
from pandas_fitstats.inference.sides import Contrast, Sides
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.verdicts import verdicts
from pandas_fitstats.methods.slicing.findings import Slice
from pandas_fitstats.methods.slicing.row_losses import Criterion
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.sides import FIRST, NEITHER, SECOND, side_by_side

_WIDENING_PER_SKEW = 1.5  # about what Cornish and Fisher's expansion gives at a level of 1%


@dataclass(frozen=True, eq=False, repr=False)
class SliceTests:
    frame: pd.DataFrame
    plan: PredictionPlan
    criterion: Criterion
    ci: float
    serial: bool  # the units are times

    def verdicts(self, slices: list[Slice], combinations: int) -> dict[str, np.ndarray]:
        """Give ``p_adjusted`` and ``verdict``."""
        # Bonferroni: each combination of features has an equal share, which its segments divide.
        tests = combinations * np.array([one.finding.competitors for one in slices], float)
        p_values = self._p_values(slices, worth_testing_below=1 / tests)
        p_adjusted = np.fmin(p_values * tests, 1)  # one with too few units for a test gets 1

        # Slices with a verdict keep the search's order, so none gets less than one above it.
        for _, run in groupby(range(len(slices)), lambda at: (slices[at].group, slices[at].pair)):
            worse = [at for at in run if p_adjusted[at] < 1 - self.ci]
            p_adjusted[worse] = np.maximum.accumulate(p_adjusted[worse])
        return {"p_adjusted": p_adjusted, "verdict": verdicts(p_adjusted, True, self.ci)}

    def _p_values(self, slices: list[Slice], worth_testing_below: np.ndarray) -> np.ndarray:
        """Give each slice the largest of its p-values.

        A skewed loss makes the t test too eager in one direction, and the search's z-score in the
        other.
        """
        z = np.maximum([one.finding.z for one in slices], 0.0)
        p_values = Estimate(z, np.full(len(z), DEFINED), Spread(np.ones(len(z)))).p_value()
        for only_open in (True, False):
            # One pass over the frame tests a slice of each group.
            passes: dict[tuple[int, int], list[int]] = defaultdict(list)
            for at in np.flatnonzero(p_values < worth_testing_below).tolist():
                if only_open or slices[at].finding.open_rows is not None:
                    passes[slices[at].pair, slices[at].place].append(at)
            for together in passes.values():
                tested = self._t_tests([slices[at] for at in together], only_open)
                p_values[together] = np.maximum(p_values[together], tested)
        return p_values

    @quiet
    def _t_tests(self, slices: list[Slice], only_open: bool) -> np.ndarray:
        """Test one slice of each of some groups, over its rows, clusters or times."""
        tested = [_tested_rows(one, only_open) for one in slices]
        sides = self._sides(slices, tested, [one.finding.inside for one in slices])
        directions = np.array([one.finding.direction for one in slices])
        if self.plan.columns.baseline is None:
            return self._against_the_rest(sides, directions)
        groups = self._sides(slices, tested, tested).second
        return self._against_the_baseline(sides.second, groups, directions)

    def _against_the_rest(self, sides: Sides, directions: np.ndarray) -> np.ndarray:
        """Large losses widen their own side's error, so a slice's heavy tails need no allowance.

        But a small rest often holds none of them, so it is taken to vary at least as the slice
        does. A two-sided metric may be out on the short side of its tails, so it pools both.
        """
        contrast = Contrast.of(self.criterion.metric, sides, self.ci)
        difference = contrast.difference(pooled=self.criterion.is_two_sided)
        of_rest, of_slice = contrast.spreads
        times_the_rest = of_slice.effective_units / of_rest.effective_units
        of_small_rest = of_slice.error * np.sqrt(np.maximum(times_the_rest - 1, 0))
        spread = difference.spread._replace(
            error=np.maximum(difference.spread.error, of_small_rest),
            freedom=np.minimum(of_rest.normal_freedom, of_slice.normal_freedom),
            few=of_rest.few | of_slice.few,
        )
        p_values = _p_value(difference._replace(spread=spread), directions)
        if not self.criterion.is_two_sided:
            return p_values
        # A slice that differs from the rest may still be right, where it is the rest that errs.
        ideal = np.full(len(directions), float(self.criterion.metric.ideal))
        from_ideal = difference._replace(reference=ideal, spread=of_slice.as_normal())
        return np.maximum(p_values, _p_value(from_ideal, directions))

    def _against_the_baseline(
        self, inside: Evidence, groups: Evidence, directions: np.ndarray
    ) -> np.ndarray:
        """Take a slice's units to vary at least as its group's do.

        Most slices miss the baseline's rare large errors, and would seem to lose to it for certain.
        """
        difference = against_baseline(self.criterion.metric, inside, self.ci, tails=False)
        of_slice = difference.spread.as_normal()
        of_group = against_baseline(self.criterion.metric, groups, self.ci, tails=False).spread
        floor = of_group.error * np.sqrt(of_group.effective_units / of_slice.effective_units)
        # Where a few units favour the model, the whole group has probably missed larger ones.
        skew_for_model = np.maximum(-of_group.skew * directions, 0)
        floor *= 1 + _WIDENING_PER_SKEW * skew_for_model
        spread = of_slice._replace(error=np.maximum(of_slice.error, floor))
        return _p_value(difference._replace(spread=spread), directions)

    def _sides(
        self, slices: list[Slice], tested: list[np.ndarray], second: list[np.ndarray]
    ) -> Sides:
        """Read the frame again. Packed bits mark each group's tested rows, and its second side."""
        side = np.full(len(self.frame), NEITHER, np.int8)
        owner = np.zeros(len(self.frame), np.min_scalar_type(-len(slices)))
        for number, one in enumerate(slices):
            rows = len(side[one.group_rows])
            is_tested = np.unpackbits(tested[number], count=rows)
            is_second = np.unpackbits(second[number], count=rows)
            either_side = np.where(is_second, np.int8(SECOND), np.int8(FIRST))
            side[one.group_rows] = np.where(is_tested, either_side, np.int8(NEITHER))
            owner[one.group_rows] = number
        plan = replace(
            self.plan,
            columns=self.plan.columns.only([slices[0].pair]),
            keys=replace(
                self.plan.keys, side=side, by=[owner], sort=True, dropna=False, serial=self.serial
            ),
            counting=self.plan.counting._replace(min_n=1),
        )
        reader = plan.read(self.frame)
        (groups,) = side_by_side(reader.sum(), plan, reader)
        return groups.sides[0]


def _tested_rows(one: Slice, only_open: bool) -> np.ndarray:
    if only_open and one.finding.open_rows is not None:
        return one.usable & one.finding.open_rows
    return one.usable


def _p_value(difference: Difference, directions: np.ndarray) -> np.ndarray:
    """Give the two-sided p-value of a difference that points the way of the finding, or else 1."""
    points_that_way = (difference.value - difference.reference) * directions > 0
    return np.where(points_that_way, difference.estimate().p_value(), 1.0)
