"""One key's values as integer codes, in sorted order with the missing value last."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Codes, Column
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.buffers import Array, take
from pandas_fitstats.keys.factorize import factorize, rank
from pandas_fitstats.keys.hashing import Hashed, hashed, recall, remember
from pandas_fitstats.support.threads import scan

__all__ = ["Encoding", "encode", "numbered", "take", "with_gaps", "with_missing"]

_SAMPLE = 2048
_BLOCK = 1 << 18
_ALWAYS_CLOSE = 1 << 16  # a range that is small enough for any number of rows

_FROM_ROWS = 1 << 16
_GLANCE = 512
# The mean length from which runs pay: of numbers, of text, and of keys that never come back.
_RUN, _TEXT_RUN, _SORTED_RUN = 16, 128, 5


class Encoding(NamedTuple):
    codes: Codes
    labels: Callable[[np.ndarray], Array]  # from codes back to an array of the key's own dtype
    missing: int = -1  # the code of a missing value, if there can be one


def encode(array: Array) -> Encoding:
    """Use category codes and dense integers as they are, and number any other values."""
    if isinstance(array, pd.Categorical):
        labels = partial(pd.Categorical.from_codes, dtype=array.dtype, validate=False)  # type: ignore[arg-type]
        return _stored(array.codes, len(array.categories), labels)
    if parts := dense(array):
        return Encoding(*parts)
    return numbered(array)


def numbered(array: Array) -> Encoding:
    """Give each distinct value its position among them."""
    if (decoded := buffers.without_dictionary(array)) is not array:  # Arrow sorts no dictionary
        plain = numbered(decoded)
        return plain._replace(labels=lambda codes: plain.labels(codes).astype(array.dtype))
    if not (found := recall(array) or _by_runs(array) or hashed(array)):
        codes, values = factorize(array)
        return _stored(codes, len(values), partial(take, values))
    remember(array, found)
    read, values = found
    return with_missing(len(array), read, len(values), partial(take, values))


def with_gaps(values: Array, present: np.ndarray) -> Array:
    """Put the values at the marked positions, in order, and a missing value at the others."""
    return take(values, np.where(present, np.cumsum(present) - 1, -1))


def with_missing(
    rows: int,
    read: Callable[[slice], np.ndarray],
    count: int,
    labels: Callable[[np.ndarray], Array],
) -> Encoding:
    """Encode ``count`` values and then the missing one, which ``labels`` knows as -1."""

    def labels_or_missing(codes: np.ndarray) -> Array:
        return labels(np.where(codes == count, -1, codes))

    return Encoding(Codes(rows, count + 1, read), labels_or_missing, count)


def _stored(codes: np.ndarray, count: int, labels: Callable[[np.ndarray], Array]) -> Encoding:
    """Move the code -1 to the end: read as unsigned, it is the largest."""

    def read(rows: slice) -> np.ndarray:
        block = codes[rows]
        if block.min(initial=0) == 0:
            return block
        return np.minimum(buffers.unsigned(block), count).view(codes.dtype)

    return with_missing(len(codes), read, count, labels)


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


def _by_runs(array: Array) -> Hashed | None:
    """Number one row of each run of equal keys, if those are long, as in a frame sorted by them."""
    if len(array) < _FROM_ROWS or not (changes := buffers.changes(array)):
        return None

    def starts_in(rows: slice) -> np.ndarray:
        before = max(rows.start - 1, 0)
        return np.flatnonzero(changes(slice(before, rows.stop))) + (before + 1)

    quarter = len(array) // 4 + 1
    glances = (slice(start, start + _GLANCE) for start in range(0, len(array), quarter))
    run = _GLANCE / max(*(len(starts_in(rows)) for rows in glances), 1)
    is_long = run >= (_RUN if buffers.arrow_strings(array) is None else _TEXT_RUN)
    if not (is_long or (run >= _SORTED_RUN and _has_one_run_each(array))):
        return None
    starts = np.concatenate([[0], *scan(starts_in, len(array), _BLOCK)])
    codes, values = rank(buffers.take_ascending(array, starts), kernels_for(len(array)))
    codes[codes < 0] = len(values)

    def read(rows: slice) -> np.ndarray:
        first_run = starts.searchsorted(rows.start, "right") - 1
        stop_run = max(starts.searchsorted(rows.stop), first_run + 1)
        bounds = np.concatenate([[rows.start], starts[first_run + 1 : stop_run], [rows.stop]])
        return codes[first_run:stop_run].repeat(np.diff(bounds))

    return read, values


def _has_one_run_each(array: Array) -> bool:
    """Say if no key comes back after another, in a sample whose spacing follows no cycle."""
    rows = np.linspace(0, 1, _SAMPLE, endpoint=False) ** 2 * len(array)
    sample = buffers.take_ascending(array, rows.astype(np.int64))
    codes, _ = pd.factorize(sample, use_na_sentinel=False)
    return bool((codes[1:] >= codes[:-1]).all())
