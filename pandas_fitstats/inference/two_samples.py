"""Student's (1908) test of one prediction on two sets of rows, with the jackknife's variances.

These are pooled on the metric's scale (Miller 1968). Sides that share most of their clusters or
times have a paired test instead.
"""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.differences import Difference, has_scale, one_more, with_unseen
from pandas_fitstats.inference.estimate import MIN_UNITS, StandardError
from pandas_fitstats.inference.hac import BLOCKS
from pandas_fitstats.inference.jackknife import Clustering, Influences, clusters_of, jackknife
from pandas_fitstats.inference.scores import Score, score_of
from pandas_fitstats.inference.units import Evidence
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.order_statistics import ErrorQuantile
from pandas_fitstats.metrics.reasons import first_reason
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet

_EITHER_WAY = np.array(0)  # the larger of a quantile's two errors would make the test timid


class Sides(NamedTuple):
    """Two sets of rows in each group, whose units lie in one array."""

    first: Evidence
    second: Evidence


class Side(NamedTuple):
    """A metric on one set of rows."""

    evidence: Evidence
    score: Score
    errors: list[StandardError]  # plain, and then on the metric's scale if it has one

    @classmethod
    @quiet
    def of(cls, metric: Metric, evidence: Evidence, level: float) -> "Side":
        score = score_of(metric, evidence, level)
        slope = score.slope(_EITHER_WAY)
        errors = [
            se._replace(error=se.error * slope, independent_error=se.independent_error * slope)
            for se in evidence.standard_errors(score.changes)
        ]
        return cls(evidence, score, with_unseen(errors, score.unseen(_EITHER_WAY), score.too_few))


@quiet
def between_sides(first: Side, second: Side, pooled: bool) -> Difference:
    """Give the second side less the first.

    Unless the variances are ``pooled``, Welch's (1947) error counts where it is the larger.
    """
    metric = first.score.metric
    rows = first.evidence.effective_rows, second.evidence.effective_rows
    errors = []
    for both in zip(first.errors, second.errors, strict=True):
        se = _student(metric, *both, *rows)
        if not pooled:
            welch = _welch(*both)
            is_larger = (welch.error > se.error * (1 + 1e-9)) & ~np.asarray(welch.too_few)
            se = se._replace(
                error=np.where(is_larger, welch.error, se.error),
                df=np.where(is_larger, welch.df, se.df),
                normal_df=np.where(is_larger, welch.normal_df, se.normal_df),
            )
        errors.append(se)

    before, after = first.score.value, second.score.value
    if len(errors) > 1:
        # What the sides share is their variance on the scale, so the plain error follows from it.
        scale, (plain, se) = metric.scale, errors
        counts = _counts(first.errors[1], second.errors[1], *rows)
        of_sides = se.error / np.sqrt(counts * (1 / counts).sum(axis=0))
        centres = scale.forward(np.array([before, after]))
        error = np.hypot(*(scale.back(centres + of_sides) - scale.back(centres - of_sides))) / 2
        # The logarithm of a loss or two is far from normal.
        is_short = first.errors[0].too_few | second.errors[0].too_few
        is_scaled = has_scale(scale, before, after) & np.isfinite(error) & ~np.asarray(is_short)
        errors[0] = plain._replace(error=np.where(is_scaled, error, plain.error))
        errors[1] = se._replace(error=np.where(is_scaled, se.error, np.nan))

    errors = _with_pairing(first, second, errors)
    step = np.maximum(
        one_more(first.errors[0], rows[0], first.evidence.design),
        one_more(second.errors[0], rows[1], second.evidence.design),
    )
    reason = first_reason(first.score.reason, second.score.reason)
    return Difference(metric, after, before, reason, errors, first.evidence.design, step)


def _counts(
    first: StandardError, second: StandardError, first_rows: np.ndarray, second_rows: np.ndarray
) -> np.ndarray:
    """Count each side's units. A day that has just begun is only a part of one."""
    units = np.array([first.effective_units, second.effective_units])
    rows = np.array([first_rows, second_rows])
    return np.where(rows < rows[::-1], np.minimum(units, units[::-1] * rows / rows[::-1]), units)


def _student(
    metric: Metric, first: StandardError, second: StandardError, *rows: np.ndarray
) -> StandardError:
    sides = StandardError(*(np.array(field) for field in zip(first, second, strict=True)))
    counts = _counts(first, second, *rows)
    is_short = np.asarray(sides.too_few)
    weights = np.where(is_short & ~np.isfinite(sides.error), 0, np.maximum(counts - 1, 0))
    weights /= weights.sum(axis=0)

    def deviation(errors: np.ndarray | float) -> np.ndarray:
        """Give the pooled standard deviation of a unit, with no square that may overflow."""
        return np.hypot(*np.where(weights > 0, errors * np.sqrt(counts * weights), 0))

    of_sides = deviation(sides.error) / np.sqrt(counts)
    # However related they are, some times together vary no more than one does alone.
    of_one = deviation(sides.independent_error) / np.sqrt(np.minimum(counts, 1))
    of_sides = np.where(is_short & (of_one > 0), np.minimum(of_sides, of_one), of_sides)
    return StandardError(
        error=np.hypot(*of_sides),
        df=1 / (weights * weights / sides.df).sum(axis=0),
        normal_df=1 / (weights * weights / sides.normal_df).sum(axis=0),
        units=first.units + second.units,
        effective_units=first.effective_units + second.effective_units,
        too_few=is_short.all(axis=0) | (is_short & ~_may_be_short(metric, np.array(rows))).any(0),
    )


def _welch(first: StandardError, second: StandardError) -> StandardError:
    error = np.hypot(first.error, second.error)
    one, other = (first.error / error) ** 4, (second.error / error) ** 4
    return StandardError(
        error=error,
        df=1 / (one / first.df + other / second.df),
        normal_df=1 / (one / first.normal_df + other / second.normal_df),
        too_few=first.too_few | second.too_few,
    )


def _may_be_short(metric: Metric, rows: np.ndarray) -> np.ndarray:
    """Mark where the metric means in a unit or two what it does in many.

    A mean of losses always does, and a ratio of sums or a quantile given some rows. A share of
    the variance does not, since one day lacks the variance between days.
    """
    statistic = metric.order
    if isinstance(statistic, ErrorQuantile):
        return rows * min(statistic.q, 1 - statistic.q) >= MIN_UNITS
    needs_variance = any(reason == "too_few_rows" for reason, _ in metric.undefined)
    if needs_variance or statistic is not None:
        return np.zeros(rows.shape, bool)
    return (rows >= 2 * MIN_UNITS) | (metric.loss is not None)


def _with_pairing(first: Side, second: Side, apart: list[StandardError]) -> list[StandardError]:
    """Leave a cluster out of both sides at once, in the groups whose sides share most of theirs."""
    (_, units), (_, others) = first.evidence.sampled(), second.evidence.sampled()
    design = units.design
    if design.is_of_rows:
        return apart
    keys = design.keys or (Clustering("", units.clusters, is_time=False),)

    # Each group's units of the first side, and then those of the second.
    in_turn = Ranges(*np.array([units.ranges, others.ranges]).transpose(1, 2, 0).reshape(2, -1))
    source, turn = in_turn.positions()
    group, on_second = turn // 2, turn % 2 == 1
    keys = tuple(key._replace(codes=key.codes[source]) for key in keys)
    overlaps = np.array([_overlap(key, group, on_second, len(units.ranges.first)) for key in keys])
    on_either, on_both, on_fewer = overlaps.swapaxes(0, 1)
    if len(keys) == 1 and not keys[0].is_time:
        apart = [se._replace(units=se.units - on_both[0]) for se in apart]
    is_paired = (2 * on_both > on_either).any(axis=0) & (on_fewer >= MIN_UNITS).all(axis=0)
    if not is_paired.any():
        return apart

    def influences_at(position: np.ndarray, group: np.ndarray) -> Influences:
        both = Influences(np.empty((len(apart), len(group))), *np.empty((2, len(group))))
        for side, sign in ((first, -1), (second, 1)):
            here = np.flatnonzero(on_second[position] == (sign > 0))
            at = source[position[here]], group[here]
            change, share, copies = side.evidence.influences(side.score.changes, *at)
            # In both sides together a unit has half the share, and the same influence.
            change *= sign * side.score.slope(_EITHER_WAY)[at[1]] * (1 - share) / (1 - share / 2)
            both.change[:, here], both.share[here], both.copies[here] = change, share / 2, copies
        return both

    ranges = Ranges.end_to_end(units.ranges.length + others.ranges.length)
    ranges = ranges._replace(length=ranges.length * is_paired)
    paired = jackknife(ranges, influences_at, design._replace(keys=keys, has_floor=False))
    unseen = np.hypot(first.score.unseen(_EITHER_WAY), second.score.unseen(_EITHER_WAY))
    paired = with_unseen(paired, unseen, first.errors[0].too_few | second.errors[0].too_few)
    return [one.where(is_paired, other) for one, other in zip(paired, apart, strict=True)]


def _overlap(
    key: Clustering, group: np.ndarray, on_second: np.ndarray, groups: int
) -> list[np.ndarray]:
    """Count each group's clusters on either side, on both, and on the side that has fewer.

    Times count in the blocks of the HAC estimator, so that sides which alternate share them.
    """
    cluster, owner = clusters_of(key.codes, group)
    if key.is_time:
        first, length = Ranges.end_to_end(np.bincount(owner, minlength=groups)).take(group)
        cluster, owner = clusters_of((cluster - first) * BLOCKS // length, group)
    is_present = np.zeros((2, len(owner)), bool)
    is_present[on_second.astype(np.intp), cluster] = True
    first, second = (np.bincount(owner[present], minlength=groups) for present in is_present)
    either = np.bincount(owner, minlength=groups)
    return [either, first + second - either, np.minimum(first, second)]
