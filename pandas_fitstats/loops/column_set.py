"""Several columns of the same rows, none of which is an actual or a prediction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.columns import column_of, floats
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.support.threads import in_threads, scan

_THREADS_FROM_ROWS = 1 << 15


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
