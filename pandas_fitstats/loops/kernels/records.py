"""Adding a batch's rows to their groups' records: one by one, or run by run."""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import ANCHORS_AT, BATCH, USABLE_AT
from pandas_fitstats.loops.kernels.intrinsics import add_to, ahead, plus, pointer, prefetch

RowSums = tuple[float, ...]

_QUARTER = BATCH // 4
_NO_SUMS = (0.0,) * 10


@inlined
def _row_sums(y: float, p: float, w: float, y0: float, p0: float) -> RowSums:
    """Give what a row adds to the actual's four sums, and then to the prediction's."""
    dy, dp, e = y - y0, p - p0, p - y
    wy, wp, we = w * dy, w * dp, w * e
    return w, w * w, wy, wy * dy, we * e, wp, wp * dp, wy * dp, we, abs(we)


@inlined
def _add_own(sums: RowSums, own: Floats, predicted: int, errors: int) -> None:
    """Add a prediction's sums, of which its record holds only those that the call needs."""
    if predicted:
        add_to(own, sums[4:8])
    else:
        own[0] += sums[4]
    if errors:
        add_to(ahead(own, 1 + 3 * predicted), sums[8:])


@kernel
def anchor(record: Floats, row: Floats, models: int) -> int:
    record[ANCHORS_AT] = row[0]
    for model in range(models):
        record[ANCHORS_AT - 1 - model] = row[(2 + model) * BATCH]
    return 0


@inlined
def _count(
    records: Floats, place: int, rows: int, chain: int, due: Integers, row: Floats, models: int
) -> None:
    """Count some rows of a group. ``row`` points at the first of them in the batch.

    A new group takes its anchors from that row, unless it was given some: then the first is not
    all zero bits. One that is due to be carried over has its place listed after their count.
    """
    record, counts = ahead(records, place), ahead(pointer(records, np.int64), place)
    before = counts[USABLE_AT]
    counts[USABLE_AT] = before + rows
    if -before & (chain - 1) < rows:
        if before:
            due[0] += 1
            due[due[0]] = place
        elif counts[ANCHORS_AT] == 0:
            anchor(record, row, models)


@kernel
def add_first(
    n: int, places: Integers, batch: Floats, sources: Integers, records: Floats,
    predicted: int, errors: int, chain: int, due: Integers, anchored_models: int,
) -> int:  # fmt: skip
    """Count the rows one by one, and add the sums of the actual and the first prediction."""
    for quarter in range(4):  # meanwhile, each fetches a later batch of one source
        upcoming, stop = sources[2 * quarter] + (8 - 8 * quarter) * BATCH, (quarter + 1) * _QUARTER
        for i in range(stop - _QUARTER, stop if stop < n else n):
            prefetch(upcoming + 32 * i)
            row, record = ahead(batch, i), ahead(records, places[i])
            _count(records, places[i], 1, chain, due, row, anchored_models)
            p0 = record[ANCHORS_AT - 1] if predicted else 0.0
            sums = _row_sums(row[0], row[2 * BATCH], row[BATCH], record[ANCHORS_AT], p0)
            add_to(record, sums[:4])
            _add_own(sums, ahead(record, 4), predicted, errors)
    return 0


@kernel
def add_further(
    n: int, places: Integers, batch: Floats, sources: Integers, records: Floats,
    predicted: int, errors: int, model: int, own: int,
) -> int:  # fmt: skip
    """Add the sums of another prediction, which lie from ``own`` on in each record."""
    p, upcoming = ahead(batch, (2 + model) * BATCH), sources[2 * (3 + model)] + 8 * BATCH
    for i in range(n):
        prefetch(upcoming + 8 * i)
        record = ahead(records, places[i])
        p0 = record[ANCHORS_AT - 1 - model] if predicted else 0.0
        sums = _row_sums(batch[i], p[i], batch[BATCH + i], record[ANCHORS_AT], p0)
        _add_own(sums, ahead(record, own), predicted, errors)
    return 0


@kernel
def add_runs(
    n: int, places: Integers, batch: Floats, ends: Integers, records: Floats,
    predicted: int, errors: int, chain: int, due: Integers, anchored_models: int,
    model: int, own: int,
) -> int:  # fmt: skip
    """Sum each run with vector instructions. At a run's first row, ``ends`` has where it ends."""
    p, start = ahead(batch, (2 + model) * BATCH), 0
    while start < n:
        record, sums, rows = ahead(records, places[start]), _NO_SUMS, ends[start] - start
        if model == 0:
            _count(records, places[start], rows, chain, due, ahead(batch, start), anchored_models)
        y0, p0 = record[ANCHORS_AT], record[ANCHORS_AT - (1 + model) * predicted]
        for i in range(start, start + rows):
            sums = plus(sums, _row_sums(batch[i], p[i], batch[BATCH + i], y0, p0))
        if model == 0:
            add_to(record, sums[:4])
        _add_own(sums, ahead(record, own), predicted, errors)
        start += rows
    return 0


@kernel
def add_term(
    n: int, places: Integers, ends: Integers, in_runs: int,
    weights: Floats, values: Floats, sums: Floats, adds: int,
) -> int:  # fmt: skip
    """Add a term's values by weight to ``sums`` at their places, or else keep the largest."""
    if adds and in_runs:
        start = 0
        while start < n:
            total = (0.0,)
            for i in range(start, ends[start]):
                total = plus(total, (weights[i] * values[i],))
            sums[places[start]] += total[0]
            start = ends[start]
    else:
        for i in range(n):
            before, value = sums[places[i]], values[i]
            larger = value if value > before else before
            sums[places[i]] = before + weights[i] * value if adds else larger
    return 0
