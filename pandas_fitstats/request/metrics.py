"""The metrics that a call names, and what they need of it."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from pandas_fitstats.request.checks import refuse_repeats
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.terms import ABS_ERROR, ERROR, FUSED, Needs, Term

MetricLike: TypeAlias = str | Metric
MetricList: TypeAlias = MetricLike | Sequence[MetricLike]

_MADE = {  # by pandas_fitstats.metrics, with an example of the argument
    "mase": "'scale column'",
    "rmsse": "'scale column'",
    "pinball": "0.9",
    "huber": "1.5",
    "tweedie": "1.5",
    "hit_rate": "15",
    "error_quantile": "0.9",
    "mean_loss": "function",
}
_ARGUMENTS = {
    "n_params": "the number of fitted parameters, intercept included",
    "baseline": "a column of reference predictions",
}


def parse_metrics(metrics: MetricList) -> list[Metric]:
    given = list(metrics) if pd.api.types.is_list_like(metrics) else [metrics]  # type: ignore[arg-type]
    if not given:
        raise ValueError("metrics is empty. Name at least one metric, or leave the argument out.")
    found = [_look_up(metric) for metric in given]
    remedy = "List it once, or make each with a name= of its own."
    refuse_repeats("metrics: the name", [metric.name for metric in found], remedy)
    return found


def spelled_like(name: str) -> str | None:
    """Find the metric whose name differs only in case or punctuation, and never another one."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold().replace("²", "2"))

    spellings = {"rsquared": "r2", "pearsonr": "pearson", "adjustedr2": "r2_adjusted"}
    return (spellings | {letters(known): known for known in METRICS}).get(letters(name))


def maker_of(name: str) -> str | None:
    """Give the call that makes a metric with a parameter, for a name such as "pinball_0.9"."""
    found = re.fullmatch(rf"({'|'.join(_MADE)})(?:_(-?\d+\.?\d*))?", name.casefold())
    return found and f"pandas_fitstats.metrics.{found[1]}({found[2] or _MADE[found[1]]})"


def _look_up(metric: object) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str) and metric in METRICS:
        return METRICS[metric]
    meant = spelled_like(metric) if isinstance(metric, str) else None
    advice = f"Did you mean {meant!r}?" if meant else f"Choose from {', '.join(METRICS)}."
    if call := maker_of(str(getattr(metric, "__name__", metric))):
        advice = f"It has a parameter: pass {call}."
    elif callable(metric):
        advice = "For your own loss of each row, pass pandas_fitstats.metrics.mean_loss(function)."
    elif not meant:
        advice += f" pandas_fitstats.metrics makes {', '.join(_MADE)}."
    raise ValueError(f"metrics: there is no metric {metric!r}. {advice}")


def needs_of(metrics: Sequence[Metric], weighted: bool) -> Needs:
    needs = dict.fromkeys(need for metric in metrics for need in metric.needs)
    return Needs(
        weighted=weighted,
        predicted="predicted" in needs,
        errors=ERROR in needs or ABS_ERROR in needs,
        error_spread="error_spread" in needs,
        terms=tuple(need for need in needs if isinstance(need, Term) and need not in FUSED),
    )


def check_needs(metrics: Sequence[Metric], options: Mapping[str, object]) -> None:
    for metric in metrics:
        for argument, meaning in _ARGUMENTS.items():
            if argument in metric.needs and options[argument] is None:
                raise ValueError(f"The metric {metric.name!r} needs {argument}=, {meaning}.")


def refuse_without_rows(metrics: Sequence[Metric], where: str) -> None:
    for metric in metrics:
        if metric.needs_rows:
            raise ValueError(
                f"The metric {metric.name!r} needs all rows of a group at once, which {where} "
                "cannot give it. Use df.fit.summary for it, or a metric such as mae or pearson."
            )


def check_comparable(metric: Metric, method: str = "compare") -> None:
    if not (metric.better and metric.interval):
        lack = "no sound test" if metric.better else "no better direction"
        judged = [name for name, other in METRICS.items() if other.better and other.interval]
        raise ValueError(
            f"metric={metric.name!r} has {lack}, so {method} cannot judge it. "
            f"Choose from {', '.join(judged)}."
        )
