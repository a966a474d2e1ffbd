"""Each group's part in a total: in its weight, in its summed loss, and in how its mean moved."""

import numpy as np

from pandas_fitstats.stats.metric import Metric, Share
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real, in_range, narrow


def weight_share(groups: Moments, total: Moments) -> np.ndarray:
    return narrow(in_range(np.divide, groups.weight, total.weight))


def loss_of(metric: Metric) -> Term:
    assert metric.loss is not None, "The call was checked to name a mean of losses."
    return metric.loss


def loss_share(metric: Metric, groups: Moments, total: Moments) -> np.ndarray:
    """Give each group's part of the summed loss. That of a hit rate is the weight that missed."""

    def summed(moments: Moments) -> Real:
        losses = moments.terms[loss_of(metric)]
        return moments.weight - losses if isinstance(metric.spread, Share) else losses

    share = narrow(in_range(lambda part, whole: summed(part) / summed(whole), groups, total))
    return np.where(np.isfinite(share), share, np.nan)


def rate_and_mix(
    metric: Metric, groups: tuple[Moments, Moments], totals: tuple[Moments, Moments]
) -> tuple[np.ndarray, np.ndarray]:
    """Split the move of a mean of losses into that of each group's mean and that of its share.

    This is Kitagawa's decomposition, with the mix taken about the overall mean.
    """

    def mean(moments: Moments) -> Real:
        return moments.terms[loss_of(metric)] / moments.weight

    def split(before: Moments, after: Moments, start: Moments, end: Moments) -> tuple[Real, Real]:
        # A group that appears or vanishes has not got worse, so all its part is mix.
        mean_before: Real = np.where(before.n > 0, mean(before), mean(after))
        mean_after: Real = np.where(after.n > 0, mean(after), mean(before))
        share_before, share_after = before.weight / start.weight, after.weight / end.weight
        rate = (share_before + share_after) / 2 * (mean_after - mean_before)
        excess = (mean_before - mean(start)) + (mean_after - mean(end))
        mix = (share_after - share_before) * excess / 2
        if not metric.root:
            return rate, mix
        divisor = np.sqrt(mean(start)) + np.sqrt(mean(end))  # √b − √a = (b − a) / (√a + √b)
        divisor = np.where(divisor == 0, 1.0, divisor)
        return rate / divisor, mix / divisor

    absent = (groups[0].n == 0) & (groups[1].n == 0)
    rate, mix = (np.where(absent, 0.0, narrow(part)) for part in in_range(split, *groups, *totals))
    return rate + 0.0, mix + 0.0  # with no negative zero
