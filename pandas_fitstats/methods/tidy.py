"""The tidy result: one row per group, pair of columns and metric. Or its wide form."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.reasons import DEFINED
from pandas_fitstats.tally.evaluation import Grids, counts_of
from pandas_fitstats.tally.layout import Layout, by_pair
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels

if TYPE_CHECKING:
    from pandas_fitstats.methods.scores import Scores


def arranged(grids: Grids, layout: Layout, plan: Scores) -> pd.DataFrame:
    """Put the keys and labels before the scores, with the metrics down or across."""
    columns, names = plan.columns, [metric.name for metric in plan.metrics]
    if plan.wide:
        return build_result(layout, {**pair_labels(columns), **_across(grids, names)}, len(columns))

    labels: dict[Hashable, LabelColumn] = pair_labels(columns, each=len(names))
    labels["metric"] = LabelColumn.of(names)
    return build_result(layout, {**labels, **grids}, len(columns) * len(names))


def count_grids(layout: Layout, plan: Scores) -> Grids:
    """Give the counts that end a result, which all metrics share."""
    counts = by_pair([counts_of(groups, plan) for groups in layout.moments])
    return {name: grid[..., None].repeat(len(plan.metrics), -1) for name, grid in counts.items()}


def check_wide_names(metrics: Sequence[Metric]) -> None:
    names = [metric.name for metric in metrics]
    taken = {"level", "actual", "predicted", "verdict", *_SHARED}
    taken |= {name + suffix for name in names for suffix in ("_low", "_high")}
    for name in names:
        if name in taken:
            raise ValueError(
                f"With wide=True, the metric {name!r} would take the name of another column. "
                "Give it another name=."
            )


def _across(grids: Grids, metrics: list[str]) -> Grids:
    """Give each metric its own columns, and keep one of each reason and count."""
    columns = {}
    for position, metric in enumerate(metrics):
        for name, suffix in _SUFFIXES.items():
            if name in grids:
                columns[metric + suffix] = grids[name][..., position]
    for name, one_for_all in _SHARED.items():
        if name in grids:
            columns[name] = one_for_all(grids[name])
    return columns


def _first_reason(reasons: np.ndarray) -> np.ndarray:
    first = (reasons != DEFINED).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(reasons, first, axis=-1)


_SUFFIXES = {"value": "", "ci_low": "_low", "ci_high": "_high"}
_SHARED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "reason": _first_reason,
    "ci_reason": _first_reason,
    "n_groups": lambda counts: counts.min(axis=-1),
    "n_undefined": lambda counts: counts.max(axis=-1),
    **dict.fromkeys(["n", "n_dropped", "weight_sum", "n_eff"], lambda counts: counts[..., 0]),
}
