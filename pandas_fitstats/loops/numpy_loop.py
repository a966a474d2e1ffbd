"""The pass over rows in NumPy: terms for a cache-sized block, added up with ``np.add.at``.

Rounding grows with the length of a running sum, so those are kept short: runs of one group are
summed pairwise, and sums are carried over between blocks.
"""

from collections.abc import Callable, Iterator
from typing import ClassVar, TypeAlias

import numpy as np

from pandas_fitstats.loops.table import ACTUAL, ACTUAL_SUMS, PREDICTIONS, WEIGHTS, Layout
from pandas_fitstats.stats.rows import Block, is_usable, row_faults
from pandas_fitstats.stats.terms import Sums, carry
from pandas_fitstats.stats.wide import quiet

# What rows add to a sum. It may be left as two factors, since a dot product needs no temporary.
_Addend: TypeAlias = np.ndarray | tuple[np.ndarray, np.ndarray]

_BLOCK = 1 << 16
_CACHED = 1 << 16  # groups whose sums stay in cache
_CARRY_FROM = 64
_LONGEST_CHAIN = 256
_RUN = 16  # the mean length from which runs pay
_RUN_CHAIN = 64  # summing a run rounds no more than so many additions
_GLANCE = 256  # rows that show whether to look for runs
_PIECE = 256  # of a dot product; BLAS starts no threads for so few


class NumpyTable:
    """Running sums per group, with a row of the arrays for each number of the layout."""

    rows_per_thread: ClassVar[int] = 1 << 18
    max_threads: ClassVar[int] = 2  # np.add.at holds the GIL
    shareable: ClassVar[bool] = False

    def __init__(self, layout: Layout, size: int, anchors: np.ndarray | None) -> None:
        self.layout, self.size = layout, size
        self.anchors = np.full((layout.anchors, size), np.nan)
        if anchors is not None:
            self.anchors[:] = anchors
        self.recent, self.total = np.zeros((2, layout.sums, size))
        self.largest = np.zeros((layout.largest, size))
        self.n_recent, self.n_total, self.dropped = np.zeros((3, size), np.int64)
        self.faults = np.zeros(size, np.uint8)
        self.chain = 0  # the longest running sum so far
        self.due = False  # to be carried over before the next block
        self.extremes = ACTUAL | WEIGHTS | PREDICTIONS  # this loop does not look
        self.has_infinite_prediction = False
        # Without weights, the count of rows stands for the first two sums.
        self.summed = self.recent[0 if layout.needs.weighted else ACTUAL_SUMS.index("sy") :]

    def block_length(self, tables: int) -> int:
        """Longer blocks suit a table too large for the cache, and threads that vie for the GIL."""
        if self.size > _CACHED:
            return 4 * _BLOCK
        return _BLOCK if tables == 1 else 3 * _BLOCK if self.size == 1 else 2 * _BLOCK

    @quiet
    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        if self.due:
            self._carry_over()
        codes, block = self._usable(codes, block)
        if not len(codes):
            return
        kept = [
            (block.pair(i), term) for i in range(self.layout.models) for term in self.layout.kept
        ]
        for largest, (pair, term) in zip(self.largest, kept, strict=True):
            np.maximum.at(largest, codes, term.of_rows(pair))
        if self.size == 1:
            self._add_run(0, block)
        elif (changes := _long_runs(codes)) is not None:
            self._add_runs(codes, block, changes)
        elif self.size * _LONGEST_CHAIN <= len(codes):  # few groups: sorting makes long runs
            self._add_sorted(codes, block, sorting(codes, self.size))
        else:
            self._add_rows(codes.astype(np.intp, copy=False), block)

    def sums(self, groups: np.ndarray) -> list[Sums]:
        sums, n = self.recent.take(groups, axis=1), self.n_recent[groups]
        if (carried := self.n_total[groups]).any():
            sums, n = sums + self.total.take(groups, axis=1), n + carried
        anchors = self.anchors.take(groups, axis=1)
        anchors[np.isnan(anchors)] = 0
        counts = n + self.dropped[groups], n, self.faults[groups], np.minimum(n, self.chain) + 4
        return self.layout.unpack(sums, self.largest.take(groups, axis=1), anchors, counts)

    def occupied(self) -> np.ndarray:
        return (self.n_recent + self.n_total + self.dropped) > 0

    def _usable(self, codes: np.ndarray, block: Block) -> tuple[np.ndarray, Block]:
        """Count the rows that cannot be used, and give the others as float64."""
        y, *predictions = (x.astype(float, copy=False) for x in (block.actual, *block.predictions))
        w = None if block.weights is None else block.weights.astype(float, copy=False)
        floats = Block(y, predictions, w, None, block.further)
        if (block.missing is None or not block.missing.any()) and len(codes):
            finite = all(np.isfinite(_dot(y, p)) for p in predictions)
            if finite and (w is None or (w.min() > 0 and w.max() < np.inf)):
                return codes, floats
        if len(predictions) > 1:
            self.has_infinite_prediction |= any(np.isinf(p).any() for p in predictions)
        y, p, w = floats.without(block.missing).floats()
        usable = is_usable(y, p, w)
        dropped = np.flatnonzero(~usable)
        np.add.at(self.dropped, codes.take(dropped), 1)
        suspects = dropped[~np.isnan(y.take(dropped))]
        faults = row_faults(y.take(suspects), p.take(suspects), w.take(suspects))
        if len(faulty := np.flatnonzero(faults)):
            np.bitwise_or.at(self.faults, codes[suspects[faulty]], faults[faulty].astype(np.uint8))
        kept = np.flatnonzero(usable)
        return codes.take(kept), floats.take(kept)

    def _add_rows(self, codes: np.ndarray, block: Block) -> None:
        """Add row by row, except for the groups that have too many rows for that."""
        if self.size > _CACHED:  # roughly in order, the rows sweep through the table once
            order = sorting(codes >> self.size.bit_length() - 8, 256)
            codes, block = codes.take(order), block.take(order)
        np.add.at(self.n_recent, codes, 1)
        counts = self.n_recent if self.size < len(codes) else self.n_recent.take(codes)
        longest = int(counts.max())
        if longest > _LONGEST_CHAIN:
            heavy = self.n_recent > _LONGEST_CHAIN
            rank = (np.cumsum(heavy, dtype=np.uint16) * heavy).take(codes)
            order = sorting(rank, int(np.count_nonzero(heavy)) + 1)
            light, rows = np.split(order, [len(rank) - np.count_nonzero(rank)])
            np.subtract.at(self.n_recent, codes.take(rows), 1)
            self._add_sorted(codes, block, rows)
            codes, block = codes.take(light), block.take(light)
        self.chain, self.due = max(self.chain, min(longest, _LONGEST_CHAIN)), longest > _CARRY_FROM
        if not len(codes):
            return
        y0, scratch = self._actual_anchors(codes, block), np.empty(len(codes))
        addends = self._addends(block, y0, lambda anchors: anchors.take(codes, mode="wrap"))
        for sums, addend in zip(self.summed, addends, strict=True):
            np.add.at(sums, codes, _multiplied(addend, scratch))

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
        y0 = self._actual_anchors(codes, block.take(starts)).repeat(lengths)
        addends = self._addends(block, y0, lambda anchors: anchors[codes].repeat(lengths))
        for sums, addend in zip(self.summed, addends, strict=True):
            np.add.at(sums, codes, np.add.reduceat(_multiplied(addend, scratch), starts))

    def _add_run(self, code: int, block: Block) -> None:
        """Add rows that are all of one group, where a product and its sum are one step."""
        self.n_recent[code] += len(block.actual)
        self.chain, self.due = max(self.chain, _RUN_CHAIN), True
        if np.isnan(self.anchors[0, code]):
            first = [column[0] for column in (block.actual, *block.predictions)]
            self.anchors[:, code] = first[: len(self.anchors)]
        addends = self._addends(block, self.anchors[0, code], lambda anchors: anchors[code])
        self.summed[:, code] += [_dot(*x) if isinstance(x, tuple) else x.sum() for x in addends]

    def _addends(
        self, block: Block, y0: np.ndarray, per_row: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[_Addend]:
        """Give what the rows add to each sum in turn. ``per_row`` spreads anchors over the rows."""
        needs, w = self.layout.needs, block.weights

        def weighted(values: np.ndarray) -> np.ndarray:
            return values if w is None else w * values

        if w is not None:
            yield from (w, (w, w))
        dy = block.actual - y0
        wy = weighted(dy)
        yield from (wy, (wy, dy))
        for model in range(self.layout.models):
            pair = block.pair(model)
            we = weighted(pair.error)
            yield we, pair.error
            if needs.predicted:
                dp = pair.p - per_row(self.anchors[1 + model])
                wp = weighted(dp)
                yield from (wp, (wp, dp), (wy, dp))
            if needs.errors:
                yield from (we, abs(we))
            for term in self.layout.added:
                yield term.of_rows(pair) if w is None else (w, term.of_rows(pair))

    def _actual_anchors(self, codes: np.ndarray, block: Block) -> np.ndarray:
        """Look up each row's. A new group takes all its anchors from one of its rows."""
        y0 = self.anchors[0].take(codes, mode="wrap")  # the fastest mode; no code wraps
        if not np.isnan(y0.min()):
            return y0
        new = np.isnan(y0)
        rows = slice(None) if new.all() else np.flatnonzero(new)
        for anchors, column in zip(self.anchors, (block.actual, *block.predictions), strict=False):
            anchors[codes[rows]] = column[rows]
        return self.anchors[0].take(codes, mode="wrap")

    def _carry_over(self) -> None:
        few = self.size <= _CACHED // 16
        due = slice(None) if few else np.flatnonzero(self.n_recent > _CARRY_FROM // 2)
        self.total[:, due], self.recent[:, due] = carry(self.total[:, due], self.recent[:, due])
        self.n_total[due] += self.n_recent[due]
        self.n_recent[due], self.due = 0, False


def _multiplied(addend: _Addend, scratch: np.ndarray) -> np.ndarray:
    return np.multiply(addend[0], addend[1], out=scratch) if isinstance(addend, tuple) else addend


def _long_runs(codes: np.ndarray) -> np.ndarray | None:
    """Mark where the code changes, if runs are long and no group has too many of them."""
    if np.count_nonzero(codes[1:_GLANCE] != codes[:_GLANCE][:-1]) > _GLANCE // 4:
        return None
    changes = codes[1:] != codes[:-1]
    runs = np.count_nonzero(changes) + 1
    long = runs * _RUN <= len(codes)
    return changes if long and (runs <= _LONGEST_CHAIN or (codes[1:] >= codes[:-1]).all()) else None


def sorting(codes: np.ndarray, size: int) -> np.ndarray:
    """In 8 or 16 bits, NumPy sorts by radix."""
    return codes.astype(np.min_scalar_type(size - 1), copy=False).argsort(kind="stable")


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    if len(a) < 16 * _PIECE:
        return (a * b).sum()
    whole = len(a) - len(a) % _PIECE
    dots = a[:whole].reshape(-1, 1, _PIECE) @ b[:whole].reshape(-1, _PIECE, 1)
    return dots.sum() if whole == len(a) else dots.sum() + a[whole:] @ b[whole:]
