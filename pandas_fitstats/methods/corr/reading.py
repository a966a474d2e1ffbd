"""The pass of ``corr`` over a frame.

There may be thousands of pairs, so where it can, a tally holds one Moments of cells × pairs.
"""

from __future__ import annotations

import math
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import occupied
from pandas_fitstats.inputs.columns import is_ordered, places_in_order
from pandas_fitstats.inputs.samples import SharedRows, values_of, weights_of
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.crossing import Crossing, cross
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.methods.relating import variable
from pandas_fitstats.request.limits import MAX_RESULT_ROWS
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.rows import union
from pandas_fitstats.support.threads import blocks
from pandas_fitstats.tally.plan import Encode
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally

if TYPE_CHECKING:
    from pandas_fitstats.methods.corr.plan import CorrelationPlan

_CELLS = 1 << 18  # of all pairs of a batch, at about 100 bytes each
_PAIRS_APART = 16  # in a batch whose pairs each go back to the rows


class PairReader(FrameReader):
    plan: CorrelationPlan

    def __init__(self, frame: pd.DataFrame, plan: CorrelationPlan, encode: Encode) -> None:
        super().__init__(frame, plan, encode)
        self.crossing = _crossing_of(frame, plan)

    @cached_property
    def samples(self) -> list[SharedRows]:  # type: ignore[override]
        if not self.plan.takes_pairs_apart:
            return []
        return [SharedRows(sample, [pair]) for pair, sample in enumerate(self.crossing.samples())]

    @cached_property
    def tally(self) -> Tally:
        if self.plan.takes_pairs_apart:
            return super().tally
        codes = self.grouping.codes
        if codes.size * len(self.crossing.y) > MAX_RESULT_ROWS:  # a chunk holds all its clusters
            self.plan.check_size(len(occupied(codes)))
        self.cells, moments = cross(self.crossing, codes)
        return self.with_keys([moments])

    def only(self, pairs: np.ndarray) -> PairReader:
        """Give a reader of some of the pairs, which has the same cells."""
        reader = copy(self)
        for made in ("samples", "tally"):
            vars(reader).pop(made, None)
        reader.crossing = self.crossing.only(pairs)
        return reader

    def batches(self) -> list[np.ndarray]:
        """Divide the pairs, so that their clusters or subjects do not outgrow the frame."""
        y, x = self.crossing.y, self.crossing.x
        pairs = np.arange(len(y))
        if self.plan.takes_pairs_apart:
            return [pairs[part] for part in blocks(len(pairs), _PAIRS_APART)]
        cells = max(min(self.grouping.codes.size, len(self.frame)), 1)
        if not self.plan.keys.inner or cells * len(pairs) <= _CELLS:
            return [pairs]
        # The pairs of a square tile read the fewest columns.
        side = max(math.isqrt(_CELLS // cells), 1)
        order = np.lexsort((y // side, x // side))
        tiles = Ranges.of_runs([x[order] // side, y[order] // side], len(order))
        return np.split(order, tiles.first[1:])


def _crossing_of(frame: pd.DataFrame, plan: CorrelationPlan) -> Crossing:
    variables, columns = plan.columns, []
    for source in variables.sources():
        values, described = values_of(frame, source)
        if plan.is_ranked and is_ordered(values):
            values = places_in_order(values)
        columns.append(variable(values, described, variables))
    if variables.missing == "common":
        gaps = np.zeros(len(frame), bool)
        for column in columns:
            gaps |= np.isnan(floats(column, slice(0, len(frame))))
        if gaps.any():
            columns = [_without(column, gaps) for column in columns]

    of_x = slice(0, len(variables.x))
    of_y = slice(of_x.stop, len(columns)) if variables.y else of_x
    weights = weights_of(frame, variables)
    return Crossing(columns, of_y, of_x, *plan.pairs, weights and weights.read)


def _without(column: Column, gaps: np.ndarray) -> Column:
    def read(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        values, missing = column(rows)
        return values, union([missing, gaps[rows]])

    return read
