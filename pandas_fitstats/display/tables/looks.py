"""The CSS of a table. Its greys are translucent, so that they suit light and dark pages."""

import re
from collections.abc import Iterable
from typing import TypeAlias

Declaration: TypeAlias = tuple[str, str]

BOLD = ("font-weight", "bold")
ITALIC = ("font-style", "italic")
FADED = ("color", "#808080")
TOTAL = ("background-color", "rgba(128, 128, 128, 0.16)")
UNDEFINED = [ITALIC, FADED]

_BLUE, _ORANGE = "0, 114, 178", "213, 94, 0"
_GRADIENT_OF_NAN = [("background-color", "#000000"), ("color", "#f1f1f1")]
_LINE = "1px solid rgba(128, 128, 128, 0.6)"
PAGE = {
    "": "border-collapse: collapse; font-family: sans-serif; font-size: 13px;",
    "th, td": "padding: 3px 10px;",
    "td": "text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums;",
    "th.col_heading": "text-align: right; vertical-align: bottom; max-width: 14em;",
    "th.col_heading[colspan]": f"text-align: center; border-bottom: {_LINE};",
    "th.row_heading, th.index_name": "text-align: left; vertical-align: top; max-width: 24em;",
    "th.row_heading": "font-weight: normal;",
    "thead": f"border-bottom: {_LINE};",
    "tbody": f"border-bottom: {_LINE};",
    "caption": "caption-side: bottom; text-align: left; padding: 6px 10px; color: #808080;",
}


def css(declarations: Iterable[Declaration]) -> str:
    return "".join(f"{name}: {value};" for name, value in declarations)


def shade(correlation: float) -> Declaration:
    """Give a blue for a positive correlation and an orange for a negative one."""
    colour = _BLUE if correlation > 0 else _ORANGE
    return "background-color", f"rgba({colour}, {0.55 * abs(correlation):.2f})"


def is_our_background(declaration: Declaration) -> bool:
    return declaration == TOTAL or declaration[1].startswith((f"rgba({_BLUE}", f"rgba({_ORANGE}"))


def without_black(declarations: list[Declaration]) -> list[Declaration]:
    """A gradient paints NaN black, which would make an undefined score look extreme."""
    if FADED in declarations and _GRADIENT_OF_NAN[0] in declarations:
        return [declaration for declaration in declarations if declaration not in _GRADIENT_OF_NAN]
    return declarations


def on_white(declaration: Declaration) -> Declaration:
    """Give the colour that a translucent one has on paper, since only HTML can blend them."""
    name, value = declaration
    translucent = re.fullmatch(r"rgba\((\d+), *(\d+), *(\d+), *([\d.]+)\)", value)
    if not translucent:
        return declaration
    *channels, opacity = map(float, translucent.groups())
    blended = (round(255 + (channel - 255) * opacity) for channel in channels)
    return name, "#" + "".join(f"{channel:02x}" for channel in blended)
