"""Joining a key's values from chunks whose dtypes were inferred one by one."""

from collections.abc import Hashable, Mapping
from datetime import date

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import with_gaps
from pandas_fitstats.inputs.integers import able_to_miss, has_large, rounded_ids_error

_INFERRED = {
    "string": "text",
    "boolean": "booleans",
    "bytes": "bytes",
    "date": "dates",
    "period": "periods",
    "timedelta": "durations",
    "timedelta64": "durations",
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
    if present.dtype.type is date:  # Arrow's, whose kind is that of times
        return "dates"
    if present.dtype.kind == "M":
        zone = getattr(next(iter(present)), "tzinfo", None)
        return "times" if zone is None else f"times of the zone {zone}"
    if present.dtype.kind in "iuf":
        return "numbers"
    return _INFERRED.get(pd.api.types.infer_dtype(present))


def clash_of_kinds(met: Mapping[str, str], described: str, name: Hashable) -> TypeError:
    """Explain kinds of values that were met in different chunks."""
    found = " and ".join(f"{kind} in {chunk}" for kind, chunk in met.items())
    remedy = f"read_csv(dtype={{{name!r}: str}})"
    if any(kind.startswith(("times", "dates")) for kind in met):
        in_utc = ", utc=True" * any("zone" in kind for kind in met)
        remedy = f"pd.to_datetime(chunk[{name!r}]{in_utc})"
    elif "durations" in met:
        remedy = f"pd.to_timedelta(chunk[{name!r}])"
    elif "bytes" in met or "periods" in met:
        remedy = f"chunk[{name!r}].astype('string')"
    return TypeError(
        f"{described} holds {found}. Give it one type in every chunk, for example with {remedy}."
    )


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
    joined = _concat(typed, described)
    own = np.repeat(telling, [len(piece) for piece in pieces])
    array = with_gaps(buffers.plain(joined if own.all() else able_to_miss(joined)), own)
    return pd.Series(array, dtype=array.dtype, copy=False)


def _concat(pieces: list[pd.Series], described: str) -> pd.Series:
    """Act as ``pd.concat``, which would take large integers of two dtypes through float64."""
    dtypes = {piece.dtype for piece in pieces}
    floats = [piece for piece in pieces if piece.dtype.kind == "f"]
    others = (piece for piece in pieces if piece.dtype.kind != "f")
    if len(dtypes) == 1 or np.dtype(object) in dtypes or not any(map(has_large, others)):
        return pd.concat(pieces, ignore_index=True)
    if any(map(has_large, floats)):
        raise rounded_ids_error(described)
    objects = [value for piece in pieces for value in piece.dropna().tolist()]
    exact = pd.Series(
        [int(x) if isinstance(x, float) and x.is_integer() else x for x in objects], dtype=object
    )
    if pd.api.types.infer_dtype(exact) == "integer":
        low, high = exact.min(), exact.max()
        fitting = (
            x for x in ("int64", "uint64") if np.iinfo(x).min <= low <= high <= np.iinfo(x).max
        )
        exact = exact.astype(np.dtype(next(fitting, "object")))
    present = np.concatenate([piece.notna() for piece in pieces])
    array = with_gaps(buffers.plain(exact if present.all() else able_to_miss(exact)), present)
    return pd.Series(array, dtype=array.dtype, copy=False)


def _union(categories: list[pd.Index], ordered: bool, described: str) -> pd.CategoricalDtype:
    """Keep declared categories in their order. Inferred ones are sorted, and so is the union."""
    first, *others = categories
    if all(first.equals(other) for other in others):
        return pd.CategoricalDtype(first, ordered)
    union = pd.Index(_concat(list(map(pd.Series, categories)), described).drop_duplicates())
    if all(own.is_monotonic_increasing for own in categories):
        return pd.CategoricalDtype(union.sort_values(), ordered)
    if ordered:
        raise TypeError(
            f"{described} has ordered categories that differ between chunks. "
            "Give every chunk the same pd.CategoricalDtype."
        )
    return pd.CategoricalDtype(union)
