"""The mean of the scores, with its interval, their median and spread, and the models' ranks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pandas_fitstats.inference.averages import estimate_of_mean
from pandas_fitstats.methods.over.cells import (
    BLOCK,
    Cells,
    joined,
    mean_score,
    on_averaging_scale,
    reason_of,
    scored_cells,
)
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.methods.tidy import arranged, count_grids
from pandas_fitstats.stats.averaging import run_sums
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import Standings, is_ranked
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.batches import Batch
from pandas_fitstats.tally.evaluation import Grids


def averages(plan: Scores, batches: Iterable[Batch]) -> pd.DataFrame:
    layout, by_level = scored_cells(plan, batches)
    grids = layout.in_order([_of_level(cells) for cells in by_level])
    return arranged(grids | count_grids(layout, plan), layout, plan)


def _of_level(cells: Cells) -> Grids:
    of_metrics = zip(cells.plan.metrics, cells.scores, strict=True)
    columns = [_described(metric, scores, cells) for metric, scores in of_metrics]
    return {name: np.stack([one[name] for one in columns], axis=-1) for name in columns[0]}


@quiet
def _described(metric: Metric, scores: np.ndarray, cells: Cells) -> Grids:
    plan = cells.plan
    cells.keep_common(scores)
    standings = Standings.of(scores, metric, plan.columns.rivals(), BLOCK)
    shared = _shared(scores, cells) if plan.columns.missing == "pairwise" else None

    def of_pairs(pairs: slice) -> Grids:
        plain = average = cells.average(scores[pairs], pairs)
        if metric.is_ratio:
            average = cells.average(on_averaging_scale(scores[pairs], metric), pairs)
        value, reason = mean_score(average, metric), reason_of(average)
        columns = {"value": value, "reason": reason}
        if plan.ci is not None:
            estimate = estimate_of_mean(metric, value, reason, average, cells.arrangement.units)
            columns |= estimate.interval(plan.ci)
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


def _shared(scores: np.ndarray, cells: Cells) -> np.ndarray:
    """Mark the cells that all rivals have. One with no score in a group is no rival there."""
    runs, shared = cells.arrangement.runs, np.empty(scores.shape, bool)
    for rivals in cells.plan.columns.rivals():
        of_all = np.ones(scores.shape[1], bool)
        for pair in rivals:
            defined = ~np.isnan(scores[pair])
            is_absent = run_sums(defined.astype(np.intp), runs) == 0
            of_all &= defined | is_absent.repeat(runs.length)
        shared[rivals] = of_all
    return shared
