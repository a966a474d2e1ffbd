"""An id that occurs both as a number and as text, which would split its group in two."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import pandas as pd


def spelled_twice(distinct: Iterable[object]) -> tuple[object, str] | None:
    """Find a value among the distinct ones that also occurs as text."""
    others = {x: x for x in distinct if not isinstance(x, str) and pd.isna(x) is not True}  # type: ignore[call-overload]
    by_text = {str(value): value for value in others}
    for text in (value for value in distinct if isinstance(value, str)):
        if text in by_text:
            return by_text[text], text
        with suppress(InvalidOperation, TypeError):
            if Decimal(text) in others:
                return others[Decimal(text)], text
    return None


def mixed_key_error(described: str, name: Hashable, value: object, text: str) -> TypeError:
    remedies = [] if name is None else [f"read it with read_csv(dtype={{{name!r}: str}})"]
    if text == str(value):
        remedies.append("convert it with astype('string')")
    elif text == str(value).removesuffix(".0"):
        remedies.append("convert it with astype('string').str.removesuffix('.0')")
    return TypeError(
        f"{described} holds both {value!r} and the text {text!r}, which would be two groups. "
        f"Give it one type: {', or '.join(remedies) or 'read it as text'}."
    )
