"""Strings as Numba sees them: where their bytes lie, and a 64-bit word that stands for each."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint8, uint64

from pandas_fitstats.loops.intrinsics import (
    differ,
    frozen,
    inlined,
    kernel,
    load,
    pointer,
    prefetch,
    prefetch_address,
)

MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_LONG = uint64(1 << 63)  # marks a word that is a hash, and not the string itself
_AHEAD = 32
_CACHED = 1 << 14  # integers in a table of originals that needs no prefetching

# A CPython str is a header that ends with its type, then a length, a hash and flags.
_TYPE_AT, _LENGTH_AT, _FLAGS_AT = (object.__basicsize__ + at for at in (-8, 0, 16))
_ASCII_AT, _OTHER_AT = ((letter * 2).__sizeof__() - 3 for letter in "aé")  # the characters
_COMPACT, _ASCII = 1 << 5, 1 << 6  # the three bits below these are a character's width


class Strings(NamedTuple):
    """Number i is the bytes from ``address + starts[i]`` up to ``address + stops[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    address: int = 0
    widths: np.ndarray | None = None  # of their characters, where equal bytes may be unequal text

    def words(self, whole: bool) -> tuple[np.ndarray, bool]:
        """Pack each string of up to seven bytes, and hash the longer ones. Say if any is long.

        A hash reads only the two ends of a string, unless it is to read the ``whole``.
        """
        words = np.empty(len(self.starts), uint64)
        hashed = _fingerprint(frozen(self.starts), frozen(self.stops), self.address, whole, words)
        if self.widths is not None:
            words ^= self.widths
        return words, hashed

    def match(self, numbers: np.ndarray, originals: np.ndarray) -> bool:
        """Compare each long string with the first of its number, unless that is zero.

        ``originals`` has room for an address and a length per number, and is filled in here.
        """
        bounds = frozen(self.starts), frozen(self.stops)
        return bool(_match(*bounds, self.address, numbers, originals))


@kernel
def _fingerprint(starts: Any, stops: Any, address: int, whole: bool, words: Any) -> bool:
    hashed = False
    for i in range(len(words)):
        start, end = int64(starts[i]), int64(stops[i]) - 8
        length = uint64(end + 8 - start)
        if start <= end:
            prefetch_address(address + end + 4096)
            word, hashed = (load(address + end, uint64) + length) * MIX, True
            while whole and start < end - 8:
                word = (word >> uint64(29) ^ word ^ load(address + start, uint64)) * MIX
                start += 8
            words[i] = (word >> uint64(29) ^ word) + load(address + start, uint64) | _LONG
            continue
        if end >= 0:
            word = load(address + end, uint64)
        else:  # a whole word would start before the buffer
            word, at = uint64(0), 0
            while at < end + 8:
                word, at = word >> uint64(8) | load(address + at, uint8) << uint64(56), at + 1
        # The top byte is the length, and the bytes before the string are shifted out.
        words[i] = word >> uint64(8) >> uint64(56) - uint64(8) * length | length << uint64(56)
    return hashed


@kernel
def _match(starts: Any, stops: Any, address: int, numbers: Any, originals: Any) -> bool:
    rows, large = len(numbers), len(originals) > _CACHED
    starts, stops = pointer(starts), pointer(stops)
    numbers, originals = pointer(numbers), pointer(originals)
    for i in range(rows):
        own, length = address + int64(starts[i]), int64(stops[i] - starts[i])
        if large and i + _AHEAD < rows:
            prefetch(originals, 2 * numbers[i + _AHEAD])
            soon = originals[2 * numbers[i + _AHEAD // 2]]
            prefetch_address(soon)
            prefetch_address(soon + length)
        if length < 8 or not numbers[i]:
            continue
        at = 2 * numbers[i]
        if originals[at + 1] != length:
            if originals[at + 1]:
                return False
            originals[at], originals[at + 1] = own, length
        if _differ(own, originals[at], length):
            return False
    return True


@inlined
def _differ(a: int, b: int, length: int) -> Any:
    """Compare two strings of at least eight bytes."""
    if length <= 16:
        return differ(a, b, 8) | differ(a + length - 8, b + length - 8, 8)
    if length <= 32:
        return differ(a, b, 16) | differ(a + length - 16, b + length - 16, 16)
    while length > 32:
        length -= 32
        if differ(a + length, b + length, 32):
            return True
    return differ(a, b, 32)


def of_objects(objects: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Find the characters of the objects at these addresses, and mark those that are no str."""
    starts, stops, widths = np.empty((3, len(objects)), int64)
    _find_characters(frozen(objects), id(str), starts, stops, widths)
    return Strings(starts, stops, 0, widths.view(uint64)), widths == 0


@kernel
def _find_characters(objects: Any, str_type: int, starts: Any, stops: Any, widths: Any) -> None:
    rows, objects = len(objects), pointer(objects)
    for i in range(rows):
        if i + 2 * _AHEAD < rows:
            prefetch_address(objects[i + 2 * _AHEAD] + _TYPE_AT)
            prefetch_address(objects[i + 2 * _AHEAD] + _ASCII_AT + 7)
        at = objects[i]
        is_str = int64(load(at + _TYPE_AT, uint64)) == str_type
        flags = int64(load(at + _FLAGS_AT, uint8)) if is_str else 0
        starts[i], stops[i], widths[i] = at + 8, at + 8, 0
        if flags & _COMPACT:
            start, width = at + (_ASCII_AT if flags & _ASCII else _OTHER_AT), flags >> 2 & 7
            starts[i], stops[i] = start, start + int64(load(at + _LENGTH_AT, uint64)) * width
            widths[i] = width << 59  # bits that a packed word leaves free


def knows_objects() -> bool:
    """Check that this interpreter lays out a str as ``of_objects`` expects."""
    for letter, codec in [("a", "ascii"), ("é", "latin1"), ("日", "utf-16le"), ("𝄞", "utf-32le")]:
        text, width = letter * 5, len(letter.encode(codec))
        memory = ctypes.string_at(id(text), text.__sizeof__())
        if (
            int.from_bytes(memory[_LENGTH_AT : _LENGTH_AT + 8], "little") != len(text)
            or memory[_FLAGS_AT] & 0b1111100 != width << 2 | _COMPACT | _ASCII * text.isascii()
            or memory[_ASCII_AT if text.isascii() else _OTHER_AT : -width] != text.encode(codec)
        ):
            return False
    return True
