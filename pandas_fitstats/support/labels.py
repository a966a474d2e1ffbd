"""What counts as a label, and advice for one that is not known."""

from collections.abc import Iterable

import pandas as pd

_LISTED = 20


def is_label(value: object) -> bool:
    return (
        pd.api.types.is_hashable(value)
        and not callable(value)
        and not isinstance(value, pd.Grouper | range)
        and not getattr(value, "ndim", 0)  # Dask's columns can be hashed
    )


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """Name the nearest known value, or else the first few."""
    from difflib import get_close_matches

    known = list(known)
    by_text = {str(value).strip().casefold(): value for value in reversed(known)}
    if nearest := get_close_matches(str(wrong).strip().casefold(), by_text, n=1):
        return f"Did you mean {by_text[nearest[0]]!r}?"
    more = ", ..." if len(known) > _LISTED else ""
    return f"Choose from {', '.join(map(repr, known[:_LISTED]))}{more}."
