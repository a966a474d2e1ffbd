"""Rows as the loops see them: columns and group codes, read one block at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.numeric.engine import scan

# Reads a slice of rows as contiguous numbers, with a mask where NaN alone does not mark the gaps.
Column: TypeAlias = Callable[[slice], tuple[np.ndarray, "np.ndarray | None"]]


class StrayCodeError(Exception):
    """A key is not among those that were guessed from a sample."""


class Codes(NamedTuple):
    """Each row's group, as an integer from 0 to size - 1. Some may have no row."""

    rows: int
    size: int
    read: Callable[[slice], np.ndarray]
    unchecked: Callable[[slice], np.ndarray] | None = None  # faster, but may give stray codes

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> Codes:
        return cls(len(codes), size, codes.__getitem__)

    def array(self) -> np.ndarray:
        """Give all codes, in the smallest signed type that holds them."""
        codes = np.empty(self.rows, np.min_scalar_type(-max(self.size, 1)))
        scan(lambda rows: codes.__setitem__(rows, self.read(rows)), self.rows)
        return codes


class Block(NamedTuple):
    """Some rows of a sample."""

    actual: np.ndarray
    predictions: list[np.ndarray]
    weights: np.ndarray | None
    missing: np.ndarray | None

    def take(self, index: np.ndarray) -> Block:
        weights, missing = (x if x is None else x[index] for x in (self.weights, self.missing))
        return Block(self.actual[index], [p[index] for p in self.predictions], weights, missing)

    def without(self, missing: np.ndarray | None) -> Block:
        return self._replace(missing=_union([self.missing, missing]))

    def floats(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the actual, the first prediction and the weights as float64.

        A row that misses any value has a NaN among these.
        """
        y, p = self.actual.astype(float, copy=False), self.predictions[0].astype(float, copy=False)
        missing = _union([self.missing, *map(np.isnan, self.predictions[1:])])
        if missing is not None and missing.any():
            y = np.where(missing, np.nan, y)
        w = np.ones(len(y)) if self.weights is None else self.weights.astype(float, copy=False)
        return y, p, w


class Sample(NamedTuple):
    """An actual and the predictions that are scored on the same rows."""

    actual: Column
    predictions: list[Column]
    weights: Column | None

    def read(self, rows: slice) -> Block:
        y, y_mask = self.actual(rows)
        w, w_mask = self.weights(rows) if self.weights else (None, None)
        predictions, masks = zip(*(column(rows) for column in self.predictions), strict=True)
        return Block(y, list(predictions), w, _union([y_mask, w_mask, *masks]))

    def apart(self) -> list[Sample]:
        """Give a sample for each prediction, which still misses the rows that the others miss."""
        if len(self.predictions) == 1:
            return [self]

        def actual(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
            block = self.read(rows)
            return block.actual, _union([block.missing, *map(np.isnan, block.predictions)])

        return [Sample(actual, [column], self.weights) for column in self.predictions]


def _union(masks: list[np.ndarray | None]) -> np.ndarray | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None
