"""Each metric's interval and test, by the method that is sound for it."""

from collections.abc import Callable, Sequence

import numpy as np

from pandas_fitstats.inference import inference
from pandas_fitstats.inference.inference import Columns
from pandas_fitstats.inference.jackknife import Spread, Units, spread_of
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.scales import CORRELATION
from pandas_fitstats.stats.wide import narrow, quiet


@quiet
def intervals(
    metrics: Sequence[Metric], counting: Counting, groups: Moments, units: Units, level: float
) -> Columns:
    together = [metric for metric in metrics if metric.interval == "jackknife"]
    joint = inference.intervals(together, counting, groups, units, level) if together else {}
    if len(together) == len(metrics):
        return joint
    rows = iter(range(len(together)))
    found = []
    for metric in metrics:
        if metric.interval == "jackknife":
            row = next(rows)
            found.append({name: values[row] for name, values in joint.items()})
        else:
            found.append(_interval(metric, counting, groups, units, level))
    return {name: np.array([columns[name] for columns in found]) for name in found[0]}


def _interval(
    metric: Metric, counting: Counting, groups: Moments, units: Units, level: float
) -> Columns:
    value, reason = metric.evaluate(groups, counting)
    if metric.interval is None:
        reason[reason == DEFINED] = CODE["no_interval"]
        return inference.interval_columns(
            np.array([value, value]), np.zeros(len(value), bool), reason
        )
    if metric.interval == "share":
        spread = _spread_of_share(lambda m: metric.compute(m, counting), groups, units)
        bounds = _wilson(value, spread, level)
    else:
        spread = order_spread(metric, groups)
        t = inference.t_quantile(spread.freedom[0], level)
        below, above = (t * narrow(groups.ordered[metric.name, x]) for x in ("below", "above"))
        bounds = np.array([np.maximum(value - below, 0), value + above])
        if metric.scale.low == CORRELATION.low:  # on Fisher's scale, which fails at ±1
            margin = np.where(metric.scale.at_edge(value, 1e-12), np.nan, above / (1 - value**2))
            bounds = np.tanh(np.arctanh(value) + np.array([-margin, margin]))
    bounds = np.array([np.minimum(bounds[0], value), np.maximum(bounds[1], value)])
    return inference.interval_columns(bounds, inference.has_few_units(spread), reason)


@quiet
def comparison(
    metric: Metric, counting: Counting, groups: Moments, units: Units, level: float
) -> Columns:
    """Test the difference from the baseline, leaving each unit out of both at once."""

    def excess(m: Moments) -> np.ndarray:
        return metric.compute(m, counting) - metric.compute(inference.of_baseline(m), counting)

    value, reference, reason = inference.beside_baseline(metric, counting, groups)
    if metric.interval == "jackknife":
        spread = spread_of(excess, groups, units)
    elif metric.interval == "share":
        spread = with_one_unit_more(_spread_of_share(excess, groups, units))
    else:
        ours, theirs = order_spread(metric, groups), order_spread(metric, groups.baseline)
        error, freedom = (groups.ordered[metric.name, f"paired_{x}"] for x in ("error", "freedom"))
        known = np.isfinite(ours.error + theirs.error)
        spread = ours._replace(
            units=np.minimum(ours.units, theirs.units),
            error=np.where(known, narrow(error), np.nan),
            freedom=narrow(freedom)[None],
        )
    scores = {"value": value, "baseline_value": reference, "diff": value - reference}
    test = inference.difference(metric, value, reference, reason, spread, level)
    return {name: x[None] for name, x in (scores | {"reason": reason}).items()} | test


def order_spread(metric: Metric, groups: Moments) -> Spread:
    """Give the spread of a rank or quantile metric. Its error is NaN where it would be zero."""
    units, effective, below, above, freedom = (
        narrow(groups.ordered[metric.name, part])
        for part in ("units", "effective_units", "below", "above", "freedom")
    )
    error = np.maximum(below, above)
    perfect = metric.scale.at_edge(narrow(groups.ordered[metric.name, "value"]), 1e-12)
    unknown = (error == 0) | (perfect & (metric.scale.high == 1))
    return Spread(units, effective, np.where(unknown, np.nan, error)[None], freedom[None])


def with_one_unit_more(spread: Spread) -> Spread:
    """For a difference of shares: one unit more might have disagreed, even if none of these did."""
    return spread._replace(error=np.hypot(spread.error, 1 / spread.effective_units))


def _spread_of_share(
    share: Callable[[Moments], np.ndarray], groups: Moments, units: Units
) -> Spread:
    spread = spread_of(share, groups, units)
    return spread._replace(freedom=np.maximum(spread.effective_units - 1, 1)[None])


def _wilson(share: np.ndarray, spread: Spread, level: float) -> np.ndarray:
    """Give Wilson's bounds, for as many independent rows as would have the same error."""
    size = share * (1 - share) / spread.error[0] ** 2
    size = np.where(np.isfinite(size) & (size > 0), size, spread.effective_units)
    size = np.where(np.minimum(share, 1 - share) < 1e-12, spread.effective_units, size)
    pull = inference.t_quantile(spread.freedom[0], level) ** 2 / size
    margin = np.sqrt(pull * share * (1 - share) + pull * pull / 4)
    return np.clip((share + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1)
