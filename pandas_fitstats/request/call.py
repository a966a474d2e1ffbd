"""A call's arguments, checked once for every front end and before any data is read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.request.checks import choice, whole_number
from pandas_fitstats.request.limits import check_result_rows
from pandas_fitstats.request.metrics import (
    MetricList,
    check_comparable,
    check_needs,
    needs_of,
    parse_metrics,
)
from pandas_fitstats.request.values import Named, pair_up, parse_baseline, parse_columns
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.support.extras import require

DEFAULTS: dict[str, Any] = {
    "by": None,
    "over": None,
    "average": "equal",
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
    "wide": False,
}

# The columns of a wide result that stand beside those of the metrics.
_BESIDE_METRICS = (
    *("level", "actual", "predicted", "reason", "ci_reason", "verdict"),
    *("n_groups", "n_undefined", "n", "n_dropped", "weight_sum", "n_eff"),
)


class Comparison(NamedTuple):
    adjust: str | None


class Sources(NamedTuple):
    """Where the numbers behind the names in ``pairs`` and ``baseline`` come from."""

    actual: Named
    predicted: Named
    baseline: Named


@dataclass(eq=False, repr=False)  # each method that it writes slows the import
class Request:
    """What a call asks for. Change a copy, with ``replace``."""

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
    sources: Sources
    weight_kind: str
    over: list[Any]
    average: str
    wide: bool
    others: Mapping[str, Sequence[Hashable]]  # by argument, more columns that the method reads
    averaged: int = 0  # how many of the first keys in ``by`` were given as ``over``

    @property
    def named_keys(self) -> list[tuple[str, Any]]:
        """Give each key of ``by`` after the argument that named it."""
        return [("over" if i < self.averaged else "by", key) for i, key in enumerate(self.by)]

    def before_averaging(self) -> "Request":
        """Ask for the scores that ``over`` averages. Its keys lead, so totals keep them apart."""
        keys = [*self.over, *self.by]
        return replace(self, by=keys, averaged=len(self.over), over=[], ci=None)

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
    actual: object,
    predicted: object,
    metrics: MetricList | None,
    options: Mapping[str, Any],
    window: Window | None = None,
    comparison: Comparison | None = None,
    roles: tuple[str, str] = ("actual", "predicted"),
    weight_kinds: Sequence[str] = ("sampling", "frequency"),
    others: Mapping[str, Sequence[Hashable]] | None = None,
) -> Request:
    """Check a call. ``metrics=None`` stands for the metrics of a summary.

    ``roles`` are the method's own names for its first two, which errors use.
    """
    given: dict[str, Any] = {**DEFAULTS, **options}
    sources = Sources(
        parse_columns(actual, roles[0]),
        parse_columns(predicted, roles[1]),
        parse_baseline(given["baseline"]),
    )
    baseline, totals = next(iter(sources.baseline.names), None), _flag(given, "totals")
    if metrics is None:
        metrics = ["r2", "pearson", "rmse"]
        metrics += ["r2_baseline"] * (baseline is not None)
        metrics += ["r2_within"] * (totals and not window)
    n_params = 0 if given["n_params"] is None else whole_number("n_params", given["n_params"], 0)
    kind = choice("weight_kind", given["weight_kind"], weight_kinds)
    request = Request(
        pairs=pair_up(sources.actual, sources.predicted),
        metrics=parse_metrics(metrics),
        by=as_list(given["by"]),
        weights=given["weights"],
        counting=Counting(
            frequency=kind == "frequency" and given["weights"] is not None,
            min_n=whole_number("min_n", given["min_n"], 0),
            n_params=n_params,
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
        sources=sources,
        weight_kind=kind,
        over=as_list(given["over"]),
        average=choice("average", given["average"], ["equal", "weighted"]),
        wide=_flag(given, "wide"),
        others=others or {},
    )
    _check_together(request, given)
    return request


def _flag(given: Mapping[str, Any], argument: str) -> bool:
    if not isinstance(given[argument], bool | np.bool_):
        raise ValueError(f"{argument} must be True or False, not {given[argument]!r}.")
    return bool(given[argument])


def _level(ci: object) -> float:
    if not isinstance(ci, Real) or not 0 < float(ci) < 1:
        raise ValueError(f"ci must be a level between 0 and 1, such as 0.95, not {ci!r}.")
    require("scipy.special", "stats")
    return float(ci)


def parse_adjust(adjust: object, ci: float | None) -> str | None:
    if choice("adjust", adjust, ["holm", "fdr", None]) != "holm" and ci is None:
        raise ValueError("adjust only shapes tests. Add ci=0.95, or leave adjust out.")
    return None if adjust is None else str(adjust)


def as_list(keys: Any) -> list[Any]:
    return [] if keys is None else keys if isinstance(keys, list) else [keys]


def _check_together(request: Request, given: Mapping[str, Any]) -> None:
    check_needs(request.metrics, given)
    if request.comparison:
        if not (request.over and request.metrics[0].better):  # a t test suits any such metric
            check_comparable(request.metrics[0])
        if request.baseline is None:
            raise ValueError("compare needs baseline=, a column of reference predictions.")
    if request.average == "weighted" and not request.over:
        raise ValueError("average only shapes the mean of over=. Add over, or leave average out.")
    if request.over and request.cluster is not None:
        raise ValueError(
            "over and cluster cannot be combined: the values of over are already the units of "
            "intervals and tests. Leave one of them out."
        )
    if request.wide:
        _check_wide_names(request.metric_names)
    if request.cluster is not None and request.ci is None:
        raise ValueError("cluster only shapes intervals. Add ci=0.95, or leave cluster out.")
    if request.window and request.totals and request.reads("within"):
        raise ValueError("rolling has no 'r2_within' for totals. Use summary(totals=True) for it.")


def _check_wide_names(metrics: list[str]) -> None:
    bounds = [f"{name}_{side}" for name in metrics for side in ("low", "high")]
    if taken := [name for name in metrics if name in _BESIDE_METRICS or name in bounds]:
        raise ValueError(
            f"With wide=True, the metric {taken[0]!r} would take the name of another column. "
            "Give it another name=."
        )
