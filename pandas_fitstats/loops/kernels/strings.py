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
    WIDTH_SHIFT,
)
from pandas_fitstats.loops.kernels.intrinsics import ahead, differ, load, prefetch
from pandas_fitstats.loops.kernels.keys import HALF, MIX

_AHEAD = 32  # rows between those that are read and those that are fetched
_SHORT = 15  # the most bytes that two words hold beside a length
_LONG_MARK = 16  # in place of a length, so that a long string never passes for a short one
_LENGTH_SHIFT = 56  # to a tail's highest byte
_PAGE = 4096


@kernel
def pack(
    rows: int, starts: Integers, stops: Integers, address: int, whole: int,
    heads: Words, tails: Words,
) -> int:  # fmt: skip
    """Give the first eight bytes of each string, and its last seven under five bits of its length.

    Those are all of a short string. Say if any is longer. With ``whole``, the rest of such a string
    is hashed into its head. There must be eight bytes from ``address`` on.
    """
    all_lengths = 0
    for first in range(0, rows, BATCH):
        stop = first + BATCH if first + BATCH < rows else rows
        for row in range(first, stop):
            last_word = stops[row] - 8 if stops[row] > 8 else 0  # none starts before the buffer
            first_word = starts[row] if starts[row] < last_word else last_word
            prefetch(address + last_word + _PAGE)
            heads[row] = load(address + first_word, uint64)
            tails[row] = load(address + last_word, uint64)
        for row in range(first, stop):  # with vector instructions, clear what is not of the string
            length = stops[row] - starts[row]
            bytes_after = 8 - stops[row] if stops[row] < 8 else 0
            bytes_before = 7 - length if length < 7 else 0
            last_eight = tails[row] << uint64((8 * bytes_after) & 63)
            last_seven = last_eight >> uint64(8)
            mark = (length & _SHORT) | (_LONG_MARK if length > _SHORT else 0)
            tails[row] = (last_seven >> uint64(8 * bytes_before)) | uint64(mark << _LENGTH_SHIFT)
            heads[row] *= uint64(length > 7)
            all_lengths |= length
    if whole:
        for row in range(rows):
            for word in range(starts[row] + 8, stops[row] - 7, 8):
                folded = heads[row] ^ (heads[row] >> HALF)
                heads[row] = folded * MIX + load(address + word, uint64)
    return all_lengths > _SHORT


@kernel
def match(
    rows: int, starts: Integers, stops: Integers, address: int,
    numbers: Numbers, originals: Integers, prefetched: int,
) -> int:  # fmt: skip
    """Say if each long string equals the first of its number, unless that number is 0.

    ``originals`` has room for an address and a length per number, and is filled in here.
    """
    for row in range(rows):
        text, length = address + starts[row], stops[row] - starts[row]
        if row + _AHEAD < prefetched:
            prefetch(ahead(originals, 2 * numbers[row + _AHEAD]))
            soon = originals[2 * numbers[row + _AHEAD // 2]]
            prefetch(soon)
            prefetch(soon + length)
        if length <= _SHORT or numbers[row] == 0:
            continue
        entry = ahead(originals, 2 * numbers[row])
        if entry[1] != length:
            if entry[1]:
                return False
            entry[0], entry[1] = text, length
        original = entry[0]
        while length > 40:  # from the end, until two comparisons cover all but the head
            length -= 16
            if differ(text + length, original + length, 16):
                return False
        early, late = 8 if length > 24 else 0, length - 16
        if differ(text + early, original + early, 16) | differ(text + late, original + late, 16):
            return False
    return True


@kernel
def find_characters(
    rows: int, objects: Integers, str_type: int, starts: Integers, stops: Integers, widths: Integers
) -> int:
    """Find the characters of Python objects. One that is no plain str gets the width 0."""
    for row in range(rows):
        if row + 2 * _AHEAD < rows:
            prefetch(objects[row + 2 * _AHEAD] + TYPE_AT)
            prefetch(objects[row + 2 * _AHEAD] + ASCII_AT + 7)
        address = objects[row]
        is_str = int64(load(address + TYPE_AT, uint64)) == str_type
        flags = int64(load(address + FLAGS_AT, uint8)) if is_str else 0
        starts[row] = stops[row] = address + 8  # so the word before them can be read
        widths[row] = 0
        if flags & COMPACT:
            start = address + (ASCII_AT if flags & ASCII else OTHER_AT)
            width, length = (flags >> 2) & 7, int64(load(address + LENGTH_AT, uint64))
            starts[row], stops[row] = start, start + length * width
            widths[row] = width << WIDTH_SHIFT
    return 0
