"""Rows become moments: one fast pass, a check of its rounding, and a repair where that fails."""

from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.numeric import numpy_loop
from pandas_fitstats.numeric.engine import (
    blocks,
    in_threads,
    machine_threads,
    scan,
    shares,
    thread_count,
    uses_numba,
)
from pandas_fitstats.numeric.moments import Moments, RowMoments, merge
from pandas_fitstats.numeric.pooling import Ranges, pool
from pandas_fitstats.numeric.rows import Block, Codes, Sample
from pandas_fitstats.numeric.terms import Needs, Sums, is_tiny
from pandas_fitstats.numeric.wide import narrow

# Centring a sum of squares subtracts an excess, whose rounding error is at worst
# excess * chain * 1.5e-16. This bound on excess * chain / result keeps it below 1e-12.
_CANCELLATION = 4096
_VANISHING = 2.0**-800  # a sum below this may have lost terms to underflow
_SQUARES = ("syy", "spp", "sse", "weight_squares")
_MANY_GROUPS = 1 << 15  # from here, a table per thread costs more than it saves
_GAP = 4  # records between two threads' tables, so that they share no cache line


class _Checked(NamedTuple):
    moments: Moments
    doubtful: np.ndarray  # sums cancelled or overflowed
    vanishing: np.ndarray  # a sum is zero or nearly: right, unless tiny values underflowed


def accumulate(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    """Give the codes that have rows, and for each prediction their moments."""
    table, shifts = _add_up(sample, codes, needs)
    groups = np.flatnonzero(table.occupied().reshape(len(shifts), -1).any(axis=0))
    if table.has_infinite_prediction:  # its row is still usable for the other predictions
        return groups, [accumulate(one, codes, needs)[1][0] for one in sample.apart()]
    results = []
    for one, checked in zip(sample.apart(), _check(table, shifts, groups), strict=True):
        moments, doubtful, vanishing = checked
        # Moving the anchors to the means cures cancellation, and beats repairing many rows.
        if doubtful.any() and moments.rows[doubtful].sum() * 64 + 100_000 > codes.rows:
            again = _add_up(one, codes, needs, _means(moments, groups, codes.size))
            moments, doubtful, vanishing = _check(*again, groups)[0]
        if vanishing.any() and _has_tiny(table, one, codes.rows):
            doubtful |= vanishing
        if doubtful.any():
            moments[doubtful] = _merge_rows(one, codes, needs, groups[doubtful])
        results.append(moments)
    return groups, results


def _add_up(
    sample: Sample, codes: Codes, needs: Needs, anchors: np.ndarray | None = None
) -> tuple[Any, np.ndarray]:
    """Run the loop. Give its table, and where the records of each slice of the rows start in it."""
    table: Any
    layout = needs, len(sample.predictions)
    if not uses_numba(codes.rows):
        table = numpy_loop.Table(codes.size, *layout, anchors)
        for part in blocks(codes.rows, numpy_loop.BLOCK):
            table.add(codes.read(part), sample.read(part))
        return table, np.zeros(1, int)

    from pandas_fitstats.numeric import numba_loop

    # Threads take slices of the groups or of the rows. Neither way depends on how many run.
    if codes.size > _MANY_GROUPS:
        shifts = np.zeros(1, int)
        tasks = [(slice(0, codes.rows), own, 0) for own in shares(codes.size, thread_count())]
    else:
        affordable = min(codes.rows // max(numba_loop.BLOCK, 128 * codes.size), machine_threads())
        count = 1 << max(affordable - 1, 1).bit_length()  # a power of two, to merge in halves
        shifts = np.arange(count) * (codes.size + _GAP)
        parts = zip(shares(codes.rows, count), shifts.tolist(), strict=True)
        tasks = [(rows, slice(0, codes.size), shift) for rows, shift in parts]
    if anchors is not None:
        anchors = np.tile(np.pad(anchors, [(0, 0), (0, _GAP)]), len(shifts))
    table = numba_loop.Table(len(shifts) * (codes.size + _GAP), *layout, anchors)
    read_codes = codes.unchecked or codes.read

    def run(task: tuple[slice, slice, int]) -> None:
        rows, groups, shift = task
        for part in blocks(rows.stop, numba_loop.BLOCK, rows.start):
            table.add(read_codes(part), sample.read(part), groups, codes.size, shift)

    in_threads(run, tasks)
    return table, shifts


def _check(table: Any, shifts: np.ndarray, groups: np.ndarray) -> list[_Checked]:
    @np.errstate(all="ignore")
    def check(part: slice) -> list[_Checked]:
        records = (shifts[:, None] + groups[part]).ravel()
        return [_centre(sums, len(shifts)) for sums in table.sums(records)]

    if len(groups) <= _MANY_GROUPS:
        return check(slice(None))

    # Block by block into arrays made once: fresh memory costs more than the arithmetic.
    def like(field: np.ndarray) -> np.ndarray:
        return np.empty(len(groups), field.dtype)

    def fill(part: slice) -> None:
        for whole, block in zip(results, check(part), strict=True):
            whole.moments[part], whole.doubtful[part], whole.vanishing[part] = block

    results = [_Checked(c.moments.map(like), *map(like, c[1:])) for c in check(slice(0, 1))]
    scan(fill, len(groups), 1 << 13)
    return results


def _centre(sums: Sums, slices: int) -> _Checked:
    """Centre the sums, merge the slices of the rows, and mark the groups that may be inexact."""

    def over_slices(values: Any) -> np.ndarray:
        return values.reshape(slices, -1).sum(axis=0) if slices > 1 else values

    moments = sliced = Moments.of_sums(sums)
    for _ in range(slices.bit_length() - 1):
        moments = merge(moments[: len(moments) // 2], moments[len(moments) // 2 :])
    squares = {name: sums.terms[name] for name in _SQUARES if name in sums.terms}
    sound = np.isfinite(over_slices(sum(squares.values())))
    for name in squares.keys() & {"syy", "spp"}:
        excess = (squares[name] - getattr(sliced, name)) * (sums.chain / _CANCELLATION)
        sound &= over_slices(excess) <= narrow(getattr(moments, name))
    vanishing = np.logical_or.reduce([x < _VANISHING for x in squares.values()]) & (sums.n > 0)
    return _Checked(moments, ~sound, over_slices(vanishing) > 0)


def _means(m: Moments, groups: np.ndarray, size: int) -> np.ndarray:
    means = np.zeros((2, size))
    with np.errstate(all="ignore"):
        means[0, groups] = narrow(m.actual_anchor + m.actual_offset)
        if m.spp is not None:
            means[1, groups] = narrow(m.predicted_anchor + m.predicted_offset)
    return np.where(np.isfinite(means), means, 0)


def _has_tiny(table: Any, sample: Sample, rows: int) -> bool:
    if table.may_have_tiny is not None:
        return bool(table.may_have_tiny)

    def look(part: slice) -> bool:
        return any(is_tiny(x).any() for x in sample.read(part).floats())

    return any(scan(look, rows, 1 << 15))


def _merge_rows(sample: Sample, codes: Codes, needs: Needs, groups: np.ndarray) -> Moments:
    """Merge these groups' rows one with another, which is slow and exact for any input."""
    wanted = np.zeros(codes.size, bool)
    wanted[groups] = True

    def pick(part: slice) -> tuple[np.ndarray, Any]:
        part_codes = codes.read(part)
        index = np.flatnonzero(wanted.take(part_codes))
        return part_codes[index], sample.read(part).take(index).floats()

    picked_codes, picked = zip(*scan(pick, codes.rows), strict=True)
    owner = np.concatenate(picked_codes)
    order = np.argsort(owner, kind="stable")
    y, p, w = map(np.concatenate, zip(*picked, strict=True))
    rows = RowMoments(Block(y, [p], w, None), order, needs)
    return pool(rows.take, Ranges.of_runs([owner[order]], len(order)))
