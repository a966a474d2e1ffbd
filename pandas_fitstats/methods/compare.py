"""``compare``: whether a prediction is really better or worse than the baseline, or the best."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike, Predictions
from pandas_fitstats.arguments.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.inference.averages import error_of_mean
from pandas_fitstats.inference.differences import Contest, Difference, against_baseline, test_name
from pandas_fitstats.inference.estimate import percent
from pandas_fitstats.inference.standings import best_of, wins_against
from pandas_fitstats.inference.units import Evidence
from pandas_fitstats.inference.verdicts import BEST, adjusted, adjustment_phrase, verdicts
from pandas_fitstats.methods.over import (
    CellScores,
    joined,
    mean_score,
    on_averaging_scale,
    reason_of,
    scored_cells,
)
from pandas_fitstats.methods.scores import Scores, count_grids
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.pipeline.result import (
    Grids,
    LabelColumn,
    Layout,
    build_result,
    by_pair,
    described,
    pair_labels,
)
from pandas_fitstats.support.checks import confidence_level

_AGAINST_ITSELF = {"ci_low": 0, "ci_high": 0, "ci_reason": DEFINED}
_AGAINST_ITSELF |= {"statistic": 0, "p_value": 1, "p_adjusted": 1}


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

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        beside: Grids = {}
        if self.keys.over:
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
        columns = labels | tests | beside | count_grids(layout, self)
        return described(build_result(layout, columns, len(names)), self, self.method(layout))

    def method(self, layout: Layout) -> str:
        assert layout.design is not None, "A test has units."
        name = "t test of the scores" if self.keys.over else test_name(self.metric)
        name = "t test of the log ratios" if self.keys.over and self.metric.is_ratio else name
        adjustment = adjustment_phrase(self.adjust)
        if adjustment and not self.is_paired:
            adjustment += " for all pairs of models"
        test = f"the paired {name} {layout.design.phrase}"
        return f"{percent(self.ci)} intervals by {test}{adjustment}."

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

        layout, by_level = self.measure(batches, enter)
        tests = {contest: contest.against_best() for contest in contests.values()}
        grids = [[tests[one][pair] for pair, one in enumerate(pairs)] for pairs in by_level]
        return layout, layout.in_order(list(map(by_pair, grids)))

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
            for family in self.columns.competitors():  # the tests of one group and actual
                p_adjusted[:, family] = adjusted(p_values[:, family], self.adjust, all_pairs=True)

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
    if all(len(competitors) == 1 for competitors in columns.competitors()):
        raise ValueError(
            "compare needs baseline=, a column of reference predictions, or else several "
            "predictions of one actual, among which it finds the best."
        )
    if columns.missing == "pairwise":
        raise ValueError(
            'With missing="pairwise" the models are scored on different rows, so none can be '
            "called the best. Leave missing out, or name a baseline= to test each against."
        )


def averaged_tests(plan: Comparison, batches: Iterable[Batch]) -> tuple[Layout, Grids, Grids]:
    """Give the groups, their tests, and the columns that follow the verdict."""
    layout, by_level = scored_cells(plan, plan.average, batches)
    tests = layout.in_order([_of_means(plan, cells) for cells in by_level])
    beside = {name: tests.pop(name) for name in ("win_rate", "n_groups", "n_undefined")}
    return layout, tests, beside


@quiet
def _of_means(plan: Comparison, cells: CellScores) -> Grids:
    metric, (scores,), units = plan.metric, cells.scores, cells.arrangement.units
    if plan.is_paired:
        scores[np.isnan(cells.of_baseline)] = np.nan
    cells.keep_common(scores)
    best = None if plan.is_paired else _best_means(plan, cells)

    def tested(pairs: slice) -> Grids:
        reference, within = cells.of_baseline[pairs], cells.within[0, pairs]
        if best is not None:
            reference = _of_best(scores, best[pairs], units.groups)
            if units.parts is not None:
                within = within - _of_best(cells.within[0], best[pairs], units.ranges)
        reference = np.where(np.isnan(scores[pairs]), np.nan, reference)
        of_model, of_reference = (on_averaging_scale(x, metric) for x in (scores[pairs], reference))
        differences = cells.average(of_model - of_reference, pairs)
        se = error_of_mean(differences, units, within)
        difference = Difference(
            metric,
            value=mean_score(cells.average(of_model, pairs), metric),
            reference=mean_score(cells.average(of_reference, pairs), metric),
            reason=reason_of(differences),
            errors=[se, se] if metric.is_ratio else [se],  # a ratio is averaged on its scale
            design=units.design,
            one_more=1 / cells.effective_rows(pairs),
            is_ratio=metric.is_ratio,
        )
        columns = difference.columns(plan.ci) | cells.group_counts(differences)
        columns["win_rate"] = differences.of(wins_against(scores[pairs], reference, metric))
        return columns if best is None else columns | {"best": best[pairs]}

    return joined([tested(pairs) for pairs in cells.blocks_of_pairs()])


def _best_means(plan: Comparison, cells: CellScores) -> np.ndarray:
    """Give pairs × groups: the best of the pairs that have the same actual, or −1."""
    (scores,), blocks = cells.scores, cells.blocks_of_pairs()
    means = np.concatenate([cells.average(scores[pairs], pairs).mean() for pairs in blocks])
    best = np.empty(means.shape, np.intp)
    for competitors in plan.columns.competitors():
        best[competitors] = np.array([*competitors, -1])[best_of(means[competitors], plan.metric)]
    return best


def _of_best(of_pairs: np.ndarray, best: np.ndarray, groups: Ranges) -> np.ndarray:
    return np.take_along_axis(of_pairs, best.repeat(groups.length, axis=1), axis=0)
