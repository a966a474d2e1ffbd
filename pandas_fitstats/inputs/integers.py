"""Integers beyond 2⁵³, which float64 would round: in scored columns, and in keys."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pandas_fitstats.engine.sample import Column
from pandas_fitstats.support.threads import scan

EXACT_UP_TO = 2**53


def refuse_rounded_integers(read: Column, values: pd.Series, described: str) -> None:
    """Raise if a column of 64-bit integers holds one that float64 cannot."""

    def first_rounded(rows: slice) -> np.ndarray:
        block, missing = read(rows)
        largest = max(-int(block.min(initial=0)), int(block.max(initial=0)))
        if largest <= EXACT_UP_TO:
            return block[:0]
        if missing is not None:
            block = block[~missing]
        # Trailing zero bits cost a float nothing, so only the odd part of a number must fit.
        size = abs(block).astype(np.uint64)
        lowest_bit = np.maximum(size & -size, 1)
        return block[size // lowest_bit > EXACT_UP_TO][:1]

    rounded = np.concatenate(scan(first_rounded, len(values)))
    if len(rounded):
        raise _rounding_error(rounded[0], values, described)


def refuse_rounded_objects(floats: np.ndarray, values: pd.Series, described: str) -> None:
    """Raise if a number beyond 2⁵³ differs from its conversion to float64."""
    large = np.flatnonzero(abs(floats) >= EXACT_UP_TO)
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


def may_be_rounded_ids(low: float, high: float) -> bool:
    """Tell 64-bit ids from quantities such as doses of 2.5e17, which have few digits."""
    are_whole = low.is_integer() and high.is_integer()
    have_the_size_of_ids = EXACT_UP_TO <= max(-low, high) <= 2**64
    if not (are_whole and have_the_size_of_ids):
        return False
    all_merged = low == high  # as ids that count up from 10**18 would be
    have_many_digits = any(float(f"{end:.12g}") != end for end in (low, high))
    return all_merged or have_many_digits


def rounded_ids_error(described: str) -> TypeError:
    return TypeError(
        f"{described} holds floats beyond 2**53, as when a gap makes pandas round ids, which "
        "merges them. Read that column with dtype='Int64' or dtype=str. If they are true floats, "
        "convert them with astype(object)."
    )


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
