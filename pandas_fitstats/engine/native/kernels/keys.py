"""Numbering keys by a hash table, and moving rows by their codes.

A key is two 64-bit words, its head and its tail.
"""

from numpy import int64, uint8, uint16, uint32, uint64

from pandas_fitstats.engine.native.kernels.batch import read_places
from pandas_fitstats.engine.native.kernels.compiling import (
    Flags,
    Integers,
    Numbers,
    ShortNumbers,
    Words,
    inlined,
    kernel,
)
from pandas_fitstats.engine.native.kernels.constants import (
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
from pandas_fitstats.engine.native.kernels.intrinsics import (
    ahead,
    differ,
    load,
    pointer,
    prefetch,
    stack,
)

MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
HALF = uint64(32)  # of a word
_BATCH = 256
_CACHED = 1 << 13  # keys that need no prefetching

_AHEAD = 32  # rows between those that are read and those that are fetched
_SHORT = 15  # the most bytes that two words hold beside a length
_LONG_MARK = 16  # in place of a length, so that a long string never passes for a short one
_LENGTH_SHIFT = 56  # to a tail's highest byte
_PAGE = 4096


@inlined
def _hash(head: int, tail: int) -> int:
    word = head * MIX + tail
    folded = word ^ (word >> HALF)
    return (folded * MIX) >> HALF  # type: ignore[return-value]


@kernel
def number_keys(
    rows: int, heads: Words, tails: Words, has_gaps: int, missing: Flags,
    slots: Numbers, size: int, known: Words, count: int, out: Numbers, new_rows: Integers,
) -> int:  # fmt: skip
    """Give each row the number of its key. List the rows that bring a new key, and count them.

    ``slots`` is a hash table of the numbers from 1 to ``count``, whose size is a power of two.
    ``known`` holds the two words of each number. A missing row brings no new key.
    """
    homes = stack(_BATCH, int64)
    new_keys = 0
    for start in range(0, rows, _BATCH):
        length = _BATCH if start + _BATCH < rows else rows - start
        for j in range(length):
            homes[j] = _hash(heads[start + j], tails[start + j]) & uint64(size - 1)
        if count > _CACHED:
            for j in range(length):
                prefetch(ahead(slots, homes[j]))
            for j in range(length):
                prefetch(ahead(known, 2 * slots[homes[j]]))
        for j in range(length):
            row, slot = start + j, homes[j]
            head, tail, number = heads[row], tails[row], int64(slots[slot])
            prefetch(ahead(heads, row + 2 * _BATCH))
            while number and (known[2 * number] ^ head) | (known[2 * number + 1] ^ tail):
                slot = (slot + 1) & (size - 1)  # it holds another key
                number = int64(slots[slot])
            if not number and not (has_gaps and missing[row]):
                new_rows[new_keys] = row
                new_keys += 1
                number = int64(count + new_keys)
                slots[slot] = number
                known[2 * number], known[2 * number + 1] = head, tail
            out[row] = number
    return new_keys


@kernel
def look_up(rows: int, numbers: ShortNumbers, wide: int, table: Numbers, out: Numbers) -> int:
    """Do ``table.take(numbers)``, which would first widen them. Wide ones have 32 bits."""
    for i in range(rows):
        out[i] = table[pointer(numbers, uint32)[i] if wide else pointer(numbers, uint16)[i]]
    return 0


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


@kernel
def count_codes(length: int, source: Integers, size: int, counts: Integers) -> int:
    """Count the rows of each code. Like ``scatter``, stop and give False at a stray one."""
    codes = stack(BATCH, int64)
    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(source, 0, start, rows, size, 1, codes):
            return False
        for row in range(rows):
            counts[codes[row]] += 1
    return True


@kernel
def scatter(
    length: int, source: Integers, size: int, places: Integers, values: Words, out: Words, room: int
) -> int:
    """Put each value at the next place of its code, unless that is past the ``room`` of ``out``."""
    codes = stack(BATCH, int64)
    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(source, 0, start, rows, size, 1, codes):
            return False
        for row in range(rows):
            place = places[codes[row]]
            if uint64(place) >= uint64(room):
                return False
            places[codes[row]] = place + 1
            out[place] = values[start + row]
            prefetch(ahead(out, place + 8))
    return True
