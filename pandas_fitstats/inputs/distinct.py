"""The sorted distinct values of an array, and each row's position among them.

For many rows, threads first gather the rows whose bytes are equal. pandas then sees one row of
each lot, so it alone decides which values are equal, missing or first in order.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import buffers
from pandas_fitstats.numeric.engine import blocks, in_threads, shares, thread_count, uses_numba

# Reads a slice of rows in pieces, each as its keys (words or Strings) and a mask of missing ones.
_Keys: TypeAlias = Callable[[slice], Iterator[tuple[int, Any, "np.ndarray | None"]]]

_OFFSETS = {
    "string": np.int32,
    "binary": np.int32,
    "large_string": np.int64,
    "large_binary": np.int64,
}
_SAMPLE = 4096
_THREADS_FROM = 100_000


def distinct(array: Any) -> tuple[np.ndarray, Any]:
    """Act as ``pd.factorize(array, sort=True)``."""
    chunked = buffers.arrow_of(array)
    if chunked is not None and hasattr(chunked.type, "index_type"):  # Arrow sorts no dictionary
        codes, uniques = distinct(type(array)(chunked.cast(chunked.type.value_type)))
        return codes, uniques.astype(array.dtype)
    if 0 < len(array) < 2**31 and uses_numba(len(array)) and (keys := _keys(array)):
        from pandas_fitstats.numeric.hashing import CollisionError

        # The ends of long strings tell most apart. If even whole hashes do not, pandas will.
        for whole in (False, True):
            with suppress(CollisionError):
                return _with_numba(array, keys, whole)
    if len(array) >= (4 * _SAMPLE if _has_objects(array) else _THREADS_FROM):
        return _with_pandas(array)
    return pd.factorize(array, sort=True)


def _with_numba(array: Any, keys: _Keys, whole: bool) -> tuple[np.ndarray, Any]:
    from pandas_fitstats.numeric import hashing

    codes = np.empty(len(array), np.int32)
    tasks = shares(len(array), min(thread_count(), len(array)))

    def first_rows(task: slice) -> np.ndarray:
        numbering, found = hashing.Numbering(whole), []
        for block in blocks(task.stop, hashing.BLOCK, task.start):
            at = block.start
            for length, piece, missing in keys(block):
                found.append(at + numbering.add(piece, missing, codes[at : at + length]))
                at += length
        return np.concatenate(found)

    firsts = in_threads(first_rows, tasks)
    by_task, uniques = _unified(_take_ascending(array, np.concatenate(firsts)), firsts)
    in_threads(lambda i: hashing.renumber(codes[tasks[i]], by_task[i]), range(len(tasks)))
    return codes, uniques


def _with_pandas(array: Any) -> tuple[np.ndarray, Any]:
    addresses = _addresses(array)
    chunked = buffers.arrow_of(array)
    holds_gil = addresses is None and _has_objects(array)
    threads = 1 if holds_gil or len(array) < _THREADS_FROM else thread_count()

    def number(rows: slice) -> tuple[np.ndarray, Any]:
        if addresses is not None:
            local, found = pd.factorize(addresses[rows], size_hint=_SAMPLE)
            some_row = np.empty(len(found), np.intp)
            some_row[local] = np.arange(rows.start, rows.stop)
            return local, array.take(some_row)
        if chunked is not None and str(chunked.type) in _OFFSETS:
            encoded = chunked[rows].dictionary_encode("encode").combine_chunks()
            return encoded.indices.to_numpy(), array.dtype.__from_arrow__(encoded.dictionary)
        return pd.factorize(array[rows], use_na_sentinel=False, size_hint=_SAMPLE)

    parts = blocks(len(array), min(-(-len(array) // threads), 1 << 22))
    numbers, found = zip(
        *(in_threads(number, parts) if threads > 1 else map(number, parts)), strict=True
    )
    joined = (
        np.concatenate(found) if isinstance(array, np.ndarray) else array._concat_same_type(found)
    )
    by_part, uniques = _unified(joined, found)
    codes = np.empty(len(array), by_part[0].dtype)
    for rows, local, final in zip(parts, numbers, by_part, strict=True):
        final.take(local, out=codes[rows], mode="wrap")
    return codes, uniques


def _unified(joined: Any, parts: Sequence[Any]) -> tuple[list[np.ndarray], Any]:
    """Give the final codes of each part's distinct values, which ``joined`` holds end to end."""
    codes, uniques = pd.factorize(joined, sort=True)
    ends = np.cumsum([len(part) for part in parts])
    return np.split(
        codes.astype(np.int32 if len(uniques) < 2**31 else np.int64), ends[:-1]
    ), uniques


def _take_ascending(array: Any, rows: np.ndarray) -> Any:
    chunked = buffers.arrow_of(array)
    if chunked is None or chunked.num_chunks == 1:
        return array.take(rows)
    import pyarrow

    # Arrow's own take would first join all the chunks.
    starts = np.cumsum([0, *map(len, chunked.chunks)])[:-1]
    parts = zip(
        chunked.chunks, starts, np.split(rows, np.searchsorted(rows, starts[1:])), strict=True
    )
    taken = pyarrow.concat_arrays(
        [chunk.take(own - start) for chunk, start, own in parts if len(own)]
    )
    return array.dtype.__from_arrow__(taken)


def _keys(array: Any) -> _Keys | None:
    """Find bytes that are equal only where the values are, if the array has such."""
    chunked = buffers.arrow_of(array)
    if chunked is not None and str(chunked.type) in _OFFSETS:
        return lambda rows: map(_arrow_strings, filter(len, chunked[rows].chunks))
    if isinstance(
        array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray | pd.arrays.PeriodArray
    ):
        array = array.view("int64")
    elif _has_objects(array):
        if (addresses := _addresses(array)) is None:
            return partial(_python_strings, np.asarray(array))
        array = addresses
    read = buffers.numbers(array)
    if read is None or read(slice(0, 1))[0].itemsize > 8:
        return None

    def words(rows: slice) -> Iterator[tuple[int, Any, np.ndarray | None]]:
        values, missing = read(rows)
        yield len(values), values.view(f"u{values.itemsize}").astype(np.uint64, copy=False), missing

    return words


def _has_objects(array: Any) -> bool:
    return isinstance(array, pd.arrays.StringArray) or array.dtype == object


def _addresses(array: Any) -> np.ndarray | None:
    """Identify Python objects by address if rows share them, as after read_csv or a merge."""
    if not _has_objects(array):
        return None
    objects = np.ascontiguousarray(array)
    addresses = np.frombuffer(objects, np.uintp)
    shared = len(pd.unique(addresses[:_SAMPLE])) <= 1.1 * len(pd.unique(objects[:_SAMPLE]))
    return addresses if shared else None


def _python_strings(objects: np.ndarray, rows: slice) -> Iterator[tuple[int, Any, np.ndarray]]:
    from pandas_fitstats.numeric.hashing import CollisionError, python_strings

    block = np.ascontiguousarray(objects[rows])
    strings, others = python_strings(np.frombuffer(block, np.uintp))
    if not pd.isna(block[others]).all():
        raise CollisionError
    yield len(block), strings, others


def _arrow_strings(chunk: Any) -> tuple[int, Any, np.ndarray | None]:
    from pandas_fitstats.numeric.hashing import Strings

    _, offsets, data = chunk.buffers()
    own = np.frombuffer(offsets, _OFFSETS[str(chunk.type)], chunk.offset + len(chunk) + 1)
    place = (0, 0) if data is None else (data.address, data.size)
    return (
        len(chunk),
        Strings(own[chunk.offset : -1], own[chunk.offset + 1 :], *place),
        buffers.arrow_nulls(chunk),
    )
