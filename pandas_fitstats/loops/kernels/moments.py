"""Counting a batch's rows and adding up their moments, which every call needs.

These sums are not left to a program, since visiting a record once for all of them halves the time.
A list is an array whose first element counts those that follow.
"""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import (
    ANCHORS_AT,
    BATCH,
    PREDICTION_COLUMN,
    USABLE_AT,
    WEIGHT_COLUMN,
)
from pandas_fitstats.loops.kernels.fours import add_column, add_tile, four, gather
from pandas_fitstats.loops.kernels.intrinsics import add_to, ahead, plus, pointer, prefetch

_NO_SUMS = (0.0,) * 8


@inlined
def _addends(y: float, p: float, w: float, y0: float, p0: float) -> tuple[float, ...]:
    """Give what a row adds to the actual's four sums, and to the prediction's, as Record has it."""
    dy, dp, e = y - y0, p - p0, p - y
    wy, wp = w * dy, w * dp
    return w, w * w, wy, wy * dy, w * e * e, wp, wp * dp, wy * dp


@kernel
def note_group(
    record: Floats, before: int, batch: Floats, row: int, anchored: int,
    new_rows: Integers, due_rows: Integers,
) -> int:  # fmt: skip
    """List a row whose group is due to be carried over, or is new and takes its anchors from it."""
    if before:
        due_rows[0] += 1
        due_rows[due_rows[0]] = row
    elif pointer(record, np.int64)[ANCHORS_AT] == 0:  # a given anchor is never all zero bits
        new_rows[0] += 1
        new_rows[new_rows[0]] = row
        record[ANCHORS_AT] = batch[row]
        for model in range(anchored):
            record[ANCHORS_AT + 1 + model] = batch[(PREDICTION_COLUMN + model) * BATCH + row]
    return 0


@kernel
def add_first_model(
    records: Floats, first_sum: int, places: Integers, rows: int, batch: Floats, anchored: int,
    chain: int, new_rows: Integers, due_rows: Integers, upcoming: Integers,
) -> int:  # fmt: skip
    """Count the rows, and add the sums of the actual and of the first prediction.

    ``anchored`` counts the predictions that have anchors, and so four sums in place of one: all or
    none. A group is due after every ``chain`` rows, which is a power of two. Meanwhile it fetches a
    later batch of the codes and of its three columns, from the ``upcoming`` addresses.
    """
    weights, predicted = (
        ahead(batch, WEIGHT_COLUMN * BATCH),
        ahead(batch, PREDICTION_COLUMN * BATCH),
    )
    counts, sums = ahead(pointer(records, np.int64), USABLE_AT), ahead(records, first_sum)
    anchors = ahead(records, ANCHORS_AT)
    fetched = upcoming[0], upcoming[1], upcoming[2], upcoming[3]
    row = 0
    while row < rows:
        prefetch(fetched[0] + 8 * row)
        prefetch(fetched[1] + 8 * row)
        prefetch(fetched[2] + 8 * row)
        prefetch(fetched[3] + 8 * row)
        for lane in range(4):
            if row + lane < rows:
                place = places[row + lane]
                before = counts[place]
                counts[place] = before + 1
                if before & (chain - 1) == 0:
                    record = ahead(records, place)
                    note_group(record, before, batch, row + lane, anchored, new_rows, due_rows)
        at_row = ahead(places, row)
        y0, p0 = gather(anchors, at_row), gather(ahead(anchors, 1), at_row)
        addends = _addends(four(batch, row), four(predicted, row), four(weights, row), y0, p0)
        add_tile(sums, at_row, addends[:4], rows - row)
        if anchored:
            add_tile(ahead(sums, 4), at_row, addends[4:], rows - row)
        else:
            add_column(ahead(sums, 4), at_row, addends[4], rows - row)
        row += 4
    return 0


@kernel
def add_other_model(
    records: Floats, model_sums: Floats, places: Integers, rows: int, batch: Floats,
    anchored: int, model: int, upcoming: int,
) -> int:  # fmt: skip
    weights = ahead(batch, WEIGHT_COLUMN * BATCH)
    predicted = ahead(batch, (PREDICTION_COLUMN + model) * BATCH)
    anchors = ahead(records, ANCHORS_AT)
    row = 0
    while row < rows:
        prefetch(upcoming + 8 * row)
        at_row = ahead(places, row)
        y, p, w = four(batch, row), four(predicted, row), four(weights, row)
        if anchored:
            y0, p0 = gather(anchors, at_row), gather(ahead(anchors, 1 + model), at_row)
            add_tile(model_sums, at_row, _addends(y, p, w, y0, p0)[4:], rows - row)
        else:
            add_column(model_sums, at_row, _addends(y, p, w, y, p)[4], rows - row)
        row += 4
    return 0


@kernel
def add_model_by_runs(
    records: Floats, first_sum: int, model_sums: Floats, places: Integers,
    runs: int, starts: Integers, stops: Integers, batch: Floats, anchored: int, model: int,
    chain: int, new_rows: Integers, due_rows: Integers,
) -> int:  # fmt: skip
    """Do the work of both kernels above, summing each run with vector instructions."""
    weights = ahead(batch, WEIGHT_COLUMN * BATCH)
    predicted = ahead(batch, (PREDICTION_COLUMN + model) * BATCH)
    for run in range(runs):
        start, rows = starts[run], stops[run] - starts[run]
        if rows == 0:
            continue
        record = ahead(records, places[start])
        if model == 0:
            before = pointer(record, np.int64)[USABLE_AT]
            pointer(record, np.int64)[USABLE_AT] = before + rows
            rows_to_next_carry = -before & (chain - 1)
            if rows_to_next_carry < rows:
                note_group(record, before, batch, start, anchored, new_rows, due_rows)
        y0 = record[ANCHORS_AT]
        p0 = record[ANCHORS_AT + 1 + model] if anchored else 0.0
        sums = _NO_SUMS
        for row in range(start, start + rows):
            sums = plus(sums, _addends(batch[row], predicted[row], weights[row], y0, p0))
        if model == 0:
            add_to(ahead(record, first_sum), sums[:4])
        if anchored:
            add_to(ahead(model_sums, places[start]), sums[4:])
        else:
            model_sums[places[start]] += sums[4]
    return 0
