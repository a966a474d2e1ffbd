"""Asking for memory before it is needed.

A processor drops or stalls at many requests at once, so they are spread among the other work.
"""

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import BATCH
from pandas_fitstats.loops.kernels.intrinsics import ahead, prefetch

_LINE = 64  # bytes of the cache
_QUARTER = 8 * BATCH // 4  # bytes of a column


@inlined
def fetch_quarter(address: int, quarter: int) -> None:
    """Fetch a quarter of a batch of the column that starts at this address."""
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
