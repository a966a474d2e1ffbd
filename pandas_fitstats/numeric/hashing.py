"""Numbering the distinct keys of many rows, with Numba. A key is a 64-bit word or a string."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy import int64, uint8, uint32, uint64

from pandas_fitstats.numeric.intrinsics import (
    differ,
    frozen,
    inlined,
    kernel,
    load,
    prefetch,
    prefetch_address,
    stack,
)

BLOCK = 1 << 16
_MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_LONG = uint64(1 << 63)  # marks a word that is a hash, and not the string itself
_AHEAD = 32
_CACHED = 1 << 13  # keys whose slots need no prefetching
_NONE_MISSING = frozen(np.zeros(BLOCK, bool))

# From CPython's stable interface. An object's header ends with the address of its type.
_TYPE_AT = object.__basicsize__ - 8
_as_utf8 = types.ExternalFunction(
    "PyUnicode_AsUTF8AndSize", types.int64(types.uint64, types.CPointer(types.int64))
)
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


class Strings(NamedTuple):
    """Number i is the bytes from ``address + starts[i]`` up to ``address + stops[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    address: int = 0
    size: int = 0  # of the buffer that holds them all, if there is one


class CollisionError(Exception):
    """A key cannot be given a number of its own."""


class Numbering:
    """Gives keys the numbers 0, 1, 2, ... in the order of their first rows."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole  # hash all of a long string, and not just its two ends
        self.closed = False  # to new keys; nothing is then written, so threads may share it
        self.count = 0
        self.slots = np.zeros(2, uint64)
        self.originals = np.zeros(0, int64)

    def add(
        self, keys: np.ndarray | Strings, missing: np.ndarray | None, out: np.ndarray
    ) -> np.ndarray:
        """Write each row's number to ``out``, and give the rows that brought a new key.

        The memory of earlier Strings must still be alive.
        """
        if not self.closed:
            self._reserve(self.count + BLOCK)
        missing = _NONE_MISSING if missing is None else frozen(missing)
        new = np.empty(len(out), np.int64)
        hashed = False
        if isinstance(keys, Strings):
            bounds, words = (frozen(keys.starts), frozen(keys.stops)), np.empty(len(out), uint64)
            hashed = _fingerprint(*bounds, keys.address, keys.size, self.whole, words)
        else:
            words = keys
        found = _number(frozen(words), missing, self.slots, self.count, self.closed, out, new)
        if found < 0:
            raise CollisionError
        if found:
            self.count += found
            if isinstance(keys, Strings) and len(self.originals) < 2 * self.count:
                self.originals = np.pad(self.originals, (0, 2 * self.count))
        if hashed and not _same_as_originals(*bounds, keys[2], missing, out, self.originals):
            raise CollisionError
        return new[:found].copy()

    def _reserve(self, count: int) -> None:
        """Keep the table at most two thirds full. A slot is a word and its number plus one."""
        if 3 * count > len(self.slots) - 2:
            old, self.slots = self.slots, np.zeros((4 << count.bit_length()) + 2, uint64)
            if self.count:
                _move(old, self.slots)


@inlined
def _home(slots: Any, word: Any) -> Any:
    mixed = (word ^ (word >> uint64(32))) * _MIX
    return ((mixed >> uint64(32)) * uint64(len(slots) - 2) >> uint64(32)) & ~uint64(1)


@inlined
def _find(slots: Any, word: Any, missing: bool) -> Any:
    """Give the word's slot, or the empty one that it would take. The last is for missing keys."""
    if missing:
        return uint64(len(slots) - 2)
    at = _home(slots, word)
    while slots[at] != word and slots[at + uint64(1)]:
        at = (at + uint64(2)) & uint64(len(slots) - 3)
    return at


@kernel
def _move(old: Any, slots: Any) -> None:
    for i in range(0, len(old), 2):
        if old[i + 1]:
            at = _find(slots, old[i], i == len(old) - 2)
            slots[at], slots[at + uint64(1)] = old[i], old[i + 1]


@kernel
def _number(
    words: Any, missing: Any, slots: Any, count: int, closed: bool, out: Any, new: Any
) -> int:
    found = 0
    for i in range(len(out)):
        prefetch(words, i + 8 * _AHEAD)
        if count > _CACHED and i + _AHEAD < len(out):
            prefetch(slots, _home(slots, words[uint64(i + _AHEAD)]))
        at = _find(slots, words[i], missing[i])
        if not slots[at + uint64(1)]:
            if closed:
                return -1
            new[found] = i
            found += 1
            slots[at], slots[at + uint64(1)] = words[i], count + found
        out[i] = slots[at + uint64(1)] - uint64(1)
    return found


@kernel
def _fingerprint(starts: Any, stops: Any, address: int, size: int, whole: bool, words: Any) -> bool:
    """Pack a string of up to seven bytes into a word, or hash a longer one. Say if any was long."""
    hashed = False
    for i in range(len(words)):
        start, stop = int64(starts[i]), int64(stops[i])
        length = uint64(stop - start)
        if length >= 8:
            word, hashed = (load(address + stop - 8, uint64) + length) * _MIX, True
            while whole and start < stop - 16:
                word = ((word >> uint64(29)) ^ word ^ load(address + start, uint64)) * _MIX
                start += 8
            words[i] = ((word >> uint64(29)) ^ word) + load(address + start, uint64) | _LONG
        elif start + 8 <= size:
            bytes_ = load(address + start, uint64) & ((uint64(1) << uint64(8) * length) - uint64(1))
            words[i] = bytes_ | (length << uint64(56))
        else:  # a whole word would reach past the buffer
            word, last = length << uint64(56), stop - start - 1
            if length >= 4:
                word |= load(address + start, uint32)
                word |= load(address + stop - 4, uint32) << uint64(8 * (last - 3))
            elif length:
                for k in (0, last // 2, last):
                    word |= load(address + start + k, uint8) << uint64(8 * k)
            words[i] = word
    return hashed


@kernel
def _same_as_originals(
    starts: Any, stops: Any, address: int, missing: Any, numbers: Any, originals: Any
) -> bool:
    """Compare each long string with the first of its number, kept as an address and a length."""
    block = int64(stops[len(numbers) - 1] - starts[0])
    for i in range(len(numbers)):
        own, length = address + int64(starts[i]), int64(stops[i] - starts[i])
        prefetch_address(own + block)  # the next block arrives while this one is compared
        if len(originals) > 2 * _CACHED and i + _AHEAD < len(numbers):
            prefetch(originals, 2 * numbers[uint64(i + _AHEAD)])
            soon = originals[uint64(2 * numbers[uint64(i + _AHEAD // 2)])]
            prefetch_address(soon)
            prefetch_address(soon + length)
        if length < 8 or missing[i]:
            continue
        at = uint64(2) * uint64(numbers[i])
        if originals[at + uint64(1)] != length:
            if originals[at + uint64(1)]:
                return False
            originals[at], originals[at + uint64(1)] = own, length
        other, back = originals[at], length - 16
        if length < 16:
            if differ(own, other, 8) | differ(own + length - 8, other + length - 8, 8):
                return False
            continue
        while back > 0:
            if differ(own + back, other + back, 16):
                return False
            back -= 16
        if differ(own, other, 16):
            return False
    return True


def python_strings(objects: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Find the UTF-8 of the objects at these addresses, and mark those that have none."""
    starts, stops = np.empty((2, len(objects)), int64)
    _find_utf8(frozen(objects), id(str), starts, stops)
    return Strings(starts, stops), starts == 0


@partial(kernel, nogil=False)
def _find_utf8(objects: Any, str_type: int, starts: Any, stops: Any) -> None:
    length = stack(1, int64)
    for i in range(len(objects)):
        if i + _AHEAD < len(objects):
            prefetch_address(objects[uint64(i + _AHEAD)] + uint64(_TYPE_AT + 24))
        start = 0
        if load(objects[i] + uint64(_TYPE_AT), uint64) == str_type:
            start = _as_utf8(objects[i], length)
            if not start:  # a lone surrogate
                _clear_error()
        starts[i], stops[i] = start, start + length[0] if start else 0


@kernel
def renumber(numbers: Any, new: Any) -> None:
    for i in range(len(numbers)):
        numbers[i] = new[uint64(numbers[i])]
