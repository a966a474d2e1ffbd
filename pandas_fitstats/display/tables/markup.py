"""Text as HTML, LaTeX and Typst must have it to print it as it is."""

from __future__ import annotations

import re
from collections.abc import Callable
from html import escape
from typing import NamedTuple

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
