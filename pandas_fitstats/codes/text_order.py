"""Ranking many texts by sorting their bytes as integers, seven at a time.

The bytes of UTF-8 and of Latin-1 order as their characters do, so this is the order of pandas and
of Arrow, which take far longer to compare the texts in pairs.
"""

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers, strings
from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.codes.strings import Strings
from pandas_fitstats.loops.door import Kernels

_FROM_TEXTS = 2000
_PER_ROUND = 7  # bytes, which a tail holds under their count
_LONGEST = 128  # bytes; a longer text would take too many rounds


def ranked(kernels: Kernels, values: Array) -> tuple[np.ndarray, Array] | None:
    """Act as ``pd.factorize(sort=True)``. Give None for anything but many short texts."""
    if len(values) < _FROM_TEXTS or (located := _located(kernels, values)) is None:
        return None
    texts, is_missing = located
    present = np.flatnonzero(~is_missing)
    starts, stops = texts.starts[present], texts.stops[present]
    if not len(present) or (longest := int((stops - starts).max())) > _LONGEST:
        return None

    order = np.arange(len(present))
    is_first = order == 0  # of the texts that are equal so far
    heads, tails = np.empty((2, len(present)), np.uint64)
    for _ in range(0, longest, _PER_ROUND):
        ends = np.minimum(starts + _PER_ROUND, stops)
        texts._replace(starts=starts, stops=ends).pack(kernels, False, heads, tails)
        order = _refined(order, is_first, tails.byteswap())
        starts = ends

    rows = present[order]
    codes = np.full(len(values), -1)
    codes[rows] = np.cumsum(is_first) - 1
    return codes, values.take(rows[is_first])


def _located(kernels: Kernels, values: Array) -> tuple[Strings, np.ndarray] | None:
    """Find the bytes and the missing values, if the values order as their bytes do."""
    if (chunked := buffers.arrow_strings(values)) is not None:
        return strings.in_arrow(chunked.combine_chunks()), np.asarray(pd.isna(values))
    if not (buffers.has_objects(values) and strings.knows_python_strings()):
        return None
    objects = np.asarray(values)
    texts, is_other = strings.in_python(kernels, objects)
    if texts.has_wide_characters() or not pd.isna(objects[is_other]).all():
        return None
    return texts, is_other


def _refined(order: np.ndarray, is_first: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Sort each run of texts that are equal so far by a further key, and mark the new runs."""
    keys = keys.take(order)
    if not (~is_first[1:] & (keys[1:] != keys[:-1])).any():
        return order
    by_key = keys.argsort()
    if is_first[1:].any():
        runs = np.cumsum(is_first).take(by_key)
        by_key = by_key.take((runs * len(order) + np.arange(len(order))).argsort())
    keys = keys.take(by_key)
    is_first[1:] |= keys[1:] != keys[:-1]
    return order.take(by_key)
