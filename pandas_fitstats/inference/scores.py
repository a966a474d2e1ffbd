"""Metrics estimated in each group, each by the method that it holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pandas_fitstats.inference.borrowing import borrowed
from pandas_fitstats.inference.estimate import Estimate
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.moment_scores import JackknifeScore, Score, ShareScore
from pandas_fitstats.inference.order_scores import AreaScore, InfluenceScore, QuantileScore
from pandas_fitstats.inference.units import spreads_of
from pandas_fitstats.metrics.metric import DeLong, Influence, Jackknife, Metric, Share, Woodruff
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.wide import quiet

_METHODS: dict[type, type[Score]] = {
    Jackknife: JackknifeScore,
    Share: ShareScore,
    Influence: InfluenceScore,
    Woodruff: QuantileScore,
    DeLong: AreaScore,
    type(None): Score,
}


@quiet
def score_of(metric: Metric, evidence: Evidence, level: float) -> Score:
    return _METHODS[type(metric.spread)](metric, evidence, level)


@quiet
def estimates(
    metrics: Sequence[Metric], evidence: Evidence, level: float, borrow: bool = True
) -> list[Estimate]:
    """Estimate several metrics, leaving each unit out once for all of them."""
    scores = [score_of(metric, evidence, level) for metric in metrics]
    statistics = [moved for score in scores for moved in score.statistics()]
    spreads = iter(spreads_of(statistics, *evidence.sampled()) if statistics else [])
    results = [score.estimate(list(islice(spreads, len(score.statistics())))) for score in scores]
    return [with_borrowed(estimate) for estimate in results] if borrow else results


def with_borrowed(estimate: Estimate) -> Estimate:
    """Let the groups of one level borrow from each other, if the scale has no unit."""
    if estimate.scale.slope is None:
        return estimate
    ordinary = (estimate.reason == DEFINED) & ~np.asarray(estimate.perfect)
    return replace(estimate, competitor=borrowed(estimate.spread, ordinary))
