"""Residuals that are too small for the moments to show, found from the rows where there are any."""

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.methods.line.statistics import INTERCEPT, SLOPE, Fit, residual_squares
from pandas_fitstats.stats.metric import Counting
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.rows import Block, Pair
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import scan
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally

# Shares of y's variance that a line leaves. The moments give it to about 1e-15.
_WORTH_A_PASS = 1e-4
_RESOLVED = 1e-8
_NOTHING = 1e-20  # so little is left only by the rounding of the coefficients

_HIGH_BITS = np.int64(-1 << 27)


@quiet
def fit_lines(groups: Tally, pair: int, counting: Counting, reader: FrameReader | None) -> Fit:
    """Fit each group's line. Where it is close, fit a second one to its residuals."""
    m = groups.moments[pair]
    slope, intercept = SLOPE.compute(m, counting), INTERCEPT.compute(m, counting)
    squares = in_range(residual_squares, m)
    left = _share(squares, m.syy)
    exact = (m.n <= 2) | (m.syy == 0)
    squares = np.where(exact, 0.0, np.where(left < _RESOLVED, np.nan, squares))
    close = (left < _WORTH_A_PASS) & ~exact & np.isfinite(slope) & np.isfinite(intercept)
    if reader is None or not close.any():
        return Fit(slope, intercept, squares)

    owners = np.append(np.where(close, np.arange(len(m)), -1), -1)[group_of_codes(groups, reader)]
    second = _residual_moments(reader, pair, owners, slope, intercept)
    refined = in_range(residual_squares, second)
    resolved = _share(refined, second.syy) >= _RESOLVED
    nothing = _share(second.syy, m.syy[close]) < _NOTHING
    refined = np.where(resolved, refined, np.where(nothing, 0.0, np.nan))
    slope[close] += SLOPE.compute(second, counting)
    intercept[close] += INTERCEPT.compute(second, counting)
    position = np.maximum(np.cumsum(close) - 1, 0)
    return Fit(slope, intercept, np.where(close, refined[position], squares))


def _share(part: Real, whole: Real) -> np.ndarray:
    return narrow(in_range(np.divide, part, whole))


def _residual_moments(
    reader: FrameReader, pair: int, owners: np.ndarray, slope: np.ndarray, intercept: np.ndarray
) -> Moments:
    """Give the moments of the residuals and x, for the groups that own a code. -1 owns none."""
    codes = reader.grouping.codes
    shared, pairs = next(found for found in reader.samples if pair in found[1])
    sample = shared.split(codes.rows)[pairs.index(pair)]

    @quiet
    def pick(part: slice) -> tuple[np.ndarray, ...]:
        owner, block = owners.take(codes.read(part)), sample.read(part)
        if owner.min() < 0:
            index = np.flatnonzero(owner >= 0)
            owner, block = owner[index], block.take(index)
        y, x, w = block.floats()
        residuals = _residuals(y, x, slope.take(owner), intercept.take(owner))
        return (owner, residuals, x, w) if sample.weights else (owner, residuals, x)

    owner, *columns = map(np.concatenate, zip(*scan(pick, codes.rows, 1 << 15), strict=True))
    residuals, x, *weights = map(column_of, columns)
    picked = Sample(residuals, [x], weights[0] if weights else None)
    return accumulate(picked, Codes.of(owner, len(slope)), reader.plan.needs)[1][0]


def _residuals(y: np.ndarray, x: np.ndarray, slope: np.ndarray, intercept: np.ndarray) -> Real:
    """Give y − slope·x − intercept as if in twice the precision, by Dekker's exact product."""
    (x_high, x_low), (slope_high, slope_low) = _halves(x), _halves(slope)
    product = slope * x
    lost = slope_high * x_high - product + slope_high * x_low + slope_low * x_high
    lost += slope_low * x_low
    height, rounding = Pair(product, y, {}, Block(y, [x], None, None)).exact_error()
    return (height - intercept) + (rounding - lost)


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split numbers into parts so short that their products need no rounding."""
    high = (values.view(np.int64) & _HIGH_BITS).view(float)
    return high, values - high
