"""The groups that a call reports, level by level: the finest ones, their windows and totals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.keys import Keys
from pandas_fitstats.pipeline.cells import Cells, Groups, Level
from pandas_fitstats.pipeline.reader import FrameReader


def levels(cells: Cells, plan: Call, reader: FrameReader | None) -> list[Level]:
    """Give the finest level first. There is no reader where the rows came in chunks."""
    keys = plan.keys
    cells = _placed(cells, keys)
    if keys.window:
        from pandas_fitstats.pipeline.units import with_periods_as_units
        from pandas_fitstats.pipeline.windows import windows

        return [
            with_periods_as_units(level, keys.serial) for level in windows(cells, plan, keys.window)
        ]

    source = Groups(cells)
    if keys.inner:
        from pandas_fitstats.pipeline.units import ClusteredGroups

        source = ClusteredGroups(cells, keys)
    elif reader and plan.rows_are_units:
        from pandas_fitstats.pipeline.units import GroupsOfRows

        source = GroupsOfRows(cells, reader)
    all_levels = list(_groups_and_totals(source, plan))
    if keys.depth == 1 and cells.keys[0].periodic and not keys.over:
        from pandas_fitstats.pipeline.windows import with_empty_periods

        all_levels[0] = with_empty_periods(all_levels[0], keys.grouping[0].given, plan)
    return all_levels


def _placed(cells: Cells, keys: Keys) -> Cells:
    """Leave out what ``dropna`` does, and count the rows with no time or cluster as dropped."""
    if keys.dropna and not (kept := cells.complete(keys.depth)).all():
        cells = cells.take(np.flatnonzero(kept))
    # An index that the call does not name must not change the value.
    has_named_units = len(cells.keys) > keys.depth and not keys.cluster_is_index
    if has_named_units and (unplaced := cells.keys[-1].is_missing()).any():
        cells = replace(cells, moments=[pair.without_rows_of(unplaced) for pair in cells.moments])
    return cells


def _groups_and_totals(source: Groups, plan: Call) -> Iterator[Level]:
    groups, keys = source.finest, plan.keys
    reads_within = keys.totals and plan.reads("within")
    if reads_within:
        groups = groups.with_within([pair.syy for pair in groups.moments])
    yield Level(keys.depth, groups, source.units(groups))
    if not keys.totals:
        return

    if reads_within and plan.leaves_units_out:
        source.keep_within()
    for depth in reversed(range(len(keys.outer), keys.depth)):
        groups = groups.pooled(groups.keys[:depth])
        yield Level(depth, groups, source.units(groups))
