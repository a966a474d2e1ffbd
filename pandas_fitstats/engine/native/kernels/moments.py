"""Adding a batch's rows to the records of their groups, and rows to a sliding window's sums.

These sums are not left to a program, since visiting a record once for all of them halves the time.
The actual has the sums of w, w², dy and dy². A prediction has that of e², and then either those of
dp, dp² and dy·dp, if it is ``anchored``, or else that of one column that a program has worked out.

A list is an array whose first element counts those that follow.
"""

import numpy as np

from pandas_fitstats.engine.native.kernels.batch import is_usable
from pandas_fitstats.engine.native.kernels.compiling import Flags, Floats, Integers, inlined, kernel
from pandas_fitstats.engine.native.kernels.constants import (
    ANCHORS_AT,
    BATCH,
    FIRST_COLUMN_SOURCE,
    HUGE,
    LONGEST_CHAIN,
    PREDICTION_COLUMN,
    TINY,
    USABLE_AT,
    WEIGHT_COLUMN,
    WINDOW_SUMS,
)
from pandas_fitstats.engine.native.kernels.intrinsics import (
    add_tile,
    add_to,
    ahead,
    four,
    gather,
    plus,
    pointer,
    prefetch,
    seldom,
)
from pandas_fitstats.moments import rows as row_rules
from pandas_fitstats.moments import terms

_NO_SUMS = (0.0,) * 9

exact_difference = inlined(row_rules.exact_difference)
exact_distance = inlined(row_rules.exact_distance)
carry = inlined(terms.carry)


@inlined
def _addends(y: float, p: float, w: float, y0: float, p0: float) -> tuple[float, ...]:
    dy, dp, e = y - y0, p - p0, p - y
    wy, wp = w * dy, w * dp
    return w, w * w, wy, wy * dy, w * e * e, wp, wp * dp, wy * dp


@inlined
def _count(
    record: Floats, rows: int, row: int, y: Floats, p: Floats, anchored: int,
    chain: int, new_rows: Integers, due_rows: Integers,
) -> None:  # fmt: skip
    """Count some rows of a group, and list their first if the group is new or due for a carry.

    That is due after every ``chain`` rows, which is a power of two. A new group takes its anchors
    from the row, unless it was given some: then the actual's is not all zero bits.
    """
    integers = pointer(record, np.int64)
    before = integers[USABLE_AT]
    integers[USABLE_AT] = before + rows
    rows_to_next_carry = -before & (chain - 1)
    if seldom(rows_to_next_carry < rows):
        if before:
            due_rows[0] += 1
            due_rows[due_rows[0]] = row
        elif integers[ANCHORS_AT] == 0:
            new_rows[0] += 1
            new_rows[new_rows[0]] = row
            record[ANCHORS_AT] = y[row]
            if anchored:
                record[ANCHORS_AT + 1] = p[row]


@kernel
def add_first_model(
    records: Floats, sums: Floats, places: Integers, rows: int,
    y: Floats, p: Floats, term: Floats, weighted: int, anchored: int,
    chain: int, new_rows: Integers, due_rows: Integers, upcoming: Integers,
) -> int:  # fmt: skip
    """Count the rows, and add the sums of the actual and of the first prediction.

    Meanwhile, fetch a later batch from the first four ``upcoming`` addresses.
    """
    w, anchors = ahead(y, WEIGHT_COLUMN * BATCH), ahead(records, ANCHORS_AT)
    fetched = upcoming[0], upcoming[1], upcoming[2], upcoming[3]
    row = 0
    while row < rows:
        prefetch(fetched[0] + 8 * row)
        prefetch(fetched[1] + 8 * row)
        prefetch(fetched[2] + 8 * row)
        prefetch(fetched[3] + 8 * row)
        at = places[row], places[row + 1], places[row + 2], places[row + 3]
        _count(ahead(records, at[0]), 1, row, y, p, anchored, chain, new_rows, due_rows)
        _count(ahead(records, at[1]), 1, row + 1, y, p, anchored, chain, new_rows, due_rows)
        _count(ahead(records, at[2]), 1, row + 2, y, p, anchored, chain, new_rows, due_rows)
        _count(ahead(records, at[3]), 1, row + 3, y, p, anchored, chain, new_rows, due_rows)
        y0, p0 = gather(anchors, at), gather(ahead(anchors, 1), at)
        addends = _addends(four(y, row), four(p, row), four(w, row), y0, p0)
        if anchored:
            add_tile(sums, at, addends[:4])
            add_tile(ahead(sums, 4), at, addends[4:])
        else:
            add_tile(ahead(sums, 2), at, (addends[2], addends[3], addends[4], four(term, row)))
            if weighted:
                add_tile(sums, at, addends[:2])
        row += 4
    return 0


@kernel
def add_other_model(
    records: Floats, sums: Floats, places: Integers, rows: int,
    y: Floats, p: Floats, term: Floats, anchored: int, model: int, upcoming: int,
) -> int:  # fmt: skip
    """Add the sums of another prediction, and meanwhile fetch a later batch of it."""
    w, anchors = ahead(y, WEIGHT_COLUMN * BATCH), ahead(records, ANCHORS_AT)
    row = 0
    while row < rows:
        prefetch(upcoming + 8 * row)
        at = places[row], places[row + 1], places[row + 2], places[row + 3]
        y0, p0 = gather(anchors, at), gather(ahead(anchors, (1 + model) * anchored), at)
        addends = _addends(four(y, row), four(p, row), four(w, row), y0, p0)
        if anchored:
            add_tile(ahead(sums, 4 + 4 * model), at, addends[4:])
        else:
            add_tile(ahead(sums, 4 + 2 * model), at, (addends[4], four(term, row)))
        row += 4
    return 0


@kernel
def add_model_by_runs(
    records: Floats, sums: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    y: Floats, p: Floats, term: Floats, weighted: int, anchored: int, model: int,
    chain: int, new_rows: Integers, due_rows: Integers,
) -> int:  # fmt: skip
    """Do the work of both kernels above, summing each run with vector instructions."""
    w = ahead(y, WEIGHT_COLUMN * BATCH)
    for run in range(runs):
        start, rows = starts[run], stops[run] - starts[run]
        if rows == 0:
            continue
        record, group_sums = ahead(records, places[start]), ahead(sums, places[start])
        if model == 0:
            _count(record, rows, start, y, p, anchored, chain, new_rows, due_rows)
        y0, p0 = record[ANCHORS_AT], record[ANCHORS_AT + (1 + model) * anchored]
        totals = _NO_SUMS
        for row in range(start, start + rows):
            totals = plus(totals, (*_addends(y[row], p[row], w[row], y0, p0), term[row]))
        if model == 0:
            add_to(ahead(group_sums, 2), totals[2:4])
            if weighted:
                add_to(group_sums, totals[:2])
        if anchored:
            add_to(ahead(group_sums, 4 + 4 * model), totals[4:8])
        else:
            add_to(ahead(group_sums, 4 + 2 * model), (totals[4], totals[8]))
    return 0


@kernel
def add_moments(
    records: Floats, sums: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    batch: Floats, models: int, terms: Integers, weighted: int, anchored: int,
    chain: int, new_rows: Integers, due_rows: Integers, upcoming: Integers,
) -> int:  # fmt: skip
    """Add all models. ``terms`` names the column of the batch that each adds beside its e²."""
    new_rows[0] = due_rows[0] = 0
    for model in range(models):
        p = ahead(batch, (PREDICTION_COLUMN + model) * BATCH)
        term = ahead(batch, terms[model] * BATCH)
        if anchored and model > 0:
            for k in range(new_rows[0]):
                row = new_rows[1 + k]
                records[places[row] + ANCHORS_AT + 1 + model] = p[row]
        if runs:
            add_model_by_runs(
                records, sums, places, runs, starts, stops, batch, p, term,
                weighted, anchored, model, chain, new_rows, due_rows,
            )  # fmt: skip
        elif model == 0:
            add_first_model(
                records, sums, places, stops[0], batch, p, term,
                weighted, anchored, chain, new_rows, due_rows, upcoming,
            )  # fmt: skip
        else:
            address = upcoming[FIRST_COLUMN_SOURCE + PREDICTION_COLUMN + model]
            add_other_model(
                records, sums, places, stops[0], batch, p, term, anchored, model, address
            )
    return 0


@inlined
def _error_addends(
    y: float, p: float, w: float, anchor: tuple[float, float]
) -> tuple[float, float]:
    de = exact_distance(exact_difference(p, y), anchor)
    return w * de, w * de * de


@kernel
def add_error_spread(
    anchors: Floats, sums: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    y: Floats, p: Floats, new_rows: Integers,
) -> int:  # fmt: skip
    """An error, and so its anchor, is two floats. A new group takes those of its listed row."""
    w, remainders = ahead(y, WEIGHT_COLUMN * BATCH), ahead(anchors, 1)
    for k in range(new_rows[0]):
        row = new_rows[1 + k]
        anchors[places[row]], remainders[places[row]] = exact_difference(p[row], y[row])
    for run in range(runs):
        if starts[run] < stops[run]:
            place, totals = places[starts[run]], (0.0, 0.0)
            anchor = anchors[place], remainders[place]
            for row in range(starts[run], stops[run]):
                totals = plus(totals, _error_addends(y[row], p[row], w[row], anchor))
            add_to(ahead(sums, place), totals)
    if not runs:
        row, rows = 0, stops[0]
        while row < rows:
            at = places[row], places[row + 1], places[row + 2], places[row + 3]
            four_anchors = gather(anchors, at), gather(remainders, at)
            add_tile(
                sums, at, _error_addends(four(y, row), four(p, row), four(w, row), four_anchors)
            )
            row += 4
    return 0


@kernel
def add_four(
    sums: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    a: Floats, b: Floats, c: Floats, d: Floats,
) -> int:  # fmt: skip
    """Add four columns to four sums that lie side by side in each record."""
    for run in range(runs):
        if starts[run] < stops[run]:
            totals = (0.0, 0.0, 0.0, 0.0)
            for row in range(starts[run], stops[run]):
                totals = plus(totals, (a[row], b[row], c[row], d[row]))
            add_to(ahead(sums, places[starts[run]]), totals)
    if not runs:
        row, rows = 0, stops[0]
        while row < rows:
            at = places[row], places[row + 1], places[row + 2], places[row + 3]
            add_tile(sums, at, (four(a, row), four(b, row), four(c, row), four(d, row)))
            row += 4
    return 0


@kernel
def keep_largest(
    largest: Floats, places: Integers, runs: int, starts: Integers, stops: Integers, values: Floats
) -> int:
    for stretch in range(runs or 1):
        for row in range(starts[stretch], stops[stretch]):
            value, before = values[row], largest[places[row]]
            if not value <= before and before == before:  # a NaN enters, and stays
                largest[places[row]] = value
    return 0


@kernel
def carry_over(
    records: Floats, totals: Floats, first_sum: int, width: int, places: Integers, runs: int,
    due_rows: Integers, report: Integers,
) -> int:  # fmt: skip
    """Move the running sums of the groups that are due into their totals."""
    for k in range(due_rows[0]):
        place = places[due_rows[1 + k]]
        for slot in range(place + first_sum, place + width):
            totals[slot], records[slot] = carry(totals[slot], records[slot])
        chain = pointer(records, np.int64)[place + USABLE_AT] - totals[place + USABLE_AT]
        totals[place + USABLE_AT] += chain
        if not runs and chain > report[LONGEST_CHAIN]:
            report[LONGEST_CHAIN] = chain
    return 0


@inlined
def _is_extreme(value: float) -> bool:
    return (abs(value) > HUGE) | ((abs(value) < TINY) & (value != 0))


@kernel
def add_running_sums(
    row: int, count: int, step: int, stride: int, anchor: int,
    y: Floats, p: Floats, w: Floats, term: Floats, sums: Floats,
) -> int:  # fmt: skip
    """Walk forwards or backwards from a row, and add the sums so far to each window on the way."""
    y0, p0 = y[anchor], p[anchor]
    earlier = recent = _NO_SUMS
    until_carry = stride
    for _ in range(count):
        if is_usable(y[row], p[row], w[row]):
            addends = _addends(y[row], p[row], w[row], y0, p0)
            recent = plus(recent, (1.0, w[row], *addends[2:], w[row] * term[row]))
        add_to(sums, plus(earlier, recent))
        row, sums, until_carry = row + step, ahead(sums, step * WINDOW_SUMS), until_carry - 1
        if not until_carry:
            earlier, recent, until_carry = plus(earlier, recent), _NO_SUMS, stride
    return 0


@kernel
def slide_window(
    rows: int, y: Floats, p: Floats, w: Floats, term: Floats,
    blocks: int, lengths: Integers, continues: Flags, window: int, stride: int,
    fewest: int, most_cancellation: int, sums: Floats, out: Floats,
) -> int:  # fmt: skip
    """Write a column of ``out`` for each of n, Σw, ȳ, p̄, syy, spp, syp, sse and the term.

    ``methods/transform.py`` explains the blocks, and ``sums`` has room for the sums of one.
    Give False at a faulty or extreme row, or at a window of ``fewest`` rows that cancels too much.
    """
    is_odd = False
    for row in range(rows):
        is_odd |= _is_extreme(y[row]) | _is_extreme(p[row]) | _is_extreme(term[row])
        is_odd |= _is_extreme(w[row]) | (w[row] < 0)
    if is_odd:
        return False
    start = anchor = 0
    for block in range(blocks):
        length = lengths[block]
        for row in range(start, start + length):
            if is_usable(y[row], p[row], w[row]):
                anchor = row
                break
        for slot in range(window * WINDOW_SUMS):
            sums[slot] = 0.0
        add_running_sums(start, length, 1, stride, anchor, y, p, w, term, sums)
        if continues[block] and start >= window:
            last = ahead(sums, (window - 2) * WINDOW_SUMS)
            add_running_sums(start - 1, window - 1, -1, stride, anchor, y, p, w, term, last)
        for place in range(length):
            s, to = ahead(sums, place * WINDOW_SUMS), ahead(out, start + place)
            n, weight, dy, dy2, sse, dp, dp2, dydp = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
            y_offset, p_offset = dy / weight, dp / weight
            syy, spp = dy2 - dy * y_offset, dp2 - dp * p_offset
            if (n >= fewest) & ((dy2 > syy * most_cancellation) | (dp2 > spp * most_cancellation)):
                return False
            to[0], to[rows] = n, weight
            to[2 * rows], to[3 * rows] = y[anchor] + y_offset, p[anchor] + p_offset
            to[4 * rows], to[5 * rows], to[6 * rows] = syy, spp, dydp - dy * p_offset
            to[7 * rows], to[8 * rows] = sse, s[8]
        start += length
    return True
