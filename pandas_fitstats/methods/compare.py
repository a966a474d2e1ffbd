"""``compare``: whether a prediction is really better or worse than the baseline, or the best."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.contest import Contest
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.paired import against_baseline
from pandas_fitstats.inference.verdicts import BEST, adjusted, verdicts
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.methods.tidy import count_grids
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import confidence_level
from pandas_fitstats.request.columns import Predictions
from pandas_fitstats.request.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.reasons import DEFINED
from pandas_fitstats.tally.batches import Batch
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import Layout, by_pair
from pandas_fitstats.tally.plan import counting_of
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels

_AGAINST_ITSELF = {"ci_low": 0, "ci_high": 0, "ci_reason": DEFINED, "p_value": 1, "p_adjusted": 1}


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison(Scores):
    """Without a baseline, its tests have one column more: ``best``, the best pair or -1."""

    ci: float
    adjust: str | None

    @property
    def is_paired(self) -> bool:
        return self.columns.baseline is not None

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    def report_on(self, batches: Iterable[Batch]) -> pd.DataFrame:
        beside: Grids = {}
        if self.keys.over:
            from pandas_fitstats.methods.over.comparison import averaged_tests

            layout, tests, beside = averaged_tests(self, batches)
        elif self.is_paired:
            layout, tests = self._against_baseline(batches)
        else:
            layout, tests = self._against_best(batches)

        names = [name for _, name in self.columns.pairs]
        if self.columns.baseline is not None:
            baseline = LabelColumn.of([self.columns.baseline.name])
            is_itself = self._is_baseline(tests["diff"], self.columns.baseline.name)
        else:
            best = tests.pop("best")
            baseline = LabelColumn.of([*names, None]).take(best.ravel())
            is_itself = best == np.arange(len(names))
        tests = self._judged(tests, is_itself)
        labels = pair_labels(self.columns)
        labels |= {"baseline": baseline, "metric": LabelColumn.of([self.metric.name])}
        return build_result(layout, labels | tests | beside | count_grids(layout, self), len(names))

    def _against_baseline(self, batches: Iterable[Batch]) -> tuple[Layout, Grids]:
        def test(evidence: Evidence, level: int, pair: int) -> Grids:
            return against_baseline(self.metric, evidence, self.ci).columns(self.ci)

        layout, by_level = self.measure(batches, test)
        return layout, layout.in_order([by_pair(pairs) for pairs in by_level])

    def _against_best(self, batches: Iterable[Batch]) -> tuple[Layout, Grids]:
        contests: dict[object, Contest] = defaultdict(partial(Contest, self.metric, self.ci))

        def enter(evidence: Evidence, level: int, pair: int) -> Contest:
            contest = contests[level, self.columns.actuals[pair].name]
            contest.enter(pair, evidence)
            return contest

        def test(pair: int, contest: Contest) -> Grids:
            return contest.against_best(pair).columns(self.ci) | {"best": contest.best}

        layout, by_level = self.measure(batches, enter)
        tests = [by_pair([test(*entry) for entry in enumerate(pairs)]) for pairs in by_level]
        return layout, layout.in_order(tests)

    def _is_baseline(self, diff: np.ndarray, baseline: Hashable) -> np.ndarray:
        # Other values may bear the name of a column, as df["p"].shift() does.
        has_its_name = np.array([name == baseline for _, name in self.columns.pairs])
        return has_its_name & ~(abs(diff) > 0).any(axis=0) & (diff == 0)

    def _judged(self, tests: Grids, is_itself: np.ndarray) -> Grids:
        """A model against itself is no test, so it does not count among the tests either."""
        p_values = np.where(is_itself, np.nan, tests["p_value"])
        if self.is_paired:
            p_adjusted = adjusted(p_values.ravel(), self.adjust).reshape(p_values.shape)
        else:
            p_adjusted = np.empty(p_values.shape)
            for rivals in self.columns.rivals():  # the tests of one group and actual are a family
                p_adjusted[:, rivals] = adjusted(p_values[:, rivals], self.adjust)

        verdict = verdicts(p_adjusted, tests["diff"] * self.metric.better < 0, self.ci)
        if not self.is_paired:
            verdict[is_itself] = BEST
        tests = tests | {"p_adjusted": p_adjusted, "verdict": verdict}
        for name, value in _AGAINST_ITSELF.items():
            tests[name][is_itself] = value
        return tests


def plan_comparison(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Comparison:
    options = front.options(given, option_sets.COMPARE)
    chosen, keys = parse_metric(metric, options), front.keys(options)
    if not (keys.over and chosen.better):  # a mean of any such scores can be tested
        check_comparable(chosen)
    columns = front.challengers(front.predictions(actual, predicted, options, [chosen]))
    if columns.baseline is None:
        _check_contest(columns)
    return Comparison(
        columns=columns,
        keys=keys,
        counting=counting_of(options),
        ci=confidence_level("ci", options["ci"]),
        metrics=[chosen],
        average=options["average"],
        wide=False,
        adjust=options["adjust"],
    )


def _check_contest(columns: Predictions) -> None:
    if all(len(rivals) == 1 for rivals in columns.rivals()):
        raise ValueError(
            "compare needs baseline=, a column of reference predictions, or else several "
            "predictions of one actual, among which it finds the best."
        )
    if columns.missing == "pairwise":
        raise ValueError(
            'With missing="pairwise" the models are scored on different rows, so none can be '
            "called the best. Leave missing out, or name a baseline= to test each against."
        )
