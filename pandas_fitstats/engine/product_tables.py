"""The two tables in which cross products are added up.

The kernel's takes the complete rows of a few columns. Matrix products are its NumPy twin: they are
the faster for many columns, and they alone can give each pair its own rows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels import constants as at
from pandas_fitstats.engine.native.kernels.constants import BATCH, FAULTS_SHIFT
from pandas_fitstats.engine.record import Anchored, Counts, Sums
from pandas_fitstats.engine.sample import ColumnSet, largest_size
from pandas_fitstats.engine.sorting import radix_order
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.rows import is_usable, row_faults, union
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import blocks

_LONGEST = 4096
_BATCH = 1 << 19  # numbers, in a batch and in its products

_GLANCES = np.linspace(0, 1, 7, endpoint=False)
_CHAIN = 256  # BLAS adds up blocks of about so many products


class CompiledProducts:
    """Running sums per group, in one record for each. Threads may share it, by groups."""

    def __init__(
        self, kernels: checked.Kernels, variables: ColumnSet, size: int, anchors: np.ndarray | None
    ) -> None:
        self._kernels, self._variables, self._size = kernels, variables, size
        self._columns = len(variables.columns)
        if not 0 < self._columns <= at.MOST_COLUMNS:
            raise checked.KernelArgumentError(f"The kernel takes 1 to {at.MOST_COLUMNS} columns.")
        self._record = at.CrossRecord.of(self._columns)
        self._records = checked.aligned_zeros(size, self._record.width)
        self._totals = checked.aligned_zeros(size, self._record.width)
        first_anchor = self._record.counts + at.ANCHORS
        self._anchors = slice(first_anchor, first_anchor + self._columns)
        self._anchored = anchors is not None
        if anchors is not None:
            self._records[:, self._anchors] = anchors

    def add(self, codes: np.ndarray, rows: slice, groups: slice) -> None:
        """Add those of the rows that belong to these groups."""
        values, masks = zip(*(column(rows) for column in self._variables.columns), strict=True)
        weights, weights_mask = (None, None)
        if self._variables.weights is not None:
            weights, weights_mask = self._variables.weights(rows)
        missing = union([*masks, weights_mask])
        if missing is not None and missing.any():
            values = (np.where(missing, np.nan, values[0]), *values[1:])

        batch = checked.aligned_zeros(1 + self._columns + at.BAND, BATCH)
        batch[0] = 1  # the weight of unweighted rows
        table_length = self._size * self._record.width
        sources = checked.columns([codes if self._size > 1 else None, weights, *values], len(codes))
        in_range = self._kernels.run(
            "add_cross_products",
            len(codes), sources, self._columns, checked.writes(batch, batch.size),
            checked.writes(self._records, table_length), checked.writes(self._totals, table_length),
            self._size, *self._record, groups.start, groups.stop, self._anchored,
        )  # fmt: skip
        if not in_range:
            raise checked.stray_code(self._size)

    def occupied(self) -> np.ndarray:
        counts = self._records.view(np.int64)[:, self._record.counts :]
        return (counts[:, at.USABLE] | counts[:, at.DROPPED]) != 0

    def sums(self, groups: np.ndarray) -> Sums:
        """Give arrays of groups × columns × columns, or of length 1 where an axis has no say."""
        counts_at = self._record.counts
        records = self._records.take(groups, axis=0)
        n, dropped = records.view(np.int64).T[[counts_at + at.USABLE, counts_at + at.DROPPED]]
        if n.max(initial=0) > at.CHAIN:
            records[:, :counts_at] += self._totals.take(groups, axis=0)[:, :counts_at]

        def numbers(positions: np.ndarray) -> np.ndarray:
            """In memory the groups come last, so that NumPy's loops run along them."""
            return records.T[positions].transpose(2, 0, 1)

        column = np.arange(self._columns)[:, None]
        products = _product_positions(self._columns)
        anchors, sums = numbers(self._anchors.start + column), numbers(self._record.sums + column)
        squares = numbers(np.diagonal(products)[:, None])
        weight_squares = None
        if self._variables.weights is not None:
            weight_squares = numbers(np.array([[counts_at + at.WEIGHT_SQUARES]]))
        counts = Counts(
            rows=n + (dropped & (1 << FAULTS_SHIFT) - 1),
            n=n,
            faults=(dropped >> FAULTS_SHIFT).astype(np.uint8),
            chain=np.minimum(n, at.CHAIN) + 8,
        )
        down = Anchored(anchors, sums, squares)
        return Sums(
            Counts(*(values[:, None, None] for values in counts)),
            numbers(np.array([[counts_at + at.WEIGHT]])),
            weight_squares,
            actual=down,
            predicted=Anchored(*(values.swapaxes(1, 2) for values in down)),
            products=numbers(products),
            terms={},
        )


@cache
def _product_positions(columns: int) -> np.ndarray:
    """Give the position in a record of the product of each two columns."""
    positions = np.zeros((columns + at.BAND, columns + at.BAND), np.intp)
    for tile, (pair, band) in enumerate(at.tiles(columns)):
        lanes = tile * at.TILE + np.arange(at.TILE)
        positions[pair : pair + 2, band : band + at.BAND] = lanes.reshape(2, at.BAND)
    lower = np.tril(positions[:columns, :columns])
    return np.maximum(lower, lower.T)


class Pieces(NamedTuple):
    """Runs of one group's rows, from the shortest up. Most are padded by an eighth or less."""

    rows: np.ndarray  # the block's row at each position
    padding: np.ndarray  # the positions that hold no row of their piece
    group: np.ndarray  # this and the others have one value per piece
    length: np.ndarray
    padded: Ranges

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> "Pieces":
        order = radix_order(codes, size)
        runs, group = Ranges.end_to_end(np.bincount(codes, minlength=size)).cut(_LONGEST)
        by_length = np.argsort(runs.length)
        (first, count), group = runs.take(by_length), group[by_length]
        step = 1 << np.maximum(np.frexp(count)[1] - 4, 0)
        if len(count) * count.max(initial=0) <= _LONGEST // 2:  # padding costs less than batches
            step[:] = count.max(initial=1)
        padded = Ranges.end_to_end(-(-count // step) * step)
        source = np.repeat(first - padded.first, padded.length)
        source += np.arange(len(source))
        padding, _ = Ranges(padded.first + count, padded.length - count).positions()
        return cls(order.take(source, mode="clip"), padding, group, count, padded)

    def batches(self, columns: int) -> list[slice]:
        """Gather pieces of one length. Only the longest can share a group, so they stay apart."""
        batches = []
        for first, count in zip(
            *Ranges.of_runs([self.padded.length], len(self.group)), strict=True
        ):
            length = self.padded.length[first]
            fitting = max(_BATCH // (columns * (length + columns)), 1)
            batches += blocks(first + count, 1 if length == _LONGEST else fitting, first)
        return batches

    def stacked(self, values: np.ndarray, batch: slice) -> np.ndarray:
        """View columns × positions as the batch's pieces × columns × rows."""
        first, length = self.padded.take(batch)
        of_batch = values[:, first[0] : first[-1] + length[-1]]
        return of_batch.reshape(len(values), len(first), length[0]).transpose(1, 0, 2)


class Axes(NamedTuple):
    """The columns that serve as y, and as x. They are either the same ones, or all different."""

    y: slice
    x: slice


class MatrixProducts:
    """Running sums of groups × columns of y × columns of x, named as in ``Moments``.

    Until a gap is met, a sum that does not depend on a column has a length of 1 along that axis.
    Without ``pairwise``, a row with a gap is dropped, and each column serves on both axes.
    """

    def __init__(
        self,
        variables: ColumnSet,
        size: int,
        anchors: np.ndarray | None = None,
        pairwise: Axes | None = None,
    ) -> None:
        self._variables, self._size = variables, size
        self._is_pairwise = pairwise is not None
        self._axes = pairwise or Axes(slice(None), slice(None))
        self._anchors = np.full((len(variables.columns), size), np.nan)
        if anchors is not None:
            self._anchors[:] = anchors.T
        height, width = (len(variables.columns[side]) for side in self._axes)
        shapes = {"n": (1, 1), "syp": (height, width), "sy": (height, 1), "syy": (height, 1)}
        if self._axes.x != self._axes.y:
            shapes |= {"sp": (1, width), "spp": (1, width)}
        if variables.weights is not None:
            shapes |= {"weight": (1, 1), "weight_squares": (1, 1)}
        self._sums = {name: np.zeros((size, *shape)) for name, shape in shapes.items()}
        self._rows = np.zeros(size, np.int64)
        self._faults = np.zeros(size, np.uint8)  # if pairwise, those of the weights alone
        self._buffer = np.empty(0)

    @quiet
    def add(self, codes: np.ndarray, rows: slice, groups: slice) -> None:
        columns, weights = self._variables.read(rows)
        pieces = Pieces.of(codes, self._size)
        np.add.at(self._rows, pieces.group, pieces.length)
        # Reading the values in order also brings them into the cache, which halves take's time.
        complete = [bool(np.isfinite(values.sum())) for values in columns]
        if self._is_pairwise or all(complete):
            largest = np.zeros(len(codes))
        else:
            largest, complete = largest_size(columns), [True] * len(columns)
        w = self._usable_weights(codes, largest, weights).take(pieces.rows, mode="clip")
        w[pieces.padding] = 0
        unused = np.flatnonzero(w == 0)

        deviations = self._room(len(columns), len(pieces.rows))
        for values, laid_out in zip(columns, deviations, strict=True):
            values.take(pieces.rows, out=laid_out, mode="clip")
        deviations[:, unused] = np.nan
        gaps = None if all(complete) else np.isnan(deviations)
        self._subtract_anchors(deviations, pieces)
        if gaps is None:
            deviations[:, unused], present = 0, np.sign(w)[None]
        else:
            deviations[gaps], present = 0, ~gaps

        for batch in pieces.batches(len(columns)):
            stacks = (pieces.stacked(values, batch) for values in (deviations, present, w[None]))
            for name, products in self._products(*stacks).items():
                self._add_to(name, pieces.group[batch], products)

    def occupied(self) -> np.ndarray:
        return self._rows > 0

    def sums(self, groups: np.ndarray) -> Sums:
        every_group = len(groups) == self._size
        sums = {name: x if every_group else x[groups] for name, x in self._sums.items()}
        if self._axes.x == self._axes.y:
            sums["sp"], sums["spp"] = sums["sy"].swapaxes(1, 2), sums["syy"].swapaxes(1, 2)
        anchors = self._anchors.T[groups]
        anchors[np.isnan(anchors)] = 0
        n = sums["n"].astype(np.int64)
        rows, faults = self._rows[groups, None, None], self._faults[groups, None, None]
        return Sums(
            Counts(rows, n, faults, chain=np.minimum(n, _CHAIN) + 4),
            sums.get("weight", sums["n"]),
            sums.get("weight_squares"),
            actual=Anchored(anchors[:, self._axes.y, None], sums["sy"], sums["syy"]),
            predicted=Anchored(anchors[:, None, self._axes.x], sums["sp"], sums["spp"]),
            products=sums["syp"],
            terms={},
        )

    def _usable_weights(
        self, codes: np.ndarray, largest: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        """Give each row's weight, or 0 if it is not usable, and note the faults of those."""
        w = np.ones(len(codes)) if weights is None else weights.copy()
        dropped = np.flatnonzero(~is_usable(largest, largest, w))
        faults = row_faults(largest[dropped], largest[dropped], w[dropped]).astype(np.uint8)
        np.bitwise_or.at(self._faults, codes[dropped[faults > 0]], faults[faults > 0])
        w[dropped] = 0
        return w

    def _room(self, columns: int, length: int) -> np.ndarray:
        """Reuse one block's memory for the next, whose padding may be a little longer."""
        if len(self._buffer) < columns * length:
            self._buffer = np.empty(columns * (length + length // 16))
        return self._buffer[: columns * length].reshape(columns, length)

    def _subtract_anchors(self, values: np.ndarray, pieces: Pieces) -> None:
        """Where a group has no anchor yet, it first takes one from these values."""
        is_new = np.isnan(self._anchors[:, pieces.group])
        if is_new.any():
            wanted = is_new.any(axis=0)
            typical = _typical(values, pieces, wanted)
            column, piece = np.nonzero(is_new[:, wanted] & ~np.isnan(typical))
            self._anchors[column, pieces.group[wanted][piece]] = typical[column, piece]
        for column_values, anchors in zip(values, self._anchors[:, pieces.group], strict=True):
            column_values -= anchors.repeat(pieces.padded.length)

    def _add_to(self, name: str, groups: np.ndarray, products: np.ndarray) -> None:
        if self._sums[name][0].size < products[0].size:  # at the first gap
            self._sums[name] = self._sums[name] + np.zeros(products.shape[1:])
        self._sums[name][groups] += products

    def _products(self, d: np.ndarray, present: np.ndarray, w: np.ndarray) -> dict[str, np.ndarray]:
        """Each argument is pieces × columns × rows, where one column may stand for all."""
        y, x = self._axes
        weighted = self._variables.weights is not None
        complete, present = present.shape[1] == 1, present.astype(float, copy=False)
        has_y, has_x = (present, present) if complete else (present[:, y], present[:, x])
        wd = w * d if weighted else d
        sums = {"n": _dot(has_y, has_x), "syp": _dot(wd[:, y], d[:, x])}
        if weighted:
            sums["weight"] = _dot(has_y * w, has_x)
            sums["weight_squares"] = _dot(has_y * w * w, has_x)

        def of_side(side: slice, has_other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if complete and x == y:
                squares = np.diagonal(sums["syp"], axis1=1, axis2=2)[:, :, None]
            else:
                squares = _dot(wd[:, side] * d[:, side], has_other)
            return _dot(wd[:, side], has_other), squares

        sums["sy"], sums["syy"] = of_side(y, has_x)
        if x != y:
            sums["sp"], sums["spp"] = (values.swapaxes(1, 2) for values in of_side(x, has_y))
        return sums


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a @ b.swapaxes(1, 2)


def _typical(values: np.ndarray, pieces: Pieces, wanted: np.ndarray) -> np.ndarray:
    """Pick the median of a few values of each piece. Unlike a mean, it is exact for a constant."""
    steps = (pieces.length[wanted, None] * _GLANCES).astype(np.intp)
    few = np.sort(values.take(pieces.padded.first[wanted, None] + steps, axis=1))
    middle = np.count_nonzero(~np.isnan(few), axis=2) // 2
    typical = np.take_along_axis(few, middle[:, :, None], axis=2)[:, :, 0]
    for column in np.flatnonzero(np.isnan(typical).any(axis=1)):
        largest = np.fmax.reduceat(values[column], pieces.padded.first)[wanted]
        typical[column] = np.where(np.isnan(typical[column]), largest, typical[column])
    return typical
