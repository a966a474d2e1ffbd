"""The pass over rows in NumPy: terms for a cache-sized block, added up with ``np.add.at``.

Rounding grows with the length of a running sum, so those are kept short: runs of one group are
summed pairwise, and sums are carried over between blocks.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pandas_fitstats.numeric.rows import Block
from pandas_fitstats.numeric.terms import (
    Needs,
    Sums,
    actual_terms,
    carry,
    is_usable,
    row_faults,
    row_terms,
)
from pandas_fitstats.numeric.wide import quiet

_BLOCK = 1 << 16
_CACHED = 1 << 16  # groups whose sums stay in cache
ROWS_PER_THREAD = 1 << 18
MAX_THREADS = 2  # np.add.at holds the GIL
_CARRY_FROM = 64
_LONGEST_CHAIN = 256
_RUN = 16  # the mean length from which runs pay
_RUN_CHAIN = 64  # summing a run rounds no more than so many additions
_GLANCE = 256  # rows that show whether to look for runs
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
        self.anchors = np.full((needs.anchors(predictions), size), np.nan)
        if anchors is not None:
            self.anchors[:] = anchors
        self.recent, self.total = np.zeros((2, needs.width(predictions), size))
        self.n_recent, self.n_total, self.dropped = np.zeros((3, size), np.int64)
        self.faults = np.zeros(size, np.uint8)
        self.chain = 0  # the longest running sum so far
        self.due = False  # to be carried over before the next block
        self.has_infinite_prediction = False  # among several

    @quiet
    def add(self, codes: np.ndarray, block: Block) -> None:
        if self.due:
            self._carry_over()
        codes, columns = self._usable(codes, block)
        if not len(codes):
            return
        if self.size == 1:
            self._add_run(0, columns)
        elif (changes := _long_runs(codes)) is not None:
            self._add_runs(codes, columns, changes)
        elif self.size * _LONGEST_CHAIN <= len(codes):  # few groups: sorting makes long runs
            self._add_sorted(codes, columns, _sorting(codes, self.size))
        else:
            self._add_rows(codes.astype(np.intp, copy=False), columns)

    def sums(self, groups: np.ndarray) -> list[Sums]:
        terms, n = self.recent.take(groups, axis=1), self.n_recent[groups]
        if (carried := self.n_total[groups]).any():
            terms, n = terms + self.total.take(groups, axis=1), n + carried
        anchors = self.anchors.take(groups, axis=1)
        anchors[np.isnan(anchors)] = 0
        rest = n, self.dropped[groups], self.faults[groups], np.minimum(n, self.chain) + 4
        return self.needs.split(terms, anchors, *rest)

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
            order = _sorting(codes >> self.size.bit_length() - 8, 256)
            codes, columns = codes.take(order), [column.take(order) for column in columns]
        np.add.at(self.n_recent, codes, 1)
        longest = int(
            (self.n_recent if self.size < len(codes) else self.n_recent.take(codes)).max()
        )
        if longest > _LONGEST_CHAIN:
            heavy = self.n_recent > _LONGEST_CHAIN
            rank = (np.cumsum(heavy, dtype=np.uint16) * heavy).take(codes)
            order = _sorting(rank, int(np.count_nonzero(heavy)) + 1)
            light, rows = np.split(order, [len(rank) - np.count_nonzero(rank)])
            np.subtract.at(self.n_recent, codes.take(rows), 1)
            self._add_sorted(codes, columns, rows)
            codes, columns = codes.take(light), [column.take(light) for column in columns]
        self.chain, self.due = max(self.chain, min(longest, _LONGEST_CHAIN)), longest > _CARRY_FROM
        if not len(codes):
            return
        y0, scratch = self._actual_anchors(codes, columns), np.empty(len(codes))
        terms = self._terms(columns, y0, lambda anchors: anchors.take(codes, mode="wrap"))
        for sums, term in zip(self.recent, terms, strict=True):
            np.add.at(sums, codes, _multiplied(term, scratch))

    def _add_sorted(self, codes: np.ndarray, columns: list[np.ndarray], order: np.ndarray) -> None:
        codes = codes.take(order)
        self._add_runs(codes, [column.take(order) for column in columns], codes[1:] != codes[:-1])

    def _add_runs(self, codes: np.ndarray, columns: list[np.ndarray], changes: np.ndarray) -> None:
        bounds = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(codes)]])
        if len(bounds) == 2:
            return self._add_run(codes[0], columns)
        starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
        codes, scratch = codes[starts], np.empty(len(codes))
        np.add.at(self.n_recent, codes, lengths)
        repeats = np.count_nonzero(codes[1:] < codes[:-1])  # a group may have that many more runs
        self.chain, self.due = max(self.chain, _RUN_CHAIN + int(repeats)), True
        y0 = self._actual_anchors(codes, [column[starts] for column in columns]).repeat(lengths)
        terms = self._terms(columns, y0, lambda anchors: anchors[codes].repeat(lengths))
        for sums, term in zip(self.recent, terms, strict=True):
            np.add.at(sums, codes, np.add.reduceat(_multiplied(term, scratch), starts))

    def _add_run(self, code: int, columns: list[np.ndarray]) -> None:
        """Add rows that are all of one group, where a product and its sum are one step."""
        self.n_recent[code] += len(columns[0])
        self.chain, self.due = max(self.chain, _RUN_CHAIN), True
        if np.isnan(self.anchors[0, code]):
            self.anchors[:, code] = [column[0] for column in columns[: len(self.anchors)]]
        terms = self._terms(columns, self.anchors[0, code], lambda anchors: anchors[code])
        self.recent[:, code] += [_dot(*x) if isinstance(x, tuple) else x.sum() for x in terms]

    def _terms(
        self, columns: list[np.ndarray], y0: Any, per_row: Callable[..., Any]
    ) -> Iterator[Any]:
        """Give the terms in the order of the sums, with ``per_row`` spreading anchors over rows."""
        needs, (y, *predictions) = self.needs, columns
        w = predictions.pop() if needs.weighted else _One()
        shared = actual_terms(y, w, y0, _factors)
        for i, p in enumerate(predictions):
            p0 = needs.predicted and per_row(self.anchors[i + 1])
            terms = row_terms(y, p, w, shared, p0, needs.predicted, needs.errors, _factors)
            yield from (terms[k] for k in (needs.own if i else needs.terms))
            del terms, p0  # the next prediction reuses their memory while it is in cache

    def _actual_anchors(self, codes: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
        """Look up each row's. A new group takes all its anchors from one of its rows."""
        y0 = self.anchors[0].take(codes, mode="wrap")  # the fastest mode; no code wraps
        if not np.isnan(y0.min()):
            return y0
        new = np.isnan(y0)
        rows = slice(None) if new.all() else np.flatnonzero(new)
        for anchors, column in zip(self.anchors, columns, strict=False):
            anchors[codes[rows]] = column[rows]
        return self.anchors[0].take(codes, mode="wrap")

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


def _multiplied(term: Any, scratch: np.ndarray) -> np.ndarray:
    """Finish a term that is still a pair of factors."""
    return np.multiply(term[0], term[1], out=scratch) if isinstance(term, tuple) else term


def _long_runs(codes: np.ndarray) -> np.ndarray | None:
    """Mark where the code changes, if runs are long and no group has too many of them."""
    if np.count_nonzero(codes[1:_GLANCE] != codes[:_GLANCE][:-1]) > _GLANCE // 4:
        return None
    changes = codes[1:] != codes[:-1]
    runs = np.count_nonzero(changes) + 1
    long = runs * _RUN <= len(codes)
    return changes if long and (runs <= _LONGEST_CHAIN or (codes[1:] >= codes[:-1]).all()) else None


def _sorting(codes: np.ndarray, size: int) -> np.ndarray:
    """In 8 or 16 bits, NumPy sorts by radix."""
    return codes.astype(np.min_scalar_type(size - 1), copy=False).argsort(kind="stable")


def _dot(a: np.ndarray, b: np.ndarray) -> Any:
    whole = len(a) - len(a) % _PIECE
    dots = a[:whole].reshape(-1, 1, _PIECE) @ b[:whole].reshape(-1, _PIECE, 1)
    return dots.sum() if whole == len(a) else dots.sum() + a[whole:] @ b[whole:]
