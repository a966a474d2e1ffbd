"""Integers beyond 2⁵³, which float64 would round: in scored columns, and in keys."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

EXACT_UP_TO = 2**53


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
