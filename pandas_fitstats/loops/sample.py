"""Rows as the loops see them: columns and group codes, read one block at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.stats.rows import Block, union
from pandas_fitstats.support.threads import scan

# Reads a slice of rows as numbers, with a mask where NaN alone does not mark the gaps.
Column: TypeAlias = Callable[[slice], tuple[np.ndarray, "np.ndarray | None"]]


class Codes(NamedTuple):
    """Each row's group, as an integer from 0 to size - 1. Some may have no row."""

    rows: int
    size: int
    read: Callable[[slice], np.ndarray]
    part_of: int = 0  # the rows of the whole call, if these are only some of them

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> Codes:
        return cls(len(codes), size, codes.__getitem__)

    def array(self) -> np.ndarray:
        """Give all codes, in the smallest signed type that holds them."""
        codes = np.empty(self.rows, np.min_scalar_type(-max(self.size, 1)))

        def fill(rows: slice) -> None:
            codes[rows] = self.read(rows)

        scan(fill, self.rows)
        return codes


class Sample(NamedTuple):
    """An actual and the predictions that are scored on the same rows."""

    actual: Column
    predictions: list[Column]
    weights: Column | None
    further: Sequence[Mapping[Hashable, Column]] = ()  # per prediction, if terms read any
    # Raises if a column holds integers that float64 would round. A loop may show that none can.
    verify: Callable[[], None] = lambda: None

    def read(self, rows: slice) -> Block:
        masks = []

        def values_of(column: Column) -> np.ndarray:
            values, mask = column(rows)
            masks.append(mask)
            return values

        actual = values_of(self.actual)
        predictions = [values_of(column) for column in self.predictions]
        weights = values_of(self.weights) if self.weights else None
        further = [
            {label: values_of(column) for label, column in columns.items()}
            for columns in self.further
        ]
        return Block(actual, predictions, weights, union(masks), further)

    def split(self, rows: int, most: int = 1) -> list[Sample]:
        """Give samples of at most so many predictions, which still miss all the same rows."""
        if len(self.predictions) <= most:
            return [self]
        missing = np.zeros(rows, bool)
        further = [column for columns in self.further for column in columns.values()]

        def mark(part: slice) -> None:
            for column in [*self.predictions, *further]:
                values, mask = column(part)
                missing[part] |= union([mask, np.isnan(values)])

        scan(mark, rows)
        complete = not missing.any()

        def actual(part: slice) -> tuple[np.ndarray, np.ndarray | None]:
            values, mask = self.actual(part)
            return values, mask if complete else union([mask, missing[part]])

        starts = range(0, len(self.predictions), most)
        return [
            self._replace(
                actual=actual,
                predictions=self.predictions[start : start + most],
                further=self.further[start : start + most],
            )
            for start in starts
        ]
