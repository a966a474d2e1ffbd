"""Rows beside their groups' fits, and iterative refinement where cross products lack the digits.

A close fit hides its residuals in the rounding of the products, and nearly collinear columns hide
their differences. So the residuals are worked out row by row and fitted again, on whitened x.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.cross_products import products_by_code
from pandas_fitstats.engine.sample import Codes, ColumnSet, column_of
from pandas_fitstats.methods.regression.solving import (
    CrossProducts,
    Scaling,
    Solution,
    dot,
    in_units,
    matrix_products,
    scale,
    solve,
    unscaled_errors,
)
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import scan

MOST_INFLATION = 1e14  # beyond it, the products cannot tell a column from a sum of the others
_MOST_PASSES = 4
# The rounding that is worth another pass, as a share of a variance and of a coefficient.
_OF_VARIANCES, _OF_COEFFICIENTS = 1e-10, 1e-8
_EPSILON = np.finfo(float).eps
# Shares of the size of the terms. Residuals below the first are none at all.
_NOTHING, _TWICE_THE_PRECISION = 1e-21, 1e-30
_HIGH_BITS = np.int64(-1 << 27)
_PRODUCTS_PER_CALL = 2000  # that repay one call of a matrix product
_WORTH_SORTING = 40  # products for each row

# From some groups or clusters to a copy of their rows, with each row's position among them.
RowsOf: TypeAlias = Callable[[np.ndarray], tuple[ColumnSet, Codes]]


class Equation:
    """Each group's fit, ready to be applied to rows. It gives values in the scaled units."""

    def __init__(
        self,
        scaling: Scaling,
        coefficients: np.ndarray,
        remainders: np.ndarray,
        is_refined: np.ndarray,
    ) -> None:
        self._scaling, self._is_refined = scaling, is_refined
        self._coefficients, self._remainders = coefficients, remainders
        self._shifts = -scaling.exponent
        self._height = scaling.offset[-1] - dot(coefficients[1:], scaling.offset[:-1])  # at anchors

    def deviations(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Give x less its centre."""
        from_anchors = [self._from_anchor(columns, x, group) for x in range(len(columns) - 1)]
        return np.array(from_anchors) - self._scaling.offset[:-1].take(group, axis=1)

    def residuals(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Only a fit that was refined needs them in twice the precision."""
        residuals = self._from_anchor(columns, -1, group)
        for x, slopes in enumerate(self._coefficients[1:]):
            term = self._from_anchor(columns, x, group)
            term *= slopes.take(group)
            residuals -= term
        residuals -= self._height.take(group)
        if len(refined := np.flatnonzero(self._is_refined.take(group))):
            rows = [values[refined] for values in columns]
            residuals[refined] = self.exact_residuals(rows, group[refined])
        return residuals

    def exact_residuals(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Subtract the terms from y one by one, and keep what each rounding leaves out."""
        *x, y = np.ldexp(columns, self._shifts.take(group, axis=1))
        coefficients = self._coefficients.take(group, axis=1)
        remainders = self._remainders.take(group, axis=1)
        residuals, left_out = _exact_sum(y, -coefficients[0])
        left_out -= remainders[0]
        for values, slope, remainder in zip(x, coefficients[1:], remainders[1:], strict=True):
            product, of_product = _exact_product(slope, values)
            residuals, of_sum = _exact_sum(residuals, -product)
            left_out += of_sum - of_product - remainder * values
        return residuals + left_out

    def _from_anchor(self, columns: list[np.ndarray], column: int, group: np.ndarray) -> np.ndarray:
        scaled = np.ldexp(columns[column], self._shifts[column].take(group))
        scaled -= self._scaling.anchor[column].take(group)
        return scaled


class Fit(NamedTuple):
    scaling: Scaling
    solution: Solution
    intercept: bool

    def take(self, groups: np.ndarray) -> Fit:
        return Fit(self.scaling.take(groups), self.solution.take(groups), self.intercept)

    def equation(self) -> Equation:
        of = self.solution
        return Equation(self.scaling, of.coefficients, of.remainders, of.is_refined)


def rows_per_block(columns: int) -> int:
    return min(max((1 << 19) // columns**2, 1 << 11), 1 << 15)


def whitened_products(
    fit: Fit, groups: np.ndarray, variables: ColumnSet, codes: Codes
) -> CrossProducts:
    """Add up by code the products of z and the residuals. ``groups`` has the group of each code."""
    columns, equation = np.empty((len(variables.columns), codes.rows)), fit.equation()

    @quiet
    def fill(part: slice) -> None:
        rows, group = variables.read(part)[0], groups.take(codes.read(part))
        deviations = equation.deviations(rows, group)
        columns[:-1, part] = times_matrix_of_group(fit.solution.whitening, deviations, group)
        columns[-1, part] = equation.exact_residuals(rows, group)

    scan(fill, codes.rows, rows_per_block(len(columns)))
    whitened = ColumnSet([column_of(values) for values in columns], variables.weights)
    return CrossProducts.of(products_by_code(whitened, codes)(np.arange(codes.size)))


def refine(
    fit: Fit, candidates: np.ndarray, df: np.ndarray, rows_of: RowsOf, are_rounded: bool
) -> None:
    """Improve the fits of those candidates that need it, in place.

    Rows from which means were subtracted ``are_rounded``, which limits what they can show.
    """
    solution = fit.solution
    for _ in range(_MOST_PASSES):
        rough = solution.mse_rounding > _OF_VARIANCES * solution.mse
        rough |= solution.se_rounding > _OF_VARIANCES
        rough |= solution.coefficient_rounding(df) > _OF_COEFFICIENTS
        if not rough.any():
            return
        solvable = np.isfinite(solution.coefficients).all(axis=0)
        solvable &= solution.inflation() < MOST_INFLATION
        wanted = np.flatnonzero(candidates & rough & solvable)
        if not len(wanted):
            return
        of_residuals = whitened_products(fit, wanted, *rows_of(wanted))
        precision = _EPSILON if are_rounded else _TWICE_THE_PRECISION
        solution.put(wanted, _corrected(fit.take(wanted), of_residuals, precision))


def _corrected(rough: Fit, of_residuals: CrossProducts, precision: float) -> Solution:
    """Fit the residuals on z, and add that to the rough fit."""
    scaling, first, intercept = rough
    scaled = scale(of_residuals, intercept)
    second = solve(scaled, intercept, left_out=first.unscaled_se[1:] == 0)
    of_z, unit = scaled.scaling.exponent[:-1], np.ldexp(1.0, scaled.scaling.exponent[-1])

    on_z = np.ldexp(second.coefficients, scaled.scaling.coefficient_exponents())
    slopes = np.einsum("ijg,ig->jg", first.whitening, on_z[1:])
    correction = np.concatenate([[on_z[0] - dot(slopes, scaling.centre[:-1])], slopes])
    coefficients, remainders = _exact_sum(first.coefficients, first.remainders + correction)
    whitening = matrix_products(in_units(second.whitening, of_z), first.whitening)
    unscaled_se = unscaled_errors(whitening, scaling, intercept)

    sizes = abs(scaling.centre) + 1
    size = sizes[-1] + dot(abs(coefficients[1:]), sizes[:-1])
    noise = precision * size + _EPSILON * abs(on_z[0])  # of a residual
    mse = second.mse * unit**2
    mse_rounding = second.mse_rounding * unit**2 + noise * (noise + np.sqrt(mse))
    # z itself is rounded, and more so the more the whitening has to cancel.
    fitted_rounding = second.fitted_rounding * unit * np.sqrt(first.inflation()) + noise

    is_exact = mse + mse_rounding <= (max(_NOTHING, 8 * precision) * size) ** 2
    is_zero = is_exact & (abs(coefficients) <= fitted_rounding * unscaled_se)
    return Solution(
        coefficients=np.where(is_zero, 0.0, coefficients),
        remainders=np.where(is_zero, 0.0, remainders),
        whitening=whitening,
        unscaled_se=unscaled_se,
        mse=np.where(is_exact, 0.0, mse),
        explained=first.explained + first.mse - mse,
        fitted_rounding=np.where(is_exact, 0.0, fitted_rounding),
        mse_rounding=np.where(is_exact, 0.0, mse_rounding),
        se_rounding=second.se_rounding,
        is_refined=np.ones(len(unit), bool),
    )


def times_matrix_of_group(matrices: np.ndarray, rows: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Multiply each row's values by its group's matrix."""
    height, width, _ = matrices.shape
    if height * width > _WORTH_SORTING and (group[1:] < group[:-1]).any():
        order = np.argsort(group)
        products = np.empty((height, len(group)))
        products[:, order] = times_matrix_of_group(matrices, rows.take(order, axis=1), group[order])
        return products
    runs = 1 + np.count_nonzero(group[1:] != group[:-1])
    if height * width * len(group) < _PRODUCTS_PER_CALL * runs:
        return np.einsum("ijn,jn->in", matrices.take(group, axis=2), rows)
    products = np.empty((height, len(group)))
    for first, length in zip(*Ranges.of_runs([group], len(group)), strict=True):
        run = slice(first, first + length)
        products[:, run] = np.ascontiguousarray(matrices[:, :, group[first]]) @ rows[:, run]
    return products


def _exact_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a + b, and what its rounding left out (Knuth)."""
    total = a + b
    rounded_b = total - a
    return total, (a - (total - rounded_b)) + (b - rounded_b)


def _exact_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a·b, and what its rounding left out (Dekker)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split numbers into parts so short that their products need no rounding."""
    high = (values.view(np.int64) & _HIGH_BITS).view(float)
    return high, values - high
