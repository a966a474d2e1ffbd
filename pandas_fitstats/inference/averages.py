"""Student's (1908) interval for a mean of scores, whose units are the values of ``over``.

Where clusters or times cut across those values, the units are their combinations, and are
clustered both ways.
"""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.estimate import (
    FEWEST_THAT_AGREE,
    MIN_EFFECTIVE_UNITS,
    Estimate,
    StandardError,
)
from pandas_fitstats.inference.jackknife import Design, Influences, jackknife
from pandas_fitstats.inference.scores import score_of
from pandas_fitstats.inference.units import Evidence, UnitBatch, for_each_unit
from pandas_fitstats.metrics.metric import ACCURACY, Jackknife, Metric, Scale
from pandas_fitstats.moments.averaging import Average, run_sums
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet


class MeanUnits(NamedTuple):
    groups: Ranges  # of the values that are averaged
    design: Design
    parts: Ranges | None = None  # if clusters cut across the values, each one's combinations

    @property
    def ranges(self) -> Ranges:
        """The units of each group."""
        if self.parts is None:
            return self.groups
        return Ranges.end_to_end(run_sums(self.parts.length, self.groups))


@quiet
def influences_within(metric: Metric, evidence: Evidence, level: float) -> np.ndarray:
    """Give each cluster's influence on the score of its value of ``over``, or NaN with no rows."""
    groups, units = evidence.sampled()
    score = score_of(metric, evidence._replace(units=units._replace(design=Design())), level)
    slope = score.slope(np.array(0))

    def measure(batch: UnitBatch) -> np.ndarray:
        change = score.changes(batch)[-1 if metric.is_ratio else 0]
        influence = np.nan_to_num(
            change * slope[batch.group] * (1 - batch.share), posinf=0, neginf=0
        )
        return np.where(batch.unit.n > 0, influence, np.nan)

    return for_each_unit(measure, groups, units)


@quiet
def error_of_mean(average: Average, units: MeanUnits, within: np.ndarray) -> StandardError:
    """Give predictions × groups. ``within`` is predictions × parts, from ``influences_within``."""
    ranges = units.ranges
    magnitude, change, share = average.without_each()
    if units.parts is not None:
        within = within / magnitude.repeat(ranges.length, axis=1)
        change, share = _of_parts(change, share, within, units.parts)

    def influences_at(position: np.ndarray, group: np.ndarray) -> Influences:
        shares = share.take(position)
        return Influences(change.take(position)[None], shares, (shares > 0).astype(float))

    # The predictions lie end to end, as so many more groups.
    keys = tuple(key._replace(codes=np.tile(key.codes, len(change))) for key in units.design.keys)
    of_all = Ranges.end_to_end(np.tile(ranges.length, len(change)))
    (se,) = jackknife(of_all, influences_at, units.design._replace(keys=keys))
    se = StandardError(*(np.reshape(field, magnitude.shape) for field in se)).as_normal()
    # A score is itself a mean of many rows, so two of them are enough.
    too_few = np.less(se.effective_units, MIN_EFFECTIVE_UNITS) | (average.count < 2)
    return se._replace(error=se.error * magnitude, too_few=too_few)


def _of_parts(
    change: np.ndarray, share: np.ndarray, within: np.ndarray, parts: Ranges
) -> tuple[np.ndarray, np.ndarray]:
    """Divide each value's influence among its parts, and add how they differ among themselves."""
    is_used = ~np.isnan(within)
    count = np.maximum(run_sums(is_used.astype(float), parts), 1)
    within = np.where(is_used, within, 0)
    evenly = (np.nan_to_num(change) * (1 - share) - share * run_sums(within, parts)) / count
    of_value = share.repeat(parts.length, axis=1) * is_used
    influence = evenly.repeat(parts.length, axis=1) * is_used + of_value * within
    share = of_value / count.repeat(parts.length, axis=1)
    return influence / (1 - share), share


@quiet
def estimate_of_mean(
    metric: Metric, value: np.ndarray, reason: np.ndarray, se: StandardError
) -> Estimate:
    scale = metric.scale
    unvaried = se.error <= (ACCURACY if metric.is_ratio else scale.accuracy(value))
    if isinstance(metric.interval, Jackknife) and not metric.interval.may_jump:
        perfect = scale.at_edge(value, ACCURACY) | (value == metric.ideal)
        by_chance = unvaried & ~perfect & (se.units < FEWEST_THAT_AGREE)
        se = se._replace(too_few=se.too_few | by_chance)
    else:
        se = se._replace(error=np.where(unvaried, np.nan, se.error))
    return Estimate(value, reason, se, scale if metric.is_ratio else Scale(*scale[:2]))
