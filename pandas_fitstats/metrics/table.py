"""The metric table, after the formulas and the undefined cases that its entries name.

Totals, windows, intervals, comparisons, spellings and help all work from its entries. A formula
takes the moments of all groups (``m`` in an entry), and how the call counts its rows.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pandas_fitstats.metrics import losses, quantiles
from pandas_fitstats.metrics.metric import (
    CORRELATION,
    HIGHER,
    LINEAR,
    LOG,
    LOGIT,
    LOWER,
    ROOT,
    SKILL,
    SQUARED_CORRELATION,
    UP_TO_ONE,
    Condition,
    Counting,
    Formula,
    Jackknife,
    Metric,
    mean_of,
    ordered,
)
from pandas_fitstats.metrics.order_statistics import AreaUnderCurve, ErrorQuantile, RankCorrelation
from pandas_fitstats.moments.rows import INFINITE_VALUE, Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import ABS_ERROR, ERROR, SQUARED_ERROR, Term
from pandas_fitstats.moments.wide import Real, in_range, positive, square

_ZERO_MEAN = 1e-9  # of the root mean square


def _symmetric_error(rows: Pair) -> Real:
    return 2 * rows.abs_error / positive(rows.abs_actual + abs(rows.p), 1.0)


def _squared_log_error(rows: Pair) -> Real:
    """Take the logarithm of the ratio, since the difference of two logarithms would cancel."""
    return square(np.log1p(rows.abs_error / positive(1 + np.minimum(rows.y, rows.p))))


ACTUAL = Term("actual", lambda rows: rows.y, signed=True)
PREDICTED = Term("predicted", lambda rows: rows.p, signed=True)
ABS_ACTUAL = Term("abs_actual", lambda rows: rows.abs_actual)
LARGEST_ERROR = Term("largest_error", lambda rows: rows.abs_error, np.maximum)
RELATIVE_ERROR = Term("relative_error", lambda rows: rows.abs_error / positive(rows.abs_actual))
SYMMETRIC_ERROR = Term("symmetric_error", _symmetric_error)
SQUARED_LOG_ERROR = Term("squared_log_error", _squared_log_error)


def syy_within(moments: Moments) -> Real:
    """Only a total has groups within it."""
    return moments.syy if moments.syy_within is None else moments.syy_within


def _see(moments: Moments) -> Real:
    """Beside a huge constant, the other column keeps more digits than the errors do."""
    return np.where(
        moments.syy == 0, moments.spp, np.where(moments.spp == 0, moments.syy, moments.see)
    )


def _squared_bias(moments: Moments) -> Real:
    """Give the part of the squared error that comes from its mean."""
    return moments.error / moments.weight * moments.error


def r2(moments: Moments, _: Counting) -> Real:
    return 1 - moments.sse / moments.syy


def r2_adjusted(moments: Moments, counting: Counting) -> Real:
    penalty = (counting.size(moments) - 1) / counting.spare(moments)
    return 1 - moments.sse / moments.syy * penalty


def error_sd(moments: Moments, counting: Counting) -> Real:
    rows = counting.size(moments)
    return np.sqrt(_see(moments) / moments.weight * (rows / (rows - 1)))


def residual_se(moments: Moments, counting: Counting) -> Real:
    penalty = counting.size(moments) / counting.spare(moments)
    return np.sqrt(moments.sse / moments.weight * penalty)


def wape(moments: Moments, _: Counting) -> Real:
    return moments.abs_error / moments.terms[ABS_ACTUAL]


def pearson(moments: Moments, _: Counting) -> Real:
    return moments.syp / np.sqrt(moments.syy * moments.spp)


def slope(moments: Moments, _: Counting) -> Real:
    return moments.syp / moments.spp


def sd_ratio(moments: Moments, _: Counting) -> Real:
    return np.sqrt(moments.spp / moments.syy)


def mean_ratio(moments: Moments, _: Counting) -> Real:
    return moments.predicted_mean / moments.actual_mean


def variation_ratio(moments: Moments, counting: Counting) -> Real:
    return sd_ratio(moments, counting) / mean_ratio(moments, counting)


def bias_loss(moments: Moments, _: Counting) -> Real:
    return _squared_bias(moments) / moments.syy


def _is_centred(mean: Real, squares: Real, weight: Real) -> Real:
    return abs(mean) <= _ZERO_MEAN * np.sqrt(square(mean) + abs(squares) / weight)


ONE_ROW: Condition = ("too_few_rows", lambda moments, counting: counting.size(moments) < 2)
NO_SPARE_ROWS: Condition = ("too_few_rows", lambda moments, counting: counting.spare(moments) <= 0)
FLAT_ACTUAL: Condition = ("constant_actual", lambda moments, _: moments.syy == 0)
FLAT_WITHIN: Condition = ("constant_actual", lambda moments, _: syy_within(moments) == 0)
FLAT_PREDICTED: Condition = ("constant_predicted", lambda moments, _: moments.spp == 0)
ONE_CONSTANT: Condition = (
    "constant_actual",
    lambda moments, _: (moments.syy == 0) & (moments.sse == 0),
)
ALL_ZERO: Condition = ("zero_actual", lambda moments, _: moments.terms[ABS_ACTUAL] == 0)
ZERO_MEAN: Condition = (
    "zero_mean",
    lambda moments, _: in_range(_is_centred, moments.actual_mean, moments.syy, moments.weight),
)
ZERO_PREDICTED_MEAN: Condition = (
    "zero_mean",
    lambda moments, _: in_range(_is_centred, moments.predicted_mean, moments.spp, moments.weight),
)

AS_R2 = (ONE_ROW, FLAT_ACTUAL)
AS_SLOPE = (ONE_ROW, FLAT_PREDICTED)
AS_PEARSON = (ONE_ROW, FLAT_ACTUAL, FLAT_PREDICTED)
BAD_BASELINE: tuple[Condition, ...] = (
    ("infinite_value", lambda moments, _: moments.baseline.faults & INFINITE_VALUE > 0),
    ("perfect_baseline", lambda moments, _: moments.baseline.sse == 0),
)


def _if_probabilities(loss: Real, rows: Pair) -> Real:
    at_most_one = np.where(np.maximum(rows.y, rows.p) <= 1, loss, np.nan)
    return np.where(np.minimum(rows.y, rows.p) >= 0, at_most_one, np.nan)


def _squared_error(rows: Pair) -> Real:
    return _if_probabilities(rows.error * rows.error, rows)


def _surprise(rows: Pair) -> Real:
    """An outcome that did not happen adds nothing, even if it was given no chance at all."""
    if_yes = np.where(rows.y > 0, rows.y * np.log(rows.p), 0.0)
    if_no = np.where(rows.y < 1, (1 - rows.y) * np.log1p(-rows.p), 0.0)
    loss = abs(if_yes + if_no)
    return _if_probabilities(np.where(loss < np.inf, loss, np.nan), rows)


def _is_no_outcome(rows: Pair) -> Real:
    return np.where(rows.y == 0, 0.0, np.where(rows.y == 1, 0.0, 1.0))


_NO_OUTCOME = Term("no_outcome", _is_no_outcome, np.maximum)
_AS_AUC: tuple[Condition, ...] = (
    ("too_few_rows", lambda moments, counting: counting.size(moments) < 2),
    ("constant_actual", lambda moments, _: (moments.syy == 0) & (moments.terms[_NO_OUTCOME] == 0)),
    ("out_of_domain", lambda moments, _: moments.terms[_NO_OUTCOME] > 0),
)


def _kling_gupta(name: str, title: str, variability: Formula, *undefined: Condition) -> Metric:
    parts = (pearson, variability, mean_ratio)

    def formula(moments: Moments, counting: Counting) -> Real:
        return 1 - np.sqrt(sum(square(part(moments, counting) - 1) for part in parts))

    interval = Jackknife(parts)
    return Metric(
        name, title, formula, UP_TO_ONE, HIGHER, undefined, ("predicted",), interval=interval
    )


def _sum_of(term: Term, name: str, title: str, **fields: Any) -> Metric:
    """A mean times its weight would round a sum of whole numbers."""
    return Metric(
        name, title, lambda m, _: m.terms[term], LINEAR, needs=(term,), is_sum=True, **fields
    )


# fmt: off
FAMILIES: dict[str, list[Metric]] = {
    "Shares of the variance": [
        Metric("r2", "R²", r2, SKILL, HIGHER, AS_R2,
               synonyms="r_squared coefficient_of_determination"),
        Metric("nse", "NSE", r2, SKILL, HIGHER, AS_R2, synonyms="nash_sutcliffe"),
        Metric("r2_adjusted", "Adjusted R²", r2_adjusted,
               SKILL, HIGHER, (*AS_R2, NO_SPARE_ROWS), ("n_params",),
               synonyms="adjusted_r2 adj_r2 r2_adj rsquared_adj adjusted_r_squared"),
        Metric("r2_within", "R² within", lambda m, _: 1 - m.sse / syy_within(m),
               SKILL, HIGHER, (ONE_ROW, FLAT_WITHIN), ("within",)),
        Metric("explained_variance", "Explained variance", lambda m, _: 1 - _see(m) / m.syy,
               SKILL, HIGHER, AS_R2, ("error_spread", "predicted")),
        Metric("explained_ratio", "Explained ratio", lambda m, _: m.spp / m.syy + bias_loss(m, _),
               LOG, 0, AS_R2, ("predicted", ERROR), ideal=1),
    ],
    "Errors in the units of the actual": [
        mean_of(SQUARED_ERROR, "rmse", "RMSE", root=True,
                synonyms="root_mean_squared_error root_mean_square_error rmsd"),
        mean_of(SQUARED_ERROR, "mse", "MSE", synonyms="mean_squared_error mean_square_error"),
        mean_of(ABS_ERROR, "mae", "MAE", synonyms="mean_absolute_error l1"),
        mean_of(ERROR, "bias", "Bias", scale=LINEAR, better=0,
                synonyms="mean_error me mean_bias_error mbe"),
        Metric("sse", "SSE", lambda m, _: m.sse, LOG, LOWER, is_sum=True, synonyms="rss"),
        ordered(ErrorQuantile(0.5), "median_ae", "Median AE", LOG, LOWER,
                synonyms="median_absolute_error medae mdae"),
        Metric("max_error", "Max error", lambda m, _: m.terms[LARGEST_ERROR],
               LOG, LOWER, needs=(LARGEST_ERROR,), interval=None),
        Metric("error_sd", "Error SD", error_sd,
               LOG, LOWER, (ONE_ROW,), ("error_spread", "predicted")),
        Metric("residual_se", "Residual SE", residual_se,
               LOG, LOWER, (NO_SPARE_ROWS,), ("n_params",)),
    ],
    "Errors relative to the actual": [
        mean_of(RELATIVE_ERROR, "mape", "MAPE", outside="zero_actual", percent=True,
                synonyms="mean_absolute_percentage_error"),
        mean_of(SYMMETRIC_ERROR, "smape", "sMAPE", scale=LOG._replace(high=2), percent=True,
                synonyms="symmetric_mean_absolute_percentage_error"),
        Metric("wape", "WAPE", wape, LOG, LOWER, (ALL_ZERO,), (ABS_ERROR, ABS_ACTUAL),
               percent=True, weighted_by_actual=True, synonyms="wmape weighted_mape"),
        Metric("forecast_accuracy", "Forecast accuracy", lambda m, _: 1 - wape(m, _),
               SKILL, HIGHER, (ALL_ZERO,), (ABS_ERROR, ABS_ACTUAL),
               percent=True, weighted_by_actual=True),
        Metric("relative_bias", "Relative bias",
               lambda m, _: m.error / m.weight / abs(m.actual_mean),
               LINEAR, 0, (ZERO_MEAN,), (ERROR,), percent=True, weighted_by_actual=True),
        Metric("nrmse", "NRMSE", lambda m, _: np.sqrt(m.sse / m.weight) / abs(m.actual_mean),
               LOG, LOWER, (ZERO_MEAN,), percent=True),
        mean_of(SQUARED_LOG_ERROR, "rmsle", "RMSLE", root=True, outside="out_of_domain",
                synonyms="root_mean_squared_log_error"),
    ],
    "Against a budget": [
        Metric("plan_variance", "Variance to plan", lambda m, _: 0 - m.error,  # never -0.0
               LINEAR, needs=(ERROR,), is_sum=True),
        Metric("relative_plan_variance", "Variance to plan, %",
               lambda m, _: 0 - m.error / m.weight / abs(m.predicted_mean),
               LINEAR, 0, (ZERO_PREDICTED_MEAN,), (ERROR, "predicted"), percent=True),
    ],
    "Against a baseline": [
        Metric("r2_baseline", "R² vs baseline", lambda m, _: 1 - m.sse / m.baseline.sse,
               SKILL, HIGHER, BAD_BASELINE, ("baseline",)),
        Metric("relative_mae", "Relative MAE", lambda m, _: m.abs_error / m.baseline.abs_error,
               LOG, LOWER, BAD_BASELINE, ("baseline", ABS_ERROR), synonyms="rmae"),
    ],
    "Correlation and agreement": [
        Metric("pearson", "r", pearson, CORRELATION, HIGHER, AS_PEARSON, ("predicted",),
               synonyms="r pearsonr corr correlation corrcoef"),
        Metric("pearson_squared", "r²", lambda m, _: square(pearson(m, _)),
               SQUARED_CORRELATION, HIGHER, AS_PEARSON, ("predicted",)),
        ordered(RankCorrelation(), "spearman", "Spearman ρ", CORRELATION, HIGHER, AS_PEARSON,
                ("predicted",), synonyms="spearmanr rank_correlation"),
        Metric("ccc", "CCC", lambda m, _: 2 * m.syp / (m.syy + m.spp + _squared_bias(m)),
               CORRELATION, HIGHER, (ONE_ROW, ONE_CONSTANT), ("predicted", ERROR)),
        _kling_gupta("kge", "KGE", sd_ratio, *AS_PEARSON, ZERO_MEAN),
        _kling_gupta("kge_2012", "KGE (2012)", variation_ratio,
                     *AS_PEARSON, ZERO_MEAN, ZERO_PREDICTED_MEAN),
    ],
    "Calibration": [
        Metric("slope", "Calibration slope", slope, LINEAR, 0, AS_SLOPE, ("predicted",), ideal=1),
        Metric("intercept", "Calibration intercept",
               lambda m, _: m.actual_mean - slope(m, _) * m.predicted_mean,
               LINEAR, 0, AS_SLOPE, ("predicted",)),
        Metric("sd_ratio", "SD ratio", sd_ratio, LOG, 0, AS_R2, ("predicted",), ideal=1),
        Metric("bias_loss", "Bias loss", bias_loss, ROOT, LOWER, AS_R2, (ERROR,)),
        Metric("slope_loss", "Slope loss", lambda m, _: square(1 - slope(m, _)) * m.spp / m.syy,
               ROOT, LOWER, AS_PEARSON, ("predicted",)),
    ],
    "Means and sums": [
        Metric("actual_mean", "Actual mean", lambda m, _: m.actual_mean,
               LINEAR, describes="actual"),
        Metric("predicted_mean", "Predicted mean", lambda m, _: m.predicted_mean,
               LINEAR, needs=("predicted",), describes="predicted"),
        _sum_of(ACTUAL, "actual_sum", "Actual sum", describes="actual"),
        _sum_of(PREDICTED, "predicted_sum", "Predicted sum", describes="predicted"),
        _sum_of(ERROR, "error_sum", "Error sum"),
    ],
    "Quantiles": [quantiles.WIS],
    "Probabilities": [
        mean_of(Term("brier", _squared_error), "brier", "Brier", outside="out_of_domain",
                scale=LOGIT, of_probabilities=True, synonyms="brier_score_loss"),
        mean_of(Term("log_loss", _surprise), "log_loss", "Log loss", outside="out_of_domain",
                of_probabilities=True, synonyms="cross_entropy"),
        ordered(AreaUnderCurve(), "auc", "AUC", LOGIT, HIGHER, _AS_AUC, (_NO_OUTCOME,),
                of_probabilities=True, synonyms="roc_auc auroc"),
    ],
}
# fmt: on

METRICS = {metric.name: metric for family in FAMILIES.values() for metric in family}

# The makers whose one number ends the metric's name, as in "coverage_0.8", by what precedes it.
OF_A_NUMBER: dict[str, Callable[[float], Metric]] = {
    "hit_rate": losses.hit_rate,
    "relative_hit_rate": partial(losses.hit_rate, relative=True),
    "error_quantile": losses.error_quantile,
    "huber": losses.huber,
    "tweedie": losses.tweedie,
    "pinball": quantiles.pinball,
    "coverage": quantiles.coverage,
    "share_below": quantiles.share_below,
    "interval_width": quantiles.interval_width,
    "interval_score": quantiles.interval_score,
}


def metric_named(name: str) -> Metric | None:
    """Find a metric by any spelling, or make the one that a result prints as "coverage_0.8"."""
    if name in METRICS:
        return METRICS[name]
    maker, _, number = name.casefold().rpartition("_")
    if maker in OF_A_NUMBER and re.fullmatch(r"-?\d*\.?\d+(e[-+]\d+)?", number):
        return OF_A_NUMBER[maker](float(number))
    return metric_spelled(name)


def metric_spelled(name: str) -> Metric | None:
    return _spellings().get(bare_spelling(name))


def bare_spelling(name: str) -> str:
    """Leave out case, punctuation, and the ending of scikit-learn's functions, as in r2_score."""
    name = name.replace("R²", "r2")  # but r² is also the title of pearson_squared
    return re.sub(r"[\s_^.-]", "", name.casefold()).removesuffix("score")


@cache
def _spellings() -> dict[str, Metric]:
    return {
        bare_spelling(name): metric
        for metric in METRICS.values()
        for name in (metric.name, *metric.synonyms.split())
    }
