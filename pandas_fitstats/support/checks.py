"""Checks of single arguments, with errors that say what each must be."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.support.extras import require

_LISTED = 20


def is_label(value: object) -> bool:
    return (
        pd.api.types.is_hashable(value)
        and not callable(value)
        and not isinstance(value, pd.Grouper | range)
        and not getattr(value, "ndim", 0)  # Dask's columns can be hashed
    )


def nearest(wrong: object, known: Iterable[object], cutoff: float = 0.6) -> str | None:
    """Ask if the known value that is spelled most alike was meant, if one is close."""
    from difflib import get_close_matches

    by_text = {str(value).strip().casefold(): value for value in reversed(list(known))}
    close = get_close_matches(str(wrong).strip().casefold(), by_text, 1, cutoff)
    return f"Did you mean {by_text[close[0]]!r}?" if close else None


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """Name the nearest known value, or else the first few."""
    known = list(known)
    more = ", ..." if len(known) > _LISTED else ""
    return nearest(wrong, known) or f"Choose from {', '.join(map(repr, known[:_LISTED]))}{more}."


def choice(argument: str, value: Any, allowed: Sequence[str | None]) -> Any:
    if not (isinstance(value, str | None) and value in allowed):
        raise ValueError(
            f"{argument} must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )
    return value


def whole_number(argument: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {value!r}.")
    return min(int(value), 2**62)


def flag(argument: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{argument} must be True or False, not {value!r}.")
    return bool(value)


def confidence_level(argument: str, value: Any) -> float:
    if value is True or value is np.True_:
        value = 0.95
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(
            f"{argument} must be a level between 0 and 1, such as 0.95, not {value!r}."
        )
    require("scipy.special", "stats")
    return float(value)


def some_keys(argument: str, value: Any) -> Any:
    if isinstance(value, list) and not value:
        raise ValueError(f"{argument} is an empty list. Name at least one key, or leave it out.")
    return value


def column_label(argument: str, value: Any) -> Hashable:
    if not is_label(value):
        raise TypeError(
            f"{argument} must be the label of a column, not {type(value).__name__}. "
            "Add the values to the frame with assign, and pass the column's label."
        )
    return value


def refuse_repeats(described: str, items: list[Any], remedy: str = "List it once.") -> None:
    if len(set(items)) < len(items):
        repeated = next(item for item, count in Counter(items).items() if count > 1)
        raise ValueError(f"{described} {repeated!r} is duplicated. {remedy}")


def as_list(keys: Any) -> list[Any]:
    if keys is None:
        return []
    return keys if isinstance(keys, list) else [keys]
