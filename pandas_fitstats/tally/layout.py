"""The order of the result's groups, and their key columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.codes.encoding import with_gaps
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.tally import Key, Level

_ROLLED_UP = np.iinfo(np.int64).max  # as a code, it sorts a total after its groups


@dataclass(eq=False, repr=False)
class Layout:
    keys: list[Key]
    depth: np.ndarray | None  # with totals, each group's level
    moments: list[Moments]
    order: np.ndarray | slice  # each group's position among the levels laid end to end

    def __len__(self) -> int:
        return len(self.moments[0])

    def key_columns(self) -> list[tuple[Hashable, Any]]:
        """Give each key's name, and its value in each group."""
        if self.depth is None:
            return [(key.name, key.labels(key.codes)) for key in self.keys]
        return [(key.name, _with_totals(key)) for key in self.keys]

    def in_order(self, by_level: list[Grids]) -> Grids:
        """Join the grids of all levels, whose first axis is the groups."""
        return {
            name: np.concatenate([level[name] for level in by_level])[self.order]
            for name in by_level[0]
        }


def by_pair(pairs: list[Grids]) -> Grids:
    """Put the columns of each pair side by side, in grids of groups × pairs."""
    return {name: np.stack([pair[name] for pair in pairs], axis=1) for name in pairs[0]}


def lay_out(levels: list[Level], plan: Plan) -> Layout:
    """Order the groups of all levels. Their keys are those of ``by``, and then any period."""
    plan.check_size(sum(len(level.groups) for level in levels))
    finest, keys, count = levels[0].groups, plan.keys, len(plan.keys.by)
    if len(levels) == 1 and keys.sort:
        depth = np.full(len(finest), count) if keys.totals else None
        return Layout(finest.keys, depth, finest.moments, slice(None))

    def codes_of(level: Level, position: int) -> np.ndarray:
        if position >= count:  # a window's period
            return level.groups.keys[-1].codes
        if position >= level.depth:
            return np.full(len(level.groups), _ROLLED_UP)
        return level.groups.keys[position].codes

    columns = [
        np.concatenate([codes_of(level, position) for level in levels])
        for position in range(len(finest.keys))
    ]
    depth = np.concatenate([np.full(len(level.groups), level.depth) for level in levels])
    order = np.lexsort(columns[::-1]) if len(levels) > 1 else np.arange(len(depth))
    if not keys.sort and count:
        first = np.concatenate([level.groups.first for level in levels])  # type: ignore[type-var]
        sorted_codes = [codes[order] for codes in columns[:count]]
        order = order[_by_first_row(sorted_codes, first[order], nested=keys.totals)]

    pairs = zip(*(level.groups.moments for level in levels), strict=True)
    return Layout(
        [key._replace(codes=codes[order]) for key, codes in zip(finest.keys, columns, strict=True)],
        depth[order] if keys.totals else None,
        [Moments.concat(parts)[order] for parts in pairs],
        order,
    )


def _by_first_row(columns: list[np.ndarray], first: np.ndarray, nested: bool) -> np.ndarray:
    """Reorder sorted groups by their first rows. Under totals, each prefix stays together."""
    ranks = []
    for depth in range(1 if nested else len(columns), len(columns) + 1):
        runs = Ranges.of_runs(columns[:depth], len(first))
        earliest = np.repeat(np.minimum.reduceat(first, runs.first), runs.length)
        ranks.append(np.where(columns[depth - 1] == _ROLLED_UP, _ROLLED_UP, earliest))
    return np.lexsort(ranks[::-1])


def _with_totals(key: Key) -> Any:
    """Give the key's values, and a missing one where it is rolled up."""
    applies = key.codes != _ROLLED_UP
    values = key.labels(key.codes[applies])
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        values = pd.array(values)  # nullable, so that the gaps do not make it float
    return with_gaps(values, applies)
