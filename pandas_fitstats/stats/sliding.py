"""The moments of a window of rows that slides along each group.

A group is cut into blocks as long as the window. A window is then the end of one block and the
start of the next, so two running sums give every window, and nothing is ever subtracted.

Arrays here are places in a block × blocks, in which a running sum is one vector addition a place.
"""

from __future__ import annotations

from math import isqrt
from typing import NamedTuple

import numpy as np

from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges, roll
from pandas_fitstats.stats.wide import Wide

_LEAST_STRIDE = 32
# In units of 1e-16, a window's sums lose up to their cancellation times two strides.
_MOST_ROUNDING = 8000


class Blocks(NamedTuple):
    """Runs of a group's positions, each of one length but for the group's last."""

    length: int
    ranges: Ranges
    continues: np.ndarray  # the block before it is of the same group

    @classmethod
    def of(cls, groups: Ranges, length: int) -> Blocks:
        ranges, owner = groups.cut(length)
        return cls(length, ranges, ranges.first > groups.first[owner])

    @property
    def stride(self) -> int:
        """Give the places that one running sum covers, so that a long window rounds little."""
        return max(isqrt(self.length), _LEAST_STRIDE)

    def take(self, part: slice) -> Blocks:
        """Give these blocks, of which the first continues none."""
        continues = self.continues[part].copy()
        continues[0] = False
        return Blocks(self.length, self.ranges.take(part), continues)

    def reach(self) -> np.ndarray:
        """Give the rows that the window holds at each place."""
        return np.where(self.continues, self.length, np.arange(1, self.length + 1)[:, None])

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the position at each place, and which count: a short block repeats its last."""
        places = np.arange(self.length)[:, None]
        first, length = self.ranges
        return first + np.minimum(places, length - 1), places < length


def slide(rows: Moments, blocks: Blocks, wanted: np.ndarray) -> Moments:
    """From each row's moments, in the order of ``positions``, give those of its window.

    They are exact where ``wanted`` is set.
    """
    if rows.see is None and not any(isinstance(array, Wide) for array in rows.arrays()):
        try:
            with np.errstate(over="raise", under="raise", invalid="ignore", divide="ignore"):
                windows, doubtful = _by_sums(rows, blocks)
        except FloatingPointError:
            pass
        else:
            if not (doubtful & wanted).any():
                return windows
    return _by_merges(rows, blocks)


def usable_rows(rows: Moments, blocks: Blocks) -> np.ndarray:
    """Count the usable rows of each window."""
    return blocks.reach().ravel() if rows.n.all() else _window_sums(rows.n, blocks)


def _window_sums(values: np.ndarray, blocks: Blocks, combine: np.ufunc = np.add) -> np.ndarray:
    """Combine the values of each window, flat as they are given."""
    values = values.reshape(blocks.length, -1)
    return _joined(values, values[:, :-1], blocks, combine)


def _joined(
    values: np.ndarray, earlier: np.ndarray, blocks: Blocks, combine: np.ufunc = np.add
) -> np.ndarray:
    """Combine each block up to a place with the block before it, from after that place."""
    windows = _running(values, blocks.stride, combine)
    rest = _running(earlier[:0:-1], blocks.stride, combine)[::-1]
    rest[:, np.flatnonzero(~blocks.continues[1:])] = 0
    combine(windows[:-1, 1:], rest, out=windows[:-1, 1:])
    return windows.ravel()


def _running(values: np.ndarray, stride: int, combine: np.ufunc) -> np.ndarray:
    """Accumulate down the places: within strides, and then from one stride into the next."""
    running = np.empty(values.shape, values.dtype)
    running[::stride] = values[::stride]
    for place in range(1, min(stride, len(values))):
        later = running[place::stride]
        combine(values[place::stride], running[place - 1 :: stride][: len(later)], out=later)
    for start in range(stride, len(values), stride):
        later = running[start : start + stride]
        combine(later, running[start - 1], out=later)
    return running


class _Centred(NamedTuple):
    """A column less its anchors: the first usable value of the block in which a window ends."""

    anchors: np.ndarray  # one for each window
    current: np.ndarray
    earlier: np.ndarray  # every block but the last, less the anchor of the next

    @classmethod
    def of(cls, values: np.ndarray, first_usable: np.ndarray, length: int) -> _Centred:
        values = values.reshape(length, -1)
        anchors = values[first_usable, np.arange(values.shape[1])]
        return cls(np.tile(anchors, length), values - anchors, values[:, :-1] - anchors[1:])

    def times(self, weights: np.ndarray) -> _Centred:
        return self._replace(current=self.current * weights, earlier=self.earlier * weights[:, :-1])


def _by_sums(rows: Moments, blocks: Blocks) -> tuple[Moments, np.ndarray]:
    """Add up about an anchor that lies in the window, and mark where that cancels too much."""
    windows = Moments(rows=rows.rows, n=usable_rows(rows, blocks), faults=rows.faults)
    is_plain = bool((rows.weight == 1).all())  # as rows with no weights and no gaps are
    windows.weight = windows.n.astype(float) if is_plain else _window_sums(rows.weight, blocks)
    if rows.faults.any():
        windows.faults = _window_sums(rows.faults, blocks, np.bitwise_or)
    for term, values in rows.terms.items():
        windows.terms[term] = _window_sums(values, blocks, term.combine)

    weights = rows.weight.reshape(blocks.length, -1)
    first_usable = (weights > 0).argmax(axis=0)
    divisor = windows.weight + (windows.n == 0)
    doubtful = np.zeros(len(rows), bool)

    def moments_of(column: _Centred) -> tuple[_Centred, np.ndarray, np.ndarray]:
        """Give the column times the weights, its mean's offset, and its sum of squares."""
        weighted = column if is_plain else column.times(weights)
        total = _joined(weighted.current, weighted.earlier, blocks)
        about_anchor, offset = _products(weighted, column, blocks), total / divisor
        squares = about_anchor - total * offset
        doubtful[about_anchor > squares * (_MOST_ROUNDING / (2 * blocks.stride))] = True
        return weighted, offset, squares

    actual = _Centred.of(rows.actual_anchor, first_usable, blocks.length)
    weighted_actual, windows.actual_offset, windows.syy = moments_of(actual)
    windows.actual_anchor = actual.anchors
    if rows.spp is not None:
        predicted = _Centred.of(rows.predicted_anchor, first_usable, blocks.length)
        _, windows.predicted_offset, windows.spp = moments_of(predicted)
        windows.predicted_anchor = predicted.anchors
        of_means = windows.actual_offset * windows.predicted_offset * windows.weight
        windows.syp = _products(weighted_actual, predicted, blocks) - of_means
    if rows.baseline is not None:
        windows.baseline, of_baseline = _by_sums(rows.baseline, blocks)
        doubtful |= of_baseline
    return windows, doubtful


def _products(left: _Centred, right: _Centred, blocks: Blocks) -> np.ndarray:
    return _joined(left.current * right.current, left.earlier * right.earlier, blocks)


def _by_merges(rows: Moments, blocks: Blocks) -> Moments:
    """Merge the rows one with another, which is slower and exact for any input."""
    count = len(blocks.continues)
    in_order = np.arange(len(rows)).reshape(blocks.length, count).T.ravel()
    by_place = np.arange(len(rows)).reshape(count, blocks.length).T.ravel()
    return roll(rows[in_order], blocks.reach().T.ravel())[by_place]
