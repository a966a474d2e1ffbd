"""Two sets of rows side by side in each group.

A cell's first key says which side it is on. Cells of any other code are on neither.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.serial import SharedTimes
from pandas_fitstats.inference.sides import SharedClusters, Sides
from pandas_fitstats.inference.units import Units
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.pipeline.cells import Cells, Level
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import FrameReader
from pandas_fitstats.pipeline.units import row_times

FIRST, SECOND, NEITHER = range(3)
_STRETCHES = 32  # of a group's time, in each of which a side is present or not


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

    shared = None
    if plan.leaves_units_out:
        units = first[0].sampled()[1], second[0].sampled()[1]
        if plan.keys.cluster:
            shared = _shared_clusters(*units)
        elif reader and (times := row_times(reader)) is not None:
            shared = _mingled_rows(*units, times)
    joined = Cells(
        [key.take(head) for key in keys],
        [evidence.groups for evidence in first],
        None if groups.first is None else np.minimum(groups.first[head], groups.first[tail]),
    )
    sides = [Sides(*pair, shared) for pair in zip(first, second, strict=True)]
    return SidedLevel(Level(len(keys), joined, []), sides)


class _Together(NamedTuple):
    """The units of both sides, sorted by group and code."""

    groups: np.ndarray
    codes: np.ndarray
    on_first: np.ndarray  # the position among the first side's units, or −1
    on_second: np.ndarray


def _together(
    first: Units, second: Units, codes_at: Callable[[np.ndarray], np.ndarray]
) -> _Together | None:
    """Give None if all codes of one side come before those of the other."""
    before, groups_before = first.ranges.positions()
    after, groups_after = second.ranges.positions()
    if not (len(before) and len(after)):
        return None
    before_codes, after_codes = codes_at(before), codes_at(after)
    if before_codes.max() < after_codes.min() or after_codes.max() < before_codes.min():
        return None

    groups = np.concatenate([groups_before, groups_after])
    codes = np.concatenate([before_codes, after_codes])
    order = np.lexsort((codes, groups))
    positions, is_first = np.concatenate([before, after])[order], order < len(before)
    on_first, on_second = np.where(is_first, positions, -1), np.where(is_first, -1, positions)
    return _Together(groups[order], codes[order], on_first, on_second)


def _shared_clusters(first: Units, second: Units) -> SharedClusters | None:
    """Match the clusters of the two sides in each group. Give None if none is on both."""
    both = _together(first, second, first.clusters.take)
    if both is None:
        return None
    clusters = Ranges.of_runs([both.groups, both.codes], len(both.codes))
    if len(clusters.first) == len(both.codes):
        return None
    head, tail = clusters.first, clusters.first + clusters.length - 1
    ranges = Ranges.end_to_end(np.bincount(both.groups[head], minlength=len(first.ranges.first)))
    return SharedClusters(ranges, both.on_first[head], both.on_second[tail], first.serial)


def _mingled_rows(first: Units, second: Units, times: np.ndarray) -> SharedClusters | None:
    """Put both sides in one order of time, so that a bad spell which they share cancels."""
    both = _together(first, second, lambda position: times[first.order[position]])
    if both is None:
        return None
    count = len(first.ranges.first)
    ranges = Ranges.end_to_end(np.bincount(both.groups, minlength=count))
    ties = Ranges.of_runs([both.groups, both.codes], len(both.codes))
    rank = ties.first.repeat(ties.length) - ranges.first[both.groups]
    stretch = rank * _STRETCHES // ranges.length[both.groups]
    is_present = np.zeros((2, count, _STRETCHES), bool)
    is_present[(both.on_first < 0).astype(np.intp), both.groups, stretch] = True
    presence = is_present.sum(axis=2) / np.maximum(is_present.any(axis=0).sum(axis=1), 1)
    return SharedClusters(ranges, both.on_first, both.on_second, SharedTimes(both.codes), presence)
