"""From a loop's sums to moments, with the groups for which float64 may not have been enough."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.loops.table import ACTUAL, HUGE, PREDICTIONS, TINY, WEIGHTS, Table
from pandas_fitstats.stats.moments import Moments, merge
from pandas_fitstats.stats.terms import SQUARED_ERROR, Needs, Sums
from pandas_fitstats.stats.wide import Real, Wide, narrow, quiet
from pandas_fitstats.support.threads import scan

# Centring a sum of squares subtracts an excess, whose rounding error is at worst
# excess * chain * 1.5e-16. This bound on excess * chain / result keeps it below 1e-12.
CANCELLATION = 4096
VANISHING = 2.0**-800  # a sum below this may have lost terms to underflow
_GROUP_BLOCK = 1 << 14


class Centred(NamedTuple):
    moments: Moments
    cancelled: np.ndarray  # the anchor was too far from the mean
    overflowed: np.ndarray


def centre(tables: list[Table], groups: np.ndarray) -> list[Centred]:
    """Centre and merge the tables' sums, for each prediction."""

    @quiet
    def of_block(part: slice) -> list[Centred]:
        by_model = zip(*(table.sums(groups[part]) for table in tables), strict=True)
        return [_centre(slices) for slices in by_model]

    if len(groups) <= 2 * _GROUP_BLOCK:
        return of_block(slice(None))

    # Block by block into arrays made once: fresh memory costs more than the arithmetic.
    def like(values: Real) -> np.ndarray:
        return np.empty(len(groups), narrow(values).dtype)

    def fill(part: slice) -> bool:
        for whole, block in zip(results, of_block(part), strict=True):
            if isinstance(block.moments.syy, Wide):  # a merge left float64, so it does not fit
                return False
            whole.moments[part], whole.cancelled[part], whole.overflowed[part] = block
        return True

    results = [Centred(one.moments.map(like), *map(like, one[1:])) for one in of_block(slice(1))]
    return results if all(scan(fill, len(groups), _GROUP_BLOCK)) else of_block(slice(None))


def _centre(slices: tuple[Sums, ...]) -> Centred:
    parts = [Moments.of_sums(sums) for sums in slices]
    moments = reduce(merge, parts)
    cancelled = overflowed = np.zeros(len(moments), bool)
    for name in ("syy", "spp") if moments.spp is not None else ("syy",):
        excess = sum(
            (getattr(sums, name) - getattr(centred, name)) * sums.chain
            for sums, centred in zip(slices, parts, strict=True)
        )
        cancelled = cancelled | (excess / CANCELLATION > narrow(getattr(moments, name)))
        overflowed = overflowed | ~np.isfinite(excess)
    for sums in slices:
        for values in (sums.weight_squares, *sums.terms.values()):
            if values is not None:
                overflowed |= np.isinf(values)
    return Centred(moments, cancelled, overflowed)


@quiet
def suspect_columns(m: Moments, needs: Needs) -> np.ndarray:
    """Give for each group the columns behind any sum of it that is NaN or nearly zero.

    Unless they hold an extreme value, a zero is exact and a NaN is a row outside a term's domain.
    """
    several, suspects = m.n > 1, np.zeros(len(m), np.uint8)
    suspects[several & (m.syy < VANISHING)] = ACTUAL | WEIGHTS
    if needs.predicted:
        suspects[several & (m.spp < VANISHING)] |= PREDICTIONS | WEIGHTS
    for term in (SQUARED_ERROR, *needs.terms):
        suspects[~(abs(m.terms[term]) > VANISHING)] = ACTUAL | PREDICTIONS | WEIGHTS
    if needs.weighted:  # a large weight can bring up a term that has already underflowed
        suspects[~(m.weight_squares > VANISHING) | bool(needs.terms)] |= WEIGHTS
    return suspects * (m.n > 0)


def extreme_columns(sample: Sample, codes: Codes) -> np.ndarray:
    """Give for each code the columns in which it has a tiny or a huge value."""

    def look(part: slice) -> list[tuple[int, np.ndarray]]:
        block, found = sample.read(part), []
        columns = [(ACTUAL, block.actual), (WEIGHTS, block.weights)]
        columns += [(PREDICTIONS, x) for x in (*block.predictions, *block.further_of(0).values())]
        for bit, values in columns:
            if values is not None and values.dtype == np.float64:
                size = abs(values)
                if (extreme := ((size < TINY) & (size > 0)) | (size > HUGE)).any():
                    found.append((bit, codes.read(part)[extreme]))
        return found

    extremes = np.zeros(codes.size, np.uint8)
    for found in scan(look, codes.rows, 1 << 16):
        for bit, own in found:
            extremes[own] |= bit
    return extremes
