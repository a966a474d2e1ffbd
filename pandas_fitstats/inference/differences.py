"""The paired jackknife test of two predictions, on the metric's scale (Miller 1968).

Over times it is the test of Diebold and Mariano (1995), with the HAC variance of ``hac.py``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.estimate import (
    FEWEST_THAT_AGREE,
    Arrays,
    BoundedEstimate,
    StandardError,
    t_quantile,
    t_statistic,
    two_sided_p,
)
from pandas_fitstats.inference.jackknife import Design, Influences, jackknife
from pandas_fitstats.inference.scores import NEARLY_PERFECT, Score, score_of
from pandas_fitstats.inference.standings import best_of
from pandas_fitstats.inference.units import Evidence, LeftOut, UnitBatch, for_each_unit
from pandas_fitstats.metrics.metric import (
    ACCURACY,
    CORRELATION,
    LOG,
    LOGIT,
    ROOT,
    SKILL,
    SQUARED_CORRELATION,
    Metric,
    Scale,
    Share,
)
from pandas_fitstats.metrics.reasons import DEFINED, first_reason
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import Real, quiet

_UNVARIED = 1e-6  # an error below this share of the difference is the rounding of the data
_SCALE_NAMES = {
    LOG.forward: "the log scale",
    SKILL.forward: "the scale of log(1 − score)",
    CORRELATION.forward: "Fisher's z scale",
    SQUARED_CORRELATION.forward: "Fisher's z scale",
    LOGIT.forward: "the logit scale",
    ROOT.forward: "the square root scale",
}


class Difference(NamedTuple):
    metric: Metric
    value: np.ndarray
    reference: np.ndarray  # the baseline's value, the best model's, or that of the first side
    reason: np.ndarray  # of either
    # That of value − reference, and then that of their difference on the metric's scale, if any.
    errors: list[StandardError]
    design: Design
    # For a share: how far it would move if one observation more had disagreed.
    one_more: np.ndarray | float = 0.0
    is_ratio: bool = False  # the reference is a constant, so the bounds map back from the scale

    @quiet
    def columns(self, level: float) -> Arrays:
        """Give both values, their difference and its test. All are NaN if either value is."""
        value, reference = np.where(self.reason == DEFINED, [self.value, self.reference], np.nan)
        values = {"value": value, "baseline_value": reference, "diff": value - reference}
        return values | {"reason": self.reason} | self.tested(level)

    @quiet
    def tested(self, level: float) -> Arrays:
        """Give the test, and an interval of the difference that excludes 0 where the test does."""
        scale, diff = self.metric.scale, self.value - self.reference
        accuracy = np.maximum(scale.accuracy(self.value), scale.accuracy(self.reference))
        plain = se = self._at_least(self.errors[0], diff, accuracy)
        distance, is_scaled = diff, np.zeros(diff.shape, bool)
        if len(self.errors) > 1:
            distance = scale.forward(self.value) - scale.forward(self.reference)
            is_scaled = has_scale(scale, self.value, self.reference) & (abs(diff) > accuracy)
            is_scaled &= np.isfinite(self.errors[1].error)
            se = self._at_least(self.errors[1], distance, ACCURACY).where(is_scaled, plain)
            distance = np.where(is_scaled, distance, diff)

        t = t_quantile(se.df, level, se.error)
        margin = t * plain.error
        margin_at_zero = np.where(is_scaled, t * se.error * (diff / distance), margin)
        below, above = _margins(diff, margin, margin_at_zero)
        if self.is_ratio:
            centre = scale.forward(self.value)
            low, high = scale.back(centre - t * se.error), scale.back(centre + t * se.error)
            below, above = np.where(is_scaled, [self.value - low, high - self.value], margin)
        bounds = Scale(scale.low - scale.high, scale.high - scale.low)
        estimate = BoundedEstimate(diff, self.reason, se, bounds, below=below, above=above)
        columns = estimate.interval(level)
        statistic = t_statistic(distance, se.error)
        test = {"statistic": statistic, "df": se.df, "p_value": two_sided_p(statistic, se.df)}
        is_tested = columns["ci_reason"] == DEFINED
        columns |= {name: np.where(is_tested, test[name], np.nan) for name in test}
        return columns | self.design.n_units(plain)

    def _at_least(
        self, se: StandardError, distance: np.ndarray, accuracy: np.ndarray | float
    ) -> StandardError:
        """Keep a sample from proving more than it can."""
        unvaried = se.error <= np.maximum(accuracy, _UNVARIED * abs(distance))
        unvaried &= abs(distance) > accuracy
        # A difference within the metric's own accuracy is no evidence.
        error = np.maximum(se.error, accuracy * (distance != 0))
        if isinstance(self.metric.interval, Share):  # it is bounded, so it has no tails
            se, error = se.as_normal(), np.hypot(error, self.one_more)
        # One unit more might have disagreed, even if none of these did.
        error = np.where(unvaried, np.maximum(error, abs(distance) / se.effective_units), error)
        too_few = se.too_few | (unvaried & (se.units < FEWEST_THAT_AGREE))
        return se._replace(error=error, df=np.where(unvaried, se.normal_df, se.df), too_few=too_few)


def test_name(metric: Metric) -> str:
    """Name the test, for the sentence that says what was done."""
    if metric.order is not None:
        return "t test of the influence functions"
    scale = _SCALE_NAMES.get(metric.scale.forward)
    if scale is None:
        return "jackknife t test"
    return f"jackknife t test on {scale}"


def has_scale(scale: Scale, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A perfect score lies infinitely far out on its scale, so it is tested on the plain one."""
    return ~(scale.at_edge(one, NEARLY_PERFECT) | scale.at_edge(other, NEARLY_PERFECT))


def _margins(diff: np.ndarray, margin: np.ndarray, at_zero: np.ndarray) -> np.ndarray:
    """Invert the test, as Wilson's interval does: a bound has the standard error that holds there.

    That runs linearly from the test's at 0 to the plain jackknife's at the estimate.
    """
    size = abs(diff)
    inward = np.where(size > at_zero, margin / (1 + (margin - at_zero) / size), at_zero)
    return np.where(diff > 0, [inward, margin], [margin, inward])


def one_more(se: StandardError, rows: np.ndarray, design: Design) -> np.ndarray:
    """Give the share of one more row or cluster. A period is no batch, so there it is a row's."""
    return 1 / np.asarray(rows if design.has_times else se.effective_units)


def with_unseen(
    errors: list[StandardError], unseen: np.ndarray, too_few: np.ndarray | bool
) -> list[StandardError]:
    """Add what the scores know beyond their influences."""
    return [
        se._replace(error=np.hypot(se.error, unseen), too_few=se.too_few | too_few) for se in errors
    ]


@quiet
def against_baseline(metric: Metric, evidence: Evidence, level: float) -> Difference:
    """Leave each unit out of the prediction and its baseline at once."""
    model = score_of(metric, evidence, level)
    baseline = score_of(metric, evidence.of_baseline(), level)
    # Each counts with its error on the side that faces the other.
    direction = np.where(model.value > baseline.value, -1, 1)
    of_model, of_baseline = model.slope(direction), baseline.slope(-direction)

    def changes(left_out: LeftOut) -> list[Real]:
        pairs = zip(model.changes(left_out), baseline.changes(left_out), strict=True)
        if metric.order is None:
            return [one - other for one, other in pairs]
        slope, other_slope = left_out.of_groups(of_model), left_out.of_groups(of_baseline)
        return [one * slope - other * other_slope for one, other in pairs]

    unseen = np.hypot(model.unseen(direction), baseline.unseen(-direction))
    errors = with_unseen(
        evidence.standard_errors(changes), unseen, model.too_few | baseline.too_few
    )
    reason, design = first_reason(model.reason, baseline.reason), evidence.design
    step = one_more(errors[0], evidence.effective_rows, design)
    values = model.value, baseline.value, reason
    return Difference(metric, *values, errors, design, step, metric.is_ratio)


class Contest:
    """Models that share their rows and units. Of each, only the units' changes are kept."""

    def __init__(self, metric: Metric, level: float) -> None:
        self._metric, self._level = metric, level
        self._scores: dict[int, Score] = {}
        self._changes: list[np.ndarray] = []  # of each model, as statistics × units

    @quiet
    def enter(self, model: int, evidence: Evidence) -> None:
        def measure(batch: UnitBatch) -> np.ndarray:
            return np.vstack(batch.influences(score.changes(batch)))

        groups, units = evidence.sampled()
        score = score_of(self._metric, evidence, self._level)
        *changes, share, copies = for_each_unit(measure, groups, units)
        if not self._scores:
            self._ranges, self._design = Ranges.end_to_end(units.ranges.length), units.design
            self._weights, self._rows = np.array([share, copies]), evidence.effective_rows.copy()
        # The models differ in their usable rows only where one has no score.
        is_scored = score.reason == DEFINED
        np.copyto(self._weights, [share, copies], where=is_scored.repeat(units.ranges.length))
        np.copyto(self._rows, evidence.effective_rows, where=is_scored)
        self._scores[model] = score
        self._changes.append(np.array(changes))

    @quiet
    def against_best(self) -> dict[int, Arrays]:
        """Give each model's columns, and ``best``: the best model of each group, or −1."""
        scores, to_worse = list(self._scores.values()), np.array(-self._metric.better)
        best = best_of(np.array([score.value for score in scores]), self._metric)

        def of_best(field: Callable[[Score], np.ndarray | bool]) -> np.ndarray:
            values = np.array([np.broadcast_to(field(score), len(best)) for score in scores])
            return values[best, np.arange(len(best))]

        value, too_few = of_best(lambda score: score.value), of_best(lambda score: score.too_few)
        unseen = of_best(lambda score: score.unseen(to_worse))
        leaders, best_of_units = self._changes[0].copy(), best.repeat(self._ranges.length)
        for position in np.unique(best[best > 0]):
            np.copyto(leaders, self._changes[position], where=best_of_units == position)
        leaders *= of_best(lambda score: score.slope(to_worse)).repeat(self._ranges.length)

        def tested(score: Score, changes: np.ndarray) -> Arrays:
            def influences_at(position: np.ndarray, group: np.ndarray) -> Influences:
                change = changes.take(position, 1) * slope[group] - leaders.take(position, 1)
                return Influences(change, *self._weights.take(position, 1))

            slope, of_both = score.slope(-to_worse), np.hypot(score.unseen(-to_worse), unseen)
            errors = jackknife(self._ranges, influences_at, self._design)
            errors = with_unseen(errors, of_both, score.too_few | too_few)
            step = one_more(errors[0], self._rows, self._design)
            values = score.value, value, score.reason
            return Difference(self._metric, *values, errors, self._design, step).columns(
                self._level
            )

        models = {"best": np.array([*self._scores, -1])[best]}
        return {
            model: tested(score, changes) | models
            for (model, score), changes in zip(self._scores.items(), self._changes, strict=True)
        }
