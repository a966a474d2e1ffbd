"""A score as it reads: its value and any interval, or its reason."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pandas_fitstats.display.digits import Digits


class End(NamedTuple):
    """One end of an interval."""

    value: float
    digits: Digits


class Cell(NamedTuple):
    """A Styler's formatter. A user's own goes in ``format``, and also writes the interval."""

    digits: Digits
    reason: str | None = None  # why the value, or else its interval, is undefined
    interval: tuple[End, End] | None = None
    format: Callable[[float], object] = str

    def __call__(self, value: float) -> str:
        if value != value:
            return self._undefined()
        text = self._number(value, self.digits)
        if self.interval:
            return f"{text} [{', '.join(self._number(*end) for end in self.interval)}]"
        return f"{text} [{self.reason}]" if self.reason else text

    def _number(self, value: float, digits: Digits) -> str:
        kind = _Score if isinstance(value, float) else _Count
        number = kind(value)
        number.text = digits.text(value)
        return str(self.format(number))

    def _undefined(self) -> str:
        """Give the reason, unless the user's format has a word of its own, as from ``na_rep``."""
        try:
            text = str(self.format(float("nan")))
        except ValueError:  # such as from int()
            text = "nan"
        return self.reason or "" if "nan" in text.lower() else text


class _Written:
    """A number whose ``str`` has our digits, so that they last through ``format(decimal=",")``."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Score(_Written, float):
    pass


class _Count(_Written, int):
    pass
