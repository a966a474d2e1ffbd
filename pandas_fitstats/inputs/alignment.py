"""Matching a Series to the rows of a frame by its index, and never by a coincidence of labels."""

import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import take
from pandas_fitstats.inputs.integers import able_to_miss


def aligned(values: pd.Series, frame: pd.DataFrame, argument: str) -> pd.Series:
    """Give the value of each row, or a missing one where the Series lacks the row's label."""
    _refuse_column_as_index(values.index, frame, argument)
    labels = _labels_to_match(values.index, frame.index, argument)
    own, labels = _like(values.index, labels), _like(labels, values.index)
    if own.equals(labels):
        return values if labels is frame.index else values.set_axis(frame.index)
    if len(values) == len(frame):
        remedy = "Pass its to_numpy() to match the rows by position."
    else:
        remedy = "Give it one value for each label of the frame's index."
    if not own.is_unique:
        raise ValueError(
            f"{argument}: the Series has duplicated index labels, so it cannot be aligned with "
            f"the frame. {remedy}"
        )
    positions = own.get_indexer(labels)
    lacking = positions < 0
    if len(frame) and lacking.all():
        raise ValueError(f"{argument}: the Series shares no index label with the frame. {remedy}")
    array = take(buffers.plain(able_to_miss(values) if lacking.any() else values), positions)
    dtype = object if values.dtype == object else None
    return pd.Series(array, frame.index, dtype, values.name, copy=False)


def _like(labels: pd.Index, others: pd.Index) -> pd.Index:
    """Read dates as midnights beside times, which pandas is ceasing to do by itself."""
    dates = isinstance(others, pd.DatetimeIndex) and labels.inferred_type == "date"
    return pd.DatetimeIndex(labels) if dates else labels


def _refuse_column_as_index(own: pd.Index, frame: pd.DataFrame, argument: str) -> None:
    """Values per latitude, say, must not go to the rows whose numbers equal those latitudes."""
    names = list(own.names)
    columns = [x for x in names if x is not None and x not in frame.index.names and x in frame]
    if not columns:
        return
    if len(names) > 1:
        remedy = f"df.join(series.rename('joined'), on={names!r})['joined']"
    elif frame[columns[0]].ndim == 1 and frame.index.equals(pd.Index(frame[columns[0]])):
        return  # the column repeats the index, so both readings agree
    else:
        remedy = f"df[{columns[0]!r}].map(series)"
    raise ValueError(
        f"{argument}: the Series is indexed by {columns[0]!r}, which is a column of the frame and "
        f"not its index. To look each row up in it, pass {remedy}."
    )


def _labels_to_match(own: pd.Index, rows: pd.Index, argument: str) -> pd.Index:
    """Give the levels of the frame's index that the Series has, in the order that it has them."""
    names, known = list(own.names), list(rows.names)
    if names == known or own.nlevels == rows.nlevels == 1:
        return rows
    if all(name is not None and names.count(name) == known.count(name) == 1 for name in names):
        levels = [rows.get_level_values(known.index(name)) for name in names]
        return pd.MultiIndex.from_arrays(levels) if isinstance(own, pd.MultiIndex) else levels[0]
    if own.nlevels == rows.nlevels:
        moved = [x for x, other in zip(names, known, strict=True) if x != other and x in known]
        if all(name is None for name in moved):
            return rows
    elif (own if own.nlevels == 1 else rows).inferred_type == "mixed":  # tuples of the levels
        return rows
    raise ValueError(
        f"{argument}: the Series has the index levels {names}, and the frame has {known}. "
        "Give the levels that correspond the same names, with rename_axis."
    )
