"""The pass over rows in NumPy: terms for a cache-sized block, added up with ``np.add.at``.

Rounding grows with the length of a running sum, so those are kept short: runs of one group are
summed pairwise, and sums are carried over between blocks.
"""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from pandas_fitstats.engine.native.kernels.constants import ACTUAL, PREDICTIONS, WEIGHTS
from pandas_fitstats.engine.record import Addend, Counts, Record, Sums
from pandas_fitstats.engine.sorting import radix_order
from pandas_fitstats.moments.rows import Block, is_usable, row_faults
from pandas_fitstats.moments.terms import carry
from pandas_fitstats.moments.wide import quiet

_BLOCK = 1 << 16
_CACHED = 1 << 16  # groups whose sums stay in cache
_CARRY_FROM = 64
_LONGEST_CHAIN = 256
_RUN = 16  # the mean length from which runs pay
_RUN_CHAIN = 64  # summing a run rounds no more than so many additions
_GLANCE = 256  # rows that show whether to look for runs
_PIECE = 256  # of a dot product; BLAS starts no threads for so few


class NumpyLoop:
    """Running sums per group, with a row of the arrays for each number of the record."""

    max_threads: ClassVar[int] = 2  # np.add.at holds the GIL
    shareable: ClassVar[bool] = False

    def __init__(self, record: Record, size: int, anchors: np.ndarray | None) -> None:
        self.record, self.size = record, size
        self.anchors = np.full((record.anchors, size), np.nan)
        if anchors is not None:
            self.anchors[:] = anchors
        self.lacks_anchors = np.isnan(self.anchors[0])
        self.recent, self.total = np.zeros((2, record.sums, size))
        self.largest = np.zeros((record.largest, size))
        self.n_recent, self.n_total, self.dropped = np.zeros((3, size), np.int64)
        self.faults = np.zeros(size, np.uint8)
        self.chain = 0  # the longest running sum so far
        self.due = False  # to be carried over before the next block
        self.extremes = ACTUAL | WEIGHTS | PREDICTIONS  # this loop does not look
        self.has_infinite_prediction = False

    def block_length(self, loops: int) -> int:
        """Longer blocks suit a table too large for the cache, and threads that vie for the GIL."""
        if self.size > _CACHED:
            return 4 * _BLOCK
        if loops == 1:
            return _BLOCK
        return 3 * _BLOCK if self.size == 1 else 2 * _BLOCK

    @quiet
    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        if self.due:
            self._carry_over()
        codes, block = self._usable(codes, block)
        if not len(codes):
            return
        if self.record.kept:
            kept = (term.of_rows(pair) for pair in block.pairs() for term in self.record.kept)
            for largest, values in zip(self.largest, kept, strict=True):
                np.maximum.at(largest, codes, values)
        if self.size == 1:
            self._add_run(0, block)
        elif (changes := _long_runs(codes)) is not None:
            self._add_runs(codes, block, changes)
        elif self.size * _LONGEST_CHAIN <= len(codes):  # few groups: sorting makes long runs
            self._add_sorted(codes, block, radix_order(codes, self.size))
        else:
            self._add_rows(codes.astype(np.intp, copy=False), block)

    def sums(self, groups: np.ndarray) -> list[Sums]:
        sums, n = self.recent.take(groups, axis=1), self.n_recent[groups]
        if (carried := self.n_total[groups]).any():
            sums, n = sums + self.total.take(groups, axis=1), n + carried
        anchors = self.anchors.take(groups, axis=1)
        anchors[np.isnan(anchors)] = 0
        chain = np.minimum(n, self.chain) + 4
        counts = Counts(n + self.dropped[groups], n, self.faults[groups], chain)
        return self.record.unpack(counts, anchors, sums, self.largest.take(groups, axis=1))

    def occupied(self) -> np.ndarray:
        return (self.n_recent + self.n_total + self.dropped) > 0

    def _usable(self, codes: np.ndarray, block: Block) -> tuple[np.ndarray, Block]:
        """Count the rows that cannot be used, and give the others as float64."""
        floats = block.as_floats()
        if len(codes) and _is_all_usable(floats):
            return codes, floats
        predictions = floats.predictions
        if len(predictions) > 1:
            self.has_infinite_prediction |= any(np.isinf(p).any() for p in predictions)
        y, p, w = floats.floats()
        usable = is_usable(y, p, w)
        dropped = np.flatnonzero(~usable)
        np.add.at(self.dropped, codes.take(dropped), 1)
        suspects = dropped[~np.isnan(y.take(dropped))]
        faults = row_faults(y.take(suspects), p.take(suspects), w.take(suspects))
        if len(faulty := np.flatnonzero(faults)):
            np.bitwise_or.at(self.faults, codes[suspects[faulty]], faults[faulty].astype(np.uint8))
        kept = np.flatnonzero(usable)
        return codes.take(kept), floats._replace(missing=None).take(kept)

    def _add_rows(self, codes: np.ndarray, block: Block) -> None:
        """Add row by row, except for the groups that have too many rows for that."""
        if self.size > _CACHED:  # roughly in order, the rows sweep through the table once
            order = radix_order(codes >> (self.size.bit_length() - 8), 256)
            codes, block = codes.take(order), block.take(order)
        np.add.at(self.n_recent, codes, 1)
        counts = self.n_recent if self.size < len(codes) else self.n_recent.take(codes)
        longest = int(counts.max())
        if longest > _LONGEST_CHAIN:
            light = self._add_heavy_groups(codes, block)
            codes, block = codes.take(light), block.take(light)
        self.chain = max(self.chain, min(longest, _LONGEST_CHAIN))
        self.due = longest > _CARRY_FROM
        if not len(codes):
            return
        self._anchor_new_groups(codes, block)
        scratch = np.empty(len(codes))
        addends = self._addends(block, lambda anchors: anchors.take(codes, mode="wrap"))
        for sums, addend in zip(self.recent, addends, strict=True):
            np.add.at(sums, codes, _multiplied(addend, scratch))

    def _add_heavy_groups(self, codes: np.ndarray, block: Block) -> np.ndarray:
        """Add the groups with too many rows as runs, and give the other rows."""
        is_heavy = self.n_recent > _LONGEST_CHAIN
        rank_or_zero = (np.cumsum(is_heavy, dtype=np.uint16) * is_heavy).take(codes)
        order = radix_order(rank_or_zero, int(np.count_nonzero(is_heavy)) + 1)
        light, heavy = np.split(order, [len(codes) - np.count_nonzero(rank_or_zero)])
        np.subtract.at(self.n_recent, codes.take(heavy), 1)  # their runs count them again
        self._add_sorted(codes, block, heavy)
        return light

    def _add_sorted(self, codes: np.ndarray, block: Block, order: np.ndarray) -> None:
        codes = codes.take(order)
        self._add_runs(codes, block.take(order), codes[1:] != codes[:-1])

    def _add_runs(self, codes: np.ndarray, block: Block, changes: np.ndarray) -> None:
        bounds = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(codes)]])
        if len(bounds) == 2:
            return self._add_run(codes[0], block)
        starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
        codes, scratch = codes[starts], np.empty(len(codes))
        np.add.at(self.n_recent, codes, lengths)
        repeats = np.count_nonzero(codes[1:] < codes[:-1])  # a group may have that many more runs
        self.chain, self.due = max(self.chain, _RUN_CHAIN + int(repeats)), True
        self._anchor_new_groups(codes, block.take(starts))
        addends = self._addends(block, lambda anchors: anchors[codes].repeat(lengths))
        for sums, addend in zip(self.recent, addends, strict=True):
            np.add.at(sums, codes, np.add.reduceat(_multiplied(addend, scratch), starts))

    def _add_run(self, code: int, block: Block) -> None:
        """Add rows that are all of one group, where a product and its sum are one step."""
        self.n_recent[code] += len(block.actual)
        self.chain, self.due = max(self.chain, _RUN_CHAIN), True
        self._anchor_new_groups(np.array([code]), block.take(slice(1)))
        addends = self._addends(block, lambda anchors: anchors[code])
        self.recent[:, code] += [_total(addend) for addend in addends]

    def _addends(
        self, block: Block, per_row: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[Addend]:
        """``per_row`` spreads the groups' anchors over the rows."""
        return self.record.addends(block.pairs(), block.weights, map(per_row, self.anchors))

    def _anchor_new_groups(self, codes: np.ndarray, block: Block) -> None:
        """A new group takes all its anchors from one of its rows."""
        is_new_row = self.lacks_anchors.take(codes, mode="wrap")  # the fastest mode; none wraps
        if is_new_row.any():
            rows = slice(None) if is_new_row.all() else np.flatnonzero(is_new_row)
            anchored = self.record.anchored(block.take(rows).pairs())
            for anchors, values in zip(self.anchors, anchored, strict=True):
                anchors[codes[rows]] = values
            self.lacks_anchors[codes[rows]] = False

    def _carry_over(self) -> None:
        few = self.size <= _CACHED // 16
        due = slice(None) if few else np.flatnonzero(self.n_recent > _CARRY_FROM // 2)
        self.total[:, due], self.recent[:, due] = carry(self.total[:, due], self.recent[:, due])
        self.n_total[due] += self.n_recent[due]
        self.n_recent[due], self.due = 0, False


def _multiplied(addend: Addend, scratch: np.ndarray) -> np.ndarray:
    return np.multiply(addend[0], addend[1], out=scratch) if isinstance(addend, tuple) else addend


def _total(addend: Addend) -> float:
    return _dot(*addend) if isinstance(addend, tuple) else addend.sum()


def _is_all_usable(block: Block) -> bool:
    """Show cheaply that no row of float64 is dropped, as in most blocks."""
    if block.missing is not None and block.missing.any():
        return False
    weights = block.weights
    if weights is not None and not (weights.min() > 0 and weights.max() < np.inf):
        return False
    if any(np.isnan(column.min()) for column in block.extra_columns()):
        return False
    return all(np.isfinite(_dot(block.actual, predicted)) for predicted in block.predictions)


def _long_runs(codes: np.ndarray) -> np.ndarray | None:
    """Mark where the code changes, if runs are long and no group has too many of them."""
    head = codes[:_GLANCE]
    if np.count_nonzero(head[1:] != head[:-1]) > _GLANCE // 4:
        return None
    changes = codes[1:] != codes[:-1]
    runs = np.count_nonzero(changes) + 1
    if runs * _RUN > len(codes):
        return None
    return changes if runs <= _LONGEST_CHAIN or (codes[1:] >= codes[:-1]).all() else None


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    if len(a) < 16 * _PIECE:
        return (a * b).sum()
    whole = len(a) - len(a) % _PIECE
    dots = a[:whole].reshape(-1, 1, _PIECE) @ b[:whole].reshape(-1, _PIECE, 1)
    return dots.sum() if whole == len(a) else dots.sum() + a[whole:] @ b[whole:]
