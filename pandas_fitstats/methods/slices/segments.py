"""Sums over every segment: each conjunction of conditions on a few features.

One pass over the rows fills a crosstab by several features at once. Its margins give the crosstabs
of their combinations, and runs of those cells give the segments.
"""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.slices.features import Feature
from pandas_fitstats.methods.slices.losses import Losses, Totals

_MOST_SEGMENTS = 1 << 18  # of one combination, beyond which its rarest values are left out
_MOST_SHARED_CELLS = 1 << 14  # a crosstab that serves several combinations stays in the cache
_FEW_CELLS = 1 << 11  # these cost less than another pass over any rows
_ROWS_PER_CELL = 32


class Axis(NamedTuple):
    feature: int
    size: int  # the levels from the last one on are merged
    conditions: int


Axes: TypeAlias = tuple[Axis, ...]


class Crosstab(NamedTuple):
    """The features of one pass over the rows, and the combinations of them that it serves."""

    axes: Axes
    combinations: list[Axes]

    def totals(
        self, features: list[Feature], losses: Losses, rows: np.ndarray | None
    ) -> tuple[Totals, Iterator[np.ndarray]]:
        """Give the totals of these rows (or of all), and those of each combination's segments.

        The latter have a row per field of ``Totals``. The losses are those of these rows alone.
        """
        by_cell = losses.totals(self._codes(features, rows))
        whole = Totals(*np.einsum("ij->j", by_cell)[:, None])
        cells = by_cell.reshape(*(axis.size for axis in self.axes), -1)
        return whole, (self._segments(cells, axes, features) for axes in self.combinations)

    def _segments(self, cells: Any, combination: Axes, features: list[Feature]) -> np.ndarray:
        every_dimension: Any = list(range(cells.ndim))
        kept_dimensions: Any = [*map(self.axes.index, combination), cells.ndim - 1]
        sums = np.einsum(cells, every_dimension, kept_dimensions)  # on short axes, beats sum()
        for axis in combination:
            # The first dimension becomes the last, and its levels become its conditions.
            sums = sums.reshape(axis.size, -1).T
            members = features[axis.feature].members
            sums = sums[:, : axis.conditions] if members is None else sums @ members
        return sums.reshape(len(Totals._fields), -1)

    def _codes(self, features: list[Feature], rows: np.ndarray | None) -> Codes:
        size = _cells(self.axes)

        def read(part: slice) -> np.ndarray:
            codes = np.zeros(part.stop - part.start, np.int16 if size < 2**15 else np.int32)
            for axis in self.axes:
                feature = features[axis.feature]
                levels = feature.levels[part] if rows is None else feature.levels.take(rows[part])
                if axis.size < feature.size:
                    levels = np.minimum(levels, axis.size - 1)
                codes *= axis.size
                codes += levels
            return codes

        all_rows = len(features[0].levels)
        return Codes(all_rows if rows is None else len(rows), size, read, part_of=all_rows)


def crosstabs_of(features: list[Feature], depth: int, rows: int) -> list[Crosstab]:
    """Share the combinations of features among passes."""
    axes = [
        Axis(number, feature.size, feature.conditions)
        for number, feature in enumerate(features)
        if feature.conditions
    ]
    most_cells = min(max(rows // _ROWS_PER_CELL, _FEW_CELLS), _MOST_SHARED_CELLS)
    bundles = _bundles(axes, most_cells ** (1 / depth))
    bundle_of = {axis: number for number, bundle in enumerate(bundles) for axis in bundle}

    served: dict[Axes, list[Axes]] = {}
    for count in range(1, depth + 1):
        for combination in combinations(axes, count):
            needed = [bundle_of[axis] for axis in combination]
            crosstab = _axes_of_bundles(needed, bundles, depth)
            if _cells(crosstab) > most_cells:
                combination = crosstab = _trimmed(combination, features)
            served.setdefault(crosstab, []).append(combination)
    return [Crosstab(crosstab, its_combinations) for crosstab, its_combinations in served.items()]


def count_segments(crosstabs: list[Crosstab]) -> int:
    return sum(_segments_of(axes) for crosstab in crosstabs for axes in crosstab.combinations)


def _segments_of(axes: Axes) -> int:
    return prod(axis.conditions for axis in axes)


def _cells(axes: Axes) -> int:
    return prod(axis.size for axis in axes)


def _bundles(axes: list[Axis], most_cells: float) -> list[Axes]:
    """Gather the features, the smallest first, in bundles of at most so many cells."""
    bundles: list[Axes] = []
    for axis in sorted(axes, key=lambda axis: axis.size):
        if bundles and _cells(bundles[-1]) * axis.size <= most_cells:
            bundles[-1] += (axis,)
        else:
            bundles.append((axis,))
    return bundles


def _axes_of_bundles(needed: list[int], bundles: list[Axes], depth: int) -> Axes:
    """Fill the needed bundles up with the first ones, so that other combinations share the pass."""
    first_bundles = range(min(depth, len(bundles)))
    chosen = list(dict.fromkeys([*needed, *first_bundles]))[:depth]
    return tuple(sorted(axis for number in chosen for axis in bundles[number]))


def _trimmed(axes: Axes, features: list[Feature]) -> Axes:
    """Leave out the rarer half of the widest feature's values until few enough segments remain."""
    while len(axes) > 1 and _segments_of(axes) > _MOST_SEGMENTS:
        by_value = [axis for axis in axes if features[axis.feature].members is None]
        widest = max(by_value, key=lambda axis: axis.size, default=None)
        if widest is None or widest.conditions == 1:
            break
        kept = widest.conditions // 2
        halved = Axis(widest.feature, size=kept + 1, conditions=kept)
        axes = tuple(halved if axis is widest else axis for axis in axes)
    return axes
