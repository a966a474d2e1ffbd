"""Periods that have no rows, and windows over periods."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pandas_fitstats.request.call import Request
from pandas_fitstats.scoring.tally import Level, Tally
from pandas_fitstats.stats.jackknife import Units
from pandas_fitstats.stats.pooling import Ranges, roll


def with_empty_periods(level: Level, request: Request) -> Level:
    groups, source, _ = _fill_periods(level.groups, request)

    def moved(ranges: Ranges) -> Ranges:
        return Ranges(ranges.first[source], np.where(source < 0, 0, ranges.length[source]))

    units = [unit._replace(ranges=moved(unit.ranges)) for unit in level.units]
    return Level(level.depth, groups, units)


def windows(cells: Tally, request: Request, length: int) -> Iterator[Level]:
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
