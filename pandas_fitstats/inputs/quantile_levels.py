"""The column of a long frame that says which quantile each row holds."""

import numpy as np

from pandas_fitstats.codes.combined import occupied
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.request.quantiles import checked_level
from pandas_fitstats.stats.further import SAME_LEVEL


def levels_of(column: KeyColumn) -> tuple[Codes, list[float]]:
    """Give each row's place among the levels, and those in ascending order."""
    encoding = column.encode()
    codes = encoding.codes.array()
    present = occupied(Codes.of(codes, encoding.codes.size))
    if encoding.missing in present:
        raise _no_level(column, codes == encoding.missing)
    given = np.asarray(encoding.labels(present))
    numbers = np.array([_level(value, column) for value in given])

    order = np.argsort(numbers)
    is_new = np.diff(numbers[order], prepend=-1) > SAME_LEVEL
    place_of_code = np.zeros(encoding.codes.size, np.int32)
    place_of_code[present[order]] = np.cumsum(is_new) - 1
    levels = numbers[order][is_new].tolist()
    return Codes(len(codes), len(levels), lambda rows: place_of_code.take(codes[rows])), levels


def _level(value: object, column: KeyColumn) -> float:
    """A hub's levels are text where other kinds of forecast share their column."""
    if not isinstance(value, str):
        is_exact = isinstance(value, np.integer | np.float64)  # and so can be shown plainly
        return checked_level(column.described, value.item() if is_exact else value)  # type: ignore[attr-defined]
    try:
        number = float(value)
    except ValueError:
        raise ValueError(
            f"{column.described} holds {str(value)!r}, which is no level between 0 and 1. "
            "Keep only the rows of quantiles."
        ) from None
    return checked_level(column.described, number)


def _no_level(column: KeyColumn, gaps: np.ndarray) -> ValueError:
    return ValueError(
        f"{column.described} names no level in {gaps.sum():,} row(s), first at position "
        f"{gaps.argmax()}. Keep only the rows of quantiles: the level 0.5 is the point forecast."
    )
