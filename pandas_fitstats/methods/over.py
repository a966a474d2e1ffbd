"""``over``: each series, fold or date is scored apart, and the scores are averaged."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pandas_fitstats.arguments.keys import Keys
from pandas_fitstats.inference.averages import (
    MeanUnits,
    error_of_mean,
    estimate_of_mean,
    influences_within,
)
from pandas_fitstats.inference.estimate import MIN_UNITS
from pandas_fitstats.inference.jackknife import Clustering, Design, clusters_of
from pandas_fitstats.inference.standings import Standings, is_ranked
from pandas_fitstats.inference.units import Evidence, Units
from pandas_fitstats.metrics.metric import ACCURACY, Metric
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.averaging import Average, run_sums, run_sums_of_weights
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, Wide, in_range, quiet, widen
from pandas_fitstats.pipeline.cells import Cells, Key, Level
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import Plan, PredictionPlan
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.pipeline.result import Grids, Layout, lay_out
from pandas_fitstats.pipeline.units import design_of, names_of_keys
from pandas_fitstats.pipeline.windows import with_empty_periods
from pandas_fitstats.support.threads import blocks

BLOCK = 1 << 17  # scores that are worked on at once


class Arrangement:
    """It is the same for all models. A group with no rows has one empty cell."""

    groups: Cells  # of the result, with their rows alone
    runs: Ranges  # the cells of each group
    values: np.ndarray  # how many values of ``over`` each group has
    units: MeanUnits

    def __init__(self, level: Level, last_key: Key, plan: Plan) -> None:
        """The level's groups are the cells. ``last_key`` is the cluster, if there is one."""
        cells, keys = level.groups, plan.keys
        by = cells.keys[len(keys.over) :]
        sorting = [key.codes for key in by]
        self._source = np.lexsort(sorting[::-1]) if sorting else None
        order = slice(None) if self._source is None else self._source

        self.runs = Ranges.of_runs([key.codes[order] for key in by], len(cells))
        rows = cells.moments[0].rows[order]
        heads = np.arange(len(cells))[order][self.runs.first]
        first = cells.first
        self.groups = Cells(
            [key.take(heads) for key in by],
            [Moments(rows=run_sums(rows, self.runs))],
            None if first is None else np.minimum.reduceat(first[order], self.runs.first),
        )
        if not (len(cells) or keys.by):
            self._add_empty_groups(self.groups.as_one_empty_group())
        elif len(keys.by) == len(by) == 1 and by[0].periodic:
            filled = with_empty_periods(Level(1, self.groups, []), keys.by[0], plan)
            self._add_empty_groups(filled.groups)

        self.values = run_sums(self.in_order(np.ones(len(cells), np.int64), 0), self.runs)
        self.units = MeanUnits(self.runs, Design())
        if plan.ci is not None:
            self.units = self.units._replace(design=self._design_of_values(level, plan.keys))
            if keys.cluster and len(cells):
                self.units = self._with_clusters(level.units[0], last_key.missing, plan.keys)

    def __len__(self) -> int:
        return int(self.runs.length.sum())

    def in_order(self, of_cells: Real, empty: float) -> Real:
        """Put something of the level's cells in this order, with a filling for the empty ones."""
        if self._source is None:
            return of_cells
        if self._source.min(initial=0) == 0:
            return of_cells[self._source]
        filling = np.array([empty], getattr(of_cells, "dtype", float))
        return np.concatenate([of_cells, filling])[self._source]

    def parts_in_order(self, of_clusters: np.ndarray, empty: float) -> np.ndarray:
        """Do the same for something of each cluster of each cell."""
        return np.append(of_clusters, np.array(empty, of_clusters.dtype))[self._parts]

    def _design_of_values(self, level: Level, keys: Keys) -> Design:
        if len(keys.over) > 1:
            return Design(names_of_keys(keys.over, "over"))
        is_for_cluster = keys.serial and keys.cluster and not keys.cluster_is_index
        serial = None if is_for_cluster else keys.serial
        design = design_of(level.groups.keys[0], keys.over, "over", serial)
        times = (key._replace(codes=self.in_order(key.codes, 0)) for key in design.keys)
        return design._replace(keys=tuple(times))

    def _with_clusters(self, units: Units, missing: int, keys: Keys) -> MeanUnits:
        """Clusters may hold whole values of ``over``, lie within them, or cut across them."""
        first, length = units.ranges
        parts = Ranges(self.in_order(first, len(units.clusters)), self.in_order(length, 1))
        self._parts, value = parts.positions()
        parts = Ranges.end_to_end(parts.length)
        is_named = self.parts_in_order(units.clusters != missing, False)
        name, of_values = str(units.design.name), self.units.design
        clusters = [
            key._replace(codes=self.parts_in_order(key.codes, 0) * is_named)
            for key in units.design.keys or [Clustering(name, units.clusters, is_time=False)]
        ]
        if not keys.cluster_is_index and run_sums(is_named.astype(np.intp), parts).max() <= 1:
            fewest = 1 if len(clusters) == 1 else MIN_UNITS
            whole = (
                key._replace(codes=run_sums(key.codes, parts), fewest=fewest) for key in clusters
            )
            return MeanUnits(self.runs, Design(name, tuple(whole), has_floor=False))

        named = value[is_named]
        group = np.arange(len(self.groups)).repeat(self.runs.length)[named]

        def cuts_across(key: Clustering) -> bool:
            cluster, owners = clusters_of(key.codes[is_named], group)
            one_value = np.empty(len(owners), np.intp)
            one_value[cluster] = named
            return bool((one_value[cluster] != named).any())

        crossed = [key._replace(fewest=MIN_UNITS) for key in clusters if cuts_across(key)]
        if not crossed:
            return self.units
        each_alone = Clustering(str(of_values.name), np.arange(len(self)), is_time=False)
        (values,) = of_values.keys or [each_alone]
        design = of_values._replace(keys=(values._replace(codes=values.codes[value]), *crossed))
        return MeanUnits(self.runs, design, parts)

    def _add_empty_groups(self, groups: Cells) -> None:
        has_rows = groups.moments[0].rows > 0
        lengths = np.ones(len(groups), np.intp)
        lengths[has_rows] = self.runs.length
        source = np.full(lengths.sum(), -1)
        source[has_rows.repeat(lengths)] = self.in_order(np.arange(len(self)), 0)
        self.groups, self.runs, self._source = groups, Ranges.end_to_end(lengths), source


class CellScores:
    """One level's cells, a value of ``over`` each, with those of a group side by side.

    Scores are pairs × cells, and NaN where they do not count.
    """

    def __init__(self, plan: PredictionPlan, average: str | None, arrangement: Arrangement) -> None:
        self.plan, self.arrangement = plan, arrangement
        self._is_weighted = average == "weighted"
        shape = len(plan.columns), len(arrangement)
        self.scores = [np.empty(shape) for _ in plan.metrics]
        self.of_baseline = np.empty(shape) if plan.is_paired else np.empty(0)
        # Metrics × pairs × parts: where clusters cut across the cells, their influences on the
        # scores, or in a paired test on the differences from the baseline's.
        parts = arrangement.units.parts
        width = 0 if parts is None else parts.length.sum()
        self.within = np.empty((len(plan.metrics), len(plan.columns), width))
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

        if self.arrangement.units.parts is not None and (level := self.plan.ci):
            for within, metric in zip(self.within, self.plan.metrics, strict=True):
                influences = influences_within(metric, evidence, level)
                if self.plan.is_paired:
                    influences -= influences_within(metric, evidence.of_baseline(), level)
                within[pair] = self.arrangement.parts_in_order(influences, np.nan)

        runs = self.arrangement.runs
        counts = Moments(rows=self.arrangement.groups.moments[0].rows)
        counts.n = run_sums(in_order(cells.n, 0), runs)
        if cells.weight_squares is not None:
            counts.weight = run_sums_of_weights(in_order(cells.weight, 0), runs)
            counts.weight_squares = run_sums_of_weights(in_order(cells.weight_squares, 0), runs)
        self.counts[pair] = counts

        if self._is_weighted:
            weights, latest = widen(in_order(cells.weight, 0)), self._latest_weights
            if len(latest) != len(weights) or (latest != weights).any():  # most models share them
                self._latest_weights = weights
            self._weights[pair] = self._latest_weights

    def level(self) -> Level:
        """Give the groups of the result, with their counts alone."""
        counts = [self.counts[pair] for pair in range(len(self.plan.columns))]
        groups = replace(self.arrangement.groups, moments=counts)
        return Level(len(groups.keys), groups, [])

    def blocks_of_pairs(self) -> list[slice]:
        units = int(self.arrangement.units.ranges.length.sum())
        return blocks(len(self.plan.columns), BLOCK // max(units, 1) + 1)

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
        for competitors in self.plan.columns.competitors():
            undefined = np.zeros(scores.shape[1], bool)
            for pair in competitors:
                undefined |= np.isnan(scores[pair])
            if undefined.any():
                scores[np.ix_(np.array(competitors), np.flatnonzero(undefined))] = np.nan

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


def scored_cells(
    plan: PredictionPlan, average: str | None, batches: Iterable[Batch]
) -> tuple[Layout, list[CellScores]]:
    """Score each value of ``over`` at each level, for one batch of models after another."""
    by_level: list[CellScores] = []

    def add(batch: Batch) -> None:
        cells = batch.cells
        if plan.keys.dropna:
            cells = _dropping_unnamed(cells, len(plan.keys.over))
        for number, level in enumerate(levels(cells, plan, batch.reader)):
            if number == len(by_level):
                by_level.append(CellScores(plan, average, Arrangement(level, cells.keys[-1], plan)))
                if number == 0 and average is None and plan.columns.weights is not None:
                    _refuse_weights_that_cancel(level.groups.moments[0], by_level[0].arrangement)
            evidence = evidence_of(level, plan, batch.reader)
            for pair, of_pair in zip(batch.positions, evidence, strict=True):
                by_level[number].add(pair, of_pair)

    for batch in batches:
        add(batch)
        del batch  # before the next is summed
    layout = lay_out([scores.level() for scores in by_level], plan)
    layout.design = by_level[-1].arrangement.units.design
    return layout, by_level


def _dropping_unnamed(cells: Cells, over: int) -> Cells:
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
            se = error_of_mean(average, units, cells.within[position, pairs])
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
