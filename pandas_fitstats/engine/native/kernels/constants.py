"""What the kernels and their callers agree on."""

from typing import NamedTuple

PREFIX = "pandas_fitstats_"  # of a kernel's symbol

BATCH = 128  # rows that stay in the first-level cache between the steps of a kernel
RUN = 12  # the mean length from which runs of one group are summed with vector instructions
# The first columns of a batch. The other predictions follow, and then their extra columns.
ACTUAL_COLUMN, WEIGHT_COLUMN, PREDICTION_COLUMN = range(3)
FIRST_COLUMN_SOURCE = 1  # a batch is read from the codes, and then from a source for each column

# While all values are within these sizes, no built-in term over- or underflows.
TINY, HUGE = 2.0**-160, 2.0**160
ACTUAL, WEIGHTS, PREDICTIONS = 1, 2, 4  # bits that stand for columns

# A group's record starts with two integers and the actual's anchor.
USABLE_AT, DROPPED_AT, ANCHORS_AT = range(3)
SPARE_RECORDS = 16  # after those of the groups; rows that only fill up a Four go there
FAULTS_SHIFT = 56  # the faults are kept above the count of dropped rows

WINDOW_SUMS = 9  # that a sliding window keeps

# The types that a column may have.
FLOAT64, FLOAT32, INT64, INT32, ABSENT = range(5)

# What add_rows reports, by position.
MET_EXTREME, MET_INFINITE_PREDICTION, LONGEST_CHAIN = range(3)
REPORT_LENGTH = 3

# The operations of a program. A step names OPERANDS columns of the batch, and a slot of the record.
OPERANDS = 4
# These work on the groups' records.
ADD_FOUR, KEEP_LARGEST = range(2)
# These write to their first operand. A truth is 1.0 or 0.0.
ADD, SUBTRACT, MULTIPLY, DIVIDE, ABSOLUTE, SQRT, MINIMUM, MAXIMUM = range(2, 10)
LESS, LESS_EQUAL, EQUAL, WHERE, LOG_OF_SUM, EXP_LESS = range(10, 16)
OPERATIONS = 16

# A CPython str is a header that ends with its type, then a length, a hash and flags.
LENGTH_AT = object.__basicsize__
TYPE_AT, FLAGS_AT = LENGTH_AT - 8, LENGTH_AT + 16
# Its characters end it: here two, and a zero.
ASCII_AT, OTHER_AT = ((letter * 2).__sizeof__() - 3 for letter in "aé")
COMPACT, ASCII = 1 << 5, 1 << 6  # the three bits below these are a character's width
WIDTH_SHIFT = 61  # to the bits that the tail of a packed string leaves free for that width

MOST_COLUMNS = 64  # with more, matrix products are faster
BAND, TILE = 4, 8
CHAIN = 64  # rows of a group after which its running sums are carried into its totals

# From the end of the sums, which is where the counts begin.
WEIGHT, WEIGHT_SQUARES, USABLE, DROPPED, ANCHORS = range(-2, 3)


def tiles(columns: int) -> list[tuple[int, int]]:
    """List the first of each tile's two columns, beside the first column of its band."""
    return [(pair, band) for pair in range(0, columns, 2) for band in range(0, pair + 1, BAND)]


class CrossRecord(NamedTuple):
    """Where the parts of a record of cross products begin, and its length.

    With d for a value less its column's anchor, and the columns in bands of four, a record holds:

    1. Tiles of Σw·d·d', each of two columns with one band. A tile is one cache line.
    2. Σw·d for each column, then Σw and Σw².
    3. As integers, the counts of usable and of dropped rows.
    4. The anchor of each column.
    """

    sums: int
    counts: int
    width: int

    @classmethod
    def of(cls, columns: int) -> "CrossRecord":
        in_whole_bands = columns + -columns % BAND
        sums = TILE * len(tiles(columns))
        counts = sums + in_whole_bands - WEIGHT
        end = counts + ANCHORS + in_whole_bands
        return cls(sums, counts, end + -end % TILE)
