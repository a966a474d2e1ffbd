"""The scale of MASE and RMSSE: the naive forecast's error in the past that a forecast knew."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import group, occupied
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.columns import real_numbers
from pandas_fitstats.inputs.keys import KeyColumn, resolve
from pandas_fitstats.inputs.snapshot import snapshot
from pandas_fitstats.inputs.time_order import ordered_times, times_up_to
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.request.checks import column_label, whole_number
from pandas_fitstats.request.further import Computed
from pandas_fitstats.request.keys import as_list
from pandas_fitstats.request.sources import Source
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.labels import is_label

_UNKNOWN, _MISSING = -1, -2  # in place of a series: an id that the history lacks, and no id
_TINY, _FAR_UNIT = 2.0**-400, 2.0**700


class NaiveScale(Computed):
    """Holds the history in the order of series and time. ``power`` is 1 for MAE, 2 for RMSE."""

    def __init__(
        self,
        history: pd.DataFrame,
        ids: Hashable | list[Hashable],
        on: Hashable,
        season: int,
        cutoff: Hashable,
        power: int,
    ) -> None:
        if not isinstance(history, pd.DataFrame):
            raise TypeError(
                f"history must be a pandas DataFrame, not {type(history).__name__}. "
                "For a Series, pass its reset_index()."
            )
        if on is None:
            raise TypeError("history needs on=, the label of the times that order its rows.")
        self._ids = [column_label("id", label) for label in as_list(ids)]
        self._on, self._cutoff = column_label("on", on), column_label("cutoff", cutoff)
        self._season, self._power = whole_number("season", season, 1), power
        self._history = snapshot(history)
        self._scales: dict[Hashable, np.ndarray] = {}  # by the label of the actual

        self._known = _Series.of(self._history, self._ids, "history: id")
        self._times, ranks = ordered_times(resolve(self._history, on, "history: on"))
        rows = np.flatnonzero((self._known.of_rows >= 0) & (ranks >= 0))
        places = self._known.of_rows[rows] * len(self._times) + ranks[rows]
        order = np.argsort(places, kind="stable")
        self._rows, self._places = rows[order], places[order]
        self._refuse_repeats()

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

    def values(
        self, frame: pd.DataFrame, actual: Source, scored: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Give 0 where there is too little history, and NaN for a row with no id or time."""
        label = actual.given if is_label(actual.given) else actual.name
        if label not in self._scales:
            self._scales[label] = np.append(self._running_errors(label), 0.0)
        series = _Series.of(frame, self._ids, "id").among(self._known)
        past = self._past_times(frame, series, scored)

        start = series * len(self._times)
        last = self._places.searchsorted(start + past) - 1
        has_past = np.append(self._places, -1)[last] >= np.maximum(start, 0)
        scales = self._scales[label][np.where(has_past, last, -1)]
        scales[(series == _MISSING) | (past < 0)] = np.nan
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

    @quiet
    def _running_errors(self, label: Hashable) -> np.ndarray:
        """Give the naive forecast's error over each row and those before it in its series."""
        column = lookup.column(self._history, label, "history")
        numbers = real_numbers(column, f"history: column {label!r}", refuse_missing=False)
        numbers.verify()
        values = floats(numbers.read, slice(0, len(column)))[self._rows]
        series, season = self._known.of_rows[self._rows], self._season

        errors = np.full(len(values), np.nan)
        in_one_series = series[season:] == series[:-season]
        errors[season:] = np.where(in_one_series, abs(values[season:] - values[:-season]), np.nan)
        is_counted, is_infinite = np.isfinite(errors), np.isinf(values) | np.isinf(errors)
        errors[~is_counted] = 0

        def running(amounts: np.ndarray) -> np.ndarray:
            return pd.Series(amounts).groupby(series, sort=False).cumsum().to_numpy()  # Kahan's

        count = np.maximum(running(is_counted), 1)

        def mean_error(unit: float) -> np.ndarray:
            return unit * (running((errors / unit) ** self._power) / count) ** (1 / self._power)

        # A square may leave float64. One unit for a whole series would let its future in.
        scales = mean_error(1)
        if not np.isfinite(scales).all():
            scales = np.where(np.isfinite(scales), scales, mean_error(_FAR_UNIT))
        if errors.min(where=errors > 0, initial=1) < _TINY:
            scales = np.where(scales < _TINY, mean_error(1 / _FAR_UNIT), scales)
        return np.where(running(is_infinite) > 0, np.inf, scales) if is_infinite.any() else scales

    def _refuse_repeats(self) -> None:
        repeats = np.flatnonzero(self._places[1:] == self._places[:-1])
        if len(repeats):
            keys = [resolve(self._history, label, "id") for label in (*self._ids, self._on)]
            row = self._rows[repeats[:1]]
            shown = ", ".join(f"{key.name}={key.values.array[row][0]}" for key in keys)
            raise ValueError(
                f"history: {len(repeats):,} row(s) repeat a series and time, first {shown}. "
                "Name in id= all that tells the series apart, or drop the duplicates."
            )


class _Series(NamedTuple):
    """The distinct series of a frame."""

    keys: list[KeyColumn]  # with one value for each series
    count: int  # type: ignore[assignment]
    of_rows: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, labels: list[Hashable], argument: str) -> _Series:
        columns = [resolve(frame, label, argument)._replace(sort=False) for label in labels]
        encodings = [column.encode() for column in columns]
        grouping = group([encoding.codes for encoding in encodings], len(frame))
        codes = grouping.codes.array()
        present = occupied(Codes.of(codes, grouping.codes.size))
        for position, encoding in enumerate(encodings):
            present = present[grouping.split(present)[position] != encoding.missing]

        number = np.full(grouping.codes.size, _MISSING, np.int64)
        number[present] = np.arange(len(present))
        keys = [
            column._replace(values=pd.Index(encoding.labels(part).tolist(), tupleize_cols=False))
            for column, encoding, part in zip(
                columns, encodings, grouping.split(present), strict=True
            )
        ]
        return cls(keys, len(present), number[codes])

    def among(self, known: _Series) -> np.ndarray:
        """Give each row the number that its series has in the history."""
        numbers = np.full(self.count, 0 if known.count else _UNKNOWN)
        if self.keys and self.count and known.count:
            for key, known_key in zip(self.keys, known.keys, strict=True):
                _refuse_other_kind(key, known_key)
            numbers = known._index().get_indexer(self._index())
        return np.append(numbers, [_MISSING, _MISSING])[self.of_rows].astype(np.int64, copy=False)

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
