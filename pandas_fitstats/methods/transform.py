"""``transform``: on each row, the score of its group or of the last few rows of that group."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike, parse_metric, why_rows_are_needed
from pandas_fitstats.engine.sliding import Blocks, GroupedRows
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.times import no_times_error, read_times
from pandas_fitstats.methods.score import names_of_pairs
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, FrameReader, group_of_codes
from pandas_fitstats.support.checks import column_label, whole_number
from pandas_fitstats.support.threads import scan

_TILE = 1 << 17  # rows that are worked out together; with fewer, threads wait for the GIL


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
        grouped = partial(GroupedRows.of, codes=reader.grouping.codes, order=in_time)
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

    def _score_windows(self, rows: GroupedRows, blocks: Blocks, scores: np.ndarray) -> None:
        fewest = blocks.length if self.needs_full_window else 1

        def score_tile(part: slice) -> None:
            # The block before them starts their windows, and its own are another tile's.
            tile = blocks.take(slice(max(part.start - 1, 0), part.stop))
            moments, of_rows = rows.slide(tile, self.needs, fewest)
            values, _ = self.metrics[0].evaluate(moments, self.counting)
            values[moments.n < fewest] = np.nan
            numbers = rows.numbers[blocks.take(part).rows()].astype(np.intp)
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
