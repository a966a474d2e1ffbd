"""The ``on``, ``window`` and ``every`` of a rolling call, checked and counted in periods."""

from datetime import timedelta
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset, Day, Tick, Week

from pandas_fitstats.support.labels import is_label

_MONTHS = {"MS": 1, "ME": 1, "QS": 3, "QE": 3, "YS": 12, "YE": 12}
_UNBOUNDED = 2**62


class Window(NamedTuple):
    grouper: pd.Grouper
    periods: int


def parse_window(on: Any, window: Any, every: Any) -> Window:
    if on is None or not is_label(on):
        raise TypeError(f"on must be the label of a column of times, not {type(on).__name__}.")
    period = _offset(every, "every")
    if window is None:
        periods = _UNBOUNDED
    elif isinstance(window, Integral) and not isinstance(window, bool | np.timedelta64):
        periods = min(int(window), _UNBOUNDED)
        if periods < 1:
            raise ValueError(f"window must be at least 1 period, not {window}.")
    else:
        (length, unit), (step, step_unit) = _measure(_offset(window, "window")), _measure(period)
        periods, remainder = divmod(length, step)
        if remainder or unit != step_unit:
            raise ValueError(
                f"window={window!r} is not a whole number of periods of every={every!r}. "
                "Give a multiple of that period, or a count of periods such as window=4."
            )
    return Window(pd.Grouper(key=on, freq=period), periods)


def _offset(value: Any, argument: str) -> BaseOffset:
    examples = "'28D' or a count of periods" if argument == "window" else "'D', 'W' or 'MS'"
    wrong = f"{argument} must be a positive frequency such as {examples}, not {value!r}."
    if not isinstance(value, str | timedelta | np.timedelta64 | BaseOffset):
        raise ValueError(wrong)
    try:
        offset = to_offset(pd.Timedelta(value) if isinstance(value, np.timedelta64) else value)  # type: ignore[call-overload]
    except ValueError as error:
        raise ValueError(f"{wrong} {error}") from error
    if offset.n < 1:
        raise ValueError(wrong)
    return offset  # type: ignore[no-any-return]


def _measure(offset: BaseOffset) -> tuple[int, object]:
    """Give a length and its unit. A day counts as 24 hours."""
    if isinstance(offset, Tick | Day):
        return offset.nanos, "nanoseconds"
    if isinstance(offset, Week):
        return Day(7 * offset.n).nanos, "nanoseconds"
    if type(offset) is not pd.DateOffset and (
        months := _MONTHS.get(offset.rule_code.split("-")[0])
    ):
        return months * offset.n, "months"
    return offset.n, offset.base
