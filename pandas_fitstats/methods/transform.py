"""``transform``: on each row, the score of its group or of the last few rows of that group.

A group is cut into blocks as long as the window. A window is then the end of one block and the
start of the next, so two running sums give every window, and nothing is ever subtracted.

Arrays here are places in a block × blocks, in which a running sum is one vector addition a place.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import isqrt
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike, parse_metric, why_rows_are_needed
from pandas_fitstats.inputs import lookup
from pandas_fitstats.methods.score import names_of_pairs
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.moments.pooling import Ranges, roll
from pandas_fitstats.moments.state import Moments, RowMoments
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
        for sample, _ in reader.samples:
            sample.verify()
        in_time = (
            None if self.on is None else _order_of(reader.frame, self.on, self.columns.missing)
        )
        pairs = reader.rows(in_time)
        groups = reader.runs(pairs[0].order)
        values = np.full((len(pairs), len(reader.frame)), np.nan)
        for blocks in self._blocks(groups, self.window):
            for rows, scores in zip(pairs, values, strict=True):
                self._score_windows(rows, blocks, scores)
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

    def _score_windows(self, rows: RowMoments, blocks: Blocks, scores: np.ndarray) -> None:
        metric, counting = self.metrics[0], self.counting

        def score_tile(part: slice) -> None:
            # The block before them starts their windows, and its own are another tile's.
            tile = blocks.take(slice(max(part.start - 1, 0), part.stop))
            positions, counted = tile.positions()
            counted[:, 0] &= part.start == 0
            positions, counted = positions.ravel(), counted.ravel()
            moments, scored = rows.take(positions), counted
            if self.needs_full_window:
                scored = counted & (usable_rows(moments, tile) == tile.length)
            values, _ = metric.evaluate(slide(moments, tile, scored), counting)
            scores[rows.order[positions[scored]]] = values[scored]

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
    """The alphabet would put "10/1/2024" before "9/1/2024", and week "10" before week "9"."""
    if isinstance(times.dtype, pd.CategoricalDtype):
        if times.dtype.ordered:
            return times
        times = pd.Series(np.asarray(times))
    if pd.api.types.infer_dtype(times) not in ("string", "mixed", "mixed-integer", "bytes"):
        return times
    try:
        return pd.to_datetime(times, format="ISO8601", utc=True)
    except (ValueError, TypeError) as error:
        raise TypeError(
            f"on: column {on!r} must hold times or numbers, but it holds "
            f"{times.dropna().iloc[0]!r:.80}. Convert it with pd.to_datetime or pd.to_numeric."
        ) from error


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
