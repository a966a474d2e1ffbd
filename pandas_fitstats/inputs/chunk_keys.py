"""Joining a key's values from chunks whose dtypes were inferred one by one."""

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import with_gaps

_INFERRED = {
    "string": "text",
    "boolean": "booleans",
    "integer": "numbers",
    "floating": "numbers",
    "mixed-integer-float": "numbers",
}


def kind_of(values: pd.Series | pd.Index) -> str | None:
    """Name what the values are, where a different kind in another chunk would split groups."""
    present = values.dropna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        present = values.dtype.categories if len(present) else present
    if not len(present):
        return None
    if present.dtype.kind == "M":
        zone = getattr(next(iter(present)), "tzinfo", None)
        return "times" if zone is None else f"times of the zone {zone}"
    if present.dtype.kind in "iuf":
        return "numbers"
    return _INFERRED.get(pd.api.types.infer_dtype(present))


def concat_keys(pieces: list[pd.Series], described: str) -> pd.Series:
    """Join the pieces. One that holds only missing values has no say in the dtype."""
    telling = [bool(piece.notna().any()) for piece in pieces]
    if not any(telling):
        telling[int(np.argmax([len(piece) for piece in pieces]))] = True
    typed = [piece for piece, tells in zip(pieces, telling, strict=True) if tells]
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in typed):
        dtype = _union(
            [piece.cat.categories for piece in typed], bool(typed[0].cat.ordered), described
        )
        typed = [
            piece.cat.set_categories(dtype.categories, ordered=dtype.ordered) for piece in typed
        ]
    joined = pd.concat(typed, ignore_index=True)
    own = np.repeat(telling, [len(piece) for piece in pieces])
    array = with_gaps(buffers.plain(joined), own)
    return pd.Series(array, dtype=array.dtype, copy=False)


def _union(categories: list[pd.Index], ordered: bool, described: str) -> pd.CategoricalDtype:
    """Keep declared categories in their order. Inferred ones are sorted, and so is the union."""
    first, *others = categories
    if all(first.equals(other) for other in others):
        return pd.CategoricalDtype(first, ordered)
    union = first.append(others).unique()
    if all(own.is_monotonic_increasing for own in categories):
        return pd.CategoricalDtype(union.sort_values(), ordered)
    if ordered:
        raise TypeError(
            f"{described} has ordered categories that differ between chunks. "
            "Give every chunk the same pd.CategoricalDtype."
        )
    return pd.CategoricalDtype(union)
