"""The scores and the rows behind a figure, and a panel for each group and model."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pandas_fitstats.display.labels import GroupKeys, as_text, listed
from pandas_fitstats.display.notes import CallFacts
from pandas_fitstats.display.plots.figures import (
    LITERAL,
    MOST_POINTS,
    SMALL,
    Canvas,
    Grid,
    told_apart,
    wrapped,
)
from pandas_fitstats.display.reading import Result
from pandas_fitstats.inference.standings import badness
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan

_MOST_PANELS = 16  # by default
_MOST_MODELS = 50  # each takes a panel, and those a tenth of a second
_BOLD = 0.88  # the share of the letters that fit on a line in bold
_ONE_PANEL = "Choose one model and one group"


class Rows(NamedTuple):
    actual: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray  # the largest is 1, so that their sums stay in range
    positions: np.ndarray  # in the frame


class PanelRows:
    """Finds the usable rows of each group and total of a result."""

    def __init__(self, front: FrameFront, plan: PredictionPlan, groups: GroupKeys) -> None:
        self.reader = reader = front.read(replace(plan, ci=None))
        keys, count = plan.keys, len(reader.frame)
        self._samples = {
            pair: of_pair
            for sample, pairs in reader.samples
            for pair, of_pair in zip(pairs, sample.split(count), strict=False)
        }
        self._kept = np.ones(count, bool)
        for position, key in enumerate(reader.encodings):
            if keys.dropna or position >= keys.depth:  # a row with no cluster is always dropped
                self._kept &= key.codes.array() != key.missing
        self._applies = groups.applies
        self._numbers = []  # of each key's values, in the groups and in the rows
        by = reader.encodings[len(keys.over) : keys.depth]
        for values, key in zip(groups.values, by, strict=True):
            of_rows, codes = pd.factorize(key.codes.array())
            numbers, _ = pd.factorize(pd.Index(values).append(pd.Index(key.labels(codes))))
            self._numbers.append((numbers[: groups.count], numbers[groups.count :][of_rows]))
        self._latest: dict[tuple[int, int], Rows] = {}

    def of(self, group: int, pair: int) -> Rows:
        """Give the rows of a group that has some usable ones. A report asks for them again."""
        if (group, pair) not in self._latest:
            self._latest = {(group, pair): self._gathered(group, pair)}
        return self._latest[group, pair]

    def _gathered(self, group: int, pair: int) -> Rows:
        in_group = self._kept.copy()
        for of_groups, of_rows in compress(self._numbers, self._applies[group]):
            in_group &= of_rows == of_groups[group]
        positions = np.flatnonzero(in_group)
        block = self._samples[pair].read(slice(0, len(in_group)))
        actual, predicted, weights = block.take(positions).floats()
        usable = is_usable(actual, predicted, weights)
        weights = weights[usable]
        return Rows(actual[usable], predicted[usable], weights / weights.max(), positions[usable])


@dataclass(frozen=True, eq=False)
class Scored:
    front: FrameFront
    plan: PredictionPlan
    result: Result
    notes: list[str]

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Scored:
        call = CallFacts(plan)
        result = call.read(front.run(plan))
        notes = call.notes(result)
        if result.has_intervals:  # a table says this in its cells
            has_none = (result.grid("ci_reason") == "no_interval").any(axis=(0, 1))
            if titles := listed(compress(result.titles, has_none)):
                notes.append(f"No interval is known for {titles}.")
        return cls(front, plan, result, notes)

    @cached_property
    def rows(self) -> PanelRows:
        return PanelRows(self.front, self.plan, self.result.keys)

    @property
    def criterion(self) -> str:
        """Name what ``badness`` goes by."""
        return self.result.titles[0]

    def badness(self) -> np.ndarray:
        """Rate each group by its worst model on the first metric. NaN is undefined."""
        by_model = badness(self.result.values[:, :, 0], self.result.metrics[0])
        return np.fmax.reduce(by_model, axis=1)

    def groups_to_draw(self, limit: int) -> tuple[np.ndarray, list[str]]:
        """Choose the groups of a figure, always with the grand total, and give its notes."""
        result = self.result
        groups, choice = worst(self.badness(), result.keys.is_grand_total, limit, self.criterion)
        return groups, choice + (self.notes if len(groups) else ["There are no rows."])

    def titled(self, title: str) -> str:
        names = self.result.keys.names
        return f"{title}, by {', '.join(names)}." if names else f"{title}."


def worst(
    badness: np.ndarray, always: np.ndarray, limit: int, title: str
) -> tuple[np.ndarray, list[str]]:
    """Choose all groups, or the worst and a sentence that says so. ``always`` ones come last."""
    ranked = np.flatnonzero(~always)
    if len(ranked) <= limit:
        return np.arange(len(badness)), []
    order = ranked[np.argsort(-badness[ranked], kind="stable")]
    note = f"Showing the {limit} worst of {len(ranked):,} groups by {title}"
    if hidden := np.count_nonzero(np.isnan(badness[order[limit:]])):
        note += f"; it is undefined for {hidden:,} of the others"
    return np.concatenate([order[:limit], np.flatnonzero(always)]), [f"{note}."]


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
        counted = "weight" if "weight_sum" in drawn else "rows"
        return [f"Darker means more {counted}, on a log scale."]

    def printed(self, panel: Panel) -> list[str]:
        """Give what stands above a drawn panel."""
        return scores_in_words(panel.scores, panel.pair)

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

        all_axes = canvas.open(grid, self.scored.titled(self.title), notes, _ONE_PANEL)
        letters = canvas.width(side)
        names = [
            " · ".join(filter(None, [group, model if models > 1 else ""]))
            for group in result.keys.joined(groups)
            for model in result.models
        ]
        for position, name in enumerate(told_apart(names, int(letters * _BOLD))):
            group, pair = groups[position // models], position % models
            panel = Panel(all_axes[position], group, pair, result.only([group]))
            self.draw_without_heading(panel, letters)
            printed = [*self.printed(panel), f"n = {panel.number('n'):,.0f}"]
            canvas.head(panel.axes, name.splitlines(), flowed(printed, int(letters * SMALL)))

    @quiet
    def draw_without_heading(self, panel: Panel, letters: int) -> None:
        """``letters`` is how many fit along a side."""
        axes = panel.axes
        if panel.number("n"):
            self.draw_panel(panel)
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


def scores_in_words(of_group: Result, model: int, column: str = "value") -> list[str]:
    items = []
    for metric, title in enumerate(of_group.titles):
        cell = of_group.cells(metric, column)[0, model]
        items.append(f"{title}{':' if np.isnan(cell.value) else ' ='} {cell.text()}")
    return items


def flowed(items: list[str], width: int) -> list[str]:
    """Put items side by side on as few lines as hold them."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 3 <= width:
            lines[-1] += f"   {item}"
        else:
            lines += wrapped(item, width).split("\n")
    return lines
