"""Each group's columns in units of a power of two near their spread.

That change of units is exact, and after it nothing leaves the range of float64.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pandas_fitstats.stats.arranging import rearranged
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.wide import Real, Wide, in_range, quiet, widen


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
