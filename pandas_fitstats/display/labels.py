"""Labels as text: one line each, and never the same text for two things."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import time
from typing import Any

import numpy as np
import pandas as pd

_MISSING = "(missing)"
# Excel and LaTeX refuse these, and a page would hide them. No file can hold a lone surrogate.
_UNPRINTABLE = [*range(32), *range(127, 160), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNPRINTABLE}


def as_text(label: object) -> str:
    return str(label).translate(_ESCAPES)


def listed(labels: Iterable[object]) -> str:
    return ", ".join(map(as_text, dict.fromkeys(labels)))


def in_words(reason: str) -> str:
    return {"constant_predicted": "constant prediction"}.get(reason, reason.replace("_", " "))


def distinct(texts: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the texts that would repeat an earlier or a taken one."""
    seen, numbered = set(taken), []
    for text in texts:
        candidate, copies = text, 1
        while candidate in seen:
            copies += 1
            candidate = f"{text} ({copies})"
        seen.add(candidate)
        numbered.append(candidate)
    return numbered


def key_texts(key: pd.Series) -> list[str]:
    """Write the values of a key, as their ``repr`` where two would else read the same."""
    present = key.notna().to_numpy()
    values = list(dict.fromkeys(key.array[present]))
    texts = [as_text(value) for value in _shortened(values)]
    if _MISSING in texts or len(set(texts)) < len(texts):
        texts = distinct((as_text(repr(value)) for value in values), [_MISSING])
    text_of = dict(zip(values, texts, strict=True))
    return [
        text_of[value] if is_present else _MISSING
        for value, is_present in zip(key.array, present, strict=True)
    ]


def _shortened(values: list[Any]) -> list[Any]:
    if all(isinstance(value, pd.Timestamp) and _starts_its_day(value) for value in values):
        dates = [value.date() for value in values]
        return dates if len(set(dates)) == len(dates) else values
    if all(isinstance(value, float | np.floating) and _is_whole(float(value)) for value in values):
        return [int(value) for value in values]  # whole numbers that a missing value made float
    return values


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 1e15


def _starts_its_day(instant: pd.Timestamp) -> bool:
    """Where clocks skip midnight, a day starts at one o'clock, and ``normalize`` raises."""
    if instant.time() == time.min and not instant.nanosecond:
        return True
    return (instant - np.timedelta64(1, instant.unit)).date() != instant.date()
