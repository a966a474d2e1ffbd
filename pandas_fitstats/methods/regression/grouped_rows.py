"""The cross products of groups or clusters, in no more memory than a few copies of the rows."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pandas_fitstats.engine.cross_products import cross_products
from pandas_fitstats.engine.pairwise import one_pair
from pandas_fitstats.engine.sample import Codes, ColumnSet, Sample, numbering
from pandas_fitstats.engine.sorting import stable_order
from pandas_fitstats.moments.pooling import Ranges, Take
from pandas_fitstats.moments.state import Moments

_BATCH, _FEWEST = 1 << 18, 16  # products in a batch, and its groups or clusters
_SMALL_TABLE, _COPIES = 1 << 21, 1  # products, and copies of the rows that they may take up


def batch_size(columns: int) -> int:
    """Count the groups or clusters whose products are worked on at a time."""
    return max(_BATCH // columns**2, _FEWEST)


def has_room_for_all(columns: int, codes: Codes) -> bool:
    """Say if the products of all codes are few, or no more than the rows' own values."""
    products = min(codes.size, codes.rows) * columns * (columns - 1)
    return products <= max(_SMALL_TABLE, _COPIES * codes.rows * columns)


def add_up(variables: ColumnSet, codes: Codes, finest: bool = False) -> tuple[np.ndarray, Moments]:
    """Act as ``cross_products``, but give a lone x and y as a pair, whose loop is the faster."""
    if len(variables.columns) > 2 or finest:
        return cross_products(variables, codes, finest)
    x, y = variables.columns
    return one_pair(Sample(y, [x], variables.weights), codes)


def products_by_code(variables: ColumnSet, codes: Codes) -> Take:
    """Make one pass, and give a function that picks codes from it. Some may have no rows."""
    with_rows, moments = add_up(variables, codes)
    position = numbering(with_rows, codes.size)
    return lambda wanted: moments.take(position[wanted])


class GroupedRows:
    """Rows that are looked up by their codes. They are sorted when that is first needed."""

    def __init__(self, variables: ColumnSet, codes: Codes) -> None:
        self._variables, self._codes = variables, codes

    def products(self) -> Take:
        """Give a function from codes to their products. Where all would not fit, it adds up."""
        if has_room_for_all(len(self._variables.columns), self._codes):
            return products_by_code(self._variables, self._codes)
        return lambda wanted: products_by_code(*self.rows(wanted))(np.arange(len(wanted)))

    def rows(self, wanted: np.ndarray) -> tuple[ColumnSet, Codes]:
        """Copy the rows of some codes, and number those codes from 0."""
        variables, order, ranges = self._sorted
        positions, owner = ranges.take(wanted).positions()
        codes = Codes.of(owner, max(len(wanted), 1))._replace(part_of=self._codes.rows)
        return variables.take(order[positions]), codes

    @cached_property
    def _sorted(self) -> tuple[ColumnSet, np.ndarray, Ranges]:
        codes, size = self._codes.array(), self._codes.size
        ranges = Ranges.end_to_end(np.bincount(codes, minlength=size))
        return self._variables.held(len(codes)), stable_order(codes, size), ranges
