"""Reading the columns that ``door.columns`` passes. ``source`` counts those from 0."""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, kernel
from pandas_fitstats.loops.kernels.constants import ABSENT, FLOAT32, FLOAT64, INT32, INT64
from pandas_fitstats.loops.kernels.intrinsics import pointer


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
