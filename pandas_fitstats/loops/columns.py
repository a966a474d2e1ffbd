"""From an array to a column that the loops read, and back."""

import numpy as np

from pandas_fitstats.loops.sample import Column


def column_of(values: np.ndarray, missing: np.ndarray | None = None) -> Column:
    return lambda rows: (values[rows], None if missing is None else missing[rows])


def floats(column: Column, rows: slice) -> np.ndarray:
    """Read a column as float64, with NaN in its gaps."""
    values, missing = column(rows)
    values = values.astype(float, copy=False)
    return values if missing is None or not missing.any() else np.where(missing, np.nan, values)
