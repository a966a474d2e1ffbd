"""The spread of a mean of scores, whose units are the values of ``over`` or their clusters."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.estimate import Estimate
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.spread import FEWEST_THAT_AGREE, MIN_EFFECTIVE_UNITS, Spread
from pandas_fitstats.inference.tails import unseen_tail
from pandas_fitstats.metrics.metric import ACCURACY, Jackknife, Metric, Scale
from pandas_fitstats.moments.averaging import Average
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet

_FEWEST_FOR_TAILS = 30  # the tails of fewer scores are mostly noise


class MeanUnits(NamedTuple):
    groups: Ranges  # of the cells that are averaged
    clusters: Ranges | None  # of the cells of each group that are one unit, if not each alone
    serial: bool


@quiet
def spread_of_mean(average: Average, units: MeanUnits) -> Spread:
    """Give predictions × groups, with the tails and the skew of the scores."""
    ranges = units.groups
    if units.clusters is not None:
        first = units.clusters.first.searchsorted(ranges.first)
        ranges = Ranges(first, np.diff(first, append=len(units.clusters.first)))
    magnitude, moved, share = average.without_each(units.clusters, ranges)
    predictions = len(moved)
    moved, share = moved.ravel(), share.ravel()

    def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
        run = slice(position[0], position[-1] + 1) if len(position) else slice(0, 0)
        return Moves(moved[None, run], share[run], (share[run] > 0).astype(float))

    of_all = Ranges.end_to_end(np.tile(ranges.length, predictions))
    (spread,) = jackknife(of_all, moves_at, units.serial)
    spread = Spread(*(np.reshape(field, magnitude.shape) for field in spread))
    # A score is itself a mean of many rows, so two of them are enough.
    few = np.less(spread.effective_units, MIN_EFFECTIVE_UNITS)
    return spread._replace(error=spread.error * magnitude, few=few)


@quiet
def spread_of_difference(
    metric: Metric, differences: Average, model: Average, reference: Average, units: MeanUnits
) -> Spread:
    """Give that of the paired t test, with an allowance for a winner whose tail is longer."""
    spread = spread_of_mean(differences, units).as_normal()
    shows_tails = np.greater_equal(spread.units, _FEWEST_FOR_TAILS)
    if metric.is_ratio or not isinstance(metric.spread, Jackknife) or not shows_tails.any():
        return spread
    of_model, of_reference = spread_of_mean(model, units), spread_of_mean(reference, units)
    model_wins = differences.mean() * metric.better > 0
    unseen = unseen_tail(spread, of_model, of_reference, model_wins, metric.better)
    return spread._replace(error=np.hypot(spread.error, unseen * shows_tails))


@quiet
def estimate_of_mean(
    metric: Metric, value: np.ndarray, reason: np.ndarray, average: Average, units: MeanUnits
) -> Estimate:
    spread, scale = spread_of_mean(average, units).as_normal(), metric.scale
    unvaried = spread.error <= (ACCURACY if metric.is_ratio else scale.accuracy(value))
    is_smooth = isinstance(metric.spread, Jackknife) and not metric.spread.may_jump
    if is_smooth:
        perfect = scale.at_edge(value, ACCURACY) | (value == metric.ideal)
        by_chance = unvaried & ~perfect & (spread.units < FEWEST_THAT_AGREE)
        spread = spread._replace(few=spread.few | by_chance)
    else:
        spread = spread._replace(error=np.where(unvaried, np.nan, spread.error))
    return Estimate(value, reason, spread, scale if metric.is_ratio else Scale(*scale[:2]))
