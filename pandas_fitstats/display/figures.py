"""What all plots share: the figure or the user's axes, colours, and text drawn as it was typed."""

import textwrap
from io import BytesIO
from typing import Any, NamedTuple, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31"]
GREY = "#555555"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGEST = 1e300  # Matplotlib overflows on wider axes
_MARKERS = "osD^vPX<>"
_LETTERS_PER_INCH = 11

Look = dict[str, Any]  # the properties of a line


class NotebookFigure(Figure):
    """Shows itself in a notebook, though pyplot does not know it and so keeps no memory of it."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class Grid(NamedTuple):
    panels: int
    across: int
    width: float  # of all panels, in inches
    height: float
    share: dict[str, bool] = {}  # noqa: RUF012


class Canvas:
    """Where a plot goes: a figure of its own, or the user's axes."""

    def __init__(self, title: str | None, ax: Axes | None) -> None:
        if not isinstance(ax, Axes | None):
            raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
        self.title, self.ax = title, ax
        self.figure: Figure = NotebookFigure(layout="constrained") if ax is None else _root(ax)

    def open(self, grid: Grid, title: str, notes: list[str], remedy: str) -> list[Axes]:
        """Give the panels, under the user's title or else this one, and the notes."""
        if self.ax is not None and grid.panels > 1:
            raise ValueError(
                f"ax holds one panel, and this plot has {grid.panels}. {remedy}, or leave ax out."
            )
        width = self.width(grid.width)
        lines = [wrapped(title, width)] if self.title is None else self.title.split("\n")
        lines = [part for line in lines for part in _lines(line, width)]
        lines += textwrap.wrap(" ".join(notes), width)
        if self.ax is not None:
            self.ax.set_title("\n".join(lines), x=0, ha="left", fontsize=10, **LITERAL)
            panels = [self.ax]
        else:
            self.figure.set_size_inches(grid.width, grid.height + 0.2 * len(lines))
            if lines:
                self.figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=10, **LITERAL)
            down = max(-(-grid.panels // grid.across), 1)
            panels = list(self.figure.subplots(down, grid.across, squeeze=False, **grid.share).flat)  # type: ignore[call-overload]
            while len(panels) > grid.panels:
                panels.pop().remove()
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8)
            for axis in (axes.xaxis, axes.yaxis):
                axis.get_offset_text().set_fontsize(8)
        return panels

    def width(self, inches: float) -> int:
        """Count the letters that fit in so many inches, or else above the user's axes."""
        if self.ax is not None:
            inches = self.ax.bbox.width / self.figure.dpi
        return max(int(inches * _LETTERS_PER_INCH), 12)

    def legend(self, entries: list[tuple[Look, str]]) -> None:
        handles, place = [Line2D([], [], **look) for look, _ in entries], self.ax or self.figure
        where: dict[str, Any] = {} if self.ax else {"loc": "outside right center", "frameon": False}
        # The labels are set afterwards, since a legend would hide one that starts with "_".
        legend = place.legend(handles, ["-"] * len(entries), fontsize=8, handlelength=3, **where)
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=wrapped(label, 24), **LITERAL)


def _root(ax: Axes) -> Figure:
    return cast(Figure, ax.figure).figure  # its figure may be a SubFigure


def _lines(text: str, width: int) -> list[str]:
    return [line for part in text.split("\n") for line in textwrap.wrap(part, width)]


def wrapped(text: str, width: int, lines: int = 3) -> str:
    """Wrap a label. One that is too long loses its middle, since labels differ at the ends."""
    if len(text) <= width:
        return text
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts = [*parts[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(parts)


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]
