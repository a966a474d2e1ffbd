"""A metric across groups and models: dots, or lines where a key is time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pandas_fitstats.display.figures import (
    COLOURS,
    GREY,
    LARGEST,
    LITERAL,
    joined,
    new_figure,
    style,
    wrapped,
)
from pandas_fitstats.display.wording import Wording, in_words, worst
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.metric import Metric

_MOST_DOTS = 30
_MOST_LINES = 6
_MARKERS = "osD^vPX<>"
_DASHES = ["-", "--", ":", "-."]


def draw(result: pd.DataFrame, request: Request, limit: int | None) -> Figure:
    words = Wording(result, request)
    times = [
        i
        for i, dtype in enumerate(words.keys.dtypes)
        if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)
    ]
    if times and words.keys.iloc[:, times[-1]].notna().any():
        return _lines(words, times[-1], limit or _MOST_LINES)
    return _dots(words, limit or _MOST_DOTS)


def _dots(words: Wording, limit: int) -> Figure:
    metrics, models = words.request.metrics, words.model_names()
    groups, notes = words.groups_to_draw(limit)
    labels = [wrapped(joined(texts), 36, 2) for texts in words.key_texts(groups)]
    row_height = max(0.12 + 0.12 * len(models), 0.36 * any("\n" in label for label in labels))
    width = 3 + 3.5 * len(metrics) + 1.5 * (len(models) > 1)
    figure = new_figure(width, 1.1 + row_height * len(groups), _title(words), notes)

    offsets = (np.arange(len(models)) - (len(models) - 1) / 2) * 0.7 / len(models)
    heights = np.arange(len(groups)) + offsets[:, None]

    for i, axes in enumerate(figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]):
        style(axes)
        axes.set_xlabel(metrics[i].title)
        axes.grid(axis="x", color="#e4e4e4")
        for pair in range(len(models)):
            value, low, high = _series(words, groups, pair, i)
            at = heights[pair]
            axes.hlines(at, low, high, color=_colour(pair), linewidth=1.2)
            axes.plot(value, at, **_dot(pair))
        for row in range(1, len(groups), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)
        _scale(axes, "x", metrics[i], words.values[groups, :, i])
        for pair, at in enumerate(heights):
            _note_reasons(axes, words, groups, pair, i, at)
    first = figure.axes[0]
    first.set_yticks(range(len(groups)), labels, **LITERAL)
    first.set_ylim(max(len(groups), 1) - 0.5, -0.5)
    for label, total in zip(first.get_yticklabels(), words.is_total[groups], strict=True):
        label.set_fontweight("bold" if total else "normal")
    if len(models) > 1:
        _legend(figure, [(_dot(pair), model) for pair, model in enumerate(models)])
    return figure


def _note_reasons(
    axes: Axes, words: Wording, groups: np.ndarray, pair: int, metric: int, at: Any
) -> None:
    """Write the reason where a dot or its interval would be."""
    reasons = words.grid("ci_reason" if words.request.ci else "reason")[groups, pair, metric]
    values = words.values[groups, pair, metric]
    to_screen = axes.xaxis.get_transform()
    middle = to_screen.inverted().transform(
        [to_screen.transform(np.array(axes.get_xlim())).mean()]
    )[0]
    for height, reason, value in zip(at, reasons, values, strict=True):
        if not pd.isna(reason):
            text = in_words(reason) if np.isnan(value) else f"no interval: {in_words(reason)}"
            on_left = not value < middle  # away from the dot
            axes.text(
                0.01 if on_left else 0.99, height, text, transform=axes.get_yaxis_transform(),
                ha="left" if on_left else "right", va="center", fontsize=7, style="italic",
                color=_colour(pair),
            )  # fmt: skip


def _lines(words: Wording, time_key: int, limit: int) -> Figure:
    metrics, models = words.request.metrics, words.model_names()
    times = words.keys.iloc[:, time_key]
    times = times.dt.to_timestamp() if isinstance(times.dtype, pd.PeriodDtype) else times
    clock = pd.DatetimeIndex(times).tz_localize(None).to_numpy()
    timed = np.flatnonzero(~np.isnat(clock))
    timed = timed[np.argsort(clock[timed], kind="stable")]

    others = [i for i in range(words.keys.shape[1]) if i != time_key]
    keys = [words.keys.iloc[timed, i] for i in others]
    by_line = pd.Series(words.badness()[timed], timed).groupby(
        [pd.Series(words.depth[timed], timed), *keys], dropna=False, observed=True
    )
    line, badness = by_line.ngroup().to_numpy(), by_line.mean().to_numpy()
    heads = timed[np.unique(line, return_index=True)[1]]
    lines, notes = worst(
        badness, words.is_total[heads] & (words.depth[heads] <= 1), limit, metrics[0]
    )
    names = [
        joined(texts[:time_key] + texts[time_key + 1 :]) for texts in words.key_texts(heads[lines])
    ]
    drawn = timed[np.isin(line, lines)]
    notes += words.notes() + _gaps(words, drawn, np.isnat(clock))
    figure = new_figure(9, 1 + 2.8 * len(metrics), _title(words), notes)

    instants = np.unique(clock[timed])

    def look(position: int, pair: int) -> dict[str, Any]:
        if len(lines) == 1:
            return {"color": _colour(pair)}
        return {"color": _colour(position), "linestyle": _DASHES[pair % len(_DASHES)]}

    for i, axes in enumerate(figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]):
        style(axes)
        axes.set_ylabel(metrics[i].title)
        axes.grid(axis="y", color="#e4e4e4")
        for position, chosen in enumerate(lines):
            groups = timed[line == chosen]
            at = instants.searchsorted(clock[groups])
            for pair in range(len(models)):
                value, low, high = series = np.full((3, len(instants)), np.nan)
                series[:, at] = _series(words, groups, pair, i)  # a time with no rows is a gap
                own = look(position, pair)
                size = 3.5 if len(groups) < 60 else 1.5  # a value between two gaps has no line
                axes.plot(instants, value, marker="o", markersize=size, linewidth=1.2, **own)
                if words.request.ci:
                    axes.fill_between(
                        instants, low, high, color=own["color"], alpha=0.15, linewidth=0
                    )
        _scale(axes, "y", metrics[i], words.values[drawn, :, i])
    last, locator = figure.axes[-1], AutoDateLocator()
    last.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    last.set_xlabel(wrapped(words.key_names()[time_key], 80), **LITERAL)

    entries = [(look(position, 0), name) for position, name in enumerate(names) if others]
    if len(models) > 1:
        grey = {"color": GREY} if len(lines) > 1 else {}
        entries += [(look(0, pair) | grey, model) for pair, model in enumerate(models)]
    if entries:
        _legend(figure, entries)
    return figure


def _gaps(words: Wording, drawn: np.ndarray, untimed: np.ndarray) -> list[str]:
    notes = []
    reasons = pd.Series(words.grid("reason")[drawn].ravel()).dropna().unique()
    if len(reasons):
        notes.append(f"Gaps are undefined values: {', '.join(map(in_words, reasons))}.")
    rows = (words.grid("n") + words.grid("n_dropped"))[untimed & ~words.is_total, 0, 0].sum()
    return notes + [f"Rows with no time are not shown: {rows:,}."] * bool(rows)


def _title(words: Wording) -> str:
    actuals = ", ".join(dict.fromkeys(str(actual) for actual, _ in words.request.pairs))
    models = words.model_names()
    subject = f"{models[0]} against {actuals}" if len(models) == 1 else f"Models of {actuals}"
    return f"{subject}, by {', '.join(words.key_names())}." if words.request.by else f"{subject}."


def _series(words: Wording, groups: np.ndarray, pair: int, metric: int) -> list[np.ndarray]:
    names = ["value", "ci_low", "ci_high"] if words.request.ci else ["value"] * 3
    return [np.clip(words.grid(name)[groups, pair, metric], -LARGEST, LARGEST) for name in names]


def _scale(axes: Axes, axis: str, metric: Metric, values: np.ndarray) -> None:
    """Keep the values readable beside very wide intervals and very negative scores."""
    values = np.clip(values[np.isfinite(values)], -LARGEST, LARGEST)
    if not len(values):
        return
    low, high = getattr(axes, f"get_{axis}lim")()
    reach = max(values.max() - values.min(), abs(values).max())
    if reach > 1e-280:
        lowest = max(values.min() - reach, metric.scale.low - reach / 25)
        highest = min(values.max() + reach, metric.scale.high + reach / 25)
        axes.set(**{f"{axis}lim": (max(low, lowest), min(high, highest))})
    if metric.scale.high == 1 and values.min() < -4:
        getattr(axes, f"set_{axis}scale")("symlog", linthresh=1)
        axes.set(**{f"{axis}lim": (3 * values.min(), 1.2)})
        own = getattr(axes, f"{axis}axis")
        own.set_major_formatter("{x:g}")
        own.set_label_text(f"{metric.title} (log scale below −1)")
    if low < 0 < high:
        (axes.axvline if axis == "x" else axes.axhline)(0, color=GREY, linewidth=0.8)


def _colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def _dot(pair: int) -> dict[str, Any]:
    marker = _MARKERS[pair % len(_MARKERS)]
    return {"color": _colour(pair), "marker": marker, "markersize": 5, "linestyle": ""}


def _legend(figure: Figure, entries: list[tuple[dict[str, Any], str]]) -> None:
    # The labels are set afterwards, since a legend would hide one that starts with "_".
    handles = [Line2D([], [], **look) for look, _ in entries]
    legend = figure.legend(
        handles, ["-"] * len(entries), loc="outside right center", frameon=False, fontsize=8
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=wrapped(label, 24), **LITERAL)
