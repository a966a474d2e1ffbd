"""What all plots share: the figure or the user's axes, its labels, and lines, bands and points."""

import math
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from io import BytesIO
from itertools import groupby, zip_longest
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pandas_fitstats.display.labels import check_title, distinct

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31"]
GREY = "#555555"
_DASHES = ["-", "--", ":", "-."]
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGEST = 1e300  # Matplotlib overflows on wider axes
SMALL = 1.25  # how many more letters of small print fit on a line
_MARKERS = "osD^vPX<>"
_LETTERS_PER_INCH = 11
_FEW_POINTS = 60
_STYLE_LOCK = threading.RLock()
# The reader's browser draws the text, so it has the letters of every script.
_FOR_A_PAGE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
}

Side = Literal["x", "y"]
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

    def show(self, warn: bool = True) -> None:
        """Show it at once: from within a loop in a notebook, or in a window from a script."""
        from matplotlib import pyplot  # which chooses a backend, and is slow to import

        pyplot.figure(FigureClass=cast(Any, lambda **_: self))
        pyplot.show()


class SpacedLocator(MaxNLocator):
    """Gives an x axis as many ticks as their labels leave room for, at any size of the figure."""

    def __init__(self, integer: bool = False) -> None:
        super().__init__(steps=[1, 2, 2.5, 5, 10], integer=integer)

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        letters = axis.axes.bbox.width / axis.figure.dpi * _LETTERS_PER_INCH * SMALL
        for bins in range(8, 0, -1):
            self.set_params(nbins=bins)
            ticks = super().__call__()
            widest = max(map(len, axis.get_major_formatter().format_ticks(ticks)))
            if widest + 2 <= letters / bins:
                break
        return ticks


class Grid(NamedTuple):
    panels: int
    across: int
    width: float  # of all panels, in inches
    height: float
    shared: Side | None = None  # the axis that they have in common


class Canvas:
    """Where a plot goes: a figure of its own, or the user's axes."""

    label_width = 36  # in letters, of the names along an axis

    def __init__(self, title: str | None, ax: Axes | None) -> None:
        if not isinstance(ax, Axes | None):
            raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
        check_title(title)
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
        labels = told_apart([label for _, label in entries], 24)
        handles = [Line2D([], [], **look) for look, _ in entries]
        place, where = self.ax or self.figure, self._place_legend(labels)
        # The labels are set afterwards, since a legend would hide one that starts with "_".
        legend = place.legend(handles, ["-"] * len(entries), fontsize=8, handlelength=3, **where)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **LITERAL)

    def _place_legend(self, labels: list[str]) -> dict[str, Any]:
        if self.ax is not None:
            return {}
        self.figure.set_figheight(max(self.figure.get_figheight(), 1.2 + _height_of(labels)))
        return {"loc": "outside right center", "frameon": False}


class BareCanvas(Canvas):
    """A figure with no heading, for a page that has captions. It fits the width of a phone."""

    label_width = 20

    def __init__(self, inches: float) -> None:
        super().__init__("", None)
        self._inches = inches
        self.notes: list[str] = []

    def open(self, grid: Grid, title: str, notes: list[str], remedy: str) -> list[Axes]:
        self.notes = notes
        smaller = grid._replace(width=self._inches, height=max(0.75 * grid.height, 1.8))
        return super().open(smaller, "", [], remedy)

    def head(self, axes: Axes, name: list[str], scores: list[str]) -> None:
        pass

    def _place_legend(self, labels: list[str]) -> dict[str, Any]:
        widest = max(len(line) for label in labels for line in label.split("\n"))
        columns = max(int(self.width(self._inches) * SMALL) // (widest + 10), 1)
        self.figure.set_figheight(self.figure.get_figheight() + _height_of(labels[::columns]))
        return {"loc": "outside upper left", "frameon": False, "ncols": columns}


def _height_of(legend: list[str]) -> float:
    return 0.125 * sum(label.count("\n") + 1.5 for label in legend)


@contextmanager
def plain_style() -> Iterator[None]:
    """Draw for a page that is handed on, and so does not follow the style of its author."""
    # Both settings belong to the whole process: a second thread would restore the first one's.
    with _STYLE_LOCK, style.context(["default", _FOR_A_PAGE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def lighten(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", labelsize=8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set_fontsize(8)
    if axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(SpacedLocator())


def tick_dates(axes: Axes, zone: tzinfo | None) -> None:
    is_wide = axes.bbox.width / axes.figure.dpi > 5
    locator = AutoDateLocator(zone, minticks=3 if is_wide else 2, maxticks=None if is_wide else 6)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))


def add_grid(axes: Axes, side: Side) -> None:
    axes.grid(axis=side, color="#e4e4e4")
    axes.set_axisbelow(True)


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


def told_apart(labels: list[str], width: int, lines: int = 3) -> list[str]:
    """Wrap labels. Those that would then read the same start shortly before they differ."""
    text_of = {label: wrapped(label, width, lines) for label in labels}
    for _, same_text in groupby(sorted(text_of, key=text_of.__getitem__), text_of.__getitem__):
        alike = sorted(same_text)
        if len(alike) > 1:
            differ = (one != other for one, other in zip_longest(alike[0], alike[-1]))
            start = max(list(differ).index(True) - width // 3, 0)
            text_of |= {one: wrapped(f"…{one[start:]}", width, max(lines, 2)) for one in alike}
    return distinct(text_of[label] for label in labels)


def line_look(shade: int, dashes: int = 0) -> Look:
    """Where the colours run out, they start again with the next dashes."""
    dashes += shade // len(COLOURS)
    look: Look = {"color": COLOURS[shade % len(COLOURS)], "marker": _MARKERS[shade % len(_MARKERS)]}
    return look | {"linestyle": _DASHES[dashes % len(_DASHES)], "markersize": 3.5, "linewidth": 1.2}


def draw_line(axes: Axes, places: np.ndarray, values: np.ndarray, look: Look) -> None:
    # Among many points, only one between two gaps needs a marker, since it has no line.
    marked = _alone(values) | (len(places) < _FEW_POINTS)
    axes.plot(places, values, markevery=np.flatnonzero(marked), **look)


def draw_band(
    axes: Axes, places: np.ndarray, low: np.ndarray, high: np.ndarray, look: Look, opacity: float
) -> None:
    if np.isfinite(low).any():
        axes.fill_between(places, low, high, color=look["color"], alpha=opacity, linewidth=0)
    if (lone := _alone(low)).any():
        axes.vlines(places[lone], low[lone], high[lone], color=look["color"], alpha=0.4)


def _alone(values: np.ndarray) -> np.ndarray:
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    return gaps[:-2] & ~gaps[1:-1] & gaps[2:]


def drawable(values: ArrayLike) -> np.ndarray:
    return np.clip(values, -LARGEST, LARGEST)


class Extent(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, scale: str, *columns: np.ndarray, also: tuple[float, ...] = ()) -> "Extent":
        """Cover the bulk of some columns and a few more values, with a margin."""
        if scale == "log":
            *logs, more = (np.log10(one[one > 0]) for one in (*columns, np.array(also)))
            logs = [column for column in logs if len(column)] or [np.zeros(1)]
            return cls(*10 ** np.clip(cls.of("linear", *logs, also=tuple(more)), -300, 300))
        of_columns = [end for column in columns for end in _bulk(column)]
        ends = drawable([*of_columns, *also])
        low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
        size = max(abs(low), abs(high))
        margin = max(0.05 * (high - low), 1e-12 * size) if high > low else 0.05 * size
        margin = margin if margin > 1e-280 else 1
        return cls(low - margin, high + margin)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values < self.high)

    def steps(self, scale: str, count: int) -> np.ndarray:
        """Cut it into so many parts that look equal on an axis, and give their edges."""
        return (np.geomspace if scale == "log" else np.linspace)(self.low, self.high, count + 1)

    def bins(self, scale: str, values: np.ndarray) -> np.ndarray:
        low, high = self
        if scale == "log":
            low, high, values = np.log(low), np.log(high), np.log(values)
        return np.minimum(((values - low) / (high - low) * _BINS).astype(int), _BINS - 1)


def scale_of_both(axes: Axes) -> str:
    """Give the scale of a span that must suit both axes."""
    return "log" if "log" in (axes.get_xscale(), axes.get_yscale()) else "linear"


def draw_diagonal(axes: Axes, span: Extent) -> None:
    steps = span.steps(scale_of_both(axes), 50)  # it is curved where only one axis is of logs
    axes.plot(steps, steps, color=GREY, linewidth=0.8)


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
        x_scale, y_scale = axes.get_xscale(), axes.get_yscale()
        bins = up.bins(y_scale, y) * _BINS + across.bins(x_scale, x)
        density = np.ma.masked_equal(np.bincount(bins, weights, _BINS**2).reshape(_BINS, -1), 0)
        shades: dict[str, Any] = {"cmap": _SHADES, "norm": LogNorm()}
        if x_scale == y_scale == "linear":  # an image makes a far smaller SVG than a mesh
            shades |= {"aspect": "auto", "interpolation": "nearest", "origin": "lower"}
            axes.imshow(density, extent=(*across, *up), **shades)
        else:
            edges = across.steps(x_scale, _BINS), up.steps(y_scale, _BINS)
            axes.pcolormesh(*edges, density, **shades)
    axes.set(xlim=across, ylim=up)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Cover all values, unless a few far ones among many would squeeze the rest into a corner."""
    low, high = drawable([values.min(), values.max()])
    if len(values) > MOST_POINTS:
        sample = np.clip(values[:: len(values) // 100_000 + 1], low, high)
        near_low, near_high = np.quantile(sample, [0.001, 0.999])
        if (width := near_high - near_low) > 0:
            low, high = max(low, near_low - width), min(high, near_high + width)
    return low, high
