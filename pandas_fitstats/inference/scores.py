"""A metric's value in each group, and its spread by the method that the metric holds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from pandas_fitstats.inference.borrowing import borrowed
from pandas_fitstats.inference.estimate import (
    Estimate,
    QuantileEstimate,
    ShareEstimate,
    t_quantile,
)
from pandas_fitstats.inference.evidence import Evidence, Ordered, scored
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import LeftOut, Moved, spreads_of
from pandas_fitstats.stats.metric import Formula, Influence, Jackknife, Metric, Share, Woodruff
from pandas_fitstats.stats.order import ErrorQuantile
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.scales import ACCURACY
from pandas_fitstats.stats.wide import quiet

_NEARLY_PERFECT = 1e-9


class Score:
    """The base of the methods. It keeps nothing that is as large as the units' moments."""

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        self.metric = metric
        self._counting, self._is_baseline = evidence.counting, evidence.is_baseline
        self.value, self.reason = self._evaluate(evidence, level)
        self.few: np.ndarray | bool = False  # for a reason that its moves do not show

    def _evaluate(self, evidence: Evidence, level: float) -> tuple[np.ndarray, np.ndarray]:
        return evidence.evaluate(self.metric)

    def _without(self, left_out: LeftOut) -> np.ndarray:
        return self.metric.compute(scored(left_out.rest, self._is_baseline), self._counting)

    def moved(self, left_out: LeftOut) -> np.ndarray:
        """Give how far the value moves without each unit, up to the factor ``slope``."""
        return self._without(left_out) - self.value[left_out.group]

    def slope(self, direction: np.ndarray) -> np.ndarray:
        """Give that factor for a true value that lies above (1), below (−1) or either way (0)."""
        return np.ones(len(self.value))

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        """Give the standard error that no move shows. It is NaN where moves say nothing."""
        return np.zeros(len(self.value))

    def statistics(self) -> list[Moved]:
        """Give the moves of each statistic whose spread ``estimate`` takes."""
        return []

    def estimate(self, spreads: list[Spread]) -> Estimate:
        reason = np.where(self.reason == DEFINED, CODE["no_interval"], self.reason)
        return Estimate(self.value, reason, Spread(np.full(len(reason), np.nan)))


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


class ShareScore(Score):
    def statistics(self) -> list[Moved]:
        return [self.moved]

    def estimate(self, spreads: list[Spread]) -> Estimate:
        return ShareEstimate(self.value, self.reason, spreads[0].as_normal(), self.metric.scale)


class InfluenceScore(Score):
    """An order statistic, which varies as the mean of its rows' influences does."""

    def _evaluate(self, evidence: Evidence, level: float) -> tuple[np.ndarray, np.ndarray]:
        assert self.metric.order is not None
        ordered = evidence.order_statistic(self.metric.order)
        self._influences, mean_square = ordered.influences()
        (spread,) = spreads_of([self.moved], *evidence.sampled())
        self._spread = spread.upright()
        value, reason = evidence.with_reasons(self.metric, ordered.value)
        self._finish(value, ordered, mean_square, level)
        return value, reason

    def _finish(
        self, value: np.ndarray, ordered: Ordered, mean_square: np.ndarray, level: float
    ) -> None:
        unmoved = self._spread.error <= ACCURACY
        self._known = ~(unmoved | self.metric.scale.at_edge(value, ACCURACY))

    def moved(self, left_out: LeftOut) -> np.ndarray:
        return self._influences[left_out.position] * left_out.share / (left_out.share - 1)

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        return np.where(self._known, 0.0, np.nan)

    def estimate(self, spreads: list[Spread]) -> Estimate:
        scale, error = self.metric.scale, np.where(self._known, self._spread.error, np.nan)
        if scale.slope is not None:
            error = error * scale.slope(self.value)
        return Estimate(self.value, self.reason, self._spread._replace(error=error), scale)


class QuantileScore(InfluenceScore):
    """Its moves are those of the share of rows above it, which the rows turn into its own."""

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        super().__init__(metric, evidence, level)
        self.few = self._spread.few

    def _finish(
        self, value: np.ndarray, ordered: Ordered, mean_square: np.ndarray, level: float
    ) -> None:
        assert isinstance(self.metric.order, ErrorQuantile)
        q, spread = self.metric.order.q, self._spread
        hidden_by_ties = np.maximum(q * (1 - q) - mean_square, 0) / spread.effective_units
        self._hidden = np.sqrt(hidden_by_ties)
        self._error_of_share = np.hypot(spread.error, self._hidden)

        t = t_quantile(spread.freedom, level)
        margin = t * self._error_of_share
        self._below, self._above = ordered.reach(margin) / t
        self._known = np.maximum(self._below, self._above) > 0
        beyond_all_rows = ~(margin < min(q, 1 - q))
        self._spread = spread._replace(few=spread.few | beyond_all_rows)

    def slope(self, direction: np.ndarray) -> np.ndarray:
        upward = (1 + direction) / 2
        error = upward * self._above + (1 - upward) * self._below
        return np.nan_to_num(error / self._error_of_share)

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        return np.where(self._known, self._hidden * self.slope(direction), np.nan)

    def estimate(self, spreads: list[Spread]) -> Estimate:
        below, above = np.where(self._known, [self._below, self._above], np.nan)
        spread = self._spread._replace(error=np.maximum(below, above))
        scale = self.metric.scale._replace(slope=None)  # its errors are plain, and have a unit
        return QuantileEstimate(self.value, self.reason, spread, scale, below=below, above=above)


_METHODS: dict[type, type[Score]] = {
    Jackknife: JackknifeScore,
    Share: ShareScore,
    Influence: InfluenceScore,
    Woodruff: QuantileScore,
    type(None): Score,
}


@quiet
def score_of(metric: Metric, evidence: Evidence, level: float) -> Score:
    return _METHODS[type(metric.spread)](metric, evidence, level)


@quiet
def estimates(
    metrics: Sequence[Metric], evidence: Evidence, level: float, borrow: bool = True
) -> list[Estimate]:
    """Estimate several metrics, leaving each unit out once for all of them."""
    scores = [score_of(metric, evidence, level) for metric in metrics]
    statistics = [moved for score in scores for moved in score.statistics()]
    spreads = iter(spreads_of(statistics, *evidence.sampled()) if statistics else [])
    results = [score.estimate(list(islice(spreads, len(score.statistics())))) for score in scores]
    return [with_borrowed(estimate) for estimate in results] if borrow else results


def with_borrowed(estimate: Estimate) -> Estimate:
    """Let the groups of one level borrow from each other, if the scale has no unit."""
    if estimate.scale.slope is None:
        return estimate
    ordinary = (estimate.reason == DEFINED) & ~np.asarray(estimate.perfect)
    return replace(estimate, rival=borrowed(estimate.spread, ordinary))
