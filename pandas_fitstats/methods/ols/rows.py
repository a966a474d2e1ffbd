"""Single rows beside their groups' fits: their residuals, and their whitened x."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.column_set import ColumnSet
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.methods.ols.scaling import Scaling, in_units
from pandas_fitstats.methods.ols.solving import Fit, dot
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.threads import scan

_HIGH_BITS = np.int64(-1 << 27)
_PRODUCTS_PER_CALL = 2000  # that repay one call of a matrix product
_WORTH_SORTING = 40  # products for each row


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
