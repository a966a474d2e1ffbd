"""``compare``: whether a prediction is really better or worse than the baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_fitstats.inference import inference, uncertainty
from pandas_fitstats.inference.jackknife import Units
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.methods.scores import Scores, refuse_over_with_cluster
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import confidence_level
from pandas_fitstats.request.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.plan import Plan, counting_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Scores):
    adjust: str | None

    @property
    def is_paired(self) -> bool:
        return True

    def infer(self, groups: Moments, units: Units, ci: float) -> inference.Columns:
        return uncertainty.comparison(self.metrics[0], self.counting, groups, units, ci)

    def judged(self, scores: Grids) -> Grids:
        return with_verdicts(scores, self, self.adjust)


def plan_comparison(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Comparison:
    options = front.options(given, option_sets.COMPARE)
    refuse_over_with_cluster(options)
    chosen, keys = parse_metric(metric, options), front.keys(options)
    if not (keys.over and chosen.better):  # a t test suits any such metric
        check_comparable(chosen)
    if options["baseline"] is None:
        raise ValueError("compare needs baseline=, a column of reference predictions.")
    return Comparison(
        columns=front.challengers(front.predictions(actual, predicted, options, [chosen])),
        keys=keys,
        counting=counting_of(options),
        ci=confidence_level("ci", options["ci"]),
        metrics=[chosen],
        average=options["average"],
        wide=False,
        adjust=options["adjust"],
    )


def with_verdicts(scores: Grids, plan: Plan, adjust: str | None) -> Grids:
    p_value = scores["p_value"]
    p_adjusted = inference.adjusted(p_value.ravel(), adjust).reshape(p_value.shape)
    worse = scores["diff"] * plan.metrics[0].better < 0
    verdict = np.where(p_adjusted < 1 - (plan.ci or 0), worse, VERDICTS.index("inconclusive"))
    leading = {name: scores[name] for name in ("value", "baseline_value", "diff")}
    return leading | scores | {"p_adjusted": p_adjusted, "verdict": verdict}
