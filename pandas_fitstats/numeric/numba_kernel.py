"""The pass over rows in Numba: a batch is sorted out with vector instructions, then added up.

Indexes are cast to unsigned, which spares Numba the test for a negative one.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint32, uint64

from pandas_fitstats.numeric import terms
from pandas_fitstats.numeric.intrinsics import (
    bits,
    inlined,
    kernel,
    plus,
    prefetch,
    stack,
    vector_adder,
)
from pandas_fitstats.numeric.terms import TERMS, Needs

_BATCH = 128  # rows that stay in the first-level cache between the steps of the kernel
_AHEAD = 3 * _BATCH
CHAIN = 64  # rows of a group between carries
_CACHED = 1 << 16  # floats in a table that needs no prefetching

_NO_TERMS = (0.0,) * len(TERMS)
_SSE = TERMS.index("sse")  # finite only if all values and weights are

# A float's size is its bits without the sign. Sizes order as magnitudes do, with NaN on top.
_TINY_SIZE, _INFINITE_SIZE = np.array([terms.TINY, np.inf]).view(uint64) << uint64(1)
_NO_SIZE = ~uint64(0)

row_terms, row_faults = inlined(terms.row_terms), inlined(terms.row_faults)
is_usable, carry = inlined(terms.is_usable), inlined(terms.carry)
product = inlined(terms.product)


class Record(NamedTuple):
    """Where things are in a group's record, which starts with its sums."""

    n: int  # an integer, followed by the count of dropped rows
    anchors: int  # the actual's, followed by each prediction's
    width: int  # whole vectors, so that none straddles two cache lines

    @classmethod
    def of(cls, needs: Needs, predictions: int) -> "Record":
        sums = needs.width(predictions)
        return cls(sums, sums + 2, -(-(sums + 3 + predictions) // 4) * 4)


@cache
def make_kernel(needs: Needs, models: int, lone: bool) -> Any:
    """Make the kernel. It reports if it met tiny values, infinite predictions or stray codes.

    ``lone`` is for one group and one prediction, where memory is the limit.
    """
    weighted, spread, errors = needs
    n_at, anchors_at, width = Record.of(needs, models)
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

        # 0. A lone group is summed with no check beforehand, for as long as its rows prove clean.
        done = 0
        while lone and done + 2 * _BATCH <= len(codes):
            if counts[n_at] == 0 and not anchored:
                records[anchors_at], records[anchors_at + 1] = actual[0], predictions[0][0]
            y0, p0 = records[anchors_at], records[anchors_at + 1]
            sums, least, signs, gaps = _NO_TERMS, _NO_SIZE, uint64(0), False
            for j in range(2 * _BATCH):
                y, p, w = read(actual, predictions[0], weights, done + j)
                sums = plus(sums, row_terms(y, p, w, y0, p0, spread, errors, product))
                least = _widened(_widened(least, least, y)[0], least, p)[0]
                if weighted:
                    least, signs = _widened(least, least, w)[0], signs | _sign(w)
                gaps |= missing[uint64(done + j)]
            if gaps or int64(signs) < 0 or not np.isfinite(sums[_SSE] + y0):
                break
            tiny |= least < _TINY_SIZE
            add(records, 0, 0, sums)
            carry_over(records, totals, 0)
            counts[n_at] += 2 * _BATCH
            done += 2 * _BATCH

        for start in range(done, len(codes), _BATCH):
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
                    signs |= _sign(w)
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
            one_group = first == last and counts[uint64(at + n_at)] >= CHAIN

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
                if n & (CHAIN - 1) == 0:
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
def _sign(w: Any) -> Any:
    """Give a word whose top bit is set unless w is above zero."""
    return bits(w) | (bits(w) - uint64(1))


@inlined
def _widened(least: Any, most: Any, x: Any) -> Any:
    """Widen a range of sizes by x. Less one, a zero wraps round and is never the least."""
    size = bits(x) << uint64(1)
    below = size - uint64(1)
    return below if below < least else least, size if size > most else most
