"""Every metric straight from its definition, in exact fractions, and checks against that."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd

from pandas_fitstats import metrics as made
from pandas_fitstats.metrics.table import METRICS
from tests.exact import Exact, log, power, sqrt

N_PARAMS = 2
WIDEST_RANK_WEIGHTS = 10**300  # as docs/metrics.md states


def _relative(formula):
    return formula, formula


def _unitless(formula):
    return formula, lambda s: max(1, abs(formula(s)))


def _loss(formula):
    return formula, lambda s: max(1, s.sse / s.syy)


def _over_mean(formula, scale, columns="y"):
    """A mean is good to 1e-14 of the standard deviation, which a quotient magnifies."""

    def checked(s):
        return "zero_mean" if max(map(s.noise, columns)) > 10**9 else formula(s)

    return checked, lambda s: scale(s) * (1 + sum(map(s.noise, columns)) / 100)


def _mean_of(loss, outside=None, reason=None, then=Fraction):
    return _relative(lambda s: reason if outside and s.any(outside) else then(s.mean(loss)))


def _r(s):
    return s.syp / sqrt(s.syy * s.spp)


def _kge(s, by_variation):
    beta = s.p / s.y
    alpha = sqrt(s.spp / s.syy) / (beta if by_variation else 1)
    return 1 - sqrt((_r(s) - 1) ** 2 + (alpha - 1) ** 2 + (beta - 1) ** 2)


def _tweedie(rho):
    def deviance(y, p):
        if y == p:
            return 0
        if rho == 1:
            return 2 * ((y * log(y / p) if y else 0) - y + p)
        if rho == 2:
            return 2 * (log(p / y) + y / p - 1)
        of_y = power(max(y, Fraction(0)), 2 - rho) / (1 - rho) / (2 - rho)
        return 2 * (of_y - y * power(p, 1 - rho) / (1 - rho) + power(p, 2 - rho) / (2 - rho))

    def outside(y, p):
        return p <= 0 or (rho >= 1 and y < 0) or (rho >= 2 and y == 0)

    return 1, "", *_mean_of(deviance, outside, "out_of_domain")


def _huber(y, p):
    return (p - y) ** 2 / 2 if abs(p - y) <= 2 else 2 * (abs(p - y) - 1)


def _wape(s):
    return s.sae / s.w / s.mean(lambda y, p: abs(y)) if s.any(lambda y, p: y) else "zero_actual"


def _accuracy(s):
    return wape if isinstance(wape := _wape(s), str) else 1 - wape


def _is_within_a_sixteenth(y, p):
    """The error and its ratio to the actual are rounded, as docs/metrics.md states."""
    return p == y or (y != 0 and abs(p - y) / abs(y) <= Fraction(1, 16) + Fraction(1, 2**57))


def _ccc(s):
    divisor = s.syy + s.spp + s.w * (s.p - s.y) ** 2
    return 2 * s.syp / divisor if divisor else "constant_actual"


def _no_probability(y, p):
    return not (0 <= y <= 1 and 0 <= p <= 1)


def _surprise(y, p):
    return -(y and y * log(p)) - (1 - y and (1 - y) * log(1 - p))


def _auc(s):
    if s.any(lambda y, p: y not in (0, 1)):
        return "out_of_domain"
    ones, zeros = ([(p, w) for y, p, w in s.rows if y == outcome] for outcome in (1, 0))
    if not (ones and zeros):
        return "constant_actual"
    won = sum(v * w * ((a > b) + (a >= b)) for a, v in ones for b, w in zeros) / 2
    return won / sum(w for _, w in ones) / sum(w for _, w in zeros)


def larger(y, p):
    return np.maximum(abs(y), abs(p))


# name: the least rows, what must vary, the formula, and the scale of its error
FORMULAS = {
    "r2": (2, "y", *_unitless(lambda s: 1 - s.sse / s.syy)),
    "pearson": (2, "yp", *_unitless(lambda s: s.syp / sqrt(s.syy * s.spp))),
    "rmse": (1, "", *_relative(lambda s: sqrt(s.sse / s.w))),
    "mse": (1, "", *_relative(lambda s: s.sse / s.w)),
    "sse": (1, "", *_relative(lambda s: s.sse)),
    "mae": (1, "", *_relative(lambda s: s.sae / s.w)),
    "bias": (1, "", lambda s: s.p - s.y, lambda s: s.sae / s.w),
    "pearson_squared": (2, "yp", *_unitless(lambda s: s.syp**2 / s.syy / s.spp)),
    "explained_ratio": (2, "y", *_unitless(lambda s: s.explained / s.syy)),
    "slope": (2, "p", lambda s: s.syp / s.spp, lambda s: sqrt(s.syy / s.spp)),
    "intercept": (
        2,
        "p",
        lambda s: s.y - s.syp / s.spp * s.p,
        lambda s: abs(s.y) + abs(s.p) * sqrt(s.syy / s.spp) + sqrt(s.syy / s.w) / 100,
    ),
    "r2_adjusted": (3, "y", *_unitless(lambda s: 1 - s.sse / s.syy * (s.n - 1) / (s.n - N_PARAMS))),
    "residual_se": (3, "", *_relative(lambda s: sqrt(s.sse / s.w * s.n / (s.n - N_PARAMS)))),
    "bias_loss": (2, "y", *_loss(lambda s: s.w * (s.p - s.y) ** 2 / s.syy)),
    "slope_loss": (2, "yp", *_loss(lambda s: (1 - s.syp / s.spp) ** 2 * s.spp / s.syy)),
    "nse": (2, "y", *_unitless(lambda s: 1 - s.sse / s.syy)),
    "explained_variance": (2, "y", *_unitless(lambda s: 1 - s.see / s.syy)),
    "error_sd": (2, "", *_relative(lambda s: sqrt(s.see / s.w * s.n / (s.n - 1)))),
    "max_error": (1, "", *_relative(lambda s: max(abs(p - y) for y, p, _ in s.rows))),
    "mape": (1, "", *_mean_of(lambda y, p: abs(p / y - 1), lambda y, p: not y, "zero_actual")),
    "smape": (1, "", *_mean_of(lambda y, p: 2 * abs(p - y) / (abs(y) + abs(p) or 1))),
    "wape": (1, "", *_relative(_wape)),
    "relative_bias": (1, "", *_over_mean(
        lambda s: (s.p - s.y) / abs(s.y), lambda s: s.sae / s.w / abs(s.y)
    )),
    "forecast_accuracy": (1, "", *_unitless(_accuracy)),
    "plan_variance": (1, "", lambda s: s.w * (s.y - s.p), lambda s: s.sae),
    "relative_plan_variance": (1, "", *_over_mean(
        lambda s: (s.y - s.p) / abs(s.p), lambda s: s.sae / s.w / abs(s.p), "p"
    )),
    "nrmse": (1, "", *_over_mean(*_relative(lambda s: sqrt(s.sse / s.w) / abs(s.y)))),
    "rmsle": (1, "", *_mean_of(
        lambda y, p: log((1 + p) / (1 + y)) ** 2,
        lambda y, p: min(y, p) <= -1, "out_of_domain", sqrt,
    )),
    "ccc": (2, "", *_unitless(_ccc)),
    "kge": (2, "yp", *_over_mean(*_unitless(lambda s: _kge(s, False)))),
    "kge_2012": (2, "yp", *_over_mean(*_unitless(lambda s: _kge(s, True)), "yp")),
    "sd_ratio": (2, "y", *_relative(lambda s: sqrt(s.spp / s.syy))),
    "actual_sum": (1, "", lambda s: s.w * s.y, lambda s: s.w * s.mean(lambda y, p: abs(y))),
    "predicted_sum": (1, "", lambda s: s.w * s.p, lambda s: s.w * s.mean(lambda y, p: abs(p))),
    "error_sum": (1, "", lambda s: s.w * (s.p - s.y), lambda s: s.sae),
    "actual_mean": (1, "", lambda s: s.y, lambda s: abs(s.y) + sqrt(s.syy / s.w) / 100),
    "predicted_mean": (1, "", lambda s: s.p, lambda s: abs(s.p) + sqrt(s.spp / s.w) / 100),
    "spearman": (2, "yp", *_unitless(lambda s: _r(s.ranked()))),
    "median_ae": (1, "", *_relative(lambda s: s.quantile(Fraction(1, 2)))),
    "brier": (1, "", *_mean_of(lambda y, p: (p - y) ** 2, _no_probability, "out_of_domain")),
    "log_loss": (1, "", *_mean_of(
        _surprise,
        lambda y, p: _no_probability(y, p) or (p in (0, 1) and y != p), "out_of_domain",
    )),
    "auc": (2, "", _auc, lambda s: 1),
    # Those of MADE, in which the actual is also the scale.
    "mase": (1, "", *_mean_of(lambda y, p: abs(p / y - 1), lambda y, p: y <= 0, "zero_scale")),
    "rmsse": (1, "", *_mean_of(
        lambda y, p: (p / y - 1) ** 2, lambda y, p: y <= 0, "zero_scale", sqrt
    )),
    "pinball_0.75": (1, "", *_mean_of(lambda y, p: 3 * (y - p) / 4 if y > p else (p - y) / 4)),
    "huber_2": (1, "", *_mean_of(_huber)),
    **{f"tweedie_{rho:g}": _tweedie(Fraction(rho)) for rho in (-1, 1, 1.5, 1.75, 2, 3)},
    "hit_rate_3": (1, "", *_unitless(lambda s: s.mean(lambda y, p: abs(p - y) <= 3))),
    "relative_hit_rate_0.0625": (1, "", *_unitless(lambda s: s.mean(_is_within_a_sixteenth))),
    "error_quantile_0.9": (1, "", *_relative(lambda s: s.quantile(Fraction(9, 10)))),
    "larger": (1, "", *_mean_of(lambda y, p: max(abs(y), abs(p)))),
}  # fmt: skip
MADE = [
    made.mase("y"),
    made.rmsse("y"),
    made.pinball(0.75),
    made.huber(2),
    *map(made.tweedie, (-1, 1, 1.5, 1.75, 2, 3)),
    made.hit_rate(3),
    made.hit_rate(0.0625, relative=True),
    made.error_quantile(0.9),
    made.mean_loss(larger),
]
OF_PROBABILITIES = ["brier", "log_loss", "auc"]
# The names that suit any two columns of numbers.
POINT_METRICS = {name: x for name, x in METRICS.items() if name not in ["wis", *OF_PROBABILITIES]}
ALL_METRICS = METRICS | {metric.name: metric for metric in MADE}


def _pinball(q, y, quantile):
    return q * (y - quantile) if y > quantile else (1 - q) * (quantile - y)


def _winkler(y, at):
    low, high = at[0.125], at[0.875]
    return high - low + 8 * (max(low - y, 0) + max(y - high, 0))


LEVELS = [0.125, 0.5, 0.875, 0.96875]  # which are exact in binary; the last has no partner
# metric: a row's part, from its actual and its quantiles by level
QUANTILE_FORMULAS = {
    made.coverage(0.75): lambda y, at: at[0.125] <= y <= at[0.875],
    made.share_below(0.875): lambda y, at: y <= at[0.875],
    made.interval_width(0.75): lambda y, at: at[0.875] - at[0.125],
    made.interval_score(0.75): _winkler,
    made.pinball(0.875): lambda y, at: _pinball(Fraction(7, 8), y, at[0.875]),
    METRICS["wis"]: lambda y, at: sum(_pinball(Fraction(q), y, at[q]) for q in LEVELS) / 2,
}
# One metric for each kind of sum that a loop keeps. The others are checked where they are tested.
EVERYTHING = {
    "metrics": [*list(FORMULAS)[:15], "error_sd", "max_error", "smape"],
    "n_params": N_PARAMS,
}


def triples(rows, predicted="p"):
    w = rows["w"] if "w" in rows else np.ones(len(rows))
    columns = (
        pd.Series(x).to_numpy(float, na_value=np.nan) for x in (rows["y"], rows[predicted], w)
    )
    return list(zip(*(x.tolist() for x in columns), strict=True))


def usable(rows):
    return [row for row in rows if row[2] > 0 and all(map(math.isfinite, row))]


def row_reason(rows):
    complete = [row for row in rows if not any(map(math.isnan, row))]
    if any(w < 0 for *_, w in complete):
        return "negative_weight"
    if any(row[2] and math.inf in map(abs, row) for row in complete):
        return "infinite_value"
    return None if usable(rows) else "zero_weight" if complete else "no_rows"


def expected(metric, sums):
    """Give a reason, or else a value and the scale of its error."""
    least, varying, formula, scale = FORMULAS[metric]
    if sums.n < least:
        return "too_few_rows"
    if "y" in varying and not sums.syy:
        return "constant_actual"
    if "p" in varying and not sums.spp:
        return "constant_predicted"
    if isinstance(value := formula(sums), str):
        return value
    return "out_of_range" if abs(value) > sys.float_info.max else (value, scale(sums))


def assert_exact(result, rows, predicted="p", sums=None):
    """Check the result rows of one group against the rows of that group."""
    assert len(result)
    rows = triples(rows, predicted)
    kept, broken = usable(rows), row_reason(rows)
    sums = sums or (None if broken else Exact(kept))
    for got in result.itertuples():
        assert (got.n, got.n_dropped) == (len(kept), len(rows) - len(kept)), got
        want = broken or expected(got.metric, sums)
        if isinstance(want, str):
            assert (got.reason, math.isnan(got.value)) == (want, True), got
        elif got.metric != "spearman" or sums.weight_range() < WIDEST_RANK_WEIGHTS:
            assert pd.isna(got.reason), got
            error = abs(Fraction(got.value) - want[0])
            assert error <= want[1] / 10**12 + Fraction(math.ulp(0)), (got, float(want[0]))


def assert_groups_exact(result, frame, key="g", predicted="p"):
    assert result[key].unique().tolist() == sorted(frame[key].unique())
    for value, rows in frame.groupby(key):
        assert_exact(result[result[key] == value], rows, predicted)


def assert_same(result, other):
    """Two results of the same rows, which may differ only by rounding."""
    pd.testing.assert_frame_equal(result, other, rtol=1e-9, atol=1e-11)
