"""``transform``: on each row, the score of its group or of the last few rows of that group.

For windows, a group is cut into blocks as long as the window. A window is then the end of one block
and the start of the next, so two running sums give every window, and nothing is ever subtracted.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike, parse_metric, why_rows_are_needed
from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels.constants import WINDOW_SUMS
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Codes, Sample
from pandas_fitstats.engine.sorting import bucketed
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.times import no_times_error, read_times
from pandas_fitstats.methods.score import names_of_pairs
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.moments.pooling import Ranges, roll
from pandas_fitstats.moments.rows import Block
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import SQUARED_ERROR, Needs
from pandas_fitstats.moments.wide import Wide
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, FrameReader, group_of_codes
from pandas_fitstats.support.checks import column_label, whole_number
from pandas_fitstats.support.threads import scan

_TILE = 1 << 17  # rows that are worked out together; with fewer, threads wait for the GIL
_LEAST_STRIDE = 32
# In units of 1e-16, a window's sums lose up to their cancellation times two strides.
_MOST_ROUNDING = 8000
_RANGE_CHECKED: dict[str, Any] = {"all": "ignore", "over": "raise", "under": "raise"}

# What each block adds to its own windows, and each but the last to those of the next.
_Parts: TypeAlias = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False, repr=False, kw_only=True)
class Transform(PredictionPlan):
    window: int | None
    on: Hashable
    needs_full_window: bool

    def labels(self) -> dict[Hashable, str]:
        return super().labels() if self.on is None else super().labels() | {self.on: "on"}

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        ((cells, reader, _),) = batches
        assert reader is not None, "transform takes only a frame in memory."
        level = levels(cells, self, reader)[0]
        pairs = evidence_of(level, self, reader)
        by_group = np.stack([pair.evaluate(self.metrics[0])[0] for pair in pairs], axis=1)
        left_out = np.full((1, len(self.columns)), np.nan)
        by_code = np.concatenate([by_group, left_out])[group_of_codes(level.groups, reader)]
        return _on_rows(np.ascontiguousarray(by_code.T), reader)

    def answer(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.window is None:
            return super().answer(frame)
        reader = self.read(frame)
        in_time = None if self.on is None else _order_of(frame, self.on, self.columns.missing)
        grouped = partial(SortedRows.of, codes=reader.grouping.codes, order=in_time)
        values = np.full((len(self.columns), len(frame)), np.nan)
        for sample, positions in reader.samples:
            sample.verify()
            alone = sample.split(len(frame))
            baseline = grouped(alone.pop()).block if len(alone) > len(positions) else None
            for position, one in zip(positions, alone, strict=True):
                rows = grouped(one)._replace(baseline=baseline)
                for blocks in self._blocks(rows.groups, self.window):
                    self._score_windows(rows, blocks, values[position])
        for key in reader.encodings:
            if self.keys.dropna and key.missing >= 0:
                values[:, key.codes.array() == key.missing] = np.nan
        return pd.DataFrame(values.T, copy=False)

    def _blocks(self, groups: Ranges, window: int) -> Iterator[Blocks]:
        """Cut the groups into blocks. Those of a short group are at most twice as long as it."""
        long = groups.length >= window
        yield Blocks.of(groups.take(long), window)
        if not self.needs_full_window:
            short = groups.take(~long)
            lengths = np.minimum(2 ** np.ceil(np.log2(short.length)).astype(np.int64), window)
            for length in np.unique(lengths).tolist():
                yield Blocks.of(short.take(lengths == length), length)

    def _score_windows(self, rows: SortedRows, blocks: Blocks, scores: np.ndarray) -> None:
        fewest = blocks.length if self.needs_full_window else 1

        def score_tile(part: slice) -> None:
            # The block before them starts their windows, and its own are another tile's.
            tile = blocks.take(slice(max(part.start - 1, 0), part.stop))
            moments, of_rows = rows.slide(tile, self.needs, fewest)
            values, _ = self.metrics[0].evaluate(moments, self.counting)
            values[moments.n < fewest] = np.nan
            numbers = rows.numbers[blocks.take(part).rows()]
            scores[numbers] = values[of_rows][-len(numbers) :]

        if count := len(blocks.continues):
            scan(score_tile, count, max(_TILE // blocks.length, 4))


def transform(
    front: FrameFront,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metric: MetricLike,
    window: int | None,
    on: Hashable,
    given: Mapping[str, Any],
) -> pd.Series | pd.DataFrame:
    options = front.options(given, option_sets.TRANSFORM)
    chosen, min_n = parse_metric(metric, options), options["min_n"]
    if window is None and on is not None:
        raise ValueError("on only orders the rows of a window. Add window=20, or leave on out.")
    if window is not None:
        window = _checked_window(window, chosen)
    counting = counting_of({**options, "min_n": 1 if min_n is None else min_n})
    if window is not None and counting.min_n > window and not counting.frequency:
        raise ValueError(f"min_n={min_n} is more than a window of {window} rows can hold.")
    plan = Transform(
        columns=front.predictions(actual, predicted, options, [chosen], scores_baseline=False),
        keys=front.keys(options),
        counting=counting,
        ci=None,
        metrics=[chosen],
        window=window,
        on=column_label("on", on),
        needs_full_window=min_n is None,
    )
    by_pair = front.run(plan)
    by_pair.columns = names_of_pairs(plan.columns)
    on_rows = front.on_rows(by_pair, is_list=front.is_list(actual) or front.is_list(predicted))
    return on_rows.rename(chosen.name) if isinstance(on_rows, pd.Series) else on_rows


def _checked_window(window: object, metric: Metric) -> int:
    if not isinstance(window, Integral):
        raise ValueError(
            f"window must be a count of rows, such as 20, not {window!r}. "
            "For a length of time, call rolling."
        )
    if why := why_rows_are_needed([metric], "a window"):
        raise ValueError(why)
    return whole_number("window", window, 1)


def _on_rows(by_code: np.ndarray, reader: FrameReader) -> pd.DataFrame:
    """From scores of pairs × codes, give a column for each pair with the score of each row."""
    codes = reader.grouping.codes
    values = np.empty((len(by_code), codes.rows))

    def fill(rows: slice) -> None:
        block = codes.read(rows)
        for scores, column in zip(by_code, values, strict=True):
            scores.take(block, out=column[rows], mode="clip")  # "raise" would go through a buffer

    scan(fill, codes.rows)
    return pd.DataFrame(values.T, copy=False)


def _order_of(frame: pd.DataFrame, on: Hashable, missing: str) -> np.ndarray | None:
    """List the rows that have a time, the earliest first. None stands for all, as they are."""
    times = pd.Series(lookup.column_or_level(frame, on, "on"), copy=False)
    if missing == "raise":
        lookup.refuse_missing(times, f"on: column {on!r}")
    times = _sortable(times, on)
    if not times.hasnans and times.is_monotonic_increasing:
        return None
    return times.array.argsort(kind="stable")[: times.count()]


def _sortable(times: pd.Series, on: Hashable) -> pd.Series:
    """The alphabet would put "10 Jan 2024" before "9 Jan 2024", and week "10" before week "9"."""
    is_ordered = isinstance(times.dtype, pd.CategoricalDtype) and times.dtype.ordered
    if is_ordered or times.dtype.kind in "biufmM":
        return times
    described = f"on: column {on!r}"
    if (read := read_times(times, described)) is not None:
        return pd.Series(read)
    values = pd.Series(np.asarray(times))
    if any(isinstance(value, str | bytes) for value in values.unique()):
        raise no_times_error(times, "times or numbers", described)
    return values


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
        """Give the rows that the window holds, as places in a block × blocks."""
        return np.where(self.continues, self.length, np.arange(1, self.length + 1)[:, None])

    def rows(self) -> slice:
        """Give the rows of all blocks, which lie end to end."""
        first, length = self.ranges
        return slice(first[0], first[-1] + length[-1])


class SortedRows(NamedTuple):
    """A prediction's rows, moved next to the others of their group."""

    block: Block
    numbers: np.ndarray  # of these rows in the frame
    groups: Ranges  # end to end, from the smallest up
    baseline: Block | None = None  # of the same rows

    @classmethod
    def of(cls, sample: Sample, codes: Codes, order: np.ndarray | None) -> SortedRows:
        """``order`` lists the rows to take, unless those are all as they lie."""
        whole = sample.read(slice(0, codes.rows))
        if order is not None:
            codes = Codes.of(codes.array()[order], codes.size)

        def read(rows: slice) -> tuple[list[np.ndarray], None]:
            numbers = np.arange(rows.start, rows.stop) if order is None else order[rows]
            block = whole.take(rows if order is None else numbers).as_floats()
            weights = [] if block.weights is None else [block.weights]
            columns = [block.actual_with_gaps(), *block.predictions, *weights]
            as_bits = numbers.astype(np.int64, copy=False).view(float)  # which are only moved
            return [as_bits, *columns, *block.extra_columns()], None

        width = len(read(slice(0, 0))[0])
        buckets = bucketed(codes, np.arange(codes.size), codes.size, read, width, complete=True)
        numbers, y, p, *others = buckets.columns
        weights = None if whole.weights is None else others.pop(0)
        extra = [dict(zip(labels, others, strict=True)) for labels in sample.extra]
        groups = buckets.groups.take(buckets.groups.length > 0)
        in_order = groups.take(groups.first.argsort())
        return cls(Block(y, [p], weights, None, extra), numbers.view(np.int64), in_order)

    def slide(
        self, blocks: Blocks, needs: Needs, fewest: int
    ) -> tuple[Moments, np.ndarray | slice]:
        """Give the moments of some windows, and for each row of the blocks which is its own.

        They are exact where they hold at least ``fewest`` usable rows.
        """
        rows = [block.take(blocks.rows()) for block in (self.block, self.baseline) if block]

        def joined(own: Moments, baseline: Moments | None = None) -> Moments:
            return replace(own, baseline=baseline)

        # Each of the faster ways raises FloatingPointError where it would not be exact.
        only_sums = not needs.error_spread and all(term.adds for term in needs.terms)
        with suppress(FloatingPointError), np.errstate(**_RANGE_CHECKED):
            if only_sums and (kernels := kernels_for(len(self.numbers))):
                found = [_by_kernel(one, blocks, needs, fewest, kernels) for one in rows]
                return joined(*found), slice(None)
        is_row = np.arange(blocks.length)[:, None] < blocks.ranges.length
        with suppress(FloatingPointError), np.errstate(**_RANGE_CHECKED):
            if not needs.error_spread:
                found = [_by_sums(one, blocks, needs, fewest, is_row) for one in rows]
                return joined(*found), np.arange(is_row.size).reshape(is_row.shape).T[is_row.T]
        counts = blocks.counts().T[is_row.T]
        return joined(*[roll(Moments.of_rows(one, needs), counts) for one in rows]), slice(None)


def _by_kernel(
    block: Block, blocks: Blocks, needs: Needs, fewest: int, kernels: checked.Kernels
) -> Moments:
    """Do in one step what ``_by_sums`` does, with the windows in the order of the rows."""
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

    by_term = {term: slide(term.of_rows(block.pair(0))) for term in needs.terms}  # one at a time
    out = by_term[needs.terms[0]] if by_term else slide(w)
    n, weight, y_mean, p_mean, syy, spp, syp, sse, _ = out
    moments = Moments(n, n, np.zeros(rows, np.uint8), weight, syy=syy, spp=spp, syp=syp)
    moments.actual_anchor, moments.predicted_anchor = y_mean, p_mean
    moments.actual_offset = moments.predicted_offset = np.broadcast_to(0.0, rows)
    moments.terms = {SQUARED_ERROR: sse} | {term: out[-1] for term, out in by_term.items()}
    return moments


def _by_sums(
    block: Block, blocks: Blocks, needs: Needs, fewest: int, is_row: np.ndarray
) -> Moments:
    """Add up about an anchor: the first usable value of the block in which a window ends.

    Arrays are places in a block × blocks, so a running sum is one vector addition a place.
    """
    first, lengths = Ranges.end_to_end(blocks.ranges.length)
    places = np.minimum(np.arange(blocks.length)[:, None], lengths - 1)  # a short one repeats
    rows = Moments.of_rows(block.take((first + places).ravel()), needs)
    if any(isinstance(array, Wide) for array in rows.arrays()):
        raise FloatingPointError

    def both(values: np.ndarray) -> _Parts:
        values = values.reshape(is_row.shape)
        return values, values[:, :-1]

    def times(left: _Parts, right: _Parts) -> _Parts:
        return left[0] * right[0], left[1] * right[1]

    n = blocks.counts().ravel() if rows.n.all() else _sums(both(rows.n), blocks)
    windows, weights = Moments(rows.rows, n, rows.faults), both(rows.weight)
    is_plain = bool((rows.weight == 1).all())  # as rows with no weights and no gaps are
    windows.weight = n.astype(float) if is_plain else _sums(weights, blocks)
    if rows.faults.any():
        windows.faults = _sums(both(rows.faults), blocks, np.bitwise_or)
    windows.terms = {term: _sums(both(x), blocks, term.combine) for term, x in rows.terms.items()}
    first_usable = (weights[0] > 0).argmax(axis=0), np.arange(len(lengths))
    divisor, is_wanted = windows.weight + (n == 0), is_row.ravel() & (n >= fewest)

    def centred(values: np.ndarray) -> tuple[_Parts, _Parts, tuple[np.ndarray, ...]]:
        """Give the distances, those times the weights, and the anchor, offset and squares."""
        current, earlier = both(values)
        anchors = current[first_usable]
        distances = current - anchors, earlier - anchors[1:]
        weighted = distances if is_plain else times(distances, weights)
        total, about_anchor = _sums(weighted, blocks), _sums(times(weighted, distances), blocks)
        offset = total / divisor
        squares = about_anchor - total * offset
        if (is_wanted & (about_anchor > squares * blocks.most_cancellation)).any():
            raise FloatingPointError
        return distances, weighted, (np.tile(anchors, blocks.length), offset, squares)

    _, weighted_dy, of_actual = centred(rows.actual_anchor)
    windows.actual_anchor, windows.actual_offset, windows.syy = of_actual
    if needs.predicted:
        dp, _, of_predicted = centred(rows.predicted_anchor)
        windows.predicted_anchor, windows.predicted_offset, windows.spp = of_predicted
        of_means = windows.actual_offset * windows.predicted_offset * windows.weight
        windows.syp = _sums(times(weighted_dy, dp), blocks) - of_means
    return windows


def _sums(parts: _Parts, blocks: Blocks, combine: np.ufunc = np.add) -> np.ndarray:
    """Combine each block up to a place with the block before it, from after that place."""
    windows = _running(parts[0], blocks.stride, combine)
    rest = _running(parts[1][:0:-1], blocks.stride, combine)[::-1]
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
