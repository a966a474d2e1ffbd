"""One key's values as integer codes, in sorted order with the missing value last."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.by_pandas import rank
from pandas_fitstats.codes.distinct import distinct
from pandas_fitstats.codes.runs import run_starts, spread
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.support.threads import scan

_SAMPLE = 2048


class Encoding(NamedTuple):
    codes: Codes
    labels: Callable[[np.ndarray], Any]  # from codes back to an array of the key's own dtype
    missing: int = -1  # the code of a missing value, if there can be one


def encode(array: Any) -> Encoding:
    """Use category codes and dense integers as they are, and number any other values."""
    if isinstance(array, pd.Categorical):
        labels = partial(pd.Categorical.from_codes, dtype=array.dtype, validate=False)  # type: ignore[arg-type]
        return _stored(array.codes, len(array.categories), labels)
    read = buffers.numbers(array) if array.dtype.kind in "biu" and len(array) else None
    if read and (dense := _dense_integers(array, read)):
        return dense
    if (starts := run_starts(array)) is not None:
        codes, uniques = rank(buffers.take_ascending(array, starts))
        each = spread(np.where(codes < 0, len(uniques), codes), starts)
        return with_missing(len(array), each, len(uniques), partial(take, uniques))
    codes, uniques = distinct(array)
    return _stored(codes, len(uniques), partial(take, uniques))


def take(array: Any, index: np.ndarray) -> Any:
    """Pick values by position, where -1 picks a missing value."""
    if (index < 0).any():
        return pd.api.extensions.take(array, index, allow_fill=True)
    return array.take(index)


def with_gaps(values: Any, present: np.ndarray) -> Any:
    """Put the values at the marked positions, in order, and a missing value at the others."""
    return take(values, np.where(present, np.cumsum(present) - 1, -1))


def with_missing(
    rows: int, read: Callable[[slice], np.ndarray], count: int, labels: Callable[[np.ndarray], Any]
) -> Encoding:
    """Encode ``count`` values and then the missing one, which ``labels`` knows as -1."""
    return Encoding(
        Codes(rows, count + 1, read), lambda c: labels(np.where(c == count, -1, c)), count
    )


def _stored(codes: np.ndarray, count: int, labels: Callable[[np.ndarray], Any]) -> Encoding:
    """Move the code -1 to the end: read as unsigned, it is the largest."""
    unsigned = codes.view(codes.dtype.str.replace("i", "u"))

    def read(rows: slice) -> np.ndarray:
        block = codes[rows]
        return (
            block
            if block.min(initial=0) == 0
            else np.minimum(unsigned[rows], count).view(codes.dtype)
        )

    return with_missing(len(codes), read, count, labels)


def _dense_integers(array: Any, read: Column) -> Encoding | None:
    """Code integers by their distance from the smallest, unless they lie far apart."""

    def extremes(values: np.ndarray) -> tuple[int, int]:
        return int(values.min()), int(values.max())

    rows, in_numpy = len(array), isinstance(array, np.ndarray)
    sample = array[:: rows // _SAMPLE | 1] if in_numpy else read(slice(0, _SAMPLE))[0]
    low, high = extremes(sample)
    widest = max(4 * rows, 1 << 16)
    if high - low < widest and len(sample) < rows:
        lows, highs = zip(*scan(lambda part: extremes(read(part)[0]), rows), strict=True)
        low, high = min(lows), max(highs)
    if high - low >= widest:
        return None
    low = 0 if 0 <= low <= high // 8 + 1 else low  # then the values are their own codes
    size, own = high - low + 1, sample.dtype
    missing, wide = -1 if in_numpy else size, np.uint64 if own.kind == "u" else np.int64

    def codes(part: slice) -> np.ndarray:
        values, mask = read(part)
        if low or values.dtype not in (np.int64, np.int32):
            values = np.subtract(values, wide(low), dtype=wide).view(np.int64)
        return values if mask is None or not mask.any() else np.where(mask, missing, values)

    def labels(codes: np.ndarray) -> Any:
        values = (codes.astype(wide) + wide(low)).astype(own, copy=False)
        if in_numpy:
            return values
        index = np.where(codes == missing, -1, np.arange(len(codes)))
        return take(pd.array(values, dtype=array.dtype), index)

    return Encoding(Codes(rows, size + (not in_numpy), codes), labels, missing)
