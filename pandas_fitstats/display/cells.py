"""A score as it reads: its value and any interval, or its reason."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from pandas_fitstats.display.digits import Digits


class End(NamedTuple):
    """One end of an interval."""

    value: float
    digits: Digits


class Cell(NamedTuple):
    """A number or a verdict, and how it is written."""

    value: float | str
    digits: Digits = Digits(0)
    reason: str | None = None  # why the value, or else its interval, is undefined
    interval: tuple[End, End] | None = None
    level: str | None = None  # where an interval was asked for: "95%", or "" if that is not known
    format: Callable[[float], object] = str  # a user's own, which also writes the interval

    @property
    def words(self) -> str | None:
        """The verdict or the reason."""
        return self.value if isinstance(self.value, str) else self.reason

    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        if self.value != self.value:
            return self._undefined()
        text = self._number(self.value, self.digits)
        if self.interval:
            low, high = (self._number(end.value, end.digits) for end in self.interval)
            return f"{text} [{low}, {high}]"
        return f"{text} [{self.reason}]" if self.reason else text

    def _number(self, value: float, digits: Digits) -> str:
        number = _Score(value) if isinstance(value, float) else _Count(value)
        number.text = digits.text(value)
        return str(self.format(number))

    def _undefined(self) -> str:
        """Give the reason, unless the user's format has a word of its own, as from ``na_rep``."""
        try:
            text = str(self.format(float("nan")))
        except ValueError:  # such as from int()
            text = "nan"
        if "nan" in text.lower():
            return self.reason or ""
        return text

    def __deepcopy__(self, memo: Any) -> Cell:
        """A Styler copies all its formatters for each export, and a cell never changes."""
        return self

    def __call__(self, value: float | str) -> CellText:
        """Serve as a Styler's formatter."""
        both_undefined = value != value and self.value != self.value
        if value != self.value and not both_undefined:
            raise ValueError(
                "The table's data were changed or reordered, so its intervals, reasons and bold "
                "no longer fit them. Use sort_by=, hide or format, or start anew with data.style."
            )
        text = CellText(self.text())
        text.cell = self
        return text


class CellText(str):
    """The text of a cell, which leads a workbook back to its numbers."""

    cell: Cell


class _Written:
    """A number whose ``str`` has our digits, so that they last through ``format(decimal=",")``."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Score(_Written, float):
    pass


class _Count(_Written, int):
    pass
