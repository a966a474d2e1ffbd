"""A 64-bit word for each string. Number i is the bytes from starts[i] up to stops[i]."""

from numpy import int64, uint8, uint64

from pandas_fitstats.loops.kernels.constants import (
    ASCII,
    ASCII_AT,
    COMPACT,
    FLAGS_AT,
    LENGTH_AT,
    OTHER_AT,
    TYPE_AT,
)
from pandas_fitstats.loops.kernels.intrinsics import (
    Integers,
    Numbers,
    Words,
    ahead,
    differ,
    load,
    prefetch,
)
from pandas_fitstats.loops.kernels.keys import MIX

_HASHED = uint64(1 << 63)  # marks a word that is a hash, and not the string itself
_BYTE, _TOP_BYTE, _FOLD = uint64(8), uint64(56), uint64(29)
_AHEAD = 32


def fingerprint(
    rows: int, starts: Integers, stops: Integers, address: int, whole: int, words: Words
) -> int:
    """Pack each string of up to seven bytes, and hash the longer ones. Say if any is long.

    A hash reads only the two ends of a string, unless it is to read the ``whole``.
    """
    hashed = 0
    for i in range(rows):
        start, last = address + starts[i], address + stops[i] - 8
        length, word = uint64(stops[i] - starts[i]), uint64(0)
        if start <= last:
            prefetch(last + 4096)
            word, hashed = (load(last, uint64) + length) * MIX, 1
            while whole and start < last - 8:
                word = (word >> _FOLD ^ word ^ load(start, uint64)) * MIX
                start += 8
            words[i] = (word >> _FOLD ^ word) + load(start, uint64) | _HASHED
            continue
        if last >= address:
            word = load(last, uint64)
        else:  # a whole word would start before the buffer
            while start < last + 8:
                word, start = word >> _BYTE | load(start, uint8) << _TOP_BYTE, start + 1
        # The top byte is the length, and the bytes before the string are shifted out.
        words[i] = word >> _BYTE >> _TOP_BYTE - _BYTE * length | length << _TOP_BYTE
    return hashed


def match(
    rows: int, starts: Integers, stops: Integers, address: int,
    numbers: Numbers, originals: Integers, prefetched: int,
) -> int:  # fmt: skip
    """Say if each long string equals the first of its number, unless that number is 0.

    ``originals`` has room for an address and a length per number, and is filled in here.
    """
    for i in range(rows):
        own, length, at = address + starts[i], stops[i] - starts[i], 2 * numbers[i]
        if i + _AHEAD < prefetched:
            prefetch(ahead(originals, 2 * numbers[i + _AHEAD]))
            soon = originals[2 * numbers[i + _AHEAD // 2]]
            prefetch(soon)
            prefetch(soon + length)
        if length < 8 or not at:
            continue
        if originals[at + 1] != length:
            if originals[at + 1]:
                return 0
            originals[at], originals[at + 1] = own, length
        other = originals[at]
        while length > 16:
            length -= 16
            if differ(own + length, other + length, 16):
                return 0
        rest = length - 8 if length > 8 else 0
        if differ(own, other, 8) | differ(own + rest, other + rest, 8):
            return 0
    return 1


def find_characters(
    rows: int, objects: Integers, str_type: int, starts: Integers, stops: Integers, widths: Integers
) -> int:
    """Find the characters of Python objects. One that is no plain str gets the width 0."""
    for i in range(rows):
        if i + 2 * _AHEAD < rows:
            prefetch(objects[i + 2 * _AHEAD] + TYPE_AT)
            prefetch(objects[i + 2 * _AHEAD] + ASCII_AT + 7)
        at = objects[i]
        is_str = int64(load(at + TYPE_AT, uint64)) == str_type
        flags = int64(load(at + FLAGS_AT, uint8)) if is_str else 0
        starts[i], stops[i], widths[i] = at + 8, at + 8, 0
        if flags & COMPACT:
            start, width = at + (ASCII_AT if flags & ASCII else OTHER_AT), flags >> 2 & 7
            starts[i], stops[i] = start, start + int64(load(at + LENGTH_AT, uint64)) * width
            widths[i] = width << 59  # bits that a packed word leaves free
    return 0
