"""``summary``, ``rolling`` and their kin: any metrics of each group, with their intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.arguments.limits import check_averaged_scores
from pandas_fitstats.arguments.metrics import MetricList, parse_metrics, why_rows_are_needed
from pandas_fitstats.arguments.options import Options, OptionSet, refuse_units_without_ci
from pandas_fitstats.arguments.quantile_levels import with_quantile_metrics
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.pipeline.cells import Level
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.pipeline.result import (
    Grids,
    LabelColumn,
    Layout,
    build_result,
    by_pair,
    counts_of,
    described,
    evaluate,
    lay_out,
    pair_labels,
)

if TYPE_CHECKING:
    from pandas_fitstats.inference.jackknife import Design
    from pandas_fitstats.inference.units import Evidence

T = TypeVar("T")


@dataclass(eq=False, repr=False, kw_only=True)
class Scores(PredictionPlan):
    average: str | None  # how the values of ``over`` count, if the call says
    wide: bool

    takes_batches = True

    def check_cells(self, cells: float) -> None:
        if self.keys.over:
            check_averaged_scores(cells * len(self.columns) * len(self.metrics))
        else:
            self.check_size(cells)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        if self.keys.over:
            from pandas_fitstats.methods.over import averages

            layout, scores = averages(self, self.average, batches)
            return arranged(scores | count_grids(layout, self), layout, self)
        if self.ci is None and not any(metric.needs_rows for metric in self.metrics):
            (batch,) = batches
            layout = lay_out(levels(batch.cells, self, None), self)
            scores, counts = evaluate(layout.moments, self)
            return arranged(scores | counts, layout, self)

        layout, by_level = self.measure(batches, lambda evidence, *_: self._scores(evidence))
        scores = layout.in_order([by_pair(pairs) for pairs in by_level])
        return arranged(scores | count_grids(layout, self), layout, self)

    def measure(
        self, batches: Iterable[Batch], of_pair: Callable[[Evidence, int, int], T]
    ) -> tuple[Layout, list[list[T]]]:
        """Call ``of_pair(evidence, level's number, pair)``, and give its results by those two."""
        from pandas_fitstats.pipeline.evidence import evidence_of

        by_level: dict[int, Level] = {}
        designs: list[Design] = []
        moments: dict[tuple[int, int], Moments] = {}
        results: dict[tuple[int, int], T] = {}

        def measure_batch(batch: Batch) -> None:
            for number, level in enumerate(levels(batch.cells, self, batch.reader)):
                by_level[number] = level._replace(units=[])
                designs[:] = [units.design for units in level.units[:1]]
                of_pairs = evidence_of(level, self, batch.reader)
                for pair, evidence in zip(batch.positions, of_pairs, strict=True):
                    moments[number, pair] = evidence.groups
                    results[number, pair] = of_pair(evidence, number, pair)

        for batch in batches:
            measure_batch(batch)
            del batch  # before the next is summed
        pairs = range(len(self.columns))
        for number, level in by_level.items():
            groups = replace(level.groups, moments=[moments[number, pair] for pair in pairs])
            by_level[number] = level._replace(groups=groups)
        layout = lay_out(list(by_level.values()), self)
        layout.design = next(iter(designs), None)
        return layout, [[results[number, pair] for pair in pairs] for number in by_level]

    def _scores(self, evidence: Evidence) -> Grids:
        """Give the columns of one pair, each groups × metrics."""
        if self.ci is None:
            values = map(evidence.evaluate, self.metrics)
            return by_pair([{"value": value, "reason": reason} for value, reason in values])

        from pandas_fitstats.inference.scores import estimates

        columns = []
        for estimate in estimates(self.metrics, evidence, self.ci):
            scores = {"value": estimate.value, "reason": estimate.reason}
            n_units = evidence.design.n_units(estimate.standard_error)
            columns.append(scores | estimate.interval(self.ci) | n_units)
        return by_pair(columns)

    def method(self, layout: Layout) -> str | None:
        """Say in a sentence how the intervals were made."""
        if self.ci is None or layout.design is None:
            return None
        from pandas_fitstats.inference.estimate import percent
        from pandas_fitstats.inference.scores import method_names

        names = "Student's t of the mean score" if self.keys.over else method_names(self.metrics)
        return f"{percent(self.ci)} intervals by {names} {layout.design.phrase}."


def r2_metric(given: Mapping[str, Any]) -> str:
    """Name the metric that R² means in a call."""
    return "r2" if given.get("baseline") is None else "r2_baseline"


def plan_scores(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metrics: MetricList | None,
    given: Mapping[str, Any],
    taken: OptionSet = option_sets.SUMMARY,
    window: Window | None = None,
) -> Scores:
    """Check a call. ``metrics=None`` stands for those of a summary."""
    options = front.options(given, taken)
    refuse_units_without_ci(options)
    chosen = parse_metrics(_usual_metrics(options, window) if metrics is None else metrics, options)
    if options["wide"]:
        check_wide_names(chosen)
    return Scores(
        columns=front.predictions(actual, predicted, options, chosen, scores_baseline=False),
        keys=front.keys(options, window=window),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=chosen,
        average=options["average"],
        wide=options["wide"],
    )


def _usual_metrics(options: Options, window: Window | None) -> MetricList:
    metrics = ["r2", "pearson", "rmse"]
    if options["baseline"] is not None:
        metrics.append("r2_baseline")
    if options["totals"] and not window:
        metrics.append("r2_within")
    return with_quantile_metrics(metrics, options["quantiles"])


def plan_rolling(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metrics: MetricList | None,
    window: Window,
    given: Mapping[str, Any],
) -> Scores:
    plan = plan_scores(front, actual, predicted, metrics, given, option_sets.ROLLING, window)
    if why := why_rows_are_needed(plan.metrics, "rolling"):
        raise ValueError(why)
    if plan.keys.totals and plan.reads("within"):
        raise ValueError("rolling has no 'r2_within' for totals. Use summary(totals=True) for it.")
    return plan


def arranged(grids: Grids, layout: Layout, plan: Scores) -> pd.DataFrame:
    """Put the keys and labels before the scores, with the metrics down or across."""
    columns, names = plan.columns, [metric.name for metric in plan.metrics]
    if plan.wide:
        result = build_result(layout, pair_labels(columns) | _across(grids, names), len(columns))
    else:
        labels = pair_labels(columns, each=len(names)) | {"metric": LabelColumn.of(names)}
        result = build_result(layout, labels | grids, len(columns) * len(names))
    return described(result, plan, plan.method(layout))


def count_grids(layout: Layout, plan: Scores) -> Grids:
    """Give the counts that end a result, which all metrics share."""
    counts = by_pair([counts_of(groups, plan) for groups in layout.moments])
    return {name: grid[..., None].repeat(len(plan.metrics), -1) for name, grid in counts.items()}


def check_wide_names(metrics: Sequence[Metric]) -> None:
    names = [metric.name for metric in metrics]
    taken = {"level", "actual", "predicted", "verdict", *_SHARED}
    taken |= {name + suffix for name in names for suffix in ("_low", "_high")}
    for name in names:
        if name in taken:
            raise ValueError(
                f"With wide=True, the metric {name!r} would take the name of another column. "
                "Give it another name=."
            )


def _across(grids: Grids, metrics: list[str]) -> Grids:
    """Give each metric its own columns, and keep one of each reason and count."""
    columns = {}
    for position, metric in enumerate(metrics):
        for name, suffix in _SUFFIXES.items():
            if name in grids:
                columns[metric + suffix] = grids[name][..., position]
    for name, one_for_all in _SHARED.items():
        if name in grids:
            columns[name] = one_for_all(grids[name])
    return columns


def _first_reason(reasons: np.ndarray) -> np.ndarray:
    first = (reasons != DEFINED).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(reasons, first, axis=-1)


_SUFFIXES = {"value": "", "ci_low": "_low", "ci_high": "_high"}
_SHARED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "reason": _first_reason,
    "ci_reason": _first_reason,
    **dict.fromkeys(["n_groups", "n_units"], lambda counts: counts.min(axis=-1)),
    "n_undefined": lambda counts: counts.max(axis=-1),
    **dict.fromkeys(["n", "n_dropped", "weight_sum", "n_eff"], lambda counts: counts[..., 0]),
}
