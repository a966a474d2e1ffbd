"""How either of the two loops is driven."""

from typing import ClassVar, Protocol

import numpy as np

from pandas_fitstats.loops.record import Record, Sums
from pandas_fitstats.stats.rows import Block


class Loop(Protocol):
    """Running sums per group, to which blocks of rows are added."""

    max_threads: ClassVar[int]
    shareable: ClassVar[bool]  # threads may add to different groups of one loop

    def __init__(self, record: Record, size: int, anchors: np.ndarray | None) -> None:
        """A group that is given no anchors, or NaN, takes them from one of its rows."""

    @property
    def extremes(self) -> int:
        """Give the columns that may have a finite value from 2**53 on, or between 0 and TINY.

        Further columns count among the predictions, and in them an infinity is extreme too.
        """

    @property
    def has_infinite_prediction(self) -> bool:
        """Say if one among several predictions has one, which leaves the sums of no use."""

    def block_length(self, loops: int) -> int:
        """Say how many rows to add at a time, when so many loops run at once."""

    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        """Add the rows of these groups."""

    def occupied(self) -> np.ndarray:
        """Mark the groups that have rows, usable or not."""

    def sums(self, groups: np.ndarray) -> list[Sums]:
        """Give each prediction's sums for these groups."""
