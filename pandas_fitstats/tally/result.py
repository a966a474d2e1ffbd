"""The one builder of results: keys first, then labels, numbers and reasons."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.request.columns import Predictions
from pandas_fitstats.stats.reasons import REASONS
from pandas_fitstats.tally.layout import Layout

_INTERNALS = find_spec("pandas.api.internals") and import_module("pandas.api.internals")  # from 3.0
_CATEGORIES: dict[Hashable, tuple[str, ...]] = {
    "reason": tuple(REASONS),
    "ci_reason": tuple(REASONS),
    "verdict": VERDICTS,
}


class LabelColumn(NamedTuple):
    """A categorical column, such as the models' names. A result repeats it to its length."""

    codes: np.ndarray
    dtype: pd.CategoricalDtype

    @classmethod
    def of(cls, labels: Sequence[Hashable], each: int = 1) -> LabelColumn:
        """Give each label so many rows."""
        return _coded(each, *labels)

    def take(self, positions: np.ndarray) -> LabelColumn:
        return LabelColumn(self.codes[positions], self.dtype)

    def filling(self, rows: int) -> pd.Categorical:
        times = rows // max(len(self.codes), 1)
        codes = np.frombuffer(bytearray(self.codes.data) * times, self.codes.dtype)  # beats np.tile
        return _categorical(codes, self.dtype)


def pair_labels(columns: Predictions, each: int = 1) -> dict[Any, Any]:
    """Name the two columns of each pair, under the names of the method's arguments."""
    actuals, predictions = zip(*columns.pairs, strict=True)
    return {
        columns.actuals[0].argument: LabelColumn.of(actuals, each),
        columns.predictions[0].column.argument: LabelColumn.of(predictions, each),
    }


def build_result(
    layout: Layout, columns: Mapping[Any, Any], rows: int | np.ndarray
) -> pd.DataFrame:
    """Put the layout's keys before these columns.

    ``rows`` says how many rows every group has, or else which group each row is of. A column is a
    ``LabelColumn``, or an array with the groups along its first axis. Reasons and verdicts
    are given as their codes.
    """
    length = len(layout) * rows if isinstance(rows, int) else len(rows)
    arrays: dict[Hashable, Array] = {}
    if layout.depth is not None:
        arrays["level"] = _for_rows(layout.depth, rows)
    for name, values in columns.items():
        if isinstance(values, LabelColumn):
            arrays[name] = values.filling(length)
        elif name in _CATEGORIES and values.dtype.kind == "i":  # a variable may bear such a name
            arrays[name] = _categorical(values.ravel(), _dtype(*_CATEGORIES[name]))
        else:
            arrays[name] = values.ravel() if isinstance(values, np.ndarray) else values

    keys: dict[Hashable, Array] = {}
    for position, (name, values) in enumerate(layout.key_columns()):
        if name is None:
            name = "key" if len(layout.keys) == 1 else f"key_{position}"
        while name in arrays or name in keys:
            name = f"{name}_key"
        keys[name] = _for_rows(values, rows)

    labels = _index(*keys, *arrays).copy(deep=True)  # before pandas 3.1, users can write to it
    return _frame([*keys.values(), *arrays.values()], labels)


def _for_rows(of_groups: Any, rows: int | np.ndarray) -> Array:
    return of_groups.repeat(rows) if isinstance(rows, int) else of_groups.take(rows)


def _frame(arrays: list[Array], labels: pd.Index) -> pd.DataFrame:
    index = pd.RangeIndex(len(arrays[0]))
    are_bare = all(
        isinstance(array, np.ndarray | ExtensionArray) and len(array) == len(index)
        for array in arrays
    )
    if _INTERNALS and are_bare:  # it spares a tenth of a small call
        blocks = [array[None] if isinstance(array, np.ndarray) else array for array in arrays]
        placed = list(zip(blocks, np.arange(len(blocks))[:, None], strict=True))
        return _INTERNALS.create_dataframe_from_blocks(placed, index, labels)
    # The constructor would look for text or times in an array of objects.
    columns = [
        pd.Series(array, dtype=object) if array.dtype == object else array for array in arrays
    ]
    result = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    result.columns = labels
    return result


def _categorical(codes: np.ndarray, dtype: pd.CategoricalDtype) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)  # type: ignore[arg-type]


@lru_cache(maxsize=256, typed=True)
def _coded(each: int, *labels: Hashable) -> LabelColumn:
    known = [label for label in dict.fromkeys(labels) if pd.isna(label) is not True]  # type: ignore[call-overload]
    code_of = {label: code for code, label in enumerate(known)}
    codes = [code_of.get(label, -1) for label in labels]
    smallest = np.int8 if len(known) < 127 else np.int32
    return LabelColumn(np.array(codes, smallest).repeat(each), _dtype(*known))


@lru_cache(maxsize=256, typed=True)
def _dtype(*categories: Hashable) -> pd.CategoricalDtype:
    index = _index(*categories)
    values = index.to_numpy(copy=True)
    values.flags.writeable = False  # results share it, and before pandas 3.1 users can write to it
    return pd.CategoricalDtype(pd.Index(values, dtype=index.dtype, copy=False, tupleize_cols=False))


@lru_cache(maxsize=256, typed=True)
def _index(*labels: Hashable) -> pd.Index:
    """An index of text takes longer to make than a small frame takes to score."""
    return pd.Index(list(labels), tupleize_cols=False)
