"""Checks of single arguments, with errors that say what each must be."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any


def choice(argument: str, value: Any, allowed: Sequence[str | None]) -> Any:
    if not (isinstance(value, str | None) and value in allowed):
        raise ValueError(
            f"{argument} must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )
    return value


def whole_number(argument: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {value!r}.")
    return min(int(value), 2**62)


def refuse_repeats(described: str, items: list[Any], remedy: str = "List it once.") -> None:
    if len(set(items)) < len(items):
        repeated = next(item for item, count in Counter(items).items() if count > 1)
        raise ValueError(f"{described} {repeated!r} is duplicated. {remedy}")
