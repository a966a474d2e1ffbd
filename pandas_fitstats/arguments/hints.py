"""Advice for a wrong guess at an option, a metric or a method."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pandas_fitstats import metrics
from pandas_fitstats.metrics.table import bare_spelling, metric_spelled

# What other libraries call an argument. The first of its names that the method has is the one.
_ARGUMENTS = {
    ("actual", "y"): "actual y_true true truth obs observed observation target target_col actuals "
    "label labels y endog",
    ("predicted", "x"): "predicted y_pred y_hat yhat y_score y_prob y_proba pred preds prediction "
    "predictions forecast estimate model models simulated sim fitted exog",
    ("on", "predicted"): "x",
    ("by", "over"): "by groupby group_by group groups grouping key keys segment id_col index",
    ("weights",): "sample_weight sample_weights w case_weights",
    ("totals",): "margins subtotals overall grand_total rollup",
    ("ci",): "alpha confidence confidence_level conf_level conf_int level interval bootstrap",
    ("missing",): "skipna na_rm na_action nan_policy ignore_nan",
    ("min_n",): "min_periods min_count min_samples min_rows min_size",
    ("metrics", "metric"): "scoring scorer score scores measure measures stats",
    ("baseline",): "benchmark reference naive against",
    ("on",): "time date time_col date_col",
    ("every",): "freq frequency period rule step",
    ("quantiles",): "lower upper levels intervals bands quantile",
    ("wide",): "pivot matrix unstack",
    ("digits",): "decimals precision round",
    ("intercept",): "fit_intercept add_constant constant",
    ("adjust",): "correction padjust p_adjust multitest",
}
# These are never taken for the metric, since elsewhere they have another sign, unit or formula.
_NEAR_METRICS = {
    "rsq r²": "'r2' or 'pearson_squared'",
    "pbias percentbias": "'relative_bias'",
    "accuracy": "'forecast_accuracy'",
    "ssr": "'sse'",
    "rho": "'spearman'",
    "concordance": "'ccc'",
    "crps": "'wis'",
}
_METHODS = {
    "fitted fittedvalues": "Did you mean 'predict'?",
    "filter": "Filter the frame before the call, or the result of summary after it, with query.",
    "groupby": "Pass by=, or put the groupby first, as in df.groupby('store').fit.",
    "describe evaluate metrics stats all agg aggregate": "Did you mean 'summary'?",
    "regression regress lm linear_regression polyfit": "Did you mean 'ols'?",
    "linregress trend": "Did you mean 'line'?",
    "resid residual errors": "Did you mean 'residuals'?",
    "expanding": "Call rolling with window=None.",
}


def meant_argument(wrong: str, known: Iterable[str], only_synonyms: bool) -> str | None:
    """Find the argument that another library calls so, or that is spelled nearly so."""
    known = list(known)
    for names, others in _ARGUMENTS.items():
        if wrong.casefold() in others.split():
            return next((name for name in names if name in known), None)
    return None if only_synonyms else _nearest(wrong, known)


def metric_advice(wrong: object) -> str:
    """Suggest nothing that is only spelled alike: one letter makes mase of mae."""
    name = wrong if isinstance(wrong, str) else str(getattr(wrong, "__name__", ""))
    if advice := _related_metric(name):
        return advice
    if callable(wrong):
        return "For your own loss of each row, pass pandas_fitstats.metrics.mean_loss(function)."
    return "help(df.fit.summary) lists them all, such as 'r2', 'rmse' and 'mae'."


def method_advice(wrong: str, known: Iterable[str]) -> str:
    for guesses, advice in _METHODS.items():
        if wrong in guesses.split():
            return advice
    if of_metric := _related_metric(wrong):
        return of_metric
    if meant := _nearest(wrong, known):
        return f"Did you mean {meant!r}?"
    return "df.fit shows the methods, and help(df.fit.summary) the metrics."


def formula_advice(formula: str, method: str) -> str:
    """Write "y ~ x + C(kind)" as the call that it means."""
    y, _, terms = re.sub(r"\bC\((\w+)\)", r"\1", formula).partition("~")
    y, *x = (name.strip() for name in [y, *terms.split("+")])
    if all(name.isidentifier() for name in [y, *x]):
        return f"Call {method}({y!r}, {x!r})."
    return (
        f"Call {method}('y', ['x', 'z']), with a column for each product or transform. "
        "intercept=False stands for '- 1', and within='firm' for '| firm'."
    )


def _related_metric(name: str) -> str | None:
    if metric := metric_spelled(name.removeprefix("neg_")):  # as scikit-learn's scorers are named
        return f"Did you mean {metric.name!r}?"
    for guesses, meant in _NEAR_METRICS.items():
        if bare_spelling(name) in guesses.split():
            return f"Did you mean {meant}?"
    for maker in metrics.__all__:
        if f"_{maker}_" in f"_{name.casefold()}_":
            example = re.search(rf"\b{maker}\(.*?\)", getattr(metrics, maker).__doc__ or "")
            call = f"pandas_fitstats.metrics.{example[0] if example else maker + '(...)'}"
            return f"It has a parameter: give summary or score a metric such as {call}."
    return None


def _nearest(wrong: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(wrong.casefold(), list(known), 1, cutoff=0.7)), None)
