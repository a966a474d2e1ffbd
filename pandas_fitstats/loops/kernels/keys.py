"""Numbering keys by a hash table, and moving rows to their groups. A key is two 64-bit words."""

from numpy import int64, uint8, uint16, uint32, uint64

from pandas_fitstats.loops.kernels.compiling import Integers, Numbers, Words, kernel
from pandas_fitstats.loops.kernels.intrinsics import ahead, load, pointer, prefetch, stack

MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
HALF = uint64(32)  # of a word
_BATCH = 256
_CACHED = 1 << 13  # keys that need no prefetching


@kernel
def number_keys(
    rows: int, heads: Words, tails: Words, missing: int,
    slots: Numbers, size: int, known: Words, count: int, out: Numbers, new: Integers,
) -> int:  # fmt: skip
    """Give each row the number of its key, and list and count the new keys.

    ``slots`` holds numbers, and ``known`` the two words of each. A missing row brings no new key.
    """
    homes, found = stack(_BATCH, int64), 0
    for start in range(0, rows, _BATCH):
        length = _BATCH if start + _BATCH < rows else rows - start
        for j in range(length):
            word = heads[start + j] * MIX + tails[start + j]
            homes[j] = (word ^ word >> HALF) * MIX >> HALF & uint64(size - 1)
        if count > _CACHED:
            for j in range(length):
                prefetch(ahead(slots, homes[j]))
            for j in range(length):
                prefetch(ahead(known, 2 * slots[homes[j]]))
        for j in range(length):
            i, at = start + j, homes[j]
            head, tail, number = heads[i], tails[i], int64(slots[at])
            prefetch(ahead(heads, i + 2 * _BATCH))
            while number and (known[2 * number] ^ head) | (known[2 * number + 1] ^ tail):
                at = (at + 1) & (size - 1)
                number = int64(slots[at])
            if not number and not (missing and load(missing + i, uint8)):
                new[found] = i
                found += 1
                slots[at] = number = int64(count + found)
                known[2 * number], known[2 * number + 1] = head, tail
            out[i] = number
    return found


@kernel
def look_up(rows: int, numbers: int, wide: int, table: Numbers, out: Numbers) -> int:
    """Do ``table.take(numbers)`` for numbers of 16 or 32 bits, which NumPy would first widen."""
    for i in range(rows):
        out[i] = table[pointer(numbers, uint32)[i] if wide else pointer(numbers, uint16)[i]]
    return 0


@kernel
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
