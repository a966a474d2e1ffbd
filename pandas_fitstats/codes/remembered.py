"""The codes of Arrow text, kept for as long as their column lives.

A notebook groups by the same names call after call, and hashing them is half of each. Arrow data
cannot change: pandas gives an edited column a new array.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.buffers import Array

Hashed: TypeAlias = tuple[Callable[[slice], np.ndarray], Array]  # a reader of codes, and the values

_ROWS_PER_VALUE = 16  # with fewer, the values would come near to a copy of the column


class _Entry(NamedTuple):
    text: weakref.ref[Any]  # whose callback removes the entry
    hashed: Hashed


_entries: dict[int, _Entry] = {}  # by the id of an Arrow array, which cannot be hashed


def recall(array: Array) -> Hashed | None:
    text = buffers.arrow_strings(array)
    if text is None or (entry := _entries.get(id(text))) is None:
        return None
    _, values = entry.hashed
    return entry.hashed if entry.text() is text and values.dtype == array.dtype else None


def remember(array: Array, hashed: Hashed) -> None:
    text, (_, values) = buffers.arrow_strings(array), hashed
    if text is not None and len(values) * _ROWS_PER_VALUE <= len(array):
        key, remove = id(text), _entries.pop
        _entries[key] = _Entry(weakref.ref(text, lambda _: remove(key, None)), hashed)


def forget() -> None:
    _entries.clear()
