"""A call's arguments, checked once for every front end and before any data is read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.extras import require
from pandas_fitstats.inputs.lookup import is_label, suggestion
from pandas_fitstats.numeric.metrics import METRICS, Counting, Metric
from pandas_fitstats.numeric.terms import Needs
from pandas_fitstats.options import DEFAULTS
from pandas_fitstats.window import Window

MAX_RESULT_ROWS = 100_000_000


class Comparison(NamedTuple):
    adjust: str | None


@dataclass(frozen=True)
class Request:
    pairs: list[tuple[Hashable, Hashable]]
    metric_names: list[str]
    by: list[Any]
    weights: Any
    counting: Counting
    missing: str
    dropna: bool
    sort: bool
    totals: bool
    baseline: Hashable | None
    ci: float | None
    cluster: Any
    window: Window | None
    comparison: Comparison | None

    @property
    def metrics(self) -> list[Metric]:
        return [METRICS[name] for name in self.metric_names]

    @property
    def needs(self) -> Needs:
        return Needs(self.weights is not None, self.reads("predicted"), self.reads("errors"))

    @property
    def rows_are_units(self) -> bool:
        return self.ci is not None and self.cluster is None and self.window is None

    def reads(self, need: str) -> bool:
        return any(need in metric.needs for metric in self.metrics)

    def check_size(self, groups: float) -> None:
        rows = groups * len(self.pairs) * len(self.metric_names)
        if rows > MAX_RESULT_ROWS:
            raise ValueError(
                f"The result would have {rows:,.0f} rows, and the limit is {MAX_RESULT_ROWS:,}. "
                "Look for a mistyped date, or use a coarser frequency, fewer keys or fewer metrics."
            )


def parse_request(
    actual: Any,
    predicted: Any,
    metrics: str | Sequence[str] | None,
    options: Mapping[str, Any],
    window: Window | None = None,
    comparison: Comparison | None = None,
) -> Request:
    """Check a call. ``metrics=None`` stands for the metrics of a summary."""
    given: dict[str, Any] = {**DEFAULTS, **options}
    by, baseline, totals = given["by"], given["baseline"], _flag(given, "totals")
    if baseline is not None and not is_label(baseline):
        raise TypeError(f"baseline must be one column label, not {type(baseline).__name__}.")
    if metrics is None:
        metrics = ["r2", "pearson", "rmse"]
        metrics += ["r2_baseline"] * (baseline is not None) + ["r2_within"] * (
            totals and not window
        )
    kind = choice("weight_kind", given["weight_kind"], ["sampling", "frequency"])
    request = Request(
        pairs=_pairs(_labels(actual, "actual"), _labels(predicted, "predicted")),
        metric_names=_metric_names(metrics),
        by=[] if by is None else by if isinstance(by, list) else [by],
        weights=given["weights"],
        counting=Counting(
            frequency=kind == "frequency" and given["weights"] is not None,
            min_n=whole_number("min_n", given["min_n"], 0),
            n_params=0
            if given["n_params"] is None
            else whole_number("n_params", given["n_params"], 0),
        ),
        missing=choice("missing", given["missing"], ["common", "pairwise", "raise"]),
        dropna=_flag(given, "dropna"),
        sort=_flag(given, "sort"),
        totals=totals,
        baseline=baseline,
        ci=None if given["ci"] is None and not comparison else _level(given["ci"]),
        cluster=given["cluster"],
        window=window,
        comparison=comparison,
    )
    _check_together(request, given)
    return request


def choice(argument: str, value: Any, allowed: Sequence[str | None]) -> Any:
    if not (isinstance(value, str | None) and value in allowed):
        raise ValueError(
            f"{argument} must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )
    return value


def whole_number(argument: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {value!r}.")
    return min(int(value), 2**62)


def _flag(given: Mapping[str, Any], argument: str) -> bool:
    if not isinstance(given[argument], bool | np.bool_):
        raise ValueError(f"{argument} must be True or False, not {given[argument]!r}.")
    return bool(given[argument])


def _level(ci: Any) -> float:
    if not isinstance(ci, Real) or not 0 < float(ci) < 1:
        raise ValueError(f"ci must be a level between 0 and 1, such as 0.95, not {ci!r}.")
    require("scipy.special", "stats")
    return float(ci)


def _labels(value: Any, argument: str) -> list[Hashable]:
    labels = list(value) if isinstance(value, list | pd.Index) else [value]
    if not labels:
        raise ValueError(f"{argument} is an empty list. Name at least one column.")
    for label in labels:
        if not is_label(label):
            raise TypeError(
                f"{argument} must be a column label or a list of them, not {type(label).__name__}. "
                "Add the values to the frame with assign, and pass the column's label."
            )
    return labels


def _pairs(actual: list[Hashable], predicted: list[Hashable]) -> list[tuple[Hashable, Hashable]]:
    if len(actual) == 1:
        actual = actual * len(predicted)
    elif len(predicted) == 1:
        predicted = predicted * len(actual)
    elif len(actual) != len(predicted):
        raise ValueError(
            f"actual has {len(actual)} labels and predicted has {len(predicted)}. "
            "Give one actual for all predictions, or two lists of equal length."
        )
    pairs = list(zip(actual, predicted, strict=True))
    _refuse_repeats("actual and predicted: the pair", pairs)
    return pairs


def _metric_names(metrics: Any) -> list[str]:
    names = list(metrics) if pd.api.types.is_list_like(metrics) else [metrics]
    if not names:
        raise ValueError("metrics is empty. Name at least one metric, or leave the argument out.")
    for name in names:
        if not isinstance(name, str) or name not in METRICS:
            raise ValueError(f"metrics: there is no metric {name!r}. {suggestion(name, METRICS)}")
    _refuse_repeats("metrics: the name", names)
    return names


def _refuse_repeats(described: str, items: list[Any]) -> None:
    if len(set(items)) < len(items):
        repeated = next(item for item in items if items.count(item) > 1)
        raise ValueError(f"{described} {repeated!r} is duplicated. List it once.")


def _check_together(request: Request, given: Mapping[str, Any]) -> None:
    wanted = {
        "n_params": "the number of fitted parameters, intercept included",
        "baseline": "a column of reference predictions",
    }
    for metric in request.metrics:
        for argument, meaning in wanted.items():
            if argument in metric.needs and given[argument] is None:
                raise ValueError(f"The metric {metric.name!r} needs {argument}=, {meaning}.")
        if request.comparison and not metric.better:
            ranked = [name for name, other in METRICS.items() if other.better]
            raise ValueError(
                f"metric={metric.name!r} has no better direction, so compare cannot judge it. "
                f"Choose from {', '.join(ranked)}."
            )
    if request.comparison and request.baseline is None:
        raise ValueError(f"compare needs baseline=, {wanted['baseline']}.")
    if request.cluster is not None and request.ci is None:
        raise ValueError("cluster only shapes intervals. Add ci=0.95, or leave cluster out.")
    if request.window and request.totals and request.reads("within"):
        raise ValueError("rolling has no 'r2_within' for totals. Use summary(totals=True) for it.")
