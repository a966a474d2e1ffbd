"""Which of several predictions is the better in each cell, by mid-ranks as in Friedman's test.

Scores within their accuracy tie, or rounding would pick a winner. A NaN takes no part.
"""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import blocks

_FEW_MODELS = 64  # up to here, matching each with all others is faster than sorting


def is_ranked(metric: Metric) -> bool:
    return metric.describes is None


def badness(values: np.ndarray, metric: Metric) -> np.ndarray:
    """Turn scores so that higher is worse. With no better direction, that is farther from ideal."""
    return -metric.better * values if metric.better else abs(values - metric.ideal)


@quiet
def best_of(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """Find each column's best row. Of those that tie, take the earliest. With none, give −1."""
    losses = badness(scores, metric)
    leads = losses <= np.fmin.reduce(losses) + metric.scale.accuracy(scores)
    return np.where(leads.any(axis=0), leads.argmax(axis=0), -1)


@quiet
def wins_against(scores: np.ndarray, others: np.ndarray, metric: Metric) -> np.ndarray:
    """Give 1 where a score is the better, and a half for a tie."""
    loss, other_loss = badness(scores, metric), badness(others, metric)
    ahead = loss + metric.scale.accuracy(scores) < other_loss
    not_behind = loss <= other_loss + metric.scale.accuracy(others)
    return 0.5 * ahead + 0.5 * not_behind


class Standings(NamedTuple):
    """Counts of competitors for each prediction and cell, which take less room than ranks would."""

    ahead: np.ndarray
    not_behind: np.ndarray  # with itself; 0 where it has no score

    @classmethod
    @quiet
    def of(
        cls, scores: np.ndarray, metric: Metric, contests: list[list[int]], block: int
    ) -> "Standings":
        """Rank the predictions (rows) of each contest, about ``block`` scores at a time."""
        standings = cls(*np.empty((2, *scores.shape), np.min_scalar_type(len(scores))))
        for competitors in contests:
            count = _by_sorting if len(competitors) > _FEW_MODELS else _by_matches
            for cells in blocks(scores.shape[1], block // len(competitors) + 1):
                some = scores[competitors, cells]
                losses = badness(some, metric)
                ahead, not_behind = count(losses, losses + metric.scale.accuracy(some))
                standings.ahead[competitors, cells] = ahead
                standings.not_behind[competitors, cells] = not_behind
        return standings

    def ranks(self, predictions: slice) -> np.ndarray:
        """Give 1 to the best. Those that tie share their ranks."""
        return (self.ahead[predictions] + 1.0 + self.not_behind[predictions]) / 2

    def wins(self, predictions: slice) -> np.ndarray:
        """Share each cell's win among those that have none ahead."""
        return (self.ahead[predictions] == 0) / np.maximum(self.not_behind[predictions], 1.0)


def _by_matches(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the competitors ahead of each, and those that are not behind it, itself included."""
    ahead, not_behind = np.zeros((2, *low.shape), np.uint8)
    for competitor_low, competitor_high in zip(low, high, strict=True):
        ahead += competitor_high < low
        not_behind += competitor_low <= high
    return ahead, not_behind


def _by_sorting(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the same from the runs of ties in each cell's sorted losses."""
    order = np.argsort(low.T)
    low, high = (np.take_along_axis(side.T, order, -1) for side in (low, high))
    starts = np.ones(order.shape, bool)
    starts[:, 1:] = ~(low[:, 1:] <= high[:, :-1])
    ties = Ranges.of_runs([np.cumsum(starts)], starts.size)
    ahead, not_behind = np.empty((2, *order.shape), np.intp)
    first = ties.first % order.shape[1]
    for counts, of_ties in ((ahead, first), (not_behind, first + ties.length)):
        np.put_along_axis(counts, order, of_ties.repeat(ties.length).reshape(order.shape), -1)
    return ahead.T, not_behind.T
