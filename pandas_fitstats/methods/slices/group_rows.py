"""The rows of one group, with the columns of one prediction and of its baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.rows import Block, Pair
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.support.threads import blocks, scan
from pandas_fitstats.tally.reading import FrameReader

Rows: TypeAlias = slice | np.ndarray

MOST_PER_PASS = 10  # sets of rows, whose overlaps make up to 2¹⁰ cells


class GroupRows(NamedTuple):
    group: int
    pair: int
    in_frame: Rows
    blocks: list[Block]  # of the prediction, and then of the baseline if there is one
    moments: Moments  # of this one group
    usable: np.ndarray
    copies: np.ndarray  # how often each row counts. Without frequency weights, it is ``usable``.

    @property
    def has_baseline(self) -> bool:
        return len(self.blocks) > 1

    @property
    def has_copies(self) -> bool:
        return self.copies is not self.usable

    def pairs(self, rows: Rows) -> list[Pair]:
        return [block.take(rows).pair(0) for block in self.blocks]

    def split_moments(self, insides: list[np.ndarray], needs: Needs) -> tuple[Moments, Moments]:
        """Give the moments inside and outside each of some sets of rows, as packed bits mark them.

        One pass groups the rows by the sets that hold them, with a bit of the code for each.
        """
        codes = np.zeros(len(self.usable), np.int16)
        for bit, inside in enumerate(insides):
            add_to_marked(codes, inside, 1 << bit)
        cells, (moments, *baseline) = accumulate(
            self._sample(), Codes.of(codes, 1 << len(insides)), needs
        )
        if baseline:
            moments = replace(moments, baseline=baseline[0])

        def pooled(cell_marks: list[np.ndarray]) -> Moments:
            members = [np.flatnonzero(marks) for marks in cell_marks]
            ranges = Ranges.end_to_end(np.array([len(of_set) for of_set in members]))
            return pool(moments[np.concatenate(members)].take, ranges)

        is_inside = [(cells & (1 << bit)) > 0 for bit in range(len(insides))]
        return pooled(is_inside), pooled([~marks for marks in is_inside])

    def _sample(self) -> Sample:
        first = self.blocks[0]
        further = [
            {name: column_of(values) for name, values in block.further_of(0).items()}
            for block in self.blocks
        ]
        return Sample(
            column_of(first.actual, first.missing),
            [column_of(block.predictions[0]) for block in self.blocks],
            None if first.weights is None else column_of(first.weights),
            further,
        )


def add_to_marked(codes: np.ndarray, packed_marks: np.ndarray, step: int) -> None:
    """Add a step to the codes that packed bits mark, a block at a time."""
    for rows in blocks(len(codes), 1 << 18):
        marks = np.unpackbits(packed_marks[rows.start // 8 :], count=rows.stop - rows.start)
        codes[rows] += np.multiply(marks, step, dtype=np.int16)


def each_group(
    reader: FrameReader, moments_by_pair: list[Moments], wanted: np.ndarray
) -> Iterator[GroupRows]:
    """Go through the groups × pairs that are marked as wanted."""
    blocks_by_pair, rows_by_group = _blocks_and_rows(reader, moments_by_pair[0].rows)
    for group, pair in np.argwhere(wanted).tolist():
        rows = rows_by_group[group]
        of_group = [block.take(rows) for block in blocks_by_pair[pair]]
        copies = usable = _usable(of_group[0])
        weights = of_group[0].weights
        if weights is not None and reader.plan.counting.frequency:
            copies = np.where(usable, weights.astype(float, copy=False), 0.0)
        moments = moments_by_pair[pair][group : group + 1]
        yield GroupRows(group, pair, rows, of_group, moments, usable, copies)


def _blocks_and_rows(
    reader: FrameReader, group_sizes: np.ndarray
) -> tuple[list[list[Block]], list[Rows]]:
    pairs = reader.rows()
    blocks_by_pair = [
        [model.block for model in (pair, pair.baseline) if model is not None] for pair in pairs
    ]
    if not reader.plan.keys.by:
        return blocks_by_pair, [slice(None)]
    parts = np.split(pairs[0].order, np.cumsum(group_sizes)[:-1])
    if reader.plan.keys.cluster:  # they reorder a group's rows, on which no search may depend
        return blocks_by_pair, [np.sort(rows) for rows in parts]
    return blocks_by_pair, list(parts)


def _usable(block: Block) -> np.ndarray:
    return np.concatenate(scan(lambda rows: block.take(rows).pair(0).usable(), len(block.actual)))
