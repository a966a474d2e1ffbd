"""The groups that a call reports, level by level: the finest ones, their windows and totals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pandas_fitstats.inference.jackknife import Units, repeated_rows, within_losses
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.metrics import refuse_without_rows
from pandas_fitstats.stats.moments import Moments, RowMoments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally


def levels(cells: Tally, request: Request, reader: FrameReader | None) -> list[Level]:
    """Give the finest level first. There is no reader where the rows came in chunks."""
    rows = reader.rows() if reader and request.rows_are_units else []
    depth = len(request.by)
    if request.dropna:
        # A row with no time or cluster is not left out with them, but counted as dropped.
        kept = cells.complete(depth)
        cells = cells if kept.all() else cells.take(np.flatnonzero(kept))
    if len(cells.keys) > depth and (unplaced := cells.keys[-1].is_missing()).any():
        cells = replace(cells, moments=[m.without_rows_of(unplaced) for m in cells.moments])
    if request.window:
        from pandas_fitstats.tally.windows import windows

        refuse_without_rows(request.metrics, "rolling")
        return list(windows(cells, request, request.window))
    found = list(_groups(cells, request, rows))
    if depth == 1 and cells.keys[0].periodic:
        from pandas_fitstats.tally.windows import with_empty_periods

        found[0] = with_empty_periods(found[0], request)
    if any(metric.needs_rows for metric in request.metrics):
        from pandas_fitstats.tally.ranking import with_order_statistics

        assert reader is not None  # the front ends without one refuse such metrics
        found = [with_order_statistics(level, request, reader) for level in found]
    return found


def _groups(cells: Tally, request: Request, rows: list[RowMoments]) -> Iterator[Level]:
    depth, clustered = len(request.by), request.cluster is not None
    groups = cells.pooled(cells.keys[:depth]) if clustered else cells
    if not depth and not len(groups):
        groups = groups.as_one_empty_group()

    def units(depth: int) -> list[Units]:
        if clustered:
            ranges = cells.runs(depth) if len(cells) else Ranges.end_to_end(groups.moments[0].rows)
            return [Units(m.take, ranges) for m in cells.moments]
        ranges = Ranges.end_to_end(groups.moments[0].rows)
        return [unit._replace(ranges=ranges) for unit in of_rows]

    none = Ranges(*np.zeros((2, 0), int))
    of_rows = [
        repeated_rows(r, none) if request.counting.frequency else Units(r.take, none) for r in rows
    ]
    within = request.totals and request.reads("within")
    if within:
        groups = groups.with_within([m.syy for m in groups.moments])
    finest = Level(depth, groups, units(depth) if clustered or rows else [])
    yield finest
    if not request.totals:
        return

    if within and finest.units:
        losses = [within_losses(*pair) for pair in zip(groups.moments, finest.units, strict=False)]
        if clustered:
            cells = cells.with_within(losses)
        of_rows = [_with_losses(*pair) for pair in zip(of_rows, losses, strict=False)]
    for coarser in reversed(range(request.averaged, depth)):
        groups = groups.pooled(groups.keys[:coarser])
        if clustered:
            cells = cells.pooled([*cells.keys[:coarser], cells.keys[-1]])
        yield Level(coarser, groups, units(coarser) if finest.units else [])


def _with_losses(units: Units, losses: Any) -> Units:
    def take(index: np.ndarray) -> Moments:
        return replace(units.take(index), syy_within=losses[index])

    return units._replace(take=take)
