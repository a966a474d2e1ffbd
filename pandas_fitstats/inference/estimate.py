"""The one path from an estimate and its spread to an interval and a p-value."""

from dataclasses import dataclass
from types import ModuleType
from typing import TypeAlias

import numpy as np

from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.metrics.metric import ACCURACY, LINEAR, Scale
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.extras import require

Arrays: TypeAlias = dict[str, np.ndarray]  # columns of a result, by name

_NEAR_EDGE = 1e-6
_FARTHEST_Z = 38  # beyond it, a normal tail is below the smallest float


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value in each group, with how much it would vary between samples."""

    value: np.ndarray
    reason: np.ndarray  # why the value can have no interval, or DEFINED
    spread: Spread  # on the scale
    scale: Scale = LINEAR
    null: np.ndarray | float = 0.0  # the true value that a p-value tests
    perfect: np.ndarray | bool = False  # at the edge of the scale, so the spread is a plain one
    competitor: Spread | None = None  # as borrowed from other groups; the more cautious one decides

    @quiet
    def interval(self, level: float) -> Arrays:
        """Give ``ci_low``, ``ci_high`` and ``ci_reason``."""
        low, high = self._bounds(self.spread, level)
        if self.competitor is not None:
            other_low, other_high = self._bounds(self.competitor, level)
            low = np.where(other_low < low, other_low, low)
            high = np.where(other_high > high, other_high, high)
        known = np.isfinite(low) & np.isfinite(high)
        reason = np.where(known, DEFINED, CODE["unstable"])
        reason = np.where(self.spread.few, CODE["too_few_units"], reason)
        reason = np.where(self.reason == DEFINED, reason, self.reason).astype(np.int8)
        # Going to the scale and back may round a bound past the value.
        low = np.clip(low, self.scale.low, self.value)
        high = np.clip(high, self.value, self.scale.high)
        return {
            "ci_low": np.where(reason == DEFINED, low, np.nan),
            "ci_high": np.where(reason == DEFINED, high, np.nan),
            "ci_reason": reason,
        }

    @quiet
    def tested(self, level: float) -> Arrays:
        """Give the interval and the ``p_value`` that agrees with it."""
        interval = self.interval(level)
        p_value = np.where(interval["ci_reason"] == DEFINED, self.p_value(), np.nan)
        return interval | {"p_value": p_value}

    @quiet
    def p_value(self) -> np.ndarray:
        """Test both ways whether the true value is ``null``. It is NaN with too few units."""
        distance = self._on_scale(self.value) - self._on_scale(np.asarray(self.null))
        p_value = _p_value(distance, self.spread)
        if self.competitor is not None:
            other = _p_value(distance, self.competitor)
            p_value = np.where(other > p_value, other, p_value)
        return np.where((self.reason != DEFINED) | self.spread.few, np.nan, p_value)

    def _on_scale(self, value: np.ndarray) -> np.ndarray:
        return np.where(self.perfect, value, self.scale.forward(value))

    def _bounds(self, spread: Spread, level: float) -> tuple[np.ndarray, np.ndarray]:
        t, z = t_quantile(spread.freedom, level, spread.error), z_quantile(level)
        below = spread.error * reach(t, z, -spread.skew)
        above = spread.error * reach(t, z, spread.skew)
        margin = np.maximum(below, above)
        perfect_by_one_unit = self.perfect & (margin > _NEAR_EDGE)
        known = np.isfinite(margin) & ~perfect_by_one_unit
        centre = np.where(known, self._on_scale(self.value), np.nan)
        low, high = centre - below, centre + above
        return (
            np.where(self.perfect, low, self.scale.back(low)),
            np.where(self.perfect, high, self.scale.back(high)),
        )


class BareEstimate(Estimate):
    """Has no interval, since no sound method is known."""

    def interval(self, level: float) -> Arrays:
        reason = np.where(self.reason == DEFINED, CODE["no_interval"], self.reason)
        return super().interval(level) | {"ci_reason": reason.astype(np.int8)}


class ShareEstimate(Estimate):
    """Has Wilson's bounds, for as many independent rows as would have the same error."""

    def _bounds(self, spread: Spread, level: float) -> tuple[np.ndarray, np.ndarray]:
        share = self.value
        variance = share * (1 - share)
        rows = variance / spread.error**2
        known = np.isfinite(rows) & (rows > 0) & (np.minimum(share, 1 - share) >= ACCURACY)
        rows = np.where(known, rows, spread.effective_units)
        pull = t_quantile(spread.freedom, level) ** 2 / rows
        centre, margin = share + pull / 2, np.sqrt(pull * variance + pull * pull / 4)
        return (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuantileEstimate(Estimate):
    """Has a plain standard error of its own on each side."""

    below: np.ndarray
    above: np.ndarray

    def _bounds(self, spread: Spread, level: float) -> tuple[np.ndarray, np.ndarray]:
        t = t_quantile(spread.freedom, level)
        return self.value - t * self.below, self.value + t * self.above


def reach(t: np.ndarray, z: np.ndarray | float, skew: np.ndarray | float) -> np.ndarray:
    """Give the standard errors up to a bound, by Cornish and Fisher's expansion."""
    return t + skew * (2 * z * z + 1) / 6 + skew * skew * 5 * z * (4 * z * z - 1) / 72


def _p_value(distance: np.ndarray, spread: Spread) -> np.ndarray:
    """Give the level 1 − p at which the interval just reaches so far. No distance gives 1."""
    t = np.where(distance == 0, 0, abs(distance) / spread.error)
    if np.any(spread.skew):
        t = _without_skew(t, -np.sign(distance) * spread.skew, spread.freedom)
    return np.asarray(2 * _special().stdtr(spread.freedom, -t))


def _without_skew(errors: np.ndarray, skew: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    """Find the t that reaches so many standard errors, by halving steps in its logarithm."""
    special = _special()
    log_t, step = np.zeros(errors.shape), 32.0
    while step > 1e-10:
        t = np.exp(log_t)
        z = np.minimum(-special.ndtri(special.stdtr(freedom, -t)), _FARTHEST_Z)
        log_t += np.where(reach(t, z, skew) <= errors, step, -step)
        step /= 2
    return np.where(errors > 0, np.exp(log_t), errors)


def t_quantile(
    freedom: np.ndarray | float, level: float, error: np.ndarray | None = None
) -> np.ndarray:
    """Give the standard errors that a two-sided interval of this level reaches each way.

    It is slow, so it is found once for each number of degrees, and not where ``error`` is NaN.
    """
    if error is not None:
        freedom = np.where(np.isnan(error), 1.0, freedom)
    distinct, which = np.unique(freedom, return_inverse=True)
    return -_special().stdtrit(distinct, (1 - level) / 2)[which].reshape(np.shape(freedom))


def z_quantile(level: float) -> float:
    return float(-_special().ndtri((1 - level) / 2))


def _special() -> ModuleType:
    return require("scipy.special", "stats")
