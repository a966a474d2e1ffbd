"""The moments of every pair of some columns, on the rows that have them all.

They are plain ``Moments`` whose arrays have the axes groups × actual × prediction, where each
column is both. An array has a length of 1 along an axis on which it does not depend: ``n`` is
groups × 1 × 1, ``syy`` is groups × columns × 1, and ``syp`` holds the square. So the one ``merge``
serves them, and with it totals, chunks and Dask.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.accumulate import accumulate
from pandas_fitstats.engine.native.checked import Kernels
from pandas_fitstats.engine.native.kernels.constants import MOST_COLUMNS, TINY
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.product_tables import Axes, CompiledProducts, MatrixProducts
from pandas_fitstats.engine.rounding import VANISHING, centre_sums
from pandas_fitstats.engine.sample import (
    Codes,
    ColumnSet,
    Sample,
    column_of,
    floats,
    largest_size,
    numbering,
    rows_of_groups,
    without_empty,
)
from pandas_fitstats.engine.sorting import stable_order
from pandas_fitstats.moments.pooling import Ranges, Take
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.moments.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import (
    blocks,
    in_threads,
    machine_threads,
    scan,
    shares,
    thread_count,
)

ProductTable: TypeAlias = CompiledProducts | MatrixProducts

_BLOCK, _CACHED = 1 << 21, 1 << 17  # numbers
_RUN = 256  # rows of a group that a block should hold, since short matrix products are slow
_LARGE_TABLE = 1 << 23  # numbers; from here, codes without rows get no room in it
_OFF_CENTRE = 4  # the squares about an anchor, over those about the mean
_ROWS_PER_THREAD = 1 << 16
_MANY_GROUPS, _ROWS_PER_GROUP = 1 << 10, 256  # with fewer rows, threads share one table
_BATCH, _FEWEST = 1 << 18, 16  # products in a batch, and its groups or clusters
_SMALL_TABLE, _COPIES = 1 << 21, 1  # products, and copies of the rows that they may take up


class Crossed(NamedTuple):
    """Moments, with marks on the pairs for which float64 may not have been enough."""

    groups: np.ndarray  # the codes that have rows
    moments: Moments
    cancelled: np.ndarray  # an anchor was too far from its mean
    out_of_range: np.ndarray
    off_centre: np.ndarray  # an anchor was far enough to cost a digit


def cross_products(
    variables: ColumnSet, codes: Codes, finest: bool = False
) -> tuple[np.ndarray, Moments]:
    """Give the codes that have rows, and their moments, which are exact for any input.

    They are within 1e-12. The ``finest`` are within a few units of the last digit, for which more
    groups are added up a second time.
    """
    groups, moments, cancelled, out_of_range, off_centre = first_pass(variables, codes)
    if finest:
        cancelled = cancelled | off_centre
    doubtful = np.asarray(out_of_range.any(axis=(1, 2)))
    again = np.flatnonzero(cancelled.any(axis=(1, 2)) & ~doubtful)
    if len(again):
        means = narrow(moments[again].actual_mean)[:, :, 0]
        about_means = _one_pass(*_rows_of(variables, codes, groups[again]), means, None)
        moments[again] = about_means.moments
        doubtful[again] = (about_means.cancelled | about_means.out_of_range).any(axis=(1, 2))
    if doubtful.any():
        rows = _rows_of(variables, codes, groups[doubtful])
        moments[doubtful] = _column_by_column(*rows, moments[doubtful])
    return groups, moments


def one_pair(sample: Sample, codes: Codes) -> tuple[np.ndarray, Moments]:
    groups, (moments,) = accumulate(
        sample, codes, Needs(sample.weights is not None, predicted=True)
    )
    moments.terms = {}  # the squared error means nothing here
    return groups, moments


def batch_size(columns: int) -> int:
    """Count the groups or clusters whose products are worked on at a time."""
    return max(_BATCH // columns**2, _FEWEST)


def has_room_for_all(columns: int, codes: Codes) -> bool:
    """Say if the products of all codes are few, or no more than the rows' own values."""
    products = min(codes.size, codes.rows) * columns * (columns - 1)
    return products <= max(_SMALL_TABLE, _COPIES * codes.rows * columns)


def products_of(
    variables: ColumnSet, codes: Codes, finest: bool = False
) -> tuple[np.ndarray, Moments]:
    """Act as ``cross_products``, but give a lone x and y as a pair, whose loop is the faster."""
    if len(variables.columns) > 2 or finest:
        return cross_products(variables, codes, finest)
    x, y = variables.columns
    return one_pair(Sample(y, [x], variables.weights), codes)


def products_by_code(variables: ColumnSet, codes: Codes) -> Take:
    """Make one pass, and give a function that picks codes from it. Some may have no rows."""
    with_rows, moments = products_of(variables, codes)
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


def kernels_to_cross(variables: ColumnSet, codes: Codes) -> Kernels | None:
    """Give the compiled code, if it is to take these columns."""
    if len(variables.columns) > MOST_COLUMNS:
        return None
    return kernels_for(max(codes.rows, codes.part_of))


def first_pass(variables: ColumnSet, codes: Codes, pairwise: Axes | None = None) -> Crossed:
    """Add up the complete rows, or with ``pairwise`` the rows that each pair has."""
    if codes.size * len(variables.columns) ** 2 < _LARGE_TABLE:
        return _one_pass(variables, codes, None, pairwise)
    occupied, renumbered = without_empty(codes)
    crossed = _one_pass(variables, renumbered, None, pairwise)
    return crossed._replace(groups=occupied[crossed.groups])


def _one_pass(
    variables: ColumnSet, codes: Codes, anchors: np.ndarray | None, pairwise: Axes | None
) -> Crossed:
    columns = len(variables.columns)
    kernels = None if pairwise else kernels_to_cross(variables, codes)
    new_table: Callable[[], ProductTable]
    if kernels is None:
        block = max(_BLOCK // columns, _RUN * codes.size, 1 << 13)
        tables = min(machine_threads(), codes.rows // max(block, 16 * columns * codes.size))
        new_table = partial(MatrixProducts, variables, codes.size, anchors, pairwise)
        return _centre(_add_up(new_table, codes, block, tables), variables, codes)

    new_table = partial(CompiledProducts, kernels, variables, codes.size, anchors)
    block = _BLOCK // columns
    threads = min(machine_threads(), codes.rows // _ROWS_PER_THREAD)
    small_groups = codes.size >= _MANY_GROUPS and codes.rows < _ROWS_PER_GROUP * codes.size
    if threads > 1 and small_groups:
        table = new_table()
        every_row = slice(0, codes.rows)
        in_threads(
            partial(_fill, table, codes, block, every_row), shares(codes.size, thread_count())
        )
        return _centre([table], variables, codes)
    return _centre(_add_up(new_table, codes, block, threads), variables, codes)


def _add_up(
    new_table: Callable[[], ProductTable], codes: Codes, block: int, tables: int
) -> list[ProductTable]:
    """Fill a table for each share of the rows. The bits do not depend on how many threads run."""

    def of_share(rows: slice) -> ProductTable:
        return _fill(new_table(), codes, block, rows, slice(0, codes.size))

    return in_threads(of_share, shares(codes.rows, max(tables, 1)))


def _fill(
    table: ProductTable, codes: Codes, block: int, rows: slice, groups: slice
) -> ProductTable:
    for part in blocks(rows.stop, block, rows.start):
        table.add(codes.read(part), part, groups)
    return table


def _centre(tables: list[ProductTable], variables: ColumnSet, codes: Codes) -> Crossed:
    groups = np.flatnonzero(reduce(np.logical_or, [table.occupied() for table in tables]))
    has_tiny_value = cache(partial(_has_tiny_value, variables, codes.rows))

    @quiet
    def of_block(part: slice) -> Crossed:
        sums = [table.sums(groups[part]) for table in tables]
        moments, cancelled, overflowed = centre_sums(sums)
        about_anchors = reduce(np.add, [of_table.actual.squares for of_table in sums])
        off_centre = about_anchors > _OFF_CENTRE * narrow(moments.syy)
        vanishing = (narrow(moments.syy) < VANISHING) | (narrow(moments.spp) < VANISHING)
        vanishing &= moments.n > 1
        if moments.weight_squares is not None:
            weight_squares = narrow(moments.weight_squares)
            vanishing |= (weight_squares < VANISHING) & (moments.n > 0)
            overflowed |= np.isnan(weight_squares)  # where it met another pair's gap
        if vanishing.any() and has_tiny_value():
            overflowed = overflowed | vanishing
        return Crossed(groups[part], moments, cancelled, overflowed, off_centre)

    parts = scan(of_block, len(groups), max(_CACHED // len(variables.columns) ** 2, 64))
    if len(parts) == 1:
        return parts[0]
    _, moments, *marks = zip(*parts, strict=True)
    return Crossed(groups, Moments.concat(moments), *map(np.concatenate, marks))


def _has_tiny_value(variables: ColumnSet, rows: int) -> bool:
    """Without one, a sum of squares that is nearly zero is exactly zero."""
    columns = [*variables.columns, variables.weights] if variables.weights else variables.columns

    def look(part: slice) -> bool:
        sizes = (abs(floats(column, part)) for column in columns)
        return any(((size > 0) & (size < TINY)).any() for size in sizes)

    return any(scan(look, rows, 1 << 16))


def _rows_of(variables: ColumnSet, codes: Codes, wanted: np.ndarray) -> tuple[ColumnSet, Codes]:
    """Copy the rows of some codes, and number those codes from 0."""
    positions, owner = rows_of_groups(codes, numbering(wanted, codes.size))
    new_codes = Codes.of(owner, len(wanted))._replace(part_of=max(codes.rows, codes.part_of))
    return variables.take(positions), new_codes


@quiet
def _column_by_column(variables: ColumnSet, codes: Codes, rough: Moments) -> Moments:
    """Centre and scale each column exactly, after which no product can cancel or leave float64.

    Every group has a usable row. Of the rough moments, only the counts are kept.
    """
    columns, weights = variables.read(slice(0, codes.rows))
    w = np.ones(codes.rows) if weights is None else weights
    largest, owner = largest_size(columns), codes.array()
    usable = np.flatnonzero(is_usable(largest, largest, w))
    usable = usable[np.argsort(owner[usable], kind="stable")]
    owner, w = owner[usable].astype(np.intp), w[usable]
    weight_column = None if weights is None else column_of(w)

    def standardised(values: Real, w: Real, anchor: Real, offset: Real, squares: Real) -> Real:
        return np.where(squares > 0, ((values - anchor) - offset) * np.sqrt(w / squares), 0.0)

    alone, scores = [], np.empty((len(columns), len(usable)))
    for column, values in enumerate(columns):
        values = values[usable]
        sample = Sample(column_of(values), [column_of(values)], weight_column)
        _, (moments,) = accumulate(sample, Codes.of(owner, codes.size), Needs(weights is not None))
        of_rows = (x[owner] for x in (moments.actual_anchor, moments.actual_offset, moments.syy))
        scores[column] = narrow(in_range(standardised, values, w, *of_rows))
        alone.append(moments)

    first_rows = Ranges.of_runs([owner], len(owner)).first
    correlations = np.empty((codes.size, len(columns), len(columns)))
    for column in range(len(columns)):
        with_earlier = np.add.reduceat(scores[column] * scores[: column + 1], first_rows, axis=1).T
        correlations[:, column, : column + 1] = correlations[:, : column + 1, column] = with_earlier
    return _as_square(Moments.concat(alone), correlations, rough)


def _as_square(alone: Moments, correlations: np.ndarray, counts: Moments) -> Moments:
    """Join the moments of each column alone, whose groups lie column after column."""
    groups, columns, _ = correlations.shape
    position = np.arange(groups)[:, None] + groups * np.arange(columns)
    whole, down, across = (
        alone[index] for index in (position[:, :1, None], position[:, :, None], position[:, None])
    )

    def products(correlations: Real, syy: Real, spp: Real) -> Real:
        return correlations * np.sqrt(syy) * np.sqrt(spp)

    return Moments(
        rows=counts.rows,
        n=counts.n,
        faults=counts.faults,
        weight=whole.weight,
        weight_squares=whole.weight_squares,
        actual_anchor=down.actual_anchor,
        actual_offset=down.actual_offset,
        syy=down.syy,
        predicted_anchor=across.actual_anchor,
        predicted_offset=across.actual_offset,
        spp=across.syy,
        syp=in_range(products, correlations, down.syy, across.syy),
    )
