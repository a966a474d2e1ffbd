"""How many digits a score shows: about three, and more where it takes more to tell scores apart."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.inference import ACCURACY
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.wide import quiet

_MOST_GROUPS = 12  # among more, some are bound to agree in their leading digits
_NO_NEED = -400.0  # fewer decimals than any float64 has


class Digits(NamedTuple):
    decimals: int
    scientific: bool = False
    percent: bool = False
    bounded: bool = False  # 1 is a perfect score

    def text(self, value: float) -> str:
        text = self._rounded(value)
        if text == self._rounded(-0.0):
            return text[1:]
        if self.bounded and value < 1 - ACCURACY and text == self._rounded(1):
            step = 10.0 ** -(self.decimals + 2 * self.percent)
            return f">{self._rounded(1 - step)}"  # only a perfect fit reads as one
        return text

    def _rounded(self, value: float) -> str:
        notation = "e" if self.scientific else "%" if self.percent else "f"
        return f"{value:,.{self.decimals}{notation}}"

    @property
    def excel(self) -> str:
        fraction = "." * bool(self.decimals) + "0" * self.decimals
        return f"0{fraction}E+00" if self.scientific else f"#,##0{fraction}{'%' * self.percent}"


@quiet
def choose_digits(numbers: np.ndarray, metric: Metric, fixed: int | None = None) -> np.ndarray:
    """Give the ``Digits`` of each number: values, low and high ends, by group and model."""
    bounded, size = metric.scale.high == 1, abs(numbers)
    far = size >= (1e5 if bounded else 1e10)
    if fixed is None:
        decimals = _decimals(numbers, far, metric)
        scientific = far | ((size < 1e-4) & (size > 0) & (decimals > 6))
        shown = np.where(scientific, decimals + _exponent(size), decimals - 2 * metric.percent)
        shown = np.where((size == 0) & (shown > 6), 0, np.clip(shown, 2 * scientific, 16))
    else:
        scientific, shown = far, np.full(numbers.shape, fixed)
    make = np.frompyfunc(_digits, 4, 1)
    return make(shown.astype(int), scientific, metric.percent, bounded)


_digits = lru_cache(maxsize=None)(Digits)  # a large table shares a few of them


def significant(value: float, count: int = 3, resolution: float = np.inf) -> str:
    """Write a number alone, with more digits if it takes more to show a step of this size."""
    if not value:
        return "0"
    exponent = int(_exponent(np.array(abs(value))))
    count = int(min(max(count, exponent + 1 + _to_tell(np.array(resolution))), 16))
    if -5 < exponent < 10:
        return Digits(max(count - 1 - exponent, 0)).text(value)
    return Digits(count - 1, scientific=True).text(value)


def _decimals(numbers: np.ndarray, far: np.ndarray, metric: Metric) -> np.ndarray:
    """Give a column one count of decimals, and more only to the few numbers that need them."""
    values, low, high = numbers
    bounded = metric.scale.high == 1
    floor = 1.0 if bounded else 0.0
    for_interval = _to_tell(_gap(low, high, floor))
    needs = [for_interval, _from_neighbours(values, floor), _from_other_groups(values, floor)]
    if bounded:
        needs.append(np.where(values < 1 - 1e-6, _to_tell(1 - values), _NO_NEED))
    need = np.maximum.reduce(needs)

    sizes = abs(values[np.isfinite(values) & (values != 0)])
    usual = 3 if bounded or not len(sizes) else 2 - _exponent(_quantile(sizes, 0.5, "lower"))
    most_need = _quantile(need[np.isfinite(values)], 0.9, "higher") if len(sizes) else usual
    own = np.maximum(np.clip(most_need, usual, usual + 2), need)
    own = np.maximum(own, 2 * metric.percent)
    if metric.percent or not bounded:  # nothing but zero reads as zero
        vanishes = (values != 0) & (abs(values) < 10.0**-own)
        own = np.where(vanishes, 1 - _exponent(abs(values)), own)
    # Decimals that suit the column would be noise on a huge number, or on an R² of −50.
    short = np.maximum(2 - _exponent(abs(numbers)), [need, for_interval, for_interval])
    return np.where(far | (bounded & (abs(numbers) >= 10)), short, own)


def _from_neighbours(values: np.ndarray, floor: float) -> np.ndarray:
    """Give the decimals that tell each value from the others in its row."""
    need = np.full(values.shape, _NO_NEED)
    for other in values.T:
        need = np.maximum(need, _to_tell(_gap(values, other[:, None], floor)))
    return need


def _from_other_groups(values: np.ndarray, floor: float) -> np.ndarray:
    """Tell a few groups apart. Of many, that goes for a dozen from the lowest to the highest."""
    need = np.full(values.shape, _NO_NEED)
    for column, own in zip(values.T, need.T, strict=True):
        levels = np.unique(column[np.isfinite(column)])
        if len(levels) > _MOST_GROUPS:
            marks = levels[np.linspace(0, len(levels) - 1, _MOST_GROUPS).astype(int)]
            own[:] = np.median(_to_tell(_gap(marks[1:], marks[:-1], floor)))
        else:
            for level in levels:
                own[:] = np.maximum(own, _to_tell(_gap(column, level, floor)))
    return need


def _gap(a: np.ndarray, b: np.ndarray, floor: float) -> np.ndarray:
    gap = abs(a - b)
    return np.where(gap > ACCURACY * np.maximum(np.maximum(abs(a), abs(b)), floor), gap, np.inf)


def _to_tell(gap: np.ndarray) -> np.ndarray:
    """Give the decimals at which two numbers this far apart cannot read the same."""
    return np.where((gap > 0) & (gap < np.inf), -_exponent(gap * (1 - 1e-9)), _NO_NEED)


def _exponent(size: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(np.where((size > 0) & (size < np.inf), size, 1)))


def _quantile(values: np.ndarray, share: float, method: str) -> np.ndarray:
    return np.quantile(values, share, method=method)  # type: ignore[call-overload]
