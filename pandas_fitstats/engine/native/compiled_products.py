"""The cross products of complete rows in compiled code: the kernel's table, and its arguments."""

from functools import cache

import numpy as np

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels import constants as at
from pandas_fitstats.engine.native.kernels.constants import BATCH, FAULTS_SHIFT
from pandas_fitstats.engine.record import Anchored, Counts, Sums
from pandas_fitstats.engine.sample import ColumnSet
from pandas_fitstats.moments.rows import union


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
