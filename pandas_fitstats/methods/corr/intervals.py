"""Intervals and tests of many correlations at once."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.estimate import Arrays, Estimate
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.scores import estimates, with_borrowed
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.corr.rank_test import rank_p_value
from pandas_fitstats.methods.corr.statistics import METHODS, flat
from pandas_fitstats.stats.metric import Counting
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.scales import CORRELATION
from pandas_fitstats.stats.wide import quiet


@quiet
def textbook(
    r: np.ndarray, reason: np.ndarray, rows: np.ndarray, log_ties: np.ndarray | None, level: float
) -> Arrays:
    """Give Fisher's interval and Student's test, for so many free rows. Ranks have ``log_ties``."""
    reason = np.where((reason == DEFINED) & (rows < 3), CODE["too_few_rows"], reason)
    by_student = Spread(np.sqrt((1 - r) * (1 + r) / (rows - 2)), rows - 2)
    p_value = Estimate(r, reason, by_student).p_value()
    centre, variance = r, np.ones(1)
    if log_ties is not None:
        p_value = rank_p_value(r, rows, log_ties, p_value)
        # Ranks that agree fully prove no more than ranks half a step short of that.
        highest = 1 - 6 / (rows**3 - rows)
        centre = np.clip(r, -highest, highest)
        variance = 1 + centre * centre / 2  # Bonett and Wright's, since ranks vary more

    by_fisher = Spread(np.sqrt(variance / np.maximum(rows - 3, 1)))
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
    evidence = Evidence(flat(groups), counting, units._replace(take=take, ranges=ranges))
    (estimate,) = estimates([METHODS["pearson"]], evidence, level, borrow=False)
    return _borrowing_by_pair(estimate, pairs).tested(level)


def _borrowing_by_pair(estimate: Estimate, pairs: int) -> Estimate:
    """Let small groups borrow as those of a metric do, but only from the same pair of columns."""
    error, freedom = np.full((2, len(estimate.value)), np.nan)
    for pair in range(pairs if len(estimate.value) > pairs else 0):
        groups = slice(pair, None, pairs)
        of_pair = replace(
            estimate,
            value=estimate.value[groups],
            reason=estimate.reason[groups],
            spread=Spread(*(np.asarray(field)[groups] for field in estimate.spread)),
            perfect=np.asarray(estimate.perfect)[groups],
        )
        rival = with_borrowed(of_pair).rival
        if rival is not None:
            error[groups], freedom[groups] = rival.error, rival.freedom
    if np.isnan(error).all():
        return estimate
    return replace(estimate, rival=estimate.spread._replace(error=error, freedom=freedom))
