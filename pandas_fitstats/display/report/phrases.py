"""The parts of a report's sentences: names, lists, counts and values."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup, escape

from pandas_fitstats.display.digits import Notation
from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.reading import Result

MOST_NAMES = 5
_START, _END = "\x02", "\x03"  # around a name; no label holds a control character


def named(label: str) -> str:
    """Set a user's label apart from the words around it."""
    return f"{_START}{label}{_END}"


def as_html(sentence: str) -> Markup:
    return escape(sentence).replace(_START, Markup("<b>")).replace(_END, Markup("</b>"))


def as_plain_text(sentence: str) -> str:
    return sentence.replace(_START, "").replace(_END, "")


def names(texts: Sequence[str], joint: str = "and", count: int | None = None) -> str:
    """List a few, and count the rest. With ``count``, the texts need only be the first few."""
    texts, count = list(texts), count or len(texts)
    if count > MOST_NAMES:
        texts = [*texts[: MOST_NAMES - 1], f"{count - MOST_NAMES + 1:,} others"]
    return f"{', '.join(texts[:-1])} {joint} {texts[-1]}" if len(texts) > 1 else texts[0]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"


def value_texts(result: Result, metric: int) -> np.ndarray:
    """Write the values by group and model, with the digits of the report's tables."""
    cells = result.cells(metric, notation=Notation.of(result.metrics[metric], is_brief=True))
    return np.array([[cell.digits.text(cell.value) for cell in row] for row in cells], object)


def group_names(keys: GroupKeys, groups: np.ndarray) -> list[str]:
    """Put its key before a bare number, which would read as a score."""

    def described(key: str, text: str) -> str:
        return text if text[:1].isalpha() else f"{key} {text}"

    return [named(" / ".join(map(described, keys.names, texts))) for texts in keys.texts(groups)]
