"""The columns of a frame that ``corr`` relates, and those that it takes by default."""

from collections.abc import Hashable, Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.columns import real_numbers
from pandas_fitstats.inputs.samples import values_of, weights_of
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.crossing import Crossing
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.request.columns import Variables
from pandas_fitstats.stats.rows import union
from pandas_fitstats.support.labels import is_label

_REAL_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_GLANCE = 100


def numeric_columns(frame: pd.DataFrame, taken: Iterable[object]) -> list[Hashable]:
    """List the columns of real numbers, but for those that are among these keys or weights."""
    used = {label for given in taken for label in _label_of(given, frame)}
    return [label for label, values in frame.items() if label not in used and _is_numeric(values)]


def _label_of(given: object, frame: pd.DataFrame) -> list[Hashable]:
    if isinstance(given, pd.Grouper):
        given = given.key  # type: ignore[attr-defined]
    if isinstance(given, pd.Series):  # df["x"] > 0 has the name of x, and is not that column
        is_column = given.name in frame.columns and given.equals(frame[given.name])
        return [given.name] if is_column else []
    return [given] if given is not None and is_label(given) else []


def _is_numeric(values: pd.Series) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "biuf" or values.dtype.type is Decimal
    # Databases deliver numbers as objects. A glance rules out most text without reading it all.
    objects = values.to_numpy()
    if any(isinstance(value, str) for value in objects[:_GLANCE]):
        return False
    return pd.api.types.infer_dtype(objects) in _REAL_OBJECTS


def pair_count(variables: Variables) -> int:
    """Count the pairs: each x with each y, or without any y, each x with those after it."""
    count = len(variables.x)
    return count * len(variables.y) if variables.y else count * (count - 1) // 2


def pair_positions(variables: Variables) -> tuple[np.ndarray, np.ndarray]:
    """Give each pair's y and x as positions in their lists."""
    if variables.y:
        x, y = np.divmod(np.arange(pair_count(variables)), len(variables.y))
    else:
        x, y = np.triu_indices(len(variables.x), 1)
    return y, x


def crossing_of(frame: pd.DataFrame, variables: Variables) -> Crossing:
    """Read the columns of all pairs, and the weights."""
    columns = []
    for source in variables.sources():
        numbers = real_numbers(*values_of(frame, source), variables.missing == "raise")
        numbers.verify()
        columns.append(numbers.read)
    if variables.missing == "common":
        gaps = np.zeros(len(frame), bool)
        for column in columns:
            gaps |= np.isnan(floats(column, slice(0, len(frame))))
        columns = [_without(column, gaps) for column in columns] if gaps.any() else columns

    of_x = slice(0, len(variables.x))
    of_y = slice(of_x.stop, len(columns)) if variables.y else of_x
    weights = weights_of(frame, variables)
    return Crossing(columns, of_y, of_x, *pair_positions(variables), weights and weights.read)


def _without(column: Column, gaps: np.ndarray) -> Column:
    def read(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        values, missing = column(rows)
        return values, union([missing, gaps[rows]])

    return read
