"""A small case that new machine code must answer before it is stored or used."""

import numpy as np

from pandas_fitstats.engine.native.compiled_loop import CompiledLoop
from pandas_fitstats.engine.native.machine_code import load
from pandas_fitstats.engine.record import Record
from pandas_fitstats.moments.rows import Block
from pandas_fitstats.moments.terms import ABS_ERROR, SQUARED_ERROR, Needs

_ROWS, _GROUPS = 600, 3


def check(code: bytes) -> None:
    """Raise unless rows in runs, rows in no order and missing rows add up as they should."""
    kernels = load(code)
    row = np.arange(_ROWS)
    codes = np.where(row < _ROWS // 2, 0, row % _GROUPS)
    actual = np.where(row % 200 == 199, np.nan, row % 11)
    predicted = row % 7
    loop = CompiledLoop(Record(Needs(terms=(ABS_ERROR,)), 1), _GROUPS, None, kernels)
    loop.add(codes, Block(actual, [predicted], None, None), slice(0, _GROUPS))
    (sums,) = loop.sums(np.arange(_GROUPS))
    errors = np.nan_to_num(predicted - actual)
    for term, values in [(SQUARED_ERROR, errors * errors), (ABS_ERROR, abs(errors))]:
        if not np.array_equal(sums.terms[term], np.bincount(codes, values)):
            raise RuntimeError("The compiled code gives a wrong answer to a known case.")
