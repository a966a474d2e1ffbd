"""What a table holds, before it is arranged in rows and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display.digits import Cell, Digits
from pandas_fitstats.display.labels import GroupKeys
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.tables import markup

COUNT = Digits(0)
SHARE = Digits(1, percent=True)
P_VALUE = Digits(3, never_zero=True)
BLANK = Cell(np.nan)
_COUNTS = {
    "n": "n",
    "n_before": "n before",
    "n_after": "n after",
    "n_dropped": "Dropped",
    "n_dropped_before": "Dropped before",
    "n_dropped_after": "Dropped after",
}


class Measure(NamedTuple):
    """A metric, a count or a verdict. Its arrays are groups × models."""

    title: str
    cells: np.ndarray
    css: np.ndarray | str = ""
    is_shared: bool = False  # it is the same for all models, so that one column will do

    def blank_where(self, is_blank: np.ndarray) -> Measure:
        blanks = np.empty(self.cells.shape, object)
        blanks.fill(BLANK)
        return self._replace(cells=np.where(is_blank, blanks, self.cells), is_shared=False)

    def is_blank(self, model: int) -> bool:
        return len(self.cells) > 0 and all(cell is BLANK for cell in self.cells[:, model])


class Badness(NamedTuple):
    """How bad each score is, by group and model."""

    among_groups: np.ndarray
    among_models: np.ndarray  # on what the competitors share
    contests: list[list[int]]


@dataclass(frozen=True, kw_only=True)
class Contents:
    keys: GroupKeys
    models: list[str]
    model_name: str = "model"  # the heading of the models, where they are rows
    is_present: np.ndarray  # groups × models
    counts: list[Measure] = field(default_factory=list)
    counts_in_words: str = ""  # for a table that has no room for the counts
    measures: list[Measure]
    rankings: Sequence[Badness] = ()  # by metric
    sentences: list[str]
    bold: str = ""  # the sentence on what bold marks

    @classmethod
    def of(cls, result: Result, measures: list[Measure], sentences: list[str]) -> Contents:
        return cls(
            keys=result.keys,
            models=result.models,
            is_present=result.places.max(axis=2) >= 0,
            counts=_counts(result) + _groups_averaged(result),
            counts_in_words=counts_in_words(result),
            measures=measures,
            sentences=sentences,
        )


def plain(title: str, values: np.ndarray, digits: Digits = COUNT) -> Measure:
    """Make a measure that has no interval and no reason."""
    return Measure(title, np.frompyfunc(lambda value: Cell(value, digits), 1, 1)(values))


def count(title: str, values: np.ndarray) -> Measure:
    is_shared = np.array_equal(values, np.broadcast_to(values[:, :1], values.shape))
    return plain(title, values)._replace(is_shared=is_shared)


def _counts(result: Result) -> list[Measure]:
    """Count the rows and units that were used, and the rows that were dropped if there are any."""
    counts = []
    for column, title in _COUNTS.items():
        if column in result and ("dropped" not in column or np.nansum(result.by_model(column))):
            counts.append(count(title, result.by_model(column)))
    if "n_units" in result and "n_groups" not in result:  # or else the groups are the units
        counts.append(count("Units", result.by_model("n_units")))
    return counts


def _groups_averaged(result: Result) -> list[Measure]:
    """Count the values of ``over``, and those among them for which a metric is undefined."""
    if "n_groups" not in result:
        return []
    undefined = result.grid("n_undefined")
    groups = np.fmax.reduce(result.grid("n_groups") + undefined, axis=2)
    if (undefined == undefined[:, :, :1]).all():
        by_title = {"Undefined": undefined[:, :, 0]}
    else:
        by_title = {
            f"Undefined ({title})": undefined[:, :, position]
            for position, title in enumerate(result.titles)
        }
    some = [count(title, counts) for title, counts in by_title.items() if np.nansum(counts)]
    return [count("Groups", groups), *some]


def counts_in_words(result: Result) -> str:
    if "n" not in result:
        return ""
    is_group = ~result.keys.is_total
    rows = result.by_model("n")[is_group]
    if np.isnan(rows).all():
        return ""
    fewest, most = np.nanmin(rows), np.nanmax(rows)
    span = f"{most:,.0f}" if fewest == most else f"{fewest:,.0f} to {most:,.0f}"
    each = "Apart from totals, each" if result.keys.is_total.any() else "Each"
    sentence = f"{each} value is from {span} {'row' if most == 1 else 'rows'}"
    if "n_dropped" in result:
        dropped = np.nansum(result.by_model("n_dropped")[is_group], axis=0)
        if dropped.any():
            up_to = "" if dropped.min() == dropped.max() else "up to "
            sentence += f"; rows dropped: {up_to}{dropped.max():,.0f}"
    return f"{sentence}."


def tests_of(result: Result, metric: int) -> list[Measure]:
    """Give the p-value that decides, and any verdict."""
    measures = []
    if "p_adjusted" in result:
        measures.append(plain("Adjusted p", result.grid("p_adjusted")[:, :, metric], P_VALUE))
    elif "p_value" in result:
        measures.append(plain("p", result.grid("p_value")[:, :, metric], P_VALUE))
    if "verdict" in result:
        verdicts = result.grid("verdict")[:, :, metric]
        is_clear = pd.notna(verdicts) & (verdicts != "inconclusive")
        measures.append(plain("Verdict", verdicts)._replace(css=bold_where(is_clear)))
    return measures


def adjustment(result: Result) -> list[str]:
    """Say why an interval can exclude 0 beside the verdict "inconclusive"."""
    if not all(column in result for column in ("ci_low", "p_value", "p_adjusted", "verdict")):
        return []
    excludes_zero = (result.grid("ci_low") > 0) | (result.grid("ci_high") < 0)
    is_adjusted = result.grid("p_adjusted") > result.grid("p_value")
    if not (excludes_zero & is_adjusted & (result.grid("verdict") == "inconclusive")).any():
        return []
    return ["An inconclusive interval can exclude 0, since only p is adjusted for several tests."]


def bold_where(is_marked: np.ndarray) -> np.ndarray:
    return np.where(is_marked, markup.css([markup.BOLD]), "")


def of_each_metric(result: Result, measures: list[list[Measure]]) -> list[Measure]:
    """Name the metric in the titles, where results of several metrics were joined."""
    if len(measures) == 1:
        return measures[0]
    return [
        measure if title in measure.title else measure._replace(title=f"{measure.title} ({title})")
        for title, of_metric in zip(result.titles, measures, strict=True)
        for measure in of_metric
    ]


def with_blank(values: np.ndarray, blank: object) -> np.ndarray:
    """Add a last row of blanks, which the position -1 takes."""
    padded = np.empty((len(values) + 1, *values.shape[1:]), values.dtype)
    padded.fill(blank)
    padded[:-1] = values
    return padded
