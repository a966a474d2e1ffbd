"""Integer keys that lie close together, coded by their distance from the smallest."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.support.threads import scan

_SAMPLE = 2048
_BLOCK = 1 << 18
_ALWAYS_CLOSE = 1 << 16  # a range that is small enough for any number of rows


def dense(array: Array) -> tuple[Codes, Callable[[np.ndarray], Array], int] | None:
    """Give the parts of an Encoding, or None for keys that are no integers or lie far apart."""
    if array.dtype.kind not in "biu" or not len(array):
        return None
    read = buffers.numbers(array)
    if read is None or (extremes := _close_extremes(array, read)) is None:
        return None
    low, high = extremes
    if _is_near_zero(low, high):
        low = 0  # then the values are their own codes
    in_numpy, count = isinstance(array, np.ndarray), high - low + 1
    missing, size = (-1, count) if in_numpy else (count, count + 1)
    dtype = read(slice(0, 1))[0].dtype
    widest_type = np.uint64 if dtype.kind == "u" else np.int64

    def codes(rows: slice) -> np.ndarray:
        values, mask = read(rows)
        if low or values.dtype not in (np.int64, np.int32):
            values = np.subtract(values, widest_type(low), dtype=widest_type).view(np.int64)
        return values if mask is None or not mask.any() else np.where(mask, missing, values)

    def labels(codes: np.ndarray) -> Array:
        values = (codes.astype(widest_type) + widest_type(low)).astype(dtype, copy=False)
        if in_numpy:
            return values
        index = np.where(codes == missing, -1, np.arange(len(codes)))
        return buffers.take(pd.array(values, dtype=array.dtype), index)

    return Codes(len(array), size, codes), labels, missing


def _close_extremes(array: Array, read: Column) -> tuple[int, int] | None:
    """Give the least and the greatest value, unless a sample or all rows show them far apart."""
    rows = len(array)
    widest = max(4 * rows, _ALWAYS_CLOSE)
    if isinstance(array, np.ndarray):
        odd_step = (rows // _SAMPLE) | 1  # so that keys which alternate are both seen
        sample = array[::odd_step]
    else:
        sample, _ = read(slice(0, _SAMPLE))
    low, high = _extremes(sample)
    if high - low < widest and len(sample) < rows:
        of_block = _extremes_from_zero if _is_near_zero(low, high) else _extremes
        lows, highs = zip(*scan(lambda part: of_block(read(part)[0]), rows, _BLOCK), strict=True)
        low, high = min(lows), max(highs)
    return (low, high) if high - low < widest else None


def _is_near_zero(low: int, high: int) -> bool:
    return 0 <= low <= high // 8 + 1


def _extremes(values: np.ndarray) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _extremes_from_zero(values: np.ndarray) -> tuple[int, int]:
    """Read as unsigned, a negative value is the largest, so one pass shows that there is none."""
    high = int(buffers.unsigned(values).max())
    sign_bit = 2 ** (8 * values.itemsize - 1)
    return (0, high) if high < sign_bit else _extremes(values)
