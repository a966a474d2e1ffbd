"""Numbering keys by a hash table of 64-bit words, and moving rows to their groups."""

from numpy import int64, uint16, uint32, uint64

from pandas_fitstats.loops.kernels.intrinsics import (
    Bytes,
    Integers,
    Numbers,
    Words,
    ahead,
    pointer,
    prefetch,
    stack,
)

MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = uint64(32)  # of a word
_BATCH = 256
_CACHED = 1 << 13  # keys that need no prefetching


def number_words(
    rows: int, words: Words, missing: Bytes,
    slots: Numbers, size: int, known: Words, count: int, out: Numbers, new: Integers,
) -> int:  # fmt: skip
    """Give each row the number of its word, or 0 if it is missing. List and count the new keys."""
    homes, found = stack(_BATCH, uint32), 0
    for start in range(0, rows, _BATCH):
        length = _BATCH if start + _BATCH < rows else rows - start
        for j in range(length):
            word = words[start + j]
            homes[j] = (word ^ word >> _HALF) * MIX >> _HALF & uint64(size - 1)
        if count > _CACHED:
            for j in range(length):
                prefetch(ahead(slots, homes[j]))
            for j in range(length):
                prefetch(ahead(known, slots[homes[j]]))
        for j in range(length):
            i, at = start + j, int64(homes[j])
            prefetch(ahead(words, i + 2 * _BATCH))
            while slots[at] and known[slots[at]] != words[i]:
                at = (at + 1) & (size - 1)
            if missing[i]:
                out[i] = 0
                continue
            if not slots[at]:
                new[found] = i
                found += 1
                slots[at], known[count + found] = count + found, words[i]
            out[i] = slots[at]
    return found


def look_up(rows: int, numbers: int, wide: int, table: Numbers, out: Numbers) -> int:
    """Do ``table.take(numbers)`` for numbers of 16 or 32 bits, which NumPy would first widen."""
    for i in range(rows):
        out[i] = table[pointer(numbers, uint32)[i] if wide else pointer(numbers, uint16)[i]]
    return 0


def scatter(
    rows: int, codes: Numbers, places: Integers, values: Words, out: Words, move: int
) -> int:
    """Give each row the next place of its group and, with ``move``, put its value there."""
    for i in range(rows):
        place = places[codes[i]]
        places[codes[i]] = place + 1
        if move:
            out[place] = values[i]
            prefetch(ahead(out, place + 8))
    return 0
