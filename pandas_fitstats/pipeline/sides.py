"""Two sets of rows side by side in each group.

A cell's first key says which side it is on. Cells of any other code are on neither.
"""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.two_samples import Sides
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.pipeline.cells import Cells, Level
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import FrameReader

FIRST, SECOND, NEITHER = range(3)


class SidedLevel(NamedTuple):
    """The groups that have rows on either side."""

    level: Level  # their keys, with the moments of the first side
    sides: list[Sides]  # per pair of columns


def side_by_side(cells: Cells, plan: Plan, reader: FrameReader | None) -> list[SidedLevel]:
    """Give the finest groups, and with totals then the grand total."""
    depths = {plan.keys.depth, 1}
    wanted = [level for level in levels(cells, plan, reader) if level.depth in depths]
    return [_aligned(level, plan, reader) for level in wanted]


def _aligned(level: Level, plan: Plan, reader: FrameReader | None) -> SidedLevel:
    groups = level.groups
    side, *keys = groups.keys
    order = np.lexsort([key.codes for key in (side, *reversed(keys))])
    order = order[side.codes[order] < NEITHER]
    runs = Ranges.of_runs([key.codes[order] for key in keys], len(order))
    head, tail = order[runs.first], order[runs.first + runs.length - 1]
    first = evidence_of(level, plan, reader, np.where(side.codes[head] == FIRST, head, -1))
    second = evidence_of(level, plan, reader, np.where(side.codes[tail] == SECOND, tail, -1))
    joined = Cells(
        [key.take(head) for key in keys],
        [evidence.groups for evidence in first],
        None if groups.first is None else np.minimum(groups.first[head], groups.first[tail]),
    )
    sides = [Sides(*pair) for pair in zip(first, second, strict=True)]
    return SidedLevel(Level(len(keys), joined, []), sides)
