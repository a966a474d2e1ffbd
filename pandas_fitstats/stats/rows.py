"""Rows of numbers, and which of them are usable. Both loops and every report decide that here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pandas_fitstats.stats.wide import Real, widen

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


class Block(NamedTuple):
    """Some rows of an actual and its predictions, each column in its own type."""

    actual: np.ndarray
    predictions: list[np.ndarray]
    weights: np.ndarray | None
    missing: np.ndarray | None  # gaps that no NaN marks
    further: Sequence[Mapping[Hashable, np.ndarray]] = ()  # per prediction, if terms read any

    def take(self, index: slice | np.ndarray) -> Block:
        return Block(
            self.actual[index],
            [p[index] for p in self.predictions],
            None if self.weights is None else self.weights[index],
            None if self.missing is None else self.missing[index],
            [{name: x[index] for name, x in columns.items()} for columns in self.further],
        )

    def without(self, missing: np.ndarray | None) -> Block:
        return self._replace(missing=union([self.missing, missing]))

    def floats(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the actual, the first prediction and the weights as float64.

        A row that misses any value has a NaN among these.
        """
        y, p = self.actual.astype(float, copy=False), self.predictions[0].astype(float, copy=False)
        missing = union([self.missing, *map(np.isnan, self.predictions[1:])])
        if missing is not None and missing.any():
            y = np.where(missing, np.nan, y)
        w = np.ones(len(y)) if self.weights is None else self.weights.astype(float, copy=False)
        return y, p, w

    def further_of(self, model: int) -> Mapping[Hashable, np.ndarray]:
        return self.further[model] if self.further else {}

    def pair(self, model: int) -> Pair:
        y, p = (x.astype(float, copy=False) for x in (self.actual, self.predictions[model]))
        return Pair(y, p, self.further_of(model), self)


class Pair:
    """What a term sees of some rows. Steps that several terms share are made once."""

    def __init__(self, y: Real, p: Real, columns: Mapping[Hashable, Real], block: Block) -> None:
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
        return is_usable(*self._block.floats())

    def exact_error(self) -> tuple[Real, Real]:
        """Give p − y, and what its rounding left out (Knuth's two-sum)."""
        rounded_y = self.p - self.error
        return self.error, (self.p - (self.error + rounded_y)) + (rounded_y - self.y)

    def widened(self) -> Pair:
        columns = {label: widen(column) for label, column in self.columns.items()}
        return Pair(widen(self.y), widen(self.p), columns, self._block)

    def arrays(self) -> list[Real]:
        return [self.y, self.p, *self.columns.values()]


def union(masks: list[np.ndarray | None]) -> np.ndarray | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None
