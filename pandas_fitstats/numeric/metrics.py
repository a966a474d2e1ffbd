"""The metric table. Totals, windows, intervals and comparisons all work from its entries."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.numeric import terms
from pandas_fitstats.numeric.moments import Moments
from pandas_fitstats.numeric.reasons import CODE, DEFINED
from pandas_fitstats.numeric.scales import (
    CORRELATION,
    LINEAR,
    LOG,
    ROOT,
    SKILL,
    SQUARED_CORRELATION,
    Scale,
)
from pandas_fitstats.numeric.wide import Real, in_range, narrow


class Counting(NamedTuple):
    """How a call counts its observations."""

    frequency: bool = False
    min_n: int = 1
    n_params: int = 0

    def size(self, m: Moments) -> Real:
        return m.weight if self.frequency else m.n

    def spare(self, m: Moments) -> Real:
        """The residual degrees of freedom."""
        return self.size(m) - self.n_params


Formula: TypeAlias = Callable[[Moments, Counting], Real]
Condition: TypeAlias = tuple[str, Formula]  # a reason, and where it holds

_ALWAYS: tuple[Condition, ...] = (
    ("negative_weight", lambda m, c: m.faults & terms.NEGATIVE_WEIGHT > 0),
    ("infinite_value", lambda m, c: m.faults & terms.INFINITE_VALUE > 0),
    ("no_rows", lambda m, c: (m.n == 0) & (m.faults == 0)),
    ("zero_weight", lambda m, c: m.n == 0),
    ("too_few_rows", lambda m, c: c.size(m) < c.min_n),
)
ONE_ROW: Condition = ("too_few_rows", lambda m, c: c.size(m) < 2)
NO_SPARE_ROWS: Condition = ("too_few_rows", lambda m, c: c.spare(m) <= 0)
FLAT_ACTUAL: Condition = ("constant_actual", lambda m, c: m.syy == 0)
FLAT_WITHIN: Condition = ("constant_actual", lambda m, c: _within(m) == 0)
FLAT_PREDICTED: Condition = ("constant_predicted", lambda m, c: m.spp == 0)
PERFECT_BASELINE: Condition = ("perfect_baseline", lambda m, c: m.baseline.sse == 0)
INFINITE_BASELINE: Condition = (
    "infinite_value",
    lambda m, c: m.baseline.faults & terms.INFINITE_VALUE > 0,
)

HIGHER, LOWER = 1, -1


@dataclass(frozen=True)
class Metric:
    name: str
    title: str  # in tables and plots
    formula: Formula
    scale: Scale
    better: int = 0  # HIGHER, LOWER or neither
    undefined: tuple[Condition, ...] = ()
    # What the formula reads beyond weight, syy and sse: "predicted" (its mean, spp and syp),
    # "errors" (error and abs_error), "baseline", "n_params" or "within".
    needs: tuple[str, ...] = ()
    ideal: float = 0  # for a metric with no better direction, its value in a perfect fit

    def compute(self, m: Moments, counting: Counting) -> np.ndarray:
        """Apply the formula, whether or not the metric is defined."""
        value = narrow(in_range(lambda m: self.formula(m, counting), m))
        if self.scale.low > -np.inf:
            value = np.maximum(value, self.scale.low)
        return np.minimum(value, self.scale.high)

    def evaluate(self, m: Moments, counting: Counting) -> tuple[np.ndarray, np.ndarray]:
        """Give values and reason codes. A value is NaN exactly where it has a reason."""
        value, reason = self.compute(m, counting), np.full(len(m), DEFINED, np.int8)
        ordinary = not (
            np.count_nonzero(m.faults) or np.count_nonzero(m.n < max(counting.min_n, 1))
        )
        conditions = self.undefined if ordinary else _ALWAYS + self.undefined
        found = [(CODE[name], holds(m, counting)) for name, holds in conditions]
        found.append((CODE["out_of_range"], ~np.isfinite(value)))
        for code, where in sorted(found, key=itemgetter(0), reverse=True):
            if np.count_nonzero(where):
                reason[where], value[where] = code, np.nan
        return value, reason


def _within(m: Moments) -> Real:
    return m.syy if m.syy_within is None else m.syy_within


def _square(x: Real) -> Real:
    return x * x


def _pearson(m: Moments, c: Counting) -> Real:
    return m.syp / np.sqrt(m.syy * m.spp)


def _bias_loss(m: Moments, c: Counting) -> Real:
    return m.error / m.weight * m.error / m.syy


def _intercept(m: Moments, c: Counting) -> Real:
    predicted_mean = m.predicted_anchor + m.predicted_offset
    return m.actual_anchor + m.actual_offset - m.syp / m.spp * predicted_mean


_AS_R2 = (ONE_ROW, FLAT_ACTUAL)
_AS_SLOPE = (ONE_ROW, FLAT_PREDICTED)
_AS_PEARSON = (ONE_ROW, FLAT_ACTUAL, FLAT_PREDICTED)

# fmt: off
_TABLE = [
    Metric("r2", "R²", lambda m, c: 1 - m.sse / m.syy, SKILL, HIGHER, _AS_R2),
    Metric("pearson", "r", _pearson, CORRELATION, HIGHER, _AS_PEARSON, ("predicted",)),
    Metric("rmse", "RMSE", lambda m, c: np.sqrt(m.sse / m.weight), LOG, LOWER),
    Metric("mse", "MSE", lambda m, c: m.sse / m.weight, LOG, LOWER),
    Metric("sse", "SSE", lambda m, c: m.sse, LOG, LOWER),
    Metric("mae", "MAE", lambda m, c: m.abs_error / m.weight, LOG, LOWER, needs=("errors",)),
    Metric("bias", "Bias", lambda m, c: m.error / m.weight, LINEAR, needs=("errors",)),
    Metric("pearson_squared", "r²", lambda m, c: _square(_pearson(m, c)),
           SQUARED_CORRELATION, HIGHER, _AS_PEARSON, ("predicted",)),
    Metric("explained_ratio", "Explained ratio", lambda m, c: m.spp / m.syy + _bias_loss(m, c),
           LOG, undefined=_AS_R2, needs=("predicted", "errors"), ideal=1),
    Metric("slope", "Slope", lambda m, c: m.syp / m.spp,
           LINEAR, undefined=_AS_SLOPE, needs=("predicted",), ideal=1),
    Metric("intercept", "Intercept", _intercept,
           LINEAR, undefined=_AS_SLOPE, needs=("predicted",)),
    Metric("r2_adjusted", "Adjusted R²",
           lambda m, c: 1 - m.sse / m.syy * ((c.size(m) - 1) / c.spare(m)),
           SKILL, HIGHER, (*_AS_R2, NO_SPARE_ROWS), ("n_params",)),
    Metric("residual_se", "Residual SE",
           lambda m, c: np.sqrt(m.sse / m.weight * (c.size(m) / c.spare(m))),
           LOG, LOWER, (NO_SPARE_ROWS,), ("n_params",)),
    Metric("bias_loss", "Bias loss", _bias_loss, ROOT, LOWER, _AS_R2, ("errors",)),
    Metric("slope_loss", "Slope loss", lambda m, c: _square(1 - m.syp / m.spp) * m.spp / m.syy,
           ROOT, LOWER, _AS_PEARSON, ("predicted",)),
    Metric("r2_baseline", "R² vs baseline", lambda m, c: 1 - m.sse / m.baseline.sse,
           SKILL, HIGHER, (INFINITE_BASELINE, PERFECT_BASELINE), ("baseline",)),
    Metric("r2_within", "R² within", lambda m, c: 1 - m.sse / _within(m),
           SKILL, HIGHER, (ONE_ROW, FLAT_WITHIN), ("within",)),
]
# fmt: on

METRICS = {metric.name: metric for metric in _TABLE}
