"""The keys of a result's groups and totals, and which groups and models are best or worst.

A higher badness is worse, and NaN is undefined.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import as_text, key_texts
from pandas_fitstats.metrics.metric import ACCURACY, Metric


@dataclass(frozen=True, eq=False)
class GroupKeys:
    values: list[pd.Series]
    names: list[str]
    applies: np.ndarray  # groups × keys, and False where a total has rolled the key up

    @classmethod
    def of(cls, keys: pd.DataFrame, level: pd.Series | None, has_period: bool = False) -> GroupKeys:
        """Read a result's columns. The period of a window is its last key, and totals keep it."""
        values = [column.reset_index(drop=True) for _, column in keys.items()]
        applies = np.ones(keys.shape, bool)
        if level is not None:
            applies = np.arange(len(values)) < level.to_numpy(int)[:, None]
        if has_period:
            applies[:, -1] = True
        return cls(values, [as_text(name) for name in keys.columns], applies)

    @classmethod
    def before(cls, result: pd.DataFrame, first_label: str) -> GroupKeys:
        """Find the keys of a result whose call is not known, before its first column of labels."""
        keys = result.iloc[:, : list(result.columns).index(first_label)]
        if list(keys.columns[-1:]) != ["level"] or not pd.api.types.is_integer_dtype(keys["level"]):
            return cls.of(keys, None)
        # A key may be called "level" too. That of totals counts the keys that are not rolled up.
        level, others = keys["level"], keys.iloc[:, :-1]
        for has_period in (False, True):
            most = others.shape[1] - 1 if has_period else others.shape[1]
            if level.notna().all() and level.between(0, most).all() and most >= 0:
                with_totals = cls.of(others, level, has_period)
                if others.isna().to_numpy(bool)[~with_totals.applies].all():
                    return with_totals
        return cls.of(keys, None)

    @classmethod
    def concat(cls, first: GroupKeys, second: GroupKeys) -> GroupKeys:
        pairs = zip(first.values, second.values, strict=True)
        values = [pd.Series(pd.Index(one).append(pd.Index(other))) for one, other in pairs]
        return cls(values, first.names, np.concatenate([first.applies, second.applies]))

    @property
    def count(self) -> int:
        return len(self.applies)

    @property
    def is_total(self) -> np.ndarray:
        return np.logical_not(self.applies.all(axis=1))

    @property
    def is_grand_total(self) -> np.ndarray:
        return self.is_total & ~self.applies.any(axis=1)

    def take(self, groups: np.ndarray) -> GroupKeys:
        values = [key.iloc[groups].reset_index(drop=True) for key in self.values]
        return GroupKeys(values, self.names, self.applies[groups])

    def only(self, positions: Iterable[int]) -> GroupKeys:
        kept = list(positions)
        values, names = [self.values[i] for i in kept], [self.names[i] for i in kept]
        return GroupKeys(values, names, self.applies[:, kept])

    def without(self, position: int) -> GroupKeys:
        return self.only(i for i in range(len(self.names)) if i != position)

    def followed_by(self, name: str, labels: Sequence[object] | np.ndarray) -> GroupKeys:
        applies = np.column_stack([self.applies, np.ones(self.count, bool)])
        return GroupKeys(
            [*self.values, pd.Series(labels, dtype=object)], [*self.names, name], applies
        )

    def ranks(self, sort: bool) -> np.ndarray:
        """Number each key's values, sorted or as they come. Missing ones and then totals follow."""
        ranks = np.empty(self.applies.shape, np.int64)
        for position, key in enumerate(self.values):
            codes, uniques = pd.factorize(key, sort=sort)
            codes = np.where(codes < 0, len(uniques), codes)
            ranks[:, position] = np.where(self.applies[:, position], codes, len(uniques) + 1)
        return ranks

    def numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """Number the distinct groups as they come, and also give the first place of each."""
        return numbered(self.ranks(sort=False))

    def texts(self, groups: np.ndarray) -> list[tuple[str, ...]]:
        """Give each group's keys as text. A total is named in its first rolled-up key."""
        applies = self.applies[groups]
        first_rolled_up = ~applies & ((~applies).cumsum(axis=1) == 1)
        columns = []
        for position, key in enumerate(self.values):
            texts = key_texts(key.iloc[groups])
            total = "Subtotal" if position else "Total"
            while total in texts:
                total += " (all)"
            column = np.where(first_rolled_up[:, position], total, "").astype(object)
            column[applies[:, position]] = np.array(texts, object)[applies[:, position]]
            columns.append(column)
        return list(zip(*columns, strict=True)) if columns else [()] * len(groups)

    def joined(self, groups: np.ndarray) -> list[str]:
        return [", ".join(filter(None, texts)) for texts in self.texts(groups)]


def numbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of a matrix of codes, and also give the first place of each."""
    numbers = np.zeros(len(codes), np.int64)
    for column in codes.T:
        numbers, _ = pd.factorize(numbers * (column.max(initial=0) + 1) + column)
    return numbers, np.unique(numbers, return_index=True)[1]


def best_models(values: np.ndarray, metric: Metric, contests: list[list[int]]) -> np.ndarray:
    """Mark in each group the best of each set of competitors, where another is worse."""
    is_best = np.zeros(values.shape, bool)
    for competitors in contests:
        merit = values[:, competitors] * metric.better
        top, bottom = np.fmax.reduce(merit, axis=1), np.fmin.reduce(merit, axis=1)
        ties_from = (top - ACCURACY * abs(top))[:, None]
        is_best[:, competitors] = (merit >= ties_from) & (bottom[:, None] < ties_from)
    return is_best


def models_best_first(badness: np.ndarray, contests: list[list[int]]) -> np.ndarray:
    """Order the models of each group, with competitors together and undefined ones last."""
    contest_of = np.empty(badness.shape, np.intp)
    for contest, competitors in enumerate(contests):
        contest_of[:, competitors] = contest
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
