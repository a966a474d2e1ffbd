"""A score's interval: the jackknife's, on a scale that steadies its variance (Miller 1974).

Statistics of the rows in order vary as the mean of their influence function does (Hampel 1974).
That gives the errors of DeLong, DeLong and Clarke-Pearson (1988) for an AUC, and Woodruff's (1952)
interval for a quantile.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from pandas_fitstats.inference.estimate import (
    MIN_UNITS,
    BareEstimate,
    BoundedEstimate,
    Estimate,
    ShareEstimate,
    StandardError,
    t_quantile,
)
from pandas_fitstats.inference.units import Evidence, LeftOut, Ordered, UnitBatch, for_each_unit
from pandas_fitstats.metrics.metric import (
    ACCURACY,
    LOG,
    SKILL,
    DeLong,
    Influence,
    Jackknife,
    Metric,
    Share,
    Woodruff,
)
from pandas_fitstats.metrics.order_statistics import ErrorQuantile
from pandas_fitstats.moments.wide import Real, narrow, quiet

NEARLY_PERFECT = 1e-9
_PULL_OF_A_RANK = 3  # one of n rows that is out of place moves a rank correlation by up to 3/n


class Score:
    """A metric's value in each group. This base has no interval; none keeps the units' moments."""

    too_few: np.ndarray | bool = False  # for a reason that the influences do not show

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        self.metric = metric
        self.value, self.reason = evidence.evaluate(metric)
        self._how = evidence.counting, evidence.is_baseline

    def changes(self, left_out: LeftOut) -> list[Real]:
        """Give how far the value changes without each unit, up to the factor ``slope``.

        If the metric has a scale of its own, the change on that scale follows.
        """
        replicates = left_out.replicates(self.metric.formula, *self._how)
        return [replicates - left_out.of_groups(self.value)]

    def slope(self, direction: np.ndarray) -> np.ndarray:
        """Give that factor for a true value that lies above (1), below (−1) or either way (0)."""
        return np.ones(len(self.value))

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        """Give the standard error that no change shows."""
        return np.zeros(len(self.value))

    statistics = 1  # how many ``interval_changes`` gives

    def interval_changes(self, left_out: LeftOut) -> list[Real]:
        """Give the changes whose standard errors ``estimate`` takes."""
        return self.changes(left_out)

    def estimate(self, errors: list[StandardError]) -> Estimate:
        return BareEstimate(self.value, self.reason, errors[0]._replace(error=self.value * np.nan))


class ShareScore(Score):
    def estimate(self, errors: list[StandardError]) -> Estimate:
        return ShareEstimate(self.value, self.reason, errors[0].as_normal(), self.metric.scale)


class SmoothScore(Score):
    """A smooth formula of the moments."""

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        super().__init__(metric, evidence, level)
        assert isinstance(metric.interval, Jackknife)
        self._method = metric.interval
        self._perfect = metric.scale.at_edge(self.value, NEARLY_PERFECT)
        self._parts = [
            evidence.counting.apply(part, evidence.groups) for part in self._method.parts
        ]
        self.statistics = 1 + len(self._parts)

    def changes(self, left_out: LeftOut) -> list[Real]:
        scale = self.metric.scale
        replicates = left_out.replicates(self.metric.formula, *self._how)
        plain = replicates - left_out.of_groups(self.value)
        if scale.forward is np.asarray:
            return [plain]
        # The logarithm of a ratio keeps more digits than the difference of two logarithms.
        if scale.forward is LOG.forward:
            on_scale = np.log(replicates * left_out.of_groups(1 / self.value))
        elif scale.forward is SKILL.forward:
            on_scale = -np.log((1 - replicates) * left_out.of_groups(1 / (1 - self.value)))
        else:
            on_scale = scale.forward(replicates) - left_out.of_groups(scale.forward(self.value))
        if scale.high == 1:  # there, rounding may keep a perfect fit short of infinity
            on_scale = np.where(scale.at_edge(replicates, ACCURACY), np.nan, on_scale)
        if self._perfect.any():
            on_scale = np.where(left_out.of_groups(self._perfect), plain, on_scale)
        return [plain, on_scale]

    def interval_changes(self, left_out: LeftOut) -> list[Real]:
        of_parts = [
            left_out.replicates(part, *self._how) - left_out.of_groups(value)
            for part, value in zip(self._method.parts, self._parts, strict=True)
        ]
        return [self.changes(left_out)[-1], *of_parts]

    def estimate(self, errors: list[StandardError]) -> Estimate:
        se, *of_parts = errors
        error = se.error
        if of_parts:
            # A distance also grows by changes across it, which the jackknife misses.
            across = np.maximum(sum(part.error**2 for part in of_parts) - error**2, 0)
            curved = np.fmin(across / ((1 - self.value) * np.sqrt(2)), np.sqrt(across))
            error = np.where(self._perfect, error, np.hypot(error, curved))
        if self._method.may_jump:
            error = np.where(error <= ACCURACY * abs(self.value), np.nan, error)
        se = se._replace(error=error)
        return Estimate(self.value, self.reason, se, self.metric.scale, self._perfect)


class OrderScore(Score):
    """A rank correlation, and the base of the other statistics of the rows in order."""

    statistics = 0

    def __init__(self, metric: Metric, evidence: Evidence, level: float) -> None:
        assert metric.order is not None, "Only such a metric holds this method."
        ordered = evidence.order_statistic(metric.order)
        self.metric = metric
        self.value, self.reason = evidence.with_reasons(metric, ordered.value)
        self._influences, self._mean_square = ordered.influences()
        (se,) = evidence.standard_errors(self.changes)
        self._se = se.without_skew()
        self._known = (se.error > ACCURACY) & ~metric.scale.at_edge(self.value, ACCURACY)
        self._one_more = _PULL_OF_A_RANK / se.effective_units
        self._look_closer(ordered, evidence, level)

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        """Find what is particular to the statistic, while its rows are at hand."""

    def changes(self, left_out: LeftOut) -> list[Real]:
        assert isinstance(left_out, UnitBatch), "The compiled pass has no order statistics."
        return [self._influences[left_out.position] * left_out.share / (left_out.share - 1)]

    def interval_changes(self, left_out: LeftOut) -> list[Real]:
        return []

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        """Where no unit changes it, as in a perfect ranking, one unit more still might."""
        return np.where(self._known, 0.0, self._one_more)

    def estimate(self, errors: list[StandardError]) -> Estimate:
        scale, error = self.metric.scale, np.where(self._known, self._se.error, np.nan)
        if scale.slope is not None:
            error = error * scale.slope(self.value)
        se = self._se._replace(error=error, too_few=self._se.too_few | self.too_few)
        return Estimate(self.value, self.reason, se, scale)


class AreaScore(OrderScore):
    """The influences of each outcome add up to 0, so the rarer one needs enough units itself."""

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        def with_outcomes(batch: UnitBatch) -> np.ndarray:
            has_both, has_ones = batch.unit.syy > 0, narrow(batch.unit.actual_mean) > 0.5
            copies = batch.influences([batch.share]).copies
            return np.array([has_both | has_ones, has_both | ~has_ones]) * copies

        groups, units = evidence.sampled()
        owners = np.arange(len(groups)).repeat(units.ranges.length)
        of_outcomes = for_each_unit(with_outcomes, groups, units)
        ones, zeros = (np.bincount(owners, copies, len(groups)) for copies in of_outcomes)
        self.too_few = np.minimum(ones, zeros) < MIN_UNITS
        is_constant = self.value == 0.5  # or else its rows would change it
        self._one_more = np.where(is_constant, 0, 1 / np.minimum(ones, zeros))


class QuantileScore(OrderScore):
    """Its changes are those of the share of rows above it, which the rows turn into its own."""

    def _look_closer(self, ordered: Ordered, evidence: Evidence, level: float) -> None:
        assert isinstance(self.metric.order, ErrorQuantile), "Only a quantile holds this method."
        q, se = self.metric.order.q, self._se
        hidden_by_ties = np.maximum(q * (1 - q) - self._mean_square, 0) / se.effective_units
        self._hidden = np.sqrt(hidden_by_ties)
        self._margin_of_share = t_quantile(se.df, level) * np.hypot(se.error, self._hidden)
        self._below, self._above = ordered.margins(self._margin_of_share)
        self._known = np.maximum(self._below, self._above) > 0
        bound_is_among_rows = self._margin_of_share < min(q, 1 - q)
        self.too_few = ~bound_is_among_rows

    def slope(self, direction: np.ndarray) -> np.ndarray:
        upward = (1 + direction) / 2
        margin = upward * self._above + (1 - upward) * self._below
        return np.nan_to_num(margin / self._margin_of_share)

    def unseen(self, direction: np.ndarray) -> np.ndarray:
        return self._hidden * self.slope(direction)

    def estimate(self, errors: list[StandardError]) -> Estimate:
        below, above = np.where(self._known, [self._below, self._above], np.nan)
        se = self._se._replace(too_few=self._se.too_few | self.too_few)
        scale = self.metric.scale
        return BoundedEstimate(self.value, self.reason, se, scale, below=below, above=above)


_METHODS: dict[type, tuple[type[Score], str]] = {
    Jackknife: (SmoothScore, "the jackknife"),
    Share: (ShareScore, "Wilson's method with the jackknife's variance"),
    Influence: (OrderScore, "the influence function"),
    Woodruff: (QuantileScore, "Woodruff's method"),
    DeLong: (AreaScore, "DeLong's method"),
    type(None): (Score, "the jackknife"),
}


def method_names(metrics: Sequence[Metric]) -> str:
    return " or ".join(dict.fromkeys(_METHODS[type(metric.interval)][1] for metric in metrics))


@quiet
def score_of(metric: Metric, evidence: Evidence, level: float) -> Score:
    return _METHODS[type(metric.interval)][0](metric, evidence, level)


@quiet
def estimates(metrics: Sequence[Metric], evidence: Evidence, level: float) -> list[Estimate]:
    """Estimate several metrics, leaving each unit out once for all of them."""
    scores = [score_of(metric, evidence, level) for metric in metrics]

    def changes(left_out: LeftOut) -> list[Real]:
        return [change for score in scores for change in score.interval_changes(left_out)]

    has_statistics = any(score.statistics for score in scores)
    errors = iter(evidence.standard_errors(changes) if has_statistics else [])
    return [score.estimate(list(islice(errors, score.statistics))) for score in scores]
