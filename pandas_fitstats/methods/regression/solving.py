"""Least squares from cross products, for many groups at once, with bounds on the rounding error.

Each group's columns are first put in units of a power of two near their standard deviation. That
change is exact, and after it nothing leaves the range of float64.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, Wide, in_range, rearranged

_ROUNDING = 5e-15  # of a mean product in the scaled units, with room to spare
_LARGE_MATRIX = 10


class CrossProducts(NamedTuple):
    """The moments of some columns."""

    counts: Moments  # holds only the counts and the weights
    anchor: Real  # columns × groups; a mean is anchor + offset
    offset: Real
    products: Real  # columns × columns × groups, about the means

    @classmethod
    def of(cls, moments: Moments) -> CrossProducts:
        """Take what ``products_by_code`` gives."""
        if moments.n.ndim == 1:
            return cls._of_pair(moments)
        anchor, offset = (
            rearranged(np.transpose, values[:, :, 0])
            for values in (moments.actual_anchor, moments.actual_offset)
        )
        counts = _counts_only(moments).map(lambda values: values[:, 0, 0])
        return cls(counts, anchor, offset, rearranged(np.transpose, moments.syp))

    @classmethod
    def _of_pair(cls, pair: Moments) -> CrossProducts:
        def stacked(*arrays: Real) -> Real:
            return rearranged(lambda *parts: np.array(parts), *arrays)

        return cls(
            _counts_only(pair),
            stacked(pair.predicted_anchor, pair.actual_anchor),
            stacked(pair.predicted_offset, pair.actual_offset),
            stacked(stacked(pair.spp, pair.syp), stacked(pair.syp, pair.syy)),
        )


def _counts_only(moments: Moments) -> Moments:
    return Moments(moments.rows, moments.n, moments.faults, moments.weight, moments.weight_squares)


class Scaling(NamedTuple):
    """Columns × groups. The centre is the mean, or 0 in a fit without an intercept."""

    exponent: np.ndarray
    anchor: np.ndarray  # the centre, in the new unit, is anchor + offset
    offset: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        return self.anchor + self.offset

    def take(self, groups: np.ndarray) -> Scaling:
        return Scaling(*(values.take(groups, axis=1) for values in self))

    def coefficient_exponents(self) -> np.ndarray:
        """Give the power of two that takes each term back to the units of the data."""
        of_x, of_y = self.exponent[:-1], self.exponent[-1:]
        return np.concatenate([of_y, of_y - of_x])


class Scaled(NamedTuple):
    scaling: Scaling
    products: np.ndarray  # the mean products about the centres
    squares: np.ndarray  # their diagonal, as columns × groups
    y_variance: np.ndarray  # about its mean, also without an intercept


def scale(sums: CrossProducts, intercept: bool) -> Scaled:
    def about_zero(covariances: Real, anchor: Real, offset: Real) -> Real:
        mean = anchor + offset
        return covariances + mean[:, None] * mean[None, :]

    products = covariances = in_range(np.divide, sums.products, sums.counts.weight)
    if not intercept:
        products = in_range(about_zero, covariances, sums.anchor, sums.offset)
    column = np.arange(len(sums.anchor))
    squares = products[column, column]
    exponent = _half_exponent(squares)

    anchor = offset = np.zeros(exponent.shape)
    if intercept:
        anchor, offset = in_units(sums.anchor, exponent), in_units(sums.offset, exponent)
    return Scaled(
        Scaling(exponent, anchor, offset),
        in_units(products, exponent[:, None] + exponent[None, :]),
        in_units(squares, 2 * exponent),
        in_units(covariances[-1, -1], 2 * exponent[-1]),
    )


def _half_exponent(squares: Real) -> np.ndarray:
    if isinstance(squares, Wide):
        return np.where(squares.mantissa > 0, squares.exponent >> 1, 0)
    return np.frexp(squares)[1] >> 1


def in_units(values: Real, exponent: np.ndarray) -> np.ndarray:
    """Divide by 2 to the power of ``exponent``."""
    if isinstance(values, Wide):
        return np.ldexp(values.mantissa, values.exponent - exponent)
    return np.ldexp(values, -exponent, order="C")


@dataclass(eq=False, repr=False)
class Solution:
    """Each group's fit in the units of its ``Scaling``, whether or not it is defined.

    The whitening turns a row's x, less its centre, into z: columns that are uncorrelated and have
    a variance of 1. A term that is left out holds zeros, as does the intercept of a fit with none.
    """

    coefficients: np.ndarray  # terms × groups
    remainders: np.ndarray  # what float64 leaves out of them, once they are refined
    whitening: np.ndarray  # x × x × groups: the inverse of the Cholesky factor
    unscaled_se: np.ndarray  # terms × groups: the root of the diagonal of (X'X/n)⁻¹
    mse: np.ndarray  # the mean square of the residuals
    explained: np.ndarray  # the variance of y, less that
    # Bounds on the rounding errors of the fitted values and of the mse, and on the relative one
    # of the squares of unscaled_se.
    fitted_rounding: np.ndarray
    mse_rounding: np.ndarray
    se_rounding: np.ndarray
    is_refined: np.ndarray

    def take(self, groups: np.ndarray) -> Solution:
        arrays = (getattr(self, field.name) for field in fields(self))
        return Solution(*(values.take(groups, axis=-1) for values in arrays))

    def put(self, groups: np.ndarray, other: Solution) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., groups] = getattr(other, field.name)

    def inflation(self) -> np.ndarray:
        """Give the largest variance inflation factor among the x, within a factor of 2."""
        return self.unscaled_se[1:].max(axis=0) ** 2

    def coefficient_rounding(self, df: np.ndarray) -> np.ndarray:
        """Bound the rounding of any coefficient, over the larger of itself and its error."""
        error = np.sqrt(self.mse / np.maximum(df, 1))
        # A term that is left out gives NaN here, and so does an exact fit.
        shares = self.fitted_rounding / np.maximum(abs(self.coefficients) / self.unscaled_se, error)
        return np.fmax.reduce(shares, axis=0, initial=0)


def solve(scaled: Scaled, intercept: bool, left_out: np.ndarray) -> Solution:
    """Solve the normal equations. ``left_out`` marks the columns of x that a group goes without."""
    scaling, products, squares, y_variance = scaled
    whitening, slopes, explained = eliminate(products, left_out)
    centre = scaling.centre
    coefficients = np.concatenate([(centre[-1] - dot(slopes, centre[:-1]))[None], slopes])
    mse = np.maximum(squares[-1] - explained, 0)
    unscaled_se = unscaled_errors(whitening, scaling, intercept)
    largest_se = unscaled_se[1:].max(axis=0)
    # The residuals are a difference of columns whose squares add up to this.
    all_squares = squares[-1] + dot(slopes * slopes, squares[:-1])
    return Solution(
        coefficients=coefficients,
        remainders=np.zeros(coefficients.shape),
        whitening=whitening,
        unscaled_se=unscaled_se,
        mse=mse,
        explained=explained if intercept else y_variance - mse,
        fitted_rounding=_ROUNDING * largest_se * np.sqrt(all_squares),
        mse_rounding=_ROUNDING * all_squares,
        se_rounding=_ROUNDING * largest_se**2,
        is_refined=np.zeros(len(mse), bool),
    )


def eliminate(
    products: np.ndarray, left_out: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress each column on those before it. Give the whitening, y's slopes and what they explain.

    What is left of a column of x, over its size, is its row of the whitening.
    """
    count = len(products) - 1
    whitening = np.zeros((count, count, products.shape[-1]))
    squares = products.diagonal().T[:-1]
    if left_out is not None and left_out.any():
        squares = np.where(left_out, np.inf, squares)  # which leaves a row of zeros

    def regress(column: int) -> tuple[np.ndarray, np.ndarray]:
        earlier = whitening[:column, :column]
        on_z = np.einsum("ijg,jg->ig", earlier, products[column, :column])
        return np.einsum("ijg,ig->jg", earlier, on_z), dot(on_z, on_z)

    whitening[0, 0] = 1 / np.sqrt(squares[0])
    for column in range(1, count):
        slopes, explained = regress(column)
        size = np.sqrt(squares[column] - explained)
        whitening[column, :column], whitening[column, column] = -slopes / size, 1 / size
    return whitening, *regress(count)


def loadings_of(whitening: np.ndarray, scaling: Scaling, intercept: bool) -> np.ndarray:
    """Say how each term changes with the fit's height at the centre, and its slope on each z."""
    terms, groups = scaling.exponent.shape
    loadings = np.zeros((terms, terms, groups))
    loadings[0, 0], loadings[0, 1:] = intercept, _z_at_zero(whitening, scaling)
    loadings[1:, 1:] = whitening.swapaxes(0, 1)
    return loadings


def unscaled_errors(whitening: np.ndarray, scaling: Scaling, intercept: bool) -> np.ndarray:
    """Give the length of each term's loadings."""
    at_zero = _z_at_zero(whitening, scaling)
    of_slopes = np.einsum("ijg,ijg->jg", whitening, whitening)
    return np.sqrt(np.concatenate([(intercept + dot(at_zero, at_zero))[None], of_slopes]))


def _z_at_zero(whitening: np.ndarray, scaling: Scaling) -> np.ndarray:
    return -np.einsum("ijg,jg->ig", whitening, scaling.centre[:-1])


def matrix_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply each group's two matrices. BLAS is the faster only for large ones."""
    if len(b) < _LARGE_MATRIX:
        return np.einsum("ijg,jkg->ikg", a, b)
    a, b = (np.ascontiguousarray(np.moveaxis(matrices, 2, 0)) for matrices in (a, b))
    return np.ascontiguousarray(np.moveaxis(a @ b, 0, 2))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Add up the products along the first axis."""
    return np.einsum("ig,ig->g", a, b)
