"""The order of the numbers in a group's record of cross products.

With d for a value less its column's anchor, and the columns in bands of four, a record holds:

1. Tiles of Σw·d·d', each of two columns with one band. A tile is one cache line.
2. Σw·d for each column, then Σw and Σw².
3. As integers, the counts of usable and of dropped rows.
4. The anchor of each column.
"""

from typing import NamedTuple

MOST_COLUMNS = 64  # with more, matrix products are faster
BAND, TILE = 4, 8
CHAIN = 64  # rows of a group after which its running sums are carried into its totals

# From the end of the sums, which is where the counts begin.
WEIGHT, WEIGHT_SQUARES, USABLE, DROPPED, ANCHORS = range(-2, 3)


def tiles(columns: int) -> list[tuple[int, int]]:
    """List the first of each tile's two columns, beside the first column of its band."""
    return [(pair, band) for pair in range(0, columns, 2) for band in range(0, pair + 1, BAND)]


class CrossRecord(NamedTuple):
    """Where the parts of a record begin, and its length."""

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
