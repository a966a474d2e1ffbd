"""The jackknife's pass: a program gives each row's changes, whose powers its group adds up."""

import numpy as np

from pandas_fitstats.engine.native.kernels.batch import read_places
from pandas_fitstats.engine.native.kernels.compiling import Floats, Integers, kernel
from pandas_fitstats.engine.native.kernels.constants import BATCH, FIRST_COLUMN_SOURCE
from pandas_fitstats.engine.native.kernels.intrinsics import add_tile, ahead, four, stack
from pandas_fitstats.engine.native.kernels.operations import calculate
from pandas_fitstats.engine.native.kernels.row_pass import read_batch


@kernel
def add_powers(
    length: int, sources: Integers, upcoming: Integers, batch: Floats, columns: int,
    steps: int, operations: Integers, operands: Integers, statistics: int, changes: Integers,
    records: Floats, groups: int, constants: int,
) -> int:  # fmt: skip
    """A record has four sums for each statistic, and then its group's constants, in fours.

    The batch starts with the columns and those constants. ``changes`` names its column for each
    statistic. One record more takes the rows that only fill up a batch. Give False, and stop, at
    a code that is not below ``groups``.
    """
    places, width = stack(BATCH, np.int64), 4 * statistics + constants
    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(sources, 0, start, rows, groups, width, places):
            return False
        for row in range(rows, BATCH):
            places[row] = groups * width
        read_batch(sources, columns, start, rows, batch, upcoming)
        for constant in range(0, constants, 4):
            values = ahead(records, 4 * statistics + constant)
            out = ahead(batch, (columns + constant) * BATCH)
            for row in range(4 * BATCH):
                out[row] = 0.0
            for row in range(0, BATCH, 4):  # a tile turns four records into four columns
                first, second = four(values, places[row]), four(values, places[row + 1])
                third, fourth = four(values, places[row + 2]), four(values, places[row + 3])
                in_columns = row, row + BATCH, row + 2 * BATCH, row + 3 * BATCH
                add_tile(out, in_columns, (first, second, third, fourth))
        calculate(0, steps, operations, operands, batch, upcoming, FIRST_COLUMN_SOURCE + columns)
        for statistic in range(statistics):
            column, sums = ahead(batch, changes[statistic] * BATCH), ahead(records, 4 * statistic)
            for row in range(0, BATCH, 4):
                at = places[row], places[row + 1], places[row + 2], places[row + 3]
                change = four(column, row)
                square = change * change
                add_tile(sums, at, (change, square, square * change, square * square))
    return True
