"""Numbering keys by a hash table. A key is two 64-bit words, its head and its tail."""

from numpy import int64, uint16, uint32, uint64

from pandas_fitstats.loops.kernels.compiling import (
    Flags,
    Integers,
    Numbers,
    ShortNumbers,
    Words,
    inlined,
    kernel,
)
from pandas_fitstats.loops.kernels.intrinsics import ahead, pointer, prefetch, stack

MIX = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
HALF = uint64(32)  # of a word
_BATCH = 256
_CACHED = 1 << 13  # keys that need no prefetching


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
