"""Which models and groups are best or worst. A higher badness is worse, and NaN is undefined."""

import numpy as np

from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.scales import ACCURACY


def best_models(values: np.ndarray, metric: Metric, contests: list[list[int]]) -> np.ndarray:
    """Mark in each group the best of each set of rivals, where another is worse."""
    is_best = np.zeros(values.shape, bool)
    for rivals in contests:
        merit = values[:, rivals] * metric.better
        top, bottom = np.fmax.reduce(merit, axis=1), np.fmin.reduce(merit, axis=1)
        ties_from = (top - ACCURACY * abs(top))[:, None]
        is_best[:, rivals] = (merit >= ties_from) & (bottom[:, None] < ties_from)
    return is_best


def models_best_first(badness: np.ndarray, contests: list[list[int]]) -> np.ndarray:
    """Order the models of each group, with rivals together and undefined ones last."""
    contest_of = np.empty(badness.shape, np.intp)
    for contest, rivals in enumerate(contests):
        contest_of[:, rivals] = contest
    return np.lexsort([badness, contest_of])


def groups_best_first(badness: np.ndarray, keys: GroupKeys) -> np.ndarray:
    """Order the groups. A total stays below its groups, which move with it."""
    ranks, last = np.argsort(np.argsort(badness, kind="stable")), len(badness)
    if not keys.is_total.any():
        return np.argsort(ranks)
    by_level = []
    for level in range(1, len(keys.names) + 1):
        family, first_members = keys.only(range(level)).numbered()
        is_head = ~keys.applies[:, level:].any(axis=1)
        rank_of_family = ranks[first_members]  # unless its total is there
        rank_of_family[family[is_head]] = ranks[is_head]
        by_level.append(np.where(keys.applies[:, level - 1], rank_of_family[family], last))
    return np.lexsort(by_level[::-1])


def worst(
    badness: np.ndarray, always: np.ndarray, limit: int, title: str
) -> tuple[np.ndarray, list[str]]:
    """Choose all groups, or the worst and a sentence that says so. ``always`` ones come last."""
    ranked = np.flatnonzero(~always)
    if len(ranked) <= limit:
        return np.arange(len(badness)), []
    order = ranked[np.argsort(-badness[ranked], kind="stable")]
    note = f"Showing the {limit} worst of {len(ranked):,} groups by {title}"
    if hidden := np.count_nonzero(np.isnan(badness[order[limit:]])):
        note += f"; it is undefined for {hidden:,} of the others"
    return np.concatenate([order[:limit], np.flatnonzero(always)]), [f"{note}."]
