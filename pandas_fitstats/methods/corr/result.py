"""The result of ``corr``: one row per group and pair of columns.

There may be thousands of pairs, so where it can, a tally holds one Moments of groups × pairs.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.inference.inference import Columns, adjusted
from pandas_fitstats.inputs.keys import KeyColumn, as_keys, key_columns, resolve
from pandas_fitstats.loops.crossing import cross
from pandas_fitstats.methods.corr.statistics import METHODS, centred, free_rows, robust, textbook
from pandas_fitstats.methods.corr.variables import crossing_of
from pandas_fitstats.methods.scores import evaluate
from pandas_fitstats.request.call import Request, as_list
from pandas_fitstats.request.relation import Correlation
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import pool
from pandas_fitstats.stats.wide import Real, Wide
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import result_frame, tiled
from pandas_fitstats.tally.tally import Level, Tally

_MANY_PAIRS = 10  # from here, matrix products beat a pass for each


class PairReader(FrameReader):
    """Reads many pairs at once, unless the jackknife will need each one's rows anyway."""

    request: Correlation

    def __init__(
        self,
        frame: pd.DataFrame,
        request: Correlation,
        encode: Callable[[KeyColumn], Encoding] = KeyColumn.encode,
    ) -> None:
        self.request = request
        if request.within:  # looked up here, so that an error names this argument
            keys = as_list(as_keys(frame, request.cluster))
            request = replace(request, cluster=[resolve(frame, key, "within") for key in keys])
        self.columns = key_columns(frame, request)
        self._group([encode(column) for column in self.columns], len(frame))
        self.crossing = crossing = crossing_of(frame, request)
        if len(request.pairs) < _MANY_PAIRS or request.robust:
            self.samples = [(sample, [i]) for i, sample in enumerate(crossing.samples())]
            self.tally = self._accumulate()
        else:
            self.cells, moments = cross(crossing, self.grouping.codes)
            self.samples, self.tally = [], self._with_keys([moments])


def _report(cells: Tally, call: Request, reader: FrameReader | None) -> pd.DataFrame:
    request = cast(Correlation, call)
    found = _levels(cells, request, reader)
    layout = lay_out(found, request)
    pairs, groups = len(request.pairs), len(layout.moments[0])
    moments = [_flat(m, pairs // len(layout.moments)) for m in layout.moments]
    scores, counts = evaluate(moments, request)

    if request.ci is not None:
        if request.robust:
            scores |= layout.in_order([_robust(level, request, request.ci) for level in found])
        else:
            rows = np.stack([free_rows(m, request.counting) for m in moments], axis=1)[..., None]
            of_ranks = request.metrics[0].needs_rows
            scores |= textbook(scores["value"], scores["reason"], rows, of_ranks, request.ci)
        scores["p_adjusted"] = adjusted(scores["p_value"].ravel(), request.adjust)

    columns = layout.level_column(pairs)
    (y, x), sources = request.pairs.positions(), request.sources
    for name, source, positions in (("x", sources.predicted, x), ("y", sources.actual, y)):
        columns[name] = _labels(source.names, positions, groups)
    columns["metric"] = tiled(request.metric_names, pairs, groups)
    for name, grid in (scores | counts).items():
        columns[name] = grid.ravel()
    return result_frame(layout.key_columns(pairs), columns)


def _levels(cells: Tally, request: Correlation, reader: FrameReader | None) -> list[Level]:
    if request.within:
        return [_within(level) for level in levels(cells, request, reader)]
    if request.metrics[0].needs_rows and isinstance(reader, PairReader) and not reader.samples:
        unranked = replace(request, metrics=[METHODS["pearson"]])
        return [_with_ranks(level, reader) for level in levels(cells, unranked, reader)]
    return levels(cells, request, reader)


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


def _robust(level: Level, request: Correlation, ci: float) -> Columns:
    pairs = zip(level.groups.moments, level.units, strict=True)
    return by_pair([robust(request.metrics[0], request.counting, *pair, ci) for pair in pairs])


def _labels(names: list[Hashable], positions: np.ndarray, times: int) -> pd.Categorical:
    once = tiled(names, 1, 1)
    return pd.Categorical.from_codes(np.tile(once.codes[positions], times), dtype=once.dtype)


CORRELATIONS = Plan(_report, PairReader)
