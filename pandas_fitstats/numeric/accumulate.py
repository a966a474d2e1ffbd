"""Rows become moments: one fast pass, a check of its rounding, and a repair where that fails."""

from functools import cache, partial, reduce
from importlib import import_module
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
from pandas_fitstats.numeric.wide import Real, Wide, narrow, quiet

# Centring a sum of squares subtracts an excess, whose rounding error is at worst
# excess * chain * 1.5e-16. This bound on excess * chain / result keeps it below 1e-12.
_CANCELLATION = 4096
_VANISHING = 2.0**-800  # a sum below this may have lost terms to underflow
# The sums of squares, and up to how many rows each is zero by nature.
_SQUARES = {"syy": 1, "spp": 1, "sse": 0, "weight_squares": 0}
_MANY_GROUPS = 1 << 18  # from here, a table per thread costs more than it saves
_GROUP_BLOCK = 1 << 14


class _Checked(NamedTuple):
    moments: Moments
    doubtful: np.ndarray  # sums cancelled or overflowed
    vanishing: np.ndarray  # a sum is zero or nearly: right, unless tiny values underflowed


def accumulate(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    """Give the codes that have rows, and for each prediction their moments."""
    tables = _add_up(sample, codes, needs, _pilot(sample, codes, needs))
    groups = np.flatnonzero(reduce(np.logical_or, [table.occupied() for table in tables]))
    if any(table.has_infinite_prediction for table in tables):
        # Its row is still usable for the other predictions, so they cannot share a pass.
        return groups, [accumulate(one, codes, needs)[1][0] for one in sample.apart()]
    results = []
    for one, checked in zip(sample.apart(), _check(tables, groups), strict=True):
        moments, doubtful, vanishing = checked
        # Moving the anchors to the means cures cancellation, and beats repairing many rows.
        if doubtful.any() and moments.rows[doubtful].sum() * 64 + 100_000 > codes.rows:
            again = _add_up(one, codes, needs, _means([moments], groups, codes.size))
            moments, doubtful, vanishing = _check(again, groups)[0]
        if vanishing.any() and _has_tiny(tables, one, codes.rows):
            doubtful |= vanishing
        if doubtful.any():
            if len(sample.predictions) > 1:  # the others share the actual's arrays, so copy them
                moments = moments[np.arange(len(groups))]
            moments[doubtful] = _merge_rows(one, codes, needs, groups[doubtful])
        results.append(moments)
    return groups, results


def _pilot(sample: Sample, codes: Codes, needs: Needs) -> np.ndarray | None:
    """Anchor large groups on the means of their first rows, since any one row may be an outlier."""
    head = 16 * codes.size
    if codes.size < 16 or codes.rows < max(128 * head, 1 << 21):
        return None
    if weights := sample.weights:  # only their signs, so that no heavy outlier drags a mean away
        sample = sample._replace(weights=lambda rows: (np.sign(weights(rows)[0]), weights(rows)[1]))
    groups = np.arange(codes.size)
    checked = _check(_add_up(sample, codes, needs, None, head), groups)
    return _means([one.moments for one in checked], groups, codes.size)


def _add_up(
    sample: Sample, codes: Codes, needs: Needs, anchors: np.ndarray | None, head: int = 0
) -> list[Any]:
    """Run the loop, and give a table of sums for each slice of the rows, or for their head.

    How the rows are sliced does not depend on how many threads run, and so neither do the bits.
    """
    with_numba = uses_numba(codes.rows)
    loop = import_module(f"{__package__}.numba_loop") if with_numba else numpy_loop
    read_codes = (with_numba and codes.unchecked) or codes.read
    _keep_temporaries_warm()
    threads = max(min(codes.rows // loop.ROWS_PER_THREAD, loop.MAX_THREADS, machine_threads()), 1)
    tables = max(min(threads, codes.rows // (32 * codes.size)), 1)

    def new_table() -> Any:
        return loop.Table(codes.size, needs, len(sample.predictions), anchors)

    failed = False

    def run(table: Any, rows: slice, *groups: slice) -> Any:
        nonlocal failed
        try:
            for part in blocks(rows.stop, loop.block_length(codes.size, tables), rows.start):
                if failed:  # on another thread, so the pass is lost
                    break
                table.add(read_codes(part), sample.read(part), *groups)
        except BaseException:
            failed = True
            raise
        return table

    if head:
        return [run(new_table(), slice(0, head))]
    if with_numba and (codes.size > _MANY_GROUPS or tables == 1 < threads):
        table = new_table()  # each thread takes some groups of one table
        in_threads(partial(run, table, slice(0, codes.rows)), shares(codes.size, thread_count()))
        return [table]
    slices = shares(codes.rows, tables)
    return in_threads(lambda task: run(*task), [(new_table(), rows) for rows in slices])


@cache
def _keep_temporaries_warm() -> None:
    """Once glibc has freed an array this large, it reuses smaller ones without page faults."""
    np.empty(3 << 20)


def _check(tables: list[Any], groups: np.ndarray) -> list[_Checked]:
    if len(groups) <= 2 * _GROUP_BLOCK:
        return _check_block(tables, groups)

    # Block by block into arrays made once: fresh memory costs more than the arithmetic.
    def like(field: Real) -> np.ndarray:
        return np.empty(len(groups), narrow(field).dtype)

    def fill(part: slice) -> bool:
        for whole, block in zip(results, _check_block(tables, groups[part]), strict=True):
            if isinstance(block.moments.syy, Wide):  # a merge left float64, so it does not fit
                return False
            whole.moments[part], whole.doubtful[part], whole.vanishing[part] = block
        return True

    models = _check_block(tables, groups[:1])
    results = [_Checked(one.moments.map(like), *map(like, one[1:])) for one in models]
    return results if all(scan(fill, len(groups), _GROUP_BLOCK)) else _check_block(tables, groups)


@quiet
def _check_block(tables: list[Any], groups: np.ndarray) -> list[_Checked]:
    return list(map(_centre, zip(*(table.sums(groups) for table in tables), strict=True)))


def _centre(slices: tuple[Sums, ...]) -> _Checked:
    """Centre the sums, merge the slices of the rows, and mark the groups that may be inexact."""
    parts = [Moments.of_sums(sums) for sums in slices]
    moments, names = reduce(merge, parts), [name for name in _SQUARES if name in slices[0].terms]
    sound = np.isfinite(reduce(np.add, [sums.terms[name] for sums in slices for name in names]))
    for name in {"syy", "spp"}.intersection(names):
        excess = [
            (x.terms[name] - getattr(m, name)) * x.chain for x, m in zip(slices, parts, strict=True)
        ]
        sound &= reduce(np.add, excess) / _CANCELLATION <= narrow(getattr(moments, name))
    vanishing = [
        (sums.terms[name] < _VANISHING) & (sums.n > _SQUARES[name])
        for sums in slices
        for name in names
    ]
    return _Checked(moments, ~sound, reduce(np.logical_or, vanishing))


@quiet
def _means(predictions: list[Moments], groups: np.ndarray, size: int) -> np.ndarray:
    """Give anchors for the loop. One that is NaN is taken from a row."""
    actual = predictions[0]
    found = [actual.actual_anchor + actual.actual_offset]
    found += [m.predicted_anchor + m.predicted_offset for m in predictions if m.spp is not None]
    means = np.zeros((len(found), size))
    means[:, groups] = list(map(narrow, found))
    means[0, groups[actual.n == 0]] = np.nan
    return np.where(np.isfinite(means).all(axis=0), means, np.nan)


def _has_tiny(tables: list[Any], sample: Sample, rows: int) -> bool:
    if tables[0].may_have_tiny is not None:
        return any(table.may_have_tiny for table in tables)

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
