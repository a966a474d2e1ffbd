"""The standard error over units that are times, whose errors may be related.

The slowest cosine waves of a series say how much its mean varies. Each wave is corrected for
what a first-order autoregression would have taken from it.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.moments.pooling import Ranges

_MOST_BLOCKS = 128  # neighbours are added up into these, so that a long memory becomes a short one
_LONG_BLOCKS = 32  # a second look, where even those blocks are clearly related
_CLEARLY_RELATED = 0.4
_FEWEST_WAVES = 3
_HIGHEST_AUTOCORRELATION = 0.97
_CANDIDATES = 1 - (1 - _HIGHEST_AUTOCORRELATION) ** np.linspace(1, 0, 25)  # from the highest
_MOST_DEVIANCE = 1  # by which a candidate may fit the waves worse than the best one


class SharedTimes(NamedTuple):
    """The units are rows in the order of time, and some have the same time."""

    by_position: np.ndarray


# False for independent units. Otherwise they are in the order of time, and may be related.
Serial: TypeAlias = bool | SharedTimes


def by_time(influences: np.ndarray, series: Ranges, times: np.ndarray) -> tuple[np.ndarray, Ranges]:
    """Add up the influences of the rows that have one time."""
    starts_a_time = np.append(True, times[1:] != times[:-1])
    starts_a_time[series.first[series.length > 0]] = True
    first = np.flatnonzero(starts_a_time[: len(times)])
    lengths = np.diff(first.searchsorted(series.first), append=len(first))
    return np.add.reduceat(influences, first, axis=1), Ranges.end_to_end(lengths)


def serial_error(influences: np.ndarray, series: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """Give the standard errors and their degrees of freedom, as statistics × series.

    ``influences`` is statistics × units: each unit's part in the error of the estimate. The
    series lie end to end, each in the order of time.
    """
    influences, series = _in_blocks(influences, series)
    error = np.full((len(influences), len(series.length)), np.nan)
    freedom = np.ones(error.shape)
    for length in np.unique(series.length[series.length > 1]).tolist():
        alike = np.flatnonzero(series.length == length)
        matrix = influences.take(series.first[alike, None] + np.arange(length), axis=1)
        largest = abs(matrix).max(axis=-1)  # so that no square overflows
        matrix /= np.where(largest > 0, largest, 1)[..., None]
        of_series, waves, rho = _from_waves(matrix)
        if length == _MOST_BLOCKS:
            # Noise lowers the autocorrelation, so slow swings may be wider than it implies.
            longer = matrix.reshape(*rho.shape, _LONG_BLOCKS, -1).sum(axis=-1)
            of_longer, fewer_waves, _ = _from_waves(longer)
            related = rho > _CLEARLY_RELATED
            of_series = np.where(related, np.maximum(of_series, of_longer), of_series)
            waves = np.where(related, fewer_waves, waves)
        error[:, alike], freedom[:, alike] = of_series * largest, waves
    return error, freedom


def _in_blocks(influences: np.ndarray, series: Ranges) -> tuple[np.ndarray, Ranges]:
    if series.length.max(initial=0) <= _MOST_BLOCKS:
        return influences, series
    blocks = Ranges.end_to_end(np.minimum(series.length, _MOST_BLOCKS))
    position, owner = blocks.positions()
    number = position - blocks.first[owner]
    first = series.first[owner] + number * series.length[owner] // blocks.length[owner]
    return np.add.reduceat(influences, first, axis=1), blocks


def _from_waves(influences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the error, the count of waves and the autocorrelation of series along the last axis."""
    length = influences.shape[-1]
    waves = min(max(int(0.7 * length ** (2 / 3)), _FEWEST_WAVES), length - 1)
    centred = influences - influences.mean(axis=-1, keepdims=True)

    frequencies = np.pi * np.arange(1, waves + 1) / length
    cosines = np.sqrt(2 / length) * np.cos(np.outer(np.arange(length) + 0.5, frequencies))
    powers = (centred @ cosines) ** 2
    rho = np.clip(_autocorrelation(centred), 0, _highest_that_fits(powers, frequencies))
    whitened = (1 + rho * rho) * powers.mean(axis=-1)
    whitened -= 2 * rho * (powers @ np.cos(frequencies)) / waves

    # The variance of an autoregression's sum, per unit, where its innovations have variance 1.
    end_effect = 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)
    gain = ((1 + rho) / (1 - rho) - end_effect) / (1 - rho * rho)
    return np.sqrt(length * gain * whitened), np.array(waves), rho


def _highest_that_fits(powers: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Give the highest autocorrelation that the slow waves themselves allow.

    That of lag 1 overstates a memory that ends abruptly, as that of overlapping forecasts does.
    """
    whitening = 1 + _CANDIDATES**2 - 2 * np.outer(np.cos(frequencies), _CANDIDATES)
    misfit = powers @ (whitening / np.exp(np.log(whitening).mean(axis=0)))  # Whittle's
    allowed = misfit.min(axis=-1, keepdims=True) * np.exp(_MOST_DEVIANCE / len(frequencies))
    return _CANDIDATES[(misfit <= allowed).argmax(axis=-1)]


def _autocorrelation(centred: np.ndarray) -> np.ndarray:
    """Give that of lag 1, raised by as much as a short series understates it."""
    products = np.einsum("...t,...t->...", centred[..., 1:], centred[..., :-1])
    squares = np.einsum("...t,...t->...", centred, centred)
    observed = products / np.where(squares > 0, squares, 1)
    return observed + (1 + 4 * observed) / centred.shape[-1]
