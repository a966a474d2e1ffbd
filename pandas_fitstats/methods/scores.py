"""``summary`` and its kin: any metrics of each group, with their intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from pandas_fitstats.methods.tidy import arranged, check_wide_names, count_grids
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.limits import check_averaged_scores
from pandas_fitstats.request.metrics import MetricList, parse_metrics
from pandas_fitstats.request.options import Options, OptionSet, refuse_units_without_ci
from pandas_fitstats.request.quantiles import with_quantile_metrics
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.tally.batches import Batch, batches_of, one_batch
from pandas_fitstats.tally.evaluation import Grids, evaluate
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import Layout, by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally

if TYPE_CHECKING:
    from pandas_fitstats.inference.evidence import Evidence

T = TypeVar("T")


@dataclass(eq=False, repr=False, kw_only=True)
class Scores(PredictionPlan):
    average: str | None  # how the values of ``over`` count, if the call says
    wide: bool

    def check_cells(self, cells: float) -> None:
        if self.keys.over:
            check_averaged_scores(cells * len(self.columns) * len(self.metrics))
        else:
            self.check_size(cells)

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        if self.ci is not None:
            from pandas_fitstats.tally.repeats import refuse_repeated_observations

            refuse_repeated_observations(reader)
        return self.report_on(batches_of(reader, self))

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        return self.report_on(one_batch(cells, reader))

    def report_on(self, batches: Iterable[Batch]) -> pd.DataFrame:
        if self.keys.over:
            from pandas_fitstats.methods.over.summary import averages

            return averages(self, batches)
        if self.ci is None and not any(metric.needs_rows for metric in self.metrics):
            (batch,) = batches
            layout = lay_out(levels(batch.cells(), self, None), self)
            scores, counts = evaluate(layout.moments, self)
            return arranged(scores | counts, layout, self)

        layout, by_level = self.measure(batches, lambda evidence, *_: self._scores(evidence))
        scores = layout.in_order([by_pair(pairs) for pairs in by_level])
        return arranged(scores | count_grids(layout, self), layout, self)

    def measure(
        self, batches: Iterable[Batch], of_pair: Callable[[Evidence, int, int], T]
    ) -> tuple[Layout, list[list[T]]]:
        """Call ``of_pair(evidence, level's number, pair)``, and give its results by those two."""
        from pandas_fitstats.tally.evidence import evidence_of

        by_level: dict[int, Level] = {}
        moments: dict[tuple[int, int], Moments] = {}
        results: dict[tuple[int, int], T] = {}

        def measure_batch(batch: Batch) -> None:  # its cells are let go when it returns
            for number, level in enumerate(levels(batch.cells(), self, batch.reader)):
                by_level[number] = level._replace(units=[])
                of_pairs = evidence_of(level, self, batch.reader)
                for pair, evidence in zip(batch.positions, of_pairs, strict=True):
                    moments[number, pair] = evidence.groups
                    results[number, pair] = of_pair(evidence, number, pair)

        for batch in batches:
            measure_batch(batch)
        pairs = range(len(self.columns))
        for number, level in by_level.items():
            groups = replace(level.groups, moments=[moments[number, pair] for pair in pairs])
            by_level[number] = level._replace(groups=groups)
        layout = lay_out(list(by_level.values()), self)
        return layout, [[results[number, pair] for pair in pairs] for number in by_level]

    def _scores(self, evidence: Evidence) -> Grids:
        """Give the columns of one pair, each groups × metrics."""
        if self.ci is None:
            values = map(evidence.evaluate, self.metrics)
            return by_pair([{"value": value, "reason": reason} for value, reason in values])

        from pandas_fitstats.inference.scores import estimates

        # Windows are no sample of groups, and one must not depend on what follows it.
        borrow = self.keys.window is None
        columns = []
        for estimate in estimates(self.metrics, evidence, self.ci, borrow):
            scores = {"value": estimate.value, "reason": estimate.reason}
            columns.append(scores | estimate.interval(self.ci))
        return by_pair(columns)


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
