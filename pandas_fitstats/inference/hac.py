"""The long-run variance, by the cosine (HAC) estimator of Lazarus, Lewis, Stock and Watson (2018).

The series is prewhitened by a first-order autoregression (Andrews and Monahan 1992).
"""

import numpy as np

from pandas_fitstats.moments.pooling import Ranges

BLOCKS = 48  # neighbours are added up into at most so many, so that a long memory becomes short
_COSINES_FACTOR, _FEWEST_COSINES = 0.7, 3
_HIGHEST_AUTOCORRELATION = 0.8  # with more, a trend or a season would pass for chance


def hac_error(influences: np.ndarray, series: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """Give the standard errors of the sums, and their degrees of freedom, as statistics × series.

    ``influences`` is statistics × times. The series lie end to end, each in the order of time.
    """
    influences, series = _in_blocks(influences, series)
    error = np.full((len(influences), len(series.length)), np.nan)
    df = np.ones(error.shape)
    for length in np.unique(series.length[series.length > 1]).tolist():
        alike = np.flatnonzero(series.length == length)
        matrix = influences.take(series.first[alike, None] + np.arange(length), axis=1)
        largest = abs(matrix).max(axis=-1)  # so that no square overflows
        matrix /= np.where(largest > 0, largest, 1)[..., None]
        cosines = int(_COSINES_FACTOR * length ** (2 / 3))
        df[:, alike] = cosines = min(max(cosines, _FEWEST_COSINES), length - 1)
        error[:, alike] = largest * np.sqrt(length * _long_run_variance(matrix, cosines))
    return error, df


def _in_blocks(influences: np.ndarray, series: Ranges) -> tuple[np.ndarray, Ranges]:
    if series.length.max(initial=0) <= BLOCKS:
        return influences, series
    blocks = Ranges.end_to_end(np.minimum(series.length, BLOCKS))
    position, owner = blocks.positions()
    number = position - blocks.first[owner]
    first = series.first[owner] + number * series.length[owner] // blocks.length[owner]
    return np.add.reduceat(influences, first, axis=1), blocks


def _long_run_variance(series: np.ndarray, cosines: int) -> np.ndarray:
    length = series.shape[-1]
    centred = series - series.mean(axis=-1, keepdims=True)
    frequencies = np.pi * np.arange(1, cosines + 1) / length
    basis = np.sqrt(2 / length) * np.cos(np.outer(np.arange(length) + 0.5, frequencies))
    powers = (centred @ basis) ** 2
    rho = np.clip(_autocorrelation(centred), 0, _HIGHEST_AUTOCORRELATION)
    whitened = (1 + rho * rho) * powers.mean(axis=-1)
    whitened -= 2 * rho * (powers @ np.cos(frequencies)) / cosines

    # The variance of an autoregression's sum, per unit, where its innovations have variance 1.
    end_effect = 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)
    return whitened * ((1 + rho) / (1 - rho) - end_effect) / (1 - rho * rho)


def _autocorrelation(centred: np.ndarray) -> np.ndarray:
    """Give that of lag 1, raised by as much as a short series understates it (Kendall 1954)."""
    products = np.einsum("...t,...t->...", centred[..., 1:], centred[..., :-1])
    squares = np.einsum("...t,...t->...", centred, centred)
    observed = products / np.where(squares > 0, squares, 1)
    return observed + (1 + 4 * observed) / centred.shape[-1]
