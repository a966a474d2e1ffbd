"""The actual, predicted and weight columns: checked to be real numbers, and made readable."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import take
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.integers import refuse_rounded, rounded_integers, rounded_objects
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.threads import scan

# The loops read these as they are. Others are converted, a block at a time.
_DIRECT = tuple(map(np.dtype, ["float64", "float32", "int64", "int32"]))

_REMEDIES = {
    "c": "Take its real part or its absolute value first.",
    "M": "Subtract a reference date and use .dt.total_seconds().",
    "m": "Convert it to numbers, for example with .dt.total_seconds().",
}


class Numbers(NamedTuple):
    read: Column
    verify: Callable[[], None]  # raises if it holds integers that float64 would round


def real_numbers(values: pd.Series, described: str, refuse_missing: bool) -> Numbers:
    array = buffers.plain(values)
    if isinstance(array, pd.arrays.SparseArray) and array.dtype.kind in "biuf":
        values = _dense(array).rename(values.name)  # type: ignore[call-overload]
        array = buffers.plain(values)
    stored = buffers.numbers(array)
    floats = _converted(values, described) if stored is None else None
    read: Column = stored or (lambda rows: (floats[rows], None))  # type: ignore[index]
    if refuse_missing:
        lookup.refuse_missing(values if floats is None else pd.Series(floats), described)

    def direct(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        block, missing = read(rows)
        return (block if block.dtype in _DIRECT else _floats(block)), missing

    def verify() -> None:
        if floats is not None:
            refuse_rounded(rounded_objects(values, floats), values, described)
        elif array.dtype.kind in "iu" and array.dtype.itemsize == 8:
            refuse_rounded(rounded_integers(read, len(array)), values, described)

    return Numbers(direct, verify)


def refuse_fractions(read: Column, rows: int, described: str) -> None:
    def fractions(part: slice) -> np.ndarray:
        weights, missing = read(part)
        fractional = np.floor(weights) < weights
        return weights[fractional if missing is None else fractional & ~missing][:1]

    found = np.concatenate(scan(fractions, rows))
    if len(found):
        raise ValueError(
            f"{described} holds {found[0]}, but frequency weights must be whole numbers. "
            "Use weight_kind='sampling' for weights that are not counts."
        )


def _dense(array: Any) -> pd.Series:
    """Fill a sparse array in, without taking its integers through float64."""
    if pd.notna(array.fill_value):
        return pd.Series(np.asarray(array), copy=False)
    positions = np.full(len(array), -1)
    positions[array.sp_index.indices] = np.arange(array.npoints)
    stored = array.sp_values if array.dtype.kind == "f" else pd.array(array.sp_values)
    return pd.Series(take(stored, positions), copy=False)


@quiet
def _floats(values: np.ndarray) -> np.ndarray:
    """A long double that is too large becomes infinite, which its group then reports."""
    return values.astype(float)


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
        objects = present.to_numpy()
        if not (wrong := {kind for kind in set(map(type, objects)) if not _is_real(kind)}):
            return _objects_to_floats(values, described)
        present = present.iloc[np.argsort([type(x) not in wrong for x in objects], kind="stable")]
    elif dtype.kind not in _REMEDIES and (
        dtype.type is type(pd.NA) or len(values) > len(present) == 0
    ):
        return np.full(len(values), np.nan)
    raise TypeError(f"{described} must hold real numbers, but {_complaint(present)}")


def _is_real(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and not issubclass(kind, np.timedelta64)


def _objects_to_floats(values: pd.Series, described: str) -> np.ndarray:
    try:
        return np.where(values.isna(), np.nan, values.to_numpy()).astype(float)
    except OverflowError as error:
        raise ValueError(
            f"{described} holds a number too large for float64. Rescale it."
        ) from error


def _complaint(present: pd.Series) -> str:
    """Say what the column holds and what to do. The values that are not numbers come first."""
    dtype = present.dtype
    if not len(present):
        remedy = _REMEDIES.get(dtype.kind, "Convert it first, for example with pd.to_numeric.")
        return f"its dtype is {dtype}. {remedy}"
    example: object = present.iloc[0]
    if isinstance(example, str):
        from pandas_fitstats.inputs.conversions import text_to_numbers

        example, remedy = text_to_numbers(present)
    elif isinstance(dtype, pd.CategoricalDtype) and _is_real(type(example)):
        remedy = "Convert it first, for example with astype(float)."
    else:
        remedy = _REMEDIES.get(dtype.kind, "Give each value a number, for example with map.")
    return f"its dtype is {dtype} and it holds {example!r:.80}. {remedy}"
