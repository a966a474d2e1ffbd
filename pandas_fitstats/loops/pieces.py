"""A block of rows laid out group by group, in pieces of a few lengths that stack into arrays."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.sorting import radix_order
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.support.threads import blocks

_LONGEST = 4096
_BATCH = 1 << 19  # numbers, in a batch and in its products


class Pieces(NamedTuple):
    """Runs of one group's rows, from the shortest up. Each is padded by at most an eighth."""

    rows: np.ndarray  # the block's row at each position
    padding: np.ndarray  # the positions that hold no row of their piece
    group: np.ndarray  # this and the others have one value per piece
    length: np.ndarray
    padded: Ranges

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> "Pieces":
        order = radix_order(codes, size)
        runs, group = Ranges.end_to_end(np.bincount(codes, minlength=size)).cut(_LONGEST)
        by_length = np.argsort(runs.length)
        (first, count), group = runs.take(by_length), group[by_length]
        step = 1 << np.maximum(np.frexp(count)[1] - 4, 0)
        padded = Ranges.end_to_end(-(-count // step) * step)
        source = np.repeat(first - padded.first, padded.length)
        source += np.arange(len(source))
        padding, _ = Ranges(padded.first + count, padded.length - count).positions()
        return cls(order.take(source, mode="clip"), padding, group, count, padded)

    def batches(self, columns: int) -> list[slice]:
        """Gather pieces of one length. Only the longest can share a group, so they stay apart."""
        batches = []
        for first, count in zip(
            *Ranges.of_runs([self.padded.length], len(self.group)), strict=True
        ):
            length = self.padded.length[first]
            fitting = max(_BATCH // (columns * (length + columns)), 1)
            batches += blocks(first + count, 1 if length == _LONGEST else fitting, first)
        return batches

    def stacked(self, values: np.ndarray, batch: slice) -> np.ndarray:
        """View columns × positions as the batch's pieces × columns × rows."""
        first, length = self.padded.take(batch)
        of_batch = values[:, first[0] : first[-1] + length[-1]]
        return of_batch.reshape(len(values), len(first), length[0]).transpose(1, 0, 2)
