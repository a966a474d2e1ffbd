"""The columns that ``corr`` takes by default."""

from collections.abc import Hashable, Iterable
from decimal import Decimal

import pandas as pd

from pandas_fitstats.inputs.columns import is_ordered
from pandas_fitstats.support.labels import is_label

_REAL_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_GLANCE = 100


def default_columns(frame: pd.DataFrame, taken: Iterable[object], ranked: bool) -> list[Hashable]:
    """List the columns of real numbers, but for those that are among these keys or weights.

    To be ranked, ordered categories will do too.
    """
    used = {label for given in taken for label in _label_of(given, frame)}
    return [
        label
        for label, values in frame.items()
        if label not in used and (_is_numeric(values) or (ranked and is_ordered(values)))
    ]


def _label_of(given: object, frame: pd.DataFrame) -> list[Hashable]:
    if isinstance(given, pd.Grouper):
        given = given.key  # type: ignore[attr-defined]
    if isinstance(given, pd.Series):  # df["x"] > 0 has the name of x, and is not that column
        is_column = given.name in frame.columns and given.equals(frame[given.name])
        return [given.name] if is_column else []
    return [given] if given is not None and is_label(given) else []


def _is_numeric(values: pd.Series) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "biuf" or values.dtype.type is Decimal
    # Databases deliver numbers as objects. A glance rules out most text without reading it all.
    objects = values.to_numpy()
    if any(isinstance(value, str) for value in objects[:_GLANCE]):
        return False
    return pd.api.types.infer_dtype(objects) in _REAL_OBJECTS
