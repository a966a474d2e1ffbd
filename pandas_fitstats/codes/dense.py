"""Integer keys that lie close together, coded by their distance from the smallest."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.support.threads import scan

_SAMPLE = 2048


def dense(array: Array) -> tuple[Codes, Callable[[np.ndarray], Array], int] | None:
    """Give the parts of an Encoding, or None for keys that are no integers or lie far apart."""
    rows, in_numpy = len(array), isinstance(array, np.ndarray)
    if array.dtype.kind not in "biu" or not rows or not (read := buffers.numbers(array)):
        return None
    sample = array[:: rows // _SAMPLE | 1] if in_numpy else read(slice(0, _SAMPLE))[0]
    low, high = _extremes(sample)
    widest = max(4 * rows, 1 << 16)
    if high - low < widest and len(sample) < rows:
        extremes = _extremes_from_zero if _is_near_zero(low, high) else _extremes
        lows, highs = zip(*scan(lambda part: extremes(read(part)[0]), rows, 1 << 18), strict=True)
        low, high = min(lows), max(highs)
    if high - low >= widest:
        return None
    low = 0 if _is_near_zero(low, high) else low  # then the values are their own codes
    size, own = high - low + 1, sample.dtype
    missing = -1 if in_numpy else size
    wide = np.uint64 if own.kind == "u" else np.int64

    def codes(part: slice) -> np.ndarray:
        values, mask = read(part)
        if low or values.dtype not in (np.int64, np.int32):
            values = np.subtract(values, wide(low), dtype=wide).view(np.int64)
        return values if mask is None or not mask.any() else np.where(mask, missing, values)

    def labels(codes: np.ndarray) -> Array:
        values = (codes.astype(wide) + wide(low)).astype(own, copy=False)
        if in_numpy:
            return values
        index = np.where(codes == missing, -1, np.arange(len(codes)))
        return buffers.take(pd.array(values, dtype=array.dtype), index)

    return Codes(rows, size + (not in_numpy), codes), labels, missing


def _is_near_zero(low: int, high: int) -> bool:
    return 0 <= low <= high // 8 + 1


def _extremes(values: np.ndarray) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _extremes_from_zero(values: np.ndarray) -> tuple[int, int]:
    """Read as unsigned, a negative value is the largest, so one pass shows that there is none."""
    high = int(values.view(values.dtype.str.replace("i", "u")).max())
    return (0, high) if high < 2 ** (8 * values.itemsize - 1) else _extremes(values)
