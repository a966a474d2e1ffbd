"""A result as a table for people: its columns, the order of its rows, and its caption."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display.cells import Cell
from pandas_fitstats.display.digits import Digits
from pandas_fitstats.display.labels import distinct
from pandas_fitstats.display.ranking import (
    best_models,
    groups_best_first,
    models_best_first,
)
from pandas_fitstats.display.tables.styler import Content, Table
from pandas_fitstats.display.wording import Wording, in_words, listed
from pandas_fitstats.stats.averaging import badness, is_ranked
from pandas_fitstats.stats.reasons import REASONS
from pandas_fitstats.tally.plan import PredictionPlan

_MOST_VALUES = 100_000  # a page of more is too slow to build and to open
_COUNT = Digits(0)


class _Measure(NamedTuple):
    """A metric or a count. Its arrays are groups × models."""

    title: str
    values: np.ndarray
    cells: np.ndarray
    best: np.ndarray
    ci: float | None = None
    shared: bool = False  # it is the same for all models, so that one column will do


class _Column(NamedTuple):
    measure: _Measure
    model: str
    at: tuple[np.ndarray, np.ndarray | int]  # the group and model of each row


def table(
    result: pd.DataFrame,
    plan: PredictionPlan,
    digits: Mapping[int, int],
    models_down: bool,
    sort_by: int | None,
) -> Table:
    """Lay a result out. ``digits`` and ``sort_by`` name metrics by their positions."""
    if len(result) > _MOST_VALUES:
        raise ValueError(
            f"The table would hold {len(result):,} values, and the limit is {_MOST_VALUES:,}. "
            "Use fewer groups, or summary."
        )
    words = Wording(result, plan)
    has_rivals = len(words.models) > len(set(words.actuals))
    ranked_by = _ranked_by(plan, sort_by) if plan.keys.over and has_rivals else None
    measures = _counts(words) + _scores(words, digits) + _standings(words, ranked_by)
    titles = distinct(measure.title for measure in measures)
    measures = [x._replace(title=title) for x, title in zip(measures, titles, strict=True)]

    groups, models = _order(words, models_down, sort_by)
    if models_down:
        groups, models = groups.repeat(len(words.models)), models[groups].ravel()
        columns = [_Column(measure, "", (groups, models)) for measure in measures]
    else:
        across = range(len(words.models)) if plan.keys.by else models[0]
        columns = [
            _Column(measure, "" if measure.shared else words.models[model], (groups, model))
            for measure in measures
            for model in ([0] if measure.shared else across)
        ]

    frame = pd.DataFrame({(c.measure.title, c.model): c.measure.values[c.at] for c in columns})
    frame.index = _index(words, groups, models if models_down else None)
    if models_down or len(words.models) == 1:
        frame = frame.droplevel(1, axis=1)
    content = Content(
        numbers=frame.to_numpy(copy=True),
        cells=np.column_stack([c.measure.cells[c.at] for c in columns]),
        best=np.column_stack([c.measure.best[c.at] for c in columns]),
        total_from=np.where(words.keys.is_total, words.keys.depth, frame.index.nlevels)[groups],
        ci=[c.measure.ci for c in columns],
        caption=_caption(words, ranked_by),
    )
    return Table.of(frame, content)


def _counts(words: Wording) -> list[_Measure]:
    counts = [("n", words.grid("n")[:, :, 0])]
    if (dropped := words.grid("n_dropped")[:, :, 0]).any():
        counts.append(("Dropped", dropped))
    if words.plan.keys.over:
        counts += _groups_averaged(words)
    return [
        _plain(title, values, _COUNT)._replace(shared=bool((values == values[:, :1]).all()))
        for title, values in counts
    ]


def _groups_averaged(words: Wording) -> list[tuple[str, np.ndarray]]:
    """Count the values of ``over``, and those among them for which a metric is undefined."""
    undefined = words.grid("n_undefined")
    counts = [("Groups", (words.grid("n_groups") + undefined)[:, :, 0])]
    if (undefined == undefined[:, :, :1]).all():
        by_title = {"Undefined": undefined[:, :, 0]}
    else:
        by_title = {f"Undefined ({x})": undefined[:, :, i] for i, x in enumerate(words.titles)}
    return counts + [(title, own) for title, own in by_title.items() if own.any()]


def _scores(words: Wording, digits: Mapping[int, int]) -> list[_Measure]:
    groups = np.arange(len(words.values))
    return [
        _Measure(
            words.titles[i],
            words.values[:, :, i],
            words.cells(groups, i, digits.get(i)),
            best_models(words.values[:, :, i], metric, words.actuals),
            words.plan.ci,
        )
        for i, metric in enumerate(words.plan.metrics)
    ]


def _ranked_by(plan: PredictionPlan, sort_by: int | None) -> int | None:
    """Choose the metric that sorts the table, or else the first that has ranks."""
    ranked = [i for i, metric in enumerate(plan.metrics) if is_ranked(metric)]
    return sort_by if sort_by in ranked else next(iter(ranked), None)


def _standings(words: Wording, metric: int | None) -> list[_Measure]:
    if metric is None:
        return []
    return [
        _plain("Mean rank", words.grid("mean_rank")[:, :, metric], Digits(2)),
        _plain("Wins", words.grid("win_rate")[:, :, metric], Digits(1, percent=True)),
    ]


def _plain(title: str, values: np.ndarray, digits: Digits) -> _Measure:
    cells = np.empty(values.shape, object)
    cells.fill(Cell(digits))
    return _Measure(title, values, cells, np.zeros(values.shape, bool))


def _order(words: Wording, models_down: bool, sort_by: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Give the order of the groups, and that of the models in each."""
    count, width, _ = words.values.shape
    if sort_by is None:
        return np.arange(count), np.tile(np.arange(width), (count, 1))
    bad = badness(words.values[:, :, sort_by], words.plan.metrics[sort_by])
    models = models_best_first(bad, words.actuals)
    if models_down and width > 1:
        return np.arange(count), models
    return groups_best_first(np.fmin.reduce(bad, axis=1), words.keys), models


def _index(words: Wording, groups: np.ndarray, models: np.ndarray | None) -> pd.Index:
    names, rows = words.keys.names, words.keys.texts(groups)
    if models is not None:
        names = [*names, "model"]
        rows = [(*keys, words.models[model]) for keys, model in zip(rows, models, strict=True)]
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(rows, names=distinct(names))
    if not names:
        return pd.Index(["All rows"], dtype=object)
    return pd.Index([text for (text,) in rows], name=names[0], dtype=object)


def _caption(words: Wording, ranked_by: int | None) -> list[str]:
    actuals, predictions = map(listed, zip(*words.plan.columns.pairs, strict=True))
    lead = [f"Actual: {actuals}. Predicted: {predictions}.", *words.notes()]
    if ranked_by is not None:
        lead.append(f"Ranks and wins are by {words.titles[ranked_by]}.")
    columns = [name for name in ("reason", "ci_reason") if name in words.result]
    met = {reason for name in columns for reason in words.result[name].unique()}
    explained = [
        f"{in_words(reason).capitalize()}: {text[0].lower()}{text[1:].split(';')[0]}."
        for reason, text in REASONS.items()
        if reason in met
    ]
    return [" ".join(lead), *explained]
