"""The sections of a report: a few words, a table and pictures."""

from __future__ import annotations

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from pandas_fitstats.display.labels import listed
from pandas_fitstats.display.options import TableOptions
from pandas_fitstats.display.plots import metric_plots
from pandas_fitstats.display.plots.figures import Canvas, lighten
from pandas_fitstats.display.plots.metric_plots import key_at
from pandas_fitstats.display.plots.panels import Panel, Panels, Scored
from pandas_fitstats.display.plots.row_plots import (
    Calibration,
    Coverage,
    Residual,
    Scatter,
    shares_below,
)
from pandas_fitstats.display.report.phrases import counted, named, names
from pandas_fitstats.display.report.sentences import clearly_worse, count_shown, worst_first
from pandas_fitstats.display.report.study import Study
from pandas_fitstats.display.tables import contents, of_scores
from pandas_fitstats.display.tables.building import finished
from pandas_fitstats.display.tables.contents import Contents, Measure

_MOST_MODELS = 25
_MOST_GROUPS_DRAWN = 10
_BRIEF = TableOptions(is_brief=True)

_SIDE = 3.0  # of a small picture, in inches
_LETTERS = 36  # that fit along it
# The reader's browser draws the text, so it has the letters of every script.
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
}


class Section(NamedTuple):
    heading: str
    sentences: list[str]
    table: str = ""  # as HTML
    small_pictures: tuple[Picture, ...] = ()  # side by side
    picture: Picture | None = None


def sections(study: Study) -> list[Section]:
    parts = (_leaderboard, _rows, _groups, _over_time, _slices)
    return [section for part in parts if (section := part(study))]


def _html(table: Contents, *more: Measure, models_down: bool = False) -> str:
    """The page says once how the scores were made, so a caption only explains reasons."""
    table = replace(table, measures=[*table.measures, *more], sentences=[], bold="")
    html = finished(table, TableOptions(models_down=models_down)).to_html()
    # An interval goes below its value, so that the table fits on paper.
    return re.sub(r" (\[[^\]<]*\])</td>", r' <span class="interval">\1</span></td>', html)


def _verdicts(verdicts: np.ndarray) -> Measure:
    return contents.plain("Verdict", np.asarray(verdicts, object))


def _leaderboard(study: Study) -> Section:
    result, shown = study.overall.result, study.ranked_models[:_MOST_MODELS]
    shared = study.on_shared_rows and study.on_shared_rows.only(models=shown)
    table = of_scores.scores(
        result.only(models=shown), [], _BRIEF._replace(sort_by=study.lead), shared
    )
    sentences, more = [], []
    if len(shown) > 1:
        sentences.append(f"The order is by {result.titles[study.lead]}.")
        _, *on_ranks_and_signs = table.sentences  # the first names the columns, as the page has
        sentences += on_ranks_and_signs
    if table.bold:
        sentences.append("Bold marks the best value.")
    if len(shown) < len(result.models):
        sentences.append(f"The best {len(shown)} of {len(result.models):,} are shown.")
    if study.contest:
        more.append(_verdicts(study.contest.grid("verdict")[:, shown, 0]))
        sentences.append("A verdict is from a test against the best model.")
        if not (study.contest_has_all_rows or shared):
            sentences.append("The order and the verdicts also count the rows with no baseline.")
    return Section("Leaderboard", sentences, _html(table, *more, models_down=True))


def _rows(study: Study) -> Section | None:
    drawn = of_rows(study)
    heading = f"The predictions of {study.best_name}"
    return Section(heading, [], small_pictures=tuple(drawn)) if drawn else None


def _groups(study: Study) -> Section | None:
    if study.groups is None or not study.groups.result.keys.count:
        return None
    result = study.groups.result
    order = worst_first(result, study.lead)
    order = order[: count_shown(len(order))]
    shown, title = result.only(order), result.titles[study.lead]
    sentences = [f"These are the scores of {named(result.models[0])}, worst first by {title}."]
    if not np.isnan(result.numbers(study.lead)[1, :, 0]).all():
        sentences.append(
            "The order goes by the better end of the interval, so that a small group does not "
            "come first by chance."
        )
    if hidden := result.keys.count - len(order):
        sentences.append(f"The {len(order)} worst are shown, and {hidden:,} more are not.")
    if keyless := study.overall.result.rows_read().sum() - result.rows_read().sum():
        sentences.append(f"Rows with a missing key are in no group: {keyless:,}.")

    more = []
    if study.groups_at_once:
        is_worse = clearly_worse(study)[order]
        if is_worse.any():
            more.append(_verdicts(np.where(is_worse, "worse", "")[:, None]))
            sentences.append("A group is marked where it is clearly worse than all rows together.")
    table = _html(of_scores.scores(shown.only(models=[0]), [], _BRIEF), *more)

    picture = None
    if len(order) > 1 and not np.isnan(shown.values[:, :, study.lead]).all():
        drawn = replace(
            study.groups, result=result.only(order[:_MOST_GROUPS_DRAWN], metrics=[study.lead])
        )
        which = "the worst groups" if len(order) > _MOST_GROUPS_DRAWN else "the groups"
        picture = of_metrics(drawn, f"{title} in {which}", _leaders(study), over_time=False)
    return Section(f"Groups by {listed(result.keys.names)}", sentences, table, picture=picture)


def _leaders(study: Study) -> list[str]:
    count = len(study.overall.result.models)
    if count == len(study.leaders):
        return []
    return [f"These are the best {len(study.leaders)} of {count:,} models."]


def _over_time(study: Study) -> Section | None:
    scored, periods = study.over_time, study.periods
    if scored is None or periods is None or np.isnan(scored.result.values).all():
        return None
    result = scored.result
    placed = result.only(np.flatnonzero(result.keys.values[0].notna()), models=[0])
    values, sentences = placed.values[:, 0, 0], []
    if np.unique(values[~np.isnan(values)]).size > 1:
        ends = placed.only(np.array([np.nanargmin(values), np.nanargmax(values)]))
        lowest, highest = (
            f"{periods.place} {label} ({cell.text()})"
            for label, cell in zip(ends.keys.joined(np.arange(2)), ends.cells(0)[:, 0], strict=True)
        )
        sentences.append(
            f"By {periods.name}, the {result.titles[0]} of {named(study.best_name)} is lowest "
            f"{lowest} and highest {highest}."
        )
    notes = ["Each point scores one period alone, and is not tested.", *_leaders(study)]
    title = f"{names(result.titles)}, by {periods.name}"
    picture = of_metrics(scored, title, notes, over_time=True)
    return Section("Over time", sentences, picture=picture)


def _slices(study: Study) -> Section | None:
    if not study.features:
        return None
    result, model = study.slices, study.best_name
    heading = f"Where {model} does worst"
    if result is None:
        return Section(heading, ["Its scores are undefined, so no slice was searched."])
    in_pairs = ", alone and in pairs" if len(study.features) > 1 else ""
    sentences = [f"The search covered {listed(study.features)}{in_pairs}."]
    is_clear = result.grid("verdict")[:, 0, 0] == "worse"
    if unclear := int(np.sum(~is_clear)):
        sentences.append(f"It leaves out {counted(unclear, 'slice')} that may be chance.")
    result = result.only(np.flatnonzero(is_clear))
    if not result.keys.count:
        return Section(heading, [*sentences, "No slice stands out."])
    return Section(heading, sentences, _html(of_scores.slices(result, [], _BRIEF)))


class Picture(NamedTuple):
    title: str
    notes: list[str]
    address: str  # which holds the image itself


def of_rows(study: Study) -> list[Picture]:
    """Draw the best model's rows. Outcomes of yes or no make only a calibration plot."""
    scored, best = study.overall, study.best
    if not study.rows:
        return []
    kinds: list[Panels] = []
    if study.has_point_forecast:
        is_binary = np.isin(scored.rows.of(0, best).actual, [0, 1]).all()
        if not is_binary:
            kinds += [Scatter(scored), Residual(scored)]
        if is_binary or study.rows >= 50:  # with fewer, the bins would be the rows again
            kinds.append(Calibration(scored, bins=10))
    if study.quantiles is not None:
        plan = study.calls.summary("Coverage plot", shares_below(study.quantiles))
        kinds.append(Coverage.of(study.front, plan))

    drawn: list[Picture] = []
    for kind in kinds:
        picture = _of_panel(kind, best)
        said = {note for earlier in drawn for note in earlier.notes}
        drawn.append(picture._replace(notes=[note for note in picture.notes if note not in said]))
    return drawn


def _of_panel(kind: Panels, pair: int) -> Picture:
    scores = kind.scored.result
    with _plain_style():
        figure = Figure((_SIDE, _SIDE), layout="constrained")
        axes = figure.subplots()
        lighten(axes)
        kind.draw_without_heading(Panel(axes, 0, pair, scores), _LETTERS)
        return Picture(kind.title, kind.notes(scores.only(models=[pair])), _address(figure))


def of_metrics(scored: Scored, title: str, notes: list[str], over_time: bool) -> Picture:
    """Draw all the groups of some scores, in their order."""
    scored = replace(scored, notes=[])
    key = key_at(scored.result.keys, 0) if over_time else None
    with _plain_style():
        canvas = Canvas("", None)
        if key:
            metric_plots.draw_lines(canvas, scored, key, None)
        else:
            metric_plots.draw_dots(canvas, scored, None)
        canvas.figure.set_size_inches(9, max(0.7 * canvas.figure.get_figheight(), 1.8))
        return Picture(title, notes, _address(canvas.figure))


@contextmanager
def _plain_style() -> Iterator[None]:
    """A page is handed on, so it does not follow the style of its author's notebook."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _address(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
