"""The metrics of a predicted probability, or a score, for an outcome of 0 or 1."""

import numpy as np

from pandas_fitstats.stats.metric import HIGHER, Condition, mean_of, ordered
from pandas_fitstats.stats.order import AreaUnderCurve
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.scales import LOGIT
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real


def _if_probabilities(loss: Real, rows: Pair) -> Real:
    at_most_one = np.where(np.maximum(rows.y, rows.p) <= 1, loss, np.nan)
    return np.where(np.minimum(rows.y, rows.p) >= 0, at_most_one, np.nan)


def _squared_error(rows: Pair) -> Real:
    return _if_probabilities(rows.error * rows.error, rows)


def _surprise(rows: Pair) -> Real:
    """An outcome that did not happen adds nothing, even if it was given no chance at all."""
    if_yes = np.where(rows.y > 0, rows.y * np.log(rows.p), 0.0)
    if_no = np.where(rows.y < 1, (1 - rows.y) * np.log1p(-rows.p), 0.0)
    loss = abs(if_yes + if_no)
    return _if_probabilities(np.where(loss < np.inf, loss, np.nan), rows)


def _is_no_outcome(rows: Pair) -> Real:
    return np.where(rows.y == 0, 0.0, np.where(rows.y == 1, 0.0, 1.0))


_NO_OUTCOME = Term("no_outcome", _is_no_outcome, np.maximum)
_AS_AUC: tuple[Condition, ...] = (
    ("too_few_rows", lambda moments, counting: counting.size(moments) < 2),
    ("constant_actual", lambda moments, _: (moments.syy == 0) & (moments.terms[_NO_OUTCOME] == 0)),
    ("out_of_domain", lambda moments, _: moments.terms[_NO_OUTCOME] > 0),
)

BRIER = mean_of(
    Term("brier", _squared_error), "brier", "Brier", outside="out_of_domain", scale=LOGIT
)
LOG_LOSS = mean_of(Term("log_loss", _surprise), "log_loss", "Log loss", outside="out_of_domain")
AUC = ordered(AreaUnderCurve(), "auc", "AUC", LOGIT, HIGHER, _AS_AUC, (_NO_OUTCOME,))
