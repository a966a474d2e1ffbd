"""Which models and groups are best or worst."""

from collections.abc import Hashable, Sequence

import numpy as np

from pandas_fitstats.display.labels import GroupKeys
from pandas_fitstats.inference.inference import ACCURACY
from pandas_fitstats.stats.metric import Metric


def best_models(values: np.ndarray, metric: Metric, actuals: Sequence[Hashable]) -> np.ndarray:
    """Mark in each group the best of the models of each actual, where another is worse."""
    merit, best = values * metric.better, np.zeros(values.shape, bool)
    for actual in dict.fromkeys(actuals):
        rivals = [other == actual for other in actuals]
        own = merit[:, rivals]
        top, bottom = np.fmax.reduce(own, axis=1), np.fmin.reduce(own, axis=1)
        tied = (top - ACCURACY * abs(top))[:, None]
        best[:, rivals] = (own >= tied) & (bottom[:, None] < tied)
    return best


def models_best_first(bad: np.ndarray, actuals: Sequence[Hashable]) -> np.ndarray:
    """Order the models of each group, with those of one actual together and undefined ones last."""
    together = np.broadcast_to([actuals.index(actual) for actual in actuals], bad.shape)
    return np.lexsort([bad, together])


def groups_best_first(bad: np.ndarray, keys: GroupKeys) -> np.ndarray:
    """Order the groups. A total stays below its groups, which move with it."""
    ranks = np.argsort(np.argsort(bad, kind="stable"))
    if not keys.is_total.any():
        return np.argsort(ranks)
    by_level = []
    for level in range(1, len(keys.values) + 1):
        own = np.flatnonzero(keys.depth == level)
        # In a result, the first row of a level at or below a group is the one that holds it.
        holder = np.append(ranks[own], len(ranks))[own.searchsorted(np.arange(len(ranks)))]
        by_level.append(np.where(keys.depth < level, len(ranks), holder))
    return np.lexsort(by_level[::-1])


def worst(
    bad: np.ndarray, always: np.ndarray, limit: int, title: str
) -> tuple[np.ndarray, list[str]]:
    """Choose all groups, or the worst and a sentence that says so. ``always`` ones come last."""
    ranked = np.flatnonzero(~always)
    if len(ranked) <= limit:
        return np.arange(len(bad)), []
    order = ranked[np.argsort(-bad[ranked], kind="stable")]
    note = f"Showing the {limit} worst of {len(ranked):,} groups by {title}"
    if hidden := np.count_nonzero(np.isnan(bad[order[limit:]])):
        note += f"; it is undefined for {hidden:,} of the others"
    return np.concatenate([order[:limit], np.flatnonzero(always)]), [f"{note}."]
