"""``slices``: its arguments, the search of each group, the findings' tests, and its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike, Predictions
from pandas_fitstats.arguments.metrics import MetricLike, needs_of, parse_metric
from pandas_fitstats.arguments.options import refuse_units_without_ci
from pandas_fitstats.inference.differences import Difference, against_baseline, test_name
from pandas_fitstats.inference.estimate import percent, two_sided_p
from pandas_fitstats.inference.two_samples import Side, Sides, between_sides
from pandas_fitstats.inference.units import Evidence
from pandas_fitstats.inference.verdicts import verdicts
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.methods.change import loss_share, weight_share
from pandas_fitstats.methods.slicing.features import feature_operand, key_conditions
from pandas_fitstats.methods.slicing.findings import Search, Slice, search_group
from pandas_fitstats.methods.slicing.row_losses import Criterion, criterion_of, each_group
from pandas_fitstats.metrics.metric import Counting
from pandas_fitstats.metrics.reasons import CODE, DEFINED, REASONS
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.evidence import FIRST, NEITHER, SECOND, side_by_side
from pandas_fitstats.pipeline.front import FrameFront, Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, Encode, FrameReader, PredictionReader
from pandas_fitstats.pipeline.result import (
    LabelColumn,
    Layout,
    build_result,
    described,
    lay_out,
    pair_labels,
)
from pandas_fitstats.pipeline.units import design_of_call

_WIDENING_PER_SKEW = 1.5  # about what the Cornish–Fisher expansion gives at a level of 1%
_NOTHING_TO_SEARCH = [CODE[name] for name in ("no_rows", "zero_weight", "too_few_rows")]


@dataclass(eq=False, repr=False, kw_only=True)
class Slices(PredictionPlan):
    search: Search
    criterion: Criterion

    def labels(self) -> dict[Hashable, str]:
        return super().labels() | dict.fromkeys(self.search.features, "features")

    @cached_property
    def needs(self) -> Needs:
        metrics = [self.criterion.metric, self.criterion.shared_out]
        return needs_of(metrics, weighted=self.columns.weights is not None)

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PredictionReader:
        for label in self.search.features:  # so that a wrong one raises before any work
            lookup.column_or_level(frame, label, "features")
        return super().read(frame, encode)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        ((cells, reader, _),) = batches
        assert reader is not None, "plan_slices takes only a frame in memory."
        (level,) = levels(cells, replace(self, ci=None), reader)
        layout, groups_by_pair = lay_out([level], self), level.groups.moments
        searchable = np.stack([self._searchable(groups, layout) for groups in groups_by_pair], 1)
        self.search.check_size(searches=int(searchable.sum()), rows=0)

        operands = [feature_operand(reader.frame, label) for label in self.search.features]
        slices, combinations = [], 0
        for rows in each_group(reader, groups_by_pair, searchable):
            outcome = search_group(rows, operands, self.search, self.criterion, self)
            slices += outcome.slices
            combinations += outcome.combinations

        scores = exact_scores(slices, groups_by_pair, self.criterion, self.counting)
        method = None
        if self.ci is not None:
            tests = SliceTests(reader.frame, self, self.criterion, self.ci)
            scores |= tests.verdicts(slices, combinations)
            method = tests.method(reader)
        return described(slices_result(slices, scores, layout, self.columns, reader), self, method)

    def _searchable(self, groups: Moments, layout: Layout) -> np.ndarray:
        """Mark the groups with enough rows. A fault raises, since a list would hide it."""
        if groups.baseline is not None:
            self._refuse_undefined(groups.baseline, layout)
        self._refuse_undefined(groups, layout)
        _, reasons = self.criterion.metric.evaluate(groups, self.counting)
        return reasons == DEFINED

    def _refuse_undefined(self, groups: Moments, layout: Layout) -> None:
        metric = self.criterion.metric
        _, reasons = metric.evaluate(groups, self.counting)
        reasons = reasons[layout.order]
        faulty = np.flatnonzero(~np.isin(reasons, [DEFINED, *_NOTHING_TO_SEARCH]))
        if not len(faulty):
            return
        reason, advice = list(REASONS.items())[reasons[faulty[0]]]
        keys = [f"{name}={values[faulty[0]]}" for name, values in layout.key_columns()]
        where = f" where {', '.join(keys)}" if keys else ""
        raise ValueError(
            f"slices cannot search by {metric.name}, which is undefined{where} ({reason}). {advice}"
        )


def plan_slices(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    search: Search,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Slices:
    if not isinstance(front, FrameFront):
        raise TypeError(
            "slices reads the rows many times, so it needs them in memory, not in chunks or Dask. "
            "Load its columns or a sample of the rows, and call df.fit.slices."
        )
    options = front.options(given, option_sets.SLICES)
    refuse_units_without_ci(options)
    chosen = parse_metric(metric, options)
    criterion = criterion_of(chosen, has_baseline=options["baseline"] is not None)
    columns = front.predictions(actual, predicted, options, [chosen])
    search.check_size(searches=len(columns), rows=len(front.frame) * len(columns))
    return Slices(
        columns=columns,
        keys=front.keys(options),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[chosen],
        search=search,
        criterion=criterion,
    )


def exact_scores(
    slices: list[Slice], groups_by_pair: list[Moments], criterion: Criterion, counting: Counting
) -> dict[str, np.ndarray]:
    def joined(parts: list[Moments]) -> Moments:
        return Moments.concat([groups_by_pair[0][:0], *parts])

    def values(moments: Moments) -> np.ndarray:
        return criterion.values(moments, counting)

    inside = joined([one.moments for one in slices])
    groups = joined([groups_by_pair[one.pair][one.group : one.group + 1] for one in slices])
    scores = {"value": values(inside)}
    if inside.baseline is not None:
        scores["baseline_value"] = values(inside.baseline)
    return scores | {
        "rest_value": values(joined([one.rest for one in slices])),
        "share": weight_share(inside, groups),
        "loss_share": loss_share(criterion.shared_out, inside, groups),
        "n": inside.n,
    }


def slices_result(
    slices: list[Slice],
    scores: dict[str, np.ndarray],
    layout: Layout,
    columns: Predictions,
    reader: FrameReader,
) -> pd.DataFrame:
    """List the slices by group and prediction, and within those by their p-value, if any."""
    place_of_group = np.argsort(np.arange(len(layout))[layout.order])
    places = place_of_group[[one.group for one in slices]]
    pairs = np.array([one.pair for one in slices], int)
    p_values = scores.get("p_adjusted", np.zeros(len(slices)))
    order = np.lexsort((p_values, pairs, places))
    places, pairs = places[order], pairs[order]

    labels: dict[Hashable, Any] = {
        name: column.take(pairs) for name, column in pair_labels(columns).items()
    }
    if columns.baseline is not None:
        labels["baseline"] = LabelColumn.of([columns.baseline.name])
    labels["slice"] = _queries([slices[at] for at in order], places, layout, reader)
    labels["metric"] = LabelColumn.of([reader.plan.metrics[0].name])
    ordered_scores = {name: values[order] for name, values in scores.items()}
    return build_result(layout, {**labels, **ordered_scores}, places)


def _queries(
    slices: list[Slice], places: np.ndarray, layout: Layout, reader: FrameReader
) -> pd.Series:
    """Put the conditions that select each slice's group before its own."""
    conditions: list[list[str]] = [[] for _ in slices]
    for key, (_, values) in zip(reader.key_columns, layout.key_columns(), strict=False):
        for of_slice, condition in zip(
            conditions, key_conditions(reader.frame, key, values.take(places)), strict=True
        ):
            of_slice.extend(condition)
    for of_slice, one in zip(conditions, slices, strict=True):
        of_slice.extend(one.finding.conditions)
    return pd.Series([" and ".join(of_slice) for of_slice in conditions], dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class SliceTests:
    """A finding is tested on all rows, and on those of no earlier one."""

    frame: pd.DataFrame
    plan: PredictionPlan
    criterion: Criterion
    ci: float

    def method(self, reader: FrameReader) -> str:
        test = "paired jackknife t test"
        if self.plan.columns.baseline is None:
            test = f"two-sample {test_name(self.criterion.metric)}"
        return (
            f"Verdicts at {percent(self.ci)} by the {test} "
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
        """Take a slice's units to vary at least as its group's do, on the plain scale.

        Most slices miss the baseline's rare large errors, and would seem to lose to it for certain.
        """
        difference = against_baseline(self.criterion.metric, inside, self.ci)
        se = difference.errors[0]
        of_group = against_baseline(self.criterion.metric, groups, self.ci).errors[0]
        least = of_group.error * np.sqrt(of_group.effective_units / se.effective_units)
        # Where a few units favour the model, the whole group has probably missed larger ones.
        least *= 1 + _WIDENING_PER_SKEW * np.maximum(-of_group.skew * directions, 0)
        errors = [se._replace(error=np.maximum(se.error, least))]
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
