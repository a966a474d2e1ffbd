"""Codes by the compiled hash table, which reads keys straight from an array's memory.

Threads only gather the rows whose bytes are equal. One row of each lot then goes to ``unify``,
which alone decides which values are equal, missing or first in order.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers, strings
from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.codes.by_pandas import unify
from pandas_fitstats.codes.numbering import BLOCK, CollisionError, Numbering
from pandas_fitstats.codes.remembered import Hashed, recall, remember
from pandas_fitstats.codes.strings import Strings
from pandas_fitstats.loops import door
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count


class _Piece(NamedTuple):
    """The keys of some consecutive rows."""

    length: int
    keys: np.ndarray | Strings
    missing: np.ndarray | None


class _Share(NamedTuple):
    """The rows that one thread has numbered."""

    rows: slice
    numbers: np.ndarray  # of each of its rows, in 16 bits while those suffice
    first_rows: np.ndarray  # of each number


_Keys: TypeAlias = Callable[[slice], Iterator[_Piece]]


def hashed(array: Array) -> Hashed | None:
    """Give a reader of codes and the sorted values, or None if that is left to pandas.

    A missing key has the code after the last value's.
    """
    kernels = kernels_for(len(array)) if 0 < len(array) < 2**31 else None
    if kernels and (keys := _keys(kernels, array)):
        if known := recall(array):
            return known
        for whole in (False, True):  # the ends of long strings tell most of them apart
            with suppress(CollisionError):
                numbered = _hashed(kernels, array, keys, whole)
                remember(array, numbered)
                return numbered
    return None


def _hashed(kernels: door.Kernels, array: Array, keys: _Keys, whole: bool) -> Hashed:
    def number(rows: slice) -> _Share:
        return _number(Numbering(kernels, whole), keys, rows)

    numbered = in_threads(number, shares(len(array), min(thread_count(), len(array))))
    first_rows = [share.first_rows for share in numbered]
    one_of_each = buffers.take_ascending(array, np.concatenate(first_rows))
    codes_by_share, values = unify(one_of_each, first_rows, kernels)
    tables = [np.append(-1, codes).astype(np.int32) for codes in codes_by_share]  # 0 is a gap
    for table in tables:
        table[table < 0] = len(values)

    def read(rows: slice) -> np.ndarray:
        codes = np.empty(rows.stop - rows.start, np.int32)
        for share, table in zip(numbered, tables, strict=True):
            start, stop = max(rows.start, share.rows.start), min(rows.stop, share.rows.stop)
            if start < stop:
                numbers = share.numbers[start - share.rows.start : stop - share.rows.start]
                _look_up(kernels, numbers, table, codes[start - rows.start :])
        return codes

    return read, values


def _look_up(
    kernels: door.Kernels, numbers: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    rows = len(numbers)
    door.indices(numbers, rows, below=len(table))
    kernels.run(
        "look_up",
        rows,
        door.reads(numbers.view(np.uint16), rows),
        numbers.dtype == np.uint32,
        door.reads(table.view(np.uint32), len(table)),
        door.writes(out.view(np.uint32), rows),
    )


def _number(numbering: Numbering, keys: _Keys, rows: slice) -> _Share:
    numbers: np.ndarray = np.empty(rows.stop - rows.start, np.uint16)
    scratch = np.empty(BLOCK, np.uint32)
    first_rows, done = [], 0
    for block in blocks(rows.stop, BLOCK, rows.start):
        for piece in keys(block):
            new_rows = numbering.add(piece.keys, piece.missing, scratch[: piece.length])
            first_rows.append(rows.start + done + new_rows)
            if numbering.count > np.iinfo(numbers.dtype).max:
                wider = np.empty(len(numbers), np.uint32)
                wider[:done] = numbers[:done]
                numbers = wider
            numbers[done : done + piece.length] = scratch[: piece.length]
            done += piece.length
    return _Share(rows, numbers, np.concatenate(first_rows))


def _keys(kernels: door.Kernels, array: Array) -> _Keys | None:
    """Find bytes that are equal only where the values are, if the array has such."""
    if (chunked := buffers.arrow_strings(array)) is not None:
        return partial(_arrow_strings, chunked)
    if read := buffers.words(array):
        return partial(_words, read)
    if buffers.has_objects(array) and strings.knows_python_strings():
        return partial(_python_strings, kernels, np.asarray(array))
    return None


def _words(read: Column, rows: slice) -> Iterator[_Piece]:
    values, missing = read(rows)
    yield _Piece(len(values), values, missing)


def _python_strings(kernels: door.Kernels, objects: np.ndarray, rows: slice) -> Iterator[_Piece]:
    block = objects[rows]
    characters, is_other = strings.in_python(kernels, block)
    if not is_other.any():
        yield _Piece(len(block), characters, None)
    elif pd.isna(block[is_other]).all():
        yield _Piece(len(block), characters, is_other)
    else:
        raise CollisionError


def _arrow_strings(chunked: Any, rows: slice) -> Iterator[_Piece]:
    for chunk in filter(len, chunked[rows].chunks):
        yield _Piece(len(chunk), strings.in_arrow(chunk), buffers.arrow_nulls(chunk))
