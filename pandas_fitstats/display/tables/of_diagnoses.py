"""The contents of the tables of ``change`` and ``slices``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pandas_fitstats.display.digits import Notation
from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.labels import listed
from pandas_fitstats.display.result import Result
from pandas_fitstats.display.tables import contents
from pandas_fitstats.display.tables.contents import SHARE, Badness, Contents, Measure
from pandas_fitstats.display.tables.of_scores import baseline_in_words, pairs_in_words
from pandas_fitstats.request.display import TableOptions
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import badness


def change(result: Result, notes: list[str], options: TableOptions) -> Contents:
    has_parts = "rate" in result and bool(result.keys.names)
    by_metric, rankings = [], []
    for position, metric in enumerate(result.metrics):
        title, decimals = result.titles[position], options.decimals(metric.name)
        as_difference = Notation(metric.percent)
        measures = [
            Measure(f"{title} {side}", result.cells(position, side, (), decimals=decimals))
            for side in ("before", "after")
        ]
        cells = result.cells(position, "diff", notation=as_difference, decimals=decimals)
        measures.append(Measure("Change", cells))
        for part in ["rate", "mix"] if has_parts else []:
            cells = result.cells(position, part, (), notation=as_difference, decimals=decimals)
            measures.append(Measure(part.capitalize(), cells))
        by_metric.append(measures + contents.tests_of(result, position))

        before, after = (result.grid(side)[:, :, position] for side in ("before", "after"))
        worsening = badness(after, metric) - badness(before, metric)
        rankings.append(Badness(worsening, worsening, result.rivals()))

    counts = [
        contents.count(f"n {side}", result.by_model(f"n_{side}")) for side in ("before", "after")
    ]
    for side in ["before", "after"] if result.keys.names else []:
        counts.append(contents.plain(f"Share {side}", result.by_model(f"share_{side}"), SHARE))
    sentences = [pairs_in_words(result), *notes]
    if has_parts:
        sentences.append(
            "Rate is the part of the total's change that comes from a group's own score, "
            "and Mix the part that comes from its share."
        )
    return Contents(
        keys=result.keys,
        models=result.models,
        is_present=contents.is_present(result),
        counts=counts,
        measures=contents.of_each_metric(result, by_metric),
        rankings=rankings,
        sentences=sentences,
    )


def read_slices(frame: pd.DataFrame, metrics: Sequence[Metric] | None = None) -> Result:
    """Each model has slices of its own, so both are keys."""
    keys = GroupKeys.before(frame, "actual")
    for name, column in (("actual", "actual"), ("model", "predicted")):
        if frame[column].nunique() > 1:
            keys = keys.followed_by(name, frame[column].to_numpy(object))
    return Result(frame, keys.followed_by("slice", frame["slice"].to_numpy(object)), (), metrics)


def slices(result: Result, notes: list[str], options: TableOptions) -> Contents:
    by_metric = []
    for position, metric in enumerate(result.metrics):
        title, decimals = result.titles[position], options.decimals(metric.name)
        titles = {
            "value": title,
            "baseline_value": f"Baseline {title}",
            "rest_value": f"{title} elsewhere",
        }
        measures = [
            Measure(heading, result.cells(position, column, decimals=decimals))
            for column, heading in titles.items()
            if column in result
        ]
        for column, heading in (("share", "Share of data"), ("loss_share", "Share of loss")):
            shares = result.grid(column)[:, :, position] if column in result else np.nan
            if not np.isnan(shares).all():
                measures.append(contents.plain(heading, np.asarray(shares), SHARE))
        by_metric.append(measures + contents.tests_of(result, position))

    frame = result.frame
    sentences = ["No slice stands out."]
    if len(frame):
        sentences = [f"Actual: {listed(frame['actual'])}. Predicted: {listed(frame['predicted'])}."]
        if "baseline" in result:
            sentences.append(f"The baseline is {baseline_in_words(result)}.")
        if "verdict" not in result:
            sentences.append("These slices were not tested, and may be chance.")
    return Contents(
        keys=result.keys,
        models=[""],
        is_present=contents.is_present(result),
        counts=contents.counts_of(result),
        measures=contents.of_each_metric(result, by_metric),
        sentences=sentences + notes,
    )
