"""The pass over rows in Numba: a batch is sorted out with vector instructions, then added up.

Compiling takes as long as the code is, so a branch on a constant, which is pruned, pays.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import int64, uint32, uint64

from pandas_fitstats.numeric import terms
from pandas_fitstats.numeric.intrinsics import bits, inlined, kernel, plus, pointer, prefetch, stack
from pandas_fitstats.numeric.numba_record import CHAIN, Record, operations
from pandas_fitstats.numeric.terms import TERMS, Needs

_BATCH = 128  # rows that stay in the first-level cache between the steps of the kernel
_LINE = 8  # floats in a cache line
_AHEAD = 3 * _BATCH
_RUN = 12  # the mean length from which runs of one group are summed apart, for each prediction
_CACHED = 1 << 16  # floats in a table that needs no prefetching

_NO_TERMS = (0.0,) * len(TERMS)
_SY, _SSE = TERMS.index("sy"), TERMS.index("sse")  # finite only if rows and anchor are

# A float's size is its bits without the sign. Sizes order as magnitudes do, with NaN on top.
_TINY_SIZE, _INFINITE_SIZE = np.array([terms.TINY, np.inf]).view(uint64) << uint64(1)
_NONE, _ONE, _NO_SIZE = uint64(0), uint64(1), ~uint64(0)

is_usable, row_faults = inlined(terms.is_usable), inlined(terms.row_faults)


@cache
def make_kernel(needs: Needs, models: int, lone: bool) -> Any:
    """Make the kernel. It reports if it met tiny values, infinite predictions or stray codes.

    It adds the rows of the groups from ``low`` up to ``high``. ``lone`` is for a single group.
    """
    weighted, several, unchecked = needs.weighted, models > 1, lone and models == 1
    n_at, _, width = Record.of(needs, models)
    terms_of, add, anchor, carry_over, add_row = operations(needs, models)

    @inlined
    def read(actual: Any, predicted: Any, weights: Any, i: int) -> Any:
        w = np.float64(weights[i]) if weighted else 1.0
        return np.float64(actual[i]), np.float64(predicted[i]), w

    @inlined
    def fetch_rows(codes: Any, columns: Any, count: int, i: int) -> None:
        """Let a later batch, with so many predictions, arrive while this one is added."""
        prefetch(codes, i + _AHEAD)
        prefetch(columns[0], i + _AHEAD)
        prefetch(columns[2], i + _AHEAD)
        for model in range(count):
            prefetch(pointer(columns[1][model]), i + _AHEAD)

    @inlined
    def fetch_record(records: Any, group: int) -> None:
        for k in range(0, width, _LINE):
            prefetch(records, group * width + k)

    @kernel
    def add_rows(
        codes: Any, actual: Any, predictions: Any, weights: Any, missing: Any,
        low: int, high: int, anchored: bool,
        records: Any, counts: Any, totals: Any, faults: Any,
    ) -> tuple[bool, bool, bool]:  # fmt: skip
        rows, groups, large = len(codes), len(faults), (high - low) * width > _CACHED
        actual, head, weights = pointer(actual), pointer(predictions[0]), pointer(weights)
        codes, missing, faults = pointer(codes), pointer(missing), pointer(faults)
        records, counts = pointer(records), pointer(counts)
        columns = actual, predictions, weights
        table = records, counts, pointer(totals), anchored
        usable, listed = stack(_BATCH, uint32), stack(_BATCH, uint32)
        gone = stack(_BATCH, uint32)
        tiny = infinite = stray = False

        # 0. One group and prediction are summed with no check beforehand, while they prove clean.
        done = 0
        while unchecked and done + 2 * _BATCH <= rows:
            if counts[n_at] == 0 and not anchored:
                anchor(table, 0, columns, done)
            sums, least, signs, gaps = _NO_TERMS, _NO_SIZE, _NONE, False
            for i in range(done, done + 2 * _BATCH):
                y, p, w = read(actual, head, weights, i)
                sums = plus(sums, terms_of(records, 0, 0, y, p, w))
                least = _widened(_widened(least, least, y)[0], least, p)[0]
                if weighted:
                    least, signs = _widened(least, least, w)[0], signs | _sign(w)
                gaps |= missing[i] != 0
            if gaps or int64(signs) < 0 or not np.isfinite(sums[_SSE] + sums[_SY]):
                break
            tiny |= least < _TINY_SIZE
            add(records, 0, 0, sums)
            carry_over(table, 0)
            counts[n_at] += 2 * _BATCH
            done += 2 * _BATCH

        for start in range(done, rows, _BATCH):
            stop = start + _BATCH if start + _BATCH < rows else rows

            # 1. Most batches are clean and all this thread's, which their extremes show cheaply.
            first = last = before = int64(codes[start])
            runs = 1
            for i in range(start, stop):
                code = int64(codes[i])
                first, last = code if code < first else first, code if code > last else last
                runs, before = runs + (code != before), code
            stray |= bool(first < 0 or last >= groups)
            if last < low or first >= high:
                continue
            least, most, signs, gaps = _NO_SIZE, _NONE, _NONE, False
            for i in range(start, stop):
                y, p, w = read(actual, head, weights, i)
                least, most = _widened(least, most, y)
                least, most = _widened(least, most, p)
                if weighted:
                    least, most = _widened(least, most, w)
                    signs |= _sign(w)
                gaps |= missing[i] != 0
            if several:
                for model in range(1, models):
                    predicted = pointer(predictions[model])
                    for i in range(start, stop):
                        least, most = _widened(least, most, np.float64(predicted[i]))
            tiny |= least < _TINY_SIZE
            clean = (most < _INFINITE_SIZE) & (int64(signs) >= 0) & ~gaps
            in_runs = runs * _RUN * models <= stop - start

            # 2. Such a batch is added row by row, unless it has long runs of one group.
            if not lone and clean & (first >= low) & (last < high) & ~in_runs:
                for line in range(start, stop, _LINE):
                    fetch_rows(codes, columns, models, line)
                    for i in range(line, line + _LINE if large & (line + _BATCH < rows) else 0):
                        fetch_record(records, int64(codes[i + _BATCH // 2]))
                    for i in range(line, line + _LINE if line + _LINE < stop else stop):
                        add_row(table, int64(codes[i]), columns, i)
                continue

            # 3. In any other, find and count the rows that are not usable.
            for i in range(start, stop):
                usable[i - start] = (codes[i] >= low) & (codes[i] < high)
                gone[i - start] = missing[i]
            if not clean:
                if several:
                    for model in range(models):
                        predicted = pointer(predictions[model])
                        for i in range(start, stop):
                            gone[i - start] |= np.isnan(np.float64(predicted[i]))
                            infinite |= np.isinf(np.float64(predicted[i]))
                faulty, n = False, 0
                for j in range(stop - start):
                    y, p, w = read(actual, head, weights, start + j)
                    good = is_usable(y, p, w) & (gone[j] == 0)
                    faulty |= row_faults(y, p, w) != 0
                    listed[j] = usable[j] & ~good
                    usable[j] &= good
                    n += ~good
                if runs == 1 and not faulty:
                    counts[first * width + n_at + 1] += n
                else:
                    for j in range(_list_marked(listed, start, stop, listed)):
                        row = int64(listed[j])
                        counts[codes[row] * width + n_at + 1] += 1
                        if faulty and not gone[row - start]:
                            y, p, w = read(actual, head, weights, row)
                            faults[codes[row]] |= row_faults(y, p, w)

            # 4. Without long runs, list the usable rows and add them one by one.
            if not lone and not in_runs:
                n = _list_marked(usable, start, stop, listed)
                for j in range(n if large else 0):
                    fetch_record(records, int64(codes[listed[j]]))
                for j in range(n):
                    row = int64(listed[j])
                    if j & 3 == 0:
                        fetch_rows(codes, columns, models, row)
                    add_row(table, int64(codes[row]), columns, row)
                continue

            # 5. Sum each run with vector instructions.
            for line in range(start, stop, _LINE):
                fetch_rows(codes, columns, 1, line)
                if large & (line + _BATCH < rows):
                    fetch_record(records, int64(codes[line + _BATCH]))
            begin = start
            while begin < stop:
                if not usable[begin - start]:
                    begin += 1
                    continue
                group, end = int64(codes[begin]), begin if runs > 1 else stop
                while end < stop and codes[end] == group:
                    end += 1
                at, n = group * width, 0
                if counts[at + n_at] == 0:
                    anchor(table, at, columns, begin)
                for model in range(models):
                    sums, n, predicted = _NO_TERMS, 0, pointer(predictions[model])
                    for i in range(begin, end):
                        y, p, w = read(actual, predicted, weights, i)
                        w = w if weighted else np.float64(usable[i - start])
                        if not usable[i - start]:
                            y = p = w = 0.0
                        sums = plus(sums, terms_of(records, at, model, y, p, w))
                        n += usable[i - start]
                    add(records, at, model, sums)
                    if several:
                        for line in range(begin, end, _LINE):
                            prefetch(predicted, line + _AHEAD)
                counts[at + n_at] += n
                if counts[at + n_at] >= CHAIN:
                    carry_over(table, group)
                begin = end
        return tiny, infinite, stray

    return add_rows


@inlined
def _list_marked(marks: Any, start: int, stop: int, rows: Any) -> Any:
    """List and count a batch's marked rows without a branch. ``rows`` may be ``marks`` itself."""
    count = 0
    for j in range(stop - start):
        mark = marks[j]
        rows[count] = start + j
        count += mark
    return count


@inlined
def _sign(w: Any) -> Any:
    """Give a word whose top bit is set unless w is above zero."""
    return bits(w) | (bits(w) - _ONE)


@inlined
def _widened(least: Any, most: Any, x: Any) -> Any:
    """Widen a range of sizes by x. Less one, a zero wraps round and is never the least."""
    size = bits(x) << _ONE
    below = size - _ONE
    return below if below < least else least, size if size > most else most
