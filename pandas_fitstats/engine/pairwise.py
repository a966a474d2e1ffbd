"""The moments of many pairs of columns, each on its own rows, in arrays of groups × pairs."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.cross_products import (
    cross_products,
    first_pass,
    kernels_to_cross,
    one_pair,
)
from pandas_fitstats.engine.product_tables import Axes
from pandas_fitstats.engine.sample import (
    Codes,
    Column,
    ColumnSet,
    Sample,
    numbering,
    rows_of_groups,
)
from pandas_fitstats.moments.rows import INFINITE_VALUE, NEGATIVE_WEIGHT
from pandas_fitstats.moments.state import Moments, merge
from pandas_fitstats.moments.wide import Real, rearranged
from pandas_fitstats.support.threads import scan

_MANY_PAIRS = 10  # from here, matrix products beat a pass for each
_HEAD = 1 << 12  # rows


class Crossing(NamedTuple):
    """Columns, and the pairs of them that are wanted."""

    columns: list[Column]
    of_y: slice  # the columns that serve as y; either the same as of_x, or none of those
    of_x: slice
    y: np.ndarray  # each pair's position among of_y
    x: np.ndarray
    weights: Column | None

    @property
    def variables(self) -> ColumnSet:
        return ColumnSet(self.columns, self.weights)

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's y and x as positions among all columns."""
        return self.y + self.of_y.start, self.x + self.of_x.start

    def samples(self) -> list[Sample]:
        pairs = zip(*self.positions(), strict=True)
        return [Sample(self.columns[y], [self.columns[x]], self.weights) for y, x in pairs]

    def only(self, pairs: np.ndarray) -> "Crossing":
        """Keep some of the pairs, and the columns that those need."""
        y, x = (positions[pairs] for positions in self.positions())
        of_y, of_x = np.unique(y), np.unique(x)
        if len(np.intersect1d(of_y, of_x)):
            kept = of_y = of_x = np.union1d(of_y, of_x)
        else:
            kept = np.concatenate([of_x, of_y])
        return Crossing(
            [self.columns[position] for position in kept],
            slice(len(kept) - len(of_y), len(kept)),
            slice(0, len(of_x)),
            of_y.searchsorted(y),
            of_x.searchsorted(x),
            self.weights,
        )

    def of_rows(self, positions: np.ndarray) -> "Crossing":
        columns, weights = self.variables.take(positions)
        return self._replace(columns=columns, weights=weights)


def cross(crossing: Crossing, codes: Codes) -> tuple[np.ndarray, Moments]:
    """Give the codes that have rows, and their moments.

    The kernel takes the complete rows. Those with a gap are crossed apart, and merged in.
    """
    if len(crossing.y) == 1 or not _suits_the_kernel(crossing.variables, codes):
        return _pairwise(crossing, codes)
    groups, square = cross_products(crossing.variables, codes)
    moments = square.map(lambda values: _of_pairs(values, *crossing.positions()))
    if np.array_equal(square.rows, square.n):
        return groups, moments

    positions, their_codes = _incomplete_rows(crossing.variables, codes)
    if not len(positions):  # only weights of zero or less were dropped
        return groups, moments
    owner = numbering(groups, codes.size).take(their_codes)
    owners = Codes.of(owner, len(groups))._replace(part_of=max(codes.rows, codes.part_of))
    with_gaps, others = _pairwise(crossing.of_rows(positions), owners)
    complete = moments[with_gaps]
    complete.rows -= others.rows
    complete.faults &= ~np.uint8(INFINITE_VALUE)  # it spoils only the pairs of its own column
    moments[with_gaps] = merge(complete, others)
    return groups, moments


def _suits_the_kernel(variables: ColumnSet, codes: Codes) -> bool:
    """It does not pay where most rows have a gap, which the first ones show well enough."""
    if kernels_to_cross(variables, codes) is None:
        return False
    head = codes._replace(rows=min(codes.rows, _HEAD))
    return 2 * len(_incomplete_rows(variables, head)[0]) <= head.rows


def _incomplete_rows(variables: ColumnSet, codes: Codes) -> tuple[np.ndarray, np.ndarray]:
    """List the rows in which a value or the weight is missing or infinite, beside their codes."""

    def find(part: slice) -> tuple[np.ndarray, np.ndarray]:
        columns, weights = variables.read(part)
        complete = np.isfinite(columns[0] if weights is None else weights)
        for values in columns:
            complete &= np.isfinite(values)
        rows = np.flatnonzero(~complete)
        return rows + part.start, codes.read(part).take(rows)

    positions, their_codes = zip(*scan(find, codes.rows), strict=True)
    return np.concatenate(positions), np.concatenate(their_codes)


def _pairwise(crossing: Crossing, codes: Codes) -> tuple[np.ndarray, Moments]:
    if len(crossing.y) < _MANY_PAIRS:
        passes = [one_pair(sample, codes) for sample in crossing.samples()]
        groups, pairs = passes[0][0], Moments.concat([moments for _, moments in passes])
        return groups, pairs[np.arange(len(groups))[:, None] + len(groups) * np.arange(len(passes))]

    axes = Axes(crossing.of_y, crossing.of_x)
    groups, square, cancelled, out_of_range, _ = first_pass(crossing.variables, codes, axes)
    # The products know of a faulty weight, but not which pairs have values in its row.
    spoiling = square.faults & (NEGATIVE_WEIGHT | INFINITE_VALUE) > 0
    faulty = spoiling | ((square.faults > 0) & (square.n == 0))
    doubtful = _of_pairs(cancelled | out_of_range | faulty, crossing.y, crossing.x)
    moments = square.map(lambda values: _of_pairs(values, crossing.y, crossing.x))
    if doubtful.any():
        _repair(moments, doubtful, crossing, codes, groups)
    return groups, moments


def _of_pairs(values: Real, y: np.ndarray, x: np.ndarray) -> Real:
    """Pick pairs from groups × y × x, where an axis of length 1 stands for all its columns."""

    def pick(square: np.ndarray) -> np.ndarray:
        groups, height, width = square.shape
        positions = np.minimum(y, height - 1) * width + np.minimum(x, width - 1)
        return square.reshape(groups, height * width).take(positions, axis=1)

    return rearranged(pick, values)


def _repair(
    moments: Moments, doubtful: np.ndarray, crossing: Crossing, codes: Codes, groups: np.ndarray
) -> None:
    """Make a pass for each doubtful pair, over the rows of the groups in which it is that."""
    suspects = np.flatnonzero(doubtful.any(axis=1))
    positions, owner = rows_of_groups(codes, numbering(groups[suspects], codes.size))
    of_y, of_x = crossing.positions()
    for pair in np.flatnonzero(doubtful.any(axis=0)):
        wanted = np.flatnonzero(doubtful[suspects, pair])
        rows, cell = rows_of_groups(
            Codes.of(owner, len(suspects)), numbering(wanted, len(suspects))
        )
        both = [crossing.columns[of_y[pair]], crossing.columns[of_x[pair]]]
        (y, x), weights = ColumnSet(both, crossing.weights).take(positions[rows])
        _, exact = one_pair(Sample(y, [x], weights), Codes.of(cell, len(wanted)))
        moments[suspects[wanted], pair] = exact  # type: ignore[index]
