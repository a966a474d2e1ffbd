"""The usable rows of each group and total of a result."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.rows import is_usable
from pandas_fitstats.tally.layout import lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.windows import with_empty_periods


class Rows(NamedTuple):
    actual: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray  # the largest is 1, so that their sums stay in range


class GroupRows:
    def __init__(self, read: Callable[[Request], FrameReader], request: Request) -> None:
        # As the last keys, those of ``over`` drop the same rows and leave each group in one piece.
        finest = replace(request, by=[*request.by, *request.over], over=[], ci=None)
        reader = read(finest)
        counted = replace(
            finest, metrics=[METRICS["mse"]], totals=request.totals or bool(request.over)
        )
        found = levels(reader.tally, counted, None)[len(request.over) :]
        found = found if request.totals else found[:1]
        if request.over and len(request.by) == 1 and found[0].groups.keys[0].periodic:
            found[0] = with_empty_periods(found[0], request)  # which also sets their order
        # The rows are sorted by key, so the groups of each level lie end to end among them.
        ranges = [Ranges.end_to_end(level.groups.moments[0].rows) for level in found]
        order = lay_out(found, request).order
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
