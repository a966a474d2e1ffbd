"""One prediction on two sets of rows, such as those before and after a change."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.moment_scores import OnScale, Score
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.scores import score_of
from pandas_fitstats.inference.serial import Serial
from pandas_fitstats.inference.spread import MIN_UNITS, Spread
from pandas_fitstats.inference.units import LeftOut, spreads_of
from pandas_fitstats.inference.welch import at_least_pooled, welch
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.order_statistics import ErrorQuantile
from pandas_fitstats.metrics.reasons import first_reason
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet

_ROWS_FOR_A_RATIO = 10
_MINGLED = 1.25  # the sum of the sides' presence, which is 1 where one follows the other
_EITHER_WAY = np.array(0)  # the larger of a quantile's two errors would make the test timid


class SharedClusters(NamedTuple):
    """Each group's clusters, of which some have rows on both sides. Or its rows, in time."""

    ranges: Ranges
    first: np.ndarray  # each cluster's position among the units of the first side, or −1
    second: np.ndarray
    serial: Serial
    presence: np.ndarray | None = None  # for rows, sides × groups: in what share of the time


class Sides(NamedTuple):
    """Two sets of rows in each group."""

    first: Evidence
    second: Evidence
    shared: SharedClusters | None = None


class Contrast(NamedTuple):
    """A metric on each side, with the spread that the side itself shows."""

    metric: Metric
    sides: Sides
    scores: tuple[Score, Score]
    spreads: tuple[Spread, Spread]

    @classmethod
    @quiet
    def of(cls, metric: Metric, sides: Sides, level: float) -> "Contrast":
        first, second = (score_of(metric, side, level) for side in (sides.first, sides.second))
        return cls._of_scores(metric, sides, first, second)

    @classmethod
    def _of_scores(cls, metric: Metric, sides: Sides, first: Score, second: Score) -> "Contrast":
        spreads = _plain_spread(first, sides.first), _plain_spread(second, sides.second)
        return cls(metric, sides, (first, second), spreads)

    @quiet
    def difference(self, pooled: bool = True) -> Difference:
        """Give the second side less the first.

        A small side often holds none of the rare large errors, or is a single day. With
        ``pooled`` it is taken to vary at least as both sides do together.
        """
        first, second = self.scores
        spreads = self._with_pooled_variance() if pooled else self.spreads
        spread = welch(*spreads)
        if self.sides.shared is not None:
            spread = self._with_shared_clusters(self.sides.shared, spreads, spread)
        reason = first_reason(first.reason, second.reason)
        of_first, of_second = self.spreads
        step = np.maximum(
            self.sides.first.one_more(of_first), self.sides.second.one_more(of_second)
        )
        values = self.metric, second.value, first.value, reason
        return Difference(*values, spread, step, spread_on_scale=self._spread_on_scale)

    def _spread_on_scale(self) -> Spread:
        """The logarithm of a few losses is far from normal, so each side needs its own units."""
        on_scale = self._of_scores(self.metric, self.sides, *map(OnScale, self.scores))
        first, second = on_scale.spreads
        return on_scale.difference().spread._replace(few=first.few | second.few)

    def _with_pooled_variance(self) -> tuple[Spread, Spread]:
        first, second = self.spreads
        first_rows, second_rows = (
            side.counting.effective_size(side.groups)
            for side in (self.sides.first, self.sides.second)
        )
        return (
            at_least_pooled(
                first, second, first_rows / second_rows, self._may_be_short(first_rows)
            ),
            at_least_pooled(
                second, first, second_rows / first_rows, self._may_be_short(second_rows)
            ),
        )

    def _may_be_short(self, rows: np.ndarray) -> np.ndarray:
        """Mark where the metric means in a unit or two what it does in many.

        A mean of losses always does, and a ratio of sums or a quantile given some rows. A share of
        the variance does not, since one day lacks the variance between days.
        """
        statistic = self.metric.order
        if isinstance(statistic, ErrorQuantile):
            return rows * min(statistic.q, 1 - statistic.q) >= MIN_UNITS
        needs_variance = any(reason == "too_few_rows" for reason, _ in self.metric.undefined)
        if needs_variance or statistic is not None:
            return np.zeros(len(rows), bool)
        return (rows >= _ROWS_FOR_A_RATIO) | (self.metric.loss is not None)

    def _with_shared_clusters(
        self, shared: SharedClusters, spreads: tuple[Spread, Spread], apart: Spread
    ) -> Spread:
        """A cluster with rows on both sides relates them, so it leaves both at once.

        ``spreads`` are those of the sides, and ``apart`` is that of their difference if unrelated.
        """
        first, second = self.scores
        first_slope, second_slope = first.slope(_EITHER_WAY), second.slope(_EITHER_WAY)

        def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
            before = _moves_of_side(first, self.sides.first, shared.first[position], group)
            after = _moves_of_side(second, self.sides.second, shared.second[position], group)
            moved = after.moved * second_slope[group] - before.moved * first_slope[group]
            share = (before.share + after.share) / 2
            return Moves(moved, share, np.maximum(before.copies, after.copies))

        (joint,) = jackknife(shared.ranges, moves_at, shared.serial)
        unseen = np.hypot(first.unseen(_EITHER_WAY), second.unseen(_EITHER_WAY))

        # Only the clusters that are not paired need the pooled variance.
        unpooled, on_both = welch(*self.spreads), apart.units - joint.units
        unpaired = 1 - on_both / np.minimum(spreads[0].units, spreads[1].units)
        gain = np.sqrt(np.fmax((apart.error / unpooled.error) ** 2 - 1, 0) * unpaired)
        error = np.hypot(np.hypot(joint.error, unseen), gain * unpooled.error)
        freedom = joint.freedom

        if shared.presence is None:
            presence = np.array([side.units / joint.units for side in spreads])
            related, few = on_both > 0, unpooled.few
        else:
            presence = shared.presence
            related, few = presence.sum(axis=0) > _MINGLED, apart.few
        if shared.serial:
            # The moves of a side that spans few of the times cancel there, unseen by slow waves.
            floor = np.hypot(*(np.sqrt(1 - presence) * [side.error for side in spreads]))
            freedom = np.where(floor > error, np.minimum(freedom, apart.freedom), freedom)
            error = np.maximum(error, floor)

        return apart._replace(
            error=np.where(related, error, apart.error),
            freedom=np.where(related, freedom, apart.freedom),
            units=joint.units,
            few=np.where(related, few, apart.few),
        )


def _plain_spread(score: Score, evidence: Evidence) -> Spread:
    (spread,) = spreads_of([score.moved], *evidence.sampled())
    error = np.hypot(spread.error * score.slope(_EITHER_WAY), score.unseen(_EITHER_WAY))
    return spread._replace(error=error, few=spread.few | score.few)


def _moves_of_side(
    score: Score, evidence: Evidence, position: np.ndarray, group: np.ndarray
) -> Moves:
    """Give no move for a cluster that is absent from the side."""
    present = np.flatnonzero(position >= 0)
    left_out = LeftOut(*evidence.sampled(), position[present], group[present])
    moves = Moves(np.zeros((1, len(group))), np.zeros(len(group)), np.zeros(len(group)))
    for field, values in zip(moves, left_out.moves([score.moved(left_out)]), strict=True):
        field[..., present] = values
    return moves
