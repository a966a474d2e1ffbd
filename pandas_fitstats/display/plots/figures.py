"""What all plots share: the figure or the user's axes, colours, and text drawn as it was typed."""

import math
import textwrap
from io import BytesIO
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31"]
GREY = "#555555"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGEST = 1e300  # Matplotlib overflows on wider axes
SMALL = 1.25  # how many more letters of small print fit on a line
_MARKERS = "osD^vPX<>"
_LETTERS_PER_INCH = 11

Look = dict[str, Any]  # the properties of a line

MOST_POINTS = 2000
_BINS = 80
_SHADES = LinearSegmentedColormap.from_list("density", ["#cfe3f3", "#3b8fc4", "#04264a"])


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
    shared: Literal["x", "y"] | None = None  # the axis that they have in common


class Canvas:
    """Where a plot goes: a figure of its own, or the user's axes."""

    def __init__(self, title: str | None, ax: Axes | None) -> None:
        if not isinstance(ax, Axes | None):
            raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
        self.title, self.ax = title, ax
        self._heading: list[str] = []  # these two are kept for the top of the user's axes
        self._notes: list[str] = []
        self.figure: Figure = NotebookFigure(layout="constrained") if ax is None else _root(ax)

    def open(self, grid: Grid, title: str, notes: list[str], remedy: str) -> list[Axes]:
        """Give the panels, under the user's title or else this one, and the notes."""
        if self.ax is not None and grid.panels > 1:
            raise ValueError(
                f"ax holds one panel, and this plot has {grid.panels}. {remedy}, or leave ax out."
            )
        width = self.width(grid.width)
        heading = _lines(wrapped(title, width) if self.title is None else self.title, width)
        if self.ax is None:
            panels = self._new_panels(grid, heading + _lines(" ".join(notes), width))
        else:
            self._heading, self._notes = heading, _lines(" ".join(notes), int(width * SMALL))
            panels = [self.ax]
        for axes in panels:
            lighten(axes)
        return panels

    def _new_panels(self, grid: Grid, heading: list[str]) -> list[Axes]:
        self.figure.set_size_inches(grid.width, grid.height + 0.2 * len(heading))
        if heading:
            self.figure.suptitle("\n".join(heading), x=0.01, ha="left", fontsize=10, **LITERAL)
        down = max(math.ceil(grid.panels / grid.across), 1)
        shared: dict[str, Any] = {"sharex": grid.shared == "x", "sharey": grid.shared == "y"}
        panels = list(self.figure.subplots(down, grid.across, squeeze=False, **shared).flat)
        while len(panels) > grid.panels:
            panels.pop().remove()
        return panels

    def head(self, axes: Axes, name: list[str], scores: list[str]) -> None:
        """Write above a drawn panel. The user's own axes have the title and notes there too."""
        small = self._notes + scores
        raised = 13 if _has_offset(axes) else 3  # clear of the 1e6 that Matplotlib writes there
        axes.set_title(
            "\n".join(self._heading + name), x=0, ha="left", pad=raised + 5 + 10 * len(small),
            fontsize=9, fontweight="bold", **LITERAL,
        )  # fmt: skip
        if small:
            axes.annotate(
                "\n".join(small), (0, 1), (0, raised), "axes fraction", "offset points",
                fontsize=8, va="bottom", **LITERAL,
            )  # fmt: skip

    def width(self, inches: float) -> int:
        """Count the letters that fit in so many inches, or else above the user's axes."""
        if self.ax is not None:
            inches = self.ax.bbox.width / self.figure.dpi
        return max(int(inches * _LETTERS_PER_INCH), 12)

    def legend(self, entries: list[tuple[Look, str]]) -> None:
        handles = [Line2D([], [], **look) for look, _ in entries]
        place = self.ax or self.figure
        where: dict[str, Any] = {} if self.ax else {"loc": "outside right center", "frameon": False}
        # The labels are set afterwards, since a legend would hide one that starts with "_".
        legend = place.legend(handles, ["-"] * len(entries), fontsize=8, handlelength=3, **where)
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=wrapped(label, 24), **LITERAL)
        if self.ax is None:  # make room for a long legend, below the heading
            lines = sum(text.get_text().count("\n") + 1.5 for text in legend.get_texts())
            self.figure.set_figheight(max(self.figure.get_figheight(), 1.2 + 0.125 * lines))


def lighten(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set_fontsize(8)


def _root(ax: Axes) -> Figure:
    return cast(Figure, ax.figure).figure  # its figure may be a SubFigure


def _has_offset(axes: Axes) -> bool:
    formatter = axes.yaxis.get_major_formatter()
    formatter.set_locs(list(axes.yaxis.get_majorticklocs()))
    return bool(formatter.get_offset())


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


class Extent(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, *columns: np.ndarray, also: tuple[float, ...] = ()) -> "Extent":
        """Cover the bulk of some columns and a few more values, with a margin."""
        of_columns = [end for column in columns for end in _bulk(column)]
        ends = np.clip([*of_columns, *also], -LARGEST, LARGEST)
        low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
        size = max(abs(low), abs(high))
        margin = max(0.05 * (high - low), 1e-12 * size) if high > low else 0.05 * size
        margin = margin if margin > 1e-280 else 1
        return cls(low - margin, high + margin)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values < self.high)

    def bins(self, values: np.ndarray) -> np.ndarray:
        share = (values - self.low) / (self.high - self.low)
        return np.minimum((share * _BINS).astype(int), _BINS - 1)


def draw_points(
    axes: Axes, x: np.ndarray, y: np.ndarray, weights: np.ndarray, across: Extent, up: Extent
) -> None:
    """Draw the rows within two spans, and count the others."""
    count, inside = len(x), across.holds(x) & up.holds(y)
    if outside := count - int(inside.sum()):
        far = np.concatenate([x[~across.holds(x)], y[~up.holds(y)]])
        note = f"{outside:,} far {'row' if outside == 1 else 'rows'} not shown"
        note += f", out to {far[abs(far).argmax()]:,.4g}"
        axes.text(0.98, 0.02, note, transform=axes.transAxes, fontsize=7, color=GREY, ha="right")
        x, y, weights = x[inside], y[inside], weights[inside]

    if count <= MOST_POINTS or not weights.any():
        size, alpha = (22, 0.85) if count <= 100 else (7, 0.45)
        axes.scatter(x, y, s=size, alpha=alpha, color=COLOURS[0], linewidths=0)
    else:
        density = np.bincount(up.bins(y) * _BINS + across.bins(x), weights, _BINS**2)
        axes.imshow(
            np.ma.masked_equal(density.reshape(_BINS, -1), 0), _SHADES, LogNorm(), aspect="auto",
            interpolation="nearest", origin="lower", extent=(*across, *up),
        )  # fmt: skip
    axes.set(xlim=across, ylim=up)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Cover all values, unless a few far ones among many would squeeze the rest into a corner."""
    low, high = np.clip([values.min(), values.max()], -LARGEST, LARGEST)
    if len(values) > MOST_POINTS:
        sample = np.clip(values[:: len(values) // 100_000 + 1], low, high)
        near_low, near_high = np.quantile(sample, [0.001, 0.999])
        if (spread := near_high - near_low) > 0:
            low, high = max(low, near_low - spread), min(high, near_high + spread)
    return low, high
