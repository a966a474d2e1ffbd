"""The one pass over a frame, which leaves a tally."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import first_rows, group
from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.inputs.keys import KeyColumn, key_columns
from pandas_fitstats.inputs.samples import samples
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.tally.size import check_size_first
from pandas_fitstats.tally.tally import Tally, keys_of


class FrameReader:
    """Checks a request against a frame, and makes the one pass over its rows."""

    cells: np.ndarray  # the code of each cell of the tally

    def __init__(
        self,
        frame: pd.DataFrame,
        request: Request,
        encode: Callable[[KeyColumn], Encoding] = KeyColumn.encode,
    ) -> None:
        self.request = request
        self.samples = samples(frame, request)
        self.columns = key_columns(frame, request)
        self._group([encode(column) for column in self.columns], len(frame))
        self.tally = self._accumulate()

    def _group(self, encodings: list[Encoding], rows: int) -> None:
        check_size_first(encodings, self.request)
        self.encodings = encodings
        self.grouping = group([encoding.codes for encoding in encodings], rows)

    def _accumulate(self) -> Tally:
        pairs: dict[int, Moments] = {}
        for sample, positions in self.samples:
            self.cells, moments = accumulate(sample, self.grouping.codes, self.request.needs)
            pairs |= self._by_pair(positions, moments)
        return self._with_keys([pairs[i] for i in sorted(pairs)])

    def _with_keys(self, moments: list[Moments]) -> Tally:
        keys = keys_of(self.columns, self.encodings, self.grouping.split(self.cells))
        first = None if self.request.sort else first_rows(self.grouping.codes, self.cells)
        return Tally(keys, moments, first)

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
            blocks = [one.read(whole).without(unplaced) for one in sample.split(whole.stop)]
            rows = [RowMoments(block, order, self.request.needs) for block in blocks]
            pairs |= self._by_pair(positions, rows)
        return [pairs[i] for i in sorted(pairs)]

    def _by_pair(self, positions: list[int], items: list[Any]) -> dict[int, Any]:
        if self.request.baseline is not None:
            items = [replace(item, baseline=items[-1]) for item in items[:-1]]
        return dict(zip(positions, items, strict=True))
