"""``slices``: its arguments, the search of each group and prediction, and its result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike, Predictions
from pandas_fitstats.arguments.metrics import MetricLike, needs_of, parse_metric
from pandas_fitstats.arguments.options import refuse_units_without_ci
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
from pandas_fitstats.pipeline.front import FrameFront, Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, Encode, FrameReader, PredictionReader
from pandas_fitstats.pipeline.repeats import refuse_repeated_observations
from pandas_fitstats.pipeline.result import (
    LabelColumn,
    Layout,
    build_result,
    described,
    lay_out,
    pair_labels,
)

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

    def sum(self, reader: FrameReader) -> Iterable[Batch]:
        if self.ci is not None:
            refuse_repeated_observations(reader)
        return super().sum(reader)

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
            from pandas_fitstats.methods.slicing.tests import SliceTests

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
