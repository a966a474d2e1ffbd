"""Distinct values and their order, by the hash tables of pandas and Arrow, and by sorting text.

The bytes of UTF-8 and of Latin-1 order as their characters do, so this is the order of pandas and
of Arrow, which take far longer to compare the texts in pairs.
"""

import math
from functools import cache

import numpy as np
import pandas as pd

from pandas_fitstats.engine.native.checked import Kernels
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.buffers import Array, Strings
from pandas_fitstats.support.threads import blocks, in_threads, thread_count

_ADDRESSES_FROM = 16_000
_THREADS_FROM = 800_000
_LONGEST_PART = 1 << 22
_OBJECTS_PART = 1 << 19  # pandas takes half the time over strings in parts like these
_BLOCK = 1 << 16
_FEW = 4096  # left to itself, pandas sizes its table for as many keys as rows

_FROM_TEXTS = 2000
_PER_ROUND = 7  # bytes, which a tail holds under their count
_LONGEST = 128  # bytes; a longer text would take too many rounds


def factorize(array: Array) -> tuple[np.ndarray, Array]:
    """Act as ``pd.factorize(sort=True)``, numbering parts of a long array on their own."""
    addresses = buffers.shared_addresses(array) if len(array) >= _ADDRESSES_FROM else None
    chunked = buffers.arrow_strings(array)
    threaded = len(array) >= (_THREADS_FROM if chunked is None else _THREADS_FROM // 8)
    if addresses is None and not threaded:
        return hashed(array, sort=True)

    def number(rows: slice) -> tuple[np.ndarray, Array]:
        if chunked is not None:
            encoded = chunked[rows].dictionary_encode("encode").combine_chunks()
            return encoded.indices.to_numpy(), array.dtype.__from_arrow__(encoded.dictionary)
        if addresses is None:
            return hashed(array[rows], sort=False, size_hint=_FEW)
        numbers, distinct = pd.factorize(addresses[rows], size_hint=_FEW)
        some_row = np.empty(len(distinct), np.intp)
        some_row[numbers] = np.arange(rows.start, rows.stop)
        return numbers, array.take(some_row)

    threads = thread_count() if threaded else 1
    longest = _OBJECTS_PART if addresses is None and buffers.has_objects(array) else _LONGEST_PART
    parts = blocks(len(array), min(math.ceil(len(array) / threads), longest))
    numbers_by_part, values_by_part = zip(*in_threads(number, parts), strict=True)
    concat = np.concatenate if isinstance(array, np.ndarray) else array._concat_same_type
    ranks, uniques = rank(concat(values_by_part), None)
    codes_by_part = np.split(ranks, np.cumsum([len(values) for values in values_by_part])[:-1])
    codes = np.empty(len(array), ranks.dtype)

    def renumber(part: int) -> None:
        code_of = np.insert(codes_by_part[part], len(codes_by_part[part]), -1)  # so that -1 stays
        numbers, out = numbers_by_part[part], codes[parts[part]]
        for rows in blocks(len(out), _BLOCK):
            code_of.take(numbers[rows], out=out[rows], mode="wrap")

    in_threads(renumber, range(len(parts)))
    return codes, uniques


def hashed(array: Array, sort: bool, size_hint: int | None = None) -> tuple[np.ndarray, Array]:
    """Act as ``pd.factorize``, which before pandas 3.1 merges strings that C cannot hold."""
    if not (buffers.has_objects(array) and _merges_text() and _has_odd_text(np.asarray(array))):
        return pd.factorize(array, sort=sort, size_hint=size_hint)
    # Beside anything that is no string, strings are compared as Python compares them.
    codes, uniques = pd.factorize(np.append(np.asarray(array), np.array([None])), sort=sort)
    return codes[:-1], uniques if isinstance(array, np.ndarray) else pd.array(uniques, array.dtype)


@cache
def _merges_text() -> bool:
    texts = np.array(["a\0b", "a\0c", "\udc80", "\udc81"], object)
    return len(pd.factorize(texts)[1]) < len(texts)


def _has_odd_text(objects: np.ndarray) -> bool:
    """Look for a NUL, or the stand-in for a byte that could not be decoded."""
    try:
        parts = ("".join(objects[rows].tolist()) for rows in blocks(len(objects), 4096))
        return any(b"\0" in part.encode() for part in parts)
    except UnicodeEncodeError:
        return True
    except TypeError:  # not all of them are strings
        return False


def rank(values: Array, kernels: Kernels | None) -> tuple[np.ndarray, Array]:
    """Factorize values that are mostly distinct. They are then faster to sort than to hash."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        uniques, codes = np.unique(values, return_inverse=True)
    elif kernels and (by_bytes := ranked_texts(kernels, values)):
        codes, uniques = by_bytes
    else:
        codes, uniques = hashed(values, sort=True)
    return codes.astype(np.int32 if len(uniques) < 2**31 else np.int64), uniques


def ranked_texts(kernels: Kernels, values: Array) -> tuple[np.ndarray, Array] | None:
    """Act as ``pd.factorize(sort=True)``. Give None for anything but many short texts."""
    if len(values) < _FROM_TEXTS or (located := _located(kernels, values)) is None:
        return None
    texts, is_missing = located
    order = np.flatnonzero(~is_missing)
    if not len(order) or (longest := int((texts.stops - texts.starts).max())) > _LONGEST:
        return None

    is_first = order == order[0]  # in each run of texts that are equal so far
    tied: np.ndarray | slice = slice(None)  # the places of those that equal a neighbour so far
    for offset in range(0, longest, _PER_ROUND):
        rows = order[tied]
        starts, stops = texts.starts.take(rows), texts.stops.take(rows)
        np.minimum(starts + offset, stops, out=starts)
        np.minimum(starts + _PER_ROUND, stops, out=stops)
        heads, tails = np.empty((2, len(rows)), np.uint64)
        texts._replace(starts=starts, stops=stops).pack(kernels, False, heads, tails)
        by_key, is_first[tied] = _refined(is_first[tied], tails.byteswap(inplace=True))
        order[tied] = rows[by_key]
        tied = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))

    codes = np.full(len(values), -1, np.int32)
    codes[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return codes, buffers.take(values, order[is_first])


def _located(kernels: Kernels, values: Array) -> tuple[Strings, np.ndarray] | None:
    """Find the bytes and the missing values, if the values order as their bytes do."""
    if (chunked := buffers.arrow_strings(values)) is not None:
        return buffers.in_arrow(chunked.combine_chunks()), np.asarray(pd.isna(values))
    if not (buffers.has_objects(values) and buffers.knows_python_strings()):
        return None
    objects = np.asarray(values)
    texts, is_other = buffers.in_python(kernels, objects)
    if texts.has_wide_characters() or not pd.isna(objects[is_other]).all():
        return None
    return texts, is_other


def _refined(is_first: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
    """Sort each run of texts that are equal so far by a further key, and mark the new runs."""
    by_key: np.ndarray | slice = slice(None)
    if (~is_first[1:] & (keys[1:] < keys[:-1])).any():
        by_key = keys.argsort()
        if is_first[1:].any():  # back into their runs, by sort, which is faster than argsort
            ranks = np.sort(np.cumsum(is_first).take(by_key) << 32 | np.arange(len(keys)))
            by_key = by_key.take(ranks & (2**32 - 1))
    keys = keys[by_key]
    is_first[1:] |= keys[1:] != keys[:-1]
    return by_key, is_first
