"""The results of ``wide=True``, turned back into a row per value."""

from typing import Any

import numpy as np
import pandas as pd

_ENDS = {"ci_low": "_low", "ci_high": "_high"}


def scores(wide: pd.DataFrame) -> pd.DataFrame:
    tidy = _stacked(wide, _between(wide, "predicted", "reason"), "metric", "value")
    # A row has only the reason of its first undefined metric, and likewise of its intervals.
    row = tidy.index
    for reason, column in (("reason", "value"), ("ci_reason", "ci_low")):
        if reason in tidy:
            is_undefined = tidy[column].isna()
            is_first = is_undefined & (is_undefined.groupby(row).cumsum() == 1)
            otherwise = np.where(is_undefined, "undefined", None)  # type: ignore[call-overload]
            tidy[reason] = np.where(is_first, tidy[reason].astype(object), otherwise)
    return tidy


def regression(wide: pd.DataFrame) -> pd.DataFrame:
    return _stacked(wide, _between(wide, "y", "r2"), "term", "coefficient")


def column_of_variables(frame: pd.DataFrame) -> str | None:
    """Find the labels of a wide ``corr``. It alone has no counts, and ends in correlations."""
    for name in ("x", "x_key"):  # the second where a variable is called x
        if name in frame.columns and not pd.api.types.is_float_dtype(frame[name]):
            after = frame.iloc[:, list(frame.columns).index(name) + 1 :]
            are_floats = len(after.columns) and all(map(pd.api.types.is_float_dtype, after.dtypes))
            return name if are_floats and not (after.abs() > 1).any(axis=None) else None
    return None


def correlations(wide: pd.DataFrame, labels: str) -> pd.DataFrame:
    variables = wide.columns[list(wide.columns).index(labels) + 1 :]
    row = np.arange(len(wide)).repeat(len(variables))
    tidy = wide.drop(columns=variables).rename(columns={labels: "x"}).iloc[row]
    added = {
        "y": np.tile(variables.to_numpy(object), len(wide)),
        "metric": "correlation",
        "value": wide[variables].to_numpy(float, na_value=np.nan).ravel(),
    }
    return _with_columns(tidy, added)


def _between(wide: pd.DataFrame, before: str, after: str) -> list[Any]:
    columns = list(wide.columns)
    return columns[columns.index(before) + 1 : columns.index(after)]


def _stacked(wide: pd.DataFrame, columns: list[Any], label: str, value: str) -> pd.DataFrame:
    """Give a row for each of the columns, but for those that hold the ends of an interval."""
    ends = {f"{name}{suffix}" for name in columns for suffix in _ENDS.values()}
    names = [name for name in columns if name not in ends]
    row = np.arange(len(wide)).repeat(len(names))
    tidy = wide.drop(columns=columns).iloc[row].set_axis(row)
    sources = {value: names}
    for end, suffix in _ENDS.items():
        if all(f"{name}{suffix}" in columns for name in names):
            sources[end] = [f"{name}{suffix}" for name in names]
    labels = pd.Categorical.from_codes(np.tile(range(len(names)), len(wide)), pd.Index(names))
    numbers = {
        column: wide[source].to_numpy(float, na_value=np.nan).ravel()
        for column, source in sources.items()
    }
    return _with_columns(tidy, {label: labels, **numbers})


def _with_columns(tidy: pd.DataFrame, added: dict[str, object]) -> pd.DataFrame:
    """A key that has the name of a new column gets the suffix that the tidy result gives it."""
    return tidy.rename(columns={name: f"{name}_key" for name in added}).assign(**added)  # type: ignore[arg-type]
