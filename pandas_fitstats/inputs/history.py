"""The scale of MASE and RMSSE: the naive forecast's error in the past that a forecast knew."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.columns import real_numbers
from pandas_fitstats.inputs.keys import resolve
from pandas_fitstats.inputs.naive_errors import NaiveErrors
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.inputs.series_ids import NO_ID, SeriesIds
from pandas_fitstats.inputs.snapshot import snapshot
from pandas_fitstats.inputs.time_order import ordered_times, times_up_to
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.request.checks import column_label, whole_number
from pandas_fitstats.request.further import Computed
from pandas_fitstats.request.keys import as_list
from pandas_fitstats.request.sources import Source
from pandas_fitstats.support.labels import is_label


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
        self._errors: dict[Hashable, NaiveErrors] = {}  # by the label of the actual

        self._known = SeriesIds.of(self._history, self._ids, "history: id")
        self._times, ranks = ordered_times(resolve(self._history, on, "history: on"))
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
