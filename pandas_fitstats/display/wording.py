"""A result in words: the names, cells and notes that tables and plots share."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from pandas_fitstats.display.cells import Cell, End
from pandas_fitstats.display.digits import choose_digits
from pandas_fitstats.display.labels import GroupKeys, as_text, distinct, key_name
from pandas_fitstats.display.ranking import worst
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.averaging import badness
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.plan import PredictionPlan


class Wording:
    """Reads a result by group, pair of columns and metric."""

    def __init__(self, result: pd.DataFrame, plan: PredictionPlan) -> None:
        self.result, self.plan = result, plan
        self.shape = -1, len(plan.columns.pairs), len(plan.metrics)
        self.keys = GroupKeys.of(result.iloc[:: self.shape[1] * self.shape[2]], plan)
        self.actuals = [actual for actual, _ in plan.columns.pairs]
        several = len(set(self.actuals)) > 1
        self.models = distinct(
            as_text(f"{p} (for {y})" if several else p) for y, p in plan.columns.pairs
        )
        self.titles = distinct(as_text(metric.title) for metric in plan.metrics)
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
        for i, name in enumerate(["value", "ci_low", "ci_high"] if self.plan.ci else ["value"]):
            found[i] = self.grid(name)[groups, :, metric]
        return found

    def reasons(self, groups: np.ndarray, metric: int) -> np.ndarray:
        """Say by group and model why the value, or else its interval, is undefined."""
        reasons = self.grid("reason")[groups, :, metric]
        if self.plan.ci:
            reasons = np.where(pd.isna(reasons), self.grid("ci_reason")[groups, :, metric], reasons)
        return np.frompyfunc(lambda x: None if pd.isna(x) else in_words(x), 1, 1)(reasons)

    def cells(self, groups: np.ndarray, metric: int, decimals: int | None = None) -> np.ndarray:
        """Give a ``Cell`` for each group and model."""
        numbers, reasons = self.numbers(groups, metric), self.reasons(groups, metric)
        digits = choose_digits(numbers, self.plan.metrics[metric], decimals)
        ends = np.frompyfunc(End, 2, 1)(numbers[1:], digits[1:])
        cells = np.empty(reasons.shape, object)
        for at, reason in np.ndenumerate(reasons):
            interval = (ends[0][at], ends[1][at]) if self.plan.ci and not reason else None
            cells[at] = Cell(digits[0][at], reason, interval)
        return cells

    def notes(self) -> list[str]:
        """Say what a reader needs to know of the call."""
        plan, notes = self.plan, []
        if plan.keys.window:
            notes.append(f"Each point scores {_reach(plan.keys.window)}.")
        if plan.keys.over:
            notes += self._averaging()
        if plan.columns.weights is not None:
            notes.append(f"Weighted{by_name([plan.columns.weights.given])}.")
        if plan.reads("baseline"):
            notes.append(
                f"The baseline is {as_text(plan.columns.baseline and plan.columns.baseline.name)}."
            )
        if plan.columns.missing == "pairwise" and len(plan.columns.pairs) > 1:
            notes.append("Each model is scored on its own rows.")
        if plan.ci is not None:
            clustered = "" if not plan.keys.cluster else f", clustered{by_name(plan.keys.cluster)}"
            notes.append(f"Intervals are {plan.ci * 100:g}%{clustered}.")
        return notes

    def _averaging(self) -> list[str]:
        plan = self.plan
        names = listed(key_name(key, getattr(key, "name", None)) for key in plan.keys.over)
        mean = "weighted means" if getattr(plan, "average", None) == "weighted" else "means"
        left_out = self.grid("n_undefined")[~self.keys.is_total].sum(axis=0).max(axis=0)
        notes = [f"Scores are {mean} over {names}."]
        counts = [f"{x:,} of {title}" for title, x in zip(self.titles, left_out, strict=True) if x]
        return notes + ([f"Undefined ones are left out: {', '.join(counts)}."] if counts else [])

    def badness(self) -> np.ndarray:
        """Rate each group by its worst model on the first metric. NaN is undefined."""
        return np.fmax.reduce(badness(self.values[:, :, 0], self.plan.metrics[0]), axis=1)

    def groups_to_draw(self, limit: int) -> tuple[np.ndarray, list[str]]:
        """Choose the groups of a figure, always with the grand total, and give its notes."""
        grand_total = self.keys.is_total & (self.keys.depth == 0)
        groups, notes = worst(self.badness(), grand_total, limit, self.titles[0])
        return groups, notes + (self.figure_notes() if len(groups) else ["There are no rows."])

    def figure_notes(self) -> list[str]:
        """Also name the metrics that never have an interval, which a table says in its cells."""
        if not self.plan.ci:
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


def listed(labels: Iterable[object]) -> str:
    return ", ".join(map(as_text, dict.fromkeys(labels)))


def by_name(keys: Sequence[object]) -> str:
    """Name some keys, unless they were given as values."""
    return f" by {listed(keys)}" if all(map(is_label, keys)) else ""
