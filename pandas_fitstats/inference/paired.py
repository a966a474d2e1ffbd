"""Two predictions of the same rows. Each unit is left out of both at once."""

import numpy as np

from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.inference.moment_scores import JackknifeScore, OnScale, Score
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.scores import score_of
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.tails import unseen_tail
from pandas_fitstats.inference.units import LeftOut
from pandas_fitstats.metrics.metric import Jackknife, Metric, Share
from pandas_fitstats.metrics.reasons import first_reason
from pandas_fitstats.moments.wide import quiet


@quiet
def against_baseline(
    metric: Metric, evidence: Evidence, level: float, tails: bool = True
) -> Difference:
    """Without ``tails``, the caller allows for a winner with a longer tail itself."""
    model = score_of(metric, evidence, level)
    baseline = score_of(metric, evidence.of_baseline(), level)
    reason = first_reason(model.reason, baseline.reason)
    values = metric, model.value, baseline.value, reason
    if metric.is_ratio and isinstance(model, JackknifeScore):
        spread = _of_ratio(model, evidence, tails)
        return Difference(*values, spread, on_scale=~model.perfect)

    def on_scale() -> Spread:
        return _of_pair(OnScale(model), OnScale(baseline), evidence, tails)

    spread = _of_pair(model, baseline, evidence, tails)
    return Difference(*values, spread, evidence.one_more(spread), spread_on_scale=on_scale)


def _of_ratio(model: JackknifeScore, evidence: Evidence, tails: bool) -> Spread:
    """On its scale, a ratio to the baseline is the difference between two logarithms."""

    def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
        left_out = LeftOut(groups, units, position, group)
        excess = model.moved_on_scale(left_out)
        if not tails:
            return left_out.moves([excess])
        # Sums of errors also fall with the weight that is left out, which their means do not.
        lighter = -model.metric.better * np.log1p(-left_out.share)
        of_model = model.moved_by_own_error(left_out) - lighter
        return left_out.moves([excess, of_model, of_model - excess])

    groups, units = evidence.sampled()
    spread, *of_each = jackknife(units.ranges, moves_at, units.serial)
    if not tails:
        return spread
    better = model.metric.better
    lead = better * model.metric.scale.forward(model.value)
    unseen = unseen_tail(spread, of_each[0], of_each[1], lead > 0, better)
    # An unseen error adds to the winner's sum, so it takes less from a large lead.
    unseen *= np.nan_to_num(abs(lead) / np.expm1(abs(lead)))
    return spread._replace(error=np.hypot(spread.error, unseen))


def _of_pair(model: Score, baseline: Score, evidence: Evidence, tails: bool) -> Spread:
    # Each counts with its error on the side that faces the other.
    direction = np.where(model.value > baseline.value, -1, 1)
    model_slope, baseline_slope = model.slope(direction), baseline.slope(-direction)

    def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
        left_out = LeftOut(groups, units, position, group)
        of_model = model.moved(left_out) * model_slope[group]
        of_baseline = baseline.moved(left_out) * baseline_slope[group]
        excess = of_model - of_baseline
        return left_out.moves([excess, of_model, of_baseline] if tails else [excess])

    groups, units = evidence.sampled()
    spreads = jackknife(units.ranges, moves_at, units.serial)
    unseen = np.hypot(model.unseen(direction), baseline.unseen(-direction))
    return of_difference(model, baseline.value, spreads, unseen, baseline.few)


def of_difference(
    model: Score,
    reference: np.ndarray,
    spreads: list[Spread],
    unseen: np.ndarray,
    few: np.ndarray | bool,
) -> Spread:
    """Take the spreads of the difference, perhaps of the model and the reference, and the rest."""
    metric, (spread, *of_each) = model.metric, spreads
    if isinstance(metric.spread, Share):  # it is bounded, so it has no tails
        spread = spread.as_normal()
    if of_each and isinstance(metric.spread, Jackknife) and metric.better:
        of_model, of_reference = of_each
        model_wins = (model.value - reference) * metric.better > 0
        unseen = unseen_tail(spread, of_model, of_reference, model_wins, metric.better)
    return spread._replace(error=np.hypot(spread.error, unseen), few=spread.few | model.few | few)
