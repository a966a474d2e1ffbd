"""All that is known of one prediction in each group: moments, units and order statistics."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from pandas_fitstats.inference.serial import Serial
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import Units
from pandas_fitstats.metrics.metric import Counting, Metric
from pandas_fitstats.metrics.order_statistics import OrderStatistic
from pandas_fitstats.moments.state import Moments


class Ordered(Protocol):
    """An order statistic of each group. No merge can give it, so it comes from the rows."""

    value: np.ndarray

    def influences(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each unit's mean influence by position, and each group's mean square of them."""

    def reach(self, margin: np.ndarray) -> np.ndarray:
        """For a quantile, give how far it moves down and up when its level moves by a margin."""


class Evidence(NamedTuple):
    groups: Moments
    counting: Counting
    units: Units | None = None  # if the call has intervals
    # Goes back to the rows for a statistic of the prediction or, if asked, of its baseline.
    ordered: Callable[[OrderStatistic, bool], Ordered] | None = None
    is_baseline: bool = False  # the prediction's baseline is scored in its place

    def of_baseline(self) -> "Evidence":
        return self._replace(is_baseline=True)

    def sampled(self) -> tuple[Moments, Units]:
        assert self.units is not None, "A call with intervals has units."
        return self.groups, self.units

    def order_statistic(self, statistic: OrderStatistic) -> Ordered:
        assert self.ordered is not None, "The front ends without rows refuse such metrics."
        return self.ordered(statistic, self.is_baseline)

    def evaluate(self, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        """Give values and reason codes. A value is NaN exactly where it has a reason."""
        if metric.order is None:
            return metric.evaluate(scored(self.groups, self.is_baseline), self.counting)
        return self.with_reasons(metric, self.order_statistic(metric.order).value)

    def with_reasons(self, metric: Metric, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return metric.with_reasons(value, scored(self.groups, self.is_baseline), self.counting)

    def one_more(self, spread: Spread) -> np.ndarray:
        groups, units = self.sampled()
        return one_more(spread, self.counting.effective_size(groups), units.serial)


def one_more(spread: Spread, rows: np.ndarray, serial: Serial) -> np.ndarray:
    """Give the share of one more row or cluster. A period is no batch, so there it is a row's."""
    return 1 / np.asarray(rows if serial else spread.effective_units)


def scored(moments: Moments, is_baseline: bool) -> Moments:
    """Give the moments of the prediction, or those by which its baseline is scored as one."""
    if not is_baseline:
        return moments
    return replace(moments.baseline, baseline=moments.baseline, syy_within=moments.syy_within)
