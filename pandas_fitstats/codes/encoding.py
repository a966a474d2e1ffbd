"""One key's values as integer codes, in sorted order with the missing value last."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.buffers import Array, take
from pandas_fitstats.codes.by_pandas import factorize, rank
from pandas_fitstats.codes.dense import dense
from pandas_fitstats.codes.hashed import hashed
from pandas_fitstats.codes.runs import run_starts, spread
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.sample import Codes

__all__ = ["Encoding", "encode", "numbered", "take", "with_gaps", "with_missing"]


class Encoding(NamedTuple):
    codes: Codes
    labels: Callable[[np.ndarray], Array]  # from codes back to an array of the key's own dtype
    missing: int = -1  # the code of a missing value, if there can be one


def encode(array: Array) -> Encoding:
    """Use category codes and dense integers as they are, and number any other values."""
    if isinstance(array, pd.Categorical):
        labels = partial(pd.Categorical.from_codes, dtype=array.dtype, validate=False)  # type: ignore[arg-type]
        return _stored(array.codes, len(array.categories), labels)
    if parts := dense(array):
        return Encoding(*parts)
    return numbered(array)


def numbered(array: Array) -> Encoding:
    """Give each distinct value its position among them."""
    if (decoded := buffers.without_dictionary(array)) is not array:  # Arrow sorts no dictionary
        plain = numbered(decoded)
        return plain._replace(labels=lambda codes: plain.labels(codes).astype(array.dtype))
    if (starts := run_starts(array)) is not None:
        codes, values = rank(buffers.take_ascending(array, starts), kernels_for(len(array)))
        read = spread(np.where(codes < 0, len(values), codes), starts)
    elif by_kernel := hashed(array):
        read, values = by_kernel
    else:
        codes, values = factorize(array)
        return _stored(codes, len(values), partial(take, values))
    return with_missing(len(array), read, len(values), partial(take, values))


def with_gaps(values: Array, present: np.ndarray) -> Array:
    """Put the values at the marked positions, in order, and a missing value at the others."""
    return take(values, np.where(present, np.cumsum(present) - 1, -1))


def with_missing(
    rows: int,
    read: Callable[[slice], np.ndarray],
    count: int,
    labels: Callable[[np.ndarray], Array],
) -> Encoding:
    """Encode ``count`` values and then the missing one, which ``labels`` knows as -1."""

    def labels_or_missing(codes: np.ndarray) -> Array:
        return labels(np.where(codes == count, -1, codes))

    return Encoding(Codes(rows, count + 1, read), labels_or_missing, count)


def _stored(codes: np.ndarray, count: int, labels: Callable[[np.ndarray], Array]) -> Encoding:
    """Move the code -1 to the end: read as unsigned, it is the largest."""

    def read(rows: slice) -> np.ndarray:
        block = codes[rows]
        if block.min(initial=0) == 0:
            return block
        return np.minimum(buffers.unsigned(block), count).view(codes.dtype)

    return with_missing(len(codes), read, count, labels)
