"""Metrics that have a parameter. They go into ``metrics=`` and ``metric=`` beside names.

A result calls one "pinball_0.9" or the like, unless you make it with a ``name=`` of your own.

Examples
--------
>>> from pandas_fitstats import metrics
>>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13]})
>>> df.fit.summary("y", "p", metrics=["mae", metrics.pinball(0.9)])[["metric", "value"]]
        metric  value
0          mae   2.50
1  pinball_0.9   1.05
"""

from pandas_fitstats.metrics.losses import error_quantile, hit_rate, huber, mase, rmsse, tweedie
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.quantiles import (
    coverage,
    interval_score,
    interval_width,
    pinball,
    share_below,
)
from pandas_fitstats.metrics.user_loss import mean_loss

__all__ = [
    "Metric",
    "coverage",
    "error_quantile",
    "hit_rate",
    "huber",
    "interval_score",
    "interval_width",
    "mase",
    "mean_loss",
    "pinball",
    "rmsse",
    "share_below",
    "tweedie",
]


def __dir__() -> list[str]:
    return __all__
