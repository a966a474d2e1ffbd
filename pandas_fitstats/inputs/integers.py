"""Integers beyond 2⁵³, which float64 would round: in scored columns, and in keys."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.loops.sample import Column
from pandas_fitstats.support.threads import scan

EXACT_UP_TO = 2**53


def rounded_integers(read: Column, rows: int) -> list[int]:
    """Give a few of a column's machine integers that float64 cannot hold."""

    def of_block(part: slice) -> list[int]:
        values, missing = read(part)
        if max(-int(values.min(initial=0)), int(values.max(initial=0))) <= EXACT_UP_TO:
            return []
        values = values if missing is None else values[~missing]
        size = abs(values).astype(np.uint64)
        lowest_bit = np.maximum(size & -size, 1)
        return values[size // lowest_bit > EXACT_UP_TO][:1].tolist()

    return [value for found in scan(of_block, rows) for value in found]


def rounded_objects(values: pd.Series, floats: np.ndarray) -> list[Any]:
    """Give the numbers beyond 2⁵³ that differ from their conversion to float64."""
    large = np.flatnonzero(abs(floats) >= EXACT_UP_TO)
    exact = [int(x) if isinstance(x, np.integer) else x for x in values.array[large]]
    return [x for x, rounded in zip(exact, floats[large].tolist(), strict=True) if x != rounded][:1]


def refuse_rounded(found: list[Any], values: pd.Series, described: str) -> None:
    if not found:
        return
    # Unsigned integers would wrap around below the offset.
    columns = "df[columns].astype(object)" if values.dtype.kind == "u" else "df[columns]"
    present = values.dropna().astype(float)
    if present.max() < present.min() + EXACT_UP_TO / 2:
        remedy = f"Subtract one offset from all scored columns, as in {columns} - {int(found[0])}"
    else:
        remedy = (
            "Subtract a reference that is near in each row from all scored columns, "
            f"as in {columns}.sub(reference, axis=0)"
        )
    raise ValueError(
        f"{described} holds {found[0]}, which float64 would round, as it is beyond 2**53. "
        f"{remedy}. If the last digits do not matter, use df[columns].astype(float)."
    )


def has_large(values: pd.Series | pd.Index) -> bool:
    """Say if these are machine numbers, some of them so large that float64 would merge ids."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories
    if values.dtype.kind not in "iuf" or not len(present := values.dropna()):
        return False
    return max(-float(present.min()), float(present.max())) >= EXACT_UP_TO


def may_be_rounded_ids(low: float, high: float) -> bool:
    """Tell 64-bit ids from quantities such as doses of 2.5e17, which have few digits."""
    if not (low.is_integer() and high.is_integer() and EXACT_UP_TO <= max(-low, high) <= 2**64):
        return False
    all_merged = low == high  # as ids that count up from 10**18 would be
    return all_merged or any(float(f"{x:.12g}") != x for x in (low, high))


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
