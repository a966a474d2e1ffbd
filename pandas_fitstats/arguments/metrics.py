"""The metrics that a call names, and what they need of it."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import pandas as pd

from pandas_fitstats import metrics as makers
from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.arguments.quantile_levels import at_levels
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import bare_spelling, metric_named, metric_spelled
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.support.checks import refuse_repeats

MetricLike: TypeAlias = str | Metric
MetricList: TypeAlias = MetricLike | Sequence[MetricLike]

_NEEDED_OPTIONS = {
    "n_params": "the number of fitted parameters, intercept included",
    "baseline": "a column of reference predictions",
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


def parse_metrics(given: MetricList, options: Options) -> list[Metric]:
    """Look the metrics up, and check that the call has the options which they need."""
    metrics = _look_up_all(given)
    remedy = "List it once, or make each with a name= of its own."
    refuse_repeats("metrics: the name", [metric.name for metric in metrics], remedy)
    for metric in metrics:
        for option, meaning in _NEEDED_OPTIONS.items():
            if option in metric.needs and options.get(option) is None:
                raise ValueError(f"The metric {metric.name!r} needs {option}=, {meaning}.")
    return [at_levels(metric, options["quantiles"]) for metric in metrics]


def parse_metric(given: MetricLike, options: Options) -> Metric:
    return parse_metrics(one_metric(given), options)[0]


def one_metric(given: MetricList) -> Metric:
    first, *others = _look_up_all(given)
    if others:
        raise ValueError("metric: this method judges by one metric. Call it once for each.")
    return first


def _look_up_all(given: MetricList) -> list[Metric]:
    listed = list(given) if pd.api.types.is_list_like(given) else [given]  # type: ignore[arg-type]
    if not listed:
        raise ValueError("metrics is empty. Name at least one metric, or leave the argument out.")
    return [_look_up(metric) for metric in listed]


def _look_up(given: object) -> Metric:
    if isinstance(given, Metric):
        return given
    if isinstance(given, str) and (metric := metric_named(given)):
        return metric
    if callable(given):
        own_loss = (
            "For your own loss of each row, pass pandas_fitstats.metrics.mean_loss(function)."
        )
        advice = related_metric(getattr(given, "__name__", "")) or own_loss
    else:
        advice = related_metric(str(given)) or "help(df.fit.summary) lists them all."
    raise ValueError(f"There is no metric {given!r}. {advice}")


def related_metric(name: str) -> str | None:
    """Suggest nothing that is only spelled alike: one letter makes mase of mae."""
    if metric := metric_spelled(name.removeprefix("neg_")):  # as scikit-learn's scorers are named
        return f"Did you mean {metric.name!r}?"
    for guesses, meant in _NEAR_METRICS.items():
        if bare_spelling(name) in guesses.split():
            return f"Did you mean {meant}?"
    for maker in makers.__all__:
        if f"_{maker}_" in f"_{name.casefold()}_":
            example = re.search(rf"\b{maker}\(.*?\)", getattr(makers, maker).__doc__ or "")
            call = f"pandas_fitstats.metrics.{example[0] if example else maker + '(...)'}"
            return f"It has a parameter: give summary or score a metric such as {call}."
    return None


def refuse_actual_as_weights(
    metrics: Sequence[Metric], actuals: Sequence[Source], is_weight: Callable[[Source], bool]
) -> None:
    """Weighted twice, the large rows would hide the errors of all others."""
    names = [metric.name for metric in metrics if metric.weighted_by_actual]
    if not names:
        return
    for actual in {actual.name: actual for actual in actuals}.values():
        if is_weight(actual):
            raise ValueError(
                f"{names[0]} is already weighted by the actual, so weights that hold "
                f"{actual.name!r} too would count it twice. Leave weights out for this metric."
            )


def needs_of(metrics: Sequence[Metric], weighted: bool) -> Needs:
    return Needs.of([need for metric in metrics for need in metric.needs], weighted)


def why_rows_are_needed(metrics: Sequence[Metric], where: str) -> str | None:
    for metric in metrics:
        if metric.needs_rows:
            return (
                f"The metric {metric.name!r} needs all rows of a group at once, which {where} "
                "cannot give it. Use df.fit.summary for it, or a metric such as mae or pearson."
            )
    return None


def check_comparable(metric: Metric, method: str = "compare") -> None:
    if metric.better and metric.interval is not None:
        return
    lack = "no sound test" if metric.better else "no better direction"
    raise ValueError(
        f"metric={metric.name!r} has {lack}, so {method} cannot judge it. "
        "Choose one for which higher or lower is better, such as 'rmse', 'mae' or 'r2'."
    )
