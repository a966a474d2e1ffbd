"""The pass over rows in Numba: a batch is sorted out with vector instructions, then added up."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import (
    int64,
    uint32,
    uint64,
)  # an unsigned index spares Numba the test for a negative one

from pandas_fitstats.numeric import engine, terms
from pandas_fitstats.numeric.intrinsics import (
    bits,
    frozen,
    inlined,
    kernel,
    plus,
    prefetch,
    stack,
    vector_adder,
)
from pandas_fitstats.numeric.rows import Block, StrayCodeError
from pandas_fitstats.numeric.terms import TERMS, Needs, Sums

_BLOCK = 1 << 18
TERMS_PER_THREAD = 1 << 19
MAX_THREADS = engine.MAX_THREADS
_BATCH = 128  # rows that stay in the first-level cache between the steps of the kernel
_AHEAD = 3 * _BATCH
_CHAIN = 64  # rows of a group between carries
_CACHED = 1 << 16  # floats in a table that needs no prefetching

_NONE_MISSING = frozen(np.zeros(_BLOCK, bool))
_NO_TERMS = (0.0,) * len(TERMS)

# A float's size is its bits without the sign. Sizes order as magnitudes do, with NaN on top.
_TINY_SIZE, _INFINITE_SIZE = np.array([terms.TINY, np.inf]).view(uint64) << uint64(1)
_NO_SIZE = ~uint64(0)

row_terms, row_faults = inlined(terms.row_terms), inlined(terms.row_faults)
is_usable, carry = inlined(terms.is_usable), inlined(terms.carry)
product = inlined(terms.product)


class _Record(NamedTuple):
    """Where things are in a group's record, which starts with its sums."""

    n: int  # an integer, followed by the count of dropped rows
    anchors: int  # the actual's, followed by each prediction's
    width: int  # whole vectors, so that none straddles two cache lines

    @classmethod
    def of(cls, needs: Needs, predictions: int) -> "_Record":
        sums = needs.width(predictions)
        return cls(sums, sums + 2, -(-(sums + 3 + predictions) // 4) * 4)


class Table:
    """Running sums per group. Threads may share it if they add to different groups."""

    block_length = _BLOCK

    def __init__(
        self, size: int, needs: Needs, predictions: int, anchors: np.ndarray | None
    ) -> None:
        self.needs, self.anchored = needs, anchors is not None
        at = _Record.of(needs, predictions)
        self.counts_at, self.anchors_at = (
            slice(at.n, at.anchors),
            slice(at.anchors, at.anchors + 1 + predictions),
        )
        memory = np.zeros(size * at.width + 8)
        aligned = -memory.ctypes.data % 64 // 8
        self.records = memory[aligned : aligned + size * at.width].reshape(size, at.width)
        self.totals = np.zeros((size, at.n))
        self.faults = np.zeros(size, np.uint8)
        self.may_have_tiny = self.has_infinite_prediction = False
        self.add_rows = _compile(needs, predictions)
        if anchors is not None:
            self.records[:, self.anchors_at] = anchors.T

    def add(self, codes: np.ndarray, block: Block, groups: slice = slice(None)) -> None:
        """Add the rows of these groups."""
        records, dtype = self.records.reshape(-1), np.result_type(*block.predictions)
        tiny, infinite, stray = self.add_rows(
            frozen(codes),
            frozen(block.actual),
            tuple(frozen(p.astype(dtype, copy=False)) for p in block.predictions),
            frozen(block.actual if block.weights is None else block.weights),
            _NONE_MISSING if block.missing is None else frozen(block.missing),
            *groups.indices(len(self.records))[:2],
            self.anchored,
            records,
            records.view(int64),
            self.totals.reshape(-1),
            self.faults,
        )
        if stray:
            raise StrayCodeError
        if tiny:
            self.may_have_tiny = True
        if infinite:
            self.has_infinite_prediction = True

    def sums(self, groups: np.ndarray) -> list[Sums]:
        columns = self.records.take(groups, axis=0).T.copy()
        (n, dropped), anchors = columns[self.counts_at].view(int64), columns[self.anchors_at]
        if n.max(initial=0) >= _CHAIN:
            columns[: self.counts_at.start] += self.totals.take(groups, axis=0).T
        faults, chain = self.faults[groups], np.minimum(n, _CHAIN) + 8
        if self.anchored:
            anchors[np.isnan(anchors)] = 0
        return [
            Sums(self.needs.named(columns, i), (anchors[0], own), n, dropped, faults, chain)
            for i, own in enumerate(anchors[1:])
        ]

    def occupied(self) -> np.ndarray:
        return np.logical_or(*self.records[:, self.counts_at].view(int64).T)


@cache
def _compile(needs: Needs, models: int) -> Any:
    """Make the kernel. It reports if it met tiny values, infinite predictions or stray codes."""
    weighted, spread, errors = needs
    n_at, anchors_at, width = _Record.of(needs, models)
    shared, own = needs.width(0), len(needs.own)
    add_all, add_own = vector_adder(needs.terms), vector_adder(needs.own)

    @inlined
    def read(actual: Any, predicted: Any, weights: Any, i: int) -> Any:
        w = np.float64(weights[uint64(i)]) if weighted else 1.0
        return np.float64(actual[uint64(i)]), np.float64(predicted[uint64(i)]), w

    @inlined
    def fetch_ahead(codes: Any, actual: Any, predictions: Any, weights: Any, i: int) -> None:
        """Let a later batch arrive from memory while this one is added."""
        prefetch(codes, i + _AHEAD)
        prefetch(actual, i + _AHEAD)
        prefetch(weights, i + _AHEAD)
        for model in range(models):
            prefetch(predictions[model], i + _AHEAD)

    @inlined
    def add(records: Any, at: int, model: int, sums: Any) -> None:
        if model:
            add_own(records, at + shared + model * own, sums)
        else:
            add_all(records, at, sums)

    @inlined
    def carry_over(records: Any, totals: Any, group: int) -> None:
        for k in range(n_at):
            total, recent = uint64(group * n_at + k), uint64(group * width + k)
            totals[total], records[recent] = carry(totals[total], records[recent])

    @kernel
    def add_rows(
        codes: Any, actual: Any, predictions: Any, weights: Any, missing: Any,
        low: int, high: int, anchored: bool,
        records: Any, counts: Any, totals: Any, faults: Any,
    ) -> tuple[bool, bool, bool]:  # fmt: skip
        gone, usable = stack(_BATCH, uint32), stack(_BATCH, uint32)
        kept, dropped = stack(_BATCH, uint32), stack(_BATCH, uint32)
        tiny = infinite = stray = False
        for start in range(0, len(codes), _BATCH):
            length = _BATCH if start + _BATCH < len(codes) else len(codes) - start

            # 1. Most batches are clean and all this thread's, which their extremes show cheaply.
            first = last = int64(codes[uint64(start)])
            least, most, signs, gaps = _NO_SIZE, uint64(0), uint64(0), False
            for j in range(length):
                y, p, w = read(actual, predictions[0], weights, start + j)
                code = int64(codes[uint64(start + j)])
                first, last = code if code < first else first, code if code > last else last
                least, most = _widened(least, most, y)
                least, most = _widened(least, most, p)
                if weighted:
                    least, most = _widened(least, most, w)
                    signs |= bits(w) | (bits(w) - uint64(1))  # the top bit is set unless w > 0
                gaps |= missing[uint64(start + j)]
                usable[uint64(j)], kept[uint64(j)] = (code >= low) & (code < high), start + j
            stray |= bool(first < 0 or last >= len(faults))
            if last < low or first >= high:
                continue
            for model in range(1, models):
                for j in range(length):
                    p = np.float64(predictions[model][uint64(start + j)])
                    least, most = _widened(least, most, p)
            tiny |= least < _TINY_SIZE
            clean = (most < _INFINITE_SIZE) & (int64(signs) >= 0) & ~gaps
            at, n_kept = first * width, length
            one_group = first == last and counts[uint64(at + n_at)] >= _CHAIN

            # 2. Otherwise, find and count the rows that are not usable.
            if not clean:
                for j in range(length):
                    gone[uint64(j)] = missing[uint64(start + j)]
                for model in range(models if models > 1 else 0):
                    for j in range(length):
                        p = np.float64(predictions[model][uint64(start + j)])
                        gone[uint64(j)] |= np.isnan(p)
                        infinite |= np.isinf(p)
                faulty = False
                for j in range(length):
                    y, p, w = read(actual, predictions[0], weights, start + j)
                    good = is_usable(y, p, w) & (gone[uint64(j)] == 0)
                    faulty |= row_faults(y, p, w) != 0
                    dropped[uint64(j)] = usable[uint64(j)] & ~good
                    usable[uint64(j)] &= good
                    n_kept -= ~good
                if one_group and not faulty:
                    counts[uint64(at + n_at + 1)] += length - n_kept
                else:
                    for j in range(_list_marked(dropped, start, length, dropped)):
                        i = int64(dropped[uint64(j)])
                        group = int64(codes[uint64(i)])
                        counts[uint64(group * width + n_at + 1)] += 1
                        if faulty and not gone[uint64(i - start)]:
                            y, p, w = read(actual, predictions[0], weights, i)
                            faults[uint64(group)] |= row_faults(y, p, w)

            # 3. A batch that is all one known group is summed with vector instructions.
            if one_group:
                for j in range(0, length, 8):
                    fetch_ahead(codes, actual, predictions, weights, start + j)
                for model in range(models):
                    sums = _NO_TERMS
                    y0 = records[uint64(at + anchors_at)]
                    p0 = records[uint64(at + anchors_at + 1 + model)]
                    for j in range(length):
                        y, p, w = read(actual, predictions[model], weights, start + j)
                        w = w if weighted else np.float64(usable[uint64(j)])
                        if not usable[uint64(j)]:
                            y = p = w = 0.0
                        sums = plus(sums, row_terms(y, p, w, y0, p0, spread, errors, product))
                    add(records, at, model, sums)
                counts[uint64(at + n_at)] += n_kept
                carry_over(records, totals, first)
                continue

            # 4. Any other is added row by row.
            if not clean or first < low or last >= high:
                n_kept = _list_marked(usable, start, length, kept)
            for j in range(n_kept if (high - low) * width > _CACHED else 0):
                at = int64(codes[kept[uint64(j)]]) * width
                prefetch(records, at)
                prefetch(records, at + width - 1)
            for j in range(n_kept):
                i = int64(kept[uint64(j)])
                if j & 3 == 0:
                    fetch_ahead(codes, actual, predictions, weights, i)
                group = int64(codes[uint64(i)])
                at = group * width
                n = counts[uint64(at + n_at)]
                counts[uint64(at + n_at)] = n + 1
                if n & (_CHAIN - 1) == 0:
                    if n:
                        carry_over(records, totals, group)
                    elif not anchored or np.isnan(records[uint64(at + anchors_at)]):
                        records[uint64(at + anchors_at)] = actual[uint64(i)]
                        for model in range(models):
                            p = np.float64(predictions[model][uint64(i)])
                            records[uint64(at + anchors_at + 1 + model)] = p
                y0 = records[uint64(at + anchors_at)]
                y, _, w = read(actual, predictions[0], weights, i)
                for model in range(models):
                    p = np.float64(predictions[model][uint64(i)])
                    p0 = records[uint64(at + anchors_at + 1 + model)]
                    add(records, at, model, row_terms(y, p, w, y0, p0, spread, errors, product))
        return tiny, infinite, stray

    return add_rows


@inlined
def _list_marked(marks: Any, start: int, length: int, rows: Any) -> Any:
    """List and count a batch's marked rows without a branch. ``rows`` may be ``marks`` itself."""
    count = uint64(0)
    for j in range(length):
        mark = marks[uint64(j)]
        rows[count] = start + j
        count += mark
    return int64(count)


@inlined
def _widened(least: Any, most: Any, x: Any) -> Any:
    """Widen a range of sizes by x. Less one, a zero wraps round and is never the least."""
    size = bits(x) << uint64(1)
    below = size - uint64(1)
    return below if below < least else least, size if size > most else most
