"""One search for slices in each group and prediction, and the exact moments of what it finds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.columns import column_of
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.methods.slices.features import as_feature
from pandas_fitstats.methods.slices.losses import losses_of
from pandas_fitstats.methods.slices.options import Search
from pandas_fitstats.methods.slices.queries import Operand
from pandas_fitstats.methods.slices.search import Finding, Searcher, add_bits
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.support.threads import in_threads, scan
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader

Rows: TypeAlias = slice | np.ndarray

_THREADS_FROM = 50_000
_PER_PASS = 10  # slices, whose overlaps make up to 2¹⁰ groups


class Marks(NamedTuple):
    """A group's rows in the frame, and as packed bits which of them are of each kind."""

    rows: Rows
    usable: np.ndarray
    open_rows: np.ndarray  # in no earlier slice
    inside: np.ndarray


class Slice(NamedTuple):
    group: int
    pair: int
    rank: int
    conditions: list[str]
    sides: Moments  # of the group's other rows, and of its own
    marks: Marks
    z: float
    rivals: int  # the segments searched in its combination of features


def search_groups(
    reader: FrameReader,
    totals: list[Moments],
    searchable: np.ndarray,
    operands: list[Operand],
    search: Search,
) -> tuple[list[Slice], int]:
    """Give the slices of the marked groups × pairs, and count the combinations searched."""
    plan, found, combinations = reader.plan, [], 0
    for group, pair, rows, blocks in _each_search(reader, totals[0].rows, searchable):
        usable = _usable(blocks[0])
        columns = [column.take(rows) for column in operands]
        total = totals[pair][group : group + 1]
        searcher = _searcher(blocks, usable, columns, total, plan, search)
        combinations += searcher.combinations
        findings = _confirmed(enumerate(islice(searcher, search.top)), blocks, plan)
        packed = np.packbits(usable)
        for rank, (conditions, inside, open_rows, z, rivals), sides in findings:
            marks = Marks(rows, packed, open_rows, inside)
            found.append(Slice(group, pair, rank, conditions, sides, marks, z, rivals))
    return found, combinations


def _each_search(
    reader: FrameReader, sizes: np.ndarray, searchable: np.ndarray
) -> Iterator[tuple[int, int, Rows, list[Block]]]:
    """Give the group, the pair, their rows, and there the prediction's and baseline's columns."""
    pairs = reader.rows()
    blocks = [[x.block for x in (pair, pair.baseline) if x is not None] for pair in pairs]
    groups: list[Rows] = [slice(None)]
    if reader.plan.keys.by:
        runs = zip(*Ranges.end_to_end(sizes), strict=True)
        parts = [pairs[0].order[first : first + length] for first, length in runs]
        # Clusters reorder a group's rows, and the search must not depend on them.
        groups = [np.sort(rows) if reader.plan.keys.cluster else rows for rows in parts]
    del pairs  # their order is as large as a column
    for group, pair in np.argwhere(searchable).tolist():
        yield group, pair, groups[group], [block.take(groups[group]) for block in blocks[pair]]


def _usable(block: Block) -> np.ndarray:
    return np.concatenate(scan(lambda rows: block.take(rows).pair(0).usable(), len(block.actual)))


def _searcher(
    blocks: list[Block],
    usable: np.ndarray,
    columns: list[Operand],
    total: Moments,
    plan: Plan,
    search: Search,
) -> Searcher:
    counting, weights, copies = plan.counting, blocks[0].weights, usable
    if counting.frequency and weights is not None:
        copies = np.where(usable, weights.astype(float, copy=False), 0.0)
    feature = partial(as_feature, copies=copies, bins=search.bins, min_n=counting.min_n)
    many = len(usable) > _THREADS_FROM
    features = in_threads(feature, columns) if many else list(map(feature, columns))
    losses = losses_of(plan.metrics[0], blocks, total, copies)
    return Searcher(features, losses, search.depth, counting.min_n)


def _confirmed(
    findings: Iterator[tuple[int, Finding]], blocks: list[Block], plan: Plan
) -> Iterator[tuple[int, Finding, Moments]]:
    """Keep those that the exact moments show to be worse. On extreme ranges the search may err."""
    metric = plan.metrics[0]
    while batch := list(islice(findings, _PER_PASS)):
        sides = _moments(blocks, [finding.inside for _, finding in batch], plan)
        own = sides[1::2]
        other = sides[::2] if own.baseline is None else own.baseline
        value, reference = (metric.compute(m, plan.counting) for m in (own, other))
        worse = (value * metric.better < reference * metric.better) & np.isfinite(value)
        for i in np.flatnonzero(worse).tolist():
            yield *batch[i], sides[2 * i : 2 * i + 2]


def _moments(blocks: list[Block], insides: list[np.ndarray], plan: Plan) -> Moments:
    """Give those of the rows outside and inside each slice in turn, from one pass.

    The pass groups the rows by the slices that hold them, with a bit of the code for each.
    """
    block = blocks[0]
    sample = Sample(
        column_of(block.actual, block.missing),
        [column_of(x.predictions[0]) for x in blocks],
        None if block.weights is None else column_of(block.weights),
        [{name: column_of(x) for name, x in one.further_of(0).items()} for one in blocks],
    )
    codes = np.zeros(len(block.actual), np.int16)
    for bit, inside in enumerate(insides):
        add_bits(codes, inside, 1 << bit)
    cells, (own, *baseline) = accumulate(sample, Codes.of(codes, 1 << len(insides)), plan.needs)
    moments = replace(own, baseline=baseline[0]) if baseline else own
    parts = [
        np.flatnonzero(cells >> bit & 1 == side) for bit in range(len(insides)) for side in (0, 1)
    ]
    return pool(
        moments[np.concatenate(parts)].take, Ranges.end_to_end(np.array(list(map(len, parts))))
    )
