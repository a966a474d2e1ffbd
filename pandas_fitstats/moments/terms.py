"""What a row contributes to its group, and how the contributions of two sets combine."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.wide import Real


@dataclass(frozen=True, repr=False)
class Term:
    """A function of each row, which a group adds up by weight or keeps the largest of.

    The function works element by element, with the operations that ``Wide`` has. The compiled loop
    traces it, so it must not branch on the values, nor add two truths. It gives NaN for a row
    outside its domain. The largest is taken of values that are not negative.
    """

    name: str  # terms of one name are the same term
    of_rows: Callable[[Pair], Real] = field(compare=False)
    combine: np.ufunc = field(default=np.add, compare=False)  # or np.maximum
    columns: tuple[Hashable, ...] = field(default=(), compare=False)  # the others that it reads
    signed: bool = field(default=False, compare=False)  # its values may be negative

    @property
    def adds(self) -> bool:
        return self.combine is np.add


SQUARED_ERROR = Term("sse", lambda rows: rows.error * rows.error)
ERROR = Term("error", lambda rows: rows.error, signed=True)
ABS_ERROR = Term("abs_error", lambda rows: rows.abs_error)


class Needs(NamedTuple):
    """What a call sums beyond the weight, the actual's moments and the squared error."""

    weighted: bool = False
    predicted: bool = False  # the prediction's mean, spp and syp
    error_spread: bool = False  # the error's mean and see
    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, needs: Iterable[Term | str], weighted: bool) -> "Needs":
        """Gather what some metrics name as their needs."""
        needs = dict.fromkeys(needs)
        needs.pop(SQUARED_ERROR, None)
        return cls(
            weighted=weighted,
            predicted="predicted" in needs,
            error_spread="error_spread" in needs,
            terms=tuple(need for need in needs if isinstance(need, Term)),
        )

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return (SQUARED_ERROR, *self.terms)

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(label for term in self.terms for label in term.columns))


def carry(total: Real, recent: Real) -> tuple[Real, Real]:
    """Move a short running sum into a long one, and keep what rounding leaves behind."""
    moved = total + recent
    return moved, recent - (moved - total)
