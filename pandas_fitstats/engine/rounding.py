"""From a loop's sums to moments, with the groups for which float64 may not have been enough."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.native.compiled_loop import CompiledLoop
from pandas_fitstats.engine.native.kernels.constants import ACTUAL, HUGE, PREDICTIONS, TINY, WEIGHTS
from pandas_fitstats.engine.numpy_loop import NumpyLoop
from pandas_fitstats.engine.record import Anchored, Sums
from pandas_fitstats.engine.sample import Codes, Sample
from pandas_fitstats.moments.state import Moments, merge
from pandas_fitstats.moments.terms import ABS_ERROR, ERROR, SQUARED_ERROR, Needs
from pandas_fitstats.moments.wide import Real, Wide, narrow, quiet
from pandas_fitstats.support.threads import scan

Loop: TypeAlias = CompiledLoop | NumpyLoop  # running sums per group, with the same methods

# Centring a sum of squares subtracts an excess, whose rounding error is at worst
# excess * chain * 1.5e-16. This bound on excess * chain / result keeps it below 1e-12.
CANCELLATION = 4096
VANISHING = 2.0**-800  # a sum below this may have lost terms to underflow
_GROUP_BLOCK = 1 << 14
_PLAIN_TERMS = (SQUARED_ERROR, ERROR, ABS_ERROR)  # nothing underflows before the weight comes in


class Centred(NamedTuple):
    moments: Moments
    cancelled: np.ndarray  # the anchor was too far from the mean
    overflowed: np.ndarray


def centre(loops: list[Loop], groups: np.ndarray) -> list[Centred]:
    """Centre and merge the loops' sums, for each prediction."""

    @quiet
    def of_block(part: slice) -> list[Centred]:
        by_model = zip(*(loop.sums(groups[part]) for loop in loops), strict=True)
        return [centre_sums(by_loop) for by_loop in by_model]

    if len(groups) <= 2 * _GROUP_BLOCK:
        return of_block(slice(None))

    # Block by block into arrays made once: fresh memory costs more than the arithmetic.
    def fill(part: slice) -> bool:
        for whole, block in zip(results, of_block(part), strict=True):
            if isinstance(block.moments.syy, Wide):  # a merge left float64, so it does not fit
                return False
            whole.moments[part], whole.cancelled[part], whole.overflowed[part] = block
        return True

    results = [_with_room(first, len(groups)) for first in of_block(slice(1))]
    return results if all(scan(fill, len(groups), _GROUP_BLOCK)) else of_block(slice(None))


def _with_room(like: Centred, groups: int) -> Centred:
    """Cut all arrays from one, since NumPy asks for huge pages only for a large array."""
    rows = iter(np.empty((len(like.moments.arrays()), groups)))
    moments = like.moments.map(lambda values: next(rows).view(narrow(values).dtype)[:groups])
    return Centred(moments, np.empty(groups, bool), np.empty(groups, bool))


class _Part(NamedTuple):
    """The moments of one loop's rows."""

    moments: Moments
    excess: dict[str, np.ndarray]  # what centring took from each sum of squares, times the chain


def _centred(sums: Sums) -> _Part:
    rows, n, faults, chain = sums.counts
    moments = Moments(rows, n, faults, sums.weight, sums.weight_squares, terms=sums.terms)
    divisor, excess = sums.weight + (n == 0), {}

    def about_the_mean(name: str, anchored: Anchored) -> tuple[Real, Real, Real]:
        offset = anchored.distances / divisor
        taken = anchored.distances * offset
        excess[name] = taken * chain
        return anchored.anchor, offset, anchored.squares - taken

    moments.actual_anchor, moments.actual_offset, moments.syy = about_the_mean("syy", sums.actual)
    if sums.predicted is not None:
        anchor, offset, moments.spp = about_the_mean("spp", sums.predicted)
        moments.predicted_anchor, moments.predicted_offset = anchor, offset
        moments.syp = sums.products - sums.actual.distances * offset
    if sums.error is not None:
        anchor, offset, moments.see = about_the_mean("see", sums.error)
        moments.error_anchor, moments.error_offset = anchor, offset + sums.error_remainder
    return _Part(moments, excess)


def centre_sums(by_loop: Sequence[Sums]) -> Centred:
    """Centre and merge the sums of the same groups, in arrays of any shapes that broadcast."""
    parts = [_centred(sums) for sums in by_loop]
    moments = reduce(merge, [part.moments for part in parts])
    cancelled, overflowed = [], []
    for name in parts[0].excess:
        squares = narrow(getattr(moments, name))
        excess = reduce(np.add, [part.excess[name] for part in parts])
        cancelled.append(excess / CANCELLATION > squares)
        overflowed.append(~np.isfinite(excess + squares))
    for sums in by_loop:
        for values in (sums.weight_squares, *sums.terms.values()):
            if values is not None:
                overflowed.append(np.isinf(values))
    return Centred(moments, reduce(np.logical_or, cancelled), reduce(np.logical_or, overflowed))


@quiet
def suspect_columns(moments: Moments, needs: Needs) -> np.ndarray:
    """Give for each group the columns behind any sum of it that is NaN or nearly zero.

    Unless they hold an extreme value, a zero is exact and a NaN is a row outside a term's domain.
    """
    several, suspects = moments.n > 1, np.zeros(len(moments), np.uint8)
    every_column = ACTUAL | PREDICTIONS | WEIGHTS
    suspects[several & (moments.syy < VANISHING)] = ACTUAL | WEIGHTS
    if needs.predicted:
        suspects[several & (moments.spp < VANISHING)] |= PREDICTIONS | WEIGHTS
    if needs.error_spread:
        suspects[several & (moments.see < VANISHING)] = every_column
    other_terms = [term for term in needs.terms if term not in _PLAIN_TERMS]
    for term in (SQUARED_ERROR, *other_terms):
        suspects[~(abs(moments.terms[term]) > VANISHING)] = every_column
    if needs.weighted and other_terms:  # a large weight can bring up a term that has underflowed
        suspects |= WEIGHTS
    elif needs.weighted:
        suspects[~(moments.weight_squares > VANISHING)] |= WEIGHTS
    return suspects * (moments.n > 0)


def extreme_columns(sample: Sample, codes: Codes) -> np.ndarray:
    """Give for each code the columns in which it has a tiny or a huge value."""

    def look(part: slice) -> list[tuple[int, np.ndarray]]:
        block = sample.read(part)
        columns = [(ACTUAL, block.actual), (WEIGHTS, block.weights)]
        for values in (*block.predictions, *block.extra_of(0).values()):
            columns.append((PREDICTIONS, values))
        codes_by_column = []
        for bit, column in columns:
            if column is not None and column.dtype == np.float64:
                size = abs(column)
                is_extreme = ((size < TINY) & (size > 0)) | (size > HUGE)
                if is_extreme.any():
                    codes_by_column.append((bit, codes.read(part)[is_extreme]))
        return codes_by_column

    extremes = np.zeros(codes.size, np.uint8)
    for codes_by_column in scan(look, codes.rows, 1 << 16):
        for bit, extreme_codes in codes_by_column:
            extremes[extreme_codes] |= bit
    return extremes
