"""``transform``: on each row, the score of its group or of the last few rows of that group."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.methods.score import names_of_pairs
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import column_label, whole_number
from pandas_fitstats.request.metrics import (
    MetricLike,
    parse_metric,
    why_rows_are_needed,
)
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.moments import RowMoments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.sliding import Blocks, slide, usable_rows
from pandas_fitstats.support.threads import scan
from pandas_fitstats.tally.evidence import evidence_of
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally

_TILE = 1 << 17  # rows that are worked out together; with fewer, threads wait for the GIL


@dataclass(eq=False, repr=False, kw_only=True)
class Transform(PredictionPlan):
    window: int | None
    on: Hashable
    needs_full_window: bool

    def labels(self) -> dict[Hashable, str]:
        return super().labels() if self.on is None else super().labels() | {self.on: "on"}

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        assert reader is not None, "transform takes only a frame in memory."
        level = levels(cells, self, reader)[0]
        pairs = evidence_of(level, self, reader)
        by_group = np.stack([pair.evaluate(self.metrics[0])[0] for pair in pairs], axis=1)
        left_out = np.full((1, len(self.columns)), np.nan)
        by_code = np.concatenate([by_group, left_out])[group_of_codes(level.groups, reader)]
        return _on_rows(np.ascontiguousarray(by_code.T), reader)

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        if self.window is None:
            return super().answer(reader)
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
