"""The mean of many scores, as over series or folds, with their median and their spread.

Scores are predictions × cells, and NaN where they do not count. Each run of cells is one average.
"""

from functools import cached_property

import numpy as np

from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import Real, Wide, quiet, widen

_FIXED_POINT = 2.0**60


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
        """Give a magnitude, and the means and deviations over it, so that no square overflows."""
        scores = self._scores if self._plain else np.where(self._counted, self._scores, 0)
        largest = np.maximum.reduceat(abs(scores), self._runs.first, axis=-1)
        magnitude = np.ldexp(1.0, np.clip(np.frexp(largest)[1], -1000, 1000))
        scaled = scores * _per_cell(1 / magnitude, self._runs)
        mean = self.of(scaled)
        mean += self.of(scaled - _per_cell(mean, self._runs))  # so equal scores deviate by 0
        scaled -= _per_cell(mean, self._runs)
        return magnitude, mean, scaled

    @quiet
    def mean(self) -> np.ndarray:
        magnitude, mean, _ = self._centred
        return mean * magnitude

    @quiet
    def sd(self) -> np.ndarray:
        magnitude, _, deviations = self._centred
        sd = magnitude * np.sqrt(self.of(deviations * deviations) * self.count / (self.count - 1))
        return np.where(np.isfinite(sd), sd, np.nan)

    @quiet
    def without_each(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Leave out each score in turn.

        Give each average's magnitude, by how many of those the mean changes, and the score's share.
        """
        magnitude, _, deviations = self._centred
        total = _per_cell(self._total, self._runs)
        weights = self._weights.astype(float, copy=False)
        return magnitude, deviations * weights / (weights - total), weights / total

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
