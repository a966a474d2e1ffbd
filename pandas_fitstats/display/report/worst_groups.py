"""Which groups of a report are the worst, and which of them clearly so."""

import numpy as np

from pandas_fitstats.display.report.study import Study
from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import badness

_MOST_GROUPS, _WORST_GROUPS = 20, 15  # of more groups than the first, so many are shown


def count_shown(groups: int) -> int:
    return groups if groups <= _MOST_GROUPS else _WORST_GROUPS


def worst_first(result: Result, metric: int) -> np.ndarray:
    """Order the groups by how bad the first model at least is in each.

    Groups with no interval follow in the order of their values, and undefined ones come last.
    """
    values, low, high = result.numbers(metric)[:, :, 0]
    at_least, _ = _range_of_badness(low, high, result.metrics[metric])
    return np.lexsort([-badness(values, result.metrics[metric]), -at_least])


def clearly_worse(study: Study) -> np.ndarray:
    """Mark the groups whose whole interval is worse than the whole interval of all rows.

    Each of the two bounds fails with half of 1 − ci, that of the groups for all of them together.
    """
    assert study.groups_at_once is not None
    _, low, high = study.groups_at_once.numbers(0)[:, :, 0]
    at_least, _ = _range_of_badness(low, high, study.metric)
    _, low, high = study.overall.result.numbers(study.lead)[:, :, study.best]
    _, at_most = _range_of_badness(low, high, study.metric)
    return at_least > at_most


def _range_of_badness(
    low: np.ndarray, high: np.ndarray, metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    at_low, at_high = badness(low, metric), badness(high, metric)
    least = np.minimum(at_low, at_high)
    if not metric.better:
        least[(low <= metric.ideal) & (metric.ideal <= high)] = 0
    return least, np.maximum(at_low, at_high)
