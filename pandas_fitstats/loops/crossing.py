"""The moments of many pairs of columns, in arrays of groups × pairs.

Matrix products give most of them. The few that they may have rounded go to ``accumulate``.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.columns import column_of, floats
from pandas_fitstats.loops.numpy_loop import sorting
from pandas_fitstats.loops.products import Products
from pandas_fitstats.loops.rounding import CANCELLATION, VANISHING
from pandas_fitstats.loops.sample import Codes, Column, Sample
from pandas_fitstats.loops.table import TINY
from pandas_fitstats.stats.moments import Moments, merge
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.terms import Needs, Sums
from pandas_fitstats.stats.wide import narrow, quiet
from pandas_fitstats.support.threads import blocks, in_threads, machine_threads, shares

_BLOCK = 1 << 21  # numbers
_RUN = 256  # rows of a group that a block should hold, since short products are slow
_CHAIN = 256  # BLAS adds up blocks of about so many products


class Crossing(NamedTuple):
    """Columns, and the pairs of them that are wanted."""

    columns: list[Column]
    of_y: slice  # the columns that serve as y; either the same as of_x, or none of those
    of_x: slice
    y: np.ndarray  # each pair's position among of_y
    x: np.ndarray
    weights: Column | None

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's y and x as positions among all columns."""
        return self.y + self.of_y.start, self.x + self.of_x.start

    def samples(self) -> list[Sample]:
        pairs = zip(*self.positions(), strict=True)
        return [Sample(self.columns[y], [self.columns[x]], self.weights) for y, x in pairs]


def cross(crossing: Crossing, codes: Codes) -> tuple[np.ndarray, Moments]:
    """Give the codes that have rows, and their moments."""
    width = len(crossing.columns)
    block = max(_BLOCK // width, _RUN * codes.size, 1 << 13)
    # As in accumulate, the shares and so the bits do not depend on how many threads run.
    count = min(machine_threads(), codes.rows // max(block, 16 * width * codes.size))

    def add_up(rows: slice) -> Products:
        products = Products(
            crossing.columns, crossing.of_y, crossing.of_x, crossing.weights, codes.size
        )
        for part in blocks(rows.stop, block, rows.start):
            products.add(part, codes.read(part))
        return products

    tables = in_threads(add_up, shares(codes.rows, max(count, 1)))
    groups = np.flatnonzero(sum(table.rows for table in tables))
    moments, doubtful = _centre(tables, crossing, groups, codes.rows)
    if doubtful.any():
        _repair(moments, doubtful, crossing, codes)
    return groups, moments


@quiet
def _centre(
    tables: list[Products], crossing: Crossing, groups: np.ndarray, rows: int
) -> tuple[Moments, np.ndarray]:
    """Merge the tables' sums, and mark the cells for which float64 may not have been enough."""
    sums = [_of_pairs(table, crossing, groups) for table in tables]
    parts = [Moments.of_sums(own) for own in sums]
    moments = reduce(merge, parts)
    doubtful = ~np.isfinite(narrow(moments.syp))
    for table in tables:
        doubtful |= table.has_odd_weight[groups, None]
        doubtful |= table.has_zero_weight[groups, None] & (moments.n == 0)
    for name, columns in zip(("syy", "spp"), crossing.positions(), strict=True):
        centred = narrow(getattr(moments, name))
        excess = sum(
            (getattr(raw, name) - getattr(part, name)) * raw.chain
            for raw, part in zip(sums, parts, strict=True)
        )
        doubtful |= ~(excess / CANCELLATION <= centred)
        if (vanishing := (centred < VANISHING) & (moments.n > 0)).any():
            suspects = np.unique(columns[vanishing.any(axis=0)])
            tiny = [i for i in suspects if _has_tiny_value(crossing.columns[i], rows)]
            doubtful |= vanishing & np.isin(columns, tiny)
    return moments, doubtful


def _of_pairs(products: Products, crossing: Crossing, groups: np.ndarray) -> Sums:
    def picked(values: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        _, height, width = values.shape
        own = values if len(groups) == len(values) else values[groups]
        position = y * (width * (height > 1)) + x * (width > 1)
        return own.reshape(-1, height * width).take(position, axis=1)

    sums = {name: picked(values, crossing.y, crossing.x) for name, values in products.sums.items()}
    if crossing.of_x == crossing.of_y:
        sums["sp"], sums["spp"] = (
            picked(products.sums[name], crossing.x, crossing.y) for name in ("sy", "syy")
        )
    anchors = products.anchors.T[groups]
    anchors[np.isnan(anchors)] = 0
    y, x = crossing.positions()
    n = sums["n"].astype(np.int64)
    return Sums(
        rows=products.rows[groups, None].repeat(len(y), axis=1),
        n=n,
        faults=np.zeros(n.shape, np.uint8),
        chain=np.minimum(sums["n"], _CHAIN) + 4,
        weight=sums.get("weight", sums["n"]),
        weight_squares=sums.get("weight_squares"),
        actual_anchor=anchors.take(y, axis=1),
        predicted_anchor=anchors.take(x, axis=1),
        terms={},
        **{name: sums[name] for name in ("sy", "syy", "sp", "spp", "syp")},
    )


def _has_tiny_value(column: Column, rows: int) -> bool:
    """Without one, a sum of squares that is nearly zero is exactly zero."""
    size = abs(floats(column, slice(0, rows)))
    return bool(((size > 0) & (size < TINY)).any())


def _repair(moments: Moments, doubtful: np.ndarray, crossing: Crossing, codes: Codes) -> None:
    order, whole = sorting(codes.array(), codes.size), slice(0, codes.rows)
    runs = Ranges.end_to_end(moments.rows[:, 0])
    of_y, of_x = crossing.positions()
    read = cache(lambda column: floats(column, whole))
    needs = Needs(weighted=crossing.weights is not None, predicted=True)

    for pair in np.flatnonzero(doubtful.any(axis=0)):
        cells = np.flatnonzero(doubtful[:, pair])
        positions, owner = runs.take(cells).positions()
        rows = order[positions]
        y, x = (column_of(read(crossing.columns[i])[rows]) for i in (of_y[pair], of_x[pair]))
        sample = Sample(y, [x], crossing.weights and column_of(read(crossing.weights)[rows]))
        _, (exact,) = accumulate(sample, Codes.of(owner, len(cells)), needs)
        moments[cells, pair] = exact  # type: ignore[index]
