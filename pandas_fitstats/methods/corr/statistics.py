"""Correlations between variables, and the textbook's intervals and tests for them."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.inference import inference, uncertainty
from pandas_fitstats.inference.inference import Columns, interval_columns, t_test, z_quantile
from pandas_fitstats.inference.jackknife import Units
from pandas_fitstats.methods.line.statistics import FLAT_X, FLAT_Y
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import narrow, quiet

_MEANS = Term("means", lambda rows: 1.0)  # how many means the rows were centred on


def free_rows(m: Moments, counting: Counting) -> np.ndarray:
    """Count the rows, less one for each mean beyond the first that they were centred on."""
    return narrow(counting.size(m) + 1.0 - m.terms.get(_MEANS, 1.0))


_UNDEFINED = (("too_few_rows", lambda m, c: free_rows(m, c) < 2), FLAT_Y, FLAT_X)
METHODS = {name: replace(METRICS[name], undefined=_UNDEFINED) for name in ("pearson", "spearman")}


def centred(units: Units) -> Units:
    """Move each unit's means to zero, so that merging leaves only the variation within units."""

    def take(index: np.ndarray) -> Moments:
        m = units.take(index)
        for name in ("actual_anchor", "actual_offset", "predicted_anchor", "predicted_offset"):
            setattr(m, name, np.zeros(m.n.shape))
        return replace(m, terms={_MEANS: (m.n > 0).astype(float)})

    return units._replace(take=take)


@quiet
def textbook(
    r: np.ndarray, reason: np.ndarray, rows: np.ndarray, of_ranks: bool, level: float
) -> Columns:
    """Give Fisher's interval and the p-value of Student's t, for so many free rows."""
    variance = 1 + r * r / 2 if of_ranks else 1  # Bonett and Wright's, since ranks vary more
    margin = z_quantile(level) * np.sqrt(variance / (rows - 3))
    low, high = (
        np.where(rows > 3, np.tanh(np.arctanh(r) + side * margin), side) for side in (-1, 1)
    )
    reason = np.where((reason == DEFINED) & (rows < 3), CODE["too_few_rows"], reason)
    bounds = np.array([np.minimum(low, r), np.maximum(high, r)])  # tanh may round past r
    p_value = t_test(r, np.sqrt((1 - r) * (1 + r) / (rows - 2)), rows - 2)
    interval = interval_columns(bounds, np.zeros(1, bool), reason)
    return interval | {"p_value": np.where(reason == DEFINED, p_value, np.nan)}


@quiet
def robust(
    metric: Metric, counting: Counting, groups: Moments, units: Units, level: float
) -> Columns:
    """Give the metric's own interval, and the p-value that agrees with it."""
    if metric.needs_rows:
        found = uncertainty.intervals([metric], counting, groups, units, level)
        r, spread = metric.compute(groups, counting), uncertainty.order_spread(metric, groups)
        p_value = t_test(np.arctanh(r), spread.error / (1 - r * r), spread.freedom)
        found["p_value"] = np.where(found["ci_reason"] == DEFINED, p_value, np.nan)
    else:
        found = inference.intervals([metric], counting, groups, units, level, test=True)
    return {name: values[0] for name, values in found.items()}
