"""Adding a batch's rows to their groups' records: one by one, or run by run."""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, RowSums, inlined, kernel
from pandas_fitstats.loops.kernels.constants import ANCHORS_AT, BATCH, USABLE_AT
from pandas_fitstats.loops.kernels.intrinsics import add_to, ahead, plus, pointer, prefetch

_QUARTER = BATCH // 4
_NO_SUMS = (0.0,) * 10


@inlined
def _row_sums(y: float, p: float, w: float, y0: float, p0: float) -> RowSums:
    """Give what a row adds to the actual's four sums, and then to the prediction's."""
    dy, dp, e = y - y0, p - p0, p - y
    wy, wp, we = w * dy, w * dp, w * e
    return w, w * w, wy, wy * dy, we * e, wp, wp * dp, wy * dp, we, abs(we)


@inlined
def _add_sums(
    sums: RowSums, record: Floats, own: int, first: bool, predicted: int, errors: int
) -> None:
    """Add a prediction's sums from ``own`` on. The first prediction also adds the actual's."""
    if first:
        add_to(record, sums[:4])
    if predicted:
        add_to(ahead(record, own), sums[4:8])
    else:
        record[own] += sums[4]
    if errors:
        add_to(ahead(record, own + 1 + 3 * predicted), sums[8:])


@inlined
def _count(
    record: Floats, row: int, rows: int, chain: int, due: Integers, batch: Floats, anchors: int
) -> None:
    """Count some rows of a group, from this one on.

    A new group takes its anchors from the row, unless it was given some: then the first is not
    all zero bits. One that is due to be carried over is listed in ``due``, after their count.
    """
    counts = pointer(record, np.int64)
    before = counts[USABLE_AT]
    counts[USABLE_AT] = before + rows
    if -before & (chain - 1) < rows:
        if before:
            due[0] += 1
            due[due[0]] = row
        elif counts[ANCHORS_AT] == 0:
            record[ANCHORS_AT] = batch[row]
            for model in range(anchors - 1):
                record[ANCHORS_AT - 1 - model] = batch[(2 + model) * BATCH + row]


@inlined
def _add_one_by_one(
    n: int, places: Integers, batch: Floats, sources: Integers, records: Floats,
    model: int, own: int, predicted: int, errors: int, chain: int, due: Integers, anchors: int,
) -> None:  # fmt: skip
    """Meanwhile, fetch a later batch: the first prediction fetches four sources, a quarter each."""
    p = ahead(batch, (2 + model) * BATCH)
    for quarter in range(4):
        stop = (quarter + 1) * _QUARTER
        upcoming = sources[2 * (3 + model if model else quarter)] + (8 - 8 * quarter) * BATCH
        for i in range(quarter * _QUARTER, stop if stop < n else n):
            prefetch(upcoming + 32 * i)
            record = ahead(records, places[i])
            if model == 0:
                _count(record, i, 1, chain, due, batch, anchors)
            y0, p0 = record[ANCHORS_AT], record[ANCHORS_AT - (1 + model) * predicted]
            sums = _row_sums(batch[i], p[i], batch[BATCH + i], y0, p0)
            _add_sums(sums, record, own, model == 0, predicted, errors)


@kernel
def add_one_by_one(
    n: int, places: Integers, batch: Floats, sources: Integers, records: Floats,
    model: int, own: int, predicted: int, errors: int, chain: int, due: Integers, anchors: int,
) -> int:  # fmt: skip
    """With constants for arguments, each of these calls becomes a loop of its own."""
    if model:
        _add_one_by_one(
            n, places, batch, sources, records, model, own, predicted, errors, 0, due, 0
        )
    elif predicted:
        _add_one_by_one(n, places, batch, sources, records, 0, 4, 1, errors, chain, due, anchors)
    else:
        _add_one_by_one(n, places, batch, sources, records, 0, 4, 0, errors, chain, due, 1)
    return 0


@kernel
def add_runs(
    n: int, places: Integers, batch: Floats, ends: Integers, records: Floats,
    model: int, own: int, predicted: int, errors: int, chain: int, due: Integers, anchors: int,
) -> int:  # fmt: skip
    """Sum each run with vector instructions. At a run's first row, ``ends`` has where it ends."""
    p, start = ahead(batch, (2 + model) * BATCH), 0
    while start < n:
        record, sums = ahead(records, places[start]), _NO_SUMS
        if model == 0:
            _count(record, start, ends[start] - start, chain, due, batch, anchors)
        y0, p0 = record[ANCHORS_AT], record[ANCHORS_AT - (1 + model) * predicted]
        for i in range(start, ends[start]):
            sums = plus(sums, _row_sums(batch[i], p[i], batch[BATCH + i], y0, p0))
        _add_sums(sums, record, own, model == 0, predicted, errors)
        start = ends[start]
    return 0


@kernel
def add_term(
    n: int, places: Integers, ends: Integers, in_runs: int,
    weights: Floats, values: Floats, sums: Floats, adds: int,
) -> int:  # fmt: skip
    """Add a term's values by weight to ``sums`` at their places, or else keep the largest."""
    if not (adds and in_runs):
        for i in range(n):
            before, value = sums[places[i]], values[i]
            larger = value if value > before else before
            sums[places[i]] = before + weights[i] * value if adds else larger
    else:
        start = 0
        while start < n:
            total = (0.0,)
            for i in range(start, ends[start]):
                total = plus(total, (weights[i] * values[i],))
            sums[places[start]] += total[0]
            start = ends[start]
    return 0
