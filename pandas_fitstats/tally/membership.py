"""Which group of a level each row belongs to, for whatever goes back to the rows."""

import numpy as np

from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally
from pandas_fitstats.tally.times import serial_codes


def group_of_codes(groups: Tally, reader: FrameReader) -> np.ndarray:
    """Number each code by its group, or after the last group if its rows are left out."""
    cells, keys = reader.tally, reader.plan.keys
    kept = cells.complete(keys.depth if keys.dropna else 0)
    # Both are sorted by key, so the cells of each group lie end to end.
    owner = np.cumsum(rows_of(groups)).searchsorted(np.cumsum(rows_of(cells) * kept))
    if keys.inner:
        kept &= ~cells.keys[-1].is_missing()
    group_of = np.full(reader.grouping.codes.size, len(groups))
    group_of[reader.cells[kept]] = owner[kept]
    return group_of


def rows_of(tally: Tally) -> np.ndarray:
    """Count each cell's rows. Its moments may have further axes, as for the pairs of ``corr``."""
    rows = tally.moments[0].rows
    return rows[(slice(None), *[0] * (rows.ndim - 1))]


def unit_of_rows(level: Level, reader: FrameReader) -> np.ndarray:
    """Give each row the position of its unit. For a row that is left out, it means nothing."""
    units, keys = level.units[0], reader.plan.keys
    if not keys.inner:
        position = np.zeros(len(reader.frame), np.intp)
        position[units.order] = np.arange(len(units.order))
        return position

    cluster = reader.tally.keys[-1]
    in_order = serial_codes(cluster, keys) if units.serial else None
    clusters = cluster.codes if in_order is None else in_order
    count = int(clusters.max(initial=0)) + 1
    owners = np.arange(len(level.groups), dtype=np.int64).repeat(units.ranges.length)
    groups = group_of_codes(level.groups, reader)[reader.cells].astype(np.int64)
    of_codes = np.zeros(reader.grouping.codes.size, np.intp)
    of_units = owners * count + units.clusters
    of_codes[reader.cells] = of_units.searchsorted(groups * count + clusters)
    return of_codes[reader.grouping.codes.array()]
