"""Two sets of rows side by side in each group, and the test of their difference.

A tally's first key says which side a cell is on. Cells of any other code are on neither.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference import contrast
from pandas_fitstats.inference.inference import Columns
from pandas_fitstats.inference.jackknife import Units
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally

FIRST, SECOND, NEITHER = range(3)


class Sides(NamedTuple):
    """The groups that have rows on either side."""

    level: Level  # their keys, with the moments of the first side
    second: list[Moments]
    units: list[contrast.SideUnits]  # per pair of columns, if the call has intervals

    def tested(self, plan: Plan, ci: float) -> list[Columns]:
        """Test the second side against the first, for each pair of columns."""
        pairs = zip(self.level.groups.moments, self.second, self.units, strict=True)
        return [contrast.contrast(plan.metrics[0], plan.counting, *x, ci) for x in pairs]


def side_by_side(cells: Tally, plan: Plan, reader: FrameReader | None) -> list[Sides]:
    """Give the finest groups, and with totals then the grand total."""
    depths = {plan.keys.depth, 1} if plan.keys.totals else {plan.keys.depth}
    found = [level for level in levels(cells, plan, reader) if level.depth in depths]
    pairs_clusters = plan.keys.cluster and not plan.metrics[0].needs_rows
    shared = _shared_clusters(cells, plan) if pairs_clusters else {}
    return [_aligned(level, shared.get(level.depth - 1)) for level in found]


def _aligned(level: Level, shared: Level | None) -> Sides:
    groups = level.groups
    side, *keys = groups.keys
    order = np.lexsort([key.codes for key in (side, *reversed(keys))])
    order = order[side.codes[order] < NEITHER]
    runs = Ranges.of_runs([key.codes[order] for key in keys], len(order))
    head, tail = order[runs.first], order[runs.first + runs.length - 1]
    first = np.where(side.codes[head] == FIRST, head, -1)
    second = np.where(side.codes[tail] == SECOND, tail, -1)

    def units_of(units: Units, index: np.ndarray) -> Units:
        start, length = units.ranges.take(index)
        return units._replace(ranges=Ranges(start, np.where(index < 0, 0, length)))

    units = [
        contrast.SideUnits(
            units_of(own, first),
            units_of(own, second),
            shared and (shared.groups.moments[i], shared.units[i]),
        )
        for i, own in enumerate(level.units)
    ]
    joined = Tally(
        [key.take(head) for key in keys],
        [m.take(first) for m in groups.moments],
        None if groups.first is None else np.minimum(groups.first[head], groups.first[tail]),
    )
    return Sides(Level(len(keys), joined, []), [m.take(second) for m in groups.moments], units)


def _shared_clusters(cells: Tally, plan: Plan) -> dict[int, Level]:
    """Give, by depth, the groups with each cluster's rows of both sides as one unit."""
    cells = cells.take(np.flatnonzero(cells.keys[0].codes < NEITHER))
    side, *keys = (key._replace(periodic=False) for key in cells.keys)
    own = [np.where(side.codes == code, np.arange(len(cells)), -1) for code in (FIRST, SECOND)]
    moments = [contrast.joined(m, m.take(own[0]), m.take(own[1])) for m in cells.moments]
    clusters = Tally(keys, moments).pooled(keys)
    found = levels(clusters, replace(plan, keys=replace(plan.keys, side=None)), None)
    return {level.depth: level for level in found}
