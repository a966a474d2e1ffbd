"""The test of Spearman's correlation, where Student's t would claim too much.

Without a relation every order of the rows is as likely, so no p-value is below the chance of one.
"""

from functools import cache

import numpy as np

from pandas_fitstats.support.extras import require

_MOST_COUNTED = 13  # rows; counting their orders takes twice as long with each one more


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
