"""The verdicts of ``slices``: a finding is tested on all rows, and on those of no earlier one."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from pandas_fitstats.inference.differences import Difference, against_baseline, test_name
from pandas_fitstats.inference.estimate import two_sided_p
from pandas_fitstats.inference.two_samples import Side, Sides, between_sides
from pandas_fitstats.inference.units import Evidence
from pandas_fitstats.inference.verdicts import verdicts
from pandas_fitstats.methods.slicing.findings import Slice
from pandas_fitstats.methods.slicing.row_losses import Criterion
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import FrameReader
from pandas_fitstats.pipeline.sides import FIRST, NEITHER, SECOND, side_by_side
from pandas_fitstats.pipeline.units import design_of_call


@dataclass(frozen=True, eq=False, repr=False)
class SliceTests:
    frame: pd.DataFrame
    plan: PredictionPlan
    criterion: Criterion
    ci: float

    def method(self, reader: FrameReader) -> str:
        test = "two-sample" if self.plan.columns.baseline is None else "paired"
        return (
            f"Verdicts at {self.ci * 100:g}% by the {test} {test_name(self.criterion.metric)} "
            f"{design_of_call(reader).phrase}; p-values adjusted for the search by Bonferroni's "
            "method."
        )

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
        p_values = two_sided_p(z)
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
        """The search favours slices that vary more than the rest, so no variance is assumed."""
        metric = self.criterion.metric
        rest, inside = (Side.of(metric, side, self.ci) for side in sides)
        too_few = rest.errors[0].too_few | inside.errors[0].too_few
        difference = between_sides(rest, inside, pooled=False)
        p_values = np.where(too_few, np.nan, self._p_value(difference, directions))
        if not self.criterion.is_two_sided:
            return p_values
        # A slice that differs from the rest may still be right, where it is the rest that errs.
        ideal = np.full(len(directions), float(metric.ideal))
        from_ideal = difference._replace(reference=ideal, errors=inside.errors[:1])
        return np.maximum(p_values, self._p_value(from_ideal, directions))

    def _against_the_baseline(
        self, inside: Evidence, groups: Evidence, directions: np.ndarray
    ) -> np.ndarray:
        """Take a slice's units to vary at least as its group's do.

        Most slices miss the baseline's rare large errors, and would seem to lose to it for certain.
        """
        difference = against_baseline(self.criterion.metric, inside, self.ci)
        of_groups = against_baseline(self.criterion.metric, groups, self.ci).errors
        errors = []
        for se, of_group in zip(difference.errors, of_groups, strict=True):
            least = of_group.error * np.sqrt(of_group.effective_units / se.effective_units)
            errors.append(se._replace(error=np.maximum(se.error, least)))
        return self._p_value(difference._replace(errors=errors), directions)

    def _p_value(self, difference: Difference, directions: np.ndarray) -> np.ndarray:
        """Give the two-sided p-value of a difference that points the way of the finding, or 1.

        Large losses widen their own side's error, so heavy tails need no allowance.
        """
        points_that_way = (difference.value - difference.reference) * directions > 0
        as_normal = difference._replace(errors=[se.as_normal() for se in difference.errors])
        return np.where(points_that_way, as_normal.tested(self.ci)["p_value"], 1.0)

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
            keys=replace(self.plan.keys, side=side, by=[owner], sort=True, dropna=False),
            counting=self.plan.counting._replace(min_n=1),
        )
        reader = plan.read(self.frame)
        (groups,) = side_by_side(reader.sum(), plan, reader)
        return groups.sides[0]


def _tested_rows(one: Slice, only_open: bool) -> np.ndarray:
    if only_open and one.finding.open_rows is not None:
        return one.usable & one.finding.open_rows
    return one.usable
