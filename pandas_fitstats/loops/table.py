"""What the two loops have in common: the sums that they keep, and how they are driven."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np

from pandas_fitstats.loops.kernels.constants import ACTUAL, HUGE, PREDICTIONS, TINY, WEIGHTS
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.stats.terms import Needs, Sums

__all__ = ["ACTUAL", "ACTUAL_SUMS", "HUGE", "PREDICTIONS", "TINY", "WEIGHTS", "Layout", "Table"]

ACTUAL_SUMS = ("weight", "weight_squares", "sy", "syy")
PREDICTED_SUMS = ("sp", "spp", "syp")


class Layout:
    """The order of a group's numbers.

    The sums are the actual's, then for each prediction its squared error, any PREDICTED_SUMS, any
    other fused terms, and the terms that add. The largest values are each prediction's in turn.
    The anchors are the actual's, then each prediction's if it needs one.
    """

    def __init__(self, needs: Needs, models: int) -> None:
        self.needs, self.models = needs, models
        self.added = [term for term in needs.terms if term.adds]
        self.kept = [term for term in needs.terms if not term.adds]
        self.fused = len(needs.fused) + len(PREDICTED_SUMS) * needs.predicted
        self.per_model = self.fused + len(self.added)
        self.sums = len(ACTUAL_SUMS) + models * self.per_model
        self.largest = models * len(self.kept)
        self.anchors = 1 + models * needs.predicted

    def unpack(
        self,
        sums: np.ndarray,
        largest: np.ndarray,
        anchors: np.ndarray,
        counts: Sequence[np.ndarray],
    ) -> list[Sums]:
        """Name the rows of these arrays. The counts are rows, n, faults and chain, as in Sums."""
        rows, n, faults, chain = counts
        each_sum, each_largest = iter(sums), iter(largest)
        weight, weight_squares, sy, syy = (next(each_sum) for _ in ACTUAL_SUMS)
        if not self.needs.weighted:
            weight, weight_squares = n.astype(float), None
        squared_error, *other_fused = self.needs.fused
        found = []
        for model in range(self.models):
            terms = {squared_error: next(each_sum)}
            own = Sums(rows, n, faults, chain, weight, weight_squares, anchors[0], sy, syy, terms)
            if self.needs.predicted:
                own.predicted_anchor = anchors[1 + model]
                own.sp, own.spp, own.syp = (next(each_sum) for _ in PREDICTED_SUMS)
            terms |= {term: next(each_sum) for term in (*other_fused, *self.added)}
            terms |= {term: next(each_largest) for term in self.kept}
            found.append(own)
        return found


class Table(Protocol):
    """Running sums per group. Each loop is one of these."""

    rows_per_thread: ClassVar[int]
    max_threads: ClassVar[int]
    shareable: ClassVar[bool]  # threads may add to different groups of one table

    def __init__(self, layout: Layout, size: int, anchors: np.ndarray | None) -> None:
        """A group that is given no anchors, or NaN, takes them from one of its rows."""

    @property
    def extremes(self) -> int:
        """Give the columns that may have a finite value from 2**53 on, or between 0 and TINY."""

    @property
    def has_infinite_prediction(self) -> bool:
        """Say if one among several predictions has one, which leaves the sums of no use."""

    def block_length(self, tables: int) -> int:
        """Say how many rows to add at a time, when so many tables are filled at once."""

    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        """Add the rows of these groups."""

    def occupied(self) -> np.ndarray:
        """Mark the groups that have rows, usable or not."""

    def sums(self, groups: np.ndarray) -> list[Sums]:
        """Give each prediction's sums for these groups."""
