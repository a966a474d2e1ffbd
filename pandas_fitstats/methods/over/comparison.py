"""``compare`` under ``over``: the paired test of the mean difference."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from pandas_fitstats.inference.averages import spread_of_difference
from pandas_fitstats.inference.differences import Difference
from pandas_fitstats.methods.over.cells import (
    Cells,
    joined,
    mean_score,
    on_averaging_scale,
    reason_of,
    scored_cells,
)
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import badness, wins_against
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.batches import Batch
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.layout import Layout

if TYPE_CHECKING:
    from pandas_fitstats.methods.compare import Comparison


def averaged_tests(plan: Comparison, batches: Iterable[Batch]) -> tuple[Layout, Grids, Grids]:
    """Give the groups, their tests, and the columns that follow the verdict."""
    layout, by_level = scored_cells(plan, batches)
    of_level = _against_baseline if plan.is_paired else _against_best
    tests = layout.in_order([of_level(plan, cells) for cells in by_level])
    beside = {name: tests.pop(name) for name in ("win_rate", "n_groups", "n_undefined")}
    return layout, tests, beside


def _against_baseline(plan: Comparison, cells: Cells) -> Grids:
    (scores,), of_baseline = cells.scores, cells.of_baseline
    scores[np.isnan(of_baseline)] = np.nan
    cells.keep_common(scores)
    blocks = cells.blocks_of_pairs()
    return joined([_tested(plan, cells, pairs, of_baseline[pairs]) for pairs in blocks])


def _against_best(plan: Comparison, cells: Cells) -> Grids:
    (scores,), runs = cells.scores, cells.arrangement.runs
    cells.keep_common(scores)
    blocks = list(cells.blocks_of_pairs())
    means = np.concatenate([cells.average(scores[pairs], pairs).mean() for pairs in blocks])
    best = np.empty(means.shape, np.intp)
    for rivals in plan.columns.rivals():
        best[rivals] = _best_of(rivals, means[rivals], plan.metric)

    def of_pairs(pairs: slice) -> Grids:
        of_best = np.take_along_axis(scores, best[pairs].repeat(runs.length, axis=1), axis=0)
        return _tested(plan, cells, pairs, of_best) | {"best": best[pairs]}

    return joined([of_pairs(pairs) for pairs in blocks])


@quiet
def _best_of(rivals: list[int], means: np.ndarray, metric: Metric) -> np.ndarray:
    """Of those that agree within their accuracy, take the earliest. With none, give -1."""
    losses = badness(means, metric)
    leads = losses <= np.fmin.reduce(losses) + metric.scale.accuracy(means)
    return np.where(leads.any(axis=0), np.array(rivals)[leads.argmax(axis=0)], -1)


@quiet
def _tested(plan: Comparison, cells: Cells, pairs: slice, reference: np.ndarray) -> Grids:
    metric, scores = plan.metric, cells.scores[0][pairs]
    reference = np.where(np.isnan(scores), np.nan, reference)
    of_model, of_reference = (on_averaging_scale(side, metric) for side in (scores, reference))
    differences = cells.average(of_model - of_reference, pairs)
    model, other = cells.average(of_model, pairs), cells.average(of_reference, pairs)
    difference = Difference(
        metric,
        value=mean_score(model, metric),
        reference=mean_score(other, metric),
        reason=reason_of(differences),
        spread=spread_of_difference(metric, differences, model, other, cells.arrangement.units),
        one_more=1 / cells.effective_rows(pairs),
        on_scale=metric.is_ratio,
    )
    wins = {"win_rate": differences.of(wins_against(scores, reference, metric))}
    return difference.columns(plan.ci) | wins | cells.group_counts(differences)
