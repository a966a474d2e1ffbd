"""Which of the two loops a call runs on."""

import os

from pandas_fitstats.loops.numpy_loop import NumpyTable
from pandas_fitstats.loops.table import Table
from pandas_fitstats.support.extras import require


def uses_numba(rows: int) -> bool:
    forced = os.environ.get("PANDAS_FITSTATS_ENGINE")
    if forced and forced not in ("numpy", "numba"):
        raise ValueError(f"PANDAS_FITSTATS_ENGINE must be 'numpy' or 'numba', not {forced!r}.")
    if forced == "numba":
        require("numba", "fast")
    return forced == "numba"


def choose_loop(rows: int) -> type[Table]:
    uses_numba(rows)
    return NumpyTable
