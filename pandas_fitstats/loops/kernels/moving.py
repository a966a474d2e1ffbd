"""Moving rows next to the others of their group."""

from numpy import uint64

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, Numbers, kernel
from pandas_fitstats.loops.kernels.intrinsics import ahead, prefetch


@kernel
def count_codes(rows: int, codes: Numbers, counts: Integers) -> int:
    for i in range(rows):
        counts[codes[i]] += 1
    return 0


@kernel
def scatter(
    rows: int, codes: Numbers, places: Integers, values: Floats, out: Floats, size: int
) -> int:
    """Put each value at the next place of its code. Give False, and stop, at one past ``size``."""
    for i in range(rows):
        place = places[codes[i]]
        if uint64(place) >= uint64(size):
            return False
        places[codes[i]] = place + 1
        out[place] = values[i]
        prefetch(ahead(out, place + 8))
    return True
