"""Finding what an argument names in a frame, with errors that say how to fix the call."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.alignment import aligned
from pandas_fitstats.inputs.integers import inferred
from pandas_fitstats.support.labels import suggestion


def column(frame: pd.DataFrame, label: Hashable, argument: str) -> pd.Series:
    if label not in frame.columns:
        if label is not None and label in frame.index.names:
            advice = "It is an index level: call reset_index() first."
        elif isinstance(label, tuple) and label and all(part in frame.columns for part in label):
            advice = "A tuple is one label: use a list for several."
        elif not frame.shape[1]:
            advice = "The frame has no columns."
        else:
            from pandas_fitstats.inputs.misloaded import loading_advice

            advice = loading_advice(frame, label) or suggestion(label, frame.columns)
        raise KeyError(f"{argument}: there is no column {label!r}. {advice}")
    values = frame[label]
    if not isinstance(values, pd.Series):
        raise ValueError(
            f"{argument}: the label {label!r} is duplicated or partial, and names "
            f"{values.shape[1]} columns. Rename or drop the others, or give the full label."
        )
    return values


def column_or_level(frame: pd.DataFrame, label: Hashable, argument: str) -> pd.Series | pd.Index:
    if label is None or label not in frame.index.names:
        return column(frame, label, argument)
    if label in frame.columns:
        raise ValueError(
            f"{argument}: {label!r} is both a column and an index level. "
            f"Drop one of them, as with df.reset_index({label!r}, drop=True)."
        )
    return frame.index.get_level_values(label)  # type: ignore[arg-type]


def per_row(frame: pd.DataFrame, values: Any, argument: str) -> pd.Series:
    """Give one value per row: from a Series by the index, from an array by position."""
    if isinstance(values, pd.Series):
        return values if values.index is frame.index else aligned(values, frame, argument)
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
    return inferred(values) if isinstance(values, list) else pd.Series(values, copy=False)


def refuse_missing(values: pd.Series | pd.Index, described: str) -> None:
    gaps = np.asarray(values.isna())
    if values.dtype.kind == "f" and not isinstance(values.dtype, np.dtype):
        gaps = np.isnan(values.to_numpy(float, na_value=np.nan))  # it may hold NaN beside NA
    if gaps.any():
        raise ValueError(
            f"{described} has {gaps.sum()} missing value(s), first at position {gaps.argmax()}, "
            "and missing='raise'. Fill them, or use missing='common' to drop those rows."
        )
