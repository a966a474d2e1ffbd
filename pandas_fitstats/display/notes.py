"""What a reader needs to know of how scores were made: from their result, or from their call."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.display.labels import GroupKeys, as_text, in_words, listed
from pandas_fitstats.display.reading import PAIR, Result
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.metrics.reasons import REASONS
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.support.checks import is_label


def of_result(result: Result) -> list[str]:
    notes = []
    if "n_groups" in result:
        notes += _averaging(result, "means", "several groups, such as series or folds")
    if "weight_sum" in result:
        notes.append("Weighted.")
    return notes + own_words(result)


def own_words(result: Result) -> list[str]:
    """A result says what was done, unless it has lost its ``attrs``, as in a CSV file."""
    attrs = result.frame.attrs
    notes = [as_text(attrs[name]) for name in ("note", "method") if name in attrs]
    if "method" not in attrs and any(f"{name}_low" in result for name in ("ci", "slope")):
        notes.append("The ranges are confidence intervals.")
    return notes


def explained(shown: Container[str]) -> list[str]:
    """Say what each of the reasons means that a table shows in words."""
    reasons = [reason for reason in REASONS if in_words(reason) in shown]
    return [f"{in_words(reason).capitalize()}: {meaning(reason)}." for reason in reasons]


def meaning(reason: str) -> str:
    """Leave out the remedy, which is for the analyst and not for the reader."""
    sentence = REASONS[reason].split(";")[0].removesuffix(".")
    return sentence[0].lower() + sentence[1:]


class CallFacts(NamedTuple):
    """What only the call knows."""

    plan: PredictionPlan

    def row_keys(self, frame: pd.DataFrame) -> GroupKeys:
        by, has_period = self.plan.keys.by, self.plan.keys.window is not None
        keys = frame.iloc[:, : len(by) + has_period]
        row_keys = GroupKeys.of(keys, frame["level"] if self.plan.keys.totals else None, has_period)
        names = [key_name(key, column) for key, column in zip(by, keys.columns, strict=False)]
        return replace(row_keys, names=names + row_keys.names[len(by) :])

    def read(
        self, frame: pd.DataFrame, label_columns: Sequence[str] = PAIR, value: str = "value"
    ) -> Result:
        metrics = self.plan.metrics if label_columns == PAIR else None
        return Result(frame, self.row_keys(frame), label_columns, metrics, self.plan.ci, value)

    def notes(self, result: Result) -> list[str]:
        plan, notes = self.plan, []
        if plan.keys.window:
            notes.append(f"Each point scores {_window_in_words(plan.keys.window)}.")
        if plan.keys.over:
            is_weighted = getattr(plan, "average", None) == "weighted"
            means = "weighted means" if is_weighted else "means"
            notes += _averaging(result, means, listed(map(key_name, plan.keys.over)))
        notes += self.weighting()
        if plan.reads("baseline"):
            notes.append(f"The baseline is {self.baseline()}.")
        if plan.columns.missing == "pairwise" and len(plan.columns) > 1:
            notes.append("Each model is scored on its own rows.")
        return notes + own_words(result)

    def weighting(self) -> list[str]:
        weights = self.plan.columns.weights
        if weights is None:
            return []
        return [f"Weighted by {as_text(weights.name)}." if weights.is_label else "Weighted."]

    def baseline(self) -> str:
        """A Series keeps the name of the column that it was made from, as ``df["y"].shift()``."""
        assert self.plan.columns.baseline is not None
        source = self.plan.columns.baseline.column
        if isinstance(source.given, pd.Series) and source.given.name == source.name:
            return f"a series made from {as_text(source.name)}"
        if not source.is_label and source.name == "baseline":
            return "given as values"
        return as_text(source.name)


def _averaging(result: Result, means: str, over: str) -> list[str]:
    notes = [f"Scores are {means} over {over}."]
    metrics = zip(result.titles, result.metrics, strict=True)
    if ratios := [title for title, metric in metrics if metric.is_ratio]:
        notes.append(f"For {listed(ratios)}, the ratios of errors are averaged geometrically.")
    left_out = np.nansum(result.grid("n_undefined")[~result.keys.is_total], axis=0).max(axis=0)
    counts = zip(left_out, result.titles, strict=True)
    if some := [f"{count:,.0f} of {title}" for count, title in counts if count]:
        notes.append(f"Undefined ones are left out: {', '.join(some)}.")
    return notes


def _window_in_words(window: Window) -> str:
    if window.length is None:
        return "all periods so far"
    if not isinstance(window.length, int):
        return f"the last {window.length.freqstr}"
    every = getattr(window.every, "freqstr", window.every)
    periods = "one period" if window.length == 1 else f"the last {window.length:,} periods"
    return f"{periods} of {every}" if every else periods


def bare_key_name(key: object, column: Hashable = None) -> str:
    """Name a key as the call did, without the suffix that its column of the result may have."""
    if isinstance(key, KeyColumn):  # from a groupby
        candidates = [key.name, column]
    elif isinstance(key, pd.Grouper):
        candidates = [getattr(key, "key", None), column, getattr(key, "level", None), "time"]
    else:
        candidates = [key if is_label(key) else getattr(key, "name", None), column]
    return as_text(next((name for name in candidates if name is not None), "key"))


def key_name(key: object, column: Hashable = None) -> str:
    """Add the frequency of a Grouper to its name."""
    frequency = getattr(key.grouper if isinstance(key, KeyColumn) else key, "freq", None)
    is_binned = isinstance(key, KeyColumn | pd.Grouper) and frequency is not None
    name = bare_key_name(key, column)
    return f"{name} ({frequency.freqstr})" if is_binned else name  # type: ignore[union-attr]
