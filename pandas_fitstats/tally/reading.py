"""The one pass over a frame, which leaves a tally."""

from __future__ import annotations

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import first_rows, group, occupied
from pandas_fitstats.inputs.keys import key_columns
from pandas_fitstats.inputs.samples import SharedRows, samples
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.sorting import stable_order
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.overlap import Overlap
from pandas_fitstats.tally.tally import Tally, keys_of

if TYPE_CHECKING:
    from pandas_fitstats.tally.plan import Encode, Plan, PredictionPlan


class FrameReader:
    """Codes the keys of a frame, and adds up by those codes the samples that a subclass finds."""

    samples: list[SharedRows]
    cells: np.ndarray  # the code of each cell of the tally

    def __init__(self, frame: pd.DataFrame, plan: Plan, encode: Encode) -> None:
        self.frame, self.plan = frame, plan
        self.key_columns = key_columns(frame, plan.keys, plan.columns.missing == "raise")
        self.encodings = [encode(column) for column in self.key_columns]
        self._check_size()
        self.grouping = group([encoding.codes for encoding in self.encodings], len(frame))

    def _check_size(self) -> None:
        """Refuse too large a call from its keys alone, before any sums are allocated."""
        keys = [encoding.codes for encoding in self.encodings]
        if self.plan.keys.inner:
            keys.pop()
        at_most = min(math.prod(codes.size for codes in keys), max(len(self.frame), 1))
        try:
            self.plan.check_cells(at_most)
        except ValueError:
            pass
        else:
            return
        # Only now is it worth counting the combinations that have rows.
        self.plan.check_cells(len(occupied(group(keys, len(self.frame)).codes)))

    @cached_property
    def tally(self) -> Tally:
        """Add up the moments of each pair of the samples."""
        pairs: dict[int, Moments] = {}
        for sample, positions in self.samples:
            self.cells, moments = accumulate(sample, self.grouping.codes, self.plan.needs)
            pairs |= _by_pair(positions, moments)
        return self.with_keys([pairs[position] for position in sorted(pairs)])

    def with_keys(self, moments: list[Moments]) -> Tally:
        keys = keys_of(self.key_columns, self.encodings, self.grouping.split(self.cells))
        first = None if self.plan.keys.sort else first_rows(self.grouping.codes, self.cells)
        return Tally(keys, moments, first)

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.grouping.codes.array()

    def runs(self, order: np.ndarray) -> Ranges:
        """Find each cell's rows in an order that ``rows`` gave."""
        codes = self._codes if len(order) == len(self._codes) else self._codes[order]
        counts = np.bincount(codes)
        return Ranges.end_to_end(counts[counts > 0])

    def overlap(self) -> Overlap:
        """Look at the rows again only where the pass over them has found none to use."""
        moments = self.tally.moments
        unused = [rows for rows in self.samples if not moments[rows.positions[0]].n.any()]
        return Overlap.of(unused, len(moments), len(self.frame))

    def refuse_no_overlap(self) -> None:
        if len(self.tally.moments) > 1:
            self.overlap().refuse_none(self.plan.columns)

    def rows(self, among: np.ndarray | None = None) -> list[RowMoments]:
        """Give each pair's rows cell by cell, without those that ``dropna`` leaves out.

        ``among`` lists the rows to take, in the order that they are to have within a cell.
        """
        keys, count, size = self.plan.keys, len(self.frame), self.grouping.codes.size
        if among is None:
            order = stable_order(self._codes, size)
        else:
            order = among[stable_order(self._codes[among], size)]
        if keys.dropna:
            for encoding in self.encodings[: keys.depth]:
                order = order[encoding.codes.array()[order] != encoding.missing]
        without_unit = None
        if keys.inner:
            without_unit = self.encodings[-1].codes.array() == self.encodings[-1].missing

        pairs: dict[int, RowMoments] = {}
        for sample, positions in self.samples:
            blocks = [one.read(slice(0, count)) for one in sample.split(count)]
            rows = [
                RowMoments(block.without(without_unit), order, self.plan.needs) for block in blocks
            ]
            pairs |= _by_pair(positions, rows)
        return [pairs[position] for position in sorted(pairs)]


class PredictionReader(FrameReader):
    plan: PredictionPlan

    def __init__(self, frame: pd.DataFrame, plan: PredictionPlan, encode: Encode) -> None:
        self.samples = samples(frame, plan.columns)
        super().__init__(frame, plan, encode)

    def batches(self, most: int) -> Iterator[tuple[list[int], PredictionReader]]:
        """Give a reader and a plan for at most so many predictions at a time, by their positions.

        All have the same cells, and drop the rows that the whole call does.
        """
        columns = self.plan.columns
        for shared in self.samples:
            for sample, positions in shared.batches(len(self.frame), most):
                batch = copy(self)
                vars(batch).pop("tally", None)
                batch.plan = replace(self.plan, columns=columns.only(positions))
                batch.samples = [SharedRows(sample, list(range(len(positions))))]
                if positions[0] == shared.positions[0] and not batch.tally.moments[0].n.any():
                    Overlap.of([shared], len(columns), len(self.frame)).refuse_none(columns)
                yield positions, batch


def _by_pair(positions: list[int], items: list[Any]) -> dict[int, Any]:
    """Place what a sample gave for each prediction. One item more is the baseline's."""
    if len(items) > len(positions):
        *items, baseline = items
        items = [replace(item, baseline=baseline) for item in items]
    return dict(zip(positions, items, strict=True))
