"""Codes by the compiled hash table, which reads keys straight from an array's memory.

Threads only gather the rows whose bytes are equal. One row of each distinct key then goes to
``rank``, which alone decides which values are equal, missing or first in order.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Column
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.buffers import Array, Strings
from pandas_fitstats.keys.factorize import rank
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count

BLOCK = 1 << 16  # the most rows that are numbered at a time
_CACHED = 1 << 13  # strings whose originals need no prefetching
_ROOMY_SLOTS = 1 << 21  # up to this size, the hash table is kept mostly empty
_MOST_GROWTH = 16  # of the table at a time, since its size is a guess
_NO_GAPS = np.zeros(0, bool)

Hashed: TypeAlias = tuple[Callable[[slice], np.ndarray], Array]  # a reader of codes, and the values

_ROWS_PER_VALUE = 16  # with fewer, the values would come near to a copy of the column


# The keys of some consecutive rows, and the gaps among them.
_Piece: TypeAlias = tuple["np.ndarray | Strings", "np.ndarray | None"]
_Keys: TypeAlias = Callable[[slice], Iterator[_Piece]]


def hashed(array: Array) -> Hashed | None:
    """Give a reader of codes and the sorted values, or None if that is left to pandas.

    A missing key has the code after the last value's.
    """
    kernels = kernels_for(len(array)) if 0 < len(array) < 2**31 else None
    if kernels and (keys := _keys(kernels, array)):
        for whole in (False, True):  # the ends of long strings tell most of them apart
            with suppress(CollisionError):
                return _hashed(kernels, array, keys, whole)
    return None


def _hashed(kernels: checked.Kernels, array: Array, keys: _Keys, whole: bool) -> Hashed:
    def number(rows: slice) -> Numbering:
        numbering = Numbering(kernels, whole, rows.stop - rows.start)
        for block in blocks(rows.stop, BLOCK, rows.start):
            for piece in keys(block):
                numbering.add(*piece)
        return numbering

    parts = shares(len(array), min(thread_count(), len(array)))
    first, *others = numberings = in_threads(number, parts)
    first_rows, merged = [np.concatenate(first.first_rows)], [np.arange(first.count + 1)]
    for other, rows in zip(others, parts[1:], strict=True):
        in_first, new = first.absorb(other)
        first_rows.append(rows.start + np.concatenate(other.first_rows)[new])
        merged.append(np.append(0, in_first))
    ranks, values = rank(buffers.take_ascending(array, np.concatenate(first_rows)), kernels)
    code_of = np.append(-1, ranks)  # the number 0 is a gap
    code_of = np.where(code_of < 0, len(values), code_of).astype(np.uint32)
    coded = [(one.numbers, code_of[own]) for one, own in zip(numberings, merged, strict=True)]

    def read(rows: slice) -> np.ndarray:
        codes = np.empty(rows.stop - rows.start, np.uint32)
        for part, (numbers, table) in zip(parts, coded, strict=True):
            start, stop = max(rows.start, part.start), min(rows.stop, part.stop)
            if start < stop:
                wanted = numbers[start - part.start : stop - part.start]
                _look_up(kernels, wanted, table, codes[start - rows.start :])
        return codes.view(np.int32)

    return read, values


def _look_up(
    kernels: checked.Kernels, numbers: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    rows, is_wide = len(numbers), numbers.dtype == np.uint32
    checked.indices(numbers, rows, below=len(table))
    arrays = checked.reads(table, len(table)), checked.writes(out, rows)
    kernels.run("look_up", rows, checked.reads(numbers.view(np.uint16), rows), is_wide, *arrays)


def _keys(kernels: checked.Kernels, array: Array) -> _Keys | None:
    """Find bytes that are equal only where the values are, if the array has such."""
    if (chunked := buffers.arrow_strings(array)) is not None:
        return partial(_arrow_strings, chunked)
    if read := buffers.words(array):
        return partial(_words, read)
    if buffers.has_objects(array) and buffers.knows_python_strings():
        return partial(_python_strings, kernels, np.asarray(array))
    return None


def _words(read: Column, rows: slice) -> Iterator[_Piece]:
    yield read(rows)


def _python_strings(kernels: checked.Kernels, objects: np.ndarray, rows: slice) -> Iterator[_Piece]:
    characters, is_other = buffers.in_python(kernels, objects[rows])
    has_gaps = is_other.any()
    if has_gaps and not pd.isna(objects[rows][is_other]).all():
        raise CollisionError
    yield characters, is_other if has_gaps else None


def _arrow_strings(chunked: Any, rows: slice) -> Iterator[_Piece]:
    for chunk in filter(len, chunked[rows].chunks):
        yield buffers.in_arrow(chunk), buffers.arrow_nulls(chunk)


class CollisionError(Exception):
    """A key cannot be given a number of its own."""


class Numbering:
    """Gives keys the numbers 1, 2, 3, ... in the order of their first rows, and a gap 0."""

    def __init__(self, kernels: checked.Kernels, whole: bool, rows: int) -> None:
        self.kernels = kernels
        self.numbers: np.ndarray = np.empty(rows, np.uint16)  # widened if need be
        self.seen = 0  # the rows that have a number so far
        self.first_rows: list[np.ndarray] = []  # of each number
        self.whole = whole  # hash all of a long string, and not just its two ends
        self.count = 0
        self.slots = np.zeros(0, np.uint32)  # a hash table of numbers, with 0 where it is empty
        self.words = np.zeros((1, 2), np.uint64)  # by number
        self.originals = np.zeros(0, np.int64)  # by number, a long string's address and length
        self._memory: list[object] = []  # in which those strings lie
        self._new_rows = np.empty(BLOCK, np.int64)
        self._scratch = np.empty(BLOCK, np.uint32)
        self._heads, self._tails = np.empty((2, BLOCK), np.uint64)

    def add(self, keys: np.ndarray | Strings, missing: np.ndarray | None) -> None:
        """Number the next rows."""
        self._reserve()
        if isinstance(keys, Strings):
            has_long = keys.pack(self.kernels, self.whole, self._heads, self._tails)
            heads, tails = self._heads, self._tails[: len(keys.starts)]
            if keys.widths is not None:
                tails ^= keys.widths
        else:
            heads = tails = checked.laid_out(keys, np.uint64)
        out = self._scratch[: len(tails)]
        self.first_rows.append(self.seen + self._enter(heads, tails, missing, out))
        if isinstance(keys, Strings) and has_long:
            self._memory.append(keys.memory)
            self._match(keys, out)
        if self.count > np.iinfo(self.numbers.dtype).max:
            self.numbers = self.numbers.astype(np.uint32)
        self.numbers[self.seen : self.seen + len(out)] = out
        self.seen += len(out)

    def _match(self, strings: Strings, numbers: np.ndarray) -> None:
        """Raise unless each long string equals the first of its number."""
        if len(self.originals) <= 2 * self.count:
            self.originals = np.pad(self.originals, (0, 2 * self.count + 2))
        known = checked.indices(numbers, len(numbers), below=self.count + 1)
        originals = checked.writes(self.originals, 2 * (self.count + 1))
        prefetched = len(numbers) if self.count > _CACHED else 0
        if not self.kernels.run("match", *strings.where(), known, originals, prefetched):
            raise CollisionError

    def absorb(self, other: Numbering) -> tuple[np.ndarray, np.ndarray]:
        """Give each key of another thread's table its number here, and list the new ones."""
        numbers, new = np.empty(other.count, np.uint32), []
        for part in blocks(other.count, BLOCK):
            self._reserve()
            heads, tails = other.words[1:][part].T.copy()
            new.append(part.start + self._enter(heads, tails, None, numbers[part]))
        starts, lengths = other.originals.reshape(-1, 2)[1 : other.count + 1].T.copy()
        if len(starts):
            self._match(Strings(starts, starts + lengths, 0, starts), numbers[: len(starts)])
        return numbers, np.concatenate(new)

    def _reserve(self) -> None:
        """Make room for a block of new keys. Mostly empty slots spare nearly all probing."""
        has_room = len(self.words) > self.count + BLOCK
        is_sparse = len(self.slots) >= min(6 * self.count, _ROOMY_SLOTS)
        if has_room and is_sparse:
            return
        count, known = self.count, self.words[1 : self.count + 1]
        # As in the birthday problem, the repeats so far tell how many keys there will be.
        likely = self.seen * count // (2 * (self.seen - count) + 1)
        expected = max(min(likely, len(self.numbers), _MOST_GROWTH * count), count)
        least_slots = max(4 * expected + 2 * BLOCK - 1, min(12 * expected, _ROOMY_SLOTS - 1))
        self.slots = np.zeros(min(1 << least_slots.bit_length(), 2**32), np.uint32)
        self.words = np.zeros((2 * expected + 3 * BLOCK // 2, 2), np.uint64)
        self.count = 0
        for part in blocks(count, BLOCK):
            heads, tails = known[part].T.copy()
            self._enter(heads, tails, None, np.empty(len(heads), np.uint32))

    def _enter(
        self, heads: np.ndarray, tails: np.ndarray, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        rows, has_gaps = len(out), missing is not None
        gaps = _NO_GAPS if missing is None else np.ascontiguousarray(missing)
        most_numbers = self.count + rows + 1
        new_keys = self.kernels.run(
            "number_keys",
            rows,
            checked.reads(heads, rows),
            checked.reads(tails, rows),
            has_gaps,
            checked.reads(gaps.view(np.uint8), rows if has_gaps else 0),
            checked.writes(self.slots, most_numbers),
            len(self.slots),
            checked.writes(self.words, 2 * most_numbers),
            self.count,
            checked.writes(out, rows),
            checked.writes(self._new_rows, rows),
        )
        if has_gaps:
            out *= ~gaps
        self.count += new_keys
        return self._new_rows[:new_keys]  # until the next call


class _Entry(NamedTuple):
    text: weakref.ref[Any]  # whose callback removes the entry
    hashed: Hashed


_entries: dict[int, _Entry] = {}  # by the id of an Arrow array, which cannot be hashed


def recall(array: Array) -> Hashed | None:
    """Give the codes of Arrow text that was numbered before, as in a notebook's next call.

    Arrow data cannot change: pandas gives an edited column a new array.
    """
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
