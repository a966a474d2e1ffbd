"""The usable rows of each group and total of a result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.rows import is_usable
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.layout import lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.windows import with_empty_periods


class Rows(NamedTuple):
    actual: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray  # the largest is 1, so that their sums stay in range
    positions: np.ndarray  # in the frame


class PanelRows:
    def __init__(self, front: FrameFront, plan: PredictionPlan, result: Result) -> None:
        # As the last keys, those of ``over`` drop the same rows and leave each group in one piece.
        keys = replace(plan.keys, by=[*plan.keys.by, *plan.keys.over], over=[])
        reader = front.read(replace(plan, keys=keys, ci=None))
        self._pairs, self.frame_length = reader.rows(), len(reader.frame)
        self._latest: dict[tuple[int, int], Rows] = {}

        first, length = _ranges(reader, plan)
        has_rows = result.rows_read() > 0
        self._first, self._length = np.zeros((2, len(has_rows)), np.intp)
        self._first[has_rows], self._length[has_rows] = first[length > 0], length[length > 0]

    def of(self, group: int, pair: int) -> Rows:
        """Give the rows of a group that has some usable ones. A report asks for them again."""
        if (group, pair) not in self._latest:
            self._latest = {(group, pair): self._gathered(group, pair)}
        return self._latest[group, pair]

    def _gathered(self, group: int, pair: int) -> Rows:
        rows, first = self._pairs[pair], self._first[group]
        positions = rows.order[first : first + self._length[group]]
        actual, predicted, weights = rows.block.take(positions).floats()
        usable = is_usable(actual, predicted, weights)
        weights = weights[usable]
        return Rows(actual[usable], predicted[usable], weights / weights.max(), positions[usable])


def _ranges(reader: FrameReader, plan: PredictionPlan) -> Ranges:
    """Find where each group of the result lies among the reader's rows, which are sorted by key."""
    keys = plan.keys
    with_totals = replace(reader.plan.keys, totals=keys.totals or bool(keys.over))
    counting = replace(reader.plan, metrics=[METRICS["mse"]], keys=with_totals)
    shown_levels = levels(reader.tally, counting, None)[len(keys.over) :]
    if not keys.totals:
        shown_levels = shown_levels[:1]
    if keys.over and len(keys.by) == 1 and shown_levels[0].groups.keys[0].periodic:
        # This also sets the order of the periods.
        shown_levels[0] = with_empty_periods(shown_levels[0], keys.by[0], plan)

    by_level = [Ranges.end_to_end(level.groups.moments[0].rows) for level in shown_levels]
    order = lay_out(shown_levels, plan).order
    first = np.concatenate([ranges.first for ranges in by_level])
    length = np.concatenate([ranges.length for ranges in by_level])
    return Ranges(first[order], length[order])
