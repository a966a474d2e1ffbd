"""Rows of numbers, and which of them are usable. Both loops and every report decide that here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pandas_fitstats.moments.wide import Real, narrow, widen

# Bits that say why a complete row cannot be used.
NEGATIVE_WEIGHT, INFINITE_VALUE, ZERO_WEIGHT = 1, 2, 4


def is_usable(y: Real, p: Real, w: Real) -> Real:
    """Like ``row_faults``, this runs on arrays in NumPy and on single numbers in the kernel."""
    return np.isfinite(y) & np.isfinite(p) & np.isfinite(w) & (w > 0)


def row_faults(y: Real, p: Real, w: Real) -> Real:
    complete = (y == y) & (p == p) & (w == w)
    infinite = ((abs(y) == np.inf) | (abs(p) == np.inf) | (abs(w) == np.inf)) & (w != 0)
    bits = (w < 0) * NEGATIVE_WEIGHT + infinite * INFINITE_VALUE + (w == 0) * ZERO_WEIGHT
    return complete * bits


def exact_difference(a: Real, b: Real) -> tuple[Real, Real]:
    """Give a − b, and what its rounding left out (Knuth's two-sum)."""
    difference = a - b
    rounded_b = a - difference
    return difference, (a - (difference + rounded_b)) + (rounded_b - b)


def exact_distance(value: tuple[Real, Real], anchor: tuple[Real, Real]) -> Real:
    """Subtract two exact differences, in the order that loses nothing where they are close."""
    return ((value[0] - anchor[0]) + value[1]) - anchor[1]


class Block(NamedTuple):
    """Some rows of an actual and its predictions, each column in its own type."""

    actual: np.ndarray
    predictions: list[np.ndarray]
    weights: np.ndarray | None
    missing: np.ndarray | None  # gaps that no NaN marks
    extra: Sequence[Mapping[Hashable, np.ndarray]] = ()  # per prediction, if terms read any

    def take(self, index: slice | np.ndarray) -> Block:
        missing = None if self.missing is None else self.missing[index]
        return self._with_each_column(lambda column: column[index], missing)

    def as_floats(self) -> Block:
        return self._with_each_column(_as_floats, self.missing)

    def _with_each_column(
        self, change: Callable[[np.ndarray], np.ndarray], missing: np.ndarray | None
    ) -> Block:
        predictions = list(map(change, self.predictions))
        weights = None if self.weights is None else change(self.weights)
        extra = [
            {label: change(column) for label, column in columns.items()} for columns in self.extra
        ]
        return Block(change(self.actual), predictions, weights, missing, extra)

    def without(self, missing: np.ndarray | None) -> Block:
        return self._replace(missing=union([self.missing, missing]))

    def floats(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the actual, the first prediction and the weights as float64.

        A row that misses any value, in an extra column too, has a NaN among these.
        """
        w = np.ones(len(self.actual)) if self.weights is None else _as_floats(self.weights)
        return self.actual_with_gaps(), _as_floats(self.predictions[0]), w

    def actual_with_gaps(self) -> np.ndarray:
        y, missing = _as_floats(self.actual), self._missing_elsewhere()
        return y if missing is None else np.where(missing, np.nan, y)

    def usable(self) -> np.ndarray:
        """Mark the rows that count for the first prediction."""
        y, p, w = self.actual, self.predictions[0], self.weights
        usable = np.isfinite(y) & np.isfinite(p) if w is None else is_usable(y, p, w)
        missing = self._missing_elsewhere()
        return usable if missing is None else usable & ~missing

    def _missing_elsewhere(self) -> np.ndarray | None:
        others = [*self.predictions[1:], *self.extra_columns()]
        missing = union([self.missing, *map(np.isnan, others)])
        return missing if missing is not None and missing.any() else None

    def extra_columns(self) -> list[np.ndarray]:
        return [column for columns in self.extra for column in columns.values()]

    def extra_of(self, model: int) -> Mapping[Hashable, np.ndarray]:
        """Give a prediction's extra columns as float64."""
        columns = self.extra[model] if self.extra else {}
        return {label: _as_floats(column) for label, column in columns.items()}

    def pair(self, model: int) -> Pair:
        y, p = _as_floats(self.actual), _as_floats(self.predictions[model])
        return Pair(y, p, self.extra_of(model), self)

    def pairs(self) -> list[Pair]:
        return [self.pair(model) for model in range(len(self.predictions))]


class Pair:
    """What a term sees of some rows. Steps that several terms share are made once."""

    def __init__(
        self, y: Real, p: Real, columns: Mapping[Hashable, Real], block: Block | None = None
    ) -> None:
        self.y, self.p, self.columns, self._block = y, p, columns, block
        self._made: dict[str, Real] = {}

    @property
    def error(self) -> Real:
        return self._once("error", lambda: self.p - self.y)

    @property
    def abs_error(self) -> Real:
        return self._once("abs_error", lambda: abs(self.error))

    @property
    def abs_actual(self) -> Real:
        return self._once("abs_actual", lambda: abs(self.y))

    def _once(self, name: str, make: Callable[[], Real]) -> Real:
        """Before Python 3.12, ``cached_property`` would make threads wait for each other."""
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    def usable(self) -> np.ndarray:
        """Mark the rows that count. Whatever a term gives for the others is left out."""
        block = self._block or Block(narrow(self.y), [narrow(self.p)], None, None)
        return block.usable()

    def exact_error(self) -> tuple[Real, Real]:
        return self._once("exact_error", lambda: exact_difference(self.p, self.y))

    def widened(self) -> Pair:
        columns = {label: widen(column) for label, column in self.columns.items()}
        return Pair(widen(self.y), widen(self.p), columns, self._block)

    def arrays(self) -> list[Real]:
        return [self.y, self.p, *self.columns.values()]


def _as_floats(column: np.ndarray) -> np.ndarray:
    return column.astype(float, copy=False)


def union(masks: list[np.ndarray | None]) -> np.ndarray | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None
