"""Sums over every segment: each conjunction of conditions on a few features.

One pass over the rows fills a table by several features at once. Its margins give the tables of
their combinations, and runs of those cells give the segments.
"""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.slices.features import Feature
from pandas_fitstats.methods.slices.losses import Losses, Totals
from pandas_fitstats.methods.slices.options import MAX_SEGMENTS, check_search

_MOST_SEGMENTS = 1 << 18  # of one conjunction, beyond which its rarest values are left out
_SHARED_CELLS = 1 << 14  # a table that serves several combinations stays in the cache
_FEW_CELLS = 1 << 11  # these cost less than another pass over any rows


class Axis(NamedTuple):
    feature: int
    size: int  # the levels from the last one on are merged
    conditions: int


class Table(NamedTuple):
    """The features of one pass over the rows, and the combinations of them that it serves."""

    axes: tuple[Axis, ...]
    combinations: list[tuple[Axis, ...]]

    def totals(
        self, features: list[Feature], losses: Losses, rows: np.ndarray | None
    ) -> Iterator[np.ndarray]:
        """Give the totals of these rows (or of all), and then those of each combination's segments.

        Each has a row per field of ``Totals``.
        """
        flat = losses.totals(_codes(self.axes, features, rows), rows)
        yield np.einsum("ij->j", flat)[:, None]
        table: Any = flat.reshape(*(axis.size for axis in self.axes), -1)
        every: Any = list(range(table.ndim))
        for own in self.combinations:
            margin: Any = [*map(self.axes.index, own), len(self.axes)]
            sums = np.einsum(table, every, margin)  # faster than sum() over short axes
            for axis in own:  # each step turns the first axis into the last
                members, sums = features[axis.feature].members, sums.reshape(axis.size, -1).T
                sums = sums[:, : axis.conditions] if members is None else sums @ members
            yield sums.reshape(len(Totals._fields), -1)


def tables_of(features: list[Feature], depth: int, rows: int) -> list[Table]:
    """Share the combinations of features among passes, or refuse if they hold too many segments."""
    axes = [Axis(i, x.size, x.conditions) for i, x in enumerate(features) if x.conditions]
    most = min(max(rows // 32, _FEW_CELLS), _SHARED_CELLS)
    bundles = _bundles(axes, most ** (1 / depth))
    bundle_of = {axis: i for i, bundle in enumerate(bundles) for axis in bundle}
    served: dict[tuple[Axis, ...], list[tuple[Axis, ...]]] = {}
    for count in range(1, depth + 1):
        for own in combinations(axes, count):
            # Filled up with the first bundles, it is the table of some other combination too.
            chosen = dict.fromkeys([*map(bundle_of.__getitem__, own), *range(len(bundles))[:depth]])
            table = tuple(sorted(axis for i in list(chosen)[:depth] for axis in bundles[i]))
            if _cells(table) > most:
                own = table = _trimmed(own, features)
            served.setdefault(table, []).append(own)
    segments = sum(_segments(own) for each in served.values() for own in each)
    check_search("segments", segments, MAX_SEGMENTS)
    return [Table(*item) for item in served.items()]


def _segments(axes: tuple[Axis, ...]) -> int:
    return prod(axis.conditions for axis in axes)


def _cells(axes: tuple[Axis, ...]) -> int:
    return prod(axis.size for axis in axes)


def _bundles(axes: list[Axis], most: float) -> list[tuple[Axis, ...]]:
    """Gather the features, the smallest first, in bundles of at most so many cells."""
    bundles: list[tuple[Axis, ...]] = []
    for axis in sorted(axes, key=lambda axis: axis.size):
        if bundles and _cells(bundles[-1]) * axis.size <= most:
            bundles[-1] += (axis,)
        else:
            bundles.append((axis,))
    return bundles


def _trimmed(axes: tuple[Axis, ...], features: list[Feature]) -> tuple[Axis, ...]:
    """Leave out the rarer half of the widest feature's values until few enough segments remain."""
    while len(axes) > 1 and _segments(axes) > _MOST_SEGMENTS:
        listed = [x for x in axes if features[x.feature].members is None and x.conditions > 1]
        if not listed:
            break
        widest = max(listed, key=lambda axis: axis.size)
        half = Axis(widest.feature, widest.conditions // 2 + 1, widest.conditions // 2)
        axes = tuple(half if axis is widest else axis for axis in axes)
    return axes


def _codes(axes: tuple[Axis, ...], features: list[Feature], rows: np.ndarray | None) -> Codes:
    size = _cells(axes)

    def read(part: slice) -> np.ndarray:
        codes = np.zeros(part.stop - part.start, np.int16 if size < 2**15 else np.int32)
        for axis in axes:
            feature = features[axis.feature]
            levels = feature.levels[part] if rows is None else feature.levels.take(rows[part])
            codes *= axis.size
            codes += levels if axis.size == feature.size else np.minimum(levels, axis.size - 1)
        return codes

    every = len(features[0].levels)
    return Codes(every if rows is None else len(rows), size, read, part_of=every)
