"""``kind="series"``: the actual and the predictions over time, with bands of quantiles."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from pandas.tseries.offsets import BaseOffset

from pandas_fitstats.arguments.columns import Prediction
from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.arguments.quantile_levels import MEDIAN
from pandas_fitstats.display.labels import GroupKeys, as_text
from pandas_fitstats.display.notes import CallFacts
from pandas_fitstats.display.plots import figures
from pandas_fitstats.display.plots.figures import Canvas, Grid, Look, draw_line, line_look
from pandas_fitstats.display.plots.metric_plots import OrderedKey, key_at
from pandas_fitstats.display.plots.panels import Scored, flowed, scores_in_words
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.tables.building import run_leniently
from pandas_fitstats.inputs.key_columns import resolve, time_key
from pandas_fitstats.inputs.times import read_times
from pandas_fitstats.metrics.metric import LINEAR, Counting, Metric, mean_of
from pandas_fitstats.metrics.quantiles import Quantile
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.pipeline.plan import PredictionPlan

_MOST_PANELS = 6  # by default
_WIDTH = 9  # in inches


class _Means(NamedTuple):
    """The means of each group at each time."""

    time: OrderedKey
    group: np.ndarray  # its position among the scores
    values: np.ndarray  # by model, the actual, the prediction and then each quantile
    notes: list[str]


def draw(
    canvas: Canvas,
    scored: Scored,
    on: Any,
    every: int | BaseOffset | None = None,
    limit: int | None = None,
    has_point_forecast: bool = True,
) -> None:
    """Draw a panel for each group and actual. Without ``on``, the times are looked for."""
    result, extra = scored.result, scored.plan.columns.predictions[0].extra
    levels = sorted(name.level for name in extra if isinstance(name, Quantile))
    means = _means(scored, Window(on, 1, every), levels)
    if not has_point_forecast:
        means.values[:, :, 1] = np.nan

    contests = result.competitors()
    groups, notes = scored.groups_to_draw(limit or max(_MOST_PANELS // len(contests), 1))
    notes += means.notes + _bands_in_words(levels)
    most_models = max(map(len, contests))
    count = max(len(groups), 1) * len(contests)
    grid = Grid(count, 1, _WIDTH, 1 + count * (2 + 0.15 * most_models), "x")
    title = scored.titled("Actual and predicted values")
    panels = canvas.open(grid, title, notes, "Choose one actual and one group")

    letters = canvas.width(_WIDTH - 1.5)
    names = figures.told_apart(result.keys.joined(groups), letters)
    places = [(*group, models) for group in zip(groups, names, strict=True) for models in contests]
    for axes, (group, name, models) in zip(panels, places, strict=False):
        rows = np.flatnonzero((means.group == group) & ~pd.isna(means.time.places))
        rows = rows[np.argsort(means.time.places[rows])]
        _draw_panel(axes, means.time.places[rows], means.values[rows], models)
        actual = as_text(result.actuals[models[0]])
        axes.set_ylabel(figures.wrapped(actual, 26, 2), **figures.LITERAL)
        scores = _scores(result.only([group], models), int(letters * figures.SMALL))
        canvas.head(axes, name.splitlines(), scores)
    means.time.label(panels[-1])
    of_models = [(line_look(model), name) for model, name in enumerate(result.models)]
    canvas.legend([(_look_of_actual(), "Actual"), *of_models])


def _means(scored: Scored, window: Window, levels: list[float]) -> _Means:
    plan = _plan_of_means(scored, window, levels)
    frame = run_leniently(scored.front, plan)
    shape = -1, len(plan.columns), len(plan.metrics)
    values = frame["value"].to_numpy().reshape(shape)
    if frame["n_dropped"].any():
        values = np.where(np.isnan(values), _each_alone(scored, plan).reshape(shape), values)

    points = frame.iloc[:: shape[1] * shape[2]]
    keys = CallFacts(plan).row_keys(points)
    time = key_at(keys, 0)
    if keys.values[0].isna().all():
        time = OrderedKey(0, keys.names[0], np.full(keys.count, np.nan))
    if time is None:
        described = f"on: {keys.names[0]!r}"
        if read_times(keys.values[0], described) is not None:  # it raises for ambiguous dates
            raise ValueError(f"{described} has times too far off to draw. Make those missing.")
        raise TypeError(f"{described} must hold times or numbers to draw over.")
    # The groups of the scores come first, so they keep their positions as numbers.
    numbers, _ = GroupKeys.concat(scored.result.keys, keys.without(0)).numbered()

    rows = (points["n"] + points["n_dropped"]).to_numpy()
    has_time, notes = ~pd.isna(time.places), []
    if (rows[has_time] > 1).any():
        period = getattr(window.every, "freqstr", window.every)
        of_one = f"period ({period})" if period else "time"
        notes.append(f"The rows of one {of_one} are averaged.")
    notes += time.unplaced(rows[~has_time & ~keys.is_total].sum())
    return _Means(time, numbers[scored.result.keys.count :], figures.drawable(values), notes)


def _plan_of_means(scored: Scored, window: Window, levels: list[float]) -> PredictionPlan:
    """Group by the time first, so that totals keep it. All lines average the same rows."""
    front, plan = scored.front, scored.plan
    if window.on is None:
        time = time_key(front.frame, window)
    else:
        time = resolve(front.frame, window.on, "on")
    time = time._replace(grouper=window if window.every else None)
    quantiles = [_mean_of(Quantile(level)) for level in levels]
    by = [*front.key_list(time, "on"), *plan.keys.by]
    return replace(
        plan,
        columns=replace(plan.columns, baseline=None, missing="common"),
        keys=replace(plan.keys, by=by, over=[], cluster=[], serial=None),
        counting=Counting(),
        ci=None,
        metrics=[METRICS["actual_mean"], METRICS["predicted_mean"], *quantiles],
    )


def _each_alone(scored: Scored, plan: PredictionPlan) -> np.ndarray:
    """Average each column's own rows, for a past with no forecast and a future with no actual."""
    columns = replace(plan.columns, missing="pairwise")
    of_actuals = replace(columns, predictions=[Prediction(one, {}) for one in columns.actuals])
    of_models = replace(columns, actuals=[one.column for one in columns.predictions])
    run = partial(run_leniently, scored.front)
    actuals = run(replace(plan, columns=of_actuals, metrics=plan.metrics[:1]))["value"]
    models = run(replace(plan, columns=of_models, metrics=plan.metrics[1:]))["value"]
    return np.column_stack([actuals, models.to_numpy().reshape(len(actuals), -1)])


def _mean_of(quantile: Quantile) -> Metric:
    name = repr(quantile)
    term = Term(name, lambda rows: rows.columns[quantile], columns=(quantile,), signed=True)
    return mean_of(term, name, name, scale=LINEAR)


def _draw_panel(axes: Axes, times: np.ndarray, values: np.ndarray, models: list[int]) -> None:
    draw_line(axes, times, values[:, models[0], 0], _look_of_actual())
    for model in models:
        look, (_, predicted, *quantiles) = line_look(model), values[:, model].T
        draw_line(axes, times, predicted, look)
        bands = len(quantiles) // 2
        for band in range(bands):
            low, high = quantiles[band], quantiles[-1 - band]
            figures.draw_band(axes, times, low, high, look, opacity=0.35 / (bands + 1))
        if len(quantiles) % 2:  # the middle one has no partner
            draw_line(axes, times, quantiles[bands], look | {"linestyle": ":", "marker": ""})
    figures.add_grid(axes, "y")


def _look_of_actual() -> Look:
    return line_look(0) | {"color": rcParams["text.color"], "marker": ".", "zorder": 3}


def _bands_in_words(levels: list[float]) -> list[str]:
    bands = len(levels) // 2
    spans = [f"{levels[band]:g} to {levels[-1 - band]:g}" for band in range(bands)]
    notes = [f"Bands span the quantiles {', '.join(spans)}."] if spans else []
    if len(levels) % 2 and levels[bands] != MEDIAN:
        notes.append(f"A dotted line is the quantile {levels[bands]:g}.")
    return notes


def _scores(of_panel: Result, letters: int) -> list[str]:
    """Give each model its own lines."""
    lines = []
    names = figures.told_apart(of_panel.models, 40, lines=1)
    for model, name in enumerate(names):
        label = [f"{name}:"] if len(names) > 1 else []
        count = f"n = {of_panel.by_model('n')[0, model]:,.0f}"
        lines += flowed([*label, *scores_in_words(of_panel, model), count], letters)
    return lines
