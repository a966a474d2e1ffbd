"""A metric's value in each group with the way to its spread, for formulas over moments."""

from dataclasses import replace
from functools import partial

import numpy as np

from pandas_fitstats.inference.estimate import BareEstimate, Estimate, ShareEstimate
from pandas_fitstats.inference.evidence import Evidence, scored
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import LeftOut, Moved
from pandas_fitstats.metrics.metric import ACCURACY, Formula, Jackknife, Metric

_NEARLY_PERFECT = 1e-9


class Score:
    """The base of the methods, which has no interval. None of them keeps the units' moments."""

    few: np.ndarray | bool = False  # the units are too few, for a reason that moves do not show

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        self.metric = metric
        self.value, self.reason = evidence.evaluate(metric)
        self._counting, self._is_baseline = evidence.counting, evidence.is_baseline

    def _without(self, left_out: LeftOut) -> np.ndarray:
        return self.metric.compute(scored(left_out.rest, self._is_baseline), self._counting)

    def moved(self, left_out: LeftOut) -> np.ndarray:
        """Give how far the value moves without each unit, up to the factor ``slope``."""
        return self._without(left_out) - self.value[left_out.group]

    def slope(self, direction: np.ndarray) -> np.ndarray:
        """Give that factor for a true value that lies above (1), below (−1) or either way (0)."""
        return np.ones(len(self.value))

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        """Give the standard error that no move shows."""
        return np.zeros(len(self.value))

    def statistics(self) -> list[Moved]:
        """Give the moves of each statistic whose spread ``estimate`` takes."""
        return []

    def estimate(self, spreads: list[Spread]) -> Estimate:
        return BareEstimate(self.value, self.reason, Spread(np.full(len(self.value), np.nan)))


class JackknifeScore(Score):
    """A smooth formula, whose moves are taken on the metric's scale."""

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        super().__init__(metric, evidence, level)
        assert isinstance(metric.spread, Jackknife)
        self._method = metric.spread
        self.perfect = metric.scale.at_edge(self.value, _NEARLY_PERFECT)
        self._centre = np.where(self.perfect, self.value, metric.scale.forward(self.value))
        self._parts = [self._counting.apply(part, evidence.groups) for part in self._method.parts]

    def moved_on_scale(self, left_out: LeftOut) -> np.ndarray:
        """A fit that is perfect, or nearly, moves on the plain scale."""
        value = self._without(left_out)
        on_scale = self.metric.scale.forward(value)
        if (turns_perfect := self.metric.scale.at_edge(value, ACCURACY)).any():
            on_scale = np.where(turns_perfect, np.nan, on_scale)
        if self.perfect.any():
            on_scale = np.where(self.perfect[left_out.group], value, on_scale)
        return on_scale - self._centre[left_out.group]

    def moved_by_own_error(self, left_out: LeftOut) -> np.ndarray:
        """For a ratio to the baseline, give that part of ``moved_on_scale`` which is not its."""
        rest = replace(left_out.rest, baseline=left_out.whole.baseline)
        value = self.metric.compute(rest, self._counting)
        return self.metric.scale.forward(value) - self._centre[left_out.group]

    def _moved_part(self, part: Formula, whole: np.ndarray, left_out: LeftOut) -> np.ndarray:
        return self._counting.apply(part, left_out.rest) - whole[left_out.group]

    def statistics(self) -> list[Moved]:
        parts = zip(self._method.parts, self._parts, strict=True)
        return [self.moved_on_scale, *(partial(self._moved_part, *part) for part in parts)]

    def estimate(self, spreads: list[Spread]) -> Estimate:
        spread, *of_parts = spreads
        error = spread.error
        if of_parts:
            # A distance also grows by moves across it, which the jackknife misses.
            across = np.maximum(sum(part.error**2 for part in of_parts) - error**2, 0)
            curved = np.fmin(across / ((1 - self.value) * np.sqrt(2)), np.sqrt(across))
            error = np.where(self.perfect, error, np.hypot(error, curved))
        if self._method.may_jump:
            error = np.where(error <= ACCURACY * abs(self.value), np.nan, error)
        spread = spread._replace(error=error)
        return Estimate(self.value, self.reason, spread, self.metric.scale, perfect=self.perfect)


class OnScale(Score):
    """Another score, with its value and its moves on the metric's scale."""

    def __init__(self, score: Score) -> None:
        self.metric, self.reason, self._score = score.metric, score.reason, score
        self.value = score.metric.scale.forward(score.value)

    def moved(self, left_out: LeftOut) -> np.ndarray:
        value = self._score.value[left_out.group]
        return self.metric.scale.moved(value, self._score.moved(left_out))


class ShareScore(Score):
    def statistics(self) -> list[Moved]:
        return [self.moved]

    def estimate(self, spreads: list[Spread]) -> Estimate:
        return ShareEstimate(self.value, self.reason, spreads[0].as_normal(), self.metric.scale)
