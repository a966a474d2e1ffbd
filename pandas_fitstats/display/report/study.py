"""The results that a report rests on, each from one call of another method."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Labels
from pandas_fitstats.arguments.metrics import MetricList, check_comparable
from pandas_fitstats.arguments.quantile_levels import (
    Quantiles,
    central_coverages,
    extra_names,
    has_point_forecast,
    quantiles_read,
)
from pandas_fitstats.display.notes import CallFacts
from pandas_fitstats.display.plots.panels import Scored
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report.calls import CallKeys, Calls, TimeAxis, Times, code_of
from pandas_fitstats.display.tables import building, of_scores
from pandas_fitstats.inference.standings import badness, is_ranked
from pandas_fitstats.inputs.key_columns import resolve
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.methods.slicing.findings import parse_search
from pandas_fitstats.methods.slicing.row_losses import criterion_of
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.checks import confidence_level, is_label

_LEADERS = 4  # the models that a figure shows


class Study:
    """Checks the whole call first. Each result is computed when it is first asked for."""

    def __init__(
        self,
        front: FrameFront,
        actual: ColumnsLike,
        predicted: ColumnsLike,
        metrics: MetricList | None,
        on: Hashable,
        features: Labels,
        given: Mapping[str, Any],
    ) -> None:
        options = front.options(given, option_sets.REPORT)
        self.front, self.quantiles = front, options["quantiles"]
        self.ci = confidence_level("ci", options["ci"])
        self.has_point_forecast = has_point_forecast(self.quantiles)
        given = {**given, "ci": self.ci}

        if not is_label(on):
            raise TypeError(
                f"on must be the label of a column of times, not {type(on).__name__}. "
                "Add the times to the frame with assign. The report chooses their periods."
            )
        self._times = None if on is None else Times(front, on)
        if self._times and options["cluster"] is None and options["over"] is None:
            given["cluster"] = self._times.units()
            if self._times.are_steps and options["serial"] is None:
                given["serial"] = True
        self._search = None if features is None else parse_search(features, depth=2, bins=5, top=10)
        for label in self.features:
            resolve(front.frame, label, "features")

        if metrics is None:
            metrics = usual_metrics(self.quantiles, options["baseline"] is not None)
        plan = plan_scores(front, actual, predicted, metrics, given, option_sets.REPORT)
        if len(plan.columns.competitors()) > 1:
            raise ValueError("report takes one actual. Make a report for each, or use table.")
        self.metrics, self.deciding = list(plan.metrics), deciding(plan.metrics)
        by = given.get("by", list(plan.keys.by))  # a groupby has its own
        self._groups = CallKeys(plan.keys.by, code_of(by), "df", plan.keys.dropna, plan.keys.sort)
        self.calls = Calls(front, actual, predicted, given)

    @cached_property
    def lead(self) -> int:
        """The position of the metric that decides. One that no model has gives way to the next."""
        is_defined = ~np.isnan(self.overall.result.values[0]).all(axis=0)
        defined = [position for position in self.deciding if is_defined[position]]
        return (defined or self.deciding)[0]

    @property
    def metric(self) -> Metric:
        return self.metrics[self.lead]

    @cached_property
    def overall(self) -> Scored:
        return Scored.of(self.front, self.calls.summary("Leaderboard", self.metrics))

    @cached_property
    def on_shared_rows(self) -> Result | None:
        return building.on_shared_rows(self.front, self.overall.plan, self.overall.result)

    @cached_property
    def contest(self) -> Result | None:
        """Each model against the best, on the rows that they all have."""
        if len(self.overall.result.models) < 2 or not is_testable(self.metric):
            return None
        is_pairwise = self.overall.plan.columns.missing == "pairwise"
        changes = {"missing": None} if is_pairwise else {}
        plan = self.calls.compare("Best model", self.metric, baseline=None, **changes)
        return CallFacts(plan).read(building.run_leniently(self.front, plan))

    @property
    def contest_has_all_rows(self) -> bool:
        """It lacks the rows that only some models have, and has those that the baseline lacks."""
        rows = self.overall.result.by_model("n")
        return self.contest is None or np.array_equal(self.contest.by_model("n"), rows)

    @cached_property
    def ranked_models(self) -> list[int]:
        """Give the positions of the models, best first."""
        result = self.overall.result
        comparable = of_scores.comparable_values(result, self.on_shared_rows)[0, :, self.lead]
        criteria = [result.values[0, :, self.lead], comparable]  # a later one overrules an earlier
        if self.contest:
            criteria.append(self.contest.values[0, :, 0])
        ranks = [badness(values, self.metric) for values in criteria]
        if self.contest:
            ranks.append(self.contest.grid("verdict")[0, :, 0] != "best")
        return np.lexsort(ranks).tolist()

    @property
    def best(self) -> int:
        return self.ranked_models[0]

    @property
    def best_name(self) -> str:
        return self.overall.result.models[self.best]

    @property
    def rows(self) -> int:
        """Count the rows on which the best model is scored."""
        return int(self.overall.result.by_model("n")[0, self.best])

    @property
    def leaders(self) -> list[int]:
        return self.ranked_models[:_LEADERS]

    @cached_property
    def against_baseline(self) -> Result | None:
        """A baseline may have no quantiles, so it is judged by a metric of points."""
        baseline = self.overall.plan.columns.baseline
        if baseline is None:
            return None
        is_a_model = any(name == baseline.name for _, name in self.overall.result.labels)
        if is_a_model and self.front.has_models and len(self.overall.result.models) == 1:
            return None
        testable = [
            metric
            for metric in [self.metric, *self.metrics, METRICS["rmse"]]
            if is_comparable(metric) and (is_a_model or not quantiles_read(metric))
        ]
        plan = self.calls.compare("Baseline", testable[0])
        return CallFacts(plan).read(self.front.run(plan))

    @cached_property
    def bias(self) -> Result | None:
        """Its intervals hold for all the models at once."""
        if not self.has_point_forecast:
            return None
        level = self._level_for(len(self.overall.result.models))
        plan = self.calls.summary("Bias", self._on_same_rows([METRICS["bias"]]), ci=level)
        return CallFacts(plan).read(self.front.run(plan))

    @cached_property
    def coverages(self) -> Result | None:
        """Their intervals hold for all models at once, since luck in coverage helps one to lead."""
        metrics = list(filter(is_coverage, self.metrics))
        if not metrics:
            return None
        level = self._level_for(len(metrics) * len(self.overall.result.models))
        plan = self.calls.summary("Coverage", self._on_same_rows(metrics), ci=level)
        return CallFacts(plan).read(self.front.run(plan)).only(metrics=range(len(metrics)))

    @cached_property
    def groups(self) -> Scored | None:
        """The leaders in each group, best first."""
        if not self._groups.keys:
            return None
        return self._of_models(
            self.calls.summary("Groups", self.metrics, self._groups), self.leaders
        )

    @cached_property
    def groups_at_once(self) -> Result | None:
        """The best model in each group, with intervals that hold for all the groups at once."""
        if not (self.groups and self.groups.result.keys.count > 1):
            return None
        level = self._level_for(self.groups.result.keys.count)
        metrics = self._on_same_rows([self.metric])
        plan = self.calls.summary("Worst groups", metrics, self._groups, ci=level)
        return self._of_models(plan, [self.best]).result

    @cached_property
    def periods(self) -> TimeAxis | None:
        return None if self._times is None else self._times.periods(self.rows)

    @cached_property
    def over_time(self) -> Scored | None:
        if self.periods is None:
            return None
        shown = list(dict.fromkeys([self.metric, *filter(shows_drift, self.metrics)]))[:2]
        metrics = self._on_same_rows(shown)
        plan = self.calls.summary("Over time", metrics, self.periods.grouping, ci=None)
        scored = self._of_models(plan, self.leaders)
        result = scored.result.only(metrics=range(len(shown)))
        result.keys = replace(result.keys, names=[self.periods.name])
        return replace(scored, result=result)

    @property
    def features(self) -> list[Hashable]:
        return self._search.features if self._search else []

    @cached_property
    def slices(self) -> Result | None:
        """There are none to search where the scores are undefined."""
        result = self.overall.result
        is_defined = ~np.isnan(result.values[0, self.best])
        if "n_undefined" in result:
            is_defined &= result.grid("n_undefined")[0, self.best] == 0
        if self._search is None or not is_defined.any():
            return None
        defined = compress(self.metrics, is_defined)
        metric = next(filter(is_searchable, defined), METRICS["rmse"])
        name = result.labels[self.best][1]
        frame = self.front.run(self.calls.slices("Slices", name, self._search, metric))
        return of_scores.read_slices(frame[frame["predicted"].isin([name])], [metric])

    def _on_same_rows(self, metrics: list[Metric]) -> list[Metric]:
        """Add those that read extra columns, since a gap in one drops its row for all."""
        if not self.overall.result.by_model("n_dropped").any():
            return metrics
        return list(dict.fromkeys([*metrics, *filter(extra_names, self.metrics)]))

    def _level_for(self, tests: int) -> float:
        """Bonferroni's level, in the few digits that the page prints."""
        risk = float(f"{(1 - self.ci) / tests:.3g}")
        return round(1 - risk, 15)

    def _of_models(self, plan: Scores, models: Sequence[int]) -> Scored:
        """Leave the other models out of the work, unless their gaps would drop rows."""
        has_gaps = self.overall.result.by_model("n_dropped").any()
        if not has_gaps and not plan.keys.over:
            return Scored.of(self.front, replace(plan, columns=plan.columns.only(list(models))))
        scored = Scored.of(self.front, plan)
        return replace(scored, result=scored.result.only(models=models))


def usual_metrics(quantiles: Quantiles | None, has_baseline: bool) -> list[str | Metric]:
    if quantiles is None:
        return ["rmse", "mae", "bias", "r2", *(["r2_baseline"] if has_baseline else [])]
    coverages = central_coverages(quantiles)
    if len(coverages) > 2:  # a forecast hub has eleven
        coverages = list(dict.fromkeys(_nearest(coverages, level) for level in (0.5, 0.95)))
    of_points = ["mae", "bias"] if has_point_forecast(quantiles) else []
    return ["wis", *coverages, *of_points]


def _nearest(coverages: Sequence[Metric], level: float) -> Metric:
    return min(coverages, key=lambda coverage: abs(coverage.ideal - level))


def deciding(metrics: Sequence[Metric]) -> list[int]:
    """Give the positions of those that can decide: first those by which models can be tested."""
    ranked = [position for position, metric in enumerate(metrics) if is_ranked(metric)]
    if not ranked:
        raise ValueError(
            "metrics: a report needs one that measures the fit, and these only describe columns. "
            "Add one such as 'mae' or 'wape'."
        )
    return sorted(ranked, key=lambda position: not is_testable(metrics[position]))


def is_comparable(metric: Metric) -> bool:
    return _passes(check_comparable, metric)


def is_testable(metric: Metric) -> bool:
    """A ratio to the baseline cannot test one model against another."""
    return is_comparable(metric) and not metric.is_ratio


def is_searchable(metric: Metric) -> bool:
    """A search by bias finds slices in both directions, and not where a model does worst."""
    return _passes(partial(criterion_of, has_baseline=False), metric) and bool(metric.better)


def is_coverage(metric: Metric) -> bool:
    return metric.name.startswith("coverage_") and 0 < metric.ideal < 1


def shows_drift(metric: Metric) -> bool:
    return metric.name in ("bias", "relative_bias") or is_coverage(metric)


def _passes(check: Callable[[Metric], object], metric: Metric) -> bool:
    try:
        check(metric)
    except ValueError:
        return False
    return True
