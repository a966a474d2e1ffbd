"""The value of each metric in each group, and the counts that end every result."""

from typing import TypeAlias

import numpy as np

from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.wide import Real, in_range, narrow
from pandas_fitstats.support.threads import scan
from pandas_fitstats.tally.plan import Plan

Grids: TypeAlias = dict[str, np.ndarray]  # columns of a result, each groups × pairs × metrics

_BLOCK = 1 << 14


def evaluate(pairs: list[Moments], plan: Plan) -> tuple[Grids, Grids]:
    """Give the values with their reasons, and the counts, a cache-sized block at a time."""
    groups = len(pairs[0])
    shape = groups, len(pairs), len(plan.metrics)
    scores: Grids = {"value": np.empty(shape), "reason": np.empty(shape, np.int8)}
    counts: Grids = {name: np.empty(shape, np.int64) for name in ("n", "n_dropped")}
    if plan.columns.weights is not None:
        counts |= {name: np.empty(shape) for name in ("weight_sum", "n_eff")}

    def fill(block: slice) -> None:
        for pair, all_groups in enumerate(pairs):
            moments = all_groups if groups <= _BLOCK else all_groups[block]
            block_counts = counts_of(moments, plan)
            for position, metric in enumerate(plan.metrics):
                at = block, pair, position
                scores["value"][at], scores["reason"][at] = metric.evaluate(moments, plan.counting)
                for name, count in block_counts.items():
                    counts[name][at] = count

    scan(fill, groups, _BLOCK)
    return scores, counts


def counts_of(moments: Moments, plan: Plan) -> dict[str, np.ndarray]:
    """Give the last columns of a result."""

    def effective(weight: Real, squares: Real) -> Real:
        return weight * weight / (squares + (moments.n == 0))

    counts = {"n": moments.n, "n_dropped": moments.rows - moments.n}
    if plan.columns.weights is not None:
        counts["weight_sum"] = counts["n_eff"] = narrow(moments.weight)
        if not plan.counting.frequency:
            counts["n_eff"] = narrow(in_range(effective, moments.weight, moments.weight_squares))
    return counts
