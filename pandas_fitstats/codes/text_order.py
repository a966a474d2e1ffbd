"""Ranking many texts by sorting their bytes as integers, eight at a time.

The bytes of UTF-8 order as their characters do, so this is the order of pandas and of Arrow, which
take five times as long to compare the texts in pairs.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers, strings
from pandas_fitstats.codes.buffers import Array

_FROM_TEXTS = 2000
_WORD = 8  # bytes
_LONGEST = 128  # bytes; a longer text would take too many rounds
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(_WORD + 1)], np.uint64)


class _Texts(NamedTuple):
    memory: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


def ranked(values: Array) -> tuple[np.ndarray, Array] | None:
    """Act as ``pd.factorize(sort=True)``. Give None for anything but many short texts."""
    if len(values) < _FROM_TEXTS:
        return None
    if (chunked := buffers.arrow_strings(values)) is not None:
        present = np.flatnonzero(~pd.isna(values))
        arrow = strings.in_arrow(chunked.combine_chunks())
        texts = _Texts(arrow.memory, arrow.starts[present], (arrow.stops - arrow.starts)[present])
    elif buffers.has_objects(values):
        present = np.flatnonzero(~pd.isna(values))
        objects = np.asarray(values)[present].tolist()
        if set(map(type, objects)) != {str}:
            return None
        texts = _encoded(objects)
    else:
        return None
    if not len(present) or texts.lengths.max() > _LONGEST:
        return None

    order, is_first = _sorted(texts)
    rows = present[order]
    codes = np.full(len(values), -1)
    codes[rows] = np.cumsum(is_first) - 1
    return codes, values.take(rows[is_first])


def _encoded(objects: list[str]) -> _Texts:
    joined = "".join(objects)
    sized = objects if joined.isascii() else [_utf8(text) for text in objects]
    lengths = np.fromiter(map(len, sized), np.int64, len(objects))
    return _Texts(np.frombuffer(_utf8(joined), np.uint8), np.cumsum(lengths) - lengths, lengths)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _sorted(texts: _Texts) -> tuple[np.ndarray, np.ndarray]:
    """Give the order of the texts, and mark each that differs from the one before it."""
    padded = np.pad(texts.memory, (0, _LONGEST + _WORD))
    word_at = np.ndarray(len(padded) - _WORD, ">u8", padded, strides=(1,))
    order = np.arange(len(texts.starts))
    is_first = order == 0
    for offset in range(0, int(texts.lengths.max()), _WORD):
        words = word_at[texts.starts + offset].astype(np.uint64)
        words &= _FIRST_BYTES.take(texts.lengths - offset, mode="clip")
        order = _refined(order, is_first, words)
    return _refined(order, is_first, texts.lengths), is_first  # a text may end in zero bytes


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
