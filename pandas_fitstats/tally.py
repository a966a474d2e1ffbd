"""Moments with their keys: all that is kept of the rows, whichever front end read them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.columns import samples
from pandas_fitstats.inputs.encoding import Encoding
from pandas_fitstats.inputs.grouping import first_rows, group
from pandas_fitstats.inputs.keys import KeyColumn, key_columns
from pandas_fitstats.numeric.accumulate import accumulate
from pandas_fitstats.numeric.moments import Moments, RowMoments
from pandas_fitstats.numeric.pooling import Ranges, pool
from pandas_fitstats.numeric.rows import StrayCodeError
from pandas_fitstats.request import Request


class Key(NamedTuple):
    name: Hashable
    codes: np.ndarray  # one per cell
    labels: Callable[[np.ndarray], Any]
    missing: int
    periodic: bool  # its codes count consecutive periods

    def take(self, index: np.ndarray) -> Key:
        return self._replace(codes=self.codes[index])

    def is_missing(self) -> np.ndarray:
        return np.asarray(self.codes == self.missing)


@dataclass(frozen=True)
class Tally:
    """Cells, one per combination of keys, in the sorted order of those keys."""

    keys: list[Key]
    moments: list[Moments]  # per pair of columns
    first: np.ndarray | None = None  # with sort=False, each cell's first row

    def __len__(self) -> int:
        return len(self.moments[0])

    def take(self, index: np.ndarray) -> Tally:
        first = None if self.first is None else self.first[index]
        return Tally(
            [key.take(index) for key in self.keys], [m[index] for m in self.moments], first
        )

    def runs(self, depth: int) -> Ranges:
        """Find the cells under each combination of the first few keys."""
        return Ranges.of_runs([key.codes for key in self.keys[:depth]], len(self))

    def pooled(self, keys: list[Key]) -> Tally:
        """Merge the cells that agree in these keys."""
        order = _sorting([key.codes for key in keys], len(self))
        runs = Ranges.of_runs([key.codes[order] for key in keys], len(self))

        def pooled(m: Moments) -> Moments:
            return pool(lambda index: m.take(np.where(index < 0, -1, order[index])), runs)

        return Tally(
            [key.take(order[runs.first]) for key in keys],
            [pooled(m) for m in self.moments],
            None if self.first is None else np.minimum.reduceat(self.first[order], runs.first),
        )

    def with_within(self, values: Sequence[Any]) -> Tally:
        return replace(
            self,
            moments=[replace(m, syy_within=x) for m, x in zip(self.moments, values, strict=True)],
        )

    def complete(self, depth: int) -> np.ndarray:
        """Mark the cells in which none of the first few keys is missing."""
        return ~np.any(
            [np.zeros(len(self), bool), *(key.is_missing() for key in self.keys[:depth])], axis=0
        )


def _sorting(columns: list[np.ndarray], size: int) -> np.ndarray:
    return np.lexsort(columns[::-1]) if columns else np.arange(size)


def keys_of(
    columns: Sequence[KeyColumn], encodings: Sequence[Encoding], codes: Sequence[np.ndarray]
) -> list[Key]:
    return [
        Key(column.name, own, encoding.labels, encoding.missing, column.grouper is not None)
        for column, encoding, own in zip(columns, encodings, codes, strict=True)
    ]


class FrameReader:
    """Checks a request against a frame, and makes the one pass over its rows."""

    def __init__(
        self,
        frame: pd.DataFrame,
        request: Request,
        encode: Callable[[KeyColumn, bool], Encoding] = KeyColumn.encode,
    ) -> None:
        self.request = request
        self.samples = samples(frame, request)
        self.columns = key_columns(frame, request)
        for guess in (True, False):
            with suppress(StrayCodeError):
                self.encodings = [encode(column, guess) for column in self.columns]
                self.grouping = group([encoding.codes for encoding in self.encodings], len(frame))
                self.tally = self._accumulate()
                break

    def _accumulate(self) -> Tally:
        codes = self.grouping.codes
        pairs: dict[int, Moments] = {}
        for sample, positions in self.samples:
            cells, moments = accumulate(sample, codes, self.request.needs)
            pairs |= self._by_pair(positions, moments)
        keys = keys_of(self.columns, self.encodings, self.grouping.split(cells))
        first = None if self.request.sort else first_rows(codes, cells)
        return Tally(keys, [pairs[i] for i in sorted(pairs)], first)

    def rows(self) -> list[RowMoments]:
        """Give each pair's rows cell by cell, without those that ``dropna`` leaves out."""
        codes, whole = self.grouping.codes.array(), slice(0, self.grouping.codes.rows)
        order = np.argsort(codes, kind="stable")
        if self.request.dropna:
            for encoding in self.encodings[: len(self.request.by)]:
                order = order[encoding.codes.array()[order] != encoding.missing]
        unplaced = None
        if self.request.cluster is not None:
            unplaced = self.encodings[-1].codes.array() == self.encodings[-1].missing
        pairs: dict[int, RowMoments] = {}
        for sample, positions in self.samples:
            blocks = [one.read(whole).without(unplaced) for one in sample.apart()]
            rows = [RowMoments(block, order, self.request.needs) for block in blocks]
            pairs |= self._by_pair(positions, rows)
        return [pairs[i] for i in sorted(pairs)]

    def _by_pair(self, positions: list[int], items: list[Any]) -> dict[int, Any]:
        if self.request.baseline is not None:
            items = [replace(item, baseline=items[-1]) for item in items[:-1]]
        return dict(zip(positions, items, strict=True))
