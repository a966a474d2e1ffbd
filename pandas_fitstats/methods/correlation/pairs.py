"""The pass of ``corr`` over a frame, which leaves the moments of each pair of columns.

There may be thousands of pairs, so where it can, the cells hold one Moments of cells × pairs.
"""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.columns import Variables
from pandas_fitstats.arguments.limits import MAX_RESULT_ROWS
from pandas_fitstats.arguments.options import ROBUST_NEEDS_CLUSTER
from pandas_fitstats.engine.pairwise import Crossing, cross
from pandas_fitstats.engine.sample import Column, floats
from pandas_fitstats.inputs.numbers import is_ordered, places_in_order
from pandas_fitstats.inputs.samples import SharedRows, values_of, variable, weights_of
from pandas_fitstats.keys.grouping import occupied
from pandas_fitstats.metrics.metric import Condition, Counting
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.pooling import SUBJECTS, Ranges
from pandas_fitstats.moments.rows import union
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import narrow, rearranged
from pandas_fitstats.pipeline.reader import Encode, FrameReader
from pandas_fitstats.support.threads import blocks

_CELLS = 1 << 18  # of all pairs of a batch, at about 100 bytes each
_PAIRS_APART = 16  # in a batch whose pairs each go back to the rows


def free_rows(moments: Moments, counting: Counting) -> np.ndarray:
    """Count the rows, less one for each mean beyond the first that they were centred on."""
    return narrow(counting.size(moments) + 1.0 - moments.terms.get(SUBJECTS, 1.0))


_UNDEFINED: tuple[Condition, ...] = (
    ("too_few_rows", lambda moments, counting: free_rows(moments, counting) < 2),
    ("constant_y", lambda moments, counting: moments.syy == 0),
    ("constant_x", lambda moments, counting: moments.spp == 0),
)
METHODS = {name: replace(METRICS[name], undefined=_UNDEFINED) for name in ("pearson", "spearman")}


def flat(moments: Moments) -> Moments:
    """Lay the pairs of each group or cell end to end."""
    return moments.map(lambda values: rearranged(np.ravel, values))


@dataclass(eq=False, repr=False, kw_only=True)
class CorrelationCall(Call):
    """Each x goes with each y or, without any y, with each x after it."""

    columns: Variables
    robust: bool  # its errors are the jackknife's, and not the textbook's
    adjust: str | None
    wide: bool

    @property
    def is_ranked(self) -> bool:
        return self.metrics[0].needs_rows

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    @property
    def takes_pairs_apart(self) -> bool:
        """Say if the intervals need each pair's own rows."""
        return self.rows_are_units or (self.robust and self.is_ranked)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's y and x as positions in their lists. A matrix has its diagonal too."""
        if self.columns.y:
            x, y = np.divmod(np.arange(self._pair_count), len(self.columns.y))
        else:
            x, y = np.triu_indices(len(self.columns.x), 0 if self.wide else 1)
        return y, x

    @property
    def _pair_count(self) -> int:
        count = len(self.columns.x)
        return count * len(self.columns.y) if self.columns.y else count * (count - 1) // 2

    def needs_rows(self) -> str | None:
        if self.is_ranked:
            return (
                f"method={self.metrics[0].name!r} needs all rows of a group at once, which chunks "
                "and Dask cannot give it. Use df.fit.corr for it, or method='pearson'."
            )
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def check_size(self, groups: float) -> None:
        pairs = self._pair_count
        if groups * pairs > MAX_RESULT_ROWS:
            raise ValueError(
                f"corr would need {groups * pairs:,.0f} correlations, of "
                f"{pairs:,} pairs in {groups:,.0f} group(s) or cluster(s), and the limit "
                f"is {MAX_RESULT_ROWS:,}. Name fewer columns, pass other=, or use fewer keys."
            )


class PairReader(FrameReader):
    plan: CorrelationCall

    def __init__(self, frame: pd.DataFrame, plan: CorrelationCall, encode: Encode) -> None:
        super().__init__(frame, plan, encode)
        self.crossing = _crossing_of(frame, plan)

    @cached_property
    def samples(self) -> list[SharedRows]:  # type: ignore[override]
        if not self.plan.takes_pairs_apart:
            return []
        return [SharedRows(sample, [pair]) for pair, sample in enumerate(self.crossing.samples())]

    def _sum(self) -> tuple[np.ndarray, list[Moments]]:
        if self.plan.takes_pairs_apart:
            return super()._sum()
        codes = self.grouping.codes
        if codes.size * len(self.crossing.y) > MAX_RESULT_ROWS:  # a chunk holds all its clusters
            self.plan.check_size(len(occupied(codes)))
        cell_codes, moments = cross(self.crossing, codes)
        return cell_codes, [moments]

    def only(self, pairs: np.ndarray) -> PairReader:
        """Give a reader of some of the pairs, which has the same cells."""
        reader = copy(self)
        vars(reader).pop("samples", None)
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


def _crossing_of(frame: pd.DataFrame, plan: CorrelationCall) -> Crossing:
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
