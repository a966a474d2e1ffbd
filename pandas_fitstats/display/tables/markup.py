"""The CSS of a table, and its text as HTML, LaTeX and Typst must have it.

Its greys are translucent, so that they suit light and dark pages.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from html import escape
from typing import NamedTuple, TypeAlias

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

_BOUND = r"(?<![^\s[])[<>](?=\d)"  # as in >0.999 and <0.001
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)  # in the order of Unicode
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        # The default font has other signs in these places.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # pdfLaTeX does not know these, which are common in the names of ranges and metrics.
        **{chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split())},
        "\N{GREEK SMALL LETTER OMICRON}": "o",  # it has no command
        "Δ": r"$\Delta$",
        "−": "$-$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "²": r"\textsuperscript{2}",
    }
)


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


def html(label: object) -> str:
    return escape(str(label))


def latex(label: object) -> str:
    text = re.sub("-(?=-)", "-{}", str(label).translate(_LATEX))
    # At the start of a row, these would be read as options of the line break before it.
    return f"{{}}{text}" if text.lstrip().startswith(("[", "*")) else text


def _typst(label: object) -> str:
    return re.sub(r"[\\#$*_`<>@=+/~\[\]]|^-|-(?=-)|(?<=\d)\.(?= )", r"\\\g<0>", str(label))


class Language(NamedTuple):
    label: Callable[[object], str]
    signs: re.Pattern[str] = re.compile(_BOUND)  # those of a number that need escaping
    line_break: str = " "
    has_bold: bool = True  # pandas passes the styles of cells on to it

    def number(self, text: str) -> str:
        """Escape only what a number may hold, since a user's format may give markup on purpose."""
        return self.signs.sub(lambda sign: self.label(sign[0]), text)


HTML = Language(html, line_break="<br>")
LATEX = Language(latex, re.compile(rf"{_BOUND}|(?<!\\)%"))
TYPST = Language(_typst, has_bold=False)
TEXT = Language(str, line_break="\n", has_bold=False)


class Caption(str):
    """A caption as HTML, which keeps its plain sentences for the other languages."""

    sentences: list[str]  # how the scores were made
    reasons: list[str]  # what each reason means
    bold: str  # what bold marks, if anything

    @classmethod
    def of(cls, sentences: list[str], reasons: list[str], bold: str = "") -> Caption:
        caption = cls(_paragraphs([*sentences, bold], reasons, HTML))
        caption.sentences, caption.reasons, caption.bold = sentences, reasons, bold
        return caption

    def written_in(self, language: Language) -> str:
        bold = self.bold if language.has_bold else ""
        return _paragraphs([*self.sentences, bold], self.reasons, language)

    def lines(self) -> list[str]:
        return [line for line in [*self.sentences, self.bold, *self.reasons] if line]


def _paragraphs(sentences: list[str], reasons: list[str], language: Language) -> str:
    lead = " ".join(sentence for sentence in sentences if sentence)
    return language.line_break.join(language.label(line) for line in [lead, *reasons] if line)
