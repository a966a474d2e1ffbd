"""What all plots share: the figure, colours, and text that is drawn as it was typed."""

import textwrap
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31"]
GREY = "#555555"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LARGEST = 1e300  # Matplotlib overflows on wider axes


class NotebookFigure(Figure):
    """Shows itself in a notebook, though pyplot does not know it and so keeps no memory of it."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float, height: float, title: str, notes: list[str]) -> Figure:
    """Make a figure with this much room for its axes, under a title and its notes."""
    lines = [wrapped(title, int(width * 11)), *textwrap.wrap(" ".join(notes), int(width * 11))]
    heading = "\n".join(lines)
    figure = NotebookFigure((width, height + 0.2 * (heading.count("\n") + 1)), layout="constrained")
    figure.suptitle(heading, x=0.01, horizontalalignment="left", fontsize=10, **LITERAL)
    return figure


def style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)


def wrapped(text: str, width: int, lines: int = 3) -> str:
    """Wrap a label. One that is too long loses its middle, since labels differ at the ends."""
    if len(text) <= width:
        return text
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts = [*parts[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(parts)


def joined(texts: tuple[str, ...]) -> str:
    return ", ".join(filter(None, texts))
