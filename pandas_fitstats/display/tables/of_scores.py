"""The contents of the tables of ``summary`` and its kin, ``compare``, ``change`` and ``slices``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_fitstats.display.digits import Digits, Notation
from pandas_fitstats.display.labels import GroupKeys, key_texts, listed
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.tables import contents
from pandas_fitstats.display.tables.arrangement import TableOptions
from pandas_fitstats.display.tables.contents import SHARE, Badness, Contents, Measure
from pandas_fitstats.inference.standings import badness, is_ranked
from pandas_fitstats.metrics.metric import ACCURACY, Metric

_SIGNS = {
    "error_sum": "An error is predicted − actual.",
    "plan_variance": "A variance is actual − plan.",
    "relative_plan_variance": "A variance is actual − plan.",
}


def scores(
    result: Result, notes: list[str], options: TableOptions, on_shared_rows: Result | None = None
) -> Contents:
    """``on_shared_rows`` has the same scores on the rows that all models have, if theirs differ."""
    comparable = comparable_values(result, on_shared_rows)
    measures, has_bold = [], False
    for position, metric in enumerate(result.metrics):
        notation, decimals = Notation.of(metric, options.is_brief), options.decimals(metric.name)
        if decimals is None and _is_whole_sum(result, position):
            decimals = 0
        cells = result.cells(position, notation=notation, decimals=decimals)
        is_best = _best_models(comparable[:, :, position], metric, result.competitors())
        has_bold |= bool(is_best.any())
        is_shared = metric.describes == "actual" and _same_for_all(result.values[:, :, position])
        css = contents.bold_where(is_best)
        measures.append(Measure(result.titles[position], cells, css, is_shared))

    sentences = [pairs_in_words(result), *notes]
    sentences += dict.fromkeys(_SIGNS.get(metric.name, "") for metric in result.metrics)
    ranked_by = _ranked_by(result, options.sort_by)
    if ranked_by is not None:
        standings = on_shared_rows or result
        measures += [
            contents.plain("Mean rank", standings.grid("mean_rank")[:, :, ranked_by], Digits(2)),
            contents.plain("Wins", standings.grid("win_rate")[:, :, ranked_by], SHARE),
        ]
        sentences.append(f"Ranks and wins are by {result.titles[ranked_by]}.")
    if not np.array_equal(comparable, result.values, equal_nan=True):
        if on_shared_rows or "shared_value" in result:
            sentences.append("Models are ranked, sorted and marked only on what they all share.")
        else:
            sentences.append("Models that may not share their rows are not sorted or marked.")
    bold = "Bold marks the best model." if has_bold else ""
    return _contents(result, measures, comparable, sentences, bold)


def comparison(result: Result, notes: list[str], options: TableOptions) -> Contents:
    names_a_best = "verdict" in result and (result.frame["verdict"] == "best").any()
    has_one_baseline = not names_a_best and result.frame["baseline"].nunique() < 2
    by_metric = []
    for position, metric in enumerate(result.metrics):
        title, decimals = result.titles[position], options.decimals(metric.name)
        measures = [Measure(title, result.cells(position, "value", (), decimals=decimals))]
        if has_one_baseline:
            cells = result.cells(position, "baseline_value", (), decimals=decimals)
            is_shared = _same_for_all(result.grid("baseline_value")[:, :, position])
            measures.append(Measure(f"Baseline {title}", cells, is_shared=is_shared))
        differences = result.cells(
            position, "diff", notation=Notation(metric.percent), decimals=decimals
        )
        tests = [Measure("Difference", differences), *contents.tests_of(result, position)]
        if "win_rate" in result:
            tests.insert(0, contents.plain("Wins", result.grid("win_rate")[:, :, position], SHARE))
        if names_a_best:  # it is not tested against itself
            is_best = result.grid("verdict")[:, :, position] == "best"
            tests[:-1] = [test.blank_where(is_best) for test in tests[:-1]]
        by_metric.append(measures + tests)

    if has_one_baseline:
        against = f"Differences are from the baseline, {baseline_in_words(result)}."
    else:
        against = "Differences are from the best model of each group."
    sentences = [pairs_in_words(result), against, *notes, *contents.adjustment(result)]
    measures = contents.of_each_metric(result, by_metric)
    return _contents(result, measures, comparable_values(result, None), sentences, bold="")


def pairs_in_words(result: Result) -> str:
    actuals, predictions = zip(*result.labels, strict=True)
    named = {"Actual": listed(actuals), "Predicted": listed(predictions)}
    return " ".join(f"{role}: {names}." for role, names in named.items() if names)


def baseline_in_words(result: Result) -> str:
    """A Series such as ``df["y"].shift()`` has the name of the actual."""
    names = result.frame["baseline"].unique()
    is_made = bool(pd.Series(names).isin(result.frame["actual"].unique()).any())
    return f"a series made from {listed(names)}" if is_made else listed(names)


def _contents(
    result: Result, measures: list[Measure], comparable: np.ndarray, sentences: list[str], bold: str
) -> Contents:
    rankings = [
        Badness(
            badness(result.values[:, :, position], metric),
            badness(comparable[:, :, position], metric),
            result.competitors(),
        )
        for position, metric in enumerate(result.metrics)
    ]
    return replace(Contents.of(result, measures, sentences), rankings=rankings, bold=bold)


def _best_models(values: np.ndarray, metric: Metric, contests: list[list[int]]) -> np.ndarray:
    """Mark in each group the best of each set of competitors, where another is worse."""
    is_best = np.zeros(values.shape, bool)
    for competitors in contests:
        merit = values[:, competitors] * metric.better
        top, bottom = np.fmax.reduce(merit, axis=1), np.fmin.reduce(merit, axis=1)
        ties_from = (top - ACCURACY * abs(top))[:, None]
        is_best[:, competitors] = (merit >= ties_from) & (bottom[:, None] < ties_from)
    return is_best


def _is_whole_sum(result: Result, metric: int) -> bool:
    """Sums of counts, or of whole amounts of money, read best without decimals."""
    values = np.nan_to_num(result.values[:, :, metric])
    return result.metrics[metric].is_sum and bool((values == values.round()).all())


def _same_for_all(values: np.ndarray) -> bool:
    return np.allclose(values, values[:, :1], rtol=ACCURACY, atol=0, equal_nan=True)


def comparable_values(result: Result, on_shared_rows: Result | None) -> np.ndarray:
    """Give the values on which competitors can be ranked, and NaN where that would not be fair."""
    values = result.grid("shared_value") if "shared_value" in result else result.values
    if "n_dropped" not in result or ("shared_value" in result and not on_shared_rows):
        return values
    is_defined = ~np.isnan(result.values)
    rows = np.where(is_defined, result.grid("n"), np.nan)
    comparable = values.copy()
    for models in result.competitors():
        counts_differ = np.fmin.reduce(rows[:, models], 1) < np.fmax.reduce(rows[:, models], 1)
        if len(models) > 1 and (on_shared_rows or counts_differ.any()):
            has_gaps = is_defined[:, models] & (result.grid("n_dropped")[:, models] > 0)
            may_differ = has_gaps.any(axis=1, keepdims=True)
            otherwise = on_shared_rows.values[:, models] if on_shared_rows else np.nan
            comparable[:, models] = np.where(may_differ, otherwise, values[:, models])
    return comparable


def _ranked_by(result: Result, sort_by: int | None) -> int | None:
    """Choose the metric that sorts the table, or else the first that has ranks."""
    has_competitors = len(result.competitors()) < len(result.models)
    if "mean_rank" not in result or not has_competitors:
        return None
    ranked = [position for position, metric in enumerate(result.metrics) if is_ranked(metric)]
    return sort_by if sort_by in ranked else next(iter(ranked), None)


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
        measures += [Measure("Change", cells), *contents.tests_of(result, position)]
        for part in ["rate", "mix"] if has_parts else []:
            cells = result.cells(position, part, (), notation=as_difference, decimals=decimals)
            measures.append(Measure(part.capitalize(), cells))
        by_metric.append(measures)

        before, after = (result.grid(side)[:, :, position] for side in ("before", "after"))
        worsening = badness(after, metric) - badness(before, metric)
        rankings.append(Badness(worsening, worsening, result.competitors()))

    measures = contents.of_each_metric(result, by_metric)
    for side in ["before", "after"] if result.keys.names else []:
        measures.append(contents.plain(f"Share {side}", result.by_model(f"share_{side}"), SHARE))
    sentences = [pairs_in_words(result), *notes, *contents.adjustment(result)]
    if "since" in result:
        since = np.array(key_texts(result.frame["since"]), object)
        if result.frame["since"].nunique() > 1:  # results that were joined
            measures.insert(0, contents.plain("Since", since[result.places.max(axis=2)]))
        elif result.frame["since"].notna().any():
            sentences.insert(1, f"After is since {max(since)}, and before is the time until then.")
    if has_parts:
        sentences.append(
            "Rate is the part of the total's change that comes from a group's own score, "
            "and Mix the part that comes from its share."
        )
    return replace(Contents.of(result, measures, sentences), rankings=rankings)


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
    return Contents.of(result, contents.of_each_metric(result, by_metric), sentences + notes)
