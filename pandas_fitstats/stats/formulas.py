"""The formulas of the metric table, and the terms that only they read.

Each takes the moments of all groups, and how the call counts its rows.
"""

import numpy as np

from pandas_fitstats.stats.arithmetic import positive, square
from pandas_fitstats.stats.metric import Counting
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real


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


def r2_within(moments: Moments, _: Counting) -> Real:
    return 1 - moments.sse / syy_within(moments)


def explained_variance(moments: Moments, _: Counting) -> Real:
    return 1 - _see(moments) / moments.syy


def explained_ratio(moments: Moments, counting: Counting) -> Real:
    return moments.spp / moments.syy + bias_loss(moments, counting)


def error_sd(moments: Moments, counting: Counting) -> Real:
    rows = counting.size(moments)
    return np.sqrt(_see(moments) / moments.weight * (rows / (rows - 1)))


def residual_se(moments: Moments, counting: Counting) -> Real:
    penalty = counting.size(moments) / counting.spare(moments)
    return np.sqrt(moments.sse / moments.weight * penalty)


def wape(moments: Moments, _: Counting) -> Real:
    return moments.abs_error / moments.terms[ABS_ACTUAL]


def relative_bias(moments: Moments, _: Counting) -> Real:
    return moments.error / moments.weight / moments.actual_mean


def nrmse(moments: Moments, _: Counting) -> Real:
    return np.sqrt(moments.sse / moments.weight) / abs(moments.actual_mean)


def r2_baseline(moments: Moments, _: Counting) -> Real:
    return 1 - moments.sse / moments.baseline.sse


def relative_mae(moments: Moments, _: Counting) -> Real:
    return moments.abs_error / moments.baseline.abs_error


def pearson(moments: Moments, _: Counting) -> Real:
    return moments.syp / np.sqrt(moments.syy * moments.spp)


def pearson_squared(moments: Moments, counting: Counting) -> Real:
    return square(pearson(moments, counting))


def concordance(moments: Moments, _: Counting) -> Real:
    return 2 * moments.syp / (moments.syy + moments.spp + _squared_bias(moments))


def slope(moments: Moments, _: Counting) -> Real:
    return moments.syp / moments.spp


def intercept(moments: Moments, counting: Counting) -> Real:
    return moments.actual_mean - slope(moments, counting) * moments.predicted_mean


def sd_ratio(moments: Moments, _: Counting) -> Real:
    return np.sqrt(moments.spp / moments.syy)


def mean_ratio(moments: Moments, _: Counting) -> Real:
    return moments.predicted_mean / moments.actual_mean


def variation_ratio(moments: Moments, counting: Counting) -> Real:
    return sd_ratio(moments, counting) / mean_ratio(moments, counting)


def bias_loss(moments: Moments, _: Counting) -> Real:
    return _squared_bias(moments) / moments.syy


def slope_loss(moments: Moments, counting: Counting) -> Real:
    return square(1 - slope(moments, counting)) * moments.spp / moments.syy
