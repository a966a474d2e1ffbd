"""Rows as the loops see them: columns and group codes, read one block at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.moments.rows import Block, union
from pandas_fitstats.support.threads import in_threads, scan

# Reads a slice of rows as numbers, with a mask where NaN alone does not mark the gaps.
Column: TypeAlias = Callable[[slice], tuple[np.ndarray, "np.ndarray | None"]]

_THREADS_FROM_ROWS = 1 << 15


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
    extra: Sequence[Mapping[Hashable, Column]] = ()  # per prediction, if terms read any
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
        extra = [
            {label: values_of(column) for label, column in columns.items()}
            for columns in self.extra
        ]
        return Block(actual, predictions, weights, union(masks), extra)

    def split(self, rows: int, most: int = 1) -> list[Sample]:
        """Give samples of at most so many predictions, which still miss all the same rows."""
        if len(self.predictions) <= most:
            return [self]
        missing = np.zeros(rows, bool)
        extra = [column for columns in self.extra for column in columns.values()]

        def mark(part: slice) -> None:
            for column in [*self.predictions, *extra]:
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
                extra=self.extra[start : start + most],
            )
            for start in starts
        ]


def column_of(values: np.ndarray, missing: np.ndarray | None = None) -> Column:
    return lambda rows: (values[rows], None if missing is None else missing[rows])


def floats(column: Column, rows: slice) -> np.ndarray:
    """Read a column as float64, with NaN in its gaps."""
    values, missing = column(rows)
    values = values.astype(float, copy=False)
    return values if missing is None or not missing.any() else np.where(missing, np.nan, values)


class ColumnSet(NamedTuple):
    columns: list[Column]
    weights: Column | None

    def read(self, rows: slice) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Give the columns and the weights as float64, with NaN in their gaps."""
        weights = None if self.weights is None else floats(self.weights, rows)
        return [floats(column, rows) for column in self.columns], weights

    def held(self, rows: int) -> ColumnSet:
        """Convert once any column that is converted as it is read, ahead of many ``take``."""
        columns = [column_of(*column(slice(0, rows))) for column in self.columns]
        return ColumnSet(columns, self.weights and column_of(*self.weights(slice(0, rows))))

    def take(self, positions: np.ndarray) -> ColumnSet:
        """Copy the rows at these positions."""
        span = slice(0, int(positions.max(initial=-1)) + 1)

        def taken(column: Column) -> Column:
            values, missing = column(span)
            gaps = None if missing is None else missing.take(positions)
            return column_of(values.take(positions), gaps)

        if len(positions) >= _THREADS_FROM_ROWS:
            columns = in_threads(taken, self.columns)
        else:
            columns = [taken(column) for column in self.columns]
        return ColumnSet(columns, self.weights and taken(self.weights))


def largest_size(columns: list[np.ndarray]) -> np.ndarray:
    """Give each row one value that stands for all: it is NaN if any is, or else infinite."""
    largest = abs(columns[0])
    for values in columns[1:]:
        np.maximum(largest, abs(values), out=largest)
    return largest


def rows_of_groups(codes: Codes, group_of_code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the rows whose code has a group other than -1, beside that group."""
    wanted = group_of_code >= 0

    def find(part: slice) -> tuple[np.ndarray, np.ndarray]:
        part_codes = codes.read(part)
        rows = np.flatnonzero(wanted.take(part_codes))
        return rows + part.start, group_of_code.take(part_codes.take(rows))

    positions, groups = zip(*scan(find, codes.rows), strict=True)
    return np.concatenate(positions), np.concatenate(groups)


def without_empty(codes: Codes) -> tuple[np.ndarray, Codes]:
    """List the codes that have rows, and number the rows by their position in that list."""
    has_rows = np.zeros(codes.size, bool)
    scan(lambda part: has_rows.put(codes.read(part), True), codes.rows)
    occupied = np.flatnonzero(has_rows)
    position = numbering(occupied, codes.size)

    def read(part: slice) -> np.ndarray:
        return position.take(codes.read(part))

    return occupied, codes._replace(size=max(len(occupied), 1), read=read)


def numbering(chosen: np.ndarray, size: int) -> np.ndarray:
    """Give each of ``size`` codes its position among the chosen ones, or -1."""
    positions = np.full(size, -1)
    positions[chosen] = np.arange(len(chosen))
    return positions
