"""A call of ``line`` or ``corr``, whose pairs are variables and not an actual and a prediction."""

from dataclasses import dataclass, fields
from typing import Any

from pandas_fitstats.request.call import Request


@dataclass(frozen=True, kw_only=True)
class Relation(Request):
    """Each pair is a y and an x, which the moments hold as the actual and the prediction."""

    robust: bool  # its errors are the jackknife's, and not the textbook's
    precision: bool = False  # a weight is the inverse of its row's variance

    @classmethod
    def of(cls, request: Request, **changes: Any) -> "Relation":
        shared = {field.name: getattr(request, field.name) for field in fields(request)}
        return cls(**shared | changes)

    @property
    def rows_are_units(self) -> bool:
        return self.robust and self.cluster is None
