"""The results that a report rests on, each from one call of another method."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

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
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.notes import CallFacts
from pandas_fitstats.display.plots.panels import Scored
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report.calls import CallKeys, Calls, TimeAxis, Times, code_of, times_in
from pandas_fitstats.display.tables import building, of_scores
from pandas_fitstats.inference.standings import badness, is_ranked
from pandas_fitstats.inputs.key_columns import encode_together, resolve
from pandas_fitstats.methods.breaks import TooFewTimesError
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.methods.slicing.findings import parse_search
from pandas_fitstats.methods.slicing.row_losses import criterion_of
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.support.checks import confidence_level, is_label

MOST_MARKED = 15  # groups that are looked for as worse than the rest
_MOST_GROUPS = 20  # that are shown
FEWEST_ROWS = 10  # of a group that is tested
_LEADERS = 4  # the models that a figure shows
_FEWEST_PERIODS, _MOST_PERIODS = 12, 100  # that a figure may have, by how many rows there are
_ROWS_PER_PERIOD = 20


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
        self._search = None if features is None else parse_search(features, depth=2, bins=5, top=10)
        for label in self.features:
            resolve(front.frame, label, "features")

        by = front.key_list(options["by"], "by")
        self.times_found = times_in(front, by) if on is None else []
        self.times = None if on is None else Times(front, key=on)
        if len(self.times_found) == 1:
            self.times = self.times_found[0]
        if self.times and options["cluster"] is None and options["over"] is None:
            given["cluster"] = self.times.units()
            if self.times.are_numbers and options["serial"] is None:
                given["serial"] = True

        if metrics is None:
            metrics = usual_metrics(self.quantiles, options["baseline"] is not None)
        plan = plan_scores(front, actual, predicted, metrics, given, option_sets.REPORT)
        if len(plan.columns.competitors()) > 1:
            raise ValueError("report takes one actual. Make a report for each, or use table.")
        self.metrics, self.deciding = list(plan.metrics), deciding(plan.metrics)
        if (by or self.times or self.features) and not any(map(is_loss, self.metrics)):
            self.metrics.append(METRICS["rmse" if self.has_point_forecast else "wis"])
        code = code_of(given.get("by", by))  # a groupby has its own
        self._groups = CallKeys(plan.keys.by, code, "df", plan.keys.dropna, plan.keys.sort)
        self.calls = Calls(front, actual, predicted, given)

    @cached_property
    def lead(self) -> int:
        """The position of the metric that ranks the models."""
        return self._first_defined(self.deciding)

    @cached_property
    def loss(self) -> int:
        """The position of the metric that judges groups, slices and breaks.

        R² and its kin would not do, since they are lower within a group by nature.
        """
        return self._first_defined([at for at, one in enumerate(self.metrics) if is_loss(one)])

    def _first_defined(self, metrics: list[int]) -> int:
        """A metric that no model has gives way to the next."""
        is_defined = ~np.isnan(self.overall.result.values[0]).all(axis=0)
        return next((position for position in metrics if is_defined[position]), metrics[0])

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

    @property
    def baseline_is_a_model(self) -> bool:
        columns = self.overall.plan.columns
        assert columns.baseline is not None, "The report has one."
        given = columns.baseline.column.given
        if columns.baseline.column.is_label:
            return any(model.name == given for model in columns.predictions)
        return any(model.column.given is given for model in columns.predictions)

    @cached_property
    def board(self) -> Scored:
        """The models, and then any baseline that can be scored as they are."""
        plan = self.overall.plan
        if plan.columns.baseline is None or self.baseline_is_a_model or self.quantiles is not None:
            return self.overall
        scored = Scored.of(self.front, self.calls.with_baseline("With the baseline", plan))
        if plan.columns.baseline.column.is_label:
            actual, name = scored.result.labels[-1]
            scored.result.labels[-1] = actual, f"{name} (baseline)"
        return scored

    @cached_property
    def against_baseline(self) -> Result | None:
        """A baseline may have no quantiles, so it is judged by a metric of points."""
        baseline = self.overall.plan.columns.baseline
        if baseline is None:
            return None
        is_a_model = self.baseline_is_a_model
        if is_a_model and len(self.overall.result.models) == 1:
            return None
        testable = [
            metric
            for metric in [self.metric, *self.metrics, METRICS["rmse"]]
            if is_comparable(metric) and (is_a_model or not quantiles_read(metric))
        ]
        plan = self.calls.compare("Baseline", testable[0])
        tests = Scored.of(self.front, plan).result
        ranked = [self.overall.result.models[model] for model in self.ranked_models]
        itself = as_text(baseline.name) if is_a_model else None
        return tests.only(models=[tests.models.index(name) for name in ranked if name != itself])

    @property
    def baseline_leads(self) -> bool:
        if (tests := self.against_baseline) is None:
            return False
        of_models, of_baseline = (
            badness(tests.grid(column), tests.metrics[0]) for column in ("value", "baseline_value")
        )
        return bool((of_baseline < of_models).any() and not (of_baseline >= of_models).any())

    @cached_property
    def bias(self) -> Result | None:
        return self._at_once("Bias", [METRICS["bias"]] if self.has_point_forecast else [])

    @cached_property
    def coverages(self) -> Result | None:
        return self._at_once("Coverage", list(filter(is_coverage, self.metrics)))

    def _at_once(self, purpose: str, metrics: list[Metric]) -> Result | None:
        """Give intervals that hold for all these metrics and all models together."""
        if not metrics:
            return None
        risk = (1 - self.ci) / (len(metrics) * len(self.overall.result.models))  # Bonferroni's
        level = round(1 - float(f"{risk:.3g}"), 15)  # in the few digits that the page prints
        plan = self.calls.summary(purpose, self._on_same_rows(metrics), ci=level)
        return Scored.of(self.front, plan).result.only(metrics=range(len(metrics)))

    @cached_property
    def groups(self) -> Scored | None:
        """The leaders in each group, best first."""
        if not self._groups.keys:
            return None
        return self._of_leaders(self.calls.summary("Groups", self.metrics, self._groups))

    @cached_property
    def worse_groups(self) -> np.ndarray | None:
        """Mark the groups in which ``slices`` finds the best model worse than in the other rows."""
        if not (self.groups and self.groups.result.keys.count > 1 and self._can_be_searched):
            return None
        frame = self.front.data(self.groups.plan).copy(deep=False)
        frame.columns = frame.columns.to_flat_index()
        feature = "group"
        while feature in [*frame.columns, *frame.index.names]:
            feature += "_"
        frame[feature] = _group_numbers(self.groups.plan, frame)

        keys = self._groups
        grouped = f"df.groupby({keys.code}, dropna={keys.dropna}, sort={keys.sort}, observed=True)"
        plan = self.calls.slices(
            "Worse groups",
            self.overall.result.labels[self.best][1],
            parse_search(feature, depth=1, bins=5, top=MOST_MARKED),
            self.metrics[self.loss],
            f"df.assign({feature}={grouped}.ngroup().astype('category'))",
            min_n=max(self.groups.plan.counting.min_n, FEWEST_ROWS),
        )
        if self.front.has_models:
            plan = replace(plan, columns=plan.columns.only([self.best]))
        found = plan.answer(frame)

        result = self.groups.result
        groups = pd.DataFrame(index=np.flatnonzero(result.rows_read()))
        groups[feature] = range(len(groups))
        is_worse = np.zeros(result.keys.count, bool)
        for query in found["slice"][found["verdict"] == "worse"]:
            is_worse[groups.query(query).index] = True
        return is_worse & ~np.isnan(result.values[:, 0, self.loss])

    @cached_property
    def groups_shown(self) -> np.ndarray:
        """Order the groups by the best model's loss, with undefined ones last.

        Of many, keep the worst, the marked ones, and then the worst that are not tiny.
        """
        assert self.groups is not None, "The report has groups."
        result = self.groups.result
        loss = badness(result.values[:, 0, self.loss], self.metrics[self.loss])
        order = np.argsort(-loss, kind="stable")
        is_named = np.arange(len(order)) == 0
        if self.worse_groups is not None:
            is_named |= self.worse_groups[order]
        is_tiny = result.by_model("n")[order, 0] < FEWEST_ROWS
        return order[np.sort(np.lexsort([is_tiny, ~is_named])[:_MOST_GROUPS])]

    @cached_property
    def breaks(self) -> dict[str, Result]:
        """The likeliest "Break" in the loss, and that in the share of "Missing" predictions."""
        if self.times is None or not self.rows:
            return {}
        on, results = self.times.units(), {}
        search = self.calls.break_search("Break", on, self.metrics[self.loss], self._groups)
        frame, searches = self.front.data(search), {"Break": search}
        may_have_gaps = self.has_point_forecast and self._drops_rows
        if may_have_gaps and (gaps := self.calls.gap_search("Missing", on, search, self._groups)):
            searches["Missing"] = gaps
        for topic, search in searches.items():
            with suppress(TooFewTimesError):
                results[topic] = CallFacts(search.change).read(search.answer(frame), value="after")
        return results

    @cached_property
    def periods(self) -> TimeAxis | None:
        most = int(np.clip(self.rows // _ROWS_PER_PERIOD, _FEWEST_PERIODS, _MOST_PERIODS))
        return None if self.times is None else self.times.periods(most)

    @cached_property
    def over_time(self) -> Scored | None:
        if self.periods is None:
            return None
        shown = [self.metrics[self.loss], *filter(shows_drift, self.metrics)][:2]
        metrics = self._on_same_rows(shown)
        plan = self.calls.summary("Over time", metrics, self.periods.grouping, ci=None)
        scored = self._of_leaders(plan)
        result = scored.result.only(metrics=range(len(shown)))
        result.keys = replace(result.keys, names=[self.periods.name])
        return replace(scored, result=result)

    @property
    def features(self) -> list[Hashable]:
        return self._search.features if self._search else []

    @cached_property
    def slices(self) -> Result | None:
        """Those that are clearly worse, or else the likeliest one."""
        if self._search is None or not self._can_be_searched:
            return None
        name, metric = self.overall.result.labels[self.best][1], self.metrics[self.loss]
        frame = self.front.run(self.calls.slices("Slices", name, self._search, metric))
        frame = frame[frame["predicted"].isin([name])]
        clear = frame[frame["verdict"] == "worse"]
        return of_scores.read_slices(clear if len(clear) else frame[:1], [metric])

    @property
    def _can_be_searched(self) -> bool:
        """``slices`` raises where the loss is undefined."""
        result, at = self.overall.result, (0, self.best, self.loss)
        has_undefined_parts = "n_undefined" in result and result.grid("n_undefined")[at] > 0
        return not (np.isnan(result.values[at]) or has_undefined_parts)

    @property
    def _drops_rows(self) -> bool:
        return bool(self.overall.result.by_model("n_dropped").any())

    def _on_same_rows(self, metrics: list[Metric]) -> list[Metric]:
        """Add those that read extra columns, since a gap in one drops its row for all."""
        others = filter(extra_names, self.metrics if self._drops_rows else [])
        return list(dict.fromkeys([*metrics, *others]))

    def _of_leaders(self, plan: Scores) -> Scored:
        """Leave the other models out of the work, unless their gaps would drop rows."""
        if not self._drops_rows and not plan.keys.over:
            return Scored.of(self.front, replace(plan, columns=plan.columns.only(self.leaders)))
        scored = Scored.of(self.front, plan)
        return replace(scored, result=scored.result.only(models=self.leaders))


def _group_numbers(plan: PredictionPlan, frame: pd.DataFrame) -> ExtensionArray:
    """Number each row's group as ``groupby`` does, and so as the result lists those with rows."""
    keys = [resolve(frame, key, "by")._replace(sort=plan.keys.sort) for key in plan.keys.by]
    encoding = encode_together([key.encode() for key in keys], one_missing=plan.keys.dropna)
    codes = encoding.codes.array()
    is_kept = codes != encoding.missing
    numbers = np.full(len(frame), -1)
    numbers[is_kept], distinct = pd.factorize(codes[is_kept], sort=plan.keys.sort)
    return pd.Categorical.from_codes(numbers, pd.RangeIndex(len(distinct)))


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


def is_loss(metric: Metric) -> bool:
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
