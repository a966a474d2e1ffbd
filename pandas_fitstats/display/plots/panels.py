"""A panel for each group and model, under its name and scores."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.plots.figures import LITERAL, SMALL, Canvas, Grid, wrapped
from pandas_fitstats.display.plots.group_rows import GroupRows, Rows
from pandas_fitstats.display.plots.points import MOST_POINTS
from pandas_fitstats.display.wording import Wording
from pandas_fitstats.stats.wide import quiet

_MOST_PANELS = 16  # by default
_MOST_MODELS = 50  # each takes a panel, and those a tenth of a second
_BOLD = 0.88  # the share of the letters that fit on a line in bold
_ONE_PANEL = "Choose one model and one group"


class Panels(ABC):
    """A kind of plot that looks at the rows."""

    title: ClassVar[str]

    def __init__(self, words: Wording) -> None:
        self.words = words

    @abstractmethod
    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None: ...

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return predicted, actual

    def notes(self, groups: np.ndarray) -> list[str]:
        if self.words.grid("n")[groups].max(initial=0) <= MOST_POINTS:
            return []
        amount = "rows" if self.words.plan.columns.weights is None else "weight"
        return [f"Darker means more {amount}, on a log scale."]

    def scores(self, axes: Axes, group: int, pair: int) -> list[str]:
        """Give what is printed above a drawn panel."""
        items = []
        for i, title in enumerate(self.words.titles):
            value = float(self.words.values[group, pair, i])
            cell = self.words.cells(np.array([group]), i)[0, pair]
            items.append(f"{title}{':' if np.isnan(value) else ' ='} {cell(value)}")
        return items

    @quiet
    def draw(self, canvas: Canvas, rows: GroupRows, limit: int | None) -> None:
        words, models = self.words, len(self.words.models)
        if models > _MOST_MODELS:
            raise ValueError(
                f"This kind of plot has a panel for each of the {models:,} models, and the limit "
                f"is {_MOST_MODELS}. Choose fewer, or use kind='metric'."
            )
        groups, notes = words.groups_to_draw(limit or max(_MOST_PANELS // models, 1))
        notes += self.notes(groups)
        grid, side = _grid(len(groups), models)
        if not len(groups):
            (axes,) = canvas.open(grid._replace(panels=1), self.title, notes, _ONE_PANEL)
            axes.set_axis_off()
            canvas.head(axes, [], [])
            return
        panels = canvas.open(grid, self.title + words.by(), notes, _ONE_PANEL)
        width, names = canvas.width(side), words.keys.joined(groups)
        with_rows = np.cumsum((words.grid("n") + words.grid("n_dropped"))[:, 0, 0] > 0) - 1

        for axes, (i, pair) in zip(panels, np.ndindex(len(groups), models), strict=True):
            group, count = groups[i], words.grid("n")[groups[i], pair, 0]
            if count:
                self.draw_panel(axes, rows.of(with_rows[group], pair), group, pair)
                axes.locator_params(nbins=5)
            else:
                axes.set(xticks=[], yticks=[])
            name = " · ".join(filter(None, [names[i], words.models[pair] * (models > 1)]))
            scores = _flowed(
                [*self.scores(axes, group, pair), f"n = {count:,}"], int(width * SMALL)
            )
            canvas.head(axes, wrapped(name, int(width * _BOLD)).splitlines(), scores)
            across, up = self.axis_labels(*map(as_text, words.plan.columns.pairs[pair]))
            axes.set_xlabel(wrapped(across, width, 2), fontsize=8, **LITERAL)
            axes.set_ylabel(wrapped(up, width, 2), fontsize=8, **LITERAL)


def _grid(groups: int, models: int) -> tuple[Grid, float]:
    """Keep a group's models in one row where they fit. Also give the side of a panel."""
    panels = groups * models
    across = min(max(panels, 1), 4 if models > 5 else max(4 // models, 1) * models)
    across = 2 if panels == 4 and models < 3 else across
    down, side = max(-(-panels // across), 1), 5.2 if panels < 2 else 3.6 if across < 3 else 3.0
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
