"""The errors of the naive forecast, and their means over the start of each series."""

import numpy as np
import pandas as pd

from pandas_fitstats.stats.wide import quiet

_TINY, _FAR = 2.0**-400, 2.0**700


class NaiveErrors:
    """The values come series by series, each in the order of its times."""

    @quiet
    def __init__(self, values: np.ndarray, season: int) -> None:
        self._season = season
        self._infinite_rows = np.flatnonzero(np.isinf(values))
        # A series' first season reaches into the series before it, and is never read.
        self._errors = np.zeros(len(values) + 1)  # one more, so that a range may end at the last
        differences = self._errors[season:-1]
        np.subtract(values[season:], values[:-season], out=differences)
        np.abs(differences, out=differences)
        self._missing_rows = np.flatnonzero(np.isnan(self._errors))
        self._errors[self._missing_rows] = 0

    @quiet
    def scales(self, first: np.ndarray, stop: np.ndarray, power: int) -> np.ndarray:
        """Give the MAE of some ranges of rows, or with the power 2 their RMSE, or 0 for no error.

        Each range starts at the first row of its series, and ``stop`` never falls.
        """
        scales = np.zeros(len(first))
        start = first + self._season
        has_errors = stop > start
        if has_errors.any():
            scales[has_errors] = self._at_any_magnitude(start[has_errors], stop[has_errors], power)
        scales[_count_between(self._infinite_rows, first, stop) > 0] = np.inf
        return scales

    def _at_any_magnitude(self, start: np.ndarray, stop: np.ndarray, power: int) -> np.ndarray:
        counts = np.maximum(stop - start - _count_between(self._missing_rows, start, stop), 1)

        def means(errors: np.ndarray) -> np.ndarray:
            if power == 1:
                return _sums(errors, start, stop) / counts
            return np.sqrt(_sums(errors * errors, start, stop) / counts)

        # A square may leave float64. One unit for a whole series would let its future in.
        scales = means(self._errors)
        if not np.isfinite(scales).all():
            scales = np.where(np.isfinite(scales), scales, means(self._errors / _FAR) * _FAR)
        if (scales < _TINY).any():
            scales = np.where(scales < _TINY, means(self._errors * _FAR) / _FAR, scales)
        return np.where(np.isnan(scales), np.inf, scales)  # a running sum that met an infinity


def _count_between(rows: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return rows.searchsorted(stop) - rows.searchsorted(start)


def _sums(losses: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Add up each row once: a range is the one before it in its series, and one more piece."""
    piece_start = np.maximum(start, np.append(0, stop[:-1]))
    bounds = np.column_stack([piece_start, stop]).ravel()
    pieces = np.where(piece_start < stop, np.add.reduceat(losses, bounds)[::2], 0)
    return pd.Series(pieces).groupby(start, sort=False).cumsum().to_numpy()  # Kahan's, so exact
