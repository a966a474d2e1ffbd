"""Two predictions of the same rows. Each unit is left out of both at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.scores import JackknifeScore, Score, one_more, score_of
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import LeftOut, for_each_unit, spreads_of
from pandas_fitstats.stats.averaging import badness
from pandas_fitstats.stats.metric import Metric, Share
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.reasons import first_reason
from pandas_fitstats.stats.wide import quiet


@quiet
def against_baseline(metric: Metric, evidence: Evidence, level: float) -> Difference:
    model = score_of(metric, evidence, level)
    baseline = score_of(metric, evidence.of_baseline(), level)
    reason = first_reason(model.reason, baseline.reason)
    if metric.is_ratio and isinstance(model, JackknifeScore):
        (spread,) = spreads_of([model.moved_on_scale], *evidence.sampled())
        on_scale = ~model.perfect
        return Difference(metric, model.value, baseline.value, reason, spread, on_scale=on_scale)

    # Each counts with its error on the side that faces the other.
    direction = np.where(model.value > baseline.value, -1, 1)
    model_slope, baseline_slope = model.slope(direction), baseline.slope(-direction)

    def moved(left_out: LeftOut) -> np.ndarray:
        of_model = model.moved(left_out) * model_slope[left_out.group]
        return of_model - baseline.moved(left_out) * baseline_slope[left_out.group]

    (spread,) = spreads_of([moved], *evidence.sampled())
    unseen = np.hypot(model.unseen(direction), baseline.unseen(-direction))
    spread = _completed(metric, spread, unseen, model.few | baseline.few)
    step = one_more(evidence, spread)
    return Difference(metric, model.value, baseline.value, reason, spread, step)


def _completed(
    metric: Metric, spread: Spread, unseen: np.ndarray, few: np.ndarray | bool
) -> Spread:
    if isinstance(metric.spread, Share):  # it is bounded, so it has no tails
        spread = spread.as_normal()
    return spread._replace(error=np.hypot(spread.error, unseen), few=spread.few | few)


class _Leader(NamedTuple):
    """The best model so far in each group, with what a test needs of it."""

    model: np.ndarray  # its position, or −1
    value: np.ndarray
    unseen: np.ndarray
    few: np.ndarray
    moves: np.ndarray  # the fields of Moves × units


@quiet
def against_best(
    metric: Metric, rivals: Iterable[Evidence], level: float
) -> tuple[np.ndarray, list[Difference]]:
    """Give each group's best model, or −1, and each model's difference from it.

    The models share their rows and units. Only one's moments are held at a time.
    """
    to_worse = np.array(-metric.better)
    scores: list[Score] = []
    moved: list[np.ndarray] = []
    leader: _Leader | None = None
    for position, evidence in enumerate(rivals):
        groups, units = evidence.sampled()
        score = score_of(metric, evidence, level)
        moves = _all_moves(score, evidence)
        scores.append(score)
        moved.append(moves[0].copy())
        moves[0] *= score.slope(to_worse).repeat(units.ranges.length)
        candidate = _Leader(
            np.where(np.isnan(score.value), -1, position),
            score.value,
            score.unseen(to_worse),
            np.broadcast_to(score.few, len(groups)),
            moves,
        )
        leader = _better_of(leader or candidate, candidate, metric, units.ranges.length)
    assert leader is not None, "A call has at least one prediction."

    def difference(score: Score, moved: np.ndarray, leader: _Leader) -> Difference:
        of_leader, share, copies = leader.moves
        slope = score.slope(-to_worse)

        def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
            excess = moved[position] * slope[group] - of_leader[position]
            return Moves(excess[None], share[position], copies[position])

        (spread,) = jackknife(Ranges.end_to_end(units.ranges.length), moves_at, units.serial)
        unseen = np.hypot(score.unseen(-to_worse), leader.unseen)
        spread = _completed(metric, spread, unseen, score.few | leader.few)
        step = one_more(evidence, spread)
        return Difference(metric, score.value, leader.value, score.reason, spread, step)

    return leader.model, [difference(*model, leader) for model in zip(scores, moved, strict=True)]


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
        np.where(leads, candidate.unseen, leader.unseen),
        np.where(leads, candidate.few, leader.few),
        np.where(leads.repeat(units), candidate.moves, leader.moves),
    )
