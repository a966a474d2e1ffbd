"""Moving rows next to the others of their group. Both stop, and give False, at a stray code."""

import numpy as np

from pandas_fitstats.engine.native.kernels.batch import read_places
from pandas_fitstats.engine.native.kernels.compiling import Integers, Words, kernel
from pandas_fitstats.engine.native.kernels.constants import BATCH
from pandas_fitstats.engine.native.kernels.intrinsics import ahead, prefetch, stack


@kernel
def count_codes(length: int, source: Integers, size: int, counts: Integers) -> int:
    codes = stack(BATCH, np.int64)
    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(source, 0, start, rows, size, 1, codes):
            return False
        for row in range(rows):
            counts[codes[row]] += 1
    return True


@kernel
def scatter(
    length: int, source: Integers, size: int, places: Integers, values: Words, out: Words, room: int
) -> int:
    """Put each value at the next place of its code, unless that is past the ``room`` of ``out``."""
    codes = stack(BATCH, np.int64)
    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(source, 0, start, rows, size, 1, codes):
            return False
        for row in range(rows):
            place = places[codes[row]]
            if np.uint64(place) >= np.uint64(room):
                return False
            places[codes[row]] = place + 1
            out[place] = values[start + row]
            prefetch(ahead(out, place + 8))
    return True
