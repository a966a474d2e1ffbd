"""A feature of ``slices``: each row's level, and the conditions that select levels."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.inputs.time_forms import holds_iso_times
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.slices.bins import FeatureBins
from pandas_fitstats.methods.slices.queries import Operand, name_in_query, operand
from pandas_fitstats.support.threads import blocks

_BLOCK = 1 << 18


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
    return operand(name, values, "datetime64[us]" if holds_iso_times(values) else None)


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
