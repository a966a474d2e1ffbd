"""Rows become moments: one fast pass, a check of its rounding, and a repair where that fails."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.native.compiled_loop import CompiledLoop
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.numpy_loop import NumpyLoop
from pandas_fitstats.engine.record import Record
from pandas_fitstats.engine.rounding import Loop, centre, extreme_columns, suspect_columns
from pandas_fitstats.engine.sample import Codes, Column, Sample
from pandas_fitstats.moments.pooling import Ranges, pool
from pandas_fitstats.moments.rows import Block, Pair
from pandas_fitstats.moments.state import Moments, RowMoments
from pandas_fitstats.moments.terms import Needs, Term
from pandas_fitstats.moments.wide import Real, narrow, quiet
from pandas_fitstats.support.threads import (
    blocks,
    in_threads,
    machine_threads,
    scan,
    shares,
    thread_count,
)

MODELS_PER_PASS = 8  # with more, a group's sums no longer stay in the cache
_PILOT_ROWS_PER_GROUP = 16
# Repairing a row costs as much as passing over this many, and a repair's start as much as the next.
_REPAIR_PER_ROW, _REPAIR_START = 64, 100_000

_ROWS_PER_THREAD = 1 << 18
_MANY_NUMBERS = 1 << 20  # in all records; from here, a set for each thread costs more than it saves
_ROWS_PER_GROUP = 12  # that a thread needs for records of its own to pay
_ORDERED_GROUPS, _GLANCE = 1 << 14, 1 << 12


def accumulate(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    """Give the codes that have rows, and for each prediction their moments."""
    by_model = []
    for part in sample.split(codes.rows, MODELS_PER_PASS):
        groups, moments = _one_pass(part, codes, needs)
        by_model += moments
    return groups, by_model


def _one_pass(sample: Sample, codes: Codes, needs: Needs) -> tuple[np.ndarray, list[Moments]]:
    record = Record(needs, len(sample.predictions))
    loops = add_up(sample.read, codes, record, _pilot(sample, codes, record))
    groups = np.flatnonzero(reduce(or_, [loop.occupied() for loop in loops]))
    if extremes := reduce(or_, [loop.extremes for loop in loops]):
        sample.verify()

    @cache  # since it reads every prediction
    def apart() -> list[Sample]:
        return sample.split(codes.rows)

    if any(loop.has_infinite_prediction for loop in loops):
        # Its row is still usable for the other predictions, so they cannot share a pass.
        return groups, [_one_pass(alone, codes, needs)[1][0] for alone in apart()]

    results = []
    for model, (moments, cancelled, overflowed) in enumerate(centre(loops, groups)):
        if _is_worth_another_pass(moments, cancelled, codes):
            means = _means([moments], groups, codes.size)
            again = add_up(apart()[model].read, codes, Record(needs, 1), means)
            moments, cancelled, overflowed = centre(again, groups)[0]
        doubtful = cancelled | overflowed
        if extremes and (suspects := suspect_columns(moments, needs) & extremes).any():
            doubtful |= (suspects & extreme_columns(apart()[model], codes)[groups]) > 0
        if doubtful.any():
            moments = moments[np.arange(len(groups))]  # a copy, since predictions share arrays
            moments[doubtful] = _merge_rows(apart()[model], codes, needs, groups[doubtful])
        results.append(moments)
    return groups, results


def _is_worth_another_pass(moments: Moments, cancelled: np.ndarray, codes: Codes) -> bool:
    """Moving the anchors to the means cures cancellation, and beats repairing many rows."""
    if not cancelled.any():
        return False
    return moments.rows[cancelled].sum() * _REPAIR_PER_ROW + _REPAIR_START > codes.rows


def slice_count(codes: Codes, threads: int) -> int:
    """Count the threads that have enough rows for records of their own."""
    return max(min(threads, codes.rows // (_ROWS_PER_GROUP * codes.size)), 1)


def _pilot(sample: Sample, codes: Codes, record: Record) -> np.ndarray | None:
    """Anchor large groups on the means of their first rows, since any one row may be an outlier."""
    head = slice(0, _PILOT_ROWS_PER_GROUP * codes.size)
    if codes.size < 16 or codes.rows < max(32 * head.stop, 1 << 20):
        return None
    block = sample.read(head)
    if block.weights is not None:  # only their signs, so that no heavy outlier drags a mean away
        block = block._replace(weights=np.sign(block.weights))
    loop = loop_for(codes)(record, codes.size, None)
    loop.add(codes.read(head), block, slice(0, codes.size))
    groups = np.arange(codes.size)
    return _means([centred.moments for centred in centre([loop], groups)], groups, codes.size)


@quiet
def _means(by_model: list[Moments], groups: np.ndarray, size: int) -> np.ndarray:
    """Give anchors in the order of a Record. Those that are NaN are taken from a row."""
    means = [by_model[0].actual_mean]
    means += [moments.predicted_mean for moments in by_model if moments.spp is not None]
    for moments in by_model:
        if moments.see is not None:
            rounded = moments.error_anchor + moments.error_offset
            means += [rounded, (moments.error_anchor - rounded) + moments.error_offset]
    anchors = np.zeros((len(means), size))
    anchors[:, groups] = list(map(narrow, means))
    anchors[0, groups[by_model[0].n == 0]] = np.nan
    return np.where(np.isfinite(anchors).all(axis=0), anchors, np.nan)


def _merge_rows(sample: Sample, codes: Codes, needs: Needs, groups: np.ndarray) -> Moments:
    """Merge these groups' rows one with another, which is slow and exact for any input."""
    wanted = np.zeros(codes.size, bool)
    wanted[groups] = True

    def pick(part: slice) -> list[np.ndarray]:
        part_codes = codes.read(part)
        index = np.flatnonzero(wanted.take(part_codes))
        block = sample.read(part).take(index)
        return [part_codes[index], *block.floats(), *block.extra_of(0).values()]

    owner, y, p, w, *others = map(np.concatenate, zip(*scan(pick, codes.rows), strict=True))
    order = np.argsort(owner, kind="stable")
    extra = [dict(zip(labels, others, strict=True)) for labels in sample.extra]
    block = Block(y, [p], w, None, extra)
    return pool(RowMoments(block, order, needs).take, Ranges.of_runs([owner[order]], len(order)))


def loop_for(codes: Codes) -> type[Loop]:
    return CompiledLoop if kernels_for(max(codes.rows, codes.part_of)) else NumpyLoop


def add_up(
    read: Callable[[slice], Block], codes: Codes, record: Record, anchors: np.ndarray | None
) -> list[Loop]:
    """Give a loop with the sums of each slice of the rows.

    How the rows are sliced does not depend on how many threads run, and so neither do the bits.
    """
    _keep_temporaries_warm()
    kind = loop_for(codes)
    threads = max(min(codes.rows // _ROWS_PER_THREAD, kind.max_threads, machine_threads()), 1)
    slices = slice_count(codes, threads)
    in_order = kind.shareable and _is_in_order(codes)
    all_rows, all_groups = slice(0, codes.rows), slice(0, codes.size)
    stopped = False

    def fill(loop: Loop, rows: slice, groups: slice) -> Loop:
        nonlocal stopped
        try:
            for part in blocks(rows.stop, loop.block_length(slices), rows.start):
                if stopped:  # by an error or Ctrl-C on another thread
                    break
                block_codes = codes.read(part)
                if not (in_order and _lie_outside(block_codes, groups)):
                    loop.add(block_codes, read(part), groups)
        except BaseException:
            stopped = True
            raise
        return loop

    too_few_rows_to_slice = slices == 1 and threads > 1
    is_large = codes.size * (record.anchors + record.sums) > _MANY_NUMBERS
    if kind.shareable and (is_large or too_few_rows_to_slice or in_order):
        shared = kind(record, codes.size, anchors)
        group_shares = shares(codes.size, min(thread_count(), codes.size))
        in_threads(partial(fill, shared, all_rows), group_shares)
        return [shared]
    return in_threads(
        lambda rows: fill(kind(record, codes.size, anchors), rows, all_groups),
        shares(codes.rows, slices),
    )


def _is_in_order(codes: Codes) -> bool:
    """Say if many groups seem sorted. Most blocks then hold those of one thread alone."""
    head = slice(0, min(codes.rows // 16, _GLANCE))
    many = codes.size >= _ORDERED_GROUPS and head.stop > 0
    return many and codes.read(head).max() < codes.size // 4


def _lie_outside(codes: np.ndarray, groups: slice) -> bool:
    if codes[0] >= groups.stop:
        return codes.min() >= groups.stop
    return codes[0] < groups.start and codes.max() < groups.start


@cache
def _keep_temporaries_warm() -> None:
    """Once glibc has freed an array this large, it reuses smaller ones without page faults."""
    np.empty(3 << 20)


class GroupSums(NamedTuple):
    """Each array has a value for every code, with 0 where it has no usable row."""

    n: np.ndarray
    weight: np.ndarray
    weight_squares: np.ndarray
    sums: np.ndarray  # columns × codes, each value times its row's weight


def group_sums(codes: Codes, columns: Sequence[Column], weights: Column | None = None) -> GroupSums:
    """Add up columns of finite numbers, as exactly as any metric's terms.

    A row counts if it has a value in every column, and a weight above 0.
    """
    extra = dict(enumerate(columns))
    terms = [Term(f"column {at}", partial(_column, at), columns=(at,)) for at in extra]
    # The loops always keep the moments of a pair, which here go unread.
    sample = Sample(columns[0], [columns[0]], weights, [extra])  # type: ignore[list-item]
    occupied, (moments,) = accumulate(sample, codes, Needs(weights is not None, terms=tuple(terms)))

    def by_code(values: Real) -> np.ndarray:
        values = narrow(values)
        spread = np.zeros(codes.size, values.dtype)
        spread[occupied] = values
        return spread

    weight_squares = moments.weight if weights is None else moments.weight_squares
    sums = np.array([by_code(moments.terms[term]) for term in terms])
    return GroupSums(by_code(moments.n), by_code(moments.weight), by_code(weight_squares), sums)


def _column(position: int, rows: Pair) -> Real:
    return rows.columns[position]
