"""A feature of ``slices``: each row's level, and the conditions that select runs of levels."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.inputs.time_forms import holds_iso_times
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.slices.queries import Operand, cut_between, name_in_query, operand
from pandas_fitstats.support.threads import blocks

_FEW_VALUES = 12  # so few, as of months or codes, are not cut: each is a bin
_LONGEST_RUN = 3  # of bins, unless it reaches an end
_BLOCK = 1 << 18


class Feature(NamedTuple):
    levels: np.ndarray  # each row's
    size: int
    conditions: int
    # For bins, the levels that each condition selects. Otherwise condition i selects level i.
    members: np.ndarray | None
    describe: Callable[[int], str]  # from the number of a condition to its query

    def selects(self, condition: int) -> np.ndarray:
        if self.members is None:
            return np.asarray(self.levels == condition)
        run = np.flatnonzero(self.members[:, condition]).tolist()
        return (self.levels >= run[0]) & (self.levels <= run[-1])


def feature_operand(frame: pd.DataFrame, label: Hashable) -> Operand:
    values = pd.Series(lookup.column_or_level(frame, label, "features"), copy=False)
    if (name := name_in_query(frame, label)) is None:
        raise ValueError(
            f"features: df.query cannot name the column {label!r}, so no slice could. "
            f"Rename it, for example with rename(columns={{{label!r}: 'feature'}})."
        )
    return operand(name, values, "datetime64[us]" if holds_iso_times(values) else None)


def as_feature(column: Operand, copies: np.ndarray, bins: int, min_n: int) -> Feature:
    """Cut numbers and times at quantiles, and take any other values as they are.

    ``copies`` says how often each row counts. Without frequency weights, it is a mask.
    """
    dtype = column.values.dtype
    if dtype.kind in "iufmM" or isinstance(dtype, pd.PeriodDtype):
        return _binned(column, bins, copies)
    return _by_value(column, min_n, copies)


def _by_value(column: Operand, min_n: int, copies: np.ndarray) -> Feature:
    """Number the values, the most frequent first. Those too rare for a slice share a last level."""
    encoding = KeyColumn(column.values.name, column.values, "features").encode()
    codes = encoding.codes
    counts = np.zeros(codes.size)
    for rows in blocks(codes.rows, max(_BLOCK, codes.size)):
        counts += np.bincount(
            codes.read(rows).astype(np.intp, copy=False), copies[rows], codes.size
        )
    frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= max(min_n, 1))]
    level = np.full(codes.size, len(frequent), np.min_scalar_type(-len(frequent) - 1))
    level[frequent] = np.arange(len(frequent))
    size = len(frequent) + 1
    levels = Codes(codes.rows, size, lambda rows: level.take(codes.read(rows))).array()
    values = encoding.labels(frequent)
    return Feature(levels, size, len(frequent), None, lambda i: column.equal_to(values[i]))


def _binned(column: Operand, bins: int, copies: np.ndarray) -> Feature:
    numbers, gaps, restore = _sortable(column.values)
    counted = copies.astype(bool, copy=False) if gaps is None else (copies > 0) & ~gaps
    ascending, cumulative = numbers.copy() if counted.all() else numbers[counted], None
    if copies.dtype != bool:
        cumulative = np.cumsum(copies[counted][np.argsort(ascending)])
    ascending.sort()
    starts = _bin_starts(ascending, cumulative, bins)
    lowest, highest = ascending[starts], ascending[np.append(starts, len(ascending))[1:] - 1]
    count = len(starts)
    del ascending

    def read(rows: slice) -> np.ndarray:
        block = numbers[rows]
        level = np.zeros(len(block), np.int8)
        for edge in lowest[1:]:
            level += (block >= edge).view(np.int8)
        return level if gaps is None else np.where(gaps[rows], count, level)

    runs = [
        (start, start + length)
        for length in range(1, max(count, 1 + (gaps is not None)))
        for start in range(count - length + 1)
        if length <= _LONGEST_RUN or start in (0, count - length)
    ]
    runs += [] if gaps is None else [(count, count + 1)]

    def cut(at: int) -> Any:
        return restore(cut_between(highest[at - 1], lowest[at]))

    def describe(condition: int) -> str:
        start, stop = runs[condition]
        if start == count:
            return column.missing()
        if lowest[start] == highest[stop - 1]:
            return column.equal_to(restore(lowest[start]))
        if (start, stop) == (0, count):
            return f"not {column.missing()}"
        if start == 0:
            return column.compared("<=", cut(stop))
        if stop == count:
            return column.compared(">", cut(start))
        return column.between(cut(start), cut(stop))

    size = count + (gaps is not None)
    levels = Codes(len(numbers), size, read).array()
    members = np.zeros((size, len(runs)))
    for condition, run in enumerate(runs):
        members[slice(*run), condition] = 1
    return Feature(levels, size, len(runs), members, describe)


def _sortable(values: pd.Series) -> tuple[np.ndarray, np.ndarray | None, Callable[[Any], Any]]:
    """Give numbers in the order of the values, the gaps if any, and the way back to a value."""
    gaps = values.isna().to_numpy(bool)
    if values.dtype.kind in "iuf":
        dtype = getattr(values.dtype, "numpy_dtype", values.dtype.type)
        numbers = values.to_numpy(dtype, na_value=0) if gaps.any() else values.to_numpy(dtype)
        return numbers, gaps if gaps.any() else None, lambda number: number
    times: Any = values.array
    numbers = times.view("int64")
    return numbers, gaps if gaps.any() else None, lambda x: times[np.argmax(numbers == x)]


def _bin_starts(ascending: np.ndarray, cumulative: np.ndarray | None, bins: int) -> np.ndarray:
    """Cut as ``pd.qcut`` does, but give a bin of its own to a value that would fill one.

    ``cumulative`` counts the rows up to each position, where one may stand for several.
    """
    starts = [0]
    while starts[-1] < len(ascending) and len(starts) <= max(bins, _FEW_VALUES):
        starts.append(int(ascending.searchsorted(ascending[starts[-1]], "right")))
    if starts[-1] == len(ascending):
        return np.array(starts[:-1], int)
    total = len(ascending) if cumulative is None else cumulative[-1]
    ranks = np.arange(1, bins + 1, dtype=np.int64) * (total - 1) // bins
    edges = ascending[ranks if cumulative is None else cumulative[:-1].searchsorted(ranks, "right")]
    repeated = edges[1:][edges[1:] == edges[:-1]]
    cuts = np.r_[0, ascending.searchsorted(edges, "right"), ascending.searchsorted(repeated)]
    return np.unique(cuts)[:-1]


def key_conditions(frame: pd.DataFrame, key: KeyColumn, values: Any) -> list[list[str]]:
    """Give the condition that selects each of a key's values, if it is a column of the frame."""
    if not (_is_column(frame, key) and (name := name_in_query(frame, key.name))):
        return [[] for _ in values]
    size = len(values)
    if isinstance(values, pd.Categorical) and key.values.hasnans:
        # Beside a gap, pandas writes whole numbers in intervals as floats.
        values = values.take(np.append(np.arange(size), -1), allow_fill=True)
    column = operand(name, pd.Series(values, dtype=values.dtype))
    return [[column.equal_to(value)] for value in column.values.array[:size]]


def _is_column(frame: pd.DataFrame, key: KeyColumn) -> bool:
    places = [*frame.columns, *frame.index.names]
    if key.grouper is not None or key.name is None or places.count(key.name) != 1:
        return False
    values = key.values.array
    if key.groups is not None:  # pandas has grouped the rows
        values = pd.api.extensions.take(key.groups, key.values.to_numpy(), allow_fill=True)
    column = pd.Series(lookup.column_or_level(frame, key.name, "by").array, copy=False)
    return column.equals(pd.Series(values, copy=False))
