"""The moments of a sliding window of rows. ``engine/sliding.py`` explains the blocks."""

from pandas_fitstats.engine.native.kernels.batch import is_usable
from pandas_fitstats.engine.native.kernels.compiling import Flags, Floats, Integers, inlined, kernel
from pandas_fitstats.engine.native.kernels.constants import HUGE, TINY, WINDOW_SUMS
from pandas_fitstats.engine.native.kernels.intrinsics import add_to, ahead, plus
from pandas_fitstats.engine.native.kernels.moments import moment_addends

_NO_SUMS = (0.0,) * WINDOW_SUMS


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
            addends = moment_addends(y[row], p[row], w[row], y0, p0)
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
