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
        scan(lambda rows: codes.__setitem__(rows, self.read(rows)), self.rows)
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
        y, y_mask = self.actual(rows)
        w, w_mask = self.weights(rows) if self.weights else (None, None)
        predictions, masks = zip(*(column(rows) for column in self.predictions), strict=True)
        block = Block(y, list(predictions), w, union([y_mask, w_mask, *masks]))
        for columns in self.further:
            block = _with_further(block, columns, rows)
        return block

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
                predictions=self.predictions[at : at + most],
                further=self.further[at : at + most],
            )
            for at in starts
        ]


def _with_further(block: Block, columns: Mapping[Hashable, Column], rows: slice) -> Block:
    """Add the further columns of the next prediction.

    The actual takes over their NaNs, and the prediction their infinities, so no loop needs to look.
    """
    model = len(block.further)
    actual, predictions, further = block.actual, list(block.predictions), {}
    for name, column in columns.items():
        values, mask = column(rows)
        further[name] = values = values.astype(float, copy=False)
        block = block.without(mask)
        if not np.isfinite(values).all():
            actual = np.where(np.isnan(values), np.nan, actual)
            spoiled = np.isinf(values) & ~np.isnan(predictions[model])
            predictions[model] = np.where(spoiled, values, predictions[model])
    return block._replace(actual=actual, predictions=predictions, further=[*block.further, further])
