"""The actual, predicted and weight columns: checked to be real numbers, and made readable."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.engine.sample import Column
from pandas_fitstats.inputs import lookup
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import take
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import scan

# The loops read these as they are. Others are converted, a block at a time.
_DIRECT = tuple(map(np.dtype, ["float64", "float32", "int64", "int32"]))

_REMEDY_BY_KIND = {
    "c": "Take its real part or its absolute value first.",
    "M": "Subtract a reference date and use .dt.total_seconds().",
    "m": "Convert it to numbers, for example with .dt.total_seconds().",
}

_DASHES = "-–—−"


class Numbers(NamedTuple):
    read: Column
    verify: Callable[[], None]  # raises if it holds integers that float64 would round


def real_numbers(values: pd.Series, described: str, refuse_missing: bool) -> Numbers:
    """Make a column readable by the loops, or raise if it holds anything but real numbers."""
    if isinstance(values.dtype, pd.SparseDtype) and values.dtype.kind in "biuf":
        values = _dense(values)
    stored = buffers.numbers(buffers.plain(values))
    if stored is None:
        return _converted_numbers(values, described, refuse_missing)
    if refuse_missing:
        lookup.refuse_missing(values, described)

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        block, missing = stored(rows)
        if block.dtype not in _DIRECT:
            block = _as_float64(block)
        return block, missing

    def verify() -> None:
        dtype = buffers.plain(values).dtype
        if dtype.kind in "iu" and dtype.itemsize == 8:
            _refuse_rounded_integers(stored, values, described)

    return Numbers(read, verify)


def is_ordered(values: pd.Series) -> bool:
    """Say if the values are categories that have an order."""
    return isinstance(values.dtype, pd.CategoricalDtype) and bool(values.dtype.ordered)


def places_in_order(values: pd.Series) -> pd.Series:
    """Give each ordered category its place in that order, which is all that a rank needs."""
    codes = values.cat.codes.to_numpy()
    places = np.where(codes < 0, np.nan, codes)
    return pd.Series(places, index=values.index, name=values.name, copy=False)


def refuse_fractions(read: Column, rows: int, described: str) -> None:
    def first_fraction(part: slice) -> np.ndarray:
        weights, missing = read(part)
        fractional = np.floor(weights) < weights
        if missing is not None:
            fractional &= ~missing
        return weights[fractional][:1]

    fractions = np.concatenate(scan(first_fraction, rows))
    if len(fractions):
        raise ValueError(
            f"{described} holds {fractions[0]}, but frequency weights must be whole numbers. "
            "Use weight_kind='sampling' for weights that are not counts."
        )


def _dense(values: pd.Series) -> pd.Series:
    """Fill a sparse column in, without taking its integers through float64."""
    sparse: Any = values.array
    if pd.notna(sparse.fill_value):
        return pd.Series(np.asarray(sparse), name=values.name, copy=False)
    positions = np.full(len(sparse), -1)
    positions[sparse.sp_index.indices] = np.arange(sparse.npoints)
    stored = sparse.sp_values if sparse.dtype.kind == "f" else pd.array(sparse.sp_values)
    return pd.Series(take(stored, positions), name=values.name, copy=False)


@quiet
def _as_float64(values: np.ndarray) -> np.ndarray:
    """A long double that is too large becomes infinite, which its group then reports."""
    return values.astype(float)


def _converted_numbers(values: pd.Series, described: str, refuse_missing: bool) -> Numbers:
    """Read a column that is not stored as machine numbers, through a copy in float64."""
    floats = _converted(values, described)
    if refuse_missing:
        lookup.refuse_missing(pd.Series(floats), described)
    return Numbers(
        read=lambda rows: (floats[rows], None),
        verify=lambda: _refuse_rounded_objects(floats, values, described),
    )


def _converted(values: pd.Series, described: str) -> np.ndarray:
    """Convert a decimal, object or wholly empty column to float64."""
    dtype = values.dtype
    if dtype.type is Decimal and (decimals := buffers.arrow_of(values.array)) is not None:
        return np.asarray(decimals.cast("string").cast("float64"))  # a direct cast rounds twice
    try:
        present = values.dropna()
    except InvalidOperation as error:
        raise ValueError(
            f"{described} holds Decimal('sNaN'), which cannot be compared. Replace it with None."
        ) from error
    if dtype.type is np.object_:
        _refuse_other_objects(present, described)
        return _objects_to_floats(values, described)

    is_arrow_null = dtype.type is type(pd.NA)
    has_only_gaps = present.empty and not values.empty
    if (is_arrow_null or has_only_gaps) and dtype.kind not in _REMEDY_BY_KIND:
        return np.full(len(values), np.nan)
    raise _not_numbers(present, 0, described)


def _is_real(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and not issubclass(kind, np.timedelta64)


def _refuse_other_objects(present: pd.Series, described: str) -> None:
    objects = present.to_numpy()
    other_kinds = {kind for kind in set(map(type, objects)) if not _is_real(kind)}
    if other_kinds:
        position = next(at for at, value in enumerate(objects) if type(value) in other_kinds)
        raise _not_numbers(present, position, described)


def _objects_to_floats(values: pd.Series, described: str) -> np.ndarray:
    try:
        return np.where(values.isna(), np.nan, values.to_numpy()).astype(float)
    except OverflowError as error:
        raise ValueError(
            f"{described} holds a number too large for float64. Rescale it."
        ) from error


def _not_numbers(present: pd.Series, position: int, described: str) -> TypeError:
    """Explain a column by the value at this position, which is not a real number."""
    dtype = present.dtype
    if present.empty:
        remedy = _REMEDY_BY_KIND.get(dtype.kind, "Convert it first, as with pd.to_numeric.")
        cause = f"its dtype is {dtype}. {remedy}"
    elif isinstance(present.iloc[position], str) and not is_ordered(present):
        cause = why_text_is_no_number(present)
    else:
        cause = f"{holding(dtype, present.iloc[position])}. {_remedy(present)}"
    return TypeError(f"{described} must hold real numbers, but {cause}")


def _remedy(present: pd.Series) -> str:
    if is_ordered(present):
        # Their labels as numbers could run against their order, and so reverse a correlation.
        return (
            "Its categories have an order, by which corr(method='spearman') and its own rank() "
            "rank them. For any other score, give each category a number with map, in that order."
        )
    if isinstance(present.dtype, pd.CategoricalDtype) and _is_real(type(present.iloc[0])):
        return "Convert it first, for example with astype(float)."
    return _REMEDY_BY_KIND.get(present.dtype.kind, "Give each value a number, as with map.")


def holding(dtype: object, value: object) -> str:
    return f"its dtype is {dtype} and it holds {value!r:.80}"


def why_text_is_no_number(values: pd.Series) -> str:
    """Show the first text that kept a column from being numbers, with its cause and remedy."""
    distinct = values.unique()
    texts = pd.Series([value for value in distinct if isinstance(value, str)], dtype=object)
    unreadable = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if unreadable.empty:
        cause = "Its numbers are stored as text. Convert them with pd.to_numeric."
        return f"{holding(values.dtype, texts.iloc[0])}. {cause}"

    text = unreadable.iloc[0]
    is_spreadsheet_error = text.startswith("#")  # such as #DIV/0!
    holds_no_number = len(distinct) > 1 and len(unreadable) == len(distinct)
    if text == values.name:
        cause = "The header is repeated among the rows, as when files are joined. Drop those rows."
    elif any(map(str.isdigit, text)) and not is_spreadsheet_error:
        cause = (
            "pandas takes a number with a separator, a unit or brackets for text. read_csv reads "
            "a decimal comma with decimal=, grouped digits with thousands=, and anything else "
            "with converters=."
        )
    elif any(dash in text for dash in _DASHES) and not any(map(str.isalpha, text)):
        cause = (
            "In accounts a dash means zero: replace it with 0, and convert the column with "
            "pd.to_numeric. Only if it means unknown, read the file with na_values=."
        )
    elif holds_no_number:
        cause = "Name a column of numbers, or give each text a number with map."
    else:
        cause = "If that stands for a missing value, read the file with na_values=."
    return f"{holding(values.dtype, text)}. {cause}"


def _refuse_rounded_integers(read: Column, values: pd.Series, described: str) -> None:
    """Raise if a column of 64-bit integers holds one that float64 cannot."""

    def first_rounded(rows: slice) -> np.ndarray:
        block, missing = read(rows)
        largest = max(-int(block.min(initial=0)), int(block.max(initial=0)))
        if largest <= lookup.EXACT_UP_TO:
            return block[:0]
        if missing is not None:
            block = block[~missing]
        # Trailing zero bits cost a float nothing, so only the odd part of a number must fit.
        size = abs(block).astype(np.uint64)
        lowest_bit = np.maximum(size & -size, 1)
        return block[size // lowest_bit > lookup.EXACT_UP_TO][:1]

    rounded = np.concatenate(scan(first_rounded, len(values)))
    if len(rounded):
        raise _rounding_error(rounded[0], values, described)


def _refuse_rounded_objects(floats: np.ndarray, values: pd.Series, described: str) -> None:
    """Raise if a number beyond 2⁵³ differs from its conversion to float64."""
    large = np.flatnonzero(abs(floats) >= lookup.EXACT_UP_TO)
    for number, converted in zip(values.array[large], floats[large].tolist(), strict=True):
        exact = int(number) if isinstance(number, np.integer) else number
        if exact != converted:
            raise _rounding_error(exact, values, described)


def _rounding_error(number: object, values: pd.Series, described: str) -> ValueError:
    remedy = "Subtract from all scored columns one reference that is near in each row"
    if values.dtype.kind == "u":
        remedy += ", after astype(object), since unsigned integers wrap around below zero"
    return ValueError(
        f"{described} holds {number}, which float64 would round, as it is beyond 2**53. "
        f"{remedy}. If the last digits do not matter, use astype(float)."
    )
