"""Two sets of rows side by side in each group.

A tally's first key says which side a cell is on. Cells of any other code are on neither.
"""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.sides import SharedClusters, Sides
from pandas_fitstats.inference.units import Units
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.ranking import evidence_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally

FIRST, SECOND, NEITHER = range(3)


class SidedLevel(NamedTuple):
    """The groups that have rows on either side."""

    level: Level  # their keys, with the moments of the first side
    sides: list[Sides]  # per pair of columns


def side_by_side(cells: Tally, plan: Plan, reader: FrameReader | None) -> list[SidedLevel]:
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

    shared = None
    if plan.keys.cluster and plan.leaves_units_out:
        shared = _shared_clusters(first[0].sampled()[1], second[0].sampled()[1])
    joined = Tally(
        [key.take(head) for key in keys],
        [evidence.groups for evidence in first],
        None if groups.first is None else np.minimum(groups.first[head], groups.first[tail]),
    )
    sides = [Sides(*pair, shared) for pair in zip(first, second, strict=True)]
    return SidedLevel(Level(len(keys), joined, []), sides)


def _shared_clusters(first: Units, second: Units) -> SharedClusters | None:
    """Match the clusters of the two sides in each group. Give None if none is on both."""
    (before, groups_before), (after, groups_after) = (
        side.ranges.positions() for side in (first, second)
    )
    before_codes, after_codes = first.clusters[before], second.clusters[after]
    if not (len(before) and len(after)):
        return None
    if before_codes.max() < after_codes.min() or after_codes.max() < before_codes.min():
        return None

    groups = np.concatenate([groups_before, groups_after])
    codes = np.concatenate([before_codes, after_codes])
    order = np.lexsort((codes, groups))
    clusters = Ranges.of_runs([groups[order], codes[order]], len(order))
    if len(clusters.first) == len(order):
        return None
    positions = np.concatenate([before, after])
    head, tail = order[clusters.first], order[clusters.first + clusters.length - 1]
    return SharedClusters(
        Ranges.end_to_end(np.bincount(groups[head], minlength=len(first.ranges.first))),
        first=np.where(head < len(before), positions[head], -1),
        second=np.where(tail >= len(before), positions[tail], -1),
    )
