"""A result in words: the labels, numbers and notes that tables and plots share."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.support.labels import is_label


class Wording:
    """Reads a tidy result by group, pair of columns and metric."""

    def __init__(self, result: pd.DataFrame, request: Request) -> None:
        self.result, self.request = result, request
        self.shape = -1, len(request.pairs), len(request.metrics)
        per_group = result.iloc[:: len(request.pairs) * len(request.metrics)]
        self.keys = per_group.iloc[:, : len(request.by)].reset_index(drop=True)
        self.depth = (
            per_group["level"].to_numpy()
            if request.totals
            else np.full(len(per_group), len(request.by))
        )
        self.is_total = self.depth < len(request.by)
        self.values = self.grid("value")

    def grid(self, column: str) -> np.ndarray:
        return self.result[column].to_numpy().reshape(self.shape)

    def key_names(self) -> list[str]:
        """Name the keys as the call did, with no suffix, and with a Grouper's frequency."""
        pairs = zip(self.request.by, self.keys.columns, strict=True)
        names = []
        for key, column in pairs:
            freq = getattr(key, "freq", None) if isinstance(key, pd.Grouper) else None
            names.append(
                f"{column} ({freq.freqstr})" if freq else str(key if is_label(key) else column)
            )
        return names

    def key_texts(self, groups: np.ndarray) -> list[tuple[str, ...]]:
        """Give each group's keys as text. A total is named in its first rolled-up key."""
        columns, depth = [], self.depth[groups]
        for position in range(self.keys.shape[1]):
            texts = _texts(self.keys.iloc[groups, position])
            total = "Subtotal" if position else "Total"
            while total in texts:
                total += " (all)"
            columns.append(
                np.where(depth > position, texts, np.where(depth == position, total, "")).tolist()
            )
        return list(zip(*columns, strict=True)) if columns else [("All rows",)] * len(groups)

    def model_names(self) -> list[str]:
        several_actuals = len({actual for actual, _ in self.request.pairs}) > 1
        return [f"{p} (for {y})" if several_actuals else str(p) for y, p in self.request.pairs]

    def cells(self, groups: np.ndarray, pair: int, metric: int) -> list[str]:
        """Give each value with any interval, or its reason, with the same decimals throughout."""
        of_metric = self.request.metrics[metric]
        decimals = _decimals(self.values[groups, :, metric], of_metric)
        rows = self.result.iloc[(groups * self.shape[1] + pair) * self.shape[2] + metric]

        def number(value: float) -> str:
            return _number(value, decimals, of_metric)

        def cell(row: Any) -> str:
            if not pd.isna(row.reason):
                return in_words(row.reason)
            if self.request.ci is None:
                return number(row.value)
            if not pd.isna(row.ci_reason):
                return f"{number(row.value)} [{in_words(row.ci_reason)}]"
            return f"{number(row.value)} [{number(row.ci_low)}, {number(row.ci_high)}]"

        return [cell(row) for row in rows.iloc[:, self.keys.shape[1] :].itertuples()]

    def notes(self) -> list[str]:
        """Say what a reader needs to know of the call."""
        request, notes = self.request, []
        if request.weights is not None:
            notes.append(
                f"Weighted by {request.weights}." if is_label(request.weights) else "Weighted."
            )
        if request.baseline is not None:
            notes.append(f"The baseline is {request.baseline}.")
        if request.missing == "pairwise" and len(request.pairs) > 1:
            notes.append("Each model is scored on its own rows.")
        if request.ci is not None:
            named = is_label(request.cluster)
            clustered = f", clustered by {request.cluster}" if named else ", clustered"
            notes.append(
                f"Intervals are {request.ci * 100:g}%{clustered * (request.cluster is not None)}."
            )
        return notes

    def groups_to_draw(self, limit: int) -> tuple[np.ndarray, list[str]]:
        """Choose the groups of a figure, always with the grand total, and give its notes."""
        grand_total = self.is_total & (self.depth == 0)
        groups, notes = worst(self.badness(), grand_total, limit, self.request.metrics[0])
        return groups, notes + (self.notes() if len(groups) else ["There are no rows."])

    def badness(self) -> np.ndarray:
        """Rate each group by its worst model on the first metric. NaN is undefined."""
        metric, values = self.request.metrics[0], self.values[:, :, 0]
        return np.fmax.reduce(
            -metric.better * values if metric.better else abs(values - metric.ideal), axis=1
        )


def worst(
    badness: np.ndarray, always: np.ndarray, limit: int, metric: Metric
) -> tuple[np.ndarray, list[str]]:
    """Choose all groups, or the worst and a sentence that says so. ``always`` ones come last."""
    ranked = np.flatnonzero(~always)
    if len(ranked) <= limit:
        return np.arange(len(badness)), []
    order = ranked[np.argsort(-badness[ranked], kind="stable")]
    note = f"Showing the {limit} worst of {len(ranked):,} groups by {metric.title}"
    if hidden := np.count_nonzero(np.isnan(badness[order[limit:]])):
        note += f"; it is undefined for {hidden:,} of the others"
    return np.concatenate([order[:limit], np.flatnonzero(always)]), [f"{note}."]


def in_words(reason: str) -> str:
    return {"constant_predicted": "constant prediction"}.get(reason, reason.replace("_", " "))


def _texts(keys: pd.Series) -> list[str]:
    codes, uniques = pd.factorize(keys)
    values: list[Any] = list(uniques)
    if all(isinstance(x, pd.Timestamp) and x == x.normalize() for x in values):
        values = [x.date() for x in values]
    elif all(isinstance(x, float) and x.is_integer() and abs(x) < 1e15 for x in values):
        values = [int(x) for x in values]  # whole numbers that a missing value made float
    texts = [*map(str, values), "(missing)"]
    if len(set(texts)) < len(texts):
        texts[:-1] = map(repr, values)
    return [texts[code] for code in codes]


def _decimals(values: np.ndarray, metric: Metric) -> int:
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    if metric.scale.high == 1 or not len(sizes):
        return 3
    return max(2 - math.floor(math.log10(np.sort(sizes)[(len(sizes) - 1) // 2])), 0)


def _number(value: float, decimals: int, metric: Metric) -> str:
    text = f"{value:,.{decimals}f}"
    shown = float(text.replace(",", ""))
    if metric.scale.high == 1:
        if shown == 1 != value:
            return ">0.999"  # only a perfect fit reads as one
        return text.replace("-0.000", "0.000") if abs(value) < 10 else f"{value:.3g}"
    if abs(value) >= 1e10 or decimals > 6 or (value and not shown):
        return f"{value:.3g}"
    return text
