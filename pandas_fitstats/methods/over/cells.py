"""The scores of each value of ``over``. They are all that is kept of a batch of models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pandas_fitstats.inference.evidence import Evidence
from pandas_fitstats.methods.over.arrangement import Arrangement
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.stats.averaging import Average, run_sums, run_sums_of_weights
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.scales import ACCURACY
from pandas_fitstats.stats.wide import Real, Wide, in_range, quiet, widen
from pandas_fitstats.support.threads import blocks
from pandas_fitstats.tally.batches import Batch
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.evidence import evidence_of
from pandas_fitstats.tally.layout import Layout, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.tally import Level, Tally

BLOCK = 1 << 17  # scores that are worked on at once


class Cells:
    """One level's cells, a value of ``over`` each, with those of a group side by side.

    Scores are pairs × cells, and NaN where they do not count.
    """

    def __init__(self, plan: Scores, arrangement: Arrangement) -> None:
        self.plan, self.arrangement = plan, arrangement
        shape = len(plan.columns), len(arrangement)
        self.scores = [np.empty(shape) for _ in plan.metrics]
        self.of_baseline = np.empty(shape) if plan.is_paired else np.empty(0)
        self.counts: dict[int, Moments] = {}  # of each pair's groups
        self._weights: dict[int, Wide] = {}
        self._latest_weights = Wide([])

    def add(self, pair: int, evidence: Evidence) -> None:
        in_order, cells = self.arrangement.in_order, evidence.groups
        for scores, metric in zip(self.scores, self.plan.metrics, strict=True):
            scores[pair] = in_order(_countable(metric, evidence), np.nan)
        if self.plan.is_paired:
            of_baseline = _countable(self.plan.metrics[0], evidence.of_baseline())
            self.of_baseline[pair] = in_order(of_baseline, np.nan)

        runs = self.arrangement.runs
        counts = Moments(rows=self.arrangement.groups.moments[0].rows)
        counts.n = run_sums(in_order(cells.n, 0), runs)
        if cells.weight_squares is not None:
            counts.weight = run_sums_of_weights(in_order(cells.weight, 0), runs)
            counts.weight_squares = run_sums_of_weights(in_order(cells.weight_squares, 0), runs)
        self.counts[pair] = counts

        if self.plan.average == "weighted":
            weights, latest = widen(in_order(cells.weight, 0)), self._latest_weights
            if len(latest) != len(weights) or (latest != weights).any():  # most models share them
                self._latest_weights = weights
            self._weights[pair] = self._latest_weights

    def level(self) -> Level:
        """Give the groups of the result, with their counts alone."""
        counts = [self.counts[pair] for pair in range(len(self.plan.columns))]
        groups = replace(self.arrangement.groups, moments=counts)
        return Level(len(groups.keys), groups, [])

    def blocks_of_pairs(self) -> Iterator[slice]:
        yield from blocks(len(self.plan.columns), BLOCK // max(len(self.arrangement), 1) + 1)

    def average(self, scores: np.ndarray, pairs: slice) -> Average:
        """Average scores of these pairs in each group."""
        weights = None
        if self._weights:
            of_pairs = [self._weights[pair] for pair in range(pairs.start, pairs.stop)]
            exponents = np.array([one.exponent for one in of_pairs])
            weights = Wide([one.mantissa for one in of_pairs], exponents)
        return Average(scores, weights, self.arrangement.runs)

    def keep_common(self, scores: np.ndarray) -> None:
        """Leave a cell out for all predictions of an actual if it is undefined for one."""
        if self.plan.columns.missing == "pairwise":
            return
        for rivals in self.plan.columns.rivals():
            undefined = np.zeros(scores.shape[1], bool)
            for pair in rivals:
                undefined |= np.isnan(scores[pair])
            if undefined.any():
                scores[np.ix_(np.array(rivals), np.flatnonzero(undefined))] = np.nan

    def effective_rows(self, pairs: slice) -> np.ndarray:
        counts = [self.counts[pair] for pair in range(pairs.start, pairs.stop)]
        return np.array([self.plan.counting.effective_size(groups) for groups in counts])

    def group_counts(self, average: Average) -> Grids:
        return {"n_groups": average.count, "n_undefined": self.arrangement.values - average.count}


@quiet
def _countable(metric: Metric, evidence: Evidence) -> np.ndarray:
    """A ratio is averaged by its logarithm, which it lacks where the model has no error."""
    scores, _ = evidence.evaluate(metric)
    if metric.is_ratio:
        scores[np.isinf(metric.scale.forward(scores))] = np.nan
    return scores


@quiet
def on_averaging_scale(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """Ratios are averaged geometrically, so that model and baseline can trade places."""
    return metric.scale.forward(scores) if metric.is_ratio else scores


@quiet
def mean_score(average: Average, metric: Metric) -> np.ndarray:
    """Give the value of an average that was taken on the averaging scale."""
    return metric.scale.back(average.mean()) if metric.is_ratio else average.mean()


def reason_of(average: Average) -> np.ndarray:
    return np.where(average.count > 0, DEFINED, CODE["no_groups"]).astype(np.int8)


def joined(blocks_of_pairs: list[Grids]) -> Grids:
    """Join columns of pairs × groups into grids of groups × pairs."""
    names = blocks_of_pairs[0]
    return {name: np.concatenate([block[name] for block in blocks_of_pairs]).T for name in names}


def scored_cells(plan: Scores, batches: Iterable[Batch]) -> tuple[Layout, list[Cells]]:
    """Score each value of ``over`` at each level, for one batch of models after another."""
    by_level: list[Cells] = []

    def add(batch: Batch) -> None:
        tally = batch.cells()
        if plan.keys.dropna:
            tally = _dropping_unnamed(tally, len(plan.keys.over))
        for number, level in enumerate(levels(tally, plan, batch.reader)):
            if number == len(by_level):
                by_level.append(Cells(plan, Arrangement(level, tally.keys[-1], plan)))
                if number == 0 and plan.average is None and plan.columns.weights is not None:
                    _refuse_weights_that_cancel(level.groups.moments[0], by_level[0].arrangement)
            evidence = evidence_of(level, plan, batch.reader)
            for pair, of_pair in zip(batch.positions, evidence, strict=True):
                by_level[number].add(pair, of_pair)

    for batch in batches:
        add(batch)
    return lay_out([cells.level() for cells in by_level], plan), by_level


def _dropping_unnamed(cells: Tally, over: int) -> Tally:
    """Count the rows with a missing key of ``over`` as dropped, where they would vanish."""
    if (named := cells.complete(over)).all():
        return cells
    keys = [key._replace(missing=-1) for key in cells.keys[:over]] + cells.keys[over:]
    moments = [pair.without_rows_of(~named) for pair in cells.moments]
    return replace(cells, keys=keys, moments=moments)


def _refuse_weights_that_cancel(cells: Moments, arrangement: Arrangement) -> None:
    """Raise if the weights differ only between the values of ``over``, which then count alike."""

    def differ(one: Real, other: Real) -> np.ndarray:
        return abs(one - other) > 100 * ACCURACY * one

    def vary_within(weight: Real, squares: Real) -> np.ndarray:
        return differ(squares * cells.n, weight * weight)

    def vary_between(weight: Real) -> np.ndarray:
        of_rows = weight[used] / cells.n[used]
        return differ(of_rows[1:], of_rows[:-1]) & (owners[1:] == owners[:-1])

    if in_range(vary_within, cells.weight, cells.weight_squares).any():
        return
    is_used = arrangement.in_order(cells.n, 0) > 0
    used = arrangement.in_order(np.arange(len(cells)), 0)[is_used]
    owners = np.arange(len(arrangement.groups)).repeat(arrangement.runs.length)[is_used]
    if in_range(vary_between, cells.weight).any():
        raise ValueError(
            "The weights are constant within each value of over, so they would cancel out. "
            'Pass average="weighted" to count each value by its weight, or average="equal" '
            "to count all alike."
        )
