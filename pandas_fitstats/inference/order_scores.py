"""The methods for statistics of the rows in order: rank correlation, quantiles and AUC."""

import numpy as np

from pandas_fitstats.inference.estimate import Estimate, QuantileEstimate, t_quantile
from pandas_fitstats.inference.evidence import Evidence, Ordered
from pandas_fitstats.inference.moment_scores import Score
from pandas_fitstats.inference.spread import MIN_UNITS, Spread
from pandas_fitstats.inference.units import LeftOut, for_each_unit, spreads_of
from pandas_fitstats.metrics.metric import ACCURACY, Metric
from pandas_fitstats.metrics.order_statistics import ErrorQuantile
from pandas_fitstats.moments.wide import narrow

_REACH_OF_A_RANK = 3  # one of n rows that is out of place moves a rank correlation by up to 3/n


class InfluenceScore(Score):
    """An order statistic, which varies as the mean of its rows' influences does."""

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        assert metric.order is not None, "Only such a metric holds this method."
        ordered = evidence.order_statistic(metric.order)
        self.metric = metric
        self.value, self.reason = evidence.with_reasons(metric, ordered.value)
        self._influences, self._mean_square = ordered.influences()
        (spread,) = spreads_of([self.moved], *evidence.sampled())
        self._spread = spread.upright()
        self._known = (spread.error > ACCURACY) & ~metric.scale.at_edge(self.value, ACCURACY)
        self._one_more = _REACH_OF_A_RANK / spread.effective_units
        self._look_closer(ordered, evidence, level)

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        """Find what is particular to the statistic, while its rows are at hand."""

    def moved(self, left_out: LeftOut) -> np.ndarray:
        return self._influences[left_out.position] * left_out.share / (left_out.share - 1)

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        """Where no unit moves it, as in a perfect ranking, one unit more still might."""
        return np.where(self._known, 0.0, self._one_more)

    def estimate(self, spreads: list[Spread]) -> Estimate:
        scale, error = self.metric.scale, np.where(self._known, self._spread.error, np.nan)
        if scale.slope is not None:
            error = error * scale.slope(self.value)
        spread = self._spread._replace(error=error, few=self._spread.few | self.few)
        return Estimate(self.value, self.reason, spread, scale)


class AreaScore(InfluenceScore):
    """The influences of each outcome add up to 0, so the rarer one needs enough units itself."""

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        def with_outcomes(left_out: LeftOut) -> np.ndarray:
            has_both = left_out.unit.syy > 0
            has_ones = narrow(left_out.unit.actual_mean) > 0.5
            return np.array([has_both | has_ones, has_both | ~has_ones]) * left_out.copies()

        groups, units = evidence.sampled()
        owners = np.arange(len(groups)).repeat(units.ranges.length)
        of_outcomes = for_each_unit(with_outcomes, groups, units)
        ones, zeros = (np.bincount(owners, copies, len(groups)) for copies in of_outcomes)
        self.few = np.minimum(ones, zeros) < MIN_UNITS
        is_constant = self.value == 0.5  # or else its rows would move it
        self._one_more = np.where(is_constant, 0, 1 / np.minimum(ones, zeros))


class QuantileScore(InfluenceScore):
    """Its moves are those of the share of rows above it, which the rows turn into its own."""

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        assert isinstance(self.metric.order, ErrorQuantile), "Only a quantile holds this method."
        q, spread = self.metric.order.q, self._spread
        hidden_by_ties = np.maximum(q * (1 - q) - self._mean_square, 0) / spread.effective_units
        self._hidden = np.sqrt(hidden_by_ties)
        self._error_of_share = np.hypot(spread.error, self._hidden)

        t = t_quantile(spread.freedom, level)
        margin = t * self._error_of_share
        self._below, self._above = ordered.reach(margin) / t
        self._known = np.maximum(self._below, self._above) > 0
        bound_is_among_rows = margin < min(q, 1 - q)
        self.few = ~bound_is_among_rows

    def slope(self, direction: np.ndarray) -> np.ndarray:
        upward = (1 + direction) / 2
        error = upward * self._above + (1 - upward) * self._below
        return np.nan_to_num(error / self._error_of_share)

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        return self._hidden * self.slope(direction)

    def estimate(self, spreads: list[Spread]) -> Estimate:
        below, above = np.where(self._known, [self._below, self._above], np.nan)
        spread = self._spread._replace(
            error=np.maximum(below, above), few=self._spread.few | self.few
        )
        scale = self.metric.scale._replace(slope=None)  # its errors are plain, and have a unit
        return QuantileEstimate(self.value, self.reason, spread, scale, below=below, above=above)
