"""A feature of ``slices``: each row's level, and the conditions that select levels."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.methods.slicing.queries import Operand, cut_between, name_in_query, operand
from pandas_fitstats.support.threads import blocks

_BLOCK = 1 << 18

_FEW_VALUES = 12  # so few, as of months or codes, are not cut: each is a bin
_LONGEST_RUN = 3  # of bins, unless it reaches an end


class Feature(NamedTuple):
    levels: np.ndarray  # each row's
    size: int
    conditions: int
    # For bins, 1 where a condition selects a level. Otherwise condition i selects level i.
    members: np.ndarray | None  # levels × conditions
    describe: Callable[[int], str]  # from the number of a condition to its query

    def selects(self, condition: int) -> np.ndarray:
        if self.members is None:
            return np.asarray(self.levels == condition)
        run = np.flatnonzero(self.members[:, condition]).tolist()
        return (self.levels >= run[0]) & (self.levels <= run[-1])


def feature_operand(frame: pd.DataFrame, label: Hashable) -> Operand:
    values = pd.Series(lookup.column_or_level(frame, label, "features"), copy=False)
    name = name_in_query(frame, label)
    if name is None:
        raise ValueError(
            f"features: df.query cannot name the column {label!r}, so no slice could. "
            f"Rename it, for example with rename(columns={{{label!r}: 'feature'}})."
        )
    return operand(name, values)


def as_feature(column: Operand, copies: np.ndarray, bins: int, min_n: int) -> Feature:
    """Cut numbers and times at quantiles, and take any other values as they are.

    ``copies`` says how often each row counts. Without frequency weights, it is a mask.
    """
    dtype = column.values.dtype
    if dtype.kind in "iufmM" or isinstance(dtype, pd.PeriodDtype):
        return _by_bin(FeatureBins(column, copies, bins))
    return _by_value(column, copies, min_n)


def _by_bin(bins: FeatureBins) -> Feature:
    runs = bins.runs()
    members = np.zeros((bins.size, len(runs)))
    for condition, run in enumerate(runs):
        members[run, condition] = 1

    def describe(condition: int) -> str:
        return bins.describe(runs[condition])

    return Feature(bins.levels, bins.size, len(runs), members, describe)


def _by_value(column: Operand, copies: np.ndarray, min_n: int) -> Feature:
    """Number the values, the most frequent first. Those too rare for a slice share a last level."""
    encoding = KeyColumn(column.values.name, column.values, "features").encode()
    codes = encoding.codes
    counts = np.zeros(codes.size)
    for rows in blocks(codes.rows, max(_BLOCK, codes.size)):
        block = codes.read(rows).astype(np.intp, copy=False)
        counts += np.bincount(block, copies[rows], codes.size)

    conditions = int(np.count_nonzero(counts >= max(min_n, 1)))
    frequent = np.argsort(-counts, kind="stable")[:conditions]
    size = conditions + 1
    level_of_code = np.full(codes.size, conditions, np.min_scalar_type(-size))
    level_of_code[frequent] = np.arange(conditions)
    levels = Codes(codes.rows, size, lambda rows: level_of_code.take(codes.read(rows))).array()
    values = encoding.labels(frequent)

    def describe(condition: int) -> str:
        return column.equal_to(values[condition])

    return Feature(levels, size, conditions, None, describe)


def key_conditions(frame: pd.DataFrame, key: KeyColumn, values: Any) -> list[list[str]]:
    """Give the condition that selects each of a key's values, if it is a column of the frame."""
    name = name_in_query(frame, key.name) if _is_column(frame, key) else None
    if name is None:
        return [[] for _ in values]
    size = len(values)
    if isinstance(values, pd.Categorical) and key.values.hasnans:
        # Beside a gap, pandas writes whole numbers in intervals as floats.
        values = values.take(np.append(np.arange(size), -1), allow_fill=True)
    column = operand(name, pd.Series(values, dtype=values.dtype))
    return [[column.equal_to(value)] for value in column.values.array[:size]]


def _is_column(frame: pd.DataFrame, key: KeyColumn) -> bool:
    labels = [*frame.columns, *frame.index.names]
    if key.grouper is not None or key.name is None or labels.count(key.name) != 1:
        return False
    values = key.values.array
    if key.groups is not None:  # pandas has grouped the rows
        values = pd.api.extensions.take(key.groups, key.values.to_numpy(), allow_fill=True)
    column = pd.Series(lookup.column_or_level(frame, key.name, "by").array, copy=False)
    return column.equals(pd.Series(values, copy=False))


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
