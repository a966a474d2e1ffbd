"""An id that occurs both as a number and as text, which would split its group in two."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd


def spelled_twice(distinct: Iterable[Any]) -> tuple[object, str] | None:
    """Find a value among the distinct ones that also occurs as text, and give both."""
    present = [value for value in distinct if pd.isna(value) is not True]
    texts = [value for value in present if isinstance(value, str)]
    by_value = {value: value for value in present if not isinstance(value, str)}
    by_text = {str(value): value for value in by_value}
    for text in texts:
        if text in by_text:
            return by_text[text], text
        with suppress(InvalidOperation, TypeError, KeyError):
            return by_value[Decimal(text)], text  # 7 or 7.0 for "007"
    return None


def mixed_key_error(described: str, name: Hashable, value: object, text: str) -> TypeError:
    dtype = "str" if name is None else f"{{{name!r}: str}}"
    remedy = f"read it with read_csv(dtype={dtype})"
    if text == str(value):  # otherwise the two would stay apart as text
        remedy += ", or convert it with astype('string')"
    return TypeError(
        f"{described} holds both {value!r} and the text {text!r}, which would be two groups. "
        f"Give it one type: {remedy}."
    )
