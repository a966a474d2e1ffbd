"""Windows over periods, and the empty periods of a lone time key."""

from collections.abc import Iterator

import numpy as np

from pandas_fitstats.inference.units import Units
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.request.limits import check_window_units
from pandas_fitstats.request.window import Window
from pandas_fitstats.stats.moments import Moments, merge
from pandas_fitstats.stats.pooling import Ranges, roll
from pandas_fitstats.tally.gaps import Timeline, refuse_wrong_default, timeline
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.tally import Level, Tally


def with_empty_periods(level: Level, key: object, plan: Plan) -> Level:
    bins = key.groups if isinstance(key, KeyColumn) else None  # a groupby's, which all stay
    periods = timeline(level.groups, plan, None if bins is None else len(bins))
    units = [pair.of_groups(periods.source) for pair in level.units]
    moments = [_by_period(pair, periods) for pair in level.groups.moments]
    return Level(level.depth, Tally(periods.keys, moments, periods.first), units)


def windows(cells: Tally, plan: Plan, window: Window) -> Iterator[Level]:
    period = cells.keys[-1]
    length = 1
    if not period.is_missing().all():  # or else its dtype is only a guess
        length = window.periods(period.labels(period.codes[:0]).dtype)
    tallies = [cells]
    for depth in reversed(range(len(plan.keys.by) if plan.keys.totals else 0)):
        tallies.append(tallies[-1].pooled([*tallies[-1].keys[:depth], tallies[-1].keys[-1]]))
    timelines = [timeline(tally, plan) for tally in tallies]
    if window.every is None:
        refuse_wrong_default(tallies[-1], window, length)
    for tally, periods in zip(tallies, timelines, strict=True):
        yield _level(tally, periods, length, plan)


def _level(cells: Tally, periods: Timeline, length: int, plan: Plan) -> Level:
    reach = np.minimum(periods.elapsed + 1, length)
    cells_before = np.insert(np.cumsum(periods.source >= 0), 0, 0)
    first = cells_before[np.arange(len(reach)) - reach + 1]
    held = Ranges(first, cells_before[1:] - first)  # the cells in each window
    alike = Ranges.of_runs(list(held), len(reach))  # a window stays the same over empty periods
    if plan.ci:
        check_window_units(held.length[alike.first].sum(dtype=float) * len(cells.moments))

    def rolled(pair: Moments) -> Moments:
        if 2 * len(alike.first) > len(reach):
            return roll(_by_period(pair, periods), reach)
        distinct = _merged(pair, held.take(alike.first))
        return distinct[np.arange(len(distinct)).repeat(alike.length)]

    groups = Tally(periods.keys, [rolled(pair) for pair in cells.moments], periods.first)
    serial = plan.keys.serial is not False
    units = [Units(pair.take, held, serial=serial) for pair in cells.moments if plan.ci]
    return Level(len(cells.keys) - 1, groups, units)


def _by_period(moments: Moments, periods: Timeline) -> Moments:
    return moments if len(moments) == len(periods.source) else moments.take(periods.source)


def _merged(cells: Moments, ranges: Ranges) -> Moments:
    """Merge each range out of spans of 1, 2, 4, ... cells, as the bits of its length say."""
    merged, at = cells.take(np.full(len(ranges.first), -1)), ranges.first
    spans, width = cells, 1
    while True:
        wanted = ranges.length & width
        merged, at = merge(merged, spans.take(np.where(wanted, at, -1))), at + wanted
        if 2 * width > ranges.length.max(initial=0):
            return merged
        spans, width = merge(spans[:-width], spans[width:]), 2 * width
