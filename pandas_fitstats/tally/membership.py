"""Which group of a level each row belongs to, for whatever goes back to the rows."""

import numpy as np

from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally


def group_of_codes(groups: Tally, reader: FrameReader) -> np.ndarray:
    """Number each code by its group, or after the last group if its rows are left out."""
    cells, keys = reader.tally, reader.plan.keys
    kept = cells.complete(keys.depth if keys.dropna else 0)
    # Both are sorted by key, so the cells of each group lie end to end.
    owner = np.cumsum(_rows(groups)).searchsorted(np.cumsum(_rows(cells) * kept))
    if keys.inner:
        kept &= ~cells.keys[-1].is_missing()
    group_of = np.full(reader.grouping.codes.size, len(groups))
    group_of[reader.cells[kept]] = owner[kept]
    return group_of


def _rows(tally: Tally) -> np.ndarray:
    rows = tally.moments[0].rows
    return rows if rows.ndim == 1 else rows[:, 0]
