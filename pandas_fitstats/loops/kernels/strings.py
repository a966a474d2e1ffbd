"""Strings as keys of two words. Number i is the bytes from starts[i] up to stops[i]."""

from numpy import int64, uint8, uint64

from pandas_fitstats.loops.kernels.compiling import Integers, Numbers, Words, kernel
from pandas_fitstats.loops.kernels.constants import (
    ASCII,
    ASCII_AT,
    BATCH,
    COMPACT,
    FLAGS_AT,
    LENGTH_AT,
    OTHER_AT,
    TYPE_AT,
)
from pandas_fitstats.loops.kernels.intrinsics import ahead, differ, load, prefetch
from pandas_fitstats.loops.kernels.keys import HALF, MIX

_AHEAD = 32


@kernel
def pack(
    rows: int, starts: Integers, stops: Integers, address: int, whole: int,
    heads: Words, tails: Words,
) -> int:  # fmt: skip
    """Give the first eight bytes of each string, and its last seven under five bits of its length.

    Those are all of a string of up to 15 bytes. Say if any is longer. With ``whole``, the rest of
    such a string is hashed into its head. There must be eight bytes from ``address`` on.
    """
    lengths = 0
    for first in range(0, rows, BATCH):
        stop = first + BATCH if first + BATCH < rows else rows
        for i in range(first, stop):  # no word starts before the buffer
            last = stops[i] - 8 if stops[i] > 8 else 0
            prefetch(address + last + 4096)
            heads[i] = load(address + (starts[i] if starts[i] < last else last), uint64)
            tails[i] = load(address + last, uint64)
        for i in range(first, stop):  # with vector instructions, clear what is not of the string
            length, late = stops[i] - starts[i], 8 - stops[i] if stops[i] < 8 else 0
            before = 7 - length if length < 7 else 0
            tail = tails[i] << uint64(8 * late & 63) >> uint64(8) >> uint64(8 * before)
            marked = length & 15 | (length > 15) << 4  # a long string never passes for a short one
            heads[i], tails[i] = heads[i] * uint64(length > 7), tail | uint64(marked << 56)
            lengths |= length
    for i in range(rows if whole else 0):
        for at in range(starts[i] + 8, stops[i] - 7, 8):
            heads[i] = (heads[i] >> HALF ^ heads[i]) * MIX + load(address + at, uint64)
    return lengths > 15


@kernel
def match(
    rows: int, starts: Integers, stops: Integers, address: int,
    numbers: Numbers, originals: Integers, prefetched: int,
) -> int:  # fmt: skip
    """Say if each string of over 15 bytes equals the first of its number, unless that is 0.

    ``originals`` has room for an address and a length per number, and is filled in here.
    """
    for i in range(rows):
        own, length, at = address + starts[i], stops[i] - starts[i], 2 * numbers[i]
        if i + _AHEAD < prefetched:
            prefetch(ahead(originals, 2 * numbers[i + _AHEAD]))
            soon = originals[2 * numbers[i + _AHEAD // 2]]
            prefetch(soon)
            prefetch(soon + length)
        if length <= 15 or not at:
            continue
        if originals[at + 1] != length:
            if originals[at + 1]:
                return 0
            originals[at], originals[at + 1] = own, length
        other = originals[at]
        while length > 40:
            length -= 16
            if differ(own + length, other + length, 16):
                return 0
        early = 8 if length > 24 else 0
        if differ(own + early, other + early, 16) | differ(
            own + length - 16, other + length - 16, 16
        ):
            return 0
    return 1


@kernel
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
            widths[i] = width << 61  # bits that a tail leaves free
    return 0
