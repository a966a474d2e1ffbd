"""Least squares from scaled moments, for all groups at once, with a bound on the rounding error.

That change of units is exact, and after it nothing leaves the range of float64.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, Wide, in_range, quiet, rearranged, widen
from pandas_fitstats.support.threads import scan

ROUNDING = 5e-15  # of a mean product in the scaled units, with room to spare
_BLOCK = 1 << 17  # numbers, so that the groups of a block stay in the cache
_LARGE_MATRIX = 10


class Square(NamedTuple):
    """The moments of some columns."""

    counts: Moments  # holds only the counts and the weights
    anchor: Real  # columns × groups; a mean is anchor + offset
    offset: Real
    products: Real  # columns × columns × groups, about the means

    @classmethod
    def of(cls, moments: Moments) -> Square:
        """Take what ``cross_products`` gives, or else the moments of y with x as its prediction."""
        if moments.n.ndim == 1:
            return cls._of_pair(moments)
        anchor, offset = (
            rearranged(np.transpose, values[:, :, 0])
            for values in (moments.actual_anchor, moments.actual_offset)
        )
        counts = counts_only(moments).map(lambda values: values[:, 0, 0])
        return cls(counts, anchor, offset, rearranged(np.transpose, moments.syp))

    @classmethod
    def _of_pair(cls, pair: Moments) -> Square:
        def stacked(*arrays: Real) -> Real:
            return rearranged(lambda *parts: np.array(parts), *arrays)

        return cls(
            counts_only(pair),
            stacked(pair.predicted_anchor, pair.actual_anchor),
            stacked(pair.predicted_offset, pair.actual_offset),
            stacked(stacked(pair.spp, pair.syp), stacked(pair.syp, pair.syy)),
        )


def counts_only(moments: Moments) -> Moments:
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

    def deviations(self, scaled: np.ndarray) -> np.ndarray:
        return (scaled - self.anchor) - self.offset

    def coefficient_exponents(self) -> np.ndarray:
        """Give the power of two that takes each term back to the units of the data."""
        of_x, of_y = self.exponent[:-1], self.exponent[-1:]
        return np.concatenate([of_y, of_y - of_x])


class Scaled(NamedTuple):
    scaling: Scaling
    products: np.ndarray  # the mean products about the centres
    y_variance: np.ndarray  # about its mean, also without an intercept


@quiet
def scale(square: Square, intercept: bool) -> Scaled:
    def about_zero(covariances: Real, anchor: Real, offset: Real) -> Real:
        mean = anchor + offset
        return covariances + mean[:, None] * mean[None, :]

    products = covariances = in_range(np.divide, square.products, square.counts.weight)
    if not intercept:
        products = in_range(about_zero, covariances, square.anchor, square.offset)
    column = np.arange(len(square.anchor))
    squares = widen(products[column, column])
    exponent = np.where(squares.mantissa > 0, squares.exponent >> 1, 0)

    anchor = offset = np.zeros(exponent.shape)
    if intercept:
        anchor, offset = in_units(square.anchor, exponent), in_units(square.offset, exponent)
    return Scaled(
        Scaling(exponent, anchor, offset),
        in_units(products, exponent[:, None] + exponent[None, :]),
        in_units(covariances[-1, -1], 2 * exponent[-1]),
    )


def in_units(values: Real, exponent: np.ndarray) -> np.ndarray:
    """Divide by 2 to the power of ``exponent``."""
    if isinstance(values, Wide):
        return np.ldexp(values.mantissa, values.exponent - exponent)
    return np.ldexp(values, -exponent, order="C")


@dataclass(eq=False, repr=False)
class Fit:
    """Each group's fit in the units of its ``Scaling``, whether or not it is defined.

    The whitening turns a row's x, less its centre, into z: columns that are uncorrelated and have
    a variance of 1. A fit without an intercept holds 0 for that term.
    """

    coefficients: np.ndarray  # terms × groups
    remainders: np.ndarray  # what float64 leaves out of them, once they are refined
    whitening: np.ndarray  # x × x × groups, lower triangular
    reach: np.ndarray  # terms × groups: how far each moves, if the fitted values move by 1
    unexplained: np.ndarray  # the mean square of the residuals
    explained: np.ndarray  # the variance of y, less that
    # Rounding may have moved the fitted values by ``blur``, ``unexplained`` by
    # ``unexplained_blur``, and the square of each reach by this share of itself.
    blur: np.ndarray
    unexplained_blur: np.ndarray
    reach_blur: np.ndarray
    is_refined: np.ndarray

    def take(self, groups: np.ndarray) -> Fit:
        return Fit(*(getattr(self, field.name).take(groups, axis=-1) for field in fields(self)))

    def put(self, groups: np.ndarray, other: Fit) -> None:
        for field in fields(self):
            getattr(self, field.name)[..., groups] = getattr(other, field.name)

    @property
    def inflation(self) -> np.ndarray:
        """The largest variance inflation factor among the columns of x, within a factor of 2."""
        return self.reach[1:].max(axis=0) ** 2


@quiet
def solve(scaled: Scaled, intercept: bool) -> Fit:
    products, scaling = scaled.products, scaled.scaling
    columns, _, groups = products.shape
    whitening = np.zeros((columns - 1, columns - 1, groups))
    slopes, explained = np.empty((columns - 1, groups)), np.empty(groups)

    @quiet
    def solve_block(part: slice) -> None:
        slopes[:, part], explained[part] = eliminate(products[..., part], whitening[..., part])

    scan(solve_block, groups, max(_BLOCK // columns**2, 64))

    centre = scaling.centre
    coefficients = np.concatenate([[centre[-1] - dot(slopes, centre[:-1])], slopes])
    unexplained = np.maximum(products[-1, -1] - explained, 0)
    if not intercept:
        explained = scaled.y_variance - unexplained
    reach = reach_of(whitening, scaling, intercept)
    largest_reach = reach[1:].max(axis=0)
    # The residuals are a difference of columns whose squares add up to this.
    squares = products[-1, -1] + dot(slopes * slopes, np.diagonal(products).T[:-1])
    return Fit(
        coefficients=coefficients,
        remainders=np.zeros(coefficients.shape),
        whitening=whitening,
        reach=reach,
        unexplained=unexplained,
        explained=explained,
        blur=ROUNDING * largest_reach * np.sqrt(squares),
        unexplained_blur=ROUNDING * squares,
        reach_blur=ROUNDING * largest_reach**2,
        is_refined=np.zeros(groups, bool),
    )


def eliminate(products: np.ndarray, whitening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each column on those before it, and give y's slopes and what they explain.

    What is left of a column of x, over its size, is its row of the whitening, which this fills in.
    """
    for column in range(len(products)):
        earlier = whitening[:column, :column]
        on_z = np.einsum("ijg,jg->ig", earlier, products[column, :column])
        slopes, explained = np.einsum("ijg,ig->jg", earlier, on_z), dot(on_z, on_z)
        if column < len(whitening):
            size = np.sqrt(products[column, column] - explained)
            whitening[column, :column], whitening[column, column] = -slopes / size, 1 / size
    return slopes, explained


def loadings_of(whitening: np.ndarray, scaling: Scaling, intercept: bool) -> np.ndarray:
    """Say how each term moves with the fit's height at the centre, and with its slope on each z."""
    terms, groups = scaling.exponent.shape
    loadings = np.zeros((terms, terms, groups))
    loadings[0, 0], loadings[0, 1:] = intercept, _z_at_zero(whitening, scaling)
    loadings[1:, 1:] = whitening.swapaxes(0, 1)
    return loadings


def reach_of(whitening: np.ndarray, scaling: Scaling, intercept: bool) -> np.ndarray:
    """Give the length of each term's loadings."""
    at_zero = _z_at_zero(whitening, scaling)
    of_slopes = np.einsum("ijg,ijg->jg", whitening, whitening)
    return np.sqrt(np.concatenate([[intercept + dot(at_zero, at_zero)], of_slopes]))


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
