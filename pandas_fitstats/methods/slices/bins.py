"""Numbers and times cut at their quantiles, and the runs of bins that a condition may select."""

from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.slices.queries import Operand, cut_between

_FEW_VALUES = 12  # so few, as of months or codes, are not cut: each is a bin
_LONGEST_RUN = 3  # of bins, unless it reaches an end


class FeatureBins:
    """The bins of one column. Its missing values, if it has any, are a last level."""

    def __init__(self, column: Operand, copies: np.ndarray, wanted: int) -> None:
        self._column = column
        gaps = column.values.isna().to_numpy(bool)
        self._has_gaps = bool(gaps.any())
        self._numbers = _sortable(column.values, self._has_gaps)
        counted = copies.astype(bool, copy=False)
        if self._has_gaps:
            counted = counted & ~gaps
        self._lowest, self._highest = _ends_of_bins(self._numbers, counted, copies, wanted)
        self._count = len(self._lowest)
        self.size = self._count + 1 if self._has_gaps else self._count
        self.levels = self._levels(gaps)

    def runs(self) -> list[range]:
        """List the runs of levels that are worth a condition. None of them holds every row."""
        longest = self._count if self._has_gaps else self._count - 1
        runs = []
        for length in range(1, longest + 1):
            last_start = self._count - length
            for start in range(last_start + 1):
                if length <= _LONGEST_RUN or start in (0, last_start):
                    runs.append(range(start, start + length))
        if self._has_gaps:
            runs.append(range(self._count, self.size))
        return runs

    def describe(self, run: range) -> str:
        """Write the query that selects a run."""
        column = self._column
        if run.start == self._count:
            return column.missing()
        if self._lowest[run.start] == self._highest[run.stop - 1]:
            return column.equal_to(self._value_of(self._lowest[run.start]))
        if len(run) == self._count:
            return f"not {column.missing()}"
        if run.start == 0:
            return column.compared("<=", self._cut_before(run.stop))
        if run.stop == self._count:
            return column.compared(">", self._cut_before(run.start))
        return column.between(self._cut_before(run.start), self._cut_before(run.stop))

    def _levels(self, gaps: np.ndarray) -> np.ndarray:
        def read(rows: slice) -> np.ndarray:
            block = self._numbers[rows]
            level = np.zeros(len(block), np.int8)
            for edge in self._lowest[1:]:  # for a few edges, far faster than searchsorted
                level += (block >= edge).view(np.int8)
            return np.where(gaps[rows], self._count, level) if self._has_gaps else level

        return Codes(len(self._numbers), self.size, read).array()

    def _cut_before(self, level: int) -> Any:
        return self._value_of(cut_between(self._highest[level - 1], self._lowest[level]))

    def _value_of(self, number: Any) -> Any:
        values = self._column.values
        if values.dtype.kind in "iuf":
            return number
        return values.array[int(np.argmax(self._numbers == number))]


def _sortable(values: pd.Series, has_gaps: bool) -> np.ndarray:
    """Give numbers in the order of the values."""
    if values.dtype.kind not in "iuf":
        return np.asarray(values.array.view(np.dtype("int64")))
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype.type)
    return values.to_numpy(dtype, na_value=0) if has_gaps else values.to_numpy(dtype)


def _ends_of_bins(
    numbers: np.ndarray, counted: np.ndarray, copies: np.ndarray, wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the lowest and the highest number of each bin."""
    ascending = numbers.copy() if counted.all() else numbers[counted]
    rows_so_far = None  # up to each position, where a row may stand for several
    if copies.dtype != bool:
        rows_so_far = np.cumsum(copies[counted][np.argsort(ascending)])
    ascending.sort()
    bounds = _bounds_of_few_values(ascending, max(wanted, _FEW_VALUES))
    if bounds is None:
        bounds = _bounds_at_quantiles(ascending, rows_so_far, wanted)
    return ascending[bounds[:-1]], ascending[bounds[1:] - 1]


def _bounds_of_few_values(ascending: np.ndarray, most: int) -> np.ndarray | None:
    """Give where each distinct value starts, and last the length, unless there are too many."""
    bounds = [0]
    while bounds[-1] < len(ascending):
        if len(bounds) > most:
            return None
        bounds.append(int(ascending.searchsorted(ascending[bounds[-1]], "right")))
    return np.array(bounds)


def _bounds_at_quantiles(
    ascending: np.ndarray, rows_so_far: np.ndarray | None, bins: int
) -> np.ndarray:
    """Cut as ``pd.qcut`` does, but give a bin of its own to a value that would fill one."""
    rows = len(ascending) if rows_so_far is None else rows_so_far[-1]
    ranks = np.arange(1, bins + 1, dtype=np.int64) * (rows - 1) // bins
    positions = ranks if rows_so_far is None else rows_so_far[:-1].searchsorted(ranks, "right")
    edges = ascending[positions]
    filling_values = edges[1:][edges[1:] == edges[:-1]]
    after_edges = ascending.searchsorted(edges, "right")
    before_filling_values = ascending.searchsorted(filling_values)
    return np.unique(np.concatenate([[0], after_edges, before_filling_values]))
