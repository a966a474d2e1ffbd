"""What makes a slice bad by a metric, in terms that can be added up over its rows."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.wide import Real, in_range

ABOVE, BELOW = 1, -1


class SliceValues(NamedTuple):
    value: np.ndarray  # of each slice
    reference: np.ndarray  # of the group's other rows, or of the baseline in the slice
    of_group: np.ndarray


class Criterion:
    """Searches by a mean of losses, or by its root."""

    has_sizes = False

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    @property
    def is_two_sided(self) -> bool:
        """Say if a value is bad on either side of an ideal, as a bias is."""
        return not self.metric.better

    @property
    def directions(self) -> list[int]:
        """Give the ways in which a value can be too far out. Each has a search of its own."""
        return [ABOVE, BELOW] if self.is_two_sided else [-self.metric.better]

    @property
    def shared_out(self) -> Metric:
        """Give the metric of whose summed loss a slice reports its share."""
        return METRICS["mae"] if self.metric is METRICS["bias"] else self.metric

    def loss(self, rows: Pair, group: Moments) -> Real:
        """Give what each row adds to the metric of a slice of this group."""
        assert self.metric.loss is not None
        return self.metric.loss.of_rows(rows)

    def unit(self, group: Moments) -> Real:
        """Give a size by which the group's losses are divided, so that they stay in range."""
        assert self.metric.loss is not None
        model = group.terms[self.metric.loss]
        baseline = model if group.baseline is None else group.baseline.terms[self.metric.loss]

        def mean_size(model: Real, baseline: Real, weight: Real) -> Real:
            total = abs(model) + abs(baseline)
            return np.where(total > 0, total / weight, 1.0)

        return in_range(mean_size, model, baseline, group.weight)

    def values(self, moments: Moments, counting: Counting) -> np.ndarray:
        """Score any rows, however few. The value is NaN where the metric is undefined."""
        values, _ = self.metric.evaluate(moments, counting._replace(min_n=1))
        return values

    def is_worse(self, scores: SliceValues, direction: np.ndarray) -> np.ndarray:
        """Judge slices by their exact scores."""
        worse = scores.value * direction > scores.reference * direction
        if self.is_two_sided:
            ideal = self.metric.ideal
            worse &= (scores.value - ideal) * direction > abs(scores.of_group - ideal)
        return worse


class _Relative(Criterion):
    """Searches by a sum of errors over a sum of actuals.

    A row's error grows with its size, so the search takes the one over the other.
    """

    has_sizes = True

    @property
    def shared_out(self) -> Metric:
        return METRICS["mae"]

    def unit(self, group: Moments) -> Real:
        return np.ones(1)


class _Wape(_Relative):
    def loss(self, rows: Pair, group: Moments) -> Real:
        """These add up to more than 0 exactly where a slice's WAPE is above the group's."""
        return rows.abs_error - self.metric.compute(group, Counting()) * rows.abs_actual


class _RelativeBias(_Relative):
    def loss(self, rows: Pair, group: Moments) -> Real:
        return np.where(group.actual_mean < 0, -rows.error, rows.error)


_RATIOS = {"wape": _Wape, "relative_bias": _RelativeBias}


def criterion_of(metric: Metric, has_baseline: bool) -> Criterion:
    """Refuse a metric that is no sum over rows, since no search could add it up."""
    if metric.loss is not None:
        criterion = Criterion(metric)
    elif metric.name in _RATIOS and metric is METRICS[metric.name]:
        criterion = _RATIOS[metric.name](metric)
    else:
        names = [name for name, known in METRICS.items() if known.loss or name in _RATIOS]
        raise ValueError(
            f"slices needs a mean of losses or a ratio of sums, and metric={metric.name!r} is "
            f"neither. Choose from {', '.join(names)}, or make one such as pinball(0.9)."
        )
    if criterion.is_two_sided and has_baseline:
        raise ValueError(
            f"{metric.name!r} has no better direction, so slices cannot say where the model loses "
            "to a baseline by it. Leave baseline out, or search by a loss such as 'mae'."
        )
    return criterion
