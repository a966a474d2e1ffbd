"""The pass over rows in Numba: a batch is sorted out with vector instructions, then added up."""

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
    pointer,
    prefetch,
    stack,
    vector_adder,
)
from pandas_fitstats.numeric.terms import TERMS, Needs

_BATCH = 128  # rows that stay in the first-level cache between the steps of the kernel
_AHEAD = 3 * _BATCH
CHAIN = 64  # rows of a group between carries
_RUN = 12  # the mean length from which runs of one group are summed apart
_CACHED = 1 << 16  # floats in a table that needs no prefetching

_NO_TERMS = (0.0,) * len(TERMS)
_SSE = TERMS.index("sse")  # finite only if all values and weights are

# A float's size is its bits without the sign. Sizes order as magnitudes do, with NaN on top.
_TINY_SIZE, _INFINITE_SIZE = np.array([terms.TINY, np.inf]).view(uint64) << uint64(1)
_NO_SIZE = ~uint64(0)

row_terms, row_faults = inlined(terms.row_terms), inlined(terms.row_faults)
is_usable, carry = inlined(terms.is_usable), inlined(terms.carry)
actual_terms, product = inlined(terms.actual_terms), inlined(terms.product)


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
        w = np.float64(weights[i]) if weighted else 1.0
        return np.float64(actual[i]), np.float64(predicted[i]), w

    @inlined
    def terms_of(y: Any, p: Any, w: Any, y0: Any, p0: Any) -> Any:
        return row_terms(y, p, w, actual_terms(y, w, y0, product), p0, spread, errors, product)

    @inlined
    def fetch_ahead(codes: Any, actual: Any, predicted: Any, weights: Any, i: int) -> None:
        """Let a later batch arrive from memory while this one is added."""
        prefetch(codes, i + _AHEAD)
        prefetch(actual, i + _AHEAD)
        prefetch(predicted, i + _AHEAD)
        prefetch(weights, i + _AHEAD)

    @inlined
    def add(records: Any, at: int, model: int, sums: Any) -> None:
        if model:
            add_own(records, at + shared + model * own, sums)
        else:
            add_all(records, at, sums)

    @inlined
    def anchor(
        records: Any, at: int, anchored: bool, actual: Any, predictions: Any, i: int
    ) -> None:
        """Anchor a new group on this row, unless it was given anchors."""
        if not anchored or np.isnan(records[at + anchors_at]):
            records[at + anchors_at] = actual[i]
            for model in range(models):
                records[at + anchors_at + 1 + model] = pointer(predictions[model])[i]

    @inlined
    def carry_over(records: Any, totals: Any, group: int) -> None:
        for k in range(n_at):
            total, recent = group * n_at + k, group * width + k
            totals[total], records[recent] = carry(totals[total], records[recent])

    @kernel
    def add_rows(
        codes: Any, actual: Any, predictions: Any, weights: Any, missing: Any,
        low: int, high: int, anchored: bool,
        records: Any, counts: Any, totals: Any, faults: Any,
    ) -> tuple[bool, bool, bool]:  # fmt: skip
        rows, groups, head = len(codes), len(faults), pointer(predictions[0])
        codes, actual, weights = pointer(codes), pointer(actual), pointer(weights)
        records, counts, totals = pointer(records), pointer(counts), pointer(totals)
        missing, faults = pointer(missing), pointer(faults)
        gone, usable = stack(_BATCH, uint32), stack(_BATCH, uint32)
        kept, dropped = stack(_BATCH, uint32), stack(_BATCH, uint32)
        tiny = infinite = stray = False

        # 0. A lone group is summed with no check beforehand, for as long as its rows prove clean.
        done = 0
        while lone and done + 2 * _BATCH <= rows:
            if counts[n_at] == 0 and not anchored:
                anchor(records, 0, anchored, actual, predictions, 0)
            y0, p0 = records[anchors_at], records[anchors_at + 1]
            sums, least, signs, gaps = _NO_TERMS, _NO_SIZE, uint64(0), False
            for j in range(2 * _BATCH):
                y, p, w = read(actual, head, weights, done + j)
                sums = plus(sums, terms_of(y, p, w, y0, p0))
                least = _widened(_widened(least, least, y)[0], least, p)[0]
                if weighted:
                    least, signs = _widened(least, least, w)[0], signs | _sign(w)
                gaps |= missing[done + j] != 0
            if gaps or int64(signs) < 0 or not np.isfinite(sums[_SSE] + y0):
                break
            tiny |= least < _TINY_SIZE
            add(records, 0, 0, sums)
            carry_over(records, totals, 0)
            counts[n_at] += 2 * _BATCH
            done += 2 * _BATCH

        for start in range(done, rows, _BATCH):
            length = _BATCH if start + _BATCH < rows else rows - start

            # 1. Most batches are clean and all this thread's, which their extremes show cheaply.
            first = last = before = int64(codes[start])
            runs = 1
            for j in range(length):
                code = int64(codes[start + j])
                first, last = code if code < first else first, code if code > last else last
                runs, before = runs + (code != before), code
                usable[j], kept[j] = (code >= low) & (code < high), start + j
            stray |= bool(first < 0 or last >= groups)
            if last < low or first >= high:
                continue
            least, most, signs, gaps = _NO_SIZE, uint64(0), uint64(0), False
            for j in range(length):
                y, p, w = read(actual, head, weights, start + j)
                least, most = _widened(least, most, y)
                least, most = _widened(least, most, p)
                if weighted:
                    least, most = _widened(least, most, w)
                    signs |= _sign(w)
                gaps |= missing[start + j] != 0
            for model in range(1, models):
                predicted = pointer(predictions[model])
                for j in range(length):
                    least, most = _widened(least, most, np.float64(predicted[start + j]))
            tiny |= least < _TINY_SIZE
            clean = (most < _INFINITE_SIZE) & (int64(signs) >= 0) & ~gaps
            n_kept = length

            # 2. Otherwise, find and count the rows that are not usable.
            if not clean:
                for j in range(length):
                    gone[j] = missing[start + j]
                for model in range(models if models > 1 else 0):
                    predicted = pointer(predictions[model])
                    for j in range(length):
                        p = np.float64(predicted[start + j])
                        gone[j] |= np.isnan(p)
                        infinite |= np.isinf(p)
                faulty = False
                for j in range(length):
                    y, p, w = read(actual, head, weights, start + j)
                    good = is_usable(y, p, w) & (gone[j] == 0)
                    faulty |= row_faults(y, p, w) != 0
                    dropped[j] = usable[j] & ~good
                    usable[j] &= good
                    n_kept -= ~good
                if runs == 1 and not faulty:
                    counts[first * width + n_at + 1] += length - n_kept
                else:
                    for j in range(_list_marked(dropped, start, length, dropped)):
                        i = int64(dropped[j])
                        group = int64(codes[i])
                        counts[group * width + n_at + 1] += 1
                        if faulty and not gone[i - start]:
                            y, p, w = read(actual, head, weights, i)
                            faults[group] |= row_faults(y, p, w)

            # 3. Long runs of one group are summed with vector instructions.
            if runs * _RUN * models <= length:
                for j in range(0, length, 8):
                    fetch_ahead(codes, actual, head, weights, start + j)
                begin = 0
                while begin < length:
                    if not usable[begin]:
                        begin += 1
                        continue
                    group, end = int64(codes[start + begin]), begin if runs > 1 else length
                    while end < length and codes[start + end] == group:
                        end += 1
                    at, n = group * width, 0
                    if counts[at + n_at] == 0:
                        anchor(records, at, anchored, actual, predictions, start + begin)
                    for model in range(models):
                        sums, n, predicted = _NO_TERMS, 0, pointer(predictions[model])
                        y0 = records[at + anchors_at]
                        p0 = records[at + anchors_at + 1 + model]
                        for j in range(begin, end):
                            y, p, w = read(actual, predicted, weights, start + j)
                            w = w if weighted else np.float64(usable[j])
                            if not usable[j]:
                                y = p = w = 0.0
                            sums = plus(sums, terms_of(y, p, w, y0, p0))
                            n += usable[j]
                        add(records, at, model, sums)
                        for j in range(begin, end if model else 0, 8):
                            prefetch(predicted, start + j + _AHEAD)
                    counts[at + n_at] += n
                    if counts[at + n_at] >= CHAIN:
                        carry_over(records, totals, group)
                    begin = end
                continue

            # 4. Any other is added row by row.
            if not clean or first < low or last >= high:
                n_kept = _list_marked(usable, start, length, kept)
            for j in range(n_kept if (high - low) * width > _CACHED else 0):
                at = int64(codes[kept[j]]) * width
                prefetch(records, at)
                prefetch(records, at + width - 1)
            for j in range(n_kept):
                i = int64(kept[j])
                if j & 3 == 0:
                    fetch_ahead(codes, actual, head, weights, i)
                    for model in range(1, models):
                        prefetch(pointer(predictions[model]), i + _AHEAD)
                group = int64(codes[i])
                at = group * width
                n = counts[at + n_at]
                counts[at + n_at] = n + 1
                if n & (CHAIN - 1) == 0:
                    if n:
                        carry_over(records, totals, group)
                    else:
                        anchor(records, at, anchored, actual, predictions, i)
                y0 = records[at + anchors_at]
                y, _, w = read(actual, head, weights, i)
                for model in range(models):
                    p = np.float64(pointer(predictions[model])[i])
                    p0 = records[at + anchors_at + 1 + model]
                    add(records, at, model, terms_of(y, p, w, y0, p0))
        return tiny, infinite, stray

    return add_rows


@inlined
def _list_marked(marks: Any, start: int, length: int, rows: Any) -> Any:
    """List and count a batch's marked rows without a branch. ``rows`` may be ``marks`` itself."""
    count = 0
    for j in range(length):
        mark = marks[j]
        rows[count] = start + j
        count += mark
    return count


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
