"""The order of the result's groups, and their key columns."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.codes.encoding import with_gaps
from pandas_fitstats.inference.inference import Columns
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.tally.tally import Key, Level

_ROLLED_UP = np.iinfo(np.int64).max  # as a code, it sorts a total after its groups


class Layout(NamedTuple):
    keys: list[Key]
    depth: np.ndarray | None  # with totals, each group's level
    moments: list[Moments]
    order: np.ndarray | slice  # each group's position among the levels laid end to end

    def key_columns(self, repeats: int) -> list[tuple[Hashable, Any]]:
        """Give each key's name and values, with every group repeated."""
        return [(key.name, _values(key, repeats, self.depth is not None)) for key in self.keys]

    def level_column(self, repeats: int) -> dict[Hashable, Any]:
        return {} if self.depth is None else {"level": self.depth.repeat(repeats)}

    def in_order(self, by_level: list[Columns]) -> Columns:
        """Join the grids of all levels, whose first axis is the groups."""
        return {
            name: np.concatenate([level[name] for level in by_level])[self.order]
            for name in by_level[0]
        }


def by_pair(pairs: list[Columns]) -> Columns:
    """Put the columns of each pair side by side, in grids of groups × pairs."""
    return {name: np.stack([pair[name] for pair in pairs], axis=1) for name in pairs[0]}


def lay_out(levels: list[Level], request: Request) -> Layout:
    request.check_size(sum(len(level.groups) for level in levels))
    finest, count = levels[0].groups, len(request.by)
    if len(levels) == 1 and request.sort:
        depth = np.full(len(finest), count) if request.totals else None
        return Layout(finest.keys, depth, finest.moments, slice(None))

    def codes(level: Level, position: int) -> np.ndarray:
        if position >= count:  # a window's period
            return level.groups.keys[-1].codes
        if position >= level.depth:
            return np.full(len(level.groups), _ROLLED_UP)
        return level.groups.keys[position].codes

    columns = [
        np.concatenate([codes(level, i) for level in levels]) for i in range(len(finest.keys))
    ]
    depth = np.concatenate([np.full(len(level.groups), level.depth) for level in levels])
    order = np.lexsort(columns[::-1]) if len(levels) > 1 else np.arange(len(depth))
    if not request.sort and count:
        first = np.concatenate([level.groups.first for level in levels])[order]  # type: ignore[type-var]
        order = order[_by_first_row([x[order] for x in columns[:count]], first, request.totals)]
    pairs = zip(*(level.groups.moments for level in levels), strict=True)
    return Layout(
        [key._replace(codes=own[order]) for key, own in zip(finest.keys, columns, strict=True)],
        depth[order] if request.totals else None,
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


def _values(key: Key, repeats: int, totals: bool) -> Any:
    if not totals:
        return key.labels(key.codes).repeat(repeats)
    own = key.codes != _ROLLED_UP
    values = key.labels(key.codes[own])
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        values = pd.array(values)  # nullable, so that the gaps do not make it float
    return with_gaps(values, own).repeat(repeats)
