"""The metrics that a call names, and what they need of it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pandas as pd

from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.arguments.quantile_levels import at_levels
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import metric_named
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
    metrics = _look_up_all(given)
    remedy = "List it once, or make each with a name= of its own."
    refuse_repeats("metrics: the name", [metric.name for metric in metrics], remedy)
    for metric in metrics:
        _check_options(metric, options)
    return [at_levels(metric, options["quantiles"]) for metric in metrics]


def parse_metric(given: MetricLike, options: Options) -> Metric:
    metric = one_metric(given)
    _check_options(metric, options)
    return at_levels(metric, options["quantiles"])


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
    from pandas_fitstats.arguments.hints import metric_advice

    raise ValueError(f"There is no metric {given!r}. {metric_advice(given)}")


def _check_options(metric: Metric, options: Options) -> None:
    for option, meaning in _NEEDED_OPTIONS.items():
        if option in metric.needs and options.get(option) is None:
            raise ValueError(f"The metric {metric.name!r} needs {option}=, {meaning}.")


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
    if metric.better and metric.spread is not None:
        return
    lack = "no sound test" if metric.better else "no better direction"
    raise ValueError(
        f"metric={metric.name!r} has {lack}, so {method} cannot judge it. "
        "Choose one for which higher or lower is better, such as 'rmse', 'mae' or 'r2'."
    )
