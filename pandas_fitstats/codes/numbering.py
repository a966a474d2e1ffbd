"""Numbering the distinct keys of many rows in compiled code. A key is a word or a string."""

import numpy as np

from pandas_fitstats.codes.strings import Strings
from pandas_fitstats.loops import door
from pandas_fitstats.support.threads import blocks

BLOCK = 1 << 16  # the most rows that are numbered at a time
_CACHED = 1 << 13  # strings whose originals need no prefetching
_ROOMY_SLOTS = 1 << 22  # up to this size, the hash table is kept mostly empty
_NO_GAPS = np.zeros(0, bool)


class CollisionError(Exception):
    """A key cannot be given a number of its own."""


class Numbering:
    """Gives keys the numbers 1, 2, 3, ... in the order of their first rows, and a gap 0."""

    def __init__(self, kernels: door.Kernels, whole: bool) -> None:
        self.kernels = kernels
        self.whole = whole  # hash all of a long string, and not just its two ends
        self.count = 0
        self.slots = np.zeros(0, np.uint32)  # a hash table of numbers, with 0 where it is empty
        self.words = np.zeros((1, 2), np.uint64)  # by number
        self.originals = np.zeros(0, np.int64)  # by number, a long string's address and length
        self._memory: list[object] = []  # in which those strings lie
        self._new_rows = np.empty(BLOCK, np.int64)
        self._heads, self._tails = np.empty((2, BLOCK), np.uint64)

    def add(
        self, keys: np.ndarray | Strings, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        """Write each row's number to ``out``, and give the rows that brought a new key."""
        self._reserve()
        if isinstance(keys, Strings):
            return self._add_strings(keys, missing, out)
        words = door.laid_out(keys, np.uint64)
        return self._enter(words, words, missing, out)

    def _add_strings(
        self, strings: Strings, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        rows = len(strings.starts)
        has_long = strings.pack(self.kernels, self.whole, self._heads, self._tails)
        if strings.widths is not None:
            self._tails[:rows] ^= strings.widths
        new_rows = self._enter(self._heads, self._tails, missing, out)
        if not has_long:
            return new_rows

        if len(new_rows):
            self._memory.append(strings.memory)
        if len(self.originals) <= 2 * self.count:
            self.originals = np.pad(self.originals, (0, 2 * self.count + 2))
        numbers = door.indices(out, rows, below=self.count + 1)
        originals = door.writes(self.originals, 2 * (self.count + 1))
        prefetched = rows if self.count > _CACHED else 0
        if not self.kernels.run("match", *strings.where(), numbers, originals, prefetched):
            raise CollisionError
        return new_rows

    def _reserve(self) -> None:
        """Make room for a block of new keys. Mostly empty slots spare nearly all probing."""
        has_room = len(self.words) > self.count + BLOCK
        is_sparse = len(self.slots) >= min(6 * self.count, _ROOMY_SLOTS)
        if has_room and is_sparse:
            return
        count = self.count
        known = self.words[1 : count + 1]
        least_slots = max(4 * count + 2 * BLOCK - 1, min(12 * count, _ROOMY_SLOTS))
        self.slots = np.zeros(min(1 << least_slots.bit_length(), 2**32), np.uint32)
        self.words = np.zeros((2 * count + 3 * BLOCK // 2, 2), np.uint64)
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
            door.reads(heads, rows),
            door.reads(tails, rows),
            has_gaps,
            door.reads(gaps.view(np.uint8), rows if has_gaps else 0),
            door.writes(self.slots, most_numbers),
            len(self.slots),
            door.writes(self.words, 2 * most_numbers),
            self.count,
            door.writes(out, rows),
            door.writes(self._new_rows, rows),
        )
        if has_gaps:
            out *= ~gaps
        self.count += new_keys
        return self._new_rows[:new_keys].copy()
