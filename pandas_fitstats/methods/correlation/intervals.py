"""Intervals and tests of many correlations at once.

Without a relation every order of the rows is as likely, so no p-value is below the chance of one.
"""

from functools import cache

import numpy as np

from pandas_fitstats.inference.estimate import Arrays, Estimate, StandardError
from pandas_fitstats.inference.scores import estimates
from pandas_fitstats.inference.units import Evidence, Units
from pandas_fitstats.methods.correlation.pairs import METHODS, flat
from pandas_fitstats.metrics.metric import CORRELATION, Counting
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.extras import require

_MOST_COUNTED = 13  # rows; counting their orders takes twice as long with each one more


@quiet
def textbook(
    r: np.ndarray, reason: np.ndarray, rows: np.ndarray, log_ties: np.ndarray | None, level: float
) -> Arrays:
    """Give Fisher's interval and Student's test, for so many free rows. Ranks have ``log_ties``."""
    reason = np.where((reason == DEFINED) & (rows < 3), CODE["too_few_rows"], reason)
    by_student = StandardError(np.sqrt((1 - r) * (1 + r) / (rows - 2)), rows - 2)
    p_value = Estimate(r, reason, by_student).p_value()
    centre, variance = r, np.ones(1)
    if log_ties is not None:
        p_value = rank_p_value(r, rows, log_ties, p_value)
        # Ranks that agree fully prove no more than ranks half a step short of that.
        highest = 1 - 6 / (rows**3 - rows)
        centre = np.clip(r, -highest, highest)
        variance = 1 + centre * centre / 2  # Bonett and Wright's, since ranks vary more

    by_fisher = StandardError(np.sqrt(variance / np.maximum(rows - 3, 1)))
    interval = Estimate(centre, reason, by_fisher, CORRELATION).interval(level)
    low, high = np.minimum(interval["ci_low"], r), np.maximum(interval["ci_high"], r)
    if log_ties is not None:  # the interval claims no more than the test does
        may_be_zero = p_value >= 1 - level
        low = np.where(may_be_zero, np.minimum(low, 0), low)
        high = np.where(may_be_zero, np.maximum(high, 0), high)
    says_nothing = (rows == 3) & (reason == DEFINED)
    low[says_nothing], high[says_nothing] = -1, 1
    return interval | {"ci_low": low, "ci_high": high, "p_value": p_value}


def over_clusters(groups: Moments, units: Units, counting: Counting, level: float) -> Arrays:
    """Give the jackknife's interval and test. The moments have an axis of pairs."""
    pairs = groups.n.shape[1]
    cells = len(units.clusters)
    of_cells = flat(units.take(np.arange(cells)))

    def take(position: np.ndarray) -> Moments:
        """The positions run through all cells for one pair after another."""
        pair, cell = np.divmod(position, max(cells, 1))
        return of_cells.take(np.where(position < 0, -1, cell * pairs + pair))

    first = units.ranges.first[:, None] + cells * np.arange(pairs)
    ranges = Ranges(first.ravel(), units.ranges.length.repeat(pairs))
    keys = (key._replace(codes=np.tile(key.codes, pairs)) for key in units.design.keys)
    units = Units(take, ranges, units.design._replace(keys=tuple(keys)))
    (estimate,) = estimates([METHODS["pearson"]], Evidence(flat(groups), counting, units), level)
    return estimate.tested(level) | units.design.n_units(estimate.standard_error)


def rank_p_value(
    r: np.ndarray, rows: np.ndarray, log_ties: np.ndarray, by_student: np.ndarray
) -> np.ndarray:
    """``log_ties`` is the logarithm of the number of orders that only swap tied values."""
    p_value, tested = by_student.copy(), ~np.isnan(by_student)
    for count in np.unique(rows[tested & (rows <= _MOST_COUNTED)]).astype(int).tolist():
        these = tested & (rows == count)
        # Half the sum of the ranks' squared differences, which is a whole number without ties.
        distance = (1 - abs(r[these])) * (count**3 - count) / 12
        p_value[these] = 2 * _share_of_orders_within(count)[np.rint(distance).astype(int)]
    log_orders = require("scipy.special", "stats").gammaln(rows + 1)
    return np.minimum(np.maximum(p_value, 2 * np.exp(log_ties - log_orders)), 1)


@cache
def _share_of_orders_within(rows: int) -> np.ndarray:
    """Give the share of all orders of the ranks that lie within each distance of the same order.

    The ranks are dealt to the rows in turn. For each set of ranks that may be gone, this counts
    the ways by their sum of row × rank, whose shortfall from its largest value is the distance.
    """
    largest = sum(rank * rank for rank in range(rows))
    ways = {0: np.eye(1, largest + 1)[0]}  # the bits of a key are the ranks that are gone
    for row in range(rows):
        before, ways = ways, {}
        for gone, by_sum in before.items():
            for rank in range(rows):
                if not gone >> rank & 1:
                    after = ways.setdefault(gone | 1 << rank, np.zeros(largest + 1))
                    after[row * rank :] += by_sum[: largest + 1 - row * rank]
    (by_sum,) = ways.values()
    return np.cumsum(by_sum[::-1]) / by_sum.sum()
