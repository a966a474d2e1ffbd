"""A result in words: the names, cells and notes that tables and plots share."""

from collections.abc import Hashable, Iterable
from itertools import compress

import numpy as np
import pandas as pd

from pandas_fitstats.display.cells import Cell, End
from pandas_fitstats.display.digits import choose_digits
from pandas_fitstats.display.labels import GroupKeys, as_text, distinct, key_name
from pandas_fitstats.display.ranking import worst
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.averaging import badness
from pandas_fitstats.support.labels import is_label


class Wording:
    """Reads a result by group, pair of columns and metric."""

    def __init__(self, result: pd.DataFrame, request: Request) -> None:
        self.result, self.request = result, request
        self.shape = -1, len(request.pairs), len(request.metrics)
        self.keys = GroupKeys.of(result.iloc[:: self.shape[1] * self.shape[2]], request)
        self.actuals = [actual for actual, _ in request.pairs]
        several = len(set(self.actuals)) > 1
        self.models = distinct(
            as_text(f"{p} (for {y})" if several else p) for y, p in request.pairs
        )
        self.titles = distinct(as_text(metric.title) for metric in request.metrics)
        self._grids: dict[str, np.ndarray] = {}

    def grid(self, column: str) -> np.ndarray:
        if column not in self._grids:
            self._grids[column] = self.result[column].to_numpy().reshape(self.shape)
        return self._grids[column]

    @property
    def values(self) -> np.ndarray:
        return self.grid("value")

    def numbers(self, groups: np.ndarray, metric: int) -> np.ndarray:
        """Give values, low ends and high ends, each by group and model."""
        found = np.full((3, len(groups), len(self.models)), np.nan)
        for i, name in enumerate(["value", "ci_low", "ci_high"] if self.request.ci else ["value"]):
            found[i] = self.grid(name)[groups, :, metric]
        return found

    def reasons(self, groups: np.ndarray, metric: int) -> np.ndarray:
        """Say by group and model why the value, or else its interval, is undefined."""
        reasons = self.grid("reason")[groups, :, metric]
        if self.request.ci:
            reasons = np.where(pd.isna(reasons), self.grid("ci_reason")[groups, :, metric], reasons)
        return np.frompyfunc(lambda x: None if pd.isna(x) else in_words(x), 1, 1)(reasons)

    def cells(self, groups: np.ndarray, metric: int, decimals: int | None = None) -> np.ndarray:
        """Give a ``Cell`` for each group and model."""
        numbers, reasons = self.numbers(groups, metric), self.reasons(groups, metric)
        digits = choose_digits(numbers, self.request.metrics[metric], decimals)
        ends = np.frompyfunc(End, 2, 1)(numbers[1:], digits[1:])
        cells = np.empty(reasons.shape, object)
        for at, reason in np.ndenumerate(reasons):
            interval = (ends[0][at], ends[1][at]) if self.request.ci and not reason else None
            cells[at] = Cell(digits[0][at], reason, interval)
        return cells

    def notes(self) -> list[str]:
        """Say what a reader needs to know of the call."""
        request, notes = self.request, []
        if request.window:
            notes.append(f"Each point scores {_reach(request.window)}.")
        if request.over:
            notes += self._averaging()
        if request.weights is not None:
            notes.append(f"Weighted{by_name(request.weights)}.")
        if request.reads("baseline"):
            notes.append(f"The baseline is {as_text(request.baseline)}.")
        if request.missing == "pairwise" and len(request.pairs) > 1:
            notes.append("Each model is scored on its own rows.")
        if request.ci is not None:
            clustered = "" if request.cluster is None else f", clustered{by_name(request.cluster)}"
            notes.append(f"Intervals are {request.ci * 100:g}%{clustered}.")
        return notes

    def _averaging(self) -> list[str]:
        request = self.request
        names = listed(key_name(key, getattr(key, "name", None)) for key in request.over)
        mean = "weighted means" if request.average == "weighted" else "means"
        left_out = self.grid("n_undefined")[~self.keys.is_total].sum(axis=0).max(axis=0)
        notes = [f"Scores are {mean} over {names}."]
        counts = [f"{x:,} of {title}" for title, x in zip(self.titles, left_out, strict=True) if x]
        return notes + ([f"Undefined ones are left out: {', '.join(counts)}."] if counts else [])

    def badness(self) -> np.ndarray:
        """Rate each group by its worst model on the first metric. NaN is undefined."""
        return np.fmax.reduce(badness(self.values[:, :, 0], self.request.metrics[0]), axis=1)

    def groups_to_draw(self, limit: int) -> tuple[np.ndarray, list[str]]:
        """Choose the groups of a figure, always with the grand total, and give its notes."""
        grand_total = self.keys.is_total & (self.keys.depth == 0)
        groups, notes = worst(self.badness(), grand_total, limit, self.titles[0])
        return groups, notes + (self.figure_notes() if len(groups) else ["There are no rows."])

    def figure_notes(self) -> list[str]:
        """Also name the metrics that never have an interval, which a table says in its cells."""
        if not self.request.ci:
            return self.notes()
        never = (self.grid("ci_reason") == "no_interval").any(axis=(0, 1))
        lacking = listed(compress(self.titles, never))
        return self.notes() + ([f"There is none for {lacking}."] if lacking else [])

    def by(self) -> str:
        """Give the end of a figure's title."""
        return f", by {', '.join(self.keys.names)}." if self.keys.names else "."


def _reach(window: Window) -> str:
    if window.length is None:
        return "all periods so far"
    if not isinstance(window.length, int):
        return f"the last {window.length.freqstr}"
    every = getattr(window.every, "freqstr", window.every)
    periods = "one period" if window.length == 1 else f"the last {window.length:,} periods"
    return f"{periods} of {every}" if every else periods


def in_words(reason: str) -> str:
    return {"constant_predicted": "constant prediction"}.get(reason, reason.replace("_", " "))


def listed(labels: Iterable[Hashable]) -> str:
    return ", ".join(map(as_text, dict.fromkeys(labels)))


def by_name(key: object) -> str:
    """Name a key or several, unless they were given as values."""
    keys = key if isinstance(key, list) and 0 < len(key) < 10 else [key]
    named = is_label(key) or all(isinstance(one, str) for one in keys)
    return f" by {listed(keys)}" if named else ""
