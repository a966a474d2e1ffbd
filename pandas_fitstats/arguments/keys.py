"""The keys of a call, each under the role that it plays, and the window over its times."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset, Day, Tick, Week

from pandas_fitstats.support.checks import column_label

if TYPE_CHECKING:
    from pandas_fitstats.arguments.columns import ColumnLike

_MONTHS = {"MS": 1, "ME": 1, "QS": 3, "QE": 3, "YS": 12, "YE": 12}
UNBOUNDED = 2**62

KeysLike: TypeAlias = "ColumnLike | Mapping[Any, Any] | list[Any]"  # Groupers can be hashed


class Window(NamedTuple):
    on: Hashable | None  # None stands for the index
    length: int | BaseOffset | None  # None stands for all periods so far
    every: int | BaseOffset | None  # None if it was left out

    @property
    def counts_steps(self) -> bool:
        """Say if the window would suit a key of whole numbers."""
        return not isinstance(self.length, BaseOffset) and not isinstance(self.every, BaseOffset)

    def step(self, dtype: np.dtype | ExtensionDtype) -> int | BaseOffset:
        """Give one period for a key of this dtype: a frequency, or a count of its own steps."""
        if dtype.kind in "iuf" or isinstance(dtype, pd.PeriodDtype):
            return self.every or 1
        if isinstance(self.every, int):
            raise ValueError(
                f"every={self.every} counts steps, but on holds times. "
                f"Give a frequency, such as every='{self.every}D'."
            )
        return self.every or Day()

    def periods(self, dtype: np.dtype | ExtensionDtype) -> int:
        """Count the periods of a window over a key of this dtype."""
        step = self.step(dtype)
        if not isinstance(self.length, BaseOffset):
            return self.length or UNBOUNDED
        return _count(self.length, dtype.freq * step if isinstance(step, int) else step)  # type: ignore[union-attr]


def parse_window(on: Any, window: Any, every: Any) -> Window:
    column_label("on", on)
    step, length = _length(every, "every"), _length(window, "window")
    if isinstance(length, BaseOffset) and isinstance(step, BaseOffset):
        _count(length, step)
    return Window(on, length, step)


def _count(window: BaseOffset, period: BaseOffset) -> int:
    (length, unit), (step, step_unit) = _measure(window), _measure(period)
    if length % step or unit != step_unit:
        raise ValueError(
            f"window={window.freqstr!r} is not a whole number of periods of "
            f"every={period.freqstr!r}. Give a period that divides it, such as "
            f"every={window.base.freqstr!r}, or a count of periods such as window=4."
        )
    return length // step


def _length(value: Any, argument: str) -> int | BaseOffset | None:
    if value is None:
        return None
    if isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64):
        if int(value) < 1:
            raise ValueError(f"{argument} must be at least 1, not {value}.")
        return min(int(value), UNBOUNDED)
    examples = "'28D' or a count of periods" if argument == "window" else "'D', 'W' or 'MS'"
    wrong = f"{argument} must be a positive frequency such as {examples}, not {value!r}."
    if not isinstance(value, str | timedelta | np.timedelta64 | BaseOffset):
        raise ValueError(wrong)
    try:
        offset = _offset(pd.Timedelta(value) if isinstance(value, np.timedelta64) else value)
    except ValueError as error:
        raise ValueError(f"{wrong} {error}") from error
    if offset.n < 1 or type(offset) is pd.DateOffset:  # pandas cannot bin by the latter
        raise ValueError(wrong)
    return offset


def _offset(value: Any) -> BaseOffset:
    if isinstance(value, str) and value.lstrip("0123456789").split("-")[0] in ("M", "Q", "Y"):
        with suppress(ValueError):  # months, quarters and years, as periods name them
            return pd.PeriodDtype(value).freq
    return to_offset(value)


def _measure(offset: BaseOffset) -> tuple[int, object]:
    """Give a length and its unit. A day counts as 24 hours."""
    if isinstance(offset, Tick | Day):
        return offset.nanos, "nanoseconds"
    if isinstance(offset, Week):
        return Day(7 * offset.n).nanos, "nanoseconds"
    if months := _MONTHS.get(offset.rule_code.split("-")[0]):
        return months * offset.n, "months"
    return offset.n, offset.base


class NamedKey(NamedTuple):
    argument: str
    given: Any  # anything that groupby takes as one key


class SideKey(NamedTuple):
    """A key that says, from the values of a column, which of two sets a row is in."""

    on: Hashable
    side_of: Callable[[pd.Series], Any]


@dataclass(eq=False, repr=False, kw_only=True)
class Keys:
    """Cells have their keys in the order of these fields, and at most one of the last three."""

    side: Any = None  # tells apart the two sets of rows that are compared
    over: Sequence[Any] = ()  # scored apart, and then averaged
    by: Sequence[Any] = ()  # the groups of the result
    cluster: Sequence[Any] = ()  # together, the unit of intervals and tests
    within: Sequence[Any] = ()  # together, the subject on whose means the columns are centred
    window: Window | None = None  # the time, and how it is cut into periods

    dropna: bool = False
    sort: bool = True
    totals: bool = False
    serial: bool | None = None  # whether the units are in an order of time, if the call says
    cluster_is_index: bool = False  # the call named none, and its index holds times

    @property
    def outer(self) -> list[NamedKey]:
        """Give the keys before ``by``. Totals keep them apart, and the result has none of them."""
        side = [] if self.side is None else [NamedKey("on", self.side)]
        return side + [NamedKey("over", key) for key in self.over]

    @property
    def grouping(self) -> list[NamedKey]:
        """Give the keys of the finest sets of rows that get a score."""
        return self.outer + [NamedKey("by", key) for key in self.by]

    @property
    def inner(self) -> list[NamedKey]:
        """Give the keys that together cut a group into clusters or subjects."""
        clusters = [NamedKey("cluster", key) for key in self.cluster]
        return clusters + [NamedKey("within", key) for key in self.within]

    @property
    def depth(self) -> int:
        return len(self.grouping)

    def every(self) -> list[NamedKey]:
        """List all keys that the call names. A side or a time stands for its column."""
        keys = self.grouping + self.inner
        if isinstance(self.side, SideKey):
            keys[0] = NamedKey("on", self.side.on)
        if self.window:
            keys.append(NamedKey("on", self.window.on))
        return keys
