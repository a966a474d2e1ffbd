"""Text as HTML, LaTeX and Typst must have it to print it as it is."""

import re
from collections.abc import Callable
from html import escape
from typing import NamedTuple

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


def html(label: object) -> str:
    return escape(str(label))


def latex(label: object) -> str:
    text = re.sub("-(?=-)", "-{}", str(label).translate(_LATEX))
    # At the start of a row, these would be read as options of the line break before it.
    return f"{{}}{text}" if text.lstrip().startswith(("[", "*")) else text


def _latex_number(text: str) -> str:
    """Escape only what a number may hold, since a user's format may give LaTeX on purpose."""
    return re.sub(r"(?<![^\s[])>(?=\d)", r"\\textgreater{}", re.sub(r"(?<!\\)%", r"\\%", text))


def _typst(label: object) -> str:
    return re.sub(r"[\\#$*_`<>@=+/~\[\]]|^-|-(?=-)|(?<=\d)\.(?= )", r"\\\g<0>", str(label))


class Language(NamedTuple):
    label: Callable[[object], str]
    number: Callable[[str], str] = str
    line_break: str = " "
    has_bold: bool = True  # pandas passes the styles of cells on to it


HTML = Language(html, line_break="<br>")
LATEX = Language(latex, _latex_number)
TYPST = Language(_typst, has_bold=False)
TEXT = Language(str, line_break="\n", has_bold=False)
