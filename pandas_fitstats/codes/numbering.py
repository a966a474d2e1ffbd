"""Numbering the distinct keys of many rows in compiled code. A key is a word or a string."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pandas_fitstats.loops.kernels import constants as layout
from pandas_fitstats.support.threads import blocks

if TYPE_CHECKING:
    from pandas_fitstats.loops.machine_code import Kernels

BLOCK = 1 << 16
_CACHED = 1 << 13  # strings whose originals need no prefetching


class CollisionError(Exception):
    """A key cannot be given a number of its own."""


class Strings(NamedTuple):
    """Number i is the bytes from ``address + starts[i]`` up to ``address + stops[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    address: int = 0
    widths: np.ndarray | None = None  # of their characters, where equal bytes may be unequal text


class Numbering:
    """Gives keys the numbers 1, 2, 3, ... in the order of their first rows, and a gap 0."""

    def __init__(self, kernels: Kernels, whole: bool) -> None:
        self.kernels = kernels
        self.whole = whole  # hash all of a long string, and not just its two ends
        self.count = 0
        self.slots = np.zeros(0, np.uint32)  # a hash table of numbers, with 0 where it is empty
        self.words = np.zeros((1, 2), np.uint64)  # by number
        self.originals = np.zeros(0, np.int64)  # by number, a long string's address and length
        self._new, self._packed = np.empty(BLOCK, np.int64), np.empty((2, BLOCK), np.uint64)

    def add(
        self, keys: np.ndarray | Strings, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        """Write each row's number to ``out``, and give the rows that brought a new key.

        The memory of earlier Strings must still be alive.
        """
        self._reserve()
        if not isinstance(keys, Strings):
            words = np.ascontiguousarray(keys, np.uint64)
            return self._enter(words, words, missing, out)
        strings, (heads, tails) = (len(out), keys.starts, keys.stops, keys.address), self._packed
        has_long = self.kernels.pack(*strings, self.whole, heads, tails)
        if keys.widths is not None:
            tails[: len(out)] ^= keys.widths
        new = self._enter(heads, tails, missing, out)
        if len(self.originals) <= 2 * self.count:
            self.originals = np.pad(self.originals, (0, 2 * self.count + 2))
        prefetched = len(out) if self.count > _CACHED else 0
        if has_long and not self.kernels.match(*strings, out, self.originals, prefetched):
            raise CollisionError
        return new

    def _reserve(self) -> None:
        """Make room for a block of new keys. Mostly empty slots spare nearly all probing."""
        if len(self.words) <= self.count + BLOCK or len(self.slots) < min(6 * self.count, 2**22):
            known, count = self.words[1 : self.count + 1], self.count
            size = max(4 * count + 2 * BLOCK - 1, min(12 * count, 2**22))
            self.slots = np.zeros(min(1 << size.bit_length(), 2**32), np.uint32)
            self.words, self.count = np.zeros((2 * count + 3 * BLOCK // 2, 2), np.uint64), 0
            for part in blocks(count, BLOCK):
                heads, tails = known[part].T.copy()
                self._enter(heads, tails, None, np.empty(len(heads), np.uint32))

    def _enter(
        self, heads: np.ndarray, tails: np.ndarray, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        gaps = 0 if missing is None else np.ascontiguousarray(missing)
        table = self.slots, len(self.slots), self.words, self.count
        found = self.kernels.number_keys(len(out), heads, tails, gaps, *table, out, self._new)
        if missing is not None:
            out *= ~missing
        self.count += found
        return self._new[:found].copy()


def python_strings(kernels: Kernels, objects: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Find the characters of a contiguous array of objects, and mark those that are no str."""
    starts, stops, widths = np.empty((3, len(objects)), np.int64)
    kernels.find_characters(len(objects), objects, id(str), starts, stops, widths)
    return Strings(starts, stops, 0, widths.view(np.uint64)), widths == 0


def knows_python_strings() -> bool:
    """Check that this interpreter lays out a str as the kernel expects."""
    for letter, codec in [("a", "ascii"), ("é", "latin1"), ("日", "utf-16le"), ("𝄞", "utf-32le")]:
        text, width = letter * 5, len(letter.encode(codec))
        memory = ctypes.string_at(id(text), text.__sizeof__())
        length = int.from_bytes(memory[layout.LENGTH_AT : layout.LENGTH_AT + 8], "little")
        flags = width << 2 | layout.COMPACT | layout.ASCII * text.isascii()
        characters = memory[layout.ASCII_AT if text.isascii() else layout.OTHER_AT : -width]
        found = length, memory[layout.FLAGS_AT] & 0b1111100, characters
        if found != (len(text), flags, text.encode(codec)):
            return False
    return True
