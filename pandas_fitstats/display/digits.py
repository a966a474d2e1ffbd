"""A score as it reads: its digits and any interval, or its reason.

It shows about three digits, and more where it takes more to tell scores apart.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.metrics.metric import ACCURACY, LOWER, Metric
from pandas_fitstats.moments.wide import quiet

_MOST_GROUPS = 12  # among more, some are bound to agree in their leading digits
_NO_NEED = -400.0  # fewer decimals than any float64 has


class Notation(NamedTuple):
    """What kind of number a column holds."""

    percent: bool = False
    bounded: bool = False  # 1 is a perfect score
    is_brief: bool = False  # two digits of an interval's width will do, or two of the number

    @classmethod
    def of(cls, metric: Metric, is_brief: bool = False) -> Notation:
        return cls(metric.percent, metric.scale.high == 1 and metric.better != LOWER, is_brief)


class Digits(NamedTuple):
    decimals: int
    scientific: bool = False
    percent: bool = False
    bounded: bool = False  # 1 is a perfect score
    never_zero: bool = False  # as a p-value is

    def text(self, value: float) -> str:
        text = self._rounded(value)
        if self.never_zero and value < self._step:
            return f"<{self._rounded(self._step)}"
        if text == self._rounded(-0.0):
            return text.removeprefix("-")
        if self.bounded and value < 1 - ACCURACY and text == self._rounded(1):
            return f">{self._rounded(1 - self._step)}"  # only a perfect fit reads as one
        return text

    @property
    def _step(self) -> float:
        """The value of the last digit."""
        return 10.0 ** -(self.decimals + 2 if self.percent else self.decimals)

    def _rounded(self, value: float) -> str:
        if self.scientific:
            return f"{value:.{self.decimals}e}"
        return f"{value:,.{self.decimals}{'%' if self.percent else 'f'}}"

    @property
    def excel(self) -> str:
        """The number format of a workbook."""
        fraction = "." + "0" * self.decimals if self.decimals else ""
        if self.scientific:
            return f"0{fraction}E+00"
        if self.never_zero:
            step = self._rounded(self._step)
            return f'[<{step}]"<{step}"§0{fraction}'  # in CSS, pandas reads § as a semicolon
        return f"#,##0{fraction}%" if self.percent else f"#,##0{fraction}"


@quiet
def choose_digits(numbers: np.ndarray, notation: Notation, fixed: int | None = None) -> np.ndarray:
    """Give the ``Digits`` of each number: values, low and high ends, by group and model."""
    size = abs(numbers)
    is_huge = size >= (1e5 if notation.bounded else 1e13)
    if fixed is None:
        decimals = _decimals(numbers, is_huge, notation)
        is_tiny = (size > 0) & (size < 1e-4) & (decimals > 6)
        scientific = is_huge | is_tiny
        plain_decimals = decimals - 2 if notation.percent else decimals
        shown = np.where(scientific, decimals + _exponent(size), plain_decimals)
        is_zero_among_tiny = (size == 0) & (shown > 6)
        shown = np.where(is_zero_among_tiny, 0, np.clip(shown, np.where(scientific, 2, 0), 16))
    else:
        scientific, shown = is_huge, np.full(numbers.shape, fixed)
    make = np.frompyfunc(_shared_digits, 4, 1)
    return make(shown.astype(int), scientific, notation.percent, notation.bounded)


_shared_digits = lru_cache(maxsize=None)(Digits)  # a large table needs only a few


def significant(value: float, count: int = 3, resolution: float = np.inf) -> str:
    """Write a number alone, with more digits if it takes more to show a step of this size."""
    if not value:
        return "0"
    exponent = int(_exponent(np.array(abs(value))))
    for_resolution = exponent + 1 + _to_tell(np.array(resolution))
    count = int(min(max(count, for_resolution), 16))
    if -5 < exponent < 10:
        return Digits(max(count - 1 - exponent, 0)).text(value)
    return Digits(count - 1, scientific=True).text(value)


def _decimals(numbers: np.ndarray, is_huge: np.ndarray, notation: Notation) -> np.ndarray:
    """Give a column one count of decimals, and more only to the few numbers that need them."""
    values, low, high = numbers
    least_size = 1.0 if notation.bounded else 0.0
    for_interval = _to_tell(_gap(low, high, least_size))
    for_models = _to_tell_apart(values, least_size)
    needs = [for_interval, for_models, _to_tell_from_groups(values, least_size)]
    if notation.is_brief:
        holds_zero = (low < 0) & (high > 0)
        needs = [for_interval, np.where(holds_zero, _NO_NEED, for_models)]
    if notation.bounded:
        needs.append(np.where(values < 1 - 1e-6, _to_tell(1 - values), _NO_NEED))
    need = np.maximum.reduce(needs)

    of_column = _of_column(values, need, notation)
    if notation.is_brief and (for_interval > _NO_NEED).any():
        of_column = np.minimum(of_column, np.median(for_interval[for_interval > _NO_NEED]) // 1 + 1)
    decimals = np.maximum(of_column, need)
    decimals = np.maximum(decimals, 2 if notation.percent else 0)
    if notation.is_brief or notation.percent or not notation.bounded:
        # Nothing but zero and rounding reads as zero, however wide its interval is.
        rounding = np.fmax(1e-6 * (high - low), ACCURACY * least_size)
        too_small = 10.0 ** (1 - decimals if notation.is_brief else -decimals)
        vanishes = (abs(numbers) > rounding) & (abs(numbers) < too_small)
        decimals = np.where(vanishes, 1 - _exponent(abs(numbers)), decimals)

    # Decimals that suit the column would be noise on a huge number, or on an R² of −50.
    stands_apart = is_huge | (notation.bounded & (abs(numbers) >= 10))
    three_digits = np.maximum(2 - _exponent(abs(numbers)), [need, for_interval, for_interval])
    return np.where(stands_apart, three_digits, decimals)


def _of_column(values: np.ndarray, need: np.ndarray, notation: Notation) -> np.ndarray | int:
    """Give the usual decimals, or up to two more where most values need them."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    if not len(sizes):
        return 3
    usual = 3 if notation.bounded else 2 - _exponent(np.quantile(sizes, 0.5, method="lower"))
    need_of_most = np.quantile(need[np.isfinite(values)], 0.9, method="higher")
    return np.clip(need_of_most, usual, usual + 2)


def _to_tell_apart(values: np.ndarray, least_size: float) -> np.ndarray:
    """Give the decimals that tell each value from the others in its row."""
    order = np.argsort(values, axis=1)
    ascending = np.take_along_axis(values, order, axis=1)
    steps = _gap(ascending[:, 1:], ascending[:, :-1], least_size)
    # Tied values have no step between them, and so share the steps to their neighbours.
    steps = np.pad(
        np.where(steps < np.inf, steps, np.nan).T, [(1, 1), (0, 0)], constant_values=np.nan
    )
    down, up = pd.DataFrame(steps[:-1]).ffill(), pd.DataFrame(steps[1:]).bfill()
    need = _to_tell(np.fmin(down.to_numpy(), up.to_numpy())).T
    return np.take_along_axis(need, np.argsort(order, axis=1), axis=1)


def _to_tell_from_groups(values: np.ndarray, least_size: float) -> np.ndarray:
    """Tell a few groups apart. Of many, that goes for a dozen from the lowest to the highest."""
    need = _to_tell_apart(values.T, least_size).T
    for model, column in enumerate(values.T):
        levels = np.unique(column[np.isfinite(column)])
        if len(levels) > _MOST_GROUPS:
            marks = levels[np.linspace(0, len(levels) - 1, _MOST_GROUPS).astype(int)]
            need[:, model] = np.median(_to_tell(_gap(marks[1:], marks[:-1], least_size)))
    return need


def _gap(one: np.ndarray, other: np.ndarray, least_size: float) -> np.ndarray:
    """Give the distance, or infinity where it is only rounding and so needs no digits."""
    gap = abs(one - other)
    size = np.maximum(np.maximum(abs(one), abs(other)), least_size)
    return np.where(gap > ACCURACY * size, gap, np.inf)


def _to_tell(gap: np.ndarray) -> np.ndarray:
    """Give the decimals at which two numbers this far apart cannot read the same."""
    return np.where((gap > 0) & (gap < np.inf), -_exponent(gap * (1 - 1e-9)), _NO_NEED)


def _exponent(size: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(np.where((size > 0) & (size < np.inf), size, 1)))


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
