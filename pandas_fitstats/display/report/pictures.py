"""The figures of a report, each an image that needs no other file."""

from __future__ import annotations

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

from pandas_fitstats.display.plots import metric_dots, metric_lines
from pandas_fitstats.display.plots.calibration import Calibration
from pandas_fitstats.display.plots.coverage import Coverage, shares_below
from pandas_fitstats.display.plots.figures import Canvas, lighten
from pandas_fitstats.display.plots.ordered import key_at
from pandas_fitstats.display.plots.panels import Panel, Panels
from pandas_fitstats.display.plots.row_plots import Residual, Scatter
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.report.study import Study

_SIDE = 3.0  # of a small picture, in inches
_LETTERS = 36  # that fit along it
# The reader's browser draws the text, so it has the letters of every script.
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
}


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
            metric_lines.draw(canvas, scored, key, None)
        else:
            metric_dots.draw(canvas, scored, None)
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
