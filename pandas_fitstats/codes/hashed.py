"""Codes by the compiled hash table, which reads keys straight from an array's memory.

Threads only gather the rows whose bytes are equal. pandas (for integers, NumPy) then sees one row
of each lot, and alone decides which values are equal, missing or first in order.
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
    """What one thread found."""

    numbers: np.ndarray  # of each of its rows, in 16 bits while those suffice
    first_rows: np.ndarray  # of each number


_Keys: TypeAlias = Callable[[slice], Iterator[_Piece]]


def hashed(array: Array) -> tuple[Callable[[slice], np.ndarray], Array] | None:
    """Give a reader of codes and the sorted values, or None if that is left to pandas.

    A missing key has the code after the last value's.
    """
    kernels = kernels_for(len(array)) if 0 < len(array) < 2**31 else None
    if kernels and (keys := _keys(kernels, array)):
        for whole in (False, True):  # the ends of long strings tell most of them apart
            with suppress(CollisionError):
                return _hashed(kernels, array, keys, whole)
    return None


def _hashed(
    kernels: door.Kernels, array: Array, keys: _Keys, whole: bool
) -> tuple[Callable[[slice], np.ndarray], Array]:
    tasks = shares(len(array), min(thread_count(), len(array)))
    found = in_threads(lambda rows: _number(Numbering(kernels, whole), keys, rows), tasks)
    firsts = [share.first_rows for share in found]
    finals, values = unify(buffers.take_ascending(array, np.concatenate(firsts)), firsts)
    tables = [np.append(-1, final).astype(np.int32) for final in finals]  # the number 0 is a gap
    for table in tables:
        table[table < 0] = len(values)

    def read(rows: slice) -> np.ndarray:
        codes = np.empty(rows.stop - rows.start, np.int32)
        for task, share, table in zip(tasks, found, tables, strict=True):
            start, stop = max(rows.start, task.start), min(rows.stop, task.stop)
            if start < stop:
                numbers, out = share.numbers[start - task.start :], codes[start - rows.start :]
                _look_up(kernels, numbers[: stop - start], table, out)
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


def _number(known: Numbering, keys: _Keys, rows: slice) -> _Share:
    numbers: np.ndarray = np.empty(rows.stop - rows.start, np.uint16)
    scratch, first_rows, done = np.empty(BLOCK, np.uint32), [], 0
    for block in blocks(rows.stop, BLOCK, rows.start):
        for piece in keys(block):
            new = known.add(piece.keys, piece.missing, scratch[: piece.length])
            first_rows.append(rows.start + done + new)
            if known.count > np.iinfo(numbers.dtype).max:
                numbers, so_far = np.empty(len(numbers), np.uint32), numbers[:done]
                numbers[:done] = so_far
            numbers[done : done + piece.length] = scratch[: piece.length]
            done += piece.length
    return _Share(numbers, np.concatenate(first_rows))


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
    if not pd.isna(block[is_other]).all():
        raise CollisionError
    yield _Piece(len(block), characters, is_other)


def _arrow_strings(chunked: Any, rows: slice) -> Iterator[_Piece]:
    for chunk in filter(len, chunked[rows].chunks):
        yield _Piece(len(chunk), strings.in_arrow(chunk), buffers.arrow_nulls(chunk))
