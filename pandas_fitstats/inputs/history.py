"""The scale of MASE and RMSSE: the naive forecast's error in the past that a forecast knew."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import Computed, Source
from pandas_fitstats.engine.sample import Codes, floats
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.inputs.numbers import real_numbers
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.inputs.times import no_times_error, read_times
from pandas_fitstats.keys.grouping import group, occupied
from pandas_fitstats.metrics.losses import History
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.checks import is_label

_TINY, _FAR = 2.0**-400, 2.0**700

UNKNOWN, NO_ID = -1, -2  # in place of a series' number

_scales: WeakKeyDictionary[History, NaiveScale] = WeakKeyDictionary()


def naive_scale(history: History) -> NaiveScale:
    """Order a history once, however many calls use its metric."""
    if history not in _scales:
        _scales[history] = NaiveScale(history)
    return _scales[history]


class NaiveScale(Computed):
    """Holds the history in the order of series and time."""

    def __init__(self, history: History) -> None:
        self._history, self._ids, self._on = history.frame, history.ids, history.on
        self._cutoff, self._season, self._power = history.cutoff, history.season, history.power
        self._errors: dict[Hashable, NaiveErrors] = {}  # by the label of the actual

        self._known = SeriesIds.of(self._history, self._ids, "history: id")
        self._times, ranks = ordered_times(resolve(self._history, self._on, "history: on"))
        # A row's place orders it by series and then by time. It is negative if it lacks either.
        self._places = self._known.of_rows * len(self._times)
        self._places += ranks
        self._places[ranks < 0] = -1
        self._rows: slice | np.ndarray = slice(None)
        is_in_order = (self._places[1:] > self._places[:-1]).all()
        if not is_in_order or self._places.min(initial=0) < 0:
            self._rows = np.argsort(self._places)[np.count_nonzero(self._places < 0) :]
            self._places = self._places[self._rows]
            self._refuse_repeats(self._rows)

    def labels(self) -> dict[Hashable, str]:
        time = {self._on: "on"} if self._cutoff is None else {self._cutoff: "cutoff"}
        return dict.fromkeys(self._ids, "id") | time

    def needs_rows(self) -> str | None:
        if self._cutoff is not None:
            return None
        return (
            "A scale from history= needs cutoff= here, since no chunk knows the first scored time "
            "of a series. Name a column of the last time that each forecast could know."
        )

    def check_actual(self, frame: pd.DataFrame, actual: Source) -> None:
        """``np.log(df["y"])`` keeps the name y, though the history's y is in other units."""
        if is_label(actual.given) or actual.name not in frame.columns:
            return
        given, column = (
            pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
            for values in (values_of(frame, actual)[0], frame[actual.name])
        )
        has_both = ~np.isnan(given) & ~np.isnan(column)
        if not np.allclose(given[has_both], column[has_both], rtol=1e-6, atol=0):
            raise ValueError(
                f"actual: these values differ from the column {actual.name!r}, so the history's "
                "column of that name cannot give their scale. Add them as a column to both "
                "frames, and pass its label."
            )

    def values(
        self, frame: pd.DataFrame, actual: Source, scored: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Give 0 where there is too little history, and NaN for a row with no id or time."""
        self.check_actual(frame, actual)
        errors = self._errors_of(actual.given if is_label(actual.given) else actual.name)
        series = SeriesIds.of(frame, self._ids, "id").among(self._known)
        past = self._past_times(frame, series, scored)

        # Many rows share a past, which is named by the place at which it ends.
        has_past = (series >= 0) & (past > 0)
        last_place = series[has_past] * len(self._times) + past[has_past] - 1
        past_of_row, last_places = pd.factorize(last_place, sort=True)
        first = self._places.searchsorted(last_places - last_places % len(self._times))
        stop = self._places.searchsorted(last_places, "right")

        scales = np.zeros(len(frame))
        scales[has_past] = errors.scales(first, stop, self._power)[past_of_row]
        scales[(series == NO_ID) | (past < 0)] = np.nan
        return scales

    def _past_times(
        self, frame: pd.DataFrame, series: np.ndarray, scored: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Count the history's distinct times that each row may know, or give -1 if it has none."""
        if self._cutoff is not None:
            return times_up_to(self._times, resolve(frame, self._cutoff, "cutoff"), "right")
        before = times_up_to(self._times, resolve(frame, self._on, "on"), "left")
        counted = scored() & (series >= 0) & (before >= 0)
        first = np.full(self._known.count + 1, len(self._times))
        np.minimum.at(first, series[counted], before[counted])
        return np.where(before < 0, -1, first[np.maximum(series, -1)])

    def _errors_of(self, label: Hashable) -> NaiveErrors:
        if label not in self._errors:
            column = lookup.column(self._history, label, "history: actual")
            numbers = real_numbers(column, f"history: column {label!r}", refuse_missing=False)
            numbers.verify()
            values = floats(numbers.read, slice(0, len(column)))[self._rows]
            self._errors[label] = NaiveErrors(values, self._season)
        return self._errors[label]

    def _refuse_repeats(self, rows: np.ndarray) -> None:
        repeats = np.flatnonzero(self._places[1:] == self._places[:-1])
        if len(repeats):
            keys = [resolve(self._history, label, "id") for label in (*self._ids, self._on)]
            row = rows[repeats[:1]]
            shown = ", ".join(f"{key.name}={key.values.array[row][0]}" for key in keys)
            raise ValueError(
                f"history: {len(repeats):,} row(s) repeat a series and time, first {shown}. "
                "Name in id= all that tells the series apart, or drop the duplicates."
            )


class NaiveErrors:
    """The values come series by series, each in the order of its times."""

    @quiet
    def __init__(self, values: np.ndarray, season: int) -> None:
        self._season = season
        self._infinite_rows = np.flatnonzero(np.isinf(values))
        # A series' first season reaches into the series before it, and is never read.
        self._errors = np.zeros(len(values) + 1)  # one more, so that a range may end at the last
        differences = self._errors[season:-1]
        np.subtract(values[season:], values[:-season], out=differences)
        np.abs(differences, out=differences)
        self._missing_rows = np.flatnonzero(np.isnan(self._errors))
        self._errors[self._missing_rows] = 0

    @quiet
    def scales(self, first: np.ndarray, stop: np.ndarray, power: int) -> np.ndarray:
        """Give the MAE of some ranges of rows, or with the power 2 their RMSE, or 0 for no error.

        Each range starts at the first row of its series, and ``stop`` never falls.
        """
        scales = np.zeros(len(first))
        start = first + self._season
        has_errors = stop > start
        if has_errors.any():
            scales[has_errors] = self._at_any_magnitude(start[has_errors], stop[has_errors], power)
        scales[_count_between(self._infinite_rows, first, stop) > 0] = np.inf
        return scales

    def _at_any_magnitude(self, start: np.ndarray, stop: np.ndarray, power: int) -> np.ndarray:
        counts = np.maximum(stop - start - _count_between(self._missing_rows, start, stop), 1)

        def means(errors: np.ndarray) -> np.ndarray:
            if power == 1:
                return _sums(errors, start, stop) / counts
            return np.sqrt(_sums(errors * errors, start, stop) / counts)

        # A square may leave float64. One unit for a whole series would let its future in.
        scales = means(self._errors)
        if not np.isfinite(scales).all():
            scales = np.where(np.isfinite(scales), scales, means(self._errors / _FAR) * _FAR)
        if (scales < _TINY).any():
            scales = np.where(scales < _TINY, means(self._errors * _FAR) / _FAR, scales)
        return np.where(np.isnan(scales), np.inf, scales)  # a running sum that met an infinity


def _count_between(rows: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return rows.searchsorted(stop) - rows.searchsorted(start)


def _sums(losses: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Add up each row once: a range is the one before it in its series, and one more piece."""
    piece_start = np.maximum(start, np.append(0, stop[:-1]))
    bounds = np.column_stack([piece_start, stop]).ravel()
    pieces = np.where(piece_start < stop, np.add.reduceat(losses, bounds)[::2], 0)
    return pd.Series(pieces).groupby(start, sort=False).cumsum().to_numpy()  # Kahan's, so exact


@dataclass(frozen=True, eq=False, repr=False)
class SeriesIds:
    """The distinct series of a frame."""

    keys: list[KeyColumn]  # with one value for each series
    count: int
    of_rows: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, labels: list[Hashable], argument: str) -> SeriesIds:
        columns = [resolve(frame, label, argument)._replace(sort=False) for label in labels]
        encodings = [column.encode() for column in columns]
        grouping = group([encoding.codes for encoding in encodings], len(frame))
        codes = grouping.codes.array()
        present = occupied(Codes.of(codes, grouping.codes.size))
        for position, encoding in enumerate(encodings):
            present = present[grouping.split(present)[position] != encoding.missing]

        number = np.full(grouping.codes.size, NO_ID, np.int64)
        number[present] = np.arange(len(present))
        keys = [
            column._replace(values=pd.Index(encoding.labels(part).tolist(), tupleize_cols=False))
            for column, encoding, part in zip(
                columns, encodings, grouping.split(present), strict=True
            )
        ]
        return cls(keys, len(present), number[codes])

    def among(self, known: SeriesIds) -> np.ndarray:
        """Give each row the number that its series has in the history."""
        numbers = np.full(self.count, 0 if known.count else UNKNOWN)
        if self.keys and self.count and known.count:
            for key, known_key in zip(self.keys, known.keys, strict=True):
                _refuse_other_kind(key, known_key)
            numbers = known._index().get_indexer(self._index())
        return np.append(numbers, [NO_ID, NO_ID])[self.of_rows].astype(np.int64, copy=False)

    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([key.values for key in self.keys])


def _refuse_other_kind(key: KeyColumn, known: KeyColumn) -> None:
    """An id that was read as text in one file and as a number in another would match nothing."""
    kinds = {column.values.inferred_type for column in (key, known)}
    if len(kinds) > 1 and "string" in kinds and not any("mixed" in kind for kind in kinds):
        raise TypeError(
            f"{key.described} holds values such as {key.values.tolist()[0]!r}, but the history's "
            f"are such as {known.values.tolist()[0]!r}. Give both one dtype, with astype."
        )


def ordered_times(column: KeyColumn) -> tuple[pd.Index, np.ndarray]:
    """Give the distinct times in order, and each row's place among them, or -1 if it has none."""
    encoding = column._replace(sort=False).encode()
    codes = encoding.codes.array()
    present = occupied(Codes.of(codes, encoding.codes.size))
    present = present[present != encoding.missing]
    ranks, times = pd.factorize(_comparable(encoding.labels(present), column), sort=True)
    rank_of_code = np.full(encoding.codes.size, -1, np.int64)
    rank_of_code[present] = ranks
    return times, rank_of_code[codes]


def times_up_to(times: pd.Index, column: KeyColumn, side: Literal["left", "right"]) -> np.ndarray:
    """Count the times before each row's, or with "right" up to it. A row with none gets -1."""
    limits, ranks = ordered_times(column)
    counts = np.zeros(len(limits), np.int64)
    if len(times) and len(limits):
        both = times.append(limits)  # in one dtype, or as objects if they have none in common
        if both.dtype == object:
            raise TypeError(
                f"{column.described} holds times such as {limits.tolist()[0]!r}, which cannot be "
                f"compared with the history's, such as {times.tolist()[0]!r}. Give both one dtype."
            )
        counts = both[: len(times)].searchsorted(both[len(times) :], side)
    return np.append(counts, -1)[ranks]


def _comparable(distinct: object, column: KeyColumn) -> pd.Index:
    """Give numbers, or pandas' own times in one zone."""
    times = read_times(distinct, column.described)
    if times is not None:
        return times.tz_convert("UTC") if isinstance(times.dtype, pd.DatetimeTZDtype) else times  # type: ignore[attr-defined]
    numbers = pd.Index(np.asarray(distinct).tolist(), tupleize_cols=False)
    if len(numbers) and numbers.dtype.kind not in "iuf":
        raise no_times_error(numbers, "times or numbers", column.described)
    return numbers
