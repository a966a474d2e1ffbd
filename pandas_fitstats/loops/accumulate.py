"""Rows become moments: one fast pass, a check of its rounding, and a repair where that fails."""

from collections.abc import Callable
from functools import cache, partial, reduce
from operator import or_

import numpy as np

from pandas_fitstats.loops.compiled_loop import CompiledTable
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.numpy_loop import NumpyTable
from pandas_fitstats.loops.rounding import centre, extreme_columns, suspect_columns
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.loops.table import PREDICTIONS, Layout, Table
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import (
    blocks,
    in_threads,
    machine_threads,
    scan,
    shares,
    thread_count,
)

MODELS_PER_PASS = 8  # with more, a group's sums no longer stay in the cache
_MANY_GROUPS = 1 << 18  # from here, a table per thread costs more than it saves
_ROWS_PER_GROUP = 12  # that a thread needs for a table of its own to pay
_ORDERED_GROUPS, _ORDERED_BLOCK = 1 << 14, 1 << 16


def accumulate(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    """Give the codes that have rows, and for each prediction their moments."""
    passes = [_one_pass(part, codes, needs) for part in sample.split(codes.rows, MODELS_PER_PASS)]
    return passes[0][0], [moments for _, models in passes for moments in models]


def _one_pass(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    layout = Layout(needs, len(sample.predictions))
    tables = _add_up(sample.read, codes, layout, _pilot(sample, codes, layout))
    groups = np.flatnonzero(np.logical_or.reduce([table.occupied() for table in tables]))
    if extremes := reduce(or_, [table.extremes for table in tables]):
        sample.verify()
    if needs.columns:  # no loop looks at these, and they count among the predictions
        extremes |= PREDICTIONS
    split: list[Sample] = []

    def apart() -> list[Sample]:
        split[:] = split or sample.split(codes.rows)  # once, since it reads every prediction
        return split

    if any(table.has_infinite_prediction for table in tables):
        # Its row is still usable for the other predictions, so they cannot share a pass.
        return groups, [_one_pass(one, codes, needs)[1][0] for one in apart()]

    results = []
    for model, (moments, cancelled, doubtful) in enumerate(centre(tables, groups)):
        # Moving the anchors to the means cures cancellation, and beats repairing many rows.
        if cancelled.any() and moments.rows[cancelled].sum() * 64 + 100_000 > codes.rows:
            anchors = _means([moments], groups, codes.size)
            again = _add_up(apart()[model].read, codes, Layout(needs, 1), anchors)
            moments, cancelled, doubtful = centre(again, groups)[0]
        doubtful = doubtful | cancelled
        if extremes and (suspects := suspect_columns(moments, needs) & extremes).any():
            doubtful |= suspects & extreme_columns(apart()[model], codes)[groups] > 0
        if needs.error_spread:
            doubtful |= _add_error_spread(moments, apart()[model], codes)
        if doubtful.any():
            moments = moments[np.arange(len(groups))]  # a copy, since predictions share arrays
            moments[doubtful] = _merge_rows(apart()[model], codes, needs, groups[doubtful])
        results.append(moments)
    return groups, results


def _loop(codes: Codes) -> type[Table]:
    return CompiledTable if kernels_for(max(codes.rows, codes.part_of)) else NumpyTable


def _pilot(sample: Sample, codes: Codes, layout: Layout) -> np.ndarray | None:
    """Anchor large groups on the means of their first rows, since any one row may be an outlier."""
    head = 16 * codes.size
    if codes.size < 16 or codes.rows < max(32 * head, 1 << 20):
        return None
    block = sample.read(slice(0, head))
    if block.weights is not None:  # only their signs, so that no heavy outlier drags a mean away
        block = block._replace(weights=np.sign(block.weights))
    table = _loop(codes)(layout, codes.size, None)
    table.add(codes.read(slice(0, head)), block, slice(0, codes.size))
    groups = np.arange(codes.size)
    return _means([centred.moments for centred in centre([table], groups)], groups, codes.size)


def _add_up(
    read: Callable[[slice], Block], codes: Codes, layout: Layout, anchors: np.ndarray | None
) -> list[Table]:
    """Run the loop, and give a table of sums for each slice of the rows.

    How the rows are sliced does not depend on how many threads run, and so neither do the bits.
    """
    _keep_temporaries_warm()
    loop = _loop(codes)
    threads = max(min(codes.rows // loop.rows_per_thread, loop.max_threads, machine_threads()), 1)
    count = max(min(threads, codes.rows // (_ROWS_PER_GROUP * codes.size)), 1)
    in_order = loop.shareable and _is_in_order(codes)
    all_rows, all_groups = slice(0, codes.rows), slice(0, codes.size)
    stopped = False

    def fill(table: Table, rows: slice, groups: slice) -> Table:
        nonlocal stopped
        length = min(table.block_length(count), _ORDERED_BLOCK if in_order else codes.rows + 1)
        try:
            for part in blocks(rows.stop, length, rows.start):
                if stopped:  # by an error or Ctrl-C on another thread
                    break
                own = codes.read(part)
                low, high = (own.min(), own.max()) if in_order else (0, codes.size - 1)
                if groups.start <= low and high < groups.stop:
                    table.add(own, read(part), all_groups)
                elif groups.start <= high and low < groups.stop:
                    table.add(own, read(part), groups)
        except BaseException:
            stopped = True
            raise
        return table

    if loop.shareable and (codes.size > _MANY_GROUPS or count == 1 < threads or in_order):
        table = loop(layout, codes.size, anchors)
        count = min(thread_count(), codes.size)
        in_threads(partial(fill, table, all_rows), shares(codes.size, count))
        return [table]
    return in_threads(
        lambda rows: fill(loop(layout, codes.size, anchors), rows, all_groups),
        shares(codes.rows, count),
    )


def _is_in_order(codes: Codes) -> bool:
    """Say if many groups seem sorted. Most blocks then hold those of one thread alone."""
    head = slice(0, min(codes.rows, _ORDERED_BLOCK) // 16)
    many = codes.size >= _ORDERED_GROUPS and head.stop > 0
    return many and codes.read(head).max() < codes.size // 4


@cache
def _keep_temporaries_warm() -> None:
    """Once glibc has freed an array this large, it reuses smaller ones without page faults."""
    np.empty(3 << 20)


@quiet
def _means(predictions: list[Moments], groups: np.ndarray, size: int) -> np.ndarray:
    """Give anchors for the loop. One that is NaN is taken from a row."""
    found = [predictions[0].actual_mean]
    found += [m.predicted_mean for m in predictions if m.spp is not None]
    means = np.zeros((len(found), size))
    means[:, groups] = list(map(narrow, found))
    means[0, groups[predictions[0].n == 0]] = np.nan
    return np.where(np.isfinite(means).all(axis=0), means, np.nan)


def _add_error_spread(moments: Moments, sample: Sample, codes: Codes) -> np.ndarray:
    """Fill in the error's mean and see, and mark the groups where they may be inexact.

    The error is a rounded part plus a remainder, which the loop takes as actual and prediction.
    """

    def part(which: int, rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        block = sample.read(rows)
        pair = block.pair(0)
        return pair.exact_error()[1] if which else pair.error, block.missing

    parts = Sample(quiet(partial(part, 0)), [quiet(partial(part, 1))], sample.weights)
    _, (errors,) = _one_pass(parts, codes, Needs(sample.weights is not None, predicted=True))

    def joined(m: Moments) -> tuple[Real, Real, np.ndarray]:
        see = m.syy + 2 * m.syp + m.spp
        return m.actual_offset + m.predicted_mean, see, 4 * see < m.syy + m.spp

    moments.error_anchor = errors.actual_anchor
    moments.error_offset, moments.see, cancelled = in_range(joined, errors)
    return cancelled | (errors.n != moments.n)  # an error that overflows is not counted


def _merge_rows(sample: Sample, codes: Codes, needs: Needs, groups: np.ndarray) -> Moments:
    """Merge these groups' rows one with another, which is slow and exact for any input."""
    wanted = np.zeros(codes.size, bool)
    wanted[groups] = True

    def pick(part: slice) -> list[np.ndarray]:
        part_codes = codes.read(part)
        index = np.flatnonzero(wanted.take(part_codes))
        block = sample.read(part).take(index)
        return [part_codes[index], *block.floats(), *block.further_of(0).values()]

    owner, y, p, w, *others = map(np.concatenate, zip(*scan(pick, codes.rows), strict=True))
    order = np.argsort(owner, kind="stable")
    further = [dict(zip(names, others, strict=True)) for names in sample.further]
    block = Block(y, [p], w, None, further)
    return pool(RowMoments(block, order, needs).take, Ranges.of_runs([owner[order]], len(order)))
