"""The pass over rows in NumPy: terms for a cache-sized block, added up with ``np.add.at``.

Rounding grows with the length of a running sum, so those are kept short: runs of one group are
summed pairwise, and sums are carried over between blocks.
"""

from typing import Any

import numpy as np

from pandas_fitstats.numeric.rows import Block
from pandas_fitstats.numeric.terms import Needs, Sums, carry, is_usable, row_faults, row_terms
from pandas_fitstats.numeric.wide import quiet

_BLOCK = 1 << 16
_CACHED = 1 << 16  # groups whose sums stay in cache
ROWS_PER_THREAD = 1 << 18
MAX_THREADS = 2  # np.add.at holds the GIL
_CARRY_FROM = 64
_LONGEST_CHAIN = 256
_RUN = 64  # the mean length from which runs pay; summing one rounds no more than so many additions
_PIECE = 256  # of a dot product; BLAS starts no threads for so few


def block_length(groups: int, threads: int) -> int:
    """Longer blocks suit a table too large for the cache, and threads, which vie for the GIL."""
    if groups > _CACHED:
        return 4 * _BLOCK
    return _BLOCK if threads == 1 else 3 * _BLOCK if groups == 1 else 2 * _BLOCK


class _One:
    """The weight of unweighted rows, which costs nothing to multiply by."""

    def __mul__(self, other: Any) -> Any:
        return other


class Table:
    """Running sums per group."""

    may_have_tiny = None  # this loop does not look

    def __init__(
        self, size: int, needs: Needs, predictions: int, anchors: np.ndarray | None
    ) -> None:
        self.size, self.needs = size, needs
        self.anchors = (
            np.full((1 + predictions, size), np.nan) if anchors is None else anchors.copy()
        )
        self.recent, self.total = np.zeros((2, needs.width(predictions), size))
        self.n_recent, self.n_total, self.dropped = np.zeros((3, size), np.int64)
        self.faults = np.zeros(size, np.uint8)
        self.chain = 0  # the longest running sum so far
        self.due = False  # to be carried over before the next block
        self.has_infinite_prediction = False  # among several

    @quiet()
    def add(self, codes: np.ndarray, block: Block) -> None:
        if self.due:
            self._carry_over()
        codes, columns = self._usable(codes, block)
        changes = codes[1:] != codes[:-1] if self.size > 1 else np.zeros(0, bool)
        runs = int(np.count_nonzero(changes)) + 1
        if runs * _RUN <= len(codes) and (
            runs <= _LONGEST_CHAIN or (codes[1:] >= codes[:-1]).all()
        ):
            self._add_runs(codes, columns, changes)
        elif self.size * _LONGEST_CHAIN <= len(codes):  # few groups: sorting makes long runs
            self._add_sorted(codes, columns, codes.astype(np.uint16).argsort(kind="stable"))
        elif len(codes):
            self._add_rows(codes.astype(np.intp, copy=False), columns)

    @quiet()
    def sums(self, groups: np.ndarray) -> list[Sums]:
        terms, n = self.recent.take(groups, axis=1), self.n_recent[groups]
        if (carried := self.n_total[groups]).any():
            terms, n = terms + self.total.take(groups, axis=1), n + carried
        anchors = self.anchors.take(groups, axis=1)
        anchors[np.isnan(anchors)] = 0
        rest = n, self.dropped[groups], self.faults[groups], np.minimum(n, self.chain) + 4
        return [
            Sums(self.needs.named(terms, i), (anchors[0], own), *rest)
            for i, own in enumerate(anchors[1:])
        ]

    def occupied(self) -> np.ndarray:
        return (self.n_recent + self.n_total + self.dropped) > 0

    def _usable(self, codes: np.ndarray, block: Block) -> tuple[np.ndarray, list[np.ndarray]]:
        """Count the rows that cannot be used. Give the others' actual, predictions and weights."""
        columns = [x.astype(float, copy=False) for x in (block.actual, *block.predictions)]
        weights = [] if block.weights is None else [block.weights.astype(float, copy=False)]
        if (block.missing is None or not block.missing.any()) and len(codes):
            finite = all(np.isfinite(_dot(columns[0], p)) for p in columns[1:])
            if finite and all(w.min() > 0 and w.max() < np.inf for w in weights):
                return codes, columns + weights
        if len(block.predictions) > 1:
            self.has_infinite_prediction |= any(np.isinf(p).any() for p in columns[1:])
        y, p, w = block.floats()
        usable = is_usable(y, p, w)
        dropped = np.flatnonzero(~usable)
        np.add.at(self.dropped, codes.take(dropped), 1)
        suspects = dropped[~np.isnan(y.take(dropped))]
        faults = row_faults(y.take(suspects), p.take(suspects), w.take(suspects))
        if len(faulty := np.flatnonzero(faults)):
            np.bitwise_or.at(self.faults, codes[suspects[faulty]], faults[faulty].astype(np.uint8))
        kept = np.flatnonzero(usable)
        return codes.take(kept), [column.take(kept) for column in columns + weights]

    def _add_rows(self, codes: np.ndarray, columns: list[np.ndarray]) -> None:
        """Add row by row, except for the groups that have too many rows for that."""
        if self.size > _CACHED:  # roughly in order, the rows sweep through the table once
            order = (codes >> self.size.bit_length() - 8).astype(np.uint8).argsort(kind="stable")
            codes, columns = codes.take(order), [column.take(order) for column in columns]
        np.add.at(self.n_recent, codes, 1)
        longest = int(
            (self.n_recent if self.size < len(codes) else self.n_recent.take(codes)).max()
        )
        if longest > _LONGEST_CHAIN:
            heavy = self.n_recent > _LONGEST_CHAIN
            rank = (np.cumsum(heavy, dtype=np.uint16) * heavy).take(codes)
            light, rows = np.split(
                rank.argsort(kind="stable"), [len(rank) - np.count_nonzero(rank)]
            )
            np.subtract.at(self.n_recent, codes.take(rows), 1)
            self._add_sorted(codes, columns, rows)
            codes, columns = codes.take(light), [column.take(light) for column in columns]
        self.chain, self.due = max(self.chain, min(longest, _LONGEST_CHAIN)), longest > _CARRY_FROM
        if len(codes):
            self._add_terms(codes, columns, None)

    def _add_sorted(self, codes: np.ndarray, columns: list[np.ndarray], order: np.ndarray) -> None:
        codes = codes.take(order)
        self._add_runs(codes, [column.take(order) for column in columns], codes[1:] != codes[:-1])

    def _add_runs(self, codes: np.ndarray, columns: list[np.ndarray], changes: np.ndarray) -> None:
        bounds = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(codes)]])
        codes = codes[bounds[:-1]]
        np.add.at(self.n_recent, codes, bounds[1:] - bounds[:-1])
        repeats = np.count_nonzero(codes[1:] < codes[:-1])  # a group may have that many more runs
        self.chain, self.due = max(self.chain, _RUN + int(repeats)), True
        self._add_terms(codes, columns, bounds)

    def _add_terms(
        self, codes: np.ndarray, columns: list[np.ndarray], bounds: np.ndarray | None
    ) -> None:
        """Add the rows to their codes, or the runs between the bounds to theirs."""
        needs, sums = self.needs, iter(self.recent)
        w = columns.pop() if needs.weighted else _One()
        y, *predictions = columns
        anchored = columns if needs.predicted else [y]
        if bounds is None:
            y0, *p0 = self._anchors(codes, anchored)
        else:
            y0, *p0 = self._anchors(codes, [column[bounds[:-1]] for column in anchored])
            if len(codes) > 1:
                y0, *p0 = (x.repeat(bounds[1:] - bounds[:-1]) for x in (y0, *p0))
        scratch = np.empty(len(y))
        for i, p in enumerate(predictions):
            terms = row_terms(y, p, w, y0, p0 and p0[i], needs.predicted, needs.errors, _factors)
            for k in needs.own if i else needs.terms:
                np.add.at(next(sums), codes, _summands(terms[k], bounds, scratch))

    def _anchors(self, codes: np.ndarray, columns: list[np.ndarray]) -> list[np.ndarray]:
        """Look up the anchors. A new group takes them from one of its rows."""
        y0 = self.anchors[0].take(codes, mode="wrap")  # the fastest mode; no code wraps
        if np.isnan(y0.min()):
            new = np.isnan(y0)
            rows = slice(None) if new.all() else np.flatnonzero(new)
            for anchors, values in zip(self.anchors, columns, strict=False):
                anchors[codes[rows]] = values[rows]
            y0 = self.anchors[0].take(codes, mode="wrap")
        return [y0, *(x.take(codes, mode="wrap") for x in self.anchors[1 : len(columns)])]

    def _carry_over(self) -> None:
        due = (
            slice(None)
            if self.size <= _CACHED // 16
            else np.flatnonzero(self.n_recent > _CARRY_FROM // 2)
        )
        self.total[:, due], self.recent[:, due] = carry(self.total[:, due], self.recent[:, due])
        self.n_total[due] += self.n_recent[due]
        self.n_recent[due], self.due = 0, False


def _factors(a: Any, b: Any) -> tuple[Any, Any]:
    return a, b


def _summands(term: Any, bounds: np.ndarray | None, scratch: np.ndarray) -> np.ndarray:
    """Give a term for each row, or its sum over each run. It may still be a pair of factors."""
    if isinstance(term, tuple):
        if bounds is not None and len(bounds) == 2:
            return _dot(term[0], term[1])
        term = np.multiply(term[0], term[1], out=scratch)
    return term if bounds is None else np.add.reduceat(term, bounds[:-1])


def _dot(a: np.ndarray, b: np.ndarray) -> Any:
    whole = len(a) - len(a) % _PIECE
    dots = a[:whole].reshape(-1, 1, _PIECE) @ b[:whole].reshape(-1, _PIECE, 1)
    return dots.sum() + a[whole:] @ b[whole:]
