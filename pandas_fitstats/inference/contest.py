"""Several predictions of the same rows, each of which is tested against the best."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.inference.evidence import Evidence, one_more
from pandas_fitstats.inference.moment_scores import Score
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.paired import of_difference
from pandas_fitstats.inference.scores import score_of
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.standings import badness
from pandas_fitstats.inference.units import LeftOut, for_each_unit
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet


class _Leader(NamedTuple):
    """The best model so far in each group, with what a test needs of it."""

    model: np.ndarray  # its position, or −1
    value: np.ndarray
    rows: np.ndarray  # their effective number
    unseen: np.ndarray
    few: np.ndarray
    moves: np.ndarray  # the fields of Moves × units


class Contest:
    """Models that share their rows and units. Of each, only its moves are kept."""

    def __init__(self, metric: Metric, level: float) -> None:
        self._metric, self._level = metric, level
        self._to_worse = np.array(-metric.better)
        self._entries: dict[int, tuple[Score, np.ndarray]] = {}

    @property
    def best(self) -> np.ndarray:
        """Each group's best model, or −1 where none has a value."""
        return self._leader.model

    @quiet
    def enter(self, model: int, evidence: Evidence) -> None:
        groups, units = evidence.sampled()
        score = score_of(self._metric, evidence, self._level)
        moves = _all_moves(score, evidence)
        moved = moves[0].copy()
        moves[0] *= score.slope(self._to_worse).repeat(units.ranges.length)
        candidate = _Leader(
            model=np.where(np.isnan(score.value), -1, model),
            value=score.value,
            rows=evidence.counting.effective_size(groups),
            unseen=score.unseen(self._to_worse),
            few=np.broadcast_to(score.few, len(groups)),
            moves=moves,
        )
        if self._entries:
            candidate = _better_of(self._leader, candidate, self._metric, units.ranges.length)
        self._leader: _Leader = candidate
        self._ranges, self._serial = Ranges.end_to_end(units.ranges.length), units.serial
        self._entries[model] = score, moved

    @quiet
    def against_best(self, model: int) -> Difference:
        (score, moved), leader = self._entries[model], self._leader
        of_leader, share, copies = leader.moves
        slope = score.slope(-self._to_worse)
        unseen = np.hypot(score.unseen(-self._to_worse), leader.unseen)

        @quiet
        def spread_of(on_scale: bool) -> Spread:
            def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
                of_model, of_best = moved[position] * slope[group], of_leader[position]
                if on_scale:
                    of_model = self._metric.scale.moved(score.value[group], of_model)
                    of_best = self._metric.scale.moved(leader.value[group], of_best)
                statistics = np.array([of_model - of_best, of_model, of_best])
                return Moves(statistics, share[position], copies[position])

            spreads = jackknife(self._ranges, moves_at, self._serial)
            return of_difference(score, leader.value, spreads, unseen, leader.few)

        spread = spread_of(on_scale=False)
        return Difference(
            self._metric,
            score.value,
            leader.value,
            score.reason,
            spread,
            one_more(spread, leader.rows, self._serial),
            spread_on_scale=partial(spread_of, on_scale=True),
        )


def _all_moves(score: Score, evidence: Evidence) -> np.ndarray:
    def measure(left_out: LeftOut) -> np.ndarray:
        return np.vstack(left_out.moves([score.moved(left_out)]))

    return for_each_unit(measure, *evidence.sampled())


def _better_of(leader: _Leader, candidate: _Leader, metric: Metric, units: np.ndarray) -> _Leader:
    """Of two that agree within their accuracy, the earlier stays."""
    gain = badness(leader.value, metric) - badness(candidate.value, metric)
    leads = (gain > metric.scale.accuracy(candidate.value)) | (leader.model < 0)
    return _Leader(
        np.where(leads, candidate.model, leader.model),
        np.where(leads, candidate.value, leader.value),
        np.where(leads, candidate.rows, leader.rows),
        np.where(leads, candidate.unseen, leader.unseen),
        np.where(leads, candidate.few, leader.few),
        np.where(leads.repeat(units), candidate.moves, leader.moves),
    )
