"""The one right name for a wrong guess at an option, a metric or a method."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pandas_fitstats.metrics.table import METRICS

# What other libraries call an argument. The first of its names that the method has is the one.
_ARGUMENTS = {
    ("actual", "y"): "actual y_true true truth obs observed observation target target_col actuals "
    "label labels y endog",
    ("predicted", "x"): "predicted y_pred y_hat yhat y_score y_prob y_proba pred preds prediction "
    "predictions forecast estimate model models simulated sim fitted x exog",
    ("by",): "groupby group_by group groups grouping key keys segment id_col index",
    ("weights",): "sample_weight sample_weights w case_weights",
    ("totals",): "margins subtotals overall grand_total rollup",
    ("ci",): "alpha confidence confidence_level conf_level conf_int level interval bootstrap",
    ("missing",): "skipna na_rm na_action nan_policy ignore_nan",
    ("min_n",): "min_periods min_count min_samples min_rows min_size",
    ("metrics", "metric"): "metric metrics scoring scorer score scores measure measures stats",
    ("baseline",): "benchmark reference naive against",
    ("on",): "time date time_col date_col",
    ("every",): "freq frequency period rule step",
    ("quantiles",): "lower upper levels intervals bands quantile",
    ("wide",): "pivot matrix unstack",
    ("digits",): "decimals precision round",
    ("intercept",): "fit_intercept add_constant constant",
    ("adjust",): "correction padjust p_adjust multitest",
}
_METRICS = {
    "r2": "rsquared rsq coefficientofdetermination",
    "r2_adjusted": "adjustedr2 adjr2 r2adj rsquaredadj adjustedrsquared",
    "pearson": "pearsonr corr correlation corrcoef",
    "spearman": "spearmanr rho rankcorrelation",
    "rmse": "rootmeansquarederror rootmeansquareerror rmsd",
    "mse": "meansquarederror meansquareerror",
    "mae": "meanabsoluteerror l1",
    "median_ae": "medianabsoluteerror medae mdae",
    "mape": "meanabsolutepercentageerror",
    "smape": "symmetricmeanabsolutepercentageerror",
    "wape": "wmape weightedmape",
    "rmsle": "rootmeansquaredlogerror",
    "bias": "me meanerror mbe meanbiaserror",
    "relative_bias": "pbias percentbias",
    "relative_mae": "rmae",
    "sse": "rss ssr",
    "nse": "nashsutcliffe",
    "ccc": "concordance",
    "auc": "rocauc auroc",
    "brier": "brierscoreloss",
    "log_loss": "crossentropy",
    "wis": "crps weightedintervalscore",
}
_MADE = {  # by pandas_fitstats.metrics, with an example of the argument
    "mase": "history=past, id='series', on='day'",
    "rmsse": "history=past, id='series', on='day'",
    "pinball": "0.9",
    "huber": "1.5",
    "tweedie": "1.5",
    "hit_rate": "15",
    "error_quantile": "0.9",
    "share_below": "0.9",
    "coverage": "0.8",
    "interval_width": "0.8",
    "interval_score": "0.8",
    "mean_loss": "function",
}
_METHODS = {
    "predict": "It scores predictions that you have. For a regression's fitted values, "
    "subtract residuals(y, x) from y.",
    "filter": "Filter the frame before the call, or the result of summary after it, with query.",
    "groupby": "Pass by=, or put the groupby first, as in df.groupby('store').fit.",
    "describe evaluate metrics stats all agg aggregate": "Did you mean 'summary'?",
    "regression regress lm linear_regression polyfit": "Did you mean 'ols'?",
    "linregress trend": "Did you mean 'line'?",
    "correlation corrcoef": "Did you mean 'corr'?",
    "resid residual errors": "Did you mean 'residuals'?",
    "expanding": "Call rolling with window=None.",
}


def nearest(wrong: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(wrong.casefold(), list(known), 1, cutoff)), None)


def meant_argument(wrong: str, known: Iterable[str], only_synonyms: bool) -> str | None:
    """Find the argument that another library calls so, or that is spelled nearly so."""
    known = list(known)
    for names, others in _ARGUMENTS.items():
        if wrong.casefold() in others.split():
            return next((name for name in names if name in known), None)
    return None if only_synonyms else nearest(wrong, known, cutoff=0.7)


def meant_metric(wrong: str) -> str | None:
    """Find the metric that this names elsewhere. One letter may make another, as mae and mase."""
    known = {_letters(name): name for name in METRICS}
    for name, others in _METRICS.items():
        if name in METRICS:
            known |= dict.fromkeys(others.split(), name)
    letters = _letters(wrong)
    plain = letters.removeprefix("neg").removesuffix("score")  # as scikit-learn's scorers are named
    return known.get(letters) or known.get(plain)


def maker_of(name: str) -> str | None:
    """Give the call that makes a metric with a parameter, for a name such as "pinball_0.9"."""
    name = re.sub(
        r"^mean_(?=\w+_(loss|deviance)$)|(?<!^mean)_(loss|deviance)$", "", name.casefold()
    )
    if match := re.fullmatch(rf"({'|'.join(_MADE)})(?:_(-?\d+\.?\d*))?", name):
        return f"pandas_fitstats.metrics.{match[1]}({match[2] or _MADE[match[1]]})"
    return None


def metric_advice(wrong: object) -> str:
    name = wrong if isinstance(wrong, str) else str(getattr(wrong, "__name__", ""))
    if call := maker_of(name):
        return f"It has a parameter: pass {call}."
    if meant := meant_metric(name):
        return f"Did you mean {meant!r}?"
    if callable(wrong):
        return "For your own loss of each row, pass pandas_fitstats.metrics.mean_loss(function)."
    return "help(df.fit.summary) lists them all, such as 'r2', 'rmse' and 'mae'."


def method_advice(wrong: str, known: Iterable[str]) -> str:
    for guesses, advice in _METHODS.items():
        if wrong in guesses.split():
            return advice
    metric = meant_metric(wrong)
    if given := repr(metric) if metric else maker_of(wrong):
        return (
            f"For that metric, call summary(actual, predicted, metrics={given}), "
            f"or score(actual, predicted, metric={given}) for the number alone."
        )
    if meant := nearest(wrong, known, cutoff=0.7):
        return f"Did you mean {meant!r}?"
    return "Other metrics come from summary(metrics=...)."


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold().replace("²", "2"))
