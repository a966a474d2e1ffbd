"""The correlations of each group, with their intervals and counts, in grids of groups × pairs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pandas_fitstats.methods.corr.reading import PairReader
from pandas_fitstats.methods.corr.statistics import METHODS, flat, free_rows
from pandas_fitstats.methods.corr.within import centred_cells, centred_rows, share_their_gaps
from pandas_fitstats.stats.reasons import DEFINED
from pandas_fitstats.support.threads import in_threads, shares
from pandas_fitstats.tally.evaluation import Grids, counts_of, evaluate
from pandas_fitstats.tally.layout import Layout, by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.tally import Level, Tally

if TYPE_CHECKING:
    from pandas_fitstats.methods.corr.plan import CorrelationPlan

_BATCHES_AT_ONCE = 4


def of_batches(reader: PairReader) -> tuple[Layout, Grids]:
    """Correlate a frame in memory, holding the cells of only a few batches of pairs at a time."""
    plan, (first, *others) = reader.plan, reader.batches()
    if not others:
        return of_cells(reader.tally, plan, reader)
    if plan.keys.within and not plan.robust and share_their_gaps(reader):
        return _of_levels(centred_rows(reader), plan, reader)

    def of_pairs(pairs: np.ndarray) -> tuple[Layout, Grids]:
        batch = reader.only(pairs)
        return of_cells(batch.tally, plan, batch)

    def put(pairs: np.ndarray, of_batch: Grids) -> None:
        for name, values in of_batch.items():
            grids[name][:, pairs] = values

    def fill(some: slice) -> None:
        for pairs in others[some]:
            put(pairs, of_pairs(pairs)[1])

    layout, of_first = of_pairs(first)
    shape = len(layout), len(reader.crossing.y)
    grids = {name: np.empty(shape, values.dtype) for name, values in of_first.items()}
    put(first, of_first)
    in_threads(fill, shares(len(others), min(len(others), _BATCHES_AT_ONCE)))
    return layout, grids


def of_cells(
    cells: Tally, plan: CorrelationPlan, reader: PairReader | None
) -> tuple[Layout, Grids]:
    all_levels = levels(cells, plan, reader)
    if plan.keys.within:
        all_levels = [centred_cells(level) for level in all_levels]
    return _of_levels(all_levels, plan, reader)


def _of_levels(
    all_levels: list[Level], plan: CorrelationPlan, reader: PairReader | None
) -> tuple[Layout, Grids]:
    layout = lay_out(all_levels, plan)
    of_level = _of_pairs_apart if plan.takes_pairs_apart else _of_all_pairs
    by_level = [of_level(level, plan, reader) for level in all_levels]
    if len(by_level) == 1 and plan.keys.sort:  # which spares a copy of a large result
        return layout, by_level[0]
    return layout, layout.in_order(by_level)


def _of_all_pairs(level: Level, plan: CorrelationPlan, reader: PairReader | None) -> Grids:
    """Take each group's pairs as so many groups."""
    (of_groups,) = level.groups.moments
    moments, shape = flat(of_groups), of_groups.n.shape
    # Ranks have a correlation wherever their values have one.
    scores, counts = evaluate([moments], replace(plan, metrics=[METHODS["pearson"]]))
    value, reason = scores["value"].ravel(), scores["reason"].ravel()
    log_ties = None
    if plan.is_ranked:
        from pandas_fitstats.methods.corr.rank_pairs import rank_correlations

        assert reader is not None, "Chunks refuse ranks."
        ranked = rank_correlations(reader, group_of_codes(level.groups, reader), shape[0])
        value = np.where(reason == DEFINED, ranked.value.ravel(), np.nan)
        log_ties = ranked.log_ties.ravel()

    columns = {"value": value, "reason": reason}
    if plan.ci is not None:
        from pandas_fitstats.methods.corr import intervals

        if plan.robust:
            columns |= intervals.over_clusters(of_groups, level.units[0], plan.counting, plan.ci)
        else:
            rows = free_rows(moments, plan.counting)
            columns |= intervals.textbook(value, reason, rows, log_ties, plan.ci)
    return {name: values.reshape(shape) for name, values in (columns | counts).items()}


def _of_pairs_apart(level: Level, plan: CorrelationPlan, reader: PairReader | None) -> Grids:
    """Give each pair the metric's own interval, and the p-value that agrees with it."""
    from pandas_fitstats.inference.scores import estimates
    from pandas_fitstats.tally.evidence import evidence_of

    assert plan.ci is not None, "Only intervals take the pairs apart."
    pairs = []
    for evidence in evidence_of(level, plan, reader):
        (estimate,) = estimates(plan.metrics, evidence, plan.ci)
        columns = {"value": estimate.value, "reason": estimate.reason, **estimate.tested(plan.ci)}
        pairs.append(columns | counts_of(evidence.groups, plan))
    return by_pair(pairs)
