"""The least-squares line of y on x, from moments that hold x as their prediction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.inference import Columns, has_few_units, t_quantile, t_test
from pandas_fitstats.inference.jackknife import Spread, Units, jackknife
from pandas_fitstats.stats.metric import Condition, Counting, Metric
from pandas_fitstats.stats.metrics import METRICS, ONE_ROW, square
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.scales import LOG, SKILL, SQUARED_CORRELATION
from pandas_fitstats.stats.terms import SQUARED_ERROR
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet

FLAT_X: Condition = ("constant_x", lambda m, c: m.spp == 0)
FLAT_Y: Condition = ("constant_y", lambda m, c: m.syy == 0)
_TWO_ROWS: Condition = ("too_few_rows", lambda m, c: c.size(m) < 3)
_UNRESOLVED: Condition = ("near_perfect_fit", lambda m, c: np.isnan(m.sse))

SLOPE = replace(METRICS["slope"], undefined=(ONE_ROW, FLAT_X))
INTERCEPT = replace(METRICS["intercept"], undefined=(ONE_ROW, FLAT_X))
PEARSON = replace(METRICS["pearson"], undefined=(ONE_ROW, FLAT_Y, FLAT_X))


class Fit(NamedTuple):
    """Each group's line, defined or not."""

    slope: np.ndarray
    intercept: np.ndarray
    residual_squares: Real  # NaN where rounding hides them


def residual_squares(m: Moments) -> Real:
    """Give Σw(y − fitted)². It loses as many digits as r² has leading nines."""
    return m.syy - m.syp / m.spp * m.syp


def _r2(m: Moments, c: Counting) -> Real:
    """Near 1 the residuals give more digits, and near 0 the correlation does."""
    close = m.sse < m.syy / 2
    return np.where(close, 1 - m.sse / m.syy, square(PEARSON.formula(m, c)))


def _r2_adjusted(m: Moments, c: Counting) -> Real:
    return _r2(m, c) - (1 - _r2(m, c)) / (c.size(m) - 2)


def _variance(m: Moments, c: Counting) -> Real:
    """The variance about the line of a row whose weight is 1."""
    return m.sse / (c.size(m) - 2)


def _residual_se(m: Moments, c: Counting) -> Real:
    return np.sqrt(_variance(m, c) * (c.size(m) / m.weight))


def _intercept_se(m: Moments, c: Counting) -> Real:
    return np.sqrt(_variance(m, c) * (1 / m.weight + square(m.predicted_mean) / m.spp))


# These read moments whose sse is the line's.
_OF_ERRORS = (_TWO_ROWS, FLAT_X, _UNRESOLVED)
_STATISTICS = (
    Metric("r2", "R²", _r2, SQUARED_CORRELATION, undefined=PEARSON.undefined),
    Metric("r2_adjusted", "Adjusted R²", _r2_adjusted, SKILL,
           undefined=(_TWO_ROWS, FLAT_Y, FLAT_X)),
    PEARSON,
    Metric("residual_se", "Residual SE", _residual_se, LOG, undefined=_OF_ERRORS),
    Metric("slope_se", "Slope SE", lambda m, c: np.sqrt(_variance(m, c) / m.spp), LOG,
           undefined=_OF_ERRORS),
    Metric("intercept_se", "Intercept SE", _intercept_se, LOG, undefined=_OF_ERRORS),
)  # fmt: skip
_WEIGHTED_RESIDUAL_SE = Metric(
    "residual_se", "Residual SE", lambda m, c: np.sqrt(_variance(m, c)), LOG, undefined=_OF_ERRORS
)
_COEFFICIENTS = ("slope", "intercept")


class Lines:
    """The numbers of each group's line, with the reason for its first NaN."""

    def __init__(self, groups: Moments, fit: Fit, counting: Counting, precision: bool) -> None:
        self._groups = groups
        self._freedom = dict.fromkeys(_COEFFICIENTS, narrow(counting.size(groups)) - 2.0)
        self.values: Columns = {}
        self._reasons: Columns = {}
        fitted = replace(groups, terms={SQUARED_ERROR: fit.residual_squares})
        for metric in (SLOPE, INTERCEPT, *_STATISTICS):
            if precision and metric.name == "residual_se":
                metric = _WEIGHTED_RESIDUAL_SE
            self.values[metric.name], self._reasons[metric.name] = metric.evaluate(fitted, counting)
        for name in _COEFFICIENTS:
            self._put(name, getattr(fit, name), self._reasons[name])
        self._is_exact = fit.residual_squares == 0

    @property
    def reason(self) -> np.ndarray:
        first = np.full(len(self._groups), DEFINED, np.int8)
        for reason in self._reasons.values():
            first = np.where(first == DEFINED, reason, first)
        return first

    def use_jackknife(self, units: Units) -> None:
        """Replace the standard errors by those that assume no equal variance."""
        spread = _jackknife(self._groups, units, [-narrow(self._groups.predicted_mean)])
        for name, error, freedom in zip(_COEFFICIENTS, spread.error, spread.freedom, strict=True):
            own = self._reasons[f"{name}_se"]
            reason = np.where(np.isfinite(error), DEFINED, CODE["unstable"])
            reason = np.where(has_few_units(spread), CODE["too_few_units"], reason)
            error = np.where(self._is_exact, 0.0, error)
            self._put(f"{name}_se", error, np.where(own == DEFINED, reason, own))
            self._freedom[name] = freedom

    @quiet
    def add_intervals(self, level: float) -> None:
        for name in _COEFFICIENTS:
            margin = self.values[f"{name}_se"] * t_quantile(self._freedom[name], level)
            self._put(f"{name}_low", self.values[name] - margin, self._reasons[f"{name}_se"])
            self._put(f"{name}_high", self.values[name] + margin, self._reasons[f"{name}_se"])
        p_value = t_test(self.values["slope"], self.values["slope_se"], self._freedom["slope"])
        testable = np.where(self._groups.syy == 0, CODE["constant_y"], self._reasons["slope_se"])
        self._put("p_value", p_value, testable)

    @quiet
    def band(self, units: Units | None) -> Columns:
        """Give the point at which each line is known best, and the standard error there.

        At any x, the height's standard error is hypot(centre_se, (x − x_centre)·slope_se).
        """
        m = self._groups
        sd = narrow(in_range(lambda m: np.sqrt(m.spp / m.weight), m))
        # In standard deviations of x: the point's distance from the mean, and centre_se / slope_se.
        shift, ratio = np.zeros(len(m)), np.ones(len(m))
        if units:
            of_slope, *of_heights = _jackknife(m, units, [np.zeros(len(m)), sd]).error
            at_mean, further = np.where(of_slope > 0, square(of_heights / (of_slope * sd)), 0)
            shift = np.where(of_slope > 0, (at_mean + 1 - further) / 2, 0)
            ratio = np.sqrt(np.maximum(at_mean - square(shift), 0))
        shift = np.where(np.isfinite(shift), shift * sd, 0)
        return {
            "x_centre": narrow(m.predicted_mean) + shift,
            "y_centre": narrow(m.actual_mean) + shift * self.values["slope"],
            "centre_se": ratio * sd * self.values["slope_se"],
            "freedom": self._freedom["slope"],
        }

    def _put(self, name: str, values: np.ndarray, reason: np.ndarray) -> None:
        reason = np.where((reason == DEFINED) & ~np.isfinite(values), CODE["out_of_range"], reason)
        self.values[name] = np.where(reason == DEFINED, values, np.nan)
        self._reasons[name] = reason.astype(np.int8)


def _jackknife(groups: Moments, units: Units, distances: Sequence[np.ndarray]) -> Spread:
    """Measure how the slope varies, and the line's height at these distances from the mean of x."""

    def moves(rest: Moments, whole: Moments, *distances: Real) -> list[Real]:
        # Anchors and offsets are subtracted apart, so that a large mean hides no move.
        dy = (rest.actual_anchor - whole.actual_anchor) + (rest.actual_offset - whole.actual_offset)
        dx = rest.predicted_anchor - whole.predicted_anchor
        dx = dx + (rest.predicted_offset - whole.predicted_offset)
        slope = rest.syp / rest.spp
        turn, lift = slope - whole.syp / whole.spp, dy - slope * dx
        return [turn, *(lift + turn * distance for distance in distances)]

    def change(rest: Moments, group: np.ndarray) -> np.ndarray:
        moved = in_range(moves, rest, groups[group], *(distance[group] for distance in distances))
        return np.array([narrow(statistic) for statistic in moved])

    return jackknife(groups, units, change)
