"""The sorted distinct values of an array, and each row's position among them.

For many rows, threads first gather the rows whose bytes are equal. pandas (for integers, NumPy)
then sees one row of each lot, and alone decides which values are equal, missing or first in order.
"""

from typing import Any

import numpy as np

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.by_pandas import factorize
from pandas_fitstats.loops.engine import uses_numba


def distinct(array: Any) -> tuple[np.ndarray, Any]:
    """Act as ``pd.factorize(array, sort=True)``."""
    chunked = buffers.arrow_of(array)
    if chunked is not None and hasattr(chunked.type, "index_type"):  # Arrow sorts no dictionary
        codes, uniques = distinct(type(array)(chunked.cast(chunked.type.value_type)))
        return codes, uniques.astype(array.dtype)
    if 0 < len(array) < 2**31 and uses_numba(len(array)):
        from pandas_fitstats.codes.hashed import number_all

        if found := number_all(array):
            return found
    return factorize(array)
