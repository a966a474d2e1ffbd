"""The one pass over a frame, which leaves the moments of its cells."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.columns import Columns, Predictions
from pandas_fitstats.engine.accumulate import accumulate
from pandas_fitstats.engine.sample import Column, Sample
from pandas_fitstats.engine.sorting import stable_order
from pandas_fitstats.inputs.key_columns import KeyColumn, key_columns
from pandas_fitstats.inputs.samples import SharedRows, samples
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.keys.grouping import first_rows, group, occupied
from pandas_fitstats.moments.state import Moments, RowMoments
from pandas_fitstats.pipeline.cells import Cells, keys_of
from pandas_fitstats.support.threads import blocks

Encode: TypeAlias = Callable[[KeyColumn], Encoding]

_BLOCK = 1 << 16

_FEWEST_MODELS = 8  # as many as share a pass over the rows
_CELLS = 1 << 18  # of all models of a batch, unless the fewest have more


class Overlap(NamedTuple):
    """For each pair of columns, whether some row has its actual and..."""

    common: np.ndarray  # all predictions of that actual
    itself: np.ndarray  # its own prediction
    others: np.ndarray  # all the other predictions

    @classmethod
    def of(cls, samples: Sequence[SharedRows], pairs: int, rows: int) -> Overlap:
        """Look at the rows of these samples. The pairs of any others are known to overlap."""
        marks = np.ones((3, pairs), bool)
        for sample, positions in samples:
            if len(positions) > 1:
                parts = blocks(rows, _BLOCK)
                by_block = [_in_block(sample, len(positions), part) for part in parts]
                marks[:, positions] = np.any(by_block, axis=0)
        return cls(*marks)

    @classmethod
    def union(cls, parts: Sequence[Overlap]) -> Overlap:
        return cls(*np.any(parts, axis=0))

    def refuse_none(self, columns: Columns) -> None:
        deprived = self.itself & ~self.common
        if not isinstance(columns, Predictions) or not deprived.any():
            return
        actual = columns.actuals[int(deprived.argmax())].name
        competitors = np.array([other.name == actual for other in columns.actuals])
        empty, lone_obstacles = competitors & ~self.itself, competitors & self.others
        blamed = next(marks for marks in (empty, lone_obstacles, competitors) if marks.any())
        names = ", ".join(repr(columns.predictions[i].name) for i in np.flatnonzero(blamed))
        raise ValueError(
            f"{columns.predictions[0].column.argument}: the gaps in {names} leave no row on which "
            'all models can be scored. Use missing="pairwise" to score each on its own rows.'
        )


def _in_block(sample: Sample, models: int, rows: slice) -> np.ndarray:
    def missing(column: Column) -> np.ndarray:
        values, mask = column(rows)
        return np.isnan(values) if mask is None else mask | np.isnan(values)

    def of_model(model: int) -> list[Column]:
        return [sample.predictions[model], *(sample.extra[model].values() if sample.extra else ())]

    def any_missing(columns: list[Column]) -> np.ndarray:
        return np.any([missing(column) for column in columns], axis=0)

    baseline = of_model(models) if len(sample.predictions) > models else []
    present = ~any_missing([sample.actual, *baseline, *filter(None, [sample.weights])])
    gaps = np.array([any_missing(of_model(model))[present] for model in range(models)])
    count = gaps.sum(axis=0)
    common, itself, others = np.broadcast_to(count == 0, gaps.shape), ~gaps, count == gaps
    return np.array([marks.any(axis=1) for marks in (common, itself, others)])


class FrameReader:
    """Codes the keys of a frame, and adds up by those codes the samples that a subclass finds."""

    samples: list[SharedRows]
    cells: Cells  # once the rows are summed
    cell_codes: np.ndarray  # the code of each of them

    def __init__(self, frame: pd.DataFrame, plan: Call, encode: Encode) -> None:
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

    def sum(self) -> Cells:
        """Make the pass over the rows, and keep its cells for whatever goes back to them."""
        self.cell_codes, moments = self._sum()
        keys = keys_of(self.key_columns, self.encodings, self.grouping.split(self.cell_codes))
        first = None if self.plan.keys.sort else first_rows(self.grouping.codes, self.cell_codes)
        self.cells = Cells(keys, moments, first)
        return self.cells

    def _sum(self) -> tuple[np.ndarray, list[Moments]]:
        """Give the codes that have rows, and their moments for each pair of columns."""
        pairs: dict[int, Moments] = {}
        for sample, positions in self.samples:
            cell_codes, moments = accumulate(sample, self.grouping.codes, self.plan.needs)
            pairs |= _by_pair(positions, moments)
        return cell_codes, [pairs[position] for position in sorted(pairs)]

    def overlap(self) -> Overlap:
        """Look at the rows again only where the pass over them has found none to use."""
        moments = self.cells.moments
        unused = [rows for rows in self.samples if not moments[rows.positions[0]].n.any()]
        return Overlap.of(unused, len(moments), len(self.frame))

    def refuse_no_overlap(self) -> None:
        if len(self.cells.moments) > 1:
            self.overlap().refuse_none(self.plan.columns)

    def rows(self) -> list[RowMoments]:
        """Give each pair's rows cell by cell, without those that ``dropna`` leaves out."""
        keys, count, codes = self.plan.keys, len(self.frame), self.grouping.codes
        order = stable_order(codes.array(), codes.size)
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


class Batch(NamedTuple):
    """The cells of some of a call's predictions. Most calls have one batch, of all of them."""

    cells: Cells
    reader: FrameReader | None  # there is none where the rows came in chunks
    positions: list[int]  # of its predictions among those of the call

    @classmethod
    def of_all(cls, cells: Cells, reader: FrameReader | None = None) -> Batch:
        return cls(cells, reader, list(range(len(cells.moments))))


class PredictionReader(FrameReader):
    def __init__(self, frame: pd.DataFrame, plan: Call, encode: Encode) -> None:
        assert isinstance(plan.columns, Predictions), "Other columns have readers of their own."
        self._columns = plan.columns
        self.samples = samples(frame, plan.columns)
        super().__init__(frame, plan, encode)

    def has_many_cells(self) -> bool:
        """Say if the cells of all models together could outgrow the frame and the result."""
        keys = self.plan.keys
        if not (keys.outer or (keys.cluster and self.plan.leaves_units_out)):
            return False
        return len(self._columns) > self._models_per_batch()

    def sum_in_batches(self) -> Iterator[Batch]:
        """Sum a few models at a time. All drop the same rows, and have the same cells."""
        for shared in self.samples:
            for part in shared.batches(len(self.frame), self._models_per_batch()):
                yield self._sum_part(part, shared)

    def _models_per_batch(self) -> int:
        cells = min(self.grouping.codes.size, len(self.frame))
        return max(_CELLS // max(cells, 1), _FEWEST_MODELS)

    def _sum_part(self, part: SharedRows, whole: SharedRows) -> Batch:
        reader = copy(self)
        reader.plan = replace(self.plan, columns=self._columns.only(part.positions))
        reader.samples = [SharedRows(part.sample, list(range(len(part.positions))))]
        cells = reader.sum()
        if part.positions[0] == whole.positions[0] and not cells.moments[0].n.any():
            Overlap.of([whole], len(self._columns), len(self.frame)).refuse_none(self._columns)
        return Batch(cells, reader, part.positions)


def _by_pair(positions: list[int], items: list[Any]) -> dict[int, Any]:
    """Place what a sample gave for each prediction. One item more is the baseline's."""
    if len(items) > len(positions):
        *items, baseline = items
        items = [replace(item, baseline=baseline) for item in items]
    return dict(zip(positions, items, strict=True))


def group_of_codes(groups: Cells, reader: FrameReader) -> np.ndarray:
    """Number each code by its group, or after the last group if its rows are left out."""
    cells, keys = reader.cells, reader.plan.keys
    kept = cells.complete(keys.depth if keys.dropna else 0)
    # Both are sorted by key, so the cells of each group lie end to end.
    owner = np.cumsum(rows_of(groups)).searchsorted(np.cumsum(rows_of(cells) * kept))
    if keys.inner:
        kept &= ~cells.keys[-1].is_missing()
    group_of = np.full(reader.grouping.codes.size, len(groups))
    group_of[reader.cell_codes[kept]] = owner[kept]
    return group_of


def rows_of(cells: Cells) -> np.ndarray:
    """Count each cell's rows. Its moments may have further axes, as for the pairs of ``corr``."""
    rows = cells.moments[0].rows
    return rows[(slice(None), *[0] * (rows.ndim - 1))]
