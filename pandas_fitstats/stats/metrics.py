"""The metric table. Totals, windows, intervals and comparisons all work from its entries."""

import numpy as np

from pandas_fitstats.stats import formulas
from pandas_fitstats.stats.arithmetic import square
from pandas_fitstats.stats.conditions import (
    ALL_ZERO,
    AS_PEARSON,
    AS_R2,
    AS_SLOPE,
    BAD_BASELINE,
    FLAT_WITHIN,
    NO_SPARE_ROWS,
    ONE_CONSTANT,
    ONE_ROW,
    ZERO_MEAN,
    ZERO_PREDICTED_MEAN,
)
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
from pandas_fitstats.stats.wide import Real


def _kling_gupta(name: str, title: str, spread_ratio: Formula, *undefined: Condition) -> Metric:
    parts = (formulas.pearson, spread_ratio, formulas.mean_ratio)

    def formula(moments: Moments, counting: Counting) -> Real:
        return 1 - np.sqrt(sum(square(part(moments, counting) - 1) for part in parts))

    spread = Jackknife(parts)
    return Metric(name, title, formula, UP_TO_ONE, HIGHER, undefined, ("predicted",), spread=spread)


def _sum_of(term: Term, name: str, title: str) -> Metric:
    """A mean times its weight would round a sum of whole numbers."""
    return Metric(name, title, lambda moments, _: moments.terms[term], LINEAR, needs=(term,))


# fmt: off
_TABLE = [
    # Shares of the variance
    Metric("r2", "R²", formulas.r2, SKILL, HIGHER, AS_R2),
    Metric("nse", "NSE", formulas.r2, SKILL, HIGHER, AS_R2),
    Metric("r2_adjusted", "Adjusted R²", formulas.r2_adjusted,
           SKILL, HIGHER, (*AS_R2, NO_SPARE_ROWS), ("n_params",)),
    Metric("r2_within", "R² within", formulas.r2_within,
           SKILL, HIGHER, (ONE_ROW, FLAT_WITHIN), ("within",)),
    Metric("explained_variance", "Explained variance", formulas.explained_variance,
           SKILL, HIGHER, AS_R2, ("error_spread", "predicted")),
    Metric("explained_ratio", "Explained ratio", formulas.explained_ratio,
           LOG, 0, AS_R2, ("predicted", ERROR), ideal=1),

    # Errors in the units of the actual
    mean_of(SQUARED_ERROR, "rmse", "RMSE", root=True),
    mean_of(SQUARED_ERROR, "mse", "MSE"),
    mean_of(ABS_ERROR, "mae", "MAE"),
    mean_of(ERROR, "bias", "Bias", scale=LINEAR, better=0),
    Metric("sse", "SSE", lambda moments, _: moments.sse, LOG, LOWER),
    ordered(ErrorQuantile(0.5), "median_ae", "Median AE", LOG, LOWER),
    Metric("max_error", "Max error", lambda moments, _: moments.terms[formulas.LARGEST_ERROR],
           LOG, LOWER, needs=(formulas.LARGEST_ERROR,), spread=None),
    Metric("error_sd", "Error SD", formulas.error_sd,
           LOG, LOWER, (ONE_ROW,), ("error_spread", "predicted")),
    Metric("residual_se", "Residual SE", formulas.residual_se,
           LOG, LOWER, (NO_SPARE_ROWS,), ("n_params",)),

    # Errors relative to the actual
    mean_of(formulas.RELATIVE_ERROR, "mape", "MAPE", outside="zero_actual", percent=True),
    mean_of(formulas.SYMMETRIC_ERROR, "smape", "sMAPE", scale=LOG._replace(high=2), percent=True),
    Metric("wape", "WAPE", formulas.wape,
           LOG, LOWER, (ALL_ZERO,), (ABS_ERROR, formulas.ABS_ACTUAL), percent=True),
    Metric("relative_bias", "Relative bias", formulas.relative_bias,
           LINEAR, 0, (ZERO_MEAN,), (ERROR,), percent=True),
    Metric("nrmse", "NRMSE", formulas.nrmse, LOG, LOWER, (ZERO_MEAN,), percent=True),
    mean_of(formulas.SQUARED_LOG_ERROR, "rmsle", "RMSLE", root=True, outside="out_of_domain"),

    # Errors relative to a baseline
    Metric("r2_baseline", "R² vs baseline", formulas.r2_baseline,
           SKILL, HIGHER, BAD_BASELINE, ("baseline",)),
    Metric("relative_mae", "Relative MAE", formulas.relative_mae,
           LOG, LOWER, BAD_BASELINE, ("baseline", ABS_ERROR)),

    # Correlation and agreement
    Metric("pearson", "r", formulas.pearson, CORRELATION, HIGHER, AS_PEARSON, ("predicted",)),
    Metric("pearson_squared", "r²", formulas.pearson_squared,
           SQUARED_CORRELATION, HIGHER, AS_PEARSON, ("predicted",)),
    ordered(RankCorrelation(), "spearman", "Spearman ρ",
            CORRELATION, HIGHER, AS_PEARSON, ("predicted",)),
    Metric("ccc", "CCC", formulas.concordance,
           CORRELATION, HIGHER, (ONE_ROW, ONE_CONSTANT), ("predicted", ERROR)),
    _kling_gupta("kge", "KGE", formulas.sd_ratio, *AS_PEARSON, ZERO_MEAN),
    _kling_gupta("kge_2012", "KGE (2012)", formulas.variation_ratio,
                 *AS_PEARSON, ZERO_MEAN, ZERO_PREDICTED_MEAN),

    # Calibration
    Metric("slope", "Calibration slope", formulas.slope,
           LINEAR, 0, AS_SLOPE, ("predicted",), ideal=1),
    Metric("intercept", "Calibration intercept", formulas.intercept,
           LINEAR, 0, AS_SLOPE, ("predicted",)),
    Metric("sd_ratio", "SD ratio", formulas.sd_ratio, LOG, 0, AS_R2, ("predicted",), ideal=1),
    Metric("bias_loss", "Bias loss", formulas.bias_loss, ROOT, LOWER, AS_R2, (ERROR,)),
    Metric("slope_loss", "Slope loss", formulas.slope_loss,
           ROOT, LOWER, AS_PEARSON, ("predicted",)),
    Metric("actual_mean", "Actual mean", lambda moments, _: moments.actual_mean, LINEAR),
    Metric("predicted_mean", "Predicted mean", lambda moments, _: moments.predicted_mean,
           LINEAR, needs=("predicted",)),

    # Sums, to stand beside the errors
    _sum_of(formulas.ACTUAL, "actual_sum", "Actual sum"),
    _sum_of(formulas.PREDICTED, "predicted_sum", "Predicted sum"),
    _sum_of(ERROR, "error_sum", "Error sum"),

    # Quantiles and probabilities
    WIS, BRIER, LOG_LOSS, AUC,
]
# fmt: on

METRICS = {metric.name: metric for metric in _TABLE}

# Each is the mean of a relative error, in which a row counts by its actual.
WEIGHTED_BY_ACTUAL = ("wape", "relative_bias")
