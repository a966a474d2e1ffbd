"""A call of ``slices``: search each group and prediction, and test what is found."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.methods.slices.criteria import Criterion, criterion_of
from pandas_fitstats.methods.slices.features import feature_operand
from pandas_fitstats.methods.slices.findings import search_group
from pandas_fitstats.methods.slices.group_rows import each_group
from pandas_fitstats.methods.slices.options import Search
from pandas_fitstats.methods.slices.result import exact_scores, slices_result
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.metrics import MetricLike, needs_of, parse_metric
from pandas_fitstats.request.options import refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED, REASONS
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.tally.front import FrameFront, Front
from pandas_fitstats.tally.layout import Layout, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Encode, PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader, PredictionReader
from pandas_fitstats.tally.repeats import refuse_repeated_observations
from pandas_fitstats.tally.tally import Tally
from pandas_fitstats.tally.times import units_are_times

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

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        if self.ci is not None:
            refuse_repeated_observations(reader)
        return super().answer(reader)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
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
        if self.ci is not None:
            from pandas_fitstats.methods.slices.verdicts import SliceTests

            tests = SliceTests(reader.frame, self, self.criterion, self.ci, units_are_times(reader))
            scores |= tests.verdicts(slices, combinations)
        return slices_result(slices, scores, layout, self.columns, reader)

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
