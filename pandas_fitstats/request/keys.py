"""The keys of a call, each under the role that it plays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pandas as pd

from pandas_fitstats.request.window import Window

if TYPE_CHECKING:
    from pandas_fitstats.request.sources import ColumnLike

KeysLike: TypeAlias = "ColumnLike | Mapping[Any, Any] | list[Any]"  # Groupers can be hashed


class NamedKey(NamedTuple):
    argument: str
    given: Any  # anything that groupby takes as one key


class SideKey(NamedTuple):
    """A key that says, from the values of a column, which of two sets a row is in."""

    on: Hashable
    side_of: Callable[[pd.Series], Any]


@dataclass(eq=False, repr=False, kw_only=True)
class Keys:
    """A tally has its keys in the order of these fields, and at most one of the last three."""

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


def as_list(keys: Any) -> list[Any]:
    if keys is None:
        return []
    return keys if isinstance(keys, list) else [keys]
