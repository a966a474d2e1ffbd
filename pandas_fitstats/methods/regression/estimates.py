"""The numbers of each group's regression, each with the reason why it may be undefined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.estimate import Estimate, StandardError
from pandas_fitstats.methods.regression.design import Terms
from pandas_fitstats.methods.regression.fixed_effects import effects_absorbed
from pandas_fitstats.methods.regression.jackknife import Jackknife, UnitsOfFit
from pandas_fitstats.methods.regression.refinement import MOST_INFLATION, Fit, RowsOf, refine
from pandas_fitstats.methods.regression.solving import (
    CrossProducts,
    Solution,
    in_units,
    loadings_of,
    scale,
    solve,
)
from pandas_fitstats.metrics.metric import ACCURACY, Counting
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, in_range, narrow

_SIX_DIGITS = 1e-6


class Reasoned(NamedTuple):
    """Values that are NaN exactly where they have a reason."""

    value: np.ndarray
    reason: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray, reason: np.ndarray) -> Reasoned:
        reason = _unless(reason, ~np.isfinite(value), "out_of_range")
        return cls(np.where(reason == DEFINED, value, np.nan), reason)

    def term(self, position: int | np.ndarray) -> Reasoned:
        return Reasoned(self.value[position], self.reason[position])


def _unless(reason: np.ndarray, holds: np.ndarray, name: str) -> np.ndarray:
    """Give a further reason to those that have none yet."""
    if not np.count_nonzero(holds):
        return reason
    return np.where((reason == DEFINED) & holds, np.int8(CODE[name]), reason)


def first_reason_of(reasons: Sequence[np.ndarray]) -> np.ndarray:
    first, *others = reasons
    for reason in others:
        first = np.where(first == DEFINED, reason, first)
    return first


class Regression:
    """Fits each group. What depends on the term has the terms as its first axis.

    Undefined groups are worked out like the others, so callers silence NumPy's warnings.
    """

    def __init__(
        self,
        moments: Moments,
        terms: Terms,
        counting: Counting,
        weight_kind: str | None,
        rows_of: RowsOf | None,
    ) -> None:
        sums = CrossProducts.of(moments)
        self.moments, self.counts, self.terms = moments, sums.counts, terms
        self._weight_kind = weight_kind
        scaled = scale(sums, terms.intercept)
        self.left_out = terms.left_out(scaled)
        is_fitted = self.left_out == DEFINED
        solution = solve(scaled, terms.intercept, ~is_fitted)
        self.fit = Fit(scaled.scaling, solution, terms.intercept)
        self._y_variance = scaled.y_variance
        self._exponents = scaled.scaling.coefficient_exponents()

        # R² is measured about the subjects' means, or else about the one mean.
        absorbed = effects_absorbed(moments)
        parameters = absorbed + (is_fitted.sum(axis=0) + terms.intercept)
        self._beyond_the_means = parameters - np.maximum(absorbed, 1)
        self._size = narrow(counting.size(self.counts))
        self._df = df = self._size - parameters

        reason = _unless(counting.reasons(self.counts), df < 0, "too_few_rows")
        reason = _unless(reason, (is_fitted & (scaled.squares[:-1] == 0)).any(axis=0), "constant_x")
        reason = _unless(reason, self.counts.n < parameters, "collinear")  # copies of a few rows
        if rows_of is not None:
            refine(self.fit, reason == DEFINED, df, rows_of, are_rounded=terms.within)
        interpolates = self.counts.n == parameters
        solution.mse[interpolates] = solution.mse_rounding[interpolates] = 0

        # Each reason is that of the one before, or else one of its own.
        collinear, too_close = _lacking_digits(solution, df)
        self.reason = _unless(reason, collinear, "collinear")
        self._of_residuals = _unless(self.reason, df < 1, "too_few_rows")
        self._of_fit_errors = _unless(self._of_residuals, too_close, "near_perfect_fit")
        of_intercept = np.full((1, len(df)), DEFINED, np.int8)
        of_columns = np.concatenate([of_intercept, self.left_out])
        self._of_terms = first_reason_of([self.reason, of_columns])
        self._of_errors = first_reason_of([self._of_terms, self._of_fit_errors])

        errors = solution.unscaled_se * (np.sqrt(solution.mse) / np.sqrt(df))
        self.standard_error = StandardError(errors, df)  # in the scaled units
        self.units: UnitsOfFit | None = None

    def use_jackknife(self, units: UnitsOfFit) -> None:
        """Replace the standard errors by those that assume no equal variance."""
        scaling, solution, intercept = self.fit
        self.units = units
        errors = self.jackknife(units, loadings_of(solution.whitening, scaling, intercept))
        self.standard_error = errors._replace(error=np.where(solution.mse == 0, 0.0, errors.error))
        reason = _unless(self._of_errors, np.asarray(errors.too_few), "too_few_units")
        self._of_errors = _unless(reason, ~np.isfinite(self.standard_error.error), "unstable")

    def jackknife(self, units: UnitsOfFit, loadings: np.ndarray) -> StandardError:
        """Give the errors of some statistics, each a sum of the fit's height and slopes on z."""
        jackknife = Jackknife(self.fit, self.counts, loadings, self._weight_kind)
        return jackknife.errors(units, wanted=self._of_fit_errors == DEFINED)

    def n_units(self) -> dict[str, np.ndarray]:
        if self.units is None:
            return {}
        return self.units.units.design.n_units(self.standard_error)

    def coefficients(self) -> Reasoned:
        return self._in_units_of_data(self.fit.solution.coefficients, self._of_terms)

    def errors(self) -> Reasoned:
        return self._in_units_of_data(self.standard_error.error, self._of_errors)

    def tested(self, level: float) -> tuple[Reasoned, Reasoned, Reasoned]:
        """Give the low and the high bound, and the p-value of a coefficient of 0."""
        reason = first_reason_of([self.coefficients().reason, self.errors().reason])
        tested = Estimate(self.fit.solution.coefficients, reason, self.standard_error).tested(level)
        reason = tested["ci_reason"]
        return (
            self._in_units_of_data(tested["ci_low"], reason),
            self._in_units_of_data(tested["ci_high"], reason),
            Reasoned.of(tested["p_value"], _unless(reason, self._y_variance == 0, "constant_y")),
        )

    def goodness(self) -> dict[str, Reasoned]:
        """Give ``r2``, ``r2_adjusted`` and ``residual_se``."""
        solution, variance = self.fit.solution, self._y_variance
        # Near 1 the residuals give more digits, and near 0 what the fit explains does.
        left = solution.mse / variance
        r2 = np.where(left < 0.5, 1 - left, solution.explained / variance)
        if self.terms.intercept or self.terms.within:
            r2 = np.maximum(r2, 0)
        r2_adjusted = r2 - left * self._beyond_the_means / self._df
        is_hidden = solution.mse_rounding > _SIX_DIGITS * np.maximum(variance, solution.mse)

        def of_r2(reason: np.ndarray) -> np.ndarray:
            reason = _unless(reason, variance == 0, "constant_y")
            return _unless(reason, is_hidden, "near_perfect_fit")

        # Under precision weights it is the standard deviation of a row whose weight is 1.
        total = self.counts.weight if self._weight_kind == "precision" else self._size
        scaled_se = in_range(_root_mean_square, solution.mse, total, self._df)
        residual_se = in_units(scaled_se, -self._exponents[0])
        return {
            "r2": Reasoned.of(r2, of_r2(self.reason)),
            "r2_adjusted": Reasoned.of(r2_adjusted, of_r2(self._of_residuals)),
            "residual_se": Reasoned.of(residual_se, self._of_fit_errors),
        }

    def _in_units_of_data(self, of_terms: np.ndarray, reason: np.ndarray) -> Reasoned:
        return Reasoned.of(np.ldexp(of_terms, self._exponents), reason)


def _lacking_digits(solution: Solution, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the fits that lack six digits for their columns of x, and for their small residuals."""
    rough = solution.coefficient_rounding(df) > _SIX_DIGITS
    told_apart = (solution.se_rounding < _SIX_DIGITS) & (solution.inflation() < MOST_INFLATION)
    # A coefficient near 0 can also lack its digits only because its error is next to nothing.
    collinear = ~told_apart | (rough & (solution.fitted_rounding > ACCURACY))
    return collinear, rough | (solution.mse_rounding > _SIX_DIGITS * solution.mse)


def _root_mean_square(mse: Real, total: Real, df: Real) -> Real:
    return np.sqrt(mse * total / df)
