"""``summary`` and its kin: any metrics of each group, with their intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pandas_fitstats.methods.tidy import arranged, check_wide_names
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.limits import check_averaged_scores
from pandas_fitstats.request.metrics import MetricList, parse_metrics
from pandas_fitstats.request.options import Options, OptionSet, refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.request.window import Window
from pandas_fitstats.tally.evaluation import Grids, evaluate
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally

if TYPE_CHECKING:
    from pandas_fitstats.inference.inference import Columns
    from pandas_fitstats.inference.jackknife import Units
    from pandas_fitstats.stats.moments import Moments


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(PredictionPlan):
    average: str | None  # how the values of ``over`` count, if the call says
    wide: bool

    def check_cells(self, cells: float) -> None:
        if self.keys.over:
            check_averaged_scores(cells * len(self.columns) * len(self.metrics))
        else:
            self.check_size(cells)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        if self.keys.over:
            from pandas_fitstats.methods.over import averaged

            return averaged(self, cells, reader)

        all_levels = levels(cells, self, reader)
        layout = lay_out(all_levels, self)
        scores, counts = evaluate(layout.moments, self)
        if self.ci is not None:
            scores |= layout.in_order([self._of_level(level, self.ci) for level in all_levels])
        return arranged(self.judged(scores) | counts, layout, self)

    def _of_level(self, level: Level, ci: float) -> Grids:
        pairs = zip(level.groups.moments, level.units, strict=True)
        inferred = [self.infer(groups, units, ci) for groups, units in pairs]
        return by_pair([{name: values.T for name, values in pair.items()} for pair in inferred])

    def infer(self, groups: Moments, units: Units, ci: float) -> Columns:
        from pandas_fitstats.inference import uncertainty

        return uncertainty.intervals(self.metrics, self.counting, groups, units, ci)

    def judged(self, scores: Grids) -> Grids:
        return scores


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
    refuse_over_with_cluster(options)
    chosen = parse_metrics(_usual_metrics(options, window) if metrics is None else metrics, options)
    if options["wide"]:
        check_wide_names(chosen)
    return Scores(
        columns=front.predictions(actual, predicted, options, chosen),
        keys=front.keys(options, window=window),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=chosen,
        average=options["average"],
        wide=options["wide"],
    )


def _usual_metrics(options: Options, window: Window | None) -> list[str]:
    metrics = ["r2", "pearson", "rmse"]
    if options["baseline"] is not None:
        metrics.append("r2_baseline")
    if options["totals"] and not window:
        metrics.append("r2_within")
    return metrics


def refuse_over_with_cluster(options: Options) -> None:
    if options["over"] is not None and options["cluster"] is not None:
        raise ValueError(
            "over and cluster cannot be combined: the values of over are already the units of "
            "intervals and tests. Leave one of them out."
        )
