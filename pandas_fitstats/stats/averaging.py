"""The mean of many scores, as over series or folds, with its spread and its t interval.

Scores are predictions × cells, and NaN where they do not count. Each run of cells is one average.
"""

from functools import cached_property

import numpy as np

from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import Real, Wide, quiet, widen

_FIXED_POINT = 2.0**60
_FEW_RIVALS = 64  # up to here, matching each with all others is faster than sorting


def run_sums(values: np.ndarray, runs: Ranges) -> np.ndarray:
    """Add up each run pairwise, so that rounding grows with the logarithm of its length."""
    return np.add.reduceat(values, runs.first, axis=-1)


def run_sums_of_weights(weights: Real, runs: Ranges) -> Wide:
    relative, exponent = _relative(widen(weights), runs)
    return Wide(run_sums(relative, runs), exponent)


def _per_cell(of_runs: np.ndarray, runs: Ranges) -> np.ndarray:
    return of_runs if len(runs.first) == 1 else of_runs.repeat(runs.length, axis=-1)


def _relative(weights: Wide, runs: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """Divide each run by a power of two that brings its largest near 1, and give the exponents."""
    top = np.maximum.reduceat(weights.exponent, runs.first, axis=-1)
    with np.errstate(under="ignore"):
        return np.ldexp(weights.mantissa, weights.exponent - _per_cell(top, runs)), top


class Average:
    """Statistics of the scores in each run, by their weights or else all alike."""

    def __init__(self, scores: np.ndarray, weights: Wide | None, runs: Ranges) -> None:
        self._scores, self._runs, self._equal = scores, runs, weights is None
        self._counted = scores == scores
        complete = bool(self._counted.all())
        self.count = np.tile(runs.length.astype(np.int64), (len(scores), 1))
        if not complete:
            self.count = np.add.reduceat(self._counted, runs.first, axis=-1, dtype=np.int64)
        self._weights, self._total = self._counted, self.count
        if weights is not None:
            self._weights, _ = _relative(np.where(self._counted, weights, 0.0), runs)  # type: ignore[arg-type, call-overload]
            self._total = run_sums(self._weights, runs)
        self._plain = weights is None and complete

    @quiet
    def of(self, values: np.ndarray) -> np.ndarray:
        """Average other finite values, of the same cells."""
        weighted = values if self._plain else values * self._weights
        return run_sums(weighted, self._runs) / self._total

    @cached_property
    @quiet
    def _centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give a unit in which no square overflows, and in it the means and the deviations."""
        scores = self._scores if self._plain else np.where(self._counted, self._scores, 0)
        largest = np.maximum.reduceat(abs(scores), self._runs.first, axis=-1)
        unit = np.ldexp(1.0, np.clip(np.frexp(largest)[1], -1000, 1000))
        scaled = scores * _per_cell(1 / unit, self._runs)
        mean = self.of(scaled)
        mean += self.of(scaled - _per_cell(mean, self._runs))  # so equal scores deviate by 0
        scaled -= _per_cell(mean, self._runs)
        return unit, mean, scaled

    @quiet
    def mean(self) -> np.ndarray:
        unit, mean, _ = self._centred
        return mean * unit

    @quiet
    def sd(self) -> np.ndarray:
        unit, _, deviations = self._centred
        sd = unit * np.sqrt(self.of(deviations * deviations) * self.count / (self.count - 1))
        return np.where(np.isfinite(sd), sd, np.nan)

    @quiet
    def standard_error(self) -> np.ndarray:
        """Give the jackknife's, which for equal weights is the textbook's sd / √G."""
        unit, _, deviations = self._centred
        others = _per_cell(self._total, self._runs) - self._weights
        moved = deviations * self._weights / others
        centred = moved - _per_cell(run_sums(moved, self._runs) / self.count, self._runs)
        squares = run_sums(centred * centred * self._counted, self._runs)
        return unit * np.sqrt(squares * (self.count - 1) / self.count)

    @quiet
    def effective_count(self) -> np.ndarray:
        """Give (Σw)²/Σw², which for equal weights is the count."""
        return self.count if self._equal else self._total / self.of(self._weights)

    @quiet
    def median(self) -> np.ndarray:
        """Give the mean of the two middle scores where the weight splits evenly between them."""
        if self._plain and len(self._runs.first) == 1:
            count = self._scores.shape[1]
            split = np.partition(self._scores, count // 2)
            low = split[:, : (count + 1) // 2].max(axis=1, keepdims=True)
            high = split[:, [count // 2]]
        else:
            order = self._ascending()
            middle = (self._runs.first + np.maximum(at, 0) for at in self._middle(order))
            cells = (np.take_along_axis(order, at, -1) for at in middle)
            low, high = (np.take_along_axis(self._scores, at, -1) for at in cells)
        return np.where(low == high, low, low / 2 + high / 2)

    def _ascending(self) -> np.ndarray:
        """Order each run by score, with those that do not count last."""
        # NumPy sorts several times faster without NaN.
        order = np.argsort(np.where(self._counted, self._scores, np.inf))
        if (runs := len(self._runs.first)) == 1:
            return order
        owner = np.arange(runs, dtype=np.min_scalar_type(runs)).repeat(self._runs.length)
        return np.take_along_axis(order, np.argsort(owner[order], kind="stable"), -1)

    def _middle(self, order: np.ndarray) -> list[np.ndarray]:
        """Count the scores before the one that reaches half the weight, and that passes it."""
        if self._equal:
            return [(self.count - 1) // 2, self.count // 2]
        runs = self._runs
        shares = np.take_along_axis(self._weights, order, -1) / _per_cell(self._total, runs)
        # As integers, the running sum of one run takes no rounding from those before it.
        steps = (np.nan_to_num(shares) * _FIXED_POINT).astype(np.int64)
        reached = np.cumsum(steps, axis=-1)
        reached -= _per_cell((reached - steps)[:, runs.first], runs)
        half = _per_cell(run_sums(steps, runs) // 2, runs)
        slack = int(_FIXED_POINT * 1e-14)  # weights such as 0.1 + 0.2 and 0.3 split evenly
        sides = reached < half - slack, reached <= half + slack
        return [np.minimum(run_sums(side.astype(int), runs), self.count - 1) for side in sides]


def is_ranked(metric: Metric) -> bool:
    """These describe a column, and not a fit."""
    return metric.name not in ("actual_mean", "predicted_mean", "actual_sum", "predicted_sum")


def badness(values: np.ndarray, metric: Metric) -> np.ndarray:
    """Turn scores so that higher is worse. With no better direction, that is farther from ideal."""
    return -metric.better * values if metric.better else abs(values - metric.ideal)


@quiet
def standings(losses: np.ndarray, accuracy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank the rivals (rows) in each cell, lowest first, and give each its share of the win.

    Losses within their accuracy tie, or rounding would pick a winner. A NaN takes no part.
    """
    count = _by_sorting if len(losses) > _FEW_RIVALS else _by_matches
    ahead, not_behind = count(losses, losses + accuracy)
    winners = (ahead == 0) & (losses == losses)
    share = 1 / np.maximum(winners.sum(axis=0, dtype=ahead.dtype), 1)
    return (ahead + not_behind + 1) * 0.5, winners * share


def _by_matches(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the rivals ahead of each, and those that are not behind it, itself included."""
    ahead, not_behind = np.zeros((2, *low.shape), np.uint8)
    for rival_low, rival_high in zip(low, high, strict=True):
        ahead += rival_high < low
        not_behind += rival_low <= high
    return ahead, not_behind


def _by_sorting(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the same from the runs of ties in each cell's sorted losses."""
    order = np.argsort(low.T)
    low, high = (np.take_along_axis(side.T, order, -1) for side in (low, high))
    starts = np.ones(order.shape, bool)
    starts[:, 1:] = ~(low[:, 1:] <= high[:, :-1])
    ties = Ranges.of_runs([np.cumsum(starts)], starts.size)
    ahead, not_behind = np.empty((2, *order.shape), np.intp)
    first = ties.first % order.shape[1]
    for counts, of_ties in ((ahead, first), (not_behind, first + ties.length)):
        np.put_along_axis(counts, order, of_ties.repeat(ties.length).reshape(order.shape), -1)
    return ahead.T, not_behind.T
