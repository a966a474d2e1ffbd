"""The numbers of each group's regression, each with the reason why it may be undefined."""

from __future__ import annotations

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.sample import ColumnSet
from pandas_fitstats.inference.estimate import Estimate
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.regression.refinement import (
    MOST_INFLATION,
    Fitted,
    RowsInMemory,
    coefficient_blur,
    refine,
)
from pandas_fitstats.methods.regression.solving import (
    Fit,
    Square,
    in_units,
    loadings_of,
    scale,
    solve,
)
from pandas_fitstats.metrics.metric import ACCURACY, Counting
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, in_range, narrow, quiet
from pandas_fitstats.pipeline.cells import Level
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import FrameReader, group_of_codes
from pandas_fitstats.pipeline.units import unit_of_rows

_SIX_DIGITS = 1e-6


class Reasoned(NamedTuple):
    """Values that are NaN exactly where they have a reason."""

    value: np.ndarray
    reason: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray, reason: np.ndarray) -> Reasoned:
        reason = unless(reason, ~np.isfinite(value), "out_of_range")
        return cls(np.where(reason == DEFINED, value, np.nan), reason)

    def term(self, position: int | slice) -> Reasoned:
        return Reasoned(self.value[position], self.reason[position])


def unless(reason: np.ndarray, holds: np.ndarray, name: str) -> np.ndarray:
    """Give a further reason to those that have none yet."""
    return np.where((reason == DEFINED) & holds, np.int8(CODE[name]), reason)


def first_reason_of(columns: list[Reasoned]) -> np.ndarray:
    first = columns[0].reason
    for column in columns[1:]:
        first = np.where(first == DEFINED, column.reason, first)
    return first


class Regression:
    """Fits each group. What depends on the term has the terms as its first axis."""

    @quiet
    def __init__(
        self,
        moments: Moments,
        counting: Counting,
        weight_kind: str | None,
        rows: RowsInMemory | None,
        intercept: bool = True,
    ) -> None:
        square = Square.of(moments)
        scaled = scale(square, intercept)
        self.counts, self._rows, self._weight_kind = square.counts, rows, weight_kind
        self.fitted = Fitted(scaled.scaling, solve(scaled, intercept), intercept)
        self._y_variance = scaled.y_variance
        self._exponents = scaled.scaling.coefficient_exponents()
        columns_of_x = len(scaled.products) - 1
        self._terms = columns_of_x + 1 if intercept else columns_of_x
        self._size = narrow(counting.size(self.counts))
        self._freedom = self._size - float(self._terms)

        reason = unless(counting.reasons(self.counts), self._freedom < 0, "too_few_rows")
        squares_of_x = np.diagonal(scaled.products)[:, :-1]
        reason = unless(reason, (squares_of_x == 0).any(axis=1), "constant_x")
        reason = unless(reason, self.counts.n < self._terms, "collinear")  # copies of a few rows
        if rows is not None:
            refine(self.fitted, reason == DEFINED, self._freedom, rows)
        fit, interpolates = self.fitted.fit, self.counts.n == self._terms
        fit.unexplained[interpolates] = fit.unexplained_blur[interpolates] = 0

        # Each reason is that of the one before, or else one of its own.
        collinear, too_close = _lacking_digits(fit, self._freedom)
        self.reason = unless(reason, collinear, "collinear")
        self._of_residuals = unless(self.reason, self._freedom < 1, "too_few_rows")
        self._of_errors = unless(self._of_residuals, too_close, "near_perfect_fit")
        self._of_spread = np.broadcast_to(self._of_errors, fit.reach.shape)

        errors = fit.reach * np.sqrt(fit.unexplained) / np.sqrt(self._freedom)
        self.spread = Spread(errors, self._freedom)  # in the scaled units

    @quiet
    def use_jackknife(self, units: Units) -> None:
        """Replace the standard errors by those that assume no equal variance."""
        scaling, fit, intercept = self.fitted
        spread = self.jackknife(units, loadings_of(fit.whitening, scaling, intercept))
        self.spread = spread._replace(error=np.where(fit.unexplained == 0, 0.0, spread.error))
        reason = unless(self._of_errors, np.asarray(spread.few), "too_few_units")
        self._of_spread = unless(reason, ~np.isfinite(spread.error), "unstable")

    def jackknife(self, units: Units, loadings: np.ndarray) -> Spread:
        """Give the spread of some statistics, each a sum of the fit's height and slopes on z."""
        from pandas_fitstats.methods.regression.jackknife import LeavingOut

        leaving_out = LeavingOut(self.fitted, self.counts, loadings, self._weight_kind)
        spreads = leaving_out.spreads(units, self._of_errors == DEFINED, self._rows)
        return Spread(*map(np.array, zip(*spreads, strict=True))).upright()

    @quiet
    def coefficients(self) -> Reasoned:
        return Reasoned.of(np.ldexp(self.fitted.fit.coefficients, self._exponents), self.reason)

    @quiet
    def errors(self) -> Reasoned:
        return Reasoned.of(np.ldexp(self.spread.error, self._exponents), self._of_spread)

    @quiet
    def tested(self, level: float) -> tuple[Reasoned, Reasoned, Reasoned]:
        """Give the low and the high bound, and the p-value of a coefficient of 0."""
        reason = first_reason_of([self.coefficients(), self.errors()])
        tested = Estimate(self.fitted.fit.coefficients, reason, self.spread).tested(level)
        reason = tested["ci_reason"]
        low, high = (np.ldexp(tested[name], self._exponents) for name in ("ci_low", "ci_high"))
        testable = unless(reason, self._y_variance == 0, "constant_y")
        return (
            Reasoned.of(low, reason),
            Reasoned.of(high, reason),
            Reasoned.of(tested["p_value"], testable),
        )

    @quiet
    def goodness(self) -> dict[str, Reasoned]:
        """Give ``r2``, ``r2_adjusted`` and ``residual_se``."""
        fit, variance = self.fitted.fit, self._y_variance
        # Near 1 the residuals give more digits, and near 0 what the fit explains does.
        left = fit.unexplained / variance
        r2 = np.where(left < 0.5, 1 - left, fit.explained / variance)
        if self.fitted.intercept:
            r2 = np.maximum(r2, 0)
        r2_adjusted = r2 - left * (self._terms - 1) / self._freedom

        def of_r2(reason: np.ndarray) -> np.ndarray:
            hidden = fit.unexplained_blur > _SIX_DIGITS * np.maximum(variance, fit.unexplained)
            return unless(unless(reason, variance == 0, "constant_y"), hidden, "near_perfect_fit")

        # Under precision weights it is the spread of a row whose weight is 1.
        total = self.counts.weight if self._weight_kind == "precision" else self._size
        scaled_se = in_range(_root_mean_square, fit.unexplained, total, self._freedom)
        residual_se = in_units(scaled_se, -self._exponents[0])
        return {
            "r2": Reasoned.of(r2, of_r2(self.reason)),
            "r2_adjusted": Reasoned.of(r2_adjusted, of_r2(self._of_residuals)),
            "residual_se": Reasoned.of(residual_se, self._of_errors),
        }


def _lacking_digits(fit: Fit, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the fits that lack six digits for their columns of x, and for their small residuals."""
    blurred = coefficient_blur(fit, freedom) > _SIX_DIGITS
    told_apart = (fit.reach_blur < _SIX_DIGITS) & (fit.inflation < MOST_INFLATION)
    # A coefficient near 0 can also lack its digits only because its error is next to nothing.
    collinear = ~told_apart | (blurred & (fit.blur > ACCURACY))
    return collinear, blurred | (fit.unexplained_blur > _SIX_DIGITS * fit.unexplained)


def _root_mean_square(unexplained: Real, total: Real, freedom: Real) -> Real:
    return np.sqrt(unexplained * total / freedom)


def regression_of(
    level: Level,
    response: int,
    plan: Plan,
    reader: FrameReader | None,
    variables: ColumnSet | None,
    intercept: bool = True,
) -> Regression:
    """Fit one of the level's sets of moments. In memory, ``variables`` are its x and y."""
    rows = None
    if reader is not None and variables is not None:
        clusters = partial(unit_of_rows, level, reader) if plan.keys.inner else None
        groups = cache(partial(group_of_codes, level.groups, reader))
        rows = RowsInMemory(variables, reader.grouping.codes, groups, clusters)
    weight_kind = None if plan.columns.weights is None else plan.columns.weight_kind
    moments = level.groups.moments[response]
    regression = Regression(moments, plan.counting, weight_kind, rows, intercept)
    if plan.leaves_units_out:
        regression.use_jackknife(level.units[response])
    return regression
