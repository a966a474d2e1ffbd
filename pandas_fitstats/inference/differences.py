"""The paired jackknife test of two predictions, on the metric's scale (Miller 1968).

Over times it is the test of Diebold and Mariano (1995), with the HAC variance of ``hac.py``.
"""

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
from pandas_fitstats.inference.standings import badness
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
    # For a share: how far it would move if one observation more had disagreed.
    one_more: np.ndarray | float = 0.0
    is_ratio: bool = False  # the reference is a constant, so the bounds map back from the scale

    @quiet
    def columns(self, level: float, design: Design) -> Arrays:
        """Give both values, their difference and its test. All are NaN if either value is."""
        value, reference = np.where(self.reason == DEFINED, [self.value, self.reference], np.nan)
        values = {"value": value, "baseline_value": reference, "diff": value - reference}
        test = self.tested(level) | design.n_units(self.errors[0])
        return values | {"reason": self.reason} | test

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
        return columns | {name: np.where(is_tested, test[name], np.nan) for name in test}

    def _at_least(
        self, se: StandardError, distance: np.ndarray, accuracy: np.ndarray | float
    ) -> StandardError:
        """Keep a sample from proving more than it can."""
        unvaried = se.error <= np.maximum(accuracy, _UNVARIED * abs(distance))
        unvaried &= abs(distance) > accuracy
        # A difference within the metric's own accuracy is no evidence.
        error = np.maximum(se.error, accuracy * (distance != 0))
        if isinstance(self.metric.spread, Share):  # it is bounded, so it has no tails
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
    reason = first_reason(model.reason, baseline.reason)
    step = one_more(errors[0], evidence.effective_rows, evidence.design)
    return Difference(metric, model.value, baseline.value, reason, errors, step, metric.is_ratio)


class _Leader(NamedTuple):
    """The best model so far in each group, with what a test needs of it."""

    model: np.ndarray  # its position, or −1
    value: np.ndarray
    rows: np.ndarray  # their effective number
    unseen: np.ndarray
    too_few: np.ndarray


class Contest:
    """Models that share their rows and units, each of which is tested against the best."""

    def __init__(self, metric: Metric, level: float) -> None:
        self._metric, self._level = metric, level
        self._to_worse = np.array(-metric.better)
        self._entries: dict[int, tuple[Score, np.ndarray]] = {}  # with each unit's changes

    @property
    def best(self) -> np.ndarray:
        """Each group's best model, or −1 where none has a value."""
        return self._leader.model

    @quiet
    def enter(self, model: int, evidence: Evidence) -> None:
        def measure(batch: UnitBatch) -> np.ndarray:
            return np.vstack(batch.influences(score.changes(batch)))

        groups, units = evidence.sampled()
        score = score_of(self._metric, evidence, self._level)
        influences = for_each_unit(measure, groups, units)  # the fields of Influences × units
        changes = influences[:-2].copy()
        influences[0] *= score.slope(self._to_worse).repeat(units.ranges.length)
        leader = _Leader(
            model=np.where(np.isnan(score.value), -1, model),
            value=score.value,
            rows=evidence.effective_rows,
            unseen=score.unseen(self._to_worse),
            too_few=np.broadcast_to(score.too_few, len(groups)),
        )
        if self._entries:  # of two that agree within their accuracy, the earlier stays
            gain = badness(self._leader.value, self._metric) - badness(score.value, self._metric)
            leads = (gain > self._metric.scale.accuracy(score.value)) | (self.best < 0)
            fields = zip(leader, self._leader, strict=True)
            leader = _Leader(*(np.where(leads, *field) for field in fields))
            influences = np.where(leads.repeat(units.ranges.length), influences, self._of_leader)
        self._leader: _Leader = leader
        self._of_leader: np.ndarray = influences
        self._ranges, self.design = Ranges.end_to_end(units.ranges.length), units.design
        self._entries[model] = score, changes

    @quiet
    def against_best(self, model: int) -> Difference:
        (score, changes), leader = self._entries[model], self._leader
        slope = score.slope(-self._to_worse)

        def influences_at(position: np.ndarray, group: np.ndarray) -> Influences:
            of_best = self._of_leader.take(position, axis=1)
            change = changes.take(position, axis=1) * slope[group] - of_best[:-2]
            return Influences(change, *of_best[-2:])

        unseen = np.hypot(score.unseen(-self._to_worse), leader.unseen)
        errors = jackknife(self._ranges, influences_at, self.design)
        errors = with_unseen(errors, unseen, score.too_few | leader.too_few)
        step = one_more(errors[0], leader.rows, self.design)
        return Difference(self._metric, score.value, leader.value, score.reason, errors, step)
