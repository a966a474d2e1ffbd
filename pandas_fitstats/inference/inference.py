"""Intervals for metrics, and paired tests against a baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.jackknife import MIN_UNITS, Spread, Units, jackknife
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED, first_reason
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.extras import require

MIN_EFFECTIVE_UNITS = 1.1  # below it, one unit has over 95% of the weight
ACCURACY = 1e-12
_NEAR_EDGE = 1e-6
_FARTHEST_Z = 38  # beyond it, a normal tail is below the smallest float

Columns = dict[str, np.ndarray]  # each is metrics × groups


@quiet
def intervals(
    metrics: Sequence[Metric],
    counting: Counting,
    groups: Moments,
    units: Units,
    level: float,
    test: bool = False,
) -> Columns:
    """Put an interval around each metric of each group. ``test`` adds the p-value of a true 0."""
    estimates, reasons = zip(
        *(metric.evaluate(groups, counting) for metric in metrics), strict=True
    )
    values = list(zip(metrics, estimates, strict=True))
    # A fit that is perfect, or nearly, gets its interval on the plain scale.
    plain = np.array([metric.scale.at_edge(value, 1e-9) for metric, value in values])
    centre = np.where(plain, estimates, [metric.scale.forward(x) for metric, x in values])

    def change(rest: Moments, group: np.ndarray) -> np.ndarray:
        moved = np.empty((len(metrics), len(group)))
        for i, metric in enumerate(metrics):
            value = metric.compute(rest, counting)
            scaled = metric.scale.forward(value)
            if (perfect := metric.scale.at_edge(value, ACCURACY)).any():
                scaled = np.where(perfect, np.nan, scaled)
            if plain[i].any():
                scaled = np.where(plain[i][group], value, scaled)
            moved[i] = scaled - centre[i][group]
        return moved

    spread = jackknife(groups, units, change)
    for i, (metric, value) in enumerate(values):
        error = spread.error[i]
        if metric.parts:
            curved = _curvature(metric, counting, groups, units, 1 - value, error)
            spread.error[i] = np.where(plain[i], error, np.hypot(error, curved))
        if metric.may_jump:
            error[error <= ACCURACY * abs(value)] = np.nan
    below, above = margins(spread, level)
    margin = np.maximum(below, above)
    margin[plain & (margin > _NEAR_EDGE)] = np.nan  # the fit is perfect only thanks to one unit
    bounds = np.array([centre - below, centre + above])
    for i, (metric, value) in enumerate(values):
        low, high = np.where(plain[i], bounds[:, i], metric.scale.back(bounds[:, i]))
        # Going there and back may round a bound past the value.
        bounds[:, i] = (
            np.clip(low, metric.scale.low, value),
            np.clip(high, value, metric.scale.high),
        )
    columns = with_reasons(bounds, margin, spread, np.array(reasons))
    if test:
        defined = columns["ci_reason"] == DEFINED
        columns["p_value"] = np.where(defined, leaning_test(centre, spread), np.nan)
    return columns


def _curvature(
    metric: Metric,
    counting: Counting,
    groups: Moments,
    units: Units,
    distance: np.ndarray,
    error: np.ndarray,
) -> np.ndarray:
    """Give the error that a distance takes from moves across it, which the jackknife misses."""

    def parts(m: Moments) -> np.ndarray:
        return np.array([counting.apply(part, m) for part in metric.parts])

    whole = parts(groups)
    errors = jackknife(groups, units, lambda rest, group: parts(rest) - whole[:, group]).error
    across = np.maximum((errors**2).sum(axis=0) - error**2, 0)
    return np.fmin(across / (distance * np.sqrt(2)), np.sqrt(across))


def of_baseline(m: Moments) -> Moments:
    """Give the moments by which the baseline is scored as a prediction."""
    return replace(m.baseline, baseline=m.baseline, syy_within=m.syy_within)


def beside_baseline(
    metric: Metric, counting: Counting, groups: Moments
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the metric's value, the baseline's, and a reason. Both are NaN if either is."""
    value, own = metric.evaluate(groups, counting)
    baseline, other = metric.evaluate(of_baseline(groups), counting)
    reason = first_reason(own, other)
    value[reason != DEFINED] = baseline[reason != DEFINED] = np.nan
    return value, baseline, reason


@quiet
def difference(
    metric: Metric,
    value: np.ndarray,
    reference: np.ndarray,
    reason: np.ndarray,
    spread: Spread,
    level: float,
) -> Columns:
    """Give the interval and the p-value of value − reference, whose spread is known."""
    diff = value - reference
    # A difference within the metrics' own accuracy is no evidence.
    size = np.maximum(np.maximum(abs(value), abs(reference)), metric.scale.high == 1)
    error = np.maximum(spread.error, ACCURACY * size * (diff != 0))
    if metric.may_jump:  # one unit more might have disagreed, even if none of these did
        error = np.where(spread.error <= ACCURACY * size, abs(diff) / spread.effective_units, error)
    margin, widest = error * t_quantile(spread.freedom, level), metric.scale.high - metric.scale.low
    bounds = np.clip([diff - margin, diff + margin], -widest, widest)
    interval = with_reasons(bounds, margin, spread, reason[None])
    p_value = t_test(diff, error, spread.freedom)
    p_value[interval["ci_reason"] != DEFINED] = np.nan
    return interval | {"p_value": p_value}


def adjusted(p_values: np.ndarray, method: str | None) -> np.ndarray:
    """Allow for the number of defined tests, by Holm's or Benjamini and Hochberg's method."""
    result = p_values.copy()
    if method is not None:
        order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
        rank, ascending = np.arange(len(order)), p_values[order]
        if method == "holm":
            steps = np.maximum.accumulate(ascending * (len(order) - rank))
        else:
            steps = np.minimum.accumulate((ascending * len(order) / (rank + 1))[::-1])[::-1]
        result[order] = np.minimum(steps, 1)
    return result


def margins(spread: Spread, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Give how far an interval reaches below and above, by Cornish and Fisher's expansion."""
    t, z = t_quantile(spread.freedom, level), z_quantile(level)
    return spread.error * _reach(t, z, -spread.skew), spread.error * _reach(t, z, spread.skew)


def _reach(t: np.ndarray, z: np.ndarray | float, skew: np.ndarray | float) -> np.ndarray:
    return t + skew * (2 * z * z + 1) / 6 + skew * skew * 5 * z * (4 * z * z - 1) / 72


@quiet
def leaning_test(estimate: np.ndarray, spread: Spread) -> np.ndarray:
    """Give the p-value of a true 0 that agrees with ``margins``: at 1 − p, they just reach it."""
    special = require("scipy.special", "stats")
    distance, skew = abs(estimate) / spread.error, -np.sign(estimate) * spread.skew
    log_t, step = np.zeros(distance.shape), 32.0
    while step > 1e-10:
        t = np.exp(log_t)
        z = np.minimum(-special.ndtri(special.stdtr(spread.freedom, -t)), _FARTHEST_Z)
        log_t += np.where(_reach(t, z, skew) <= distance, step, -step)
        step /= 2
    return t_test(np.exp(log_t), np.ones(1), spread.freedom)


def t_quantile(freedom: np.ndarray, level: float) -> np.ndarray:
    """Give the standard errors that a two-sided interval of this level reaches each way."""
    return np.asarray(-require("scipy.special", "stats").stdtrit(freedom, (1 - level) / 2))


def z_quantile(level: float) -> float:
    return float(-require("scipy.special", "stats").ndtri((1 - level) / 2))


@quiet
def t_test(estimate: np.ndarray, error: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Give the two-sided p-value for a true value of 0. An estimate of exactly 0 gives 1."""
    t = np.where(estimate == 0, 0, abs(estimate) / error)
    return np.asarray(2 * require("scipy.special", "stats").stdtr(freedom, -t))


def has_few_units(spread: Spread) -> np.ndarray:
    return (spread.units < MIN_UNITS) | (spread.effective_units < MIN_EFFECTIVE_UNITS)


def with_reasons(
    bounds: np.ndarray, margin: np.ndarray, spread: Spread, own: np.ndarray
) -> Columns:
    """Give the columns of intervals, from a low and a high bound and the values' own reasons."""
    return interval_columns(
        np.where(np.isfinite(margin), bounds, np.nan), has_few_units(spread), own
    )


def interval_columns(bounds: np.ndarray, few_units: np.ndarray, own: np.ndarray) -> Columns:
    """The same for intervals that are not the jackknife's. A bound that is NaN is unstable."""
    reason = np.where(np.isfinite(bounds).all(axis=0), DEFINED, CODE["unstable"])
    reason = np.where(few_units, CODE["too_few_units"], reason)
    reason = np.where(own == DEFINED, reason, own).astype(np.int8)
    low, high = np.where(reason == DEFINED, bounds, np.nan)
    return {"ci_low": low, "ci_high": high, "ci_reason": reason}
