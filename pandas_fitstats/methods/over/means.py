"""The mean of the scores, with its interval, their median and spread, and the models' ranks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pandas_fitstats.inference.averages import error_of_mean, estimate_of_mean
from pandas_fitstats.inference.standings import Standings, is_ranked
from pandas_fitstats.methods.over.cell_scores import (
    BLOCK,
    CellScores,
    joined,
    mean_score,
    on_averaging_scale,
    reason_of,
    scored_cells,
)
from pandas_fitstats.moments.averaging import run_sums
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.pipeline.result import Grids, Layout


def averages(
    plan: PredictionPlan, average: str | None, batches: Iterable[Batch]
) -> tuple[Layout, Grids]:
    layout, by_level = scored_cells(plan, average, batches)
    return layout, layout.in_order([_of_level(cells) for cells in by_level])


def _of_level(cells: CellScores) -> Grids:
    columns = [_described(position, cells) for position in range(len(cells.scores))]
    return {name: np.stack([one[name] for one in columns], axis=-1) for name in columns[0]}


@quiet
def _described(position: int, cells: CellScores) -> Grids:
    plan, units = cells.plan, cells.arrangement.units
    metric, scores = plan.metrics[position], cells.scores[position]
    cells.keep_common(scores)
    standings = Standings.of(scores, metric, plan.columns.competitors(), BLOCK)
    shared = _shared(scores, cells) if plan.columns.missing == "pairwise" else None

    def of_pairs(pairs: slice) -> Grids:
        plain = average = cells.average(scores[pairs], pairs)
        if metric.is_ratio:
            average = cells.average(on_averaging_scale(scores[pairs], metric), pairs)
        value, reason = mean_score(average, metric), reason_of(average)
        columns = {"value": value, "reason": reason}
        if plan.ci is not None:
            se = error_of_mean(average, units, cells.within(position, cells.each_pair(pairs)))
            columns |= estimate_of_mean(metric, value, reason, se).interval(plan.ci)
            columns |= units.design.n_units(se)
        columns |= {"median": plain.median(), "sd": plain.sd()}

        ranked, of_shared = average, {}
        if shared is not None:
            in_common = np.where(shared[pairs], scores[pairs], np.nan)
            ranked = cells.average(on_averaging_scale(in_common, metric), pairs)
            of_shared = {"shared_value": mean_score(ranked, metric), "n_shared": ranked.count}
        if is_ranked(metric):
            columns["mean_rank"] = ranked.of(standings.ranks(pairs))
            columns["win_rate"] = ranked.of(standings.wins(pairs))
        else:
            columns["mean_rank"] = columns["win_rate"] = np.full(value.shape, np.nan)
        return columns | cells.group_counts(average) | of_shared

    return joined([of_pairs(pairs) for pairs in cells.blocks_of_pairs()])


def _shared(scores: np.ndarray, cells: CellScores) -> np.ndarray:
    """Mark the cells that all models have, but for those with no score in the group."""
    runs, shared = cells.arrangement.runs, np.empty(scores.shape, bool)
    for competitors in cells.plan.columns.competitors():
        of_all = np.ones(scores.shape[1], bool)
        for pair in competitors:
            defined = ~np.isnan(scores[pair])
            is_absent = run_sums(defined.astype(np.intp), runs) == 0
            of_all &= defined | is_absent.repeat(runs.length)
        shared[competitors] = of_all
    return shared
