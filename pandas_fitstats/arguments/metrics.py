"""The metrics that a call names, and what they need of it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pandas as pd

from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.arguments.quantile_levels import at_levels
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import METRICS, WEIGHTED_BY_ACTUAL
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.support.checks import refuse_repeats

MetricLike: TypeAlias = str | Metric
MetricList: TypeAlias = MetricLike | Sequence[MetricLike]

_NEEDED_OPTIONS = {
    "n_params": "the number of fitted parameters, intercept included",
    "baseline": "a column of reference predictions",
}


def parse_metrics(given: MetricList, options: Options) -> list[Metric]:
    """Look the metrics up, and check that the call has the options which they need."""
    listed = list(given) if pd.api.types.is_list_like(given) else [given]  # type: ignore[arg-type]
    if not listed:
        raise ValueError("metrics is empty. Name at least one metric, or leave the argument out.")
    metrics = [_look_up(metric, "metrics") for metric in listed]
    remedy = "List it once, or make each with a name= of its own."
    refuse_repeats("metrics: the name", [metric.name for metric in metrics], remedy)
    for metric in metrics:
        _check_options(metric, options)
    return [at_levels(metric, options["quantiles"]) for metric in metrics]


def parse_metric(given: MetricLike, options: Options) -> Metric:
    metric = one_metric(given)
    _check_options(metric, options)
    return at_levels(metric, options["quantiles"])


def one_metric(given: MetricLike) -> Metric:
    if isinstance(given, list | tuple):
        raise ValueError("metric takes one metric, and no list. For several, call summary.")
    return _look_up(given, "metric")


def _look_up(metric: object, argument: str) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str) and metric in METRICS:
        return METRICS[metric]
    from pandas_fitstats.arguments.hints import metric_advice

    raise ValueError(f"{argument}: there is no metric {metric!r}. {metric_advice(metric)}")


def _check_options(metric: Metric, options: Options) -> None:
    for option, meaning in _NEEDED_OPTIONS.items():
        if option in metric.needs and options.get(option) is None:
            raise ValueError(f"The metric {metric.name!r} needs {option}=, {meaning}.")


def refuse_actual_as_weights(
    metrics: Sequence[Metric], actuals: Sequence[Source], is_weight: Callable[[Source], bool]
) -> None:
    """Weighted twice, the large rows would hide the errors of all others."""
    names = [metric.name for metric in metrics if metric.name in WEIGHTED_BY_ACTUAL]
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
    if metric.better and metric.spread is not None:
        return
    lack = "no sound test" if metric.better else "no better direction"
    raise ValueError(
        f"metric={metric.name!r} has {lack}, so {method} cannot judge it. "
        "Choose one for which higher or lower is better, such as 'rmse', 'mae' or 'r2'."
    )
