"""Least squares from cross products, for many groups at once, with bounds on the rounding error.

Each group's columns are first put in units of a power of two near their standard deviation. That
change is exact, and after it nothing leaves the range of float64.

A close fit hides its residuals in the rounding of the products, and nearly collinear columns hide
their differences. Iterative refinement then works the residuals out row by row, and fits them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.cross_products import products_by_code
from pandas_fitstats.engine.sample import Codes, ColumnSet, column_of
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.rows import exact_difference
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, Wide, in_range, quiet, rearranged, widen
from pandas_fitstats.support.threads import scan

MOST_INFLATION = 1e14  # beyond it, the products cannot tell a column from a sum of the others
_ROUNDING = 5e-15  # of a mean product in the scaled units, with room to spare
_MOST_PASSES = 4
# The rounding that is worth another pass, as a share of a variance and of a coefficient.
_OF_VARIANCES, _OF_COEFFICIENTS = 1e-10, 1e-8
_EPSILON = np.finfo(float).eps
# Shares of the size of the terms. Residuals below the first are none at all.
_NOTHING, _TWICE_THE_PRECISION = 1e-21, 1e-30
_HIGH_BITS = np.int64(-1 << 27)
_LARGE_MATRIX = 10
_PRODUCTS_PER_CALL = 2000  # that repay one call of a matrix product
_WORTH_SORTING = 40  # products for each row

# From some groups or clusters to a copy of their rows, with each row's position among them.
RowsOf: TypeAlias = Callable[[np.ndarray], tuple[ColumnSet, Codes]]


class CrossProducts(NamedTuple):
    """The moments of some columns."""

    counts: Moments  # holds only the counts and the weights
    anchor: Real  # columns × groups; a mean is anchor + offset
    offset: Real
    products: Real  # columns × columns × groups, about the means

    @classmethod
    def of(cls, moments: Moments) -> CrossProducts:
        """Take what ``products_of`` gives."""

        def stacked(*arrays: Real) -> Real:
            return rearranged(lambda *parts: np.array(parts), *arrays)

        counts = Moments(
            moments.rows, moments.n, moments.faults, moments.weight, moments.weight_squares
        )
        if moments.n.ndim == 1:
            return cls(
                counts,
                stacked(moments.predicted_anchor, moments.actual_anchor),
                stacked(moments.predicted_offset, moments.actual_offset),
                stacked(stacked(moments.spp, moments.syp), stacked(moments.syp, moments.syy)),
            )
        sums = moments.actual_anchor[:, :, 0], moments.actual_offset[:, :, 0], moments.syp
        counts = counts.map(lambda values: values[:, 0, 0])
        return cls(counts, *(rearranged(np.transpose, values) for values in sums))

    def squares(self) -> Real:
        column = np.arange(len(self.anchor))
        return self.products[column, column]


@dataclass(eq=False, repr=False)
class Fit:
    """Each group's fit in its scaled units, whether or not it is defined.

    The whitening turns a row's x, less its centre, into z: columns that are uncorrelated and have
    a variance of 1. A term that is left out holds zeros, as does the intercept of a fit with none.
    """

    intercept: bool
    exponent: np.ndarray  # columns × groups: the unit is 2 to this power
    anchor: np.ndarray  # the centre is anchor + offset: the mean, or 0 without an intercept
    offset: np.ndarray
    coefficients: np.ndarray  # terms × groups
    remainders: np.ndarray  # what float64 leaves out of them, once they are refined
    whitening: np.ndarray  # x × x × groups: the inverse of the Cholesky factor
    unscaled_se: np.ndarray  # terms × groups: the root of the diagonal of (X'X/n)⁻¹
    y_variance: np.ndarray  # about its mean, also without an intercept
    mse: np.ndarray  # the mean square of the residuals
    explained: np.ndarray  # the first less the second
    # Bounds on the rounding errors of the fitted values and of the mse, and on the relative one
    # of the squares of unscaled_se.
    fitted_rounding: np.ndarray
    mse_rounding: np.ndarray
    se_rounding: np.ndarray
    is_refined: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)[1:]]

    @property
    def centre(self) -> np.ndarray:
        return self.anchor + self.offset

    def in_units_of_data(self, of_terms: np.ndarray) -> np.ndarray:
        of_x, of_y = self.exponent[:-1], self.exponent[-1:]
        return np.ldexp(of_terms, np.concatenate([of_y, of_y - of_x]))

    def inflation(self) -> np.ndarray:
        """Give the largest variance inflation factor among the x, within a factor of 2."""
        return self.unscaled_se[1:].max(axis=0) ** 2

    def coefficient_rounding(self, df: np.ndarray) -> np.ndarray:
        """Bound the rounding of any coefficient, over the larger of itself and its error."""
        error = np.sqrt(self.mse / np.maximum(df, 1))
        # A term that is left out gives NaN here, and so does an exact fit.
        shares = self.fitted_rounding / np.maximum(abs(self.coefficients) / self.unscaled_se, error)
        return np.fmax.reduce(shares, axis=0, initial=0)

    def loadings(self) -> np.ndarray:
        """Say how each term changes with the height at the centre, and with the slope on each z."""
        terms, groups = self.coefficients.shape
        loadings = np.zeros((terms, terms, groups))
        loadings[0, 0], loadings[0, 1:] = self.intercept, _z_at_zero(self.whitening, self.centre)
        loadings[1:, 1:] = self.whitening.swapaxes(0, 1)
        return loadings

    def whitened(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Give z for some rows, whose columns are in the units of the data."""
        from_anchors = [self._from_anchor(columns, x, group) for x in range(len(columns) - 1)]
        deviations = np.array(from_anchors) - self.offset[:-1].take(group, axis=1)
        return times_matrix_of_group(self.whitening, deviations, group)

    def residuals(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Only a fit that was refined needs them in twice the precision."""
        residuals = self._from_anchor(columns, -1, group)
        for x, slopes in enumerate(self.coefficients[1:]):
            term = self._from_anchor(columns, x, group)
            term *= slopes.take(group)
            residuals -= term
        residuals -= self._height_at_anchors.take(group)
        if len(refined := np.flatnonzero(self.is_refined.take(group))):
            rows = [values[refined] for values in columns]
            residuals[refined] = self.exact_residuals(rows, group[refined])
        return residuals

    def exact_residuals(self, columns: list[np.ndarray], group: np.ndarray) -> np.ndarray:
        """Subtract the terms from y one by one, and keep what each rounding leaves out."""
        *x, y = np.ldexp(columns, -self.exponent.take(group, axis=1))
        coefficients = self.coefficients.take(group, axis=1)
        remainders = self.remainders.take(group, axis=1)
        residuals, left_out = exact_difference(y, coefficients[0])
        left_out -= remainders[0]
        for values, slope, remainder in zip(x, coefficients[1:], remainders[1:], strict=True):
            product, of_product = _exact_product(slope, values)
            residuals, of_difference = exact_difference(residuals, product)
            left_out += of_difference - of_product - remainder * values
        return residuals + left_out

    def _from_anchor(self, columns: list[np.ndarray], column: int, group: np.ndarray) -> np.ndarray:
        scaled = np.ldexp(columns[column], -self.exponent[column].take(group))
        scaled -= self.anchor[column].take(group)
        return scaled

    @cached_property
    def _height_at_anchors(self) -> np.ndarray:
        return self.offset[-1] - dot(self.coefficients[1:], self.offset[:-1])


def solve(sums: CrossProducts, intercept: bool, left_out: np.ndarray) -> Fit:
    """Solve the normal equations. ``left_out`` marks the columns of x that a group goes without."""

    def about_zero(covariances: Real, anchor: Real, offset: Real) -> Real:
        mean = anchor + offset
        return covariances + mean[:, None] * mean[None, :]

    products = covariances = in_range(np.divide, sums.products, sums.counts.weight)
    if not intercept:
        products = in_range(about_zero, covariances, sums.anchor, sums.offset)
    unscaled = widen(sums._replace(products=products).squares())
    exponent = np.where(unscaled.mantissa > 0, unscaled.exponent >> 1, 0)
    products = in_units(products, exponent[:, None] + exponent[None, :])
    y_variance = in_units(covariances[-1, -1], 2 * exponent[-1])
    anchor = offset = np.zeros(exponent.shape)
    if intercept:
        anchor, offset = in_units(sums.anchor, exponent), in_units(sums.offset, exponent)

    whitening, slopes, explained = eliminate(products, left_out)
    centre, squares = anchor + offset, products.diagonal().T
    coefficients = np.concatenate([(centre[-1] - dot(slopes, centre[:-1]))[None], slopes])
    mse = np.maximum(squares[-1] - explained, 0)
    unscaled_se = _unscaled_se(whitening, centre, intercept)
    largest_se = unscaled_se[1:].max(axis=0)
    # The residuals are a difference of columns whose squares add up to this.
    all_squares = squares[-1] + dot(slopes * slopes, squares[:-1])
    return Fit(
        intercept,
        exponent,
        anchor,
        offset,
        coefficients,
        remainders=np.zeros(coefficients.shape),
        whitening=whitening,
        unscaled_se=unscaled_se,
        y_variance=y_variance,
        mse=mse,
        explained=explained if intercept else y_variance - mse,
        fitted_rounding=_ROUNDING * largest_se * np.sqrt(all_squares),
        mse_rounding=_ROUNDING * all_squares,
        se_rounding=_ROUNDING * largest_se**2,
        is_refined=np.zeros(len(mse), bool),
    )


def eliminate(
    products: np.ndarray, left_out: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress each column on those before it. Give the whitening, y's slopes and what they explain.

    What is left of a column of x, over its size, is its row of the whitening.
    """
    count = len(products) - 1
    whitening = np.zeros((count, count, products.shape[-1]))
    squares = np.where(left_out, np.inf, products.diagonal().T[:-1])  # which leaves rows of zeros
    for column in range(count + 1):
        earlier = whitening[:column, :column]
        on_z = np.einsum("ijg,jg->ig", earlier, products[column, :column])
        slopes, explained = np.einsum("ijg,ig->jg", earlier, on_z), dot(on_z, on_z)
        if column < count:
            size = np.sqrt(squares[column] - explained)
            whitening[column, :column], whitening[column, column] = -slopes / size, 1 / size
    return whitening, slopes, explained


def _unscaled_se(whitening: np.ndarray, centre: np.ndarray, intercept: bool) -> np.ndarray:
    """Give the length of each term's loadings."""
    at_zero = _z_at_zero(whitening, centre)
    of_slopes = np.einsum("ijg,ijg->jg", whitening, whitening)
    return np.sqrt(np.concatenate([(intercept + dot(at_zero, at_zero))[None], of_slopes]))


def _z_at_zero(whitening: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return -np.einsum("ijg,jg->ig", whitening, centre[:-1])


def refine(
    fit: Fit, candidates: np.ndarray, df: np.ndarray, rows_of: RowsOf, are_rounded: bool
) -> None:
    """Improve the fits of those candidates that need it, in place.

    Rows from which means were subtracted ``are_rounded``, which limits what they can show.
    """
    for _ in range(_MOST_PASSES):
        rough = (fit.mse_rounding > _OF_VARIANCES * fit.mse) | (fit.se_rounding > _OF_VARIANCES)
        rough |= fit.coefficient_rounding(df) > _OF_COEFFICIENTS
        solvable = (fit.inflation() < MOST_INFLATION) & np.isfinite(fit.coefficients).all(axis=0)
        wanted = np.flatnonzero(candidates & rough & solvable)
        if not len(wanted):
            return
        first = Fit(fit.intercept, *(values[..., wanted] for values in fit.arrays()))
        of_residuals = whitened_products(fit, wanted, *rows_of(wanted))
        refined = _corrected(first, of_residuals, _EPSILON if are_rounded else _TWICE_THE_PRECISION)
        for values, better in zip(fit.arrays(), refined.arrays(), strict=True):
            values[..., wanted] = better


def whitened_products(
    fit: Fit, groups: np.ndarray, variables: ColumnSet, codes: Codes
) -> CrossProducts:
    """Add up by code the products of z and the residuals. ``groups`` has the group of each code."""
    columns = np.empty((len(variables.columns), codes.rows))

    @quiet
    def fill(part: slice) -> None:
        rows, group = variables.read(part)[0], groups.take(codes.read(part))
        columns[:-1, part] = fit.whitened(rows, group)
        columns[-1, part] = fit.exact_residuals(rows, group)

    scan(fill, codes.rows, rows_per_block(len(columns)))
    whitened = ColumnSet([column_of(values) for values in columns], variables.weights)
    return CrossProducts.of(products_by_code(whitened, codes)(np.arange(codes.size)))


def _corrected(first: Fit, of_residuals: CrossProducts, precision: float) -> Fit:
    """Fit the residuals on z, and add that to the first fit."""
    second = solve(of_residuals, first.intercept, left_out=first.unscaled_se[1:] == 0)
    on_z, unit = second.in_units_of_data(second.coefficients), np.ldexp(1.0, second.exponent[-1])
    slopes = np.einsum("ijg,ig->jg", first.whitening, on_z[1:])
    correction = np.concatenate([[on_z[0] - dot(slopes, first.centre[:-1])], slopes])
    coefficients, remainders = exact_difference(first.coefficients, -first.remainders - correction)
    whitening = matrix_products(in_units(second.whitening, second.exponent[:-1]), first.whitening)
    unscaled_se = _unscaled_se(whitening, first.centre, first.intercept)

    sizes = abs(first.centre) + 1
    size = sizes[-1] + dot(abs(coefficients[1:]), sizes[:-1])
    noise = precision * size + _EPSILON * abs(on_z[0])  # of a residual
    mse = second.mse * unit**2
    mse_rounding = second.mse_rounding * unit**2 + noise * (noise + np.sqrt(mse))
    # z itself is rounded, and more so the more the whitening has to cancel.
    fitted_rounding = second.fitted_rounding * unit * np.sqrt(first.inflation()) + noise

    is_exact = mse + mse_rounding <= (max(_NOTHING, 8 * precision) * size) ** 2
    is_zero = is_exact & (abs(coefficients) <= fitted_rounding * unscaled_se)
    return replace(
        first,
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


def rows_per_block(columns: int) -> int:
    return min(max((1 << 19) // columns**2, 1 << 11), 1 << 15)


def in_units(values: Real, exponent: np.ndarray) -> np.ndarray:
    """Divide by 2 to the power of ``exponent``."""
    if isinstance(values, Wide):
        return np.ldexp(values.mantissa, values.exponent - exponent)
    return np.ldexp(values, -exponent, order="C")


def matrix_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply each group's two matrices. BLAS is the faster only for large ones."""
    if len(b) < _LARGE_MATRIX:
        return np.einsum("ijg,jkg->ikg", a, b)
    a, b = (np.ascontiguousarray(np.moveaxis(matrices, 2, 0)) for matrices in (a, b))
    return np.ascontiguousarray(np.moveaxis(a @ b, 0, 2))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Add up the products along the first axis."""
    return np.einsum("ig,ig->g", a, b)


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


def _exact_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a·b, and what its rounding left out (Dekker)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split numbers into parts so short that their products need no rounding."""
    high = (values.view(np.int64) & _HIGH_BITS).view(float)
    return high, values - high
