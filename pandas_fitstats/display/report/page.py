"""The page that ``report`` gives: its sections, each with a few words, tables and pictures."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, TextIO, overload

import jinja2
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from pandas_fitstats.display.labels import as_text, listed
from pandas_fitstats.display.plots import metric_plots, series
from pandas_fitstats.display.plots.figures import BareCanvas, lighten, plain_style
from pandas_fitstats.display.plots.panels import Panel, Panels, Scored
from pandas_fitstats.display.plots.row_plots import (
    Calibration,
    Coverage,
    Residual,
    Scatter,
    shares_below,
)
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report import left_out
from pandas_fitstats.display.report.sentences import (
    Break,
    as_html,
    as_plain_text,
    breaks_of,
    counted,
    findings,
    named,
    names,
)
from pandas_fitstats.display.report.study import FEWEST_ROWS, Study
from pandas_fitstats.display.tables import building, contents, of_scores
from pandas_fitstats.display.tables.arrangement import TableOptions, arranged
from pandas_fitstats.display.tables.contents import Contents, Measure
from pandas_fitstats.inference.standings import badness

_MOST_MODELS = 25
_MOST_GROUPS_DRAWN = 10
_MOST_TIMES_DRAWN = 400
_BRIEF = TableOptions(is_brief=True)

_WIDTH = 4.8  # in inches: two pictures fit a page, and one stays legible on a phone
_SIDE = 3.0  # of a picture of rows
_LETTERS = 36  # that fit along it


class Report:
    """One page on a set of models. It shows itself in a notebook, and prints as its sentences."""

    def __init__(self, study: Study, title: str | None) -> None:
        """Keep only text and images, so that later changes of the frame cannot reach the page."""
        result = study.overall.result
        breaks = breaks_of(study)
        parts = _sections(study, breaks)
        dropped, undefined = left_out.dropped_rows(study), left_out.undefined_scores(study)
        actual = as_text(result.actuals[0])
        models = names([named(result.models[model]) for model in study.ranked_models])
        self._title = f"Predictions of {actual}" if title is None else as_text(title)
        self._findings = findings(study, breaks, sum(dropped.values()), undefined)
        self._content: dict[str, Any] = {
            "title": self._title,
            "notes": [
                f"{models} against {named(actual)}, on {counted(study.rows, 'row')}.",
                *study.overall.notes,
            ],
            "findings": self._findings,
            "sections": parts,
            "dropped": dropped,
            "undefined": undefined,
            "calls": list(study.calls.written),
        }

    @overload
    def to_html(self, path: None = None) -> str: ...

    @overload
    def to_html(self, path: str | os.PathLike[str] | TextIO) -> None: ...

    def to_html(self, path: str | os.PathLike[str] | TextIO | None = None) -> str | None:
        """Write one file that needs nothing else, or without a path give its text."""
        page = _template().render(self._content, is_file=True)
        if path is None:
            return page
        if isinstance(path, str | os.PathLike):
            Path(path).expanduser().write_text(page, "utf-8")
        else:  # the page declares UTF-8, and ASCII reads the same in whatever the file has
            path.write(page.encode("ascii", "xmlcharrefreplace").decode())
        return None

    def _repr_html_(self) -> str:
        return _template().render(self._content, is_file=False)

    def __repr__(self) -> str:
        lines = (f"{topic}: {as_plain_text(text)}" for topic, text in self._findings.items())
        return "\n".join([self._title, *lines])


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["with_names"] = as_html
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


class Picture(NamedTuple):
    title: str
    notes: list[str]
    address: str  # which holds the image itself
    is_square: bool = False


class Section(NamedTuple):
    heading: str
    sentences: list[str]
    tables: tuple[str, ...] = ()  # as HTML
    pictures: tuple[Picture, ...] = ()


def _sections(study: Study, breaks: dict[str, Break]) -> list[Section]:
    """The time comes first where a break does."""
    parts = [_leaderboard(study), _rows(study), _groups(study), _slices(study)]
    has_a_break = any(one.is_clear for one in breaks.values())
    parts.insert(0 if has_a_break else 1, _over_time(study, breaks))
    return [section for section in parts if section]


def _html(table: Contents, *more: Measure, models_down: bool = False) -> str:
    """The page says once how the scores were made, so a caption only explains reasons."""
    counts = [count for count in table.counts if count.title != "Units"]  # a phone has no room
    table = replace(table, counts=counts, measures=[*table.measures, *more], sentences=[], bold="")
    html = arranged(table, TableOptions(models_down=models_down)).to_html()
    # An interval goes below its value, so that the table fits on paper.
    return re.sub(r" (\[[^\]<]*\])(?=(</b>)?</td>)", r' <span class="interval">\1</span>', html)


def _leaderboard(study: Study) -> Section:
    result, models = study.board.result, study.overall.result.models
    shown, shared = study.ranked_models[:_MOST_MODELS], study.on_shared_rows
    sentences = []
    if study.board is not study.overall:
        shared = building.on_shared_rows(study.front, study.board.plan, result)
        values = of_scores.comparable_values(result, shared)[0, :, study.lead]
        losses = badness(values, study.metric)
        behind = [at for at, model in enumerate(shown) if losses[model] > losses[-1]]
        shown.insert(min(behind, default=len(shown)), len(models))
    shared = shared and shared.only(models=shown)
    options = _BRIEF._replace(sort_by=study.lead)
    table = of_scores.scores(result.only(models=shown), [], options, shared)
    if len(shown) > 1:
        sentences.append(f"The order is by {result.titles[study.lead]}.")
        _, *on_ranks_and_signs = table.sentences  # the first names the columns, as the page has
        sentences += on_ranks_and_signs
    if table.bold:
        sentences.append("Bold marks the best value.")
    if len(models) > _MOST_MODELS:
        sentences.append(f"The best {_MOST_MODELS} of {len(models):,} are shown.")
    if study.contest and not (study.contest_has_all_rows or shared):
        sentences.append("The test of the models also counts the rows with no baseline.")

    more = []
    all_tests = {"Among models": study.contest, "Against baseline": study.against_baseline}
    for title, tests in all_tests.items():
        if tests:
            verdicts = dict(zip(tests.models, tests.grid("verdict")[0, :, 0], strict=True))
            in_order = [verdicts.get(result.models[model], "") for model in shown]
            more.append(contents.plain(title, np.array([in_order], object)))
    return Section("Leaderboard", sentences, (_html(table, *more, models_down=True),))


def _groups(study: Study) -> Section | None:
    if study.groups is None or not study.groups.result.keys.count:
        return None
    result, order = study.groups.result, study.groups_shown
    shown, title = result.only(order), result.titles[study.loss]
    sentences = [f"These are the scores of {named(study.best_name)}, worst first by {title}."]
    if hidden := result.keys.count - len(order):
        sentences.append(
            f"The table has the worst group, any marked ones, and the next worst of those with "
            f"{FEWEST_ROWS} rows or more. {hidden:,} more are not shown."
        )
    if keyless := study.overall.result.rows_read().sum() - result.rows_read().sum():
        sentences.append(f"Rows with a missing key are in no group: {keyless:,}.")

    more = []
    if study.worse_groups is not None and study.worse_groups.any():
        marks = np.where(study.worse_groups[order], "worse", "").astype(object)
        more.append(contents.plain("Verdict", marks[:, None]))
        sentences.append("A group is marked where it is clearly worse than the other rows.")
    table = _html(of_scores.scores(shown.only(models=[0]), [], _BRIEF), *more)

    pictures = []
    if len(order) > 1 and not np.isnan(shown.values[:, :, study.loss]).all():
        worst = result.only(order[:_MOST_GROUPS_DRAWN], metrics=[study.loss])
        drawn = replace(study.groups, result=worst)
        which = "the first groups" if len(order) > _MOST_GROUPS_DRAWN else "the groups"
        picture = _picture(f"{title} in {which}", metric_plots.draw_dots, drawn, None)
        pictures.append(picture._replace(notes=_leaders(study)))
    return Section(f"Groups by {listed(result.keys.names)}", sentences, (table,), tuple(pictures))


def _leaders(study: Study) -> list[str]:
    count = len(study.overall.result.models)
    if count == len(study.leaders):
        return []
    return [f"These are the best {len(study.leaders)} of {count:,} models."]


def _over_time(study: Study, breaks: dict[str, Break]) -> Section | None:
    scored, periods = study.over_time, study.periods
    if scored is None or periods is None or not study.rows:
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
    if dates := list(dict.fromkeys(one.since for one in breaks.values())):
        sentences.append(f"Below are the scores before and since {names(dates)}.")
    tables = tuple(_table_of_break(topic, one.shown) for topic, one in breaks.items())

    pictures = []
    if key := metric_plots.key_at(result.keys, 0):
        title = f"{names(result.titles)}, by {periods.name}"
        notes = ["Each point scores one period alone, and is not tested.", *_leaders(study)]
        picture = _picture(title, metric_plots.draw_lines, scored, key, None)
        pictures = [picture._replace(notes=notes), _picture_of_series(study)]
    return Section("Over time", sentences, tables, tuple(pictures))


def _table_of_break(topic: str, shown: Result) -> str:
    title = "Rows predicted" if topic == "Missing" else shown.titles[0]
    measures = [
        Measure(f"{title} before", shown.cells(0, "before", ())),
        Measure(f"{title} since", shown.cells(0, "after", ())),
        contents.plain("Verdict", shown.grid("verdict")[..., 0]),
    ]
    table = replace(Contents.of(shown, measures, sentences=[]), counts=[])
    return _html(table, models_down=True)


def _slices(study: Study) -> Section | None:
    if not study.features:
        return None
    result, model = study.slices, study.best_name
    heading = f"Where {model} does worst"
    if result is None:
        return Section(heading, ["Its scores are undefined, so no slice was searched."])
    in_pairs = ", alone and in pairs" if len(study.features) > 1 else ""
    sentences = [f"The search covered {listed(study.features)}{in_pairs}."]
    if not result.keys.count:
        return Section(heading, [*sentences, "No slice stands out."])
    return Section(heading, sentences, (_html(of_scores.slices(result, [], _BRIEF)),))


def _picture_of_series(study: Study) -> Picture:
    assert study.times is not None, "The report has times."
    periods, overall = study.times.periods(_MOST_TIMES_DRAWN), study.overall
    models = study.leaders if study.quantiles is None else [study.best]  # bands hide each other
    plan = replace(overall.plan, columns=overall.plan.columns.only(models))
    drawn = Scored(study.front, plan, overall.result.only(models=models), notes=[])
    title = f"Actual and predicted values, by {periods.name}"
    return _picture(title, series.draw, drawn, periods.key, None, None, study.has_point_forecast)


def _picture(title: str, draw: Callable[..., None], *arguments: object) -> Picture:
    with plain_style():
        canvas = BareCanvas(_WIDTH)
        draw(canvas, *arguments)
        return Picture(title, canvas.notes, _address(canvas.figure))


def _rows(study: Study) -> Section | None:
    """Draw the best model's rows. Outcomes of yes or no make only a calibration plot."""
    scored, best = study.overall, study.best
    if not study.rows:
        return None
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
        picture = _picture_of_panel(kind, best)
        said = {note for earlier in drawn for note in earlier.notes}
        drawn.append(picture._replace(notes=[note for note in picture.notes if note not in said]))
    return Section(f"The predictions of {study.best_name}", [], (), tuple(drawn))


def _picture_of_panel(kind: Panels, pair: int) -> Picture:
    scores = kind.scored.result
    with plain_style():
        figure = Figure((_SIDE, _SIDE), layout="constrained")
        axes = figure.subplots()
        lighten(axes)
        kind.draw_without_heading(Panel(axes, 0, pair, scores), _LETTERS)
        notes = kind.notes(scores.only(models=[pair]))
        return Picture(kind.title, notes, _address(figure), is_square=True)


def _address(figure: Figure) -> str:
    # Laid out here, the figure is spared the trial drawing that savefig would make first.
    FigureCanvasSVG(figure)
    figure.set_dpi(72)  # as in SVG, so that each text is measured once
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
