"""Between a batch and its groups' records: row by row, or run by run where ``runs`` is not 0.

A list is an array whose first element counts those that follow.
"""

import numpy as np

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import LONGEST_CHAIN, USABLE_AT
from pandas_fitstats.loops.kernels.fours import add_tile, four
from pandas_fitstats.loops.kernels.intrinsics import add_to, ahead, plus, pointer
from pandas_fitstats.stats import terms

carry = inlined(terms.carry)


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
