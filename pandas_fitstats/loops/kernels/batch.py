"""A batch of rows, read as float64 and cleared of those that are not usable.

It holds BATCH values of each column: the actual, the weights, the predictions and their terms.
Beside it, ``places`` says where each row's record lies.
"""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import (
    ABSENT,
    ACTUAL,
    BATCH,
    DROPPED_AT,
    FAULTS_SHIFT,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    MET_EXTREME,
    MET_INFINITE_PREDICTION,
    PREDICTIONS,
    TINY,
    WEIGHTS,
)
from pandas_fitstats.loops.kernels.intrinsics import ahead, pointer, prefetch, stack
from pandas_fitstats.stats import rows

# Without its sign, a float's bits order as its size does, with NaN on top.
_SIZE = 2**63 - 1
_TINY, _LARGE, _INFINITE = np.array([TINY, 2.0**53, np.inf]).view(np.int64).tolist()

is_usable, row_faults = inlined(rows.is_usable), inlined(rows.row_faults)


@kernel
def read_batch(
    n: int,
    sources: Integers,
    columns: int,
    groups: int,
    width: int,
    places: Integers,
    batch: Floats,
) -> int:
    """Read the next n rows. ``sources`` has an address and a type for the codes and each column.

    The addresses move on. A column that is ABSENT, or the codes of one group, stay as they are.
    Say if every code is below ``groups``.
    """
    codes, wide, largest = sources[0], sources[1] == INT64, np.uint64(0)
    for i in range(0 if sources[1] == ABSENT else n):
        code = pointer(codes, np.int64)[i] if wide else pointer(codes, np.int32)[i]
        places[i], largest = code * width, np.uint64(code) if np.uint64(code) > largest else largest
    for source in range(1 + columns):
        address, kind = sources[2 * source], sources[2 * source + 1]
        out = ahead(batch, (source - 1) * BATCH)
        sources[2 * source] = address + (8 * BATCH >> (kind & 1))
        if source == 0:
            continue
        if kind == FLOAT64:
            for i in range(n):
                out[i] = pointer(address, np.float64)[i]
        elif kind == FLOAT32:
            for i in range(n):
                out[i] = pointer(address, np.float32)[i]
        elif kind == INT64:
            for i in range(n):
                out[i] = pointer(address, np.int64)[i]
        elif kind == INT32:
            for i in range(n):
                out[i] = pointer(address, np.int32)[i]
    return bool(largest < np.uint64(groups))


@kernel
def fetch(sources: Integers, count: int, quarter: int) -> int:
    """Start a quarter of a later batch on its way. Asking for all at once would stall."""
    for source in range(count):
        address = sources[2 * source] + 48 * BATCH + 2 * BATCH * quarter
        for line in range(0, 2 * BATCH, 64):
            prefetch(address + line)
    return 0


@kernel
def is_ordinary(batch: Floats, models: int) -> int:
    """Show cheaply that all rows are usable and that no value is extreme, as in most batches."""
    bits, least, most, lightest = pointer(batch, np.int64), np.uint64(_SIZE), 0, 1
    for i in range((2 + models) * BATCH):
        size = bits[i] & _SIZE
        below = np.uint64(size - 1)  # a zero wraps round, and so is never the least
        least, most = below if below < least else least, size if size > most else most
    for i in range(BATCH, 2 * BATCH):
        lightest = bits[i] if bits[i] < lightest else lightest
    return bool(np.int64(least) >= _TINY) & (most < _LARGE) & (lightest > 0)


@kernel
def drop_unusable(
    n: int, places: Integers, low: int, high: int, batch: Floats, models: int, columns: int,
    counts: Integers, met: Integers,
) -> int:  # fmt: skip
    """Keep the usable rows whose places are from low up to high, and count their other rows."""
    y, w, first = batch, ahead(batch, BATCH), ahead(batch, 2 * BATCH)
    kept, others, infinite = stack(BATCH, np.int64), stack(BATCH, np.int64), 0
    for column in range(2 + models):
        bits, extreme = pointer(ahead(batch, column * BATCH), np.int64), 0
        for i in range(BATCH):  # a difference is negative where its test holds
            size = bits[i] & _SIZE
            extreme |= (_LARGE - 1 - size) & (size - _INFINITE) | (size - _TINY) & -size
        if extreme < 0:
            met[MET_EXTREME] |= ACTUAL if column == 0 else WEIGHTS if column == 1 else PREDICTIONS
    for model in range(models if models > 1 else 0):
        for i in range(BATCH):
            p = first[model * BATCH + i]
            y[i] += 0.0 if p == p else np.nan
            infinite |= abs(p) == np.inf
    met[MET_INFINITE_PREDICTION] |= infinite

    for i in range(BATCH):  # 1 for a row to keep and 2 for one to count
        kept[i] = ((places[i] >= low) & (places[i] < high)) << (not is_usable(y[i], first[i], w[i]))
    usable = unusable = 0
    for i in range(n):
        state = kept[i]
        kept[usable] = others[unusable] = i
        usable += state & 1
        unusable += state >> 1
    for j in range(unusable):
        i = others[j]
        counts[places[i] + DROPPED_AT] += 1
        if y[i] == y[i]:
            counts[places[i] + DROPPED_AT] |= row_faults(y[i], first[i], w[i]) << FAULTS_SHIFT
    for j in range(usable):
        i = kept[j]
        places[j], y[j], w[j], first[j] = places[i], y[i], w[i], first[i]
    for column in range(3, columns):
        values = ahead(batch, column * BATCH)
        for j in range(usable):
            values[j] = values[kept[j]]
    return usable
