"""A call of ``line`` or ``corr``, whose pairs are variables and not an actual and a prediction."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, fields
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from pandas_fitstats.request.call import Request
from pandas_fitstats.request.limits import MAX_RESULT_ROWS

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(eq=False, repr=False, kw_only=True)
class Relation(Request):
    """Each pair is a y and an x, which the moments hold as the actual and the prediction."""

    robust: bool  # its errors are the jackknife's, and not the textbook's

    @classmethod
    def of(cls, request: Request, **changes: Any) -> Self:
        shared = {field.name: getattr(request, field.name) for field in fields(request)}
        return cls(**shared | changes)

    @property
    def rows_are_units(self) -> bool:
        return self.robust and self.cluster is None


@dataclass(frozen=True)
class Pairs:
    """Each x with each y, or without ``y`` each x with those after it: often too many to list."""

    x: list[Hashable]
    y: list[Hashable] | None

    def __len__(self) -> int:
        return len(self.x) * (len(self.x) - 1) // 2 if self.y is None else len(self.x) * len(self.y)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        pairs = combinations(self.x, 2) if self.y is None else product(self.x, self.y)
        return ((y, x) for x, y in pairs)

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's y and x as positions in their lists."""
        if self.y is None:
            x, y = np.triu_indices(len(self.x), 1)
        else:
            x, y = np.divmod(np.arange(len(self)), len(self.y))
        return y, x


@dataclass(eq=False, repr=False, kw_only=True)
class Correlation(Relation):
    pairs: Pairs  # type: ignore[assignment]
    within: bool  # ``cluster`` is the key on whose means the columns are centred
    adjust: str | None

    def check_size(self, groups: float) -> None:
        if groups * len(self.pairs) > MAX_RESULT_ROWS:
            raise ValueError(
                f"corr would need {groups * len(self.pairs):,.0f} correlations, of "
                f"{len(self.pairs):,} pairs in {groups:,.0f} group(s) or cluster(s), and the limit "
                f"is {MAX_RESULT_ROWS:,}. Name fewer columns, pass other=, or use fewer keys."
            )
