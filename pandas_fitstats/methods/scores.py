"""The metrics of each group, with their counts, intervals and tests."""

import numpy as np

from pandas_fitstats.inference.jackknife import Units
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.wide import Real, in_range, narrow
from pandas_fitstats.support.threads import scan
from pandas_fitstats.tally.layout import Layout, by_pair
from pandas_fitstats.tally.tally import Level

_BLOCK = 1 << 14

Grids = dict[str, np.ndarray]  # columns of the result, each groups × pairs × metrics


def score(found: list[Level], layout: Layout, request: Request) -> Grids:
    """Give the columns of the result from ``value`` on."""
    scores, counts = evaluate(layout.moments, request)
    if request.ci is not None:
        scores |= layout.in_order([_inference(level, request, request.ci) for level in found])
    if request.comparison:
        scores = with_verdicts(scores, request, request.comparison.adjust)
    return scores | counts


def evaluate(pairs: list[Moments], request: Request) -> tuple[Grids, Grids]:
    """Evaluate the metrics and the counts, a cache-sized block of groups at a time."""
    metrics, counting = request.metrics, request.counting
    shape = len(pairs[0]), len(pairs), len(metrics)
    scores: Grids = {"value": np.empty(shape), "reason": np.empty(shape, np.int8)}
    counts: Grids = {name: np.empty(shape, np.int64) for name in ("n", "n_dropped")}
    if request.weights is not None:
        counts |= {name: np.empty(shape) for name in ("weight_sum", "n_eff")}

    def fill(block: slice) -> None:
        for i, moments in enumerate(pairs):
            m = moments if shape[0] <= _BLOCK else moments[block]
            own = counts_of(m, request)
            for j, metric in enumerate(metrics):
                value, reason = metric.evaluate(m, counting)
                scores["value"][block, i, j], scores["reason"][block, i, j] = value, reason
                for name, count in own.items():
                    counts[name][block, i, j] = count

    scan(fill, shape[0], _BLOCK)
    return scores, counts


def counts_of(m: Moments, request: Request) -> dict[str, np.ndarray]:
    """Give the last columns of a result."""

    def effective(weight: Real, squares: Real) -> Real:
        return weight * weight / (squares + (m.n == 0))

    counts = {"n": m.n, "n_dropped": m.rows - m.n}
    if request.weights is not None:
        counts["weight_sum"] = counts["n_eff"] = narrow(m.weight)
        if not request.counting.frequency:
            counts["n_eff"] = narrow(in_range(effective, m.weight, m.weight_squares))
    return counts


def _inference(level: Level, request: Request, ci: float) -> Grids:
    from pandas_fitstats.inference import uncertainty

    def of_pair(groups: Moments, units: Units) -> dict[str, np.ndarray]:
        if request.comparison:
            return uncertainty.comparison(request.metrics[0], request.counting, groups, units, ci)
        return uncertainty.intervals(request.metrics, request.counting, groups, units, ci)

    pairs = map(of_pair, level.groups.moments, level.units)
    return by_pair([{name: values.T for name, values in pair.items()} for pair in pairs])


def with_verdicts(scores: Grids, request: Request, adjust: str | None) -> Grids:
    from pandas_fitstats.inference import inference

    p_value = scores["p_value"]
    p_adjusted = inference.adjusted(p_value.ravel(), adjust).reshape(p_value.shape)
    worse = scores["diff"] * request.metrics[0].better < 0
    verdict = np.where(p_adjusted < 1 - (request.ci or 0), worse, VERDICTS.index("inconclusive"))
    leading = {name: scores[name] for name in ("value", "baseline_value", "diff")}
    return leading | scores | {"p_adjusted": p_adjusted, "verdict": verdict}
