"""The usable rows of each group and total of a result."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.rows import is_usable
from pandas_fitstats.tally.layout import lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.windows import with_empty_periods


class Rows(NamedTuple):
    actual: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray  # the largest is 1, so that their sums stay in range


class GroupRows:
    def __init__(self, read: Callable[[PredictionPlan], FrameReader], plan: PredictionPlan) -> None:
        # As the last keys, those of ``over`` drop the same rows and leave each group in one piece.
        keys = replace(plan.keys, by=[*plan.keys.by, *plan.keys.over], over=[])
        finest = replace(plan, keys=keys, ci=None)
        reader = read(finest)
        counted = replace(
            finest,
            metrics=[METRICS["mse"]],
            keys=replace(keys, totals=keys.totals or bool(plan.keys.over)),
        )
        found = levels(reader.tally, counted, None)[len(plan.keys.over) :]
        found = found if plan.keys.totals else found[:1]
        if plan.keys.over and len(plan.keys.by) == 1 and found[0].groups.keys[0].periodic:
            found[0] = with_empty_periods(found[0], keys.by[0], plan)  # which also sets their order
        # The rows are sorted by key, so the groups of each level lie end to end among them.
        ranges = [Ranges.end_to_end(level.groups.moments[0].rows) for level in found]
        order = lay_out(found, plan).order
        first, length = (np.concatenate(x)[order] for x in zip(*ranges, strict=True))
        self._ranges = Ranges(first[length > 0], length[length > 0])
        self._pairs = reader.rows()

    def of(self, position: int, pair: int) -> Rows:
        """Find a group that has usable rows, by its position among those with any rows at all."""
        first, rows = self._ranges.first[position], self._pairs[pair]
        block = rows.block.take(rows.order[first : first + self._ranges.length[position]])
        y, p, w = block.floats()
        usable = is_usable(y, p, w)
        return Rows(y[usable], p[usable], w[usable] / w[usable].max())
