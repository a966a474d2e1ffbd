"""Student's interval and test, with the Cornish–Fisher correction for skew.

A share has Wilson's (1927) interval, at the effective sample size of Kish (1965).
"""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.metrics.metric import ACCURACY, LINEAR, Scale
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.extras import require

Arrays: TypeAlias = dict[str, np.ndarray]  # columns of a result, by name

MIN_UNITS = 5
MIN_EFFECTIVE_UNITS = 1.1  # below it, one unit has over 95% of the weight
FEWEST_THAT_AGREE = 6  # five coins fall alike more than one time in twenty

_NEAR_EDGE = 1e-6
_FARTHEST_Z = 38  # beyond it, a normal tail is below the smallest float


class StandardError(NamedTuple):
    """One element per group. A textbook's formula gives only the first two."""

    error: np.ndarray  # not finite where it is unknown
    df: np.ndarray | float = np.inf  # its degrees of freedom
    normal_df: np.ndarray | float = np.inf  # what they would be without heavy tails
    skew: np.ndarray | float = 0.0  # of the estimate: positive where a few units raise it
    units: np.ndarray | float = np.inf
    effective_units: np.ndarray | float = np.inf  # (Σw)²/Σw² over the units
    too_few: np.ndarray | bool = False  # the units are too few for an interval or a test
    independent_error: np.ndarray | float = np.nan  # with no allowance for autocorrelation

    def without_skew(self) -> "StandardError":
        return self._replace(skew=0.0)

    def as_normal(self) -> "StandardError":
        """Leave out the skew and the tails, which gives Student's interval."""
        return self._replace(df=self.normal_df, skew=0.0)

    def where(self, kept: np.ndarray | np.bool_, other: "StandardError") -> "StandardError":
        return StandardError(*(np.where(kept, *field) for field in zip(self, other, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value in each group, with how much it would vary between samples."""

    value: np.ndarray
    reason: np.ndarray  # why the value can have no interval, or DEFINED
    standard_error: StandardError  # on the scale
    scale: Scale = LINEAR
    perfect: np.ndarray | bool = False  # at the edge of the scale, so the error is a plain one

    @quiet
    def interval(self, level: float) -> Arrays:
        """Give ``ci_low``, ``ci_high`` and ``ci_reason``."""
        low, high = self._bounds(level)
        reason = np.where(np.isfinite(low) & np.isfinite(high), DEFINED, CODE["unstable"])
        reason = np.where(self.standard_error.too_few, CODE["too_few_units"], reason)
        reason = np.where(self.reason == DEFINED, reason, self.reason).astype(np.int8)
        # Going to the scale and back may round a bound past the value.
        low = np.clip(low, self.scale.low, self.value)
        high = np.clip(high, self.value, self.scale.high)
        return {
            "ci_low": np.where(reason == DEFINED, low, np.nan),
            "ci_high": np.where(reason == DEFINED, high, np.nan),
            "ci_reason": reason,
        }

    def tested(self, level: float) -> Arrays:
        """Give the interval and the ``p_value`` that agrees with it."""
        interval = self.interval(level)
        p_value = np.where(interval["ci_reason"] == DEFINED, self.p_value(), np.nan)
        return interval | {"p_value": p_value}

    @quiet
    def p_value(self) -> np.ndarray:
        """Test both ways whether the true value is 0. It is NaN with too few units."""
        distance, se = self._on_scale(), self.standard_error
        t = t_statistic(distance, se.error)
        if np.any(se.skew):
            t = _without_skew(abs(t), -np.sign(distance) * se.skew, se.df)
        return np.where((self.reason != DEFINED) | se.too_few, np.nan, two_sided_p(t, se.df))

    def _on_scale(self) -> np.ndarray:
        return np.where(self.perfect, self.value, self.scale.forward(self.value))

    def _bounds(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        se = self.standard_error
        t, z = t_quantile(se.df, level, se.error), z_quantile(level)
        below = se.error * _cornish_fisher(t, z, -se.skew)
        above = se.error * _cornish_fisher(t, z, se.skew)
        margin = np.maximum(below, above)
        perfect_by_one_unit = self.perfect & (margin > _NEAR_EDGE)
        known = np.isfinite(margin) & ~perfect_by_one_unit
        centre = np.where(known, self._on_scale(), np.nan)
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

    def _bounds(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        share, se = self.value, self.standard_error
        variance = share * (1 - share)
        rows = variance / se.error**2
        known = np.isfinite(rows) & (rows > 0) & (np.minimum(share, 1 - share) >= ACCURACY)
        pull = t_quantile(se.df, level) ** 2 / np.where(known, rows, se.effective_units)
        centre, margin = share + pull / 2, np.sqrt(pull * variance + pull * pull / 4)
        return (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BoundedEstimate(Estimate):
    """Has margins that its own method has found."""

    below: np.ndarray
    above: np.ndarray

    def _bounds(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        return self.value - self.below, self.value + self.above


def _cornish_fisher(t: np.ndarray, z: np.ndarray | float, skew: np.ndarray | float) -> np.ndarray:
    """Give the standard errors up to a bound."""
    return t + skew * (2 * z * z + 1) / 6 + skew * skew * 5 * z * (4 * z * z - 1) / 72


def _without_skew(errors: np.ndarray, skew: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """Find the t whose bound lies so many standard errors away, by bisection of its logarithm."""
    special = _special()
    log_t, step = np.zeros(errors.shape), 32.0
    while step > 1e-10:
        t = np.exp(log_t)
        z = np.minimum(-special.ndtri(special.stdtr(df, -t)), _FARTHEST_Z)
        log_t += np.where(_cornish_fisher(t, z, skew) <= errors, step, -step)
        step /= 2
    return np.where(errors > 0, np.exp(log_t), errors)


def t_statistic(distance: np.ndarray, error: np.ndarray) -> np.ndarray:
    return np.where(distance == 0, 0.0, distance / error)


def two_sided_p(t: np.ndarray, df: np.ndarray | float = np.inf) -> np.ndarray:
    return np.asarray(2 * _special().stdtr(df, -abs(t)))


def t_quantile(df: np.ndarray | float, level: float, error: np.ndarray | None = None) -> np.ndarray:
    """Give the critical value of a two-sided interval of this level.

    It is slow, so it is found once for each number of degrees, and not where ``error`` is NaN.
    """
    if error is not None:
        df = np.where(np.isnan(error), 1.0, df)
    distinct, which = np.unique(df, return_inverse=True)
    return -_special().stdtrit(distinct, (1 - level) / 2)[which].reshape(np.shape(df))


def z_quantile(level: float) -> float:
    return float(-_special().ndtri((1 - level) / 2))


def percent(level: float) -> str:
    return f"{level * 100:g}%"


def _special() -> ModuleType:
    return require("scipy.special", "stats")
