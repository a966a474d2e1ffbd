"""Distinct values by the hash tables of pandas and Arrow, on threads where they free the GIL."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers, text_order
from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.loops.door import Kernels
from pandas_fitstats.support.threads import blocks, in_threads, thread_count

_ADDRESSES_FROM = 16_000
_THREADS_FROM = 800_000
_LONGEST_PART = 1 << 22
_OBJECTS_PART = 1 << 19  # pandas takes half the time over strings in parts like these
_BLOCK = 1 << 16
_FEW = 4096  # left to itself, pandas sizes its table for as many keys as rows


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
    codes_by_part, uniques = unify(concat(values_by_part), values_by_part)
    codes = np.empty(len(array), codes_by_part[0].dtype)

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


def unify(
    joined: Array, parts: Sequence[Array], kernels: Kernels | None = None
) -> tuple[list[np.ndarray], Array]:
    """Give the final codes of each part's distinct values, which ``joined`` holds end to end."""
    codes, uniques = rank(joined, kernels)
    return np.split(codes, np.cumsum([len(part) for part in parts])[:-1]), uniques


def rank(values: Array, kernels: Kernels | None) -> tuple[np.ndarray, Array]:
    """Factorize values that are mostly distinct. They are then faster to sort than to hash."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        uniques, codes = np.unique(values, return_inverse=True)
    elif kernels and (by_bytes := text_order.ranked(kernels, values)):
        codes, uniques = by_bytes
    else:
        codes, uniques = hashed(values, sort=True)
    return codes.astype(np.int32 if len(uniques) < 2**31 else np.int64), uniques
