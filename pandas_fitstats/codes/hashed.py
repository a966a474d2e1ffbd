"""Distinct values by Numba's hash table, read straight from an array's memory."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers, hashing, strings
from pandas_fitstats.codes.by_pandas import unify
from pandas_fitstats.codes.hashing import CollisionError, Numbering
from pandas_fitstats.codes.strings import Strings
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count

# Some consecutive rows: their count, their keys (words or Strings) and a mask of missing ones.
_Piece: TypeAlias = tuple[int, Any, "np.ndarray | None"]
_Keys: TypeAlias = Callable[[slice], Iterator[_Piece]]

_SAMPLE = 1 << 13


def number_all(array: Any) -> tuple[np.ndarray, Any] | None:
    """Act as ``pd.factorize(array, sort=True)``, or give None if that is left to pandas."""
    if keys := _keys(array):
        for whole in (False, True):  # the ends of long strings tell most of them apart
            with suppress(CollisionError):
                return _number_all(array, keys, whole)
    return None


def _number_all(array: Any, keys: _Keys, whole: bool) -> tuple[np.ndarray, Any]:
    codes = np.empty(len(array), np.int32)
    tasks = shares(len(array), min(thread_count(), len(array)))
    firsts = in_threads(lambda rows: _feed(Numbering(whole), keys, rows, codes[rows]), tasks)
    finals, uniques = _final_codes(array, firsts)
    in_threads(lambda i: hashing.renumber(codes[tasks[i]], finals[i]), range(len(tasks)))
    return codes, uniques


def _final_codes(array: Any, firsts: list[np.ndarray]) -> tuple[list[np.ndarray], Any]:
    """From each numbering's first rows, give the code of each of its numbers, and the values."""
    finals, uniques = unify(buffers.take_ascending(array, np.concatenate(firsts)), firsts)
    return [np.insert(final, 0, -1) for final in finals], uniques  # the number 0 is a gap


def _feed(numbering: Numbering, keys: _Keys, rows: slice, out: np.ndarray) -> np.ndarray:
    """Write the numbers of these rows to ``out``, and give the rows that brought a new key."""
    found, at = [np.zeros(0, np.int64)], 0
    for block in blocks(rows.stop, hashing.BLOCK, rows.start):
        for length, piece, missing in keys(block):
            found.append(rows.start + at + numbering.add(piece, missing, out[at : at + length]))
            at += length
    return np.concatenate(found)


def _keys(array: Any) -> _Keys | None:
    """Find bytes that are equal only where the values are, if the array has such."""
    if (chunked := buffers.arrow_strings(array)) is not None:
        return lambda rows: map(_arrow_strings, filter(len, chunked[rows].chunks))
    if read := buffers.words(array):
        return partial(_words, read)
    if buffers.has_objects(array) and strings.knows_objects():
        return partial(_python_strings, np.asarray(array))
    return None


def _words(read: Column, rows: slice) -> Iterator[_Piece]:
    values, missing = read(rows)
    yield len(values), values.astype(np.uint64, copy=False), missing


def _python_strings(objects: np.ndarray, rows: slice) -> Iterator[_Piece]:
    block = np.ascontiguousarray(objects[rows])
    found, others = strings.of_objects(np.frombuffer(block, np.intp))
    if not pd.isna(block[others]).all():
        raise CollisionError
    yield len(block), found, others


def _arrow_strings(chunk: Any) -> _Piece:
    _, offsets, data = chunk.buffers()
    dtype = np.int64 if str(chunk.type).startswith("large") else np.int32
    own = np.frombuffer(offsets, dtype, chunk.offset + len(chunk) + 1)[chunk.offset :]
    address = 0 if data is None else data.address
    return len(chunk), Strings(own[:-1], own[1:], address), buffers.arrow_nulls(chunk)
