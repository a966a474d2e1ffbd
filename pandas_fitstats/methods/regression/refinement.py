"""Single rows beside their groups' fits, and iterative refinement where moments lack the digits.

A close fit hides its residuals in the rounding of the moments, and nearly collinear columns hide
their differences. So the residuals are worked out row by row and fitted again, on whitened x.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.cross_products import cross_products
from pandas_fitstats.engine.sample import Codes, ColumnSet, column_of, numbering, rows_of_groups
from pandas_fitstats.methods.regression.solving import (
    Fit,
    Scaling,
    Square,
    dot,
    in_units,
    matrix_products,
    reach_of,
    scale,
    solve,
)
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import scan

_HIGH_BITS = np.int64(-1 << 27)
_PRODUCTS_PER_CALL = 2000  # that repay one call of a matrix product
_WORTH_SORTING = 40  # products for each row

MOST_INFLATION = 1e14  # beyond it, the moments cannot tell a column from a sum of the others
_MOST_PASSES = 4
# The rounding that is worth another pass, as a share of a variance and of a coefficient.
_OF_VARIANCES, _OF_COEFFICIENTS = 1e-10, 1e-8
# Shares of the size of the terms. Residuals below the first are none at all.
_NOTHING, _TWICE_THE_PRECISION = 1e-21, 1e-30


class Fitted(NamedTuple):
    scaling: Scaling
    fit: Fit
    intercept: bool

    def take(self, groups: np.ndarray) -> Fitted:
        return Fitted(self.scaling.take(groups), self.fit.take(groups), self.intercept)

    @property
    def rows_per_block(self) -> int:
        return int(np.clip((1 << 19) // len(self.fit.coefficients) ** 2, 1 << 11, 1 << 15))


class FittedRows:
    """Some rows, in the units of each one's group."""

    def __init__(self, fitted: Fitted, columns: list[np.ndarray], group: np.ndarray) -> None:
        self._fit, self._group = fitted.fit, group
        self._scaling = fitted.scaling.take(group)
        self._scaled = in_units(np.array(columns), self._scaling.exponent)

    @cached_property
    def _deviations(self) -> np.ndarray:
        return self._scaling.deviations(self._scaled)

    def whitened(self) -> np.ndarray:
        return times_matrix_of_group(self._fit.whitening, self._deviations[:-1], self._group)

    def residuals(self, exactly: bool = False) -> np.ndarray:
        """Only a fit that was refined, or is about to be, needs them in twice the precision."""
        fit, group = self._fit, self._group
        refined = fit.is_refined.take(group)
        if exactly or refined.all():
            return _exact_residuals(self._scaled, fit, group)
        slopes = fit.coefficients[1:].take(group, axis=1)
        residuals = self._deviations[-1] - dot(slopes, self._deviations[:-1])
        if refined.any():
            residuals[refined] = _exact_residuals(self._scaled[:, refined], fit, group[refined])
        return residuals


def whitened_variables(fitted: Fitted, variables: ColumnSet, group: np.ndarray) -> ColumnSet:
    """Put z in the place of x, and the residuals in that of y."""
    columns = np.empty((len(variables.columns), len(group)))

    @quiet
    def fill(part: slice) -> None:
        rows = FittedRows(fitted, variables.read(part)[0], group[part])
        columns[:-1, part], columns[-1, part] = rows.whitened(), rows.residuals(exactly=True)

    scan(fill, len(group), fitted.rows_per_block)
    return ColumnSet([column_of(values) for values in columns], variables.weights)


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


def _exact_residuals(scaled: np.ndarray, fit: Fit, group: np.ndarray) -> np.ndarray:
    """Subtract the terms from y one by one, and keep what each rounding leaves out."""
    *x, y = scaled
    coefficients = fit.coefficients.take(group, axis=1)
    remainders = fit.remainders.take(group, axis=1)
    residuals, left_out = exact_sum(y, -coefficients[0])
    left_out -= remainders[0]
    for values, slope, remainder in zip(x, coefficients[1:], remainders[1:], strict=True):
        product, of_product = _exact_product(slope, values)
        residuals, of_sum = exact_sum(residuals, -product)
        left_out += of_sum - of_product - remainder * values
    return residuals + left_out


def exact_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


class RowsInMemory(NamedTuple):
    variables: ColumnSet
    codes: Codes
    group_of_codes: Callable[[], np.ndarray]  # the number of groups stands for none
    cluster_of_rows: Callable[[], np.ndarray] | None  # as a position among the units, if any

    def of_groups(self, wanted: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
        """List the rows of some groups, beside the position of each one's group among those."""
        return rows_of_groups(self.codes, numbering(wanted, groups + 1)[self.group_of_codes()])

    def crossed(self, variables: ColumnSet, codes: Codes) -> tuple[np.ndarray, Moments]:
        """Give the cross products of some of the rows, on the loop that all of them take."""
        return cross_products(variables, codes._replace(part_of=self.codes.rows))


def coefficient_blur(fit: Fit, freedom: np.ndarray) -> np.ndarray:
    """Give the largest rounding of a coefficient, over the larger of itself and its error."""
    error = np.sqrt(fit.unexplained / np.maximum(freedom, 1))
    # A term with no reach is absent, and one with no blur is exact. Both give NaN here.
    shares = fit.blur / np.maximum(abs(fit.coefficients) / fit.reach, error)
    return np.fmax.reduce(shares, axis=0, initial=0)


@quiet
def refine(fitted: Fitted, candidates: np.ndarray, freedom: np.ndarray, rows: RowsInMemory) -> None:
    """Improve the fits of those candidates that need it, in place."""
    fit = fitted.fit
    for _ in range(_MOST_PASSES):
        blurred = fit.unexplained_blur > _OF_VARIANCES * fit.unexplained
        blurred |= fit.reach_blur > _OF_VARIANCES
        blurred |= coefficient_blur(fit, freedom) > _OF_COEFFICIENTS
        solvable = (fit.inflation < MOST_INFLATION) & np.isfinite(fit.coefficients).all(axis=0)
        wanted = np.flatnonzero(candidates & blurred & solvable)
        if not len(wanted):
            return
        positions, group = rows.of_groups(wanted, len(candidates))
        rough = fitted.take(wanted)
        whitened = whitened_variables(rough, rows.variables.take(positions), group)
        _, moments = rows.crossed(whitened, Codes.of(group, len(wanted)))
        fit.put(wanted, _corrected(rough, Square.of(moments)))


def _corrected(rough: Fitted, of_residuals: Square) -> Fit:
    """Fit the residuals on z, and add that to the rough fit."""
    scaling, first, intercept = rough
    scaled = scale(of_residuals, intercept)
    second = solve(scaled, intercept)
    of_z, unit = scaled.scaling.exponent[:-1], np.ldexp(1.0, scaled.scaling.exponent[-1])

    on_z = np.ldexp(second.coefficients, scaled.scaling.coefficient_exponents())
    slopes = np.einsum("ijg,ig->jg", first.whitening, on_z[1:])
    correction = np.concatenate([[on_z[0] - dot(slopes, scaling.centre[:-1])], slopes])
    coefficients, remainders = exact_sum(first.coefficients, first.remainders + correction)
    whitening = matrix_products(in_units(second.whitening, of_z), first.whitening)
    reach = reach_of(whitening, scaling, intercept)

    sizes = abs(scaling.centre) + 1
    size = sizes[-1] + dot(abs(coefficients[1:]), sizes[:-1])
    noise = _TWICE_THE_PRECISION * size + np.finfo(float).eps * abs(on_z[0])  # of a residual
    unexplained = second.unexplained * unit**2
    unexplained_blur = second.unexplained_blur * unit**2 + noise * (noise + np.sqrt(unexplained))
    # z itself is rounded, and more so the more the whitening has to cancel.
    blur = second.blur * unit * np.sqrt(first.inflation) + noise

    is_exact = unexplained + unexplained_blur <= (_NOTHING * size) ** 2
    is_zero = is_exact & (abs(coefficients) <= blur * reach)
    return Fit(
        coefficients=np.where(is_zero, 0.0, coefficients),
        remainders=np.where(is_zero, 0.0, remainders),
        whitening=whitening,
        reach=reach,
        unexplained=np.where(is_exact, 0.0, unexplained),
        explained=first.explained + first.unexplained - unexplained,
        blur=np.where(is_exact, 0.0, blur),
        unexplained_blur=np.where(is_exact, 0.0, unexplained_blur),
        reach_blur=second.reach_blur,
        is_refined=np.ones(len(unit), bool),
    )
