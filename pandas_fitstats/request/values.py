"""What ``actual``, ``predicted`` and ``baseline`` hold: column labels, or values with a name."""

from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.request.checks import refuse_repeats
from pandas_fitstats.support.labels import is_label


class Named(NamedTuple):
    """The columns of one argument."""

    argument: str
    names: list[Hashable]
    values: dict[Hashable, Any]  # for each name that is not a label of the frame


def by_content(given: Any, schema: Callable[[], pd.DataFrame]) -> Any:
    """Take a list of numbers as values, and an array of column names as labels."""
    if isinstance(given, list | pd.Index):
        first = next((x for x in given if x is not None), None)
        if isinstance(first, Real) and not any(isinstance(x, Real) for x in schema().columns):
            numbers = pd.Series(given)
            rounded = numbers.dtype.kind == "f" and numbers.abs().max() >= 2**53  # beside a gap
            return np.array(given, object) if rounded else numbers.array
    elif holds_text(given) and all(x in schema().columns for x in given):
        return [str(x) for x in given]
    return given


def holds_text(given: object) -> bool:
    """Tell an array of texts, such as ``np.setdiff1d(df.columns, ["y"])``."""
    if not isinstance(given, np.ndarray | ExtensionArray) or given.ndim != 1:
        return False
    return len(given) > 0 and all(isinstance(x, str) for x in given)


def parse_columns(given: object, argument: str) -> Named:
    if isinstance(given, str):  # the checks below would add 1% to a small call
        return Named(argument, [given], {})
    if isinstance(given, Mapping | pd.DataFrame):
        items = list(given.items())
    else:
        listed = list(given) if isinstance(given, list | pd.Index) else [given]
        if all(map(_is_column_label, listed)) and listed:
            return Named(argument, listed, {})
        items = [
            (_name(one, argument, position if len(listed) > 1 else None), one)
            for position, one in enumerate(listed)
        ]
    if not items:
        kind = "list" if isinstance(given, pd.Index) else type(given).__name__
        raise ValueError(f"{argument} is an empty {kind}. Name at least one column.")
    names = [name for name, _ in items]
    refuse_repeats(f"{argument}: the name", names, "Pass a dict that gives each its own name.")
    values = {name: one for name, one in items if one is not name or not is_label(one)}
    return Named(argument, names, values)


def parse_baseline(given: object) -> Named:
    if given is None:
        return Named("baseline", [], {})
    if isinstance(given, list | pd.Index):
        raise TypeError(
            f"baseline must be one column label, Series or array, not {type(given).__name__}."
        )
    baseline = parse_columns(given, "baseline")
    if len(baseline.names) > 1:
        raise ValueError(f"baseline must be one column, not {len(baseline.names)}.")
    return baseline


def _is_array(value: object) -> bool:
    """Some arrays can be hashed, such as PyTorch's, and NumPy's scalars have ``__array__``."""
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) != 0


def _is_column_label(value: object) -> bool:
    return isinstance(value, str) or (is_label(value) and not _is_array(value))


def _name(value: Any, argument: str, position: int | None) -> Hashable:
    if _is_column_label(value):
        return value
    if not (_is_array(value) or isinstance(value, list | range)):
        raise TypeError(
            f"{argument} must be a column label, a Series or an array, or a list or dict of them, "
            f"not {type(value).__name__}."
        )
    if isinstance(value, pd.Series) and value.name is not None:
        return value.name
    return argument if position is None else f"{argument}_{position}"


def pair_up(actual: Named, predicted: Named) -> list[tuple[Hashable, Hashable]]:
    left, right = actual.names, predicted.names
    if len(left) == 1:
        left = left * len(right)
    elif len(right) == 1:
        right = right * len(left)
    elif len(left) != len(right):
        raise ValueError(
            f"{actual.argument} has {len(left)} labels and {predicted.argument} has {len(right)}. "
            f"Give one {actual.argument} for all, or two lists of equal length."
        )
    pairs = list(zip(left, right, strict=True))
    refuse_repeats(f"{actual.argument} and {predicted.argument}: the pair", pairs)
    return pairs
