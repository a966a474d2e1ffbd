"""Numbering the distinct keys of many rows, with Numba. A key is a 64-bit word or a string."""

from typing import Any

import numpy as np
from numpy import int64, uint32, uint64

from pandas_fitstats.codes.strings import MIX, Strings
from pandas_fitstats.loops.intrinsics import frozen, inlined, kernel, pointer, prefetch, stack
from pandas_fitstats.support.threads import blocks

BLOCK = 1 << 16
_BATCH = 256
_HALF = uint64(32)  # of a word
_CACHED = 1 << 13  # keys that need no prefetching
_NONE_MISSING = frozen(np.zeros(BLOCK, bool))


class CollisionError(Exception):
    """A key cannot be given a number of its own."""


class Numbering:
    """Gives keys the numbers 1, 2, 3, ... in the order of their first rows, and a gap 0."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole  # hash all of a long string, and not just its two ends
        self.closed = False  # to new keys; nothing is then written, so threads may share it
        self.count = 0
        self.slots = np.zeros(0, uint32)  # a hash table of numbers, with 0 where it is empty
        self.words = np.zeros(1, uint64)  # by number
        self.originals = np.zeros(0, int64)

    def add(
        self, keys: np.ndarray | Strings, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        """Write each row's number to ``out``, and give the rows that brought a new key.

        The memory of earlier Strings must still be alive.
        """
        if not self.closed:
            self._reserve()
        if not isinstance(keys, Strings):
            return self._enter(keys, missing, out)
        words, hashed = keys.words(self.whole)
        new = self._enter(words, missing, out)
        if len(new) and len(self.originals) <= 2 * self.count:
            self.originals = np.pad(self.originals, (0, 2 * self.count + 2))
        if hashed and not keys.match(out, self.originals):
            raise CollisionError
        return new

    def _reserve(self) -> None:
        """Make room for a block of new keys. Mostly empty slots spare nearly all probing."""
        if len(self.words) <= self.count + BLOCK or len(self.slots) < min(6 * self.count, 2**22):
            known, count = self.words[1 : self.count + 1], self.count
            size = max(4 * count + 2 * BLOCK - 1, min(12 * count, 2**22))
            self.slots = np.zeros(min(1 << size.bit_length(), 2**32), uint32)
            self.words, self.count = np.zeros(2 * count + 3 * BLOCK // 2, uint64), 0
            for part in blocks(count, BLOCK) if count else []:
                self._enter(known[part], None, np.empty(len(known[part]), np.int32))

    def _enter(self, words: np.ndarray, missing: np.ndarray | None, out: np.ndarray) -> np.ndarray:
        missing, new = (
            _NONE_MISSING if missing is None else frozen(missing),
            np.empty(len(out), int64),
        )
        table = self.slots, self.words, self.count, self.closed
        if (found := _number(frozen(words), missing, *table, out, new)) < 0:
            raise CollisionError
        if found:
            self.count += found
        return new[:found].copy()


@inlined
def _home(word: Any, size: int) -> Any:
    """Give the slot from which a word is looked for."""
    return int64(((word ^ word >> _HALF) * MIX >> _HALF) * uint64(size) >> _HALF)


@kernel
def _number(
    words: Any, missing: Any, slots: Any, known: Any, count: int, closed: bool, out: Any, new: Any
) -> int:
    """Count the new keys, or give -1 at one that finds the table closed."""
    rows, size, homes, found = len(out), len(slots), stack(_BATCH, uint32), 0
    words, missing, out, new = pointer(words), pointer(missing), pointer(out), pointer(new)
    slots, known = pointer(slots), pointer(known)
    for start in range(0, rows, _BATCH):
        length = _BATCH if start + _BATCH < rows else rows - start
        for j in range(length):
            homes[j] = _home(words[start + j], size)
        for j in range(0, length, 8):
            prefetch(words, start + j + 2 * _BATCH)
        if count > _CACHED:
            for j in range(length):
                prefetch(slots, homes[j])
            for j in range(length):
                prefetch(known, slots[homes[j]])
        for j in range(length):
            i, number = start + j, int64(slots[homes[j]])
            if missing[i]:
                number = int64(0)
            elif not number or known[number] != words[i]:
                at = int64(homes[j])
                while slots[at] and known[slots[at]] != words[i]:
                    at = (at + 1) & (size - 1)
                if not slots[at]:
                    if closed:
                        return -1
                    new[found] = i
                    found += 1
                    slots[at], known[count + found] = count + found, words[i]
                number = int64(slots[at])
            out[i] = number
    return found


@kernel
def renumber(numbers: Any, new: Any) -> None:
    for i in range(len(numbers)):
        numbers[i] = pointer(new)[numbers[i]]
