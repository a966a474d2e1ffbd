"""The groups that a call reports, level by level: the finest ones, their windows and totals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.numeric.jackknife import Units, repeated_rows, within_losses
from pandas_fitstats.numeric.moments import Moments, RowMoments
from pandas_fitstats.numeric.pooling import Ranges, roll
from pandas_fitstats.request import Request
from pandas_fitstats.tally import Tally


class Level(NamedTuple):
    depth: int  # how many keys of ``by`` it is grouped by
    groups: Tally
    units: list[Units]  # per pair of columns, if the call has intervals


def levels(cells: Tally, request: Request, rows: list[RowMoments]) -> list[Level]:
    """Give the finest level first. ``rows`` is empty unless they are the units of intervals."""
    depth = len(request.by)
    if request.dropna:
        # A row with no time or cluster is not left out with them, but counted as dropped.
        kept = cells.complete(depth)
        cells = cells if kept.all() else cells.take(np.flatnonzero(kept))
    if len(cells.keys) > depth and (unplaced := cells.keys[-1].is_missing()).any():
        cells = replace(cells, moments=[m.without_rows_of(unplaced) for m in cells.moments])
    if request.window:
        return list(_windows(cells, request, request.window.periods))
    found = list(_groups(cells, request, rows))
    if depth == 1 and cells.keys[0].periodic:
        found[0] = _with_empty_periods(found[0], request)
    return found


def _groups(cells: Tally, request: Request, rows: list[RowMoments]) -> Iterator[Level]:
    depth, clustered = len(request.by), request.cluster is not None
    groups = cells.pooled(cells.keys[:depth]) if clustered else cells
    if not depth and not len(groups):  # without keys there is always one group
        groups = Tally([], [m.take(np.array([-1])) for m in groups.moments], np.zeros(1, int))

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
    for coarser in reversed(range(depth)):
        groups = groups.pooled(groups.keys[:coarser])
        if clustered:
            cells = cells.pooled([*cells.keys[:coarser], cells.keys[-1]])
        yield Level(coarser, groups, units(coarser) if finest.units else [])


def _with_losses(units: Units, losses: Any) -> Units:
    def take(index: np.ndarray) -> Moments:
        return replace(units.take(index), syy_within=losses[index])

    return units._replace(take=take)


def _with_empty_periods(level: Level, request: Request) -> Level:
    groups, source, _ = _fill_periods(level.groups, request)

    def moved(ranges: Ranges) -> Ranges:
        return Ranges(ranges.first[source], np.where(source < 0, 0, ranges.length[source]))

    units = [unit._replace(ranges=moved(unit.ranges)) for unit in level.units]
    return Level(level.depth, groups, units)


def _windows(cells: Tally, request: Request, length: int) -> Iterator[Level]:
    finest = len(request.by)
    for depth in range(finest, -1 if request.totals else finest - 1, -1):
        if depth < finest:
            cells = cells.pooled([*cells.keys[:depth], cells.keys[-1]])
        periods, _, elapsed = _fill_periods(cells, request)
        reach = np.minimum(elapsed + 1, length)
        ranges = Ranges(np.arange(len(reach)) - reach + 1, reach)
        units = [Units(m.take, ranges) for m in periods.moments if request.ci]
        yield Level(
            depth, replace(periods, moments=[roll(m, reach) for m in periods.moments]), units
        )


def _fill_periods(cells: Tally, request: Request) -> tuple[Tally, np.ndarray, np.ndarray]:
    """Add the empty periods between each group's first and last. The period is the last key.

    Also give each new cell's position among the old ones or -1, and its distance from the first.
    """
    *keys, period = cells.keys
    series = Ranges.of_runs([*(key.codes for key in keys), period.is_missing()], len(cells))
    start = period.codes[series.first]
    span = period.codes[series.first + series.length - 1] - start + 1
    request.check_size(span.sum(dtype=float))
    codes, owner = Ranges(start, span).positions()
    source = np.full(len(codes), -1)
    shift = np.repeat(Ranges.end_to_end(span).first - start, series.length)
    source[period.codes + shift] = np.arange(len(cells))
    first = None
    if cells.first is not None:  # periods stay in order of time
        first = (
            np.minimum.reduceat(cells.first, series.first)[owner] if keys else np.zeros_like(owner)
        )
    filled = Tally(
        [*(key.take(series.first[owner]) for key in keys), period._replace(codes=codes)],
        cells.moments if len(codes) == len(cells) else [m.take(source) for m in cells.moments],
        first,
    )
    return filled, source, codes - start[owner]
