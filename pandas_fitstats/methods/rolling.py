"""``rolling``: the scores of the last few periods."""

from collections.abc import Mapping
from typing import Any

from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.metrics import MetricList, why_rows_are_needed
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.request.window import Window
from pandas_fitstats.tally.front import Front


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
