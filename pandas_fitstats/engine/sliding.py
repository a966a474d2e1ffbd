"""The moments of a window of rows that slides along each group.

A group is cut into blocks as long as the window. A window is then the end of one block and the
start of the next, so two running sums give every window, and nothing is ever subtracted.

A kernel does that for ordinary rows. In NumPy, arrays are places in a block × blocks, so that a
running sum is one vector addition a place.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels.constants import WINDOW_SUMS
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Codes, Sample
from pandas_fitstats.engine.sorting import bucketed
from pandas_fitstats.moments.pooling import Ranges, roll
from pandas_fitstats.moments.rows import Block
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import SQUARED_ERROR, Needs
from pandas_fitstats.moments.wide import Wide

_LEAST_STRIDE = 32
# In units of 1e-16, a window's sums lose up to their cancellation times two strides.
_MOST_ROUNDING = 8000
_RANGE_CHECKED: dict[str, Any] = {"all": "ignore", "over": "raise", "under": "raise"}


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

    @property
    def most_cancellation(self) -> int:
        """Give the largest ratio of a sum of squares about its anchor to that about the mean."""
        return _MOST_ROUNDING // (2 * self.stride)

    def take(self, part: slice) -> Blocks:
        """Give these blocks, of which the first continues none."""
        continues = self.continues[part].copy()
        continues[0] = False
        return Blocks(self.length, self.ranges.take(part), continues)

    def counts(self) -> np.ndarray:
        """Give the rows that the window holds at each place."""
        return np.where(self.continues, self.length, np.arange(1, self.length + 1)[:, None])

    def rows(self) -> slice:
        """Give the rows of all blocks, which lie end to end."""
        first, length = self.ranges
        return slice(first[0], first[-1] + length[-1])

    def is_row(self) -> np.ndarray:
        return np.arange(self.length)[:, None] < self.ranges.length

    def positions(self) -> np.ndarray:
        """Give the position among ``rows`` at each place. A short block repeats its last."""
        first, length = self.ranges
        return (first - first[0] + np.minimum(np.arange(self.length)[:, None], length - 1)).ravel()


class GroupedRows(NamedTuple):
    """A prediction's rows, moved next to the others of their group."""

    block: Block
    numbers: np.ndarray  # of these rows in the frame, as floats
    groups: Ranges  # end to end, from the smallest up
    baseline: Block | None = None  # of the same rows

    @classmethod
    def of(cls, sample: Sample, codes: Codes, order: np.ndarray | None) -> GroupedRows:
        """``order`` lists the rows to take, unless those are all as they lie."""
        whole = sample.read(slice(0, codes.rows))
        if order is not None:
            codes = Codes.of(codes.array()[order], codes.size)

        def read(rows: slice) -> tuple[list[np.ndarray], None]:
            numbers = np.arange(rows.start, rows.stop) if order is None else order[rows]
            block = whole.take(rows if order is None else numbers).as_floats()
            weights = [] if block.weights is None else [block.weights]
            columns = [block.actual_with_gaps(), *block.predictions, *weights]
            return [numbers, *columns, *block.extra_columns()], None

        width = len(read(slice(0, 0))[0])
        buckets = bucketed(codes, np.arange(codes.size), codes.size, read, width, complete=True)
        numbers, y, p, *others = buckets.columns
        weights = None if whole.weights is None else others.pop(0)
        extra = [dict(zip(labels, others, strict=True)) for labels in sample.extra]
        groups = buckets.groups.take(buckets.groups.length > 0)
        in_order = groups.take(groups.first.argsort())
        return cls(Block(y, [p], weights, None, extra), numbers, in_order)

    def slide(
        self, blocks: Blocks, needs: Needs, fewest: int
    ) -> tuple[Moments, np.ndarray | slice]:
        """Give the moments of some windows, and for each row of the blocks which is its own.

        They are exact where they hold at least ``fewest`` usable rows.
        """
        rows = [block.take(blocks.rows()) for block in (self.block, self.baseline) if block]
        only_sums = not needs.error_spread and all(term.adds for term in needs.terms)
        if only_sums and (kernels := kernels_for(len(self.numbers))):
            with suppress(FloatingPointError):
                own, *baseline = [_by_kernel(one, blocks, needs, fewest, kernels) for one in rows]
                return replace(own, baseline=next(iter(baseline), None)), slice(None)
        positions, is_row = blocks.positions(), blocks.is_row()
        own, *baseline = [_by_numpy(one.take(positions), blocks, needs, fewest) for one in rows]
        of_rows = np.arange(is_row.size).reshape(is_row.shape).T[is_row.T]
        return replace(own, baseline=next(iter(baseline), None)), of_rows


def _by_numpy(block: Block, blocks: Blocks, needs: Needs, fewest: int) -> Moments:
    rows = Moments.of_rows(block, needs)
    if rows.see is None and not any(isinstance(array, Wide) for array in rows.arrays()):
        with suppress(FloatingPointError), np.errstate(**_RANGE_CHECKED):
            moments, doubtful = _by_sums(rows, blocks)
            if not (doubtful & blocks.is_row().ravel() & (moments.n >= fewest)).any():
                return moments
    return _by_merges(rows, blocks)


def _by_kernel(
    block: Block, blocks: Blocks, needs: Needs, fewest: int, kernels: checked.Kernels
) -> Moments:
    """Do what ``_by_sums`` does in one step. Raise FloatingPointError where that is not exact."""
    with np.errstate(**_RANGE_CHECKED):
        of_terms = {term: term.of_rows(block.pair(0)) for term in needs.terms}
    (y, p, w), lengths = block.floats(), blocks.ranges.length
    rows, room = int(lengths.sum()), WINDOW_SUMS * blocks.length

    def slide(term: np.ndarray) -> np.ndarray:
        out = np.empty((WINDOW_SUMS, rows))
        is_exact = kernels.run(
            "slide_window",
            rows,
            *[checked.reads(checked.laid_out(column, float), rows) for column in (y, p, w, term)],
            len(lengths),
            checked.indices(lengths, len(lengths), below=blocks.length + 1),
            checked.reads(blocks.continues.view(np.uint8), len(lengths)),
            blocks.length,
            blocks.stride,
            fewest,
            blocks.most_cancellation,
            checked.writes(np.empty(room), room),
            checked.writes(out, WINDOW_SUMS * rows),
        )
        if not is_exact:
            raise FloatingPointError
        return out

    by_term = {term: slide(values) for term, values in of_terms.items()}  # it has room for one
    out = by_term[needs.terms[0]] if by_term else slide(w)
    n, weight, y_mean, p_mean, syy, spp, syp, sse, _ = out
    moments = Moments(n, n, np.zeros(rows, np.uint8), weight, syy=syy, spp=spp, syp=syp)
    moments.actual_anchor, moments.predicted_anchor = y_mean, p_mean
    moments.actual_offset = moments.predicted_offset = np.broadcast_to(0.0, rows)
    moments.terms = {SQUARED_ERROR: sse} | {term: out[-1] for term, out in by_term.items()}
    return moments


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
    n = blocks.counts().ravel() if rows.n.all() else _window_sums(rows.n, blocks)
    windows = Moments(rows=rows.rows, n=n, faults=rows.faults)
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
        doubtful[about_anchor > squares * blocks.most_cancellation] = True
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
    return windows, doubtful


def _products(left: _Centred, right: _Centred, blocks: Blocks) -> np.ndarray:
    return _joined(left.current * right.current, left.earlier * right.earlier, blocks)


def _by_merges(rows: Moments, blocks: Blocks) -> Moments:
    """Merge the rows one with another, which is slower and exact for any input."""
    count = len(blocks.continues)
    in_order = np.arange(len(rows)).reshape(blocks.length, count).T.ravel()
    by_place = np.arange(len(rows)).reshape(count, blocks.length).T.ravel()
    return roll(rows[in_order], blocks.counts().T.ravel())[by_place]
