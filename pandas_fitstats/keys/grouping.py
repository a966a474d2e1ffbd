"""Several keys as one code per row, small enough to index a table of sums."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.keys.encoding import numbered
from pandas_fitstats.support.threads import blocks

_ALWAYS_DENSE = 1 << 14
_BLOCK = 1 << 16
_ZEROS = np.frombuffer(bytes(1 << 22), np.int32)  # read-only, and shared by all calls


class Grouping(NamedTuple):
    """Codes that sort as their keys do, first key first."""

    codes: Codes
    split: Callable[[np.ndarray], list[np.ndarray]]  # from these codes back to each key's


def group(keys: Sequence[Codes], rows: int) -> Grouping:
    if not keys:
        return Grouping(Codes(rows, 1, _zeros), lambda codes: [])
    grouping = _alone(keys[0])
    for key in keys[1:]:
        grouping = _product(grouping, _alone(key))
    return grouping if _is_dense(grouping.codes) else _compacted(grouping)


def occupied(codes: Codes) -> np.ndarray:
    """List the codes that have rows."""
    seen = np.zeros(codes.size, bool)
    for rows in blocks(codes.rows, _BLOCK):
        seen[codes.read(rows)] = True
    return np.flatnonzero(seen)


def first_rows(codes: Codes, groups: np.ndarray) -> np.ndarray:
    """Give the first row of each group, reading no further than the last of these."""
    first = np.full(codes.size, codes.rows)
    for rows in blocks(codes.rows, max(_BLOCK, codes.size)):
        np.minimum.at(first, codes.read(rows), np.arange(rows.start, rows.stop))
        if np.count_nonzero(first < codes.rows) == len(groups):
            break
    return first[groups]


def _alone(key: Codes) -> Grouping:
    return Grouping(key, lambda codes: [codes])


def _zeros(rows: slice) -> np.ndarray:
    length = rows.stop - rows.start
    return _ZEROS[:length] if length <= len(_ZEROS) else np.zeros(length, np.int32)


def _product(outer: Grouping, inner: Grouping) -> Grouping:
    if outer.codes.size * inner.codes.size >= 2**63:
        outer, inner = _compacted(outer), _compacted(inner)
    width = inner.codes.size
    size = outer.codes.size * width
    dtype = np.int32 if size < 2**31 else np.int64

    def read(rows: slice) -> np.ndarray:
        codes: np.ndarray = outer.codes.read(rows).astype(dtype)
        codes *= width
        codes += inner.codes.read(rows).astype(dtype, copy=False)
        return codes

    def split(codes: np.ndarray) -> list[np.ndarray]:
        quotient = codes // width
        return outer.split(quotient) + inner.split(codes - quotient * width)

    return Grouping(Codes(outer.codes.rows, size, read), split)


def _is_dense(codes: Codes) -> bool:
    """Say if the table would be small or a quarter full, stopping as soon as that is clear."""
    is_small = codes.size <= min(_ALWAYS_DENSE, 1024 + 4 * codes.rows)
    if is_small or codes.size <= codes.rows // 16:
        return True
    if codes.size > 4 * codes.rows:
        return False
    seen = np.zeros(codes.size, bool)
    count, wanted = 0, codes.size // 4
    parts = blocks(codes.rows, max(_BLOCK, codes.size // 16))
    for done, rows in enumerate(parts, 1):
        seen[codes.read(rows)] = True
        gained = int(np.count_nonzero(seen)) - count
        count += gained
        at_this_rate = count + gained * (len(parts) - done)
        if count >= wanted or at_this_rate < wanted:
            break
    return count >= wanted


def _compacted(grouping: Grouping) -> Grouping:
    compact, labels, _ = numbered(grouping.codes.array())
    return Grouping(compact, lambda codes: grouping.split(labels(codes).astype(np.int64)))
