"""The difference of a metric between two sets of rows: its test, and its split by group."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference import inference
from pandas_fitstats.inference.jackknife import MIN_UNITS, Spread, Units, spread_of
from pandas_fitstats.inference.uncertainty import with_one_unit_more
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet


class SideUnits(NamedTuple):
    first: Units
    second: Units
    both: tuple[Moments, Units] | None  # with clusters: the groups and their units, as ``joined``


@quiet
def excess_p_value(
    metric: Metric, counting: Counting, first: Moments, second: Moments, units: SideUnits
) -> np.ndarray:
    """Test whether the second side does worse, far into the tail, as a search must.

    Large losses widen their own side's error, so for this direction heavy tails need no fewer
    degrees of freedom. But a small first side often holds none of them, so it is taken to vary
    at least as the second does.
    """
    spread, a, b = _spreads(metric, counting, first, second, units)
    borrowed = b.error * np.sqrt(np.maximum(b.effective_units / a.effective_units - 1, 0))
    diff = metric.compute(second, counting) - metric.compute(first, counting)
    return _tail_p_value(diff, spread._replace(error=np.maximum(spread.error, borrowed)))


@quiet
def paired_excess_p_value(
    metric: Metric, counting: Counting, groups: Moments, units: Units
) -> np.ndarray:
    """The same for a prediction against its baseline, on the same rows."""

    def excess(m: Moments) -> np.ndarray:
        return metric.compute(m, counting) - metric.compute(m.baseline, counting)

    return _tail_p_value(excess(groups), spread_of(excess, groups, units))


def _tail_p_value(diff: np.ndarray, spread: Spread) -> np.ndarray:
    p_value = inference.t_test(diff, spread.error[0], spread.effective_units - 1)
    return np.where(inference.has_few_units(spread), np.nan, p_value)


def _spreads(
    metric: Metric, counting: Counting, first: Moments, second: Moments, units: SideUnits
) -> tuple[Spread, Spread, Spread]:
    """Measure how the difference varies, and how each side does."""
    statistic = partial(metric.compute, counting=counting)

    def difference(both: Moments) -> np.ndarray:
        start, end = map(statistic, _parted(both))
        return end - start

    a, b = spread_of(statistic, first, units.first), spread_of(statistic, second, units.second)
    spread = _welch(a, b)
    if units.both:  # a cluster with rows on both sides relates them, so it leaves both at once
        joint = spread_of(difference, *units.both)
        related = joint.units < a.units + b.units
        spread = spread._replace(
            error=np.where(related, joint.error, spread.error),
            freedom=np.where(related, joint.freedom, spread.freedom),
        )
    if metric.interval == "share":
        spread = with_one_unit_more(spread)
    return spread, a, b


def _welch(a: Spread, b: Spread) -> Spread:
    error = np.hypot(a.error, b.error)
    # A small side often holds none of the rare large errors, so both sides judge the tails.
    kept = (a.freedom + b.freedom + 2) / (a.units + b.units)
    freedoms = [
        np.minimum(x.freedom, np.maximum(kept * x.units - 1, MIN_UNITS - 1)) for x in (a, b)
    ]
    uncertainty = (a.error / error) ** 4 / freedoms[0] + (b.error / error) ** 4 / freedoms[1]
    return Spread(
        np.minimum(a.units, b.units),
        np.minimum(a.effective_units, b.effective_units),
        error,
        np.fmax(1 / uncertainty, 1),
    )


def joined(both: Moments, first: Moments, second: Moments) -> Moments:
    """Hang the sides below the moments of both as baselines, which follow every merge."""
    chain = [x for m in (both, first, second) for x in (m, m.baseline) if x is not None]
    result = chain.pop()
    for link in reversed(chain):
        result = replace(link, baseline=result)
    return result


def _parted(both: Moments) -> tuple[Moments, Moments]:
    chain = [both]
    while chain[-1].baseline is not None:
        chain.append(chain[-1].baseline)
    step = len(chain) // 3
    return chain[step], chain[2 * step]


def weight_share(groups: Moments, total: Moments) -> np.ndarray:
    return narrow(in_range(np.divide, groups.weight, total.weight))


def loss_of(metric: Metric) -> Term:
    assert metric.loss is not None, "The call was checked to name a mean of losses."
    return metric.loss


def loss_share(metric: Metric, groups: Moments, total: Moments) -> np.ndarray:
    """Give each group's part of the summed loss. That of a hit rate is the weight that missed."""

    def summed(m: Moments) -> Real:
        own = m.terms[loss_of(metric)]
        return m.weight - own if metric.interval == "share" else own

    share = narrow(in_range(lambda a, b: summed(a) / summed(b), groups, total))
    return np.where(np.isfinite(share), share, np.nan)


def rate_and_mix(
    loss: Term, root: bool, groups: tuple[Moments, Moments], totals: tuple[Moments, Moments]
) -> tuple[np.ndarray, np.ndarray]:
    """Split the move of a mean of losses into that of each group's mean and that of its share.

    This is Kitagawa's decomposition, with the mix taken about the overall mean.
    """

    def split(before: Moments, after: Moments, start: Moments, end: Moments) -> tuple[Real, Real]:
        m0, m1, total0, total1 = (m.terms[loss] / m.weight for m in (before, after, start, end))
        m0, m1 = np.where(before.n > 0, m0, m1), np.where(after.n > 0, m1, m0)
        s0, s1 = before.weight / start.weight, after.weight / end.weight
        rate = (s0 + s1) / 2 * (m1 - m0)
        mix = (s1 - s0) * ((m0 - total0) + (m1 - total1)) / 2
        if root:  # √b − √a = (b − a) / (√a + √b)
            divisor = np.sqrt(total0) + np.sqrt(total1)
            rate, mix = (x / np.where(divisor == 0, 1.0, divisor) for x in (rate, mix))
        return rate, mix

    absent = (groups[0].n == 0) & (groups[1].n == 0)
    rate, mix = (np.where(absent, 0.0, narrow(x)) for x in in_range(split, *groups, *totals))
    return rate + 0.0, mix + 0.0  # with no negative zero
