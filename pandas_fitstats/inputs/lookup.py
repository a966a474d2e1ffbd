"""Finding what an argument names in a frame, with errors that say how to fix the call."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.support.labels import suggestion


def column(frame: pd.DataFrame, label: Hashable, argument: str) -> pd.Series:
    if label not in frame.columns:
        if label is not None and label in frame.index.names:
            advice = "It is an index level: call reset_index() first."
        elif isinstance(label, tuple) and label and all(x in frame.columns for x in label):
            advice = "A tuple is one label: use a list for several."
        else:
            advice = (
                suggestion(label, frame.columns) if frame.shape[1] else "The frame has no columns."
            )
        raise KeyError(f"{argument}: there is no column {label!r}. {advice}")
    found = frame[label]
    if not isinstance(found, pd.Series):
        raise ValueError(
            f"{argument}: the label {label!r} is duplicated or partial, and names "
            f"{found.shape[1]} columns. Rename or drop the others, or give the full label."
        )
    return found


def column_or_level(frame: pd.DataFrame, label: Hashable, argument: str) -> pd.Series | pd.Index:
    if label is None or label not in frame.index.names:
        return column(frame, label, argument)
    if label in frame.columns:
        raise ValueError(
            f"{argument}: {label!r} is both a column and an index level. "
            f"Pass df[{label!r}] or pd.Grouper(level={label!r}) to say which."
        )
    return frame.index.get_level_values(label)  # type: ignore[arg-type]


def per_row(frame: pd.DataFrame, values: Any, argument: str) -> pd.Series:
    """Give one value per row: from a Series by the index, from an array by position."""
    if isinstance(values, pd.Series):
        if values.index.equals(frame.index):
            return values
        if not values.index.is_unique:
            raise ValueError(
                f"{argument}: the Series has duplicated index labels, so it cannot be aligned with "
                "the frame. Pass its to_numpy() to match the rows by position."
            )
        aligned = values.reindex(frame.index)
        if len(frame) and aligned.isna().all() and not frame.index.isin(values.index).any():
            raise ValueError(
                f"{argument}: the Series shares no index label with the frame. "
                "Pass its to_numpy() to match the rows by position."
            )
        return aligned
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    ordered = isinstance(values, list | range) or hasattr(values, "__array__")
    if not ordered or np.ndim(values[:1] if isinstance(values, list) else values) != 1:
        raise (ValueError if ordered else TypeError)(
            f"{argument} must be a column label, a Series or a one-dimensional array, "
            f"not this {type(values).__name__}."
        )
    if len(values) != len(frame):
        raise ValueError(
            f"{argument} has length {len(values)}, but the frame has {len(frame)} rows. "
            "Pass one value per row, or a column label."
        )
    return pd.Series(values, copy=False)


def refuse_missing(values: pd.Series | pd.Index, described: str) -> None:
    gaps = np.asarray(values.isna())
    if values.dtype.kind == "f" and not isinstance(values.dtype, np.dtype):
        gaps = np.isnan(values.to_numpy(float, na_value=np.nan))  # it may hold NaN beside NA
    if gaps.any():
        raise ValueError(
            f"{described} has {gaps.sum()} missing value(s), first at position {gaps.argmax()}, "
            "and missing='raise'. Fill them, or use missing='common' to drop those rows."
        )
