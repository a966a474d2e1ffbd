"""Rows become moments: one fast pass, a check of its rounding, and a repair where that fails."""

from functools import cache, reduce
from operator import or_

import numpy as np

from pandas_fitstats.loops.driving import add_up, loop_for
from pandas_fitstats.loops.record import Record
from pandas_fitstats.loops.rounding import centre, extreme_columns, suspect_columns
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.stats.wide import narrow, quiet
from pandas_fitstats.support.threads import scan

MODELS_PER_PASS = 8  # with more, a group's sums no longer stay in the cache
_PILOT_ROWS_PER_GROUP = 16
# Repairing a row costs as much as passing over this many, and a repair's start as much as the next.
_REPAIR_PER_ROW, _REPAIR_START = 64, 100_000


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
        return [part_codes[index], *block.floats(), *block.further_of(0).values()]

    owner, y, p, w, *others = map(np.concatenate, zip(*scan(pick, codes.rows), strict=True))
    order = np.argsort(owner, kind="stable")
    further = [dict(zip(labels, others, strict=True)) for labels in sample.further]
    block = Block(y, [p], w, None, further)
    return pool(RowMoments(block, order, needs).take, Ranges.of_runs([owner[order]], len(order)))
