"""Matching a Series to the rows of a frame by its index, and never by a coincidence of labels."""

import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import take
from pandas_fitstats.inputs.integers import able_to_miss


def aligned(values: pd.Series, frame: pd.DataFrame, argument: str) -> pd.Series:
    """Give the value of each row, or a missing one where the Series lacks the row's label."""
    _refuse_column_as_index(values.index, frame, argument)
    row_labels = _labels_to_match(values.index, frame.index, argument)
    value_labels = _dates_as_midnights(values.index, beside=row_labels)
    row_labels = _dates_as_midnights(row_labels, beside=values.index)
    if value_labels.equals(row_labels):
        return values if row_labels is frame.index else values.set_axis(frame.index)

    if len(values) == len(frame):
        remedy = "Pass its to_numpy() to match the rows by position."
    else:
        remedy = "Give it one value for each label of the frame's index."
    if not value_labels.is_unique:
        raise ValueError(
            f"{argument}: the Series has duplicated index labels, so it cannot be aligned with "
            f"the frame. {remedy}"
        )
    positions = value_labels.get_indexer(row_labels)
    lacking = positions < 0
    if len(frame) and lacking.all():
        raise ValueError(f"{argument}: the Series shares no index label with the frame. {remedy}")

    if lacking.any():
        values = able_to_miss(values)
    per_row = take(buffers.plain(values), positions)
    dtype = object if values.dtype == object else None  # or pandas would infer another
    return pd.Series(per_row, frame.index, dtype, values.name, copy=False)


def _dates_as_midnights(labels: pd.Index, beside: pd.Index) -> pd.Index:
    """Read dates as midnights beside times, which pandas is ceasing to do by itself."""
    if isinstance(beside, pd.DatetimeIndex) and labels.inferred_type == "date":
        return pd.DatetimeIndex(labels)
    return labels


def _refuse_column_as_index(value_labels: pd.Index, frame: pd.DataFrame, argument: str) -> None:
    """Values per latitude, say, must not go to the rows whose numbers equal those latitudes."""
    names = list(value_labels.names)
    not_in_index = [name for name in names if name is not None and name not in frame.index.names]
    column = next((name for name in not_in_index if name in frame), None)
    if column is None:
        return
    if len(names) > 1:
        remedy = f"df.join(series.rename('joined'), on={names!r})['joined']"
    elif frame[column].ndim == 1 and frame.index.equals(pd.Index(frame[column])):
        return  # the column repeats the index, so both readings agree
    else:
        remedy = f"df[{column!r}].map(series)"
    raise ValueError(
        f"{argument}: the Series is indexed by {column!r}, which is a column of the frame and "
        f"not its index. To look each row up in it, pass {remedy}."
    )


def _labels_to_match(value_labels: pd.Index, rows: pd.Index, argument: str) -> pd.Index:
    """Give the levels of the frame's index that the Series has, in the order that it has them."""
    names, row_names = list(value_labels.names), list(rows.names)
    if names == row_names or value_labels.nlevels == rows.nlevels == 1:
        return rows
    if None not in names and all(names.count(name) == row_names.count(name) == 1 for name in names):
        levels = [rows.get_level_values(row_names.index(name)) for name in names]
        if isinstance(value_labels, pd.MultiIndex):
            return pd.MultiIndex.from_arrays(levels)
        return levels[0]
    if _match_by_position(value_labels, rows):
        return rows
    raise ValueError(
        f"{argument}: the Series has the index levels {names}, and the frame has {row_names}. "
        "Give the levels that correspond the same names, with rename_axis."
    )


def _match_by_position(value_labels: pd.Index, rows: pd.Index) -> bool:
    """Say if levels whose names differ still correspond in their order."""
    if value_labels.nlevels != rows.nlevels:
        flat = value_labels if value_labels.nlevels == 1 else rows
        return flat.inferred_type == "mixed"  # it holds tuples of the other's levels
    for name, row_name in zip(value_labels.names, rows.names, strict=True):
        has_moved = name is not None and name != row_name and name in rows.names
        if has_moved:
            return False
    return True
