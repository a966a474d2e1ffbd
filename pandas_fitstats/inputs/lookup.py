"""Finding what an argument names in a frame, with errors that say how to fix the call."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import take
from pandas_fitstats.support.checks import suggestion

# Each as ``str.split`` takes it, and as the user would write it for ``read_csv``.
_SEPARATORS = {";": "';'", "\t": r"'\t'", "|": "'|'", ",": "','", None: r"r'\s+'"}
_SUREST_SEPARATORS = [";", "\t"]
_TOP_ROWS = 30
_WIDEST = 200
_SAMPLED_ROWS = 2000

EXACT_UP_TO = 2**53  # float64 rounds larger integers


def column(frame: pd.DataFrame, label: Hashable, argument: str) -> pd.Series:
    if label not in frame.columns:
        raise KeyError(f"{argument}: there is no column {label!r}. {_advice(frame, label)}")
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


def _advice(frame: pd.DataFrame, label: Hashable) -> str:
    """Say why a label is no column, where the frame shows it."""
    if label is not None and label in frame.index.names:
        return "It is an index level: call reset_index() first."
    if isinstance(label, tuple) and label and all(part in frame.columns for part in label):
        return "A tuple is one label: use a list for several."
    if not frame.shape[1]:
        return "The frame has no columns."
    if isinstance(label, str):
        for cause in (_sum_of_labels, _wrong_separator, _header_among_rows, _value_of_a_column):
            if advice := cause(frame, label):
                return advice
        if advice := _no_header(frame):
            return advice
    return suggestion(label, frame.columns)


def _sum_of_labels(frame: pd.DataFrame, label: str) -> str | None:
    parts = [part.strip() for part in label.split("+")]
    if len(parts) > 1 and all(part in frame.columns for part in parts):
        return f"For several columns, pass the list {parts}."
    return None


def _value_of_a_column(frame: pd.DataFrame, label: str) -> str | None:
    """Find "Actual" in a column of scenarios. Rows at a fixed step could all be of one scenario."""
    rows = frame.iloc[:, :_WIDEST]
    if len(rows) > _SAMPLED_ROWS:
        rows = rows.take(np.random.default_rng(0).integers(len(rows), size=_SAMPLED_ROWS))
    for name, values in rows.items():
        if any(isinstance(value, str) and value == label for value in values.tolist()):
            return (
                f"It is a value of the column {name!r}. For a column of each such value, call "
                f"df.pivot(index=[...], columns={name!r}, values=...).reset_index() first."
            )
    return None


def _wrong_separator(frame: pd.DataFrame, label: str) -> str | None:
    separator = _separator_around(label, _column_texts(frame))
    if separator is None:
        return None
    return (
        "It is inside another column's name, as if the file was read with the wrong separator. "
        f"Read it with sep={separator}."
    )


def _header_among_rows(frame: pd.DataFrame, label: str) -> str | None:
    """A header among the rows is there once, and makes text of every column that has values."""
    top = frame.iloc[:_TOP_ROWS, :_WIDEST]
    if (
        top.select_dtypes("number").notna().to_numpy().any()
        or top.isin([label]).to_numpy().sum() > 1
    ):
        return None
    was_read_with_header = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    first_line = 1 if was_read_with_header else 0
    rows = zip(top.index, top.to_numpy(object).tolist(), strict=True)
    for line, (index, cells) in enumerate(rows, first_line):
        if not all(isinstance(cell, str) or pd.isna(cell) is True for cell in cells):
            continue  # a header is all text
        # Where the title has fewer fields than the rows, read_csv puts the others into the index.
        index_fields = index if isinstance(index, tuple) else [index]
        texts = [field.strip() for field in [*index_fields, *cells] if isinstance(field, str)]
        separator = _separator_around(label, texts)
        if separator or label in texts:
            cause = "has a title above its header" if line else "was read without its header"
            options = f"header={line}, sep={separator}" if separator else f"header={line}"
            return f"It is among the rows, as if the file {cause}. Read it with {options}."
    return None


def _no_header(frame: pd.DataFrame) -> str | None:
    names = pd.Series(_column_texts(frame), dtype=object)
    numbers = pd.to_numeric(names, errors="coerce").count()
    if len(frame.columns) < 2 or numbers <= len(frame.columns) / 2:
        return None
    return (
        "The columns are named by numbers, as if the file had no header. "
        "Read it with header=None and names=[...]."
    )


def _column_texts(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if isinstance(name, str)]


def _separator_around(label: str, texts: list[str]) -> str | None:
    """Find what splits a line that was left in one piece into fields, one of them the label."""
    # Commas in a header break it into several pieces. Only the surest separators count then.
    separators = _SEPARATORS if len(texts) == 1 else _SUREST_SEPARATORS
    for text in texts:
        for separator in separators:
            fields = [field.strip(' "') for field in text.split(separator)]
            if len(fields) > 1 and label in fields:
                return _SEPARATORS[separator]
    return None


def has_large(values: pd.Series | pd.Index) -> bool:
    """Say if these are machine numbers, some of them so large that float64 would merge ids."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories
    if values.dtype.kind not in "iuf":
        return False
    present = values.dropna()
    if present.empty:
        return False
    return max(-float(present.min()), float(present.max())) >= EXACT_UP_TO


def able_to_miss(values: pd.Series) -> pd.Series:
    """Make large NumPy integers nullable, since a missing value would turn them into float64."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and has_large(values):
        return values.convert_dtypes()
    return values


def inferred(objects: Iterable[object]) -> pd.Series:
    """Act as ``pd.Series(list(objects))``, but never round an integer."""
    objects = list(objects)
    values = pd.Series(objects)
    if values.dtype.kind == "f" and has_large(values):
        return pd.Series(objects, dtype=object)
    return values
