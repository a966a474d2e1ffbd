"""The difference between two values of a metric, and when it is evidence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.estimate import Arrays, Estimate
from pandas_fitstats.inference.spread import FEWEST_THAT_AGREE, Spread
from pandas_fitstats.metrics.metric import Jackknife, Metric, Scale, Share
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.wide import quiet

_UNVARIED = 1e-6  # an error below this share of the difference is the rounding of the data
_CLEAR_LEAD = np.log(2)  # on the metric's scale
_BEYOND_DOUBT = 6  # standard errors, from which on a second test could add nothing
_CAUTION = 1.2  # for the second test, since it is a second chance of a false alarm


class Difference(NamedTuple):
    metric: Metric
    value: np.ndarray
    reference: np.ndarray  # the baseline's value, the best model's, or that of the first side
    reason: np.ndarray  # of either
    spread: Spread  # of value − reference
    # For a share: how far it would move if one observation more had disagreed.
    one_more: np.ndarray | float = 0.0
    # Where the spread is that of the metric's scale, as for the logarithm of a ratio.
    on_scale: np.ndarray | bool = False
    # Finds the spread of the difference on the metric's scale, which takes another pass.
    spread_on_scale: Callable[[], Spread] | None = None

    @quiet
    def columns(self, level: float) -> Arrays:
        """Give both values, their difference and its test. All are NaN if either value is."""
        value, reference = np.where(self.reason == DEFINED, [self.value, self.reference], np.nan)
        return {
            "value": value,
            "baseline_value": reference,
            "diff": value - reference,
            "reason": self.reason,
            **self.tested(level),
        }

    def tested(self, level: float) -> Arrays:
        """Give the interval of the difference, and its p-value."""
        estimate = self.estimate()
        columns = estimate.tested(level)
        columns |= {end: columns[end] - estimate.null for end in ("ci_low", "ci_high")}
        return self._with_clear_leads(columns, level)

    @quiet
    def _with_clear_leads(self, plain: Arrays, level: float) -> Arrays:
        """Test a large lead on the metric's scale too, and let the sharper test decide.

        The loser's error grows with its loss, so a plain test may miss a lead of any size.
        """
        scale, diff = self.metric.scale, self.value - self.reference
        is_smooth = isinstance(self.metric.spread, Jackknife)
        if self.spread_on_scale is None or scale.slope is None or not is_smooth:
            return plain
        lead = scale.forward(self.value) - scale.forward(self.reference)
        in_doubt = abs(diff) < _BEYOND_DOUBT * self.spread.error
        retested = (abs(lead) > _CLEAR_LEAD) & in_doubt & (plain["ci_reason"] == DEFINED)
        if not retested.any():
            return plain

        spread = self.spread_on_scale()
        spread = spread._replace(error=spread.error * _CAUTION)
        spread = self._replace(spread=spread)._guarded(lead, scale.accuracy(np.ones(1)))
        second = Estimate(np.where(retested, lead, np.nan), self.reason, spread).tested(level)
        # A lead on the scale is worth at least this much of the plain difference.
        least = 1 / np.maximum(scale.slope(self.value), scale.slope(self.reference))
        low, high = (second[end] * least for end in ("ci_low", "ci_high"))
        return plain | {
            "ci_low": np.where(low > 0, np.maximum(low, plain["ci_low"]), plain["ci_low"]),
            "ci_high": np.where(high < 0, np.minimum(high, plain["ci_high"]), plain["ci_high"]),
            "p_value": np.fmin(plain["p_value"], second["p_value"]),
        }

    @quiet
    def estimate(self) -> Estimate:
        scale = self.metric.scale
        diff = self.value - self.reference
        accuracy = np.maximum(scale.accuracy(self.value), scale.accuracy(self.reference))
        if not np.any(self.on_scale):
            widest = scale.high - scale.low
            spread = self._guarded(diff, accuracy)
            return Estimate(diff, self.reason, spread, Scale(-widest, widest))
        distance = scale.forward(self.value) - scale.forward(self.reference)
        distance = np.where(self.on_scale, distance, diff)
        spread = self._guarded(distance, scale.accuracy(np.ones(1)))
        perfect = ~np.asarray(self.on_scale)
        return Estimate(self.value, self.reason, spread, scale, self.reference, perfect)

    def _guarded(self, diff: np.ndarray, accuracy: np.ndarray) -> Spread:
        """Keep a sample from proving more than it can."""
        spread = self.spread.upright()  # so that the test treats both directions alike
        unvaried = spread.error <= np.maximum(accuracy, _UNVARIED * abs(diff))
        unvaried &= abs(diff) > accuracy
        # A difference within the metric's own accuracy is no evidence.
        error = np.maximum(spread.error, accuracy * (diff != 0))
        if isinstance(self.metric.spread, Share):
            error = np.hypot(error, self.one_more)
        # One unit more might have disagreed, even if none of these did.
        error = np.where(unvaried, np.maximum(error, abs(diff) / spread.effective_units), error)
        few = spread.few | (unvaried & (spread.units < FEWEST_THAT_AGREE))
        return spread._replace(error=error, few=few)
