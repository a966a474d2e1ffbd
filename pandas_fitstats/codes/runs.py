"""Keys that come in long runs, as in a frame sorted by them: one row of each run stands for all."""

from collections.abc import Callable

import numpy as np

from pandas_fitstats.codes import buffers
from pandas_fitstats.support.threads import scan

_FROM_ROWS = 1 << 16
_GLANCE = 512
_RUN = 16  # the mean length from which runs pay


def run_starts(array: buffers.Array) -> np.ndarray | None:
    """Give the first row of each run of equal bits, if those are long."""
    if len(array) < _FROM_ROWS or not (words := buffers.words(array)):
        return None

    def starts(rows: slice) -> np.ndarray:
        before = max(rows.start - 1, 0)
        values, missing = words(slice(before, rows.stop))
        changes = values[1:] != values[:-1]
        if missing is not None:
            changes |= missing[1:] != missing[:-1]
        return np.flatnonzero(changes) + (before + 1)

    quarter = len(array) // 4 + 1
    glances = (slice(start, start + _GLANCE) for start in range(0, len(array), quarter))
    if any(len(starts(rows)) * _RUN > _GLANCE for rows in glances):
        return None
    return np.concatenate([[0], *scan(starts, len(array))])


def spread(codes: np.ndarray, starts: np.ndarray) -> Callable[[slice], np.ndarray]:
    """Make a reader of the rows' codes from those of the runs."""

    def read(rows: slice) -> np.ndarray:
        first_run = starts.searchsorted(rows.start, "right") - 1
        stop_run = max(starts.searchsorted(rows.stop), first_run + 1)
        bounds = np.concatenate([[rows.start], starts[first_run + 1 : stop_run], [rows.stop]])
        return codes[first_run:stop_run].repeat(np.diff(bounds))

    return read
