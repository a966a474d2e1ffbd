"""The frame that a call returns: keys first, then labels, numbers and reasons."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.codes.buffers import Array
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.stats.reasons import REASONS

_INTERNALS = find_spec("pandas.api.internals") and import_module("pandas.api.internals")  # from 3.0
_CATEGORIES: dict[Hashable, tuple[str, ...]] = {
    "reason": tuple(REASONS),
    "ci_reason": tuple(REASONS),
    "verdict": VERDICTS,
}


def result_frame(
    keys: Sequence[tuple[Hashable, Array]], columns: Mapping[Hashable, Array]
) -> pd.DataFrame:
    """Join named keys and columns of one length. Reasons and verdicts are given as their codes."""
    named: dict[Hashable, Array] = {}
    for position, (key, values) in enumerate(keys):
        if key is None:
            key = "key" if len(keys) == 1 else f"key_{position}"
        while key in columns or key in named:
            key = f"{key}_key"
        named[key] = values
    for name, values in columns.items():
        categories = _CATEGORIES.get(name)
        named[name] = _categorical(values, _dtype(*categories)) if categories else values
    labels = _index(*named).copy(deep=True)  # before pandas 3.1, users can write to it
    return _frame(list(named.values()), labels)


def _frame(arrays: list[Array], labels: pd.Index) -> pd.DataFrame:
    index = pd.RangeIndex(len(arrays[0]))
    bare = all(isinstance(x, np.ndarray | ExtensionArray) and len(x) == len(index) for x in arrays)
    if _INTERNALS and bare:  # it spares a tenth of a small call
        blocks = [x[None] if isinstance(x, np.ndarray) else x for x in arrays]
        placed = list(zip(blocks, np.arange(len(blocks))[:, None], strict=True))
        return _INTERNALS.create_dataframe_from_blocks(placed, index, labels)
    # The constructor would look for text or times in an array of objects.
    columns = [pd.Series(x, dtype=object) if x.dtype == object else x for x in arrays]
    result = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    result.columns = labels
    return result


def tiled(labels: Sequence[Hashable], each: int, times: int) -> pd.Categorical:
    """Repeat each label so many times, and then all of that."""
    once, dtype = _coded(each, *labels)
    return _categorical(np.frombuffer(bytearray(once.data) * times, once.dtype), dtype)


def _categorical(codes: np.ndarray, dtype: pd.CategoricalDtype) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)  # type: ignore[arg-type]


@lru_cache(maxsize=256, typed=True)
def _coded(each: int, *labels: Hashable) -> tuple[np.ndarray, pd.CategoricalDtype]:
    known = [label for label in dict.fromkeys(labels) if pd.isna(label) is not True]  # type: ignore[call-overload]
    code_of = {label: code for code, label in enumerate(known)}
    codes = [code_of.get(label, -1) for label in labels]
    return np.array(codes, np.int8 if len(known) < 127 else np.int32).repeat(each), _dtype(*known)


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
