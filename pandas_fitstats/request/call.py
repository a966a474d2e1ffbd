"""A call's arguments, checked once for every front end and before any data is read."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.request.checks import choice, refuse_repeats, whole_number
from pandas_fitstats.request.limits import check_result_rows
from pandas_fitstats.request.metrics import (
    MetricList,
    check_comparable,
    check_needs,
    needs_of,
    parse_metrics,
)
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.support.extras import require
from pandas_fitstats.support.labels import is_label

DEFAULTS: dict[str, Any] = {
    "by": None,
    "weights": None,
    "weight_kind": "sampling",
    "missing": "common",
    "min_n": 1,
    "n_params": None,
    "dropna": False,
    "sort": True,
    "totals": False,
    "baseline": None,
    "ci": None,
    "cluster": None,
}


class Comparison(NamedTuple):
    adjust: str | None


@dataclass(frozen=True)
class Request:
    pairs: list[tuple[Hashable, Hashable]]
    metrics: list[Metric]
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
    def metric_names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.metrics, weighted=self.weights is not None)

    @property
    def rows_are_units(self) -> bool:
        return self.ci is not None and self.cluster is None and self.window is None

    def reads(self, need: str) -> bool:
        return any(need in metric.needs for metric in self.metrics)

    def check_size(self, groups: float) -> None:
        check_result_rows(groups * len(self.pairs) * len(self.metrics))


def parse_request(
    actual: Any,
    predicted: Any,
    metrics: MetricList | None,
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
        metrics=parse_metrics(metrics),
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
    refuse_repeats("actual and predicted: the pair", pairs)
    return pairs


def _check_together(request: Request, given: Mapping[str, Any]) -> None:
    check_needs(request.metrics, given)
    if request.comparison:
        check_comparable(request.metrics[0])
        if request.baseline is None:
            raise ValueError("compare needs baseline=, a column of reference predictions.")
    if request.cluster is not None and request.ci is None:
        raise ValueError("cluster only shapes intervals. Add ci=0.95, or leave cluster out.")
    if request.window and request.totals and request.reads("within"):
        raise ValueError("rolling has no 'r2_within' for totals. Use summary(totals=True) for it.")
