"""A panel for each group and model, under its name and scores."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.plots.figures import LITERAL, SMALL, Canvas, Grid, wrapped
from pandas_fitstats.display.plots.panel_rows import Rows
from pandas_fitstats.display.plots.points import MOST_POINTS
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.wide import quiet

_MOST_PANELS = 16  # by default
_MOST_MODELS = 50  # each takes a panel, and those a tenth of a second
_BOLD = 0.88  # the share of the letters that fit on a line in bold
_ONE_PANEL = "Choose one model and one group"


class Panel(NamedTuple):
    axes: Axes
    group: int
    pair: int
    scores: Result  # of this group alone

    def number(self, column: str, metric: int = 0) -> float:
        return float(self.scores.grid(column)[0, self.pair, metric])


class Panels(ABC):
    """A kind of plot that has a panel for each group and model."""

    title: ClassVar[str]

    def __init__(self, scored: Scored) -> None:
        self.scored = scored

    def rows(self, panel: Panel) -> Rows:
        return self.scored.rows.of(panel.group, panel.pair)

    @abstractmethod
    def draw_panel(self, panel: Panel) -> None:
        """Draw a panel that has usable rows."""

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return predicted, actual

    def notes(self, drawn: Result) -> list[str]:
        if drawn.grid("n").max(initial=0) <= MOST_POINTS:
            return []
        return [
            f"Darker means more {'weight' if 'weight_sum' in drawn else 'rows'}, on a log scale."
        ]

    def printed(self, panel: Panel) -> list[str]:
        """Give what stands above a drawn panel."""
        items = []
        for metric, title in enumerate(panel.scores.titles):
            cell = panel.scores.cells(metric)[0, panel.pair]
            items.append(f"{title}{':' if np.isnan(cell.value) else ' ='} {cell.text()}")
        return items

    @quiet
    def draw(self, canvas: Canvas, limit: int | None) -> None:
        result, models = self.scored.result, len(self.scored.result.models)
        if models > _MOST_MODELS:
            raise ValueError(
                f"This kind of plot has a panel for each of the {models:,} models, and the limit "
                f"is {_MOST_MODELS}. Choose fewer, or use kind='metric'."
            )
        groups, notes = self.scored.groups_to_draw(limit or max(_MOST_PANELS // models, 1))
        notes += self.notes(result.only(groups))
        grid, side = _grid(len(groups), models)
        if not len(groups):
            (axes,) = canvas.open(grid._replace(panels=1), self.title, notes, _ONE_PANEL)
            axes.set_axis_off()
            canvas.head(axes, [], [])
            return

        all_axes = iter(canvas.open(grid, self.scored.titled(self.title), notes, _ONE_PANEL))
        for group, group_name in zip(groups, result.keys.joined(groups), strict=True):
            scores = result.only([group])
            for pair, model in enumerate(result.models):
                name = " · ".join(filter(None, [group_name, model if models > 1 else ""]))
                self._fill(canvas, Panel(next(all_axes), group, pair, scores), name, side)

    def _fill(self, canvas: Canvas, panel: Panel, name: str, inches: float) -> None:
        axes, count, letters = panel.axes, panel.number("n"), canvas.width(inches)
        self.draw_without_heading(panel, letters)
        scores = _flowed([*self.printed(panel), f"n = {count:,.0f}"], int(letters * SMALL))
        canvas.head(axes, wrapped(name, int(letters * _BOLD)).splitlines(), scores)

    @quiet
    def draw_without_heading(self, panel: Panel, letters: int) -> None:
        """``letters`` is how many fit along a side."""
        axes = panel.axes
        if panel.number("n"):
            self.draw_panel(panel)
            axes.locator_params(nbins=5)
        else:
            axes.set(xticks=[], yticks=[])
        across, up = self.axis_labels(*map(as_text, panel.scores.labels[panel.pair]))
        axes.set_xlabel(wrapped(across, letters, 2), fontsize=8, **LITERAL)
        axes.set_ylabel(wrapped(up, letters, 2), fontsize=8, **LITERAL)


def _grid(groups: int, models: int) -> tuple[Grid, float]:
    """Keep a group's models in one row where they fit. Also give the side of a panel in inches."""
    panels = groups * models
    if panels == 4 and models < 3:
        across = 2
    elif models > 5:
        across = 4
    else:
        across = max(4 // models, 1) * models
    across = max(min(across, panels), 1)
    down = max(math.ceil(panels / across), 1)
    side = {1: 5.2, 2: 3.6}.get(across, 3.0)
    return Grid(panels, across, side * across, (side + 0.3) * down), side


def _flowed(items: list[str], width: int) -> list[str]:
    """Put items side by side on as few lines as hold them."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 3 <= width:
            lines[-1] += f"   {item}"
        else:
            lines += wrapped(item, width).split("\n")
    return lines
