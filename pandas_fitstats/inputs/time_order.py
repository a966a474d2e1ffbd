"""Which of two frames' times come first, whatever form each frame holds them in."""

from typing import Literal

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import occupied
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.loops.sample import Codes


def ordered_times(column: KeyColumn) -> tuple[pd.Index, np.ndarray]:
    """Give the distinct times in order, and each row's place among them, or -1 if it has none."""
    encoding = column._replace(sort=False).encode()
    codes = encoding.codes.array()
    present = occupied(Codes.of(codes, encoding.codes.size))
    present = present[present != encoding.missing]
    ranks, times = pd.factorize(_comparable(encoding.labels(present), column), sort=True)
    rank_of_code = np.full(encoding.codes.size, -1, np.int64)
    rank_of_code[present] = ranks
    return times, rank_of_code[codes]


def times_up_to(times: pd.Index, column: KeyColumn, side: Literal["left", "right"]) -> np.ndarray:
    """Count the times before each row's, or with "right" up to it. A row with none gets -1."""
    limits, ranks = ordered_times(column)
    counts = np.zeros(len(limits), np.int64)
    if len(times) and len(limits):
        both = times.append(limits)  # in one dtype, or as objects if they have none in common
        if both.dtype == object:
            raise TypeError(
                f"{column.described} holds times such as {limits.tolist()[0]!r}, which cannot be "
                f"compared with the history's, such as {times.tolist()[0]!r}. Give both one dtype."
            )
        counts = both[: len(times)].searchsorted(both[len(times) :], side)
    return np.append(counts, -1)[ranks]


def _comparable(distinct: object, column: KeyColumn) -> pd.Index:
    """Give numbers, or pandas' own times, from categories, dates, Arrow's types or ISO text."""
    values = np.asarray(distinct)
    times = pd.Index(values.tolist() if values.dtype == object else values, tupleize_cols=False)
    if times.inferred_type in ("string", "date", "datetime") and len(times):
        times = _parsed(times, column)
    if isinstance(times, pd.DatetimeIndex) and times.tz is not None:
        return times.tz_convert("UTC")
    if len(times) and times.dtype.kind not in "iufmM" and not isinstance(times, pd.PeriodIndex):
        raise _no_times(times, column)
    return times


def _parsed(times: pd.Index, column: KeyColumn) -> pd.Index:
    try:
        has_zone = pd.Timestamp(times[0]).tzinfo is not None
        return pd.to_datetime(times, format="ISO8601", utc=has_zone)
    except ValueError as error:
        raise _no_times(times, column) from error


def _no_times(values: pd.Index, column: KeyColumn) -> TypeError:
    return TypeError(
        f"{column.described} must hold times or numbers, but it holds values such as "
        f"{values.tolist()[0]!r}. Convert it with pd.to_datetime and its format=."
    )
