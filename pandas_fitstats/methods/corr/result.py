"""The result of ``corr``: one row per group and pair of columns.

There may be thousands of pairs, so where it can, a tally holds one Moments of groups × pairs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_fitstats.inference.inference import Columns, adjusted
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.inputs.samples import SharedRows
from pandas_fitstats.loops.crossing import cross
from pandas_fitstats.methods.corr.statistics import METHODS, centred, free_rows, robust, textbook
from pandas_fitstats.methods.corr.variables import crossing_of, pair_count, pair_positions
from pandas_fitstats.methods.line.plan import ROBUST_NEEDS_CLUSTER
from pandas_fitstats.request.columns import Variables
from pandas_fitstats.request.limits import MAX_RESULT_ROWS
from pandas_fitstats.request.sources import names_of
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import pool
from pandas_fitstats.stats.wide import Real, Wide
from pandas_fitstats.tally.evaluation import evaluate
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.plan import Encode, Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import LabelColumn, build_result
from pandas_fitstats.tally.tally import Level, Tally

_MANY_PAIRS = 10  # from here, matrix products beat a pass for each


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correlations(Plan):
    columns: Variables
    robust: bool  # its errors are the jackknife's, and not the textbook's
    adjust: str | None

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    def needs_rows(self) -> str | None:
        if self.metrics[0].needs_rows:
            return (
                f"method={self.metrics[0].name!r} needs all rows of a group at once, which chunks "
                "and Dask cannot give it. Use df.fit.corr for it, or method='pearson'."
            )
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def check_size(self, groups: float) -> None:
        pairs = pair_count(self.columns)
        if groups * pairs > MAX_RESULT_ROWS:
            raise ValueError(
                f"corr would need {groups * pairs:,.0f} correlations, of "
                f"{pairs:,} pairs in {groups:,.0f} group(s) or cluster(s), and the limit "
                f"is {MAX_RESULT_ROWS:,}. Name fewer columns, pass other=, or use fewer keys."
            )

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> FrameReader:
        return PairReader(frame, self, encode)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        return _report(cells, self, reader)


class PairReader(FrameReader):
    """Reads many pairs at once, unless the jackknife will need each one's rows anyway."""

    def __init__(self, frame: pd.DataFrame, plan: Correlations, encode: Encode) -> None:
        super().__init__(frame, plan, encode)
        self.crossing = crossing = crossing_of(frame, plan.columns)
        if pair_count(plan.columns) < _MANY_PAIRS or plan.robust:
            self.samples = [SharedRows(sample, [i]) for i, sample in enumerate(crossing.samples())]
        else:
            self.cells, moments = cross(crossing, self.grouping.codes)
            self.samples, self.tally = [], self.with_keys([moments])


def _report(cells: Tally, plan: Correlations, reader: FrameReader | None) -> pd.DataFrame:
    found = _levels(cells, plan, reader)
    layout = lay_out(found, plan)
    pairs = pair_count(plan.columns)
    moments = [_flat(m, pairs // len(layout.moments)) for m in layout.moments]
    scores, counts = evaluate(moments, plan)

    if plan.ci is not None:
        if plan.robust:
            scores |= layout.in_order([_robust(level, plan, plan.ci) for level in found])
        else:
            rows = np.stack([free_rows(m, plan.counting) for m in moments], axis=1)[..., None]
            of_ranks = plan.metrics[0].needs_rows
            scores |= textbook(scores["value"], scores["reason"], rows, of_ranks, plan.ci)
        scores["p_adjusted"] = adjusted(scores["p_value"].ravel(), plan.adjust)

    variables = plan.columns
    y, x = pair_positions(variables)
    labels = {
        "x": LabelColumn.of(names_of(variables.x)).take(x),
        "y": LabelColumn.of(names_of(variables.y or variables.x)).take(y),
        "metric": LabelColumn.of([plan.metrics[0].name]),
    }
    return build_result(layout, {**labels, **scores, **counts}, pairs)


def _levels(cells: Tally, plan: Correlations, reader: FrameReader | None) -> list[Level]:
    if plan.keys.within:
        return [_within(level) for level in levels(cells, plan, reader)]
    if plan.metrics[0].needs_rows and isinstance(reader, PairReader) and not reader.samples:
        unranked = replace(plan, metrics=[METHODS["pearson"]])
        return [_with_ranks(level, reader) for level in levels(cells, unranked, reader)]
    return levels(cells, plan, reader)


def _with_ranks(level: Level, reader: PairReader) -> Level:
    from pandas_fitstats.methods.corr.rank_pairs import rank_correlations

    groups, (m,) = level.groups, level.groups.moments
    group_of = group_of_codes(groups, reader)
    values = rank_correlations(reader.crossing, reader.grouping.codes, group_of, len(groups))
    ranked = replace(m, ordered={("spearman", "value"): values})
    return level._replace(groups=replace(groups, moments=[ranked]))


def _within(level: Level) -> Level:
    units = [centred(own) for own in level.units]
    moments = [pool(own.take, own.ranges) for own in units]
    return Level(level.depth, replace(level.groups, moments=moments), units)


def _flat(m: Moments, pairs: int) -> Moments:
    """Give each group's pairs in turn. An empty state has lost its axis of pairs."""

    def flat(values: Real) -> Real:
        if isinstance(values, Wide):
            return Wide(flat(values.mantissa), flat(values.exponent))
        return values.ravel() if values.ndim == 2 else values.repeat(pairs)

    return m.map(flat)


def _robust(level: Level, plan: Correlations, ci: float) -> Columns:
    pairs = zip(level.groups.moments, level.units, strict=True)
    return by_pair([robust(plan.metrics[0], plan.counting, *pair, ci) for pair in pairs])
