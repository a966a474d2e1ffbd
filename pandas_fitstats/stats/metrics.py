"""The metric table. Totals, windows, intervals and comparisons all work from its entries."""

import numpy as np

from pandas_fitstats.stats.metric import (
    HIGHER,
    LOWER,
    Condition,
    Counting,
    Formula,
    Jackknife,
    Metric,
    mean_of,
    ordered,
)
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.order import ErrorQuantile, RankCorrelation
from pandas_fitstats.stats.probabilities import AUC, BRIER, LOG_LOSS
from pandas_fitstats.stats.quantiles import WIS
from pandas_fitstats.stats.rows import INFINITE_VALUE, Pair
from pandas_fitstats.stats.scales import (
    CORRELATION,
    LINEAR,
    LOG,
    ROOT,
    SKILL,
    SQUARED_CORRELATION,
    UP_TO_ONE,
)
from pandas_fitstats.stats.terms import ABS_ERROR, ERROR, SQUARED_ERROR, Term
from pandas_fitstats.stats.wide import Real, in_range

_ZERO_MEAN = 1e-9  # of the root mean square


def positive(values: Real, otherwise: float = np.nan) -> Real:
    """Replace the values that are not above zero. Finding that there is none is far faster."""
    if isinstance(values, np.ndarray) and values.min(initial=1) > 0:
        return values
    return np.where(values > 0, values, otherwise)


def square(x: Real) -> Real:
    return x * x


def _symmetric_error(rows: Pair) -> Real:
    return 2 * rows.abs_error / positive(rows.abs_actual + abs(rows.p), 1.0)


def _squared_log_error(rows: Pair) -> Real:
    """Take the logarithm of the ratio, since the difference of two logarithms would cancel."""
    return square(np.log1p(rows.abs_error / positive(1 + np.minimum(rows.y, rows.p))))


def _within(m: Moments) -> Real:
    return m.syy if m.syy_within is None else m.syy_within


def _see(m: Moments) -> Real:
    """Beside a huge constant, the other column keeps more digits than the errors do."""
    return np.where(m.syy == 0, m.spp, np.where(m.spp == 0, m.syy, m.see))


def _r2(m: Moments, c: Counting) -> Real:
    return 1 - m.sse / m.syy


def _pearson(m: Moments, c: Counting) -> Real:
    return m.syp / np.sqrt(m.syy * m.spp)


def _sd_ratio(m: Moments, c: Counting) -> Real:
    return np.sqrt(m.spp / m.syy)


def _bias_loss(m: Moments, c: Counting) -> Real:
    return m.error / m.weight * m.error / m.syy


def _mean_ratio(m: Moments, c: Counting) -> Real:
    return m.predicted_mean / m.actual_mean


def _variation_ratio(m: Moments, c: Counting) -> Real:
    return _sd_ratio(m, c) / _mean_ratio(m, c)


def _kling_gupta(name: str, title: str, spread_ratio: Formula, *undefined: Condition) -> Metric:
    parts = (_pearson, spread_ratio, _mean_ratio)

    def formula(m: Moments, c: Counting) -> Real:
        return 1 - np.sqrt(sum(square(part(m, c) - 1) for part in parts))

    spread = Jackknife(parts)
    return Metric(name, title, formula, UP_TO_ONE, HIGHER, undefined, ("predicted",), spread=spread)


def _sum_of(term: Term, name: str, title: str) -> Metric:
    """A mean times its weight would round a sum of whole numbers."""
    return Metric(name, title, lambda m, c: m.terms[term], LINEAR, needs=(term,))


def _is_centred(mean: Real, squares: Real, weight: Real) -> Real:
    def test(mean: Real, squares: Real, weight: Real) -> Real:
        return abs(mean) <= _ZERO_MEAN * np.sqrt(square(mean) + abs(squares) / weight)

    return in_range(test, mean, squares, weight)


ONE_ROW: Condition = ("too_few_rows", lambda m, c: c.size(m) < 2)
NO_SPARE_ROWS: Condition = ("too_few_rows", lambda m, c: c.spare(m) <= 0)
FLAT_ACTUAL: Condition = ("constant_actual", lambda m, c: m.syy == 0)
FLAT_WITHIN: Condition = ("constant_actual", lambda m, c: _within(m) == 0)
FLAT_PREDICTED: Condition = ("constant_predicted", lambda m, c: m.spp == 0)
ONE_CONSTANT: Condition = ("constant_actual", lambda m, c: (m.syy == 0) & (m.sse == 0))
ZERO_MEAN: Condition = ("zero_mean", lambda m, c: _is_centred(m.actual_mean, m.syy, m.weight))
ZERO_PREDICTED_MEAN: Condition = (
    "zero_mean",
    lambda m, c: _is_centred(m.predicted_mean, m.spp, m.weight),
)

_AS_R2 = (ONE_ROW, FLAT_ACTUAL)
_AS_SLOPE = (ONE_ROW, FLAT_PREDICTED)
_AS_PEARSON = (ONE_ROW, FLAT_ACTUAL, FLAT_PREDICTED)
_BAD_BASELINE: tuple[Condition, ...] = (
    ("infinite_value", lambda m, c: m.baseline.faults & INFINITE_VALUE > 0),
    ("perfect_baseline", lambda m, c: m.baseline.sse == 0),
)

_ABS_ACTUAL = Term("abs_actual", lambda rows: rows.abs_actual)
_LARGEST_ERROR = Term("largest_error", lambda rows: rows.abs_error, np.maximum)

# fmt: off
_TABLE = [
    # Shares of the variance
    Metric("r2", "R²", _r2, SKILL, HIGHER, _AS_R2),
    Metric("nse", "NSE", _r2, SKILL, HIGHER, _AS_R2),
    Metric("r2_adjusted", "Adjusted R²",
           lambda m, c: 1 - m.sse / m.syy * ((c.size(m) - 1) / c.spare(m)),
           SKILL, HIGHER, (*_AS_R2, NO_SPARE_ROWS), ("n_params",)),
    Metric("r2_within", "R² within", lambda m, c: 1 - m.sse / _within(m),
           SKILL, HIGHER, (ONE_ROW, FLAT_WITHIN), ("within",)),
    Metric("explained_variance", "Explained variance", lambda m, c: 1 - _see(m) / m.syy,
           SKILL, HIGHER, _AS_R2, ("error_spread", "predicted")),
    Metric("explained_ratio", "Explained ratio", lambda m, c: m.spp / m.syy + _bias_loss(m, c),
           LOG, 0, _AS_R2, ("predicted", ERROR), ideal=1),

    # Errors in the units of the actual
    mean_of(SQUARED_ERROR, "rmse", "RMSE", root=True),
    mean_of(SQUARED_ERROR, "mse", "MSE"),
    mean_of(ABS_ERROR, "mae", "MAE"),
    mean_of(ERROR, "bias", "Bias", scale=LINEAR, better=0),
    Metric("sse", "SSE", lambda m, c: m.sse, LOG, LOWER),
    ordered(ErrorQuantile(0.5), "median_ae", "Median AE", LOG, LOWER),
    Metric("max_error", "Max error", lambda m, c: m.terms[_LARGEST_ERROR],
           LOG, LOWER, needs=(_LARGEST_ERROR,), spread=None),
    Metric("error_sd", "Error SD",
           lambda m, c: np.sqrt(_see(m) / m.weight * (c.size(m) / (c.size(m) - 1))),
           LOG, LOWER, (ONE_ROW,), ("error_spread", "predicted")),
    Metric("residual_se", "Residual SE",
           lambda m, c: np.sqrt(m.sse / m.weight * (c.size(m) / c.spare(m))),
           LOG, LOWER, (NO_SPARE_ROWS,), ("n_params",)),

    # Errors relative to the actual
    mean_of(Term("relative_error", lambda rows: rows.abs_error / positive(rows.abs_actual)),
            "mape", "MAPE", outside="zero_actual", percent=True),
    mean_of(Term("symmetric_error", _symmetric_error), "smape", "sMAPE",
            scale=LOG._replace(high=2), percent=True),
    Metric("wape", "WAPE", lambda m, c: m.abs_error / m.terms[_ABS_ACTUAL], LOG, LOWER,
           (("zero_actual", lambda m, c: m.terms[_ABS_ACTUAL] == 0),), (ABS_ERROR, _ABS_ACTUAL),
           percent=True),
    Metric("relative_bias", "Relative bias", lambda m, c: m.error / m.weight / m.actual_mean,
           LINEAR, 0, (ZERO_MEAN,), (ERROR,), percent=True),
    Metric("nrmse", "NRMSE", lambda m, c: np.sqrt(m.sse / m.weight) / abs(m.actual_mean),
           LOG, LOWER, (ZERO_MEAN,), percent=True),
    mean_of(Term("squared_log_error", _squared_log_error), "rmsle", "RMSLE",
            root=True, outside="out_of_domain"),

    # Errors relative to a baseline
    Metric("r2_baseline", "R² vs baseline", lambda m, c: 1 - m.sse / m.baseline.sse,
           SKILL, HIGHER, _BAD_BASELINE, ("baseline",)),
    Metric("relative_mae", "Relative MAE", lambda m, c: m.abs_error / m.baseline.abs_error,
           LOG, LOWER, _BAD_BASELINE, ("baseline", ABS_ERROR)),

    # Correlation and agreement
    Metric("pearson", "r", _pearson, CORRELATION, HIGHER, _AS_PEARSON, ("predicted",)),
    Metric("pearson_squared", "r²", lambda m, c: square(_pearson(m, c)),
           SQUARED_CORRELATION, HIGHER, _AS_PEARSON, ("predicted",)),
    ordered(RankCorrelation(), "spearman", "Spearman ρ",
            CORRELATION, HIGHER, _AS_PEARSON, ("predicted",)),
    Metric("ccc", "CCC", lambda m, c: 2 * m.syp / (m.syy + m.spp + m.error / m.weight * m.error),
           CORRELATION, HIGHER, (ONE_ROW, ONE_CONSTANT), ("predicted", ERROR)),
    _kling_gupta("kge", "KGE", _sd_ratio, *_AS_PEARSON, ZERO_MEAN),
    _kling_gupta("kge_2012", "KGE (2012)", _variation_ratio,
                 *_AS_PEARSON, ZERO_MEAN, ZERO_PREDICTED_MEAN),

    # Calibration
    Metric("slope", "Calibration slope", lambda m, c: m.syp / m.spp,
           LINEAR, 0, _AS_SLOPE, ("predicted",), ideal=1),
    Metric("intercept", "Calibration intercept",
           lambda m, c: m.actual_mean - m.syp / m.spp * m.predicted_mean,
           LINEAR, 0, _AS_SLOPE, ("predicted",)),
    Metric("sd_ratio", "SD ratio", _sd_ratio, LOG, 0, _AS_R2, ("predicted",), ideal=1),
    Metric("bias_loss", "Bias loss", _bias_loss, ROOT, LOWER, _AS_R2, (ERROR,)),
    Metric("slope_loss", "Slope loss", lambda m, c: square(1 - m.syp / m.spp) * m.spp / m.syy,
           ROOT, LOWER, _AS_PEARSON, ("predicted",)),
    Metric("actual_mean", "Actual mean", lambda m, c: m.actual_mean, LINEAR),
    Metric("predicted_mean", "Predicted mean", lambda m, c: m.predicted_mean,
           LINEAR, needs=("predicted",)),
    # Sums, to stand beside the errors
    _sum_of(Term("actual", lambda rows: rows.y, signed=True), "actual_sum", "Actual sum"),
    _sum_of(Term("predicted", lambda rows: rows.p, signed=True), "predicted_sum", "Predicted sum"),
    _sum_of(ERROR, "error_sum", "Error sum"),

    # Quantiles and probabilities
    WIS, BRIER, LOG_LOSS, AUC,
]
# fmt: on

METRICS = {metric.name: metric for metric in _TABLE}

# Each is the mean of a relative error, in which a row counts by its actual.
WEIGHTED_BY_ACTUAL = ("wape", "relative_bias")
