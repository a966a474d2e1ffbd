"""Joining a key's values from chunks whose dtypes were inferred one by one."""

from collections.abc import Hashable, Mapping
from datetime import date

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import with_gaps
from pandas_fitstats.inputs.integers import able_to_miss, has_large, rounded_ids_error

_KIND_BY_INFERRED_TYPE = {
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
    if present.empty:
        return None
    if isinstance(values.dtype, pd.CategoricalDtype):
        present = values.dtype.categories
    if present.dtype.type is date:  # Arrow's, whose kind is that of times
        return "dates"
    if present.dtype.kind == "M":
        zone = getattr(next(iter(present)), "tzinfo", None)
        return "times" if zone is None else f"times of the zone {zone}"
    if present.dtype.kind in "iuf":
        return "numbers"
    return _KIND_BY_INFERRED_TYPE.get(pd.api.types.infer_dtype(present))


def clash_of_kinds(chunk_by_kind: Mapping[str, str], described: str, name: Hashable) -> TypeError:
    """Explain kinds of values that were met in different chunks."""
    clash = " and ".join(f"{kind} in {chunk}" for kind, chunk in chunk_by_kind.items())
    return TypeError(
        f"{described} holds {clash}. Give it one type in every chunk: read it with "
        f"read_csv(dtype={{{name!r}: str}}), or convert each chunk. Times whose offsets differ "
        "need pd.to_datetime with utc=True."
    )


def concat_keys(pieces: list[pd.Series], described: str) -> pd.Series:
    """Join the pieces. One that holds only missing values has no say in the dtype."""
    lengths = [len(piece) for piece in pieces]
    has_say = [bool(piece.notna().any()) for piece in pieces]
    if not any(has_say):
        has_say[int(np.argmax(lengths))] = True
    typed = [piece for piece, counts in zip(pieces, has_say, strict=True) if counts]
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in typed):
        typed = _with_the_same_categories(typed, described)
    return _spread_out(_concat_exactly(typed, described), np.repeat(has_say, lengths))


def _spread_out(values: pd.Series, present: np.ndarray) -> pd.Series:
    """Put the values at the marked places, and a missing value at all others."""
    if not present.all():
        values = able_to_miss(values)
    array = with_gaps(buffers.plain(values), present)
    return pd.Series(array, dtype=array.dtype, copy=False)


def _concat_exactly(pieces: list[pd.Series], described: str) -> pd.Series:
    """Act as ``pd.concat``, which would take large integers of two dtypes through float64."""
    dtypes = {piece.dtype for piece in pieces}
    may_become_floats = len(dtypes) > 1 and np.dtype(object) not in dtypes
    integers = [piece for piece in pieces if piece.dtype.kind != "f"]
    if not (may_become_floats and any(map(has_large, integers))):
        return pd.concat(pieces, ignore_index=True)
    if any(has_large(piece) for piece in pieces if piece.dtype.kind == "f"):
        raise rounded_ids_error(described)

    numbers = [_whole_as_int(value) for piece in pieces for value in piece.dropna().tolist()]
    present = np.concatenate([piece.notna() for piece in pieces])
    return _spread_out(_as_machine_integers(pd.Series(numbers, dtype=object)), present)


def _whole_as_int(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_machine_integers(objects: pd.Series) -> pd.Series:
    """Give the objects a dtype of integers, if one holds them all."""
    if pd.api.types.infer_dtype(objects) == "integer":
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= objects.min() and objects.max() <= np.iinfo(dtype).max:
                return objects.astype(dtype)
    return objects


def _with_the_same_categories(pieces: list[pd.Series], described: str) -> list[pd.Series]:
    ordered = bool(pieces[0].cat.ordered)
    categories = _union([piece.cat.categories for piece in pieces], ordered, described)
    return [piece.cat.set_categories(categories, ordered=ordered) for piece in pieces]


def _union(of_each_chunk: list[pd.Index], ordered: bool, described: str) -> pd.Index:
    """Keep declared categories in their order. Inferred ones are sorted, and so is the union."""
    first, *others = of_each_chunk
    if all(first.equals(other) for other in others):
        return first
    joined = _concat_exactly([pd.Series(categories) for categories in of_each_chunk], described)
    union = pd.Index(joined.drop_duplicates())
    if all(categories.is_monotonic_increasing for categories in of_each_chunk):
        return union.sort_values()
    if ordered:
        raise TypeError(
            f"{described} has ordered categories that differ between chunks. "
            "Give every chunk the same pd.CategoricalDtype."
        )
    return union
