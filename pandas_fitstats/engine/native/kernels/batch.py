"""A batch of rows: reading it, finding its runs of one group, and dropping unusable rows.

A batch holds BATCH values of each column, as float64. Beside it, ``places`` says where each row's
record lies. Its rows are those from ``starts[k]`` up to ``stops[k]``, for each of its stretches:
its runs if those are long, and else just one for the whole batch.
"""

import numpy as np

from pandas_fitstats.engine.native.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.engine.native.kernels.constants import (
    ABSENT,
    ACTUAL,
    ACTUAL_COLUMN,
    BATCH,
    DROPPED_AT,
    FAULTS_SHIFT,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    MET_EXTREME,
    MET_INFINITE_PREDICTION,
    PREDICTION_COLUMN,
    PREDICTIONS,
    RUN,
    TINY,
    WEIGHT_COLUMN,
    WEIGHTS,
)
from pandas_fitstats.engine.native.kernels.intrinsics import (
    ahead,
    highest_bit,
    pointer,
    prefetch,
    stack,
)
from pandas_fitstats.moments import rows as row_rules

_LINE = 64  # bytes of the cache
_QUARTER = 8 * BATCH // 4  # bytes of a column

_GLANCE = 9  # rows that show whether to look for runs
_WORD = 64  # rows whose marks fit in an integer

# Without its sign, a float's bits order as its size does, with NaN on top.
_WITHOUT_SIGN = 2**63 - 1
_LARGE = 2.0**53
_TINY_BITS, _LARGE_BITS, _INFINITE_BITS = np.array([TINY, _LARGE, np.inf]).view(np.int64).tolist()

is_usable, row_faults = inlined(row_rules.is_usable), inlined(row_rules.row_faults)


@kernel
def read_floats(sources: Integers, source: int, start: int, rows: int, out: Floats) -> int:
    """Read some rows of a column as float64. An ABSENT one leaves ``out`` as it is."""
    address, kind = sources[2 * source], sources[2 * source + 1]
    if kind == FLOAT64:
        for i in range(rows):
            out[i] = pointer(address, np.float64)[start + i]
    elif kind == FLOAT32:
        for i in range(rows):
            out[i] = pointer(address, np.float32)[start + i]
    elif kind == INT64:
        for i in range(rows):
            out[i] = pointer(address, np.int64)[start + i]
    elif kind == INT32:
        for i in range(rows):
            out[i] = pointer(address, np.int32)[start + i]
    return 0


@kernel
def read_places(
    sources: Integers, source: int, start: int, rows: int, groups: int, width: int, out: Integers
) -> int:
    """Give each row the place of its group's record, which is its code times ``width``.

    Say if every code is from 0 up to ``groups``. If not, the caller must use no place.
    ABSENT codes are those of a single group.
    """
    address, kind = sources[2 * source], sources[2 * source + 1]
    if kind == ABSENT:
        for i in range(rows):
            out[i] = 0
        return groups > 0
    largest = np.uint64(0)  # read as unsigned, a negative code is larger than any other
    for i in range(rows):
        if kind == INT64:
            code = pointer(address, np.int64)[start + i]
        else:
            code = pointer(address, np.int32)[start + i]
        out[i] = code * width
        largest = np.uint64(code) if np.uint64(code) > largest else largest
    return bool(largest < np.uint64(groups)) & ((kind == INT64) | (kind == INT32))


@inlined
def fetch_quarter(address: int, quarter: int) -> None:
    """Fetch a quarter of a batch of a column. A processor drops many requests made at once."""
    for line in range(_QUARTER // _LINE):
        prefetch(address + quarter * _QUARTER + line * _LINE)


@kernel
def fetch_quarters(upcoming: Integers, count: int, quarter: int) -> int:
    for source in range(count):
        fetch_quarter(upcoming[source], quarter)
    return 0


@kernel
def fetch_records(
    records: Floats, width: int, places: Integers, runs: int, starts: Integers, stops: Integers
) -> int:
    for k in range(runs or stops[0]):
        record, slot = ahead(records, places[starts[k] if runs else k]), 0
        while slot < width:
            prefetch(ahead(record, slot))
            slot += _LINE // 8
    return 0


@kernel
def find_runs(rows: int, groups: int, places: Integers, starts: Integers, stops: Integers) -> int:
    """Set the stretches, and count the runs. Give 0 unless they are long."""
    starts[0], stops[0] = 0, rows
    if groups == 1:
        return 1
    early_changes = changes = 0
    if rows >= _GLANCE:
        for row in range(1, _GLANCE):
            early_changes += places[row] != places[row - 1]
    if early_changes > 2:
        return 0
    for row in range(1, rows):
        changes += places[row] != places[row - 1]
    if (changes + 1) * RUN > rows:
        return 0

    run, stop = changes, rows
    while run:  # from the last back, a word of rows at a time
        first = stop - _WORD if stop > _WORD else 1
        marks = np.int64(0)
        for bit in range(stop - first):
            marks |= np.int64(places[first + bit] != places[first + bit - 1]) << bit
        while marks:
            bit = highest_bit(marks)
            marks ^= 1 << bit
            starts[run] = stops[run - 1] = first + bit
            run -= 1
        stop = first
    stops[changes] = rows
    return changes + 1


@kernel
def is_ordinary(batch: Floats, columns: int, allows_gaps: int) -> int:
    """Show cheaply that no value is extreme, infinite or NaN, and that all weights are above 0."""
    bits = pointer(batch, np.int64)
    shift = _WITHOUT_SIGN - _INFINITE_BITS if allows_gaps else 0  # so a NaN turns negative
    least, most, lightest = np.uint64(_WITHOUT_SIGN), np.int64(0), 1
    for i in range(columns * BATCH):
        size = bits[i] & _WITHOUT_SIGN
        below = np.uint64(size - 1)  # a zero wraps round, and so is never the least
        least = below if below < least else least
        shifted = np.int64(np.uint64(size) + np.uint64(shift))
        most = shifted if shifted > most else most
    for i in range(WEIGHT_COLUMN * BATCH, (WEIGHT_COLUMN + 1) * BATCH):
        lightest = bits[i] if bits[i] < lightest else lightest
    return bool(np.int64(least) >= _TINY_BITS) & (most - shift < _LARGE_BITS) & (lightest > 0)


@kernel
def report_extremes(batch: Floats, models: int, columns: int, report: Integers) -> int:
    for column in range(columns):
        values = ahead(batch, column * BATCH)
        extreme = infinite = 0
        for i in range(BATCH):
            size = abs(values[i])
            extreme |= ((size >= _LARGE) & (size < np.inf)) | ((size < TINY) & (size > 0))
            infinite |= size == np.inf
        if column >= PREDICTION_COLUMN + models:
            extreme |= infinite  # in an extra column, it reaches the terms
        elif column >= PREDICTION_COLUMN and models > 1:
            report[MET_INFINITE_PREDICTION] |= infinite
        if extreme and column == ACTUAL_COLUMN:
            report[MET_EXTREME] |= ACTUAL
        elif extreme:
            report[MET_EXTREME] |= WEIGHTS if column == WEIGHT_COLUMN else PREDICTIONS
    return 0


@kernel
def drop_unusable(
    batch: Floats, columns: int, inspected: int, places: Integers, stretches: int,
    starts: Integers, stops: Integers, counts: Integers, low: int, high: int,
) -> int:  # fmt: skip
    """Put the last row of its stretch in place of each unusable one, and say how many those were.

    Each is counted in its record, if that lies from ``low`` up to ``high``.
    """
    y, w, p = batch, ahead(batch, WEIGHT_COLUMN * BATCH), ahead(batch, PREDICTION_COLUMN * BATCH)
    for column in range(PREDICTION_COLUMN + 1, inspected):
        values = ahead(batch, column * BATCH)
        for row in range(BATCH):
            y[row] = y[row] if values[row] == values[row] else np.nan
    stretch, dropped = stretches - 1, 0
    rows = stops[stretch]
    for word in range(BATCH // _WORD):  # from the last row back, so that what moves is usable
        first, marks = BATCH - (word + 1) * _WORD, np.int64(0)
        for bit in range(_WORD):
            row = first + bit
            is_dropped = (row < rows) & (not is_usable(y[row], p[row], w[row]))
            marks |= np.int64(is_dropped) << bit
        while marks:
            bit = highest_bit(marks)
            marks ^= 1 << bit
            row = first + bit
            if low <= places[row] < high:
                counts[places[row] + DROPPED_AT] += 1
                if y[row] == y[row]:
                    faults = row_faults(y[row], p[row], w[row])
                    counts[places[row] + DROPPED_AT] |= faults << FAULTS_SHIFT
            while row < starts[stretch]:
                stretch -= 1
            last = stops[stretch] - 1
            stops[stretch], places[row] = last, places[last]
            y[row], w[row], p[row] = y[last], w[last], p[last]
            for column in range(PREDICTION_COLUMN + 1, columns):
                batch[column * BATCH + row] = batch[column * BATCH + last]
            dropped += 1
    return dropped


@kernel
def keep_between(
    batch: Floats, columns: int, places: Integers, runs: int, starts: Integers, stops: Integers,
    low: int, high: int,
) -> int:  # fmt: skip
    """Keep the rows whose places are from low up to high, in their order."""
    for run in range(runs):
        if not low <= places[starts[run]] < high:
            stops[run] = starts[run]
    if runs:
        return 0
    outside = 0
    for row in range(stops[0]):
        outside |= (places[row] < low) | (places[row] >= high)
    if not outside:
        return 0
    kept_rows, kept = stack(BATCH, np.int64), 0
    for row in range(stops[0]):
        place = places[row]
        kept_rows[kept], places[kept] = row, place
        kept += (low <= place) & (place < high)
    for column in range(columns):
        values = ahead(batch, column * BATCH)
        for row in range(kept):
            values[row] = values[kept_rows[row]]
    stops[0] = kept
    return 0
