"""Merging many moments: ranges into totals, and periods into windows.

Both merge in trees, so rounding grows with the logarithm of the count.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.moments.state import Moments, merge
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import narrow
from pandas_fitstats.support.threads import in_threads

Take: TypeAlias = Callable[[np.ndarray], Moments]  # as Moments.take

SUBJECTS = Term("subjects", lambda rows: 1.0)  # counts those that were demeaned and have a row

_BATCH = 1 << 16
_MEANS = ("actual_anchor", "actual_offset", "predicted_anchor", "predicted_offset")


class Ranges(NamedTuple):
    """Ranges of positions. They may be empty and may overlap."""

    first: np.ndarray
    length: np.ndarray

    @classmethod
    def end_to_end(cls, length: np.ndarray) -> "Ranges":
        return cls(np.cumsum(length) - length, length)

    @classmethod
    def of_runs(cls, columns: list[np.ndarray], size: int) -> "Ranges":
        """Find the runs over which all columns stay the same."""
        starts = np.arange(size) == 0
        for column in columns:
            starts[1:] |= column[1:] != column[:-1]
        first = np.flatnonzero(starts)
        return cls(first, np.append(first[1:], size)[: len(first)] - first)

    def take(self, index: np.ndarray | slice) -> "Ranges":
        return Ranges(self.first[index], self.length[index])

    def positions(self, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """List every step-th position of each range, beside the number of its range."""
        count = ((self.length + step - 1) // step).astype(np.intp, copy=False)
        owner = np.repeat(np.arange(len(count)), count)
        origin = self.first - (np.cumsum(count) - count) * step
        return origin[owner] + np.arange(0, len(owner) * step, step), owner

    def cut(self, length: int) -> tuple["Ranges", np.ndarray]:
        """Cut into pieces of at most this length, beside the number of each one's range."""
        first, owner = self.positions(length)
        stops = (self.first + self.length)[owner]
        return Ranges(first, np.minimum(stops - first, length)), owner

    def batches(self, length: int) -> list[slice]:
        """Gather neighbouring ranges that cover about this many positions."""
        runs = Ranges.of_runs([(np.cumsum(self.length) - 1) // length], len(self.length))
        return [slice(first, first + count) for first, count in zip(*runs, strict=True)]


def pool(take: Take, ranges: Ranges) -> Moments:
    """Merge the moments in each range, holding only a batch of them at a time."""
    if ranges.length.sum() <= 2 * _BATCH:
        return _pool(take, ranges)
    pieces, owner = ranges.cut(_BATCH)
    parts = in_threads(lambda batch: _pool(take, pieces.take(batch)), pieces.batches(_BATCH))
    joined = Ranges.end_to_end(np.bincount(owner, minlength=len(ranges.first)))
    return _pool(Moments.concat(parts).take, joined)


def _pool(take: Take, ranges: Ranges) -> Moments:
    long = ranges.length > 1
    if not long.any():
        return take(np.where(ranges.length > 0, ranges.first, -1))
    if not long.all():
        pooled = take(np.where(ranges.length == 1, ranges.first, -1))
        pooled[long] = _pool(take, ranges.take(long))
        return pooled
    pairs, _ = ranges.cut(2)
    merged = merge(take(pairs.first), take(np.where(pairs.length > 1, pairs.first + 1, -1)))
    return _pool(merged.take, Ranges.end_to_end((ranges.length + 1) // 2))


def roll(periods: Moments, lengths: np.ndarray) -> Moments:
    """Merge each period with those before it, ``lengths`` in all, by doubling spans.

    ``lengths`` count 1, 2, 3, ... along each series, up to the window's length. Nothing is
    subtracted, so what has left a window leaves no trace.
    """

    def back(moments: Moments, steps: int) -> Moments:
        return moments.take(np.where(lengths > steps, np.arange(len(lengths)) - steps, -1))

    window = int(lengths.max(initial=1))
    rolled, span = periods, 1
    for bit in f"{window:b}"[1:]:
        rolled, span = merge(back(rolled, span), rolled), 2 * span
        if bit == "1":
            rolled, span = merge(back(periods, span), rolled), span + 1
    return rolled


def demeaned(subjects: Moments) -> Moments:
    """Move each subject's means to zero, so that merging leaves only the variation within."""
    zeros = {name: np.zeros(narrow(getattr(subjects, name)).shape) for name in _MEANS}
    return replace(subjects, **zeros, terms={SUBJECTS: (subjects.n > 0).astype(float)})
