"""The groups that a call reports, level by level: the finest ones, their windows and totals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.jackknife import Units, repeated_rows, within_losses
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import Real
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally


def levels(cells: Tally, plan: Plan, reader: FrameReader | None) -> list[Level]:
    """Give the finest level first. There is no reader where the rows came in chunks."""
    keys = plan.keys
    cells = _placed(cells, keys.depth, keys.dropna)
    if keys.window:
        from pandas_fitstats.tally.windows import windows

        return list(windows(cells, plan, keys.window))

    rows = reader.rows() if reader and plan.rows_are_units else []
    all_levels = list(_groups_and_totals(cells, plan, rows))
    if keys.depth == 1 and cells.keys[0].periodic:
        from pandas_fitstats.tally.windows import with_empty_periods

        all_levels[0] = with_empty_periods(all_levels[0], keys.grouping[0].given, plan)
    if reader and any(metric.needs_rows for metric in plan.metrics):
        from pandas_fitstats.tally.ranking import with_order_statistics

        all_levels = [with_order_statistics(level, plan, reader) for level in all_levels]
    return all_levels


def _placed(cells: Tally, depth: int, dropna: bool) -> Tally:
    """Leave out what ``dropna`` does, and count the rows with no time or cluster as dropped."""
    if dropna and not (kept := cells.complete(depth)).all():
        cells = cells.take(np.flatnonzero(kept))
    if len(cells.keys) > depth and (unplaced := cells.keys[-1].is_missing()).any():
        cells = replace(cells, moments=[pair.without_rows_of(unplaced) for pair in cells.moments])
    return cells


def _groups_and_totals(cells: Tally, plan: Plan, rows: list[RowMoments]) -> Iterator[Level]:
    depth, clustered = plan.keys.depth, bool(plan.keys.inner)
    groups = cells.pooled(cells.keys[:depth]) if clustered else cells
    if not depth and not len(groups):
        groups = groups.as_one_empty_group()

    # Each level gives the rows their ranges.
    no_ranges = Ranges(*np.zeros((2, 0), int))
    if plan.counting.frequency:
        row_units = [repeated_rows(pair, no_ranges) for pair in rows]
    else:
        row_units = [Units(pair.take, no_ranges) for pair in rows]

    def units(depth: int) -> list[Units]:
        if clustered:
            ranges = cells.runs(depth) if len(cells) else Ranges.end_to_end(groups.moments[0].rows)
            return [Units(pair.take, ranges) for pair in cells.moments]
        if not rows:
            return []
        ranges = Ranges.end_to_end(groups.moments[0].rows)
        return [pair._replace(ranges=ranges) for pair in row_units]

    reads_within = plan.keys.totals and plan.reads("within")
    if reads_within:
        groups = groups.with_within([pair.syy for pair in groups.moments])
    finest = Level(depth, groups, units(depth))
    yield finest
    if not plan.keys.totals:
        return

    if reads_within and finest.units:
        losses = list(map(within_losses, groups.moments, finest.units))
        if clustered:
            cells = cells.with_within(losses)
        row_units = list(map(_with_losses, row_units, losses))
    for coarser in reversed(range(len(plan.keys.outer), depth)):
        groups = groups.pooled(groups.keys[:coarser])
        if clustered:
            cells = cells.pooled([*cells.keys[:coarser], cells.keys[-1]])
        yield Level(coarser, groups, units(coarser))


def _with_losses(units: Units, losses: Real) -> Units:
    def take(index: np.ndarray) -> Moments:
        return replace(units.take(index), syy_within=losses[index])

    return units._replace(take=take)
