"""``over``: each series, fold or date is scored apart, and the scores are averaged."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inference import inference
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.methods.tidy import arranged
from pandas_fitstats.stats.averaging import (
    Average,
    badness,
    is_ranked,
    run_sums,
    run_sums_of_weights,
    standings,
)
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.wide import Real, Wide, quiet, widen
from pandas_fitstats.tally.evaluation import Grids, counts_of
from pandas_fitstats.tally.layout import lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level, Tally
from pandas_fitstats.tally.windows import with_empty_periods

_BESIDE = ("median", "sd", "mean_rank", "win_rate", "n_groups", "n_undefined")


class _Cells(NamedTuple):
    """One level's cells, a value of ``over`` each, with those of a group side by side."""

    moments: list[Moments]  # per pair of columns
    runs: Ranges
    weights: Wide | None  # pairs × cells


def averaged(plan: Scores, tally: Tally, reader: FrameReader | None) -> pd.DataFrame:
    if plan.keys.dropna:
        tally = _dropping_unnamed(tally, len(plan.keys.over))
    found, parts = [], []
    for level in levels(tally, plan, reader):
        groups, cells = _gathered(level.groups, plan)
        found.append(Level(len(groups.keys), groups, []))
        parts.append(_averages(cells, plan))
    layout = lay_out(found, plan)
    grids = layout.in_order(parts)
    beside = {name: grids.pop(name) for name in _BESIDE if name in grids}
    return arranged(plan.judged(grids) | beside | _counts(layout.moments, plan), layout, plan)


def _dropping_unnamed(cells: Tally, over: int) -> Tally:
    """Count the rows with a missing key of ``over`` as dropped, where they would vanish."""
    if (named := cells.complete(over)).all():
        return cells
    keys = [key._replace(missing=-1) for key in cells.keys[:over]] + cells.keys[over:]
    return replace(cells, keys=keys, moments=[m.without_rows_of(~named) for m in cells.moments])


def _gathered(cells: Tally, plan: Scores) -> tuple[Tally, _Cells]:
    """Sort the cells by the keys of ``by``, and give those groups with their counts alone."""
    cells = replace(cells, keys=cells.keys[len(plan.keys.over) :])
    if cells.keys:
        cells = cells.take(np.lexsort([key.codes for key in reversed(cells.keys)]))
    elif not (len(cells) or plan.keys.by):
        cells = cells.as_one_empty_group()
    moments, runs = cells.moments, cells.runs(len(cells.keys))
    groups = Tally(
        [key.take(runs.first) for key in cells.keys],
        [_counted(m, runs) for m in moments],
        None if cells.first is None else np.minimum.reduceat(cells.first, runs.first),
    )
    if len(plan.keys.by) == len(groups.keys) == 1 and groups.keys[0].periodic:
        groups = with_empty_periods(Level(1, groups, []), plan.keys.by[0], plan).groups
        moments, runs = _with_empty_cells(moments, runs, groups.moments[0].rows > 0)
    weights = _stacked([m.weight for m in moments]) if plan.average == "weighted" else None
    return groups, _Cells(moments, runs, weights)


def _counted(m: Moments, runs: Ranges) -> Moments:
    counts = Moments(rows=run_sums(m.rows, runs), n=run_sums(m.n, runs))
    if m.weight_squares is not None:
        counts.weight = run_sums_of_weights(m.weight, runs)
        counts.weight_squares = run_sums_of_weights(m.weight_squares, runs)
    return counts


def _with_empty_cells(
    moments: list[Moments], runs: Ranges, has_rows: np.ndarray
) -> tuple[list[Moments], Ranges]:
    """Give each group that has no rows one empty cell."""
    lengths = np.ones(len(has_rows), np.intp)
    lengths[has_rows] = runs.length
    present = has_rows.repeat(lengths)
    source = np.where(present, np.cumsum(present) - 1, -1)
    return [m.take(source) for m in moments], Ranges.end_to_end(lengths)


def _stacked(weights: list[Real]) -> Wide:
    wide = [widen(own) for own in weights]
    return Wide([own.mantissa for own in wide], np.array([own.exponent for own in wide]))


def _averages(cells: _Cells, plan: Scores) -> Grids:
    def of_metric(metric: Metric) -> inference.Columns:
        scores = _scores(metric, cells.moments, plan)
        return (_compared if plan.is_paired else _described)(scores, metric, cells, plan)

    columns = [of_metric(metric) for metric in plan.metrics]
    return {name: np.array([own[name] for own in columns]).T for name in columns[0]}


def _scores(metric: Metric, pairs: Iterable[Moments], plan: Scores) -> np.ndarray:
    return np.array([metric.evaluate(m, plan.counting)[0] for m in pairs])


def _in_common(scores: np.ndarray, plan: Scores) -> np.ndarray:
    """Leave a cell out for all predictions of an actual if it is undefined for one."""
    if plan.columns.missing != "pairwise" and (undefined := np.isnan(scores)).any():
        for rivals in plan.columns.rivals():
            undefined[rivals] = undefined[rivals].any(axis=0)
        return np.where(undefined, np.nan, scores)
    return scores


def _accuracy(scores: np.ndarray, metric: Metric) -> np.ndarray:
    size = abs(scores)
    return inference.ACCURACY * (np.maximum(size, 1) if metric.scale.high == 1 else size)


def _standings(scores: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    return standings(badness(scores, metric), _accuracy(scores, metric))


def _among_rivals(
    scores: np.ndarray, metric: Metric, plan: Scores
) -> tuple[np.ndarray, np.ndarray]:
    if not is_ranked(metric):
        return (np.full(scores.shape, np.nan),) * 2
    if len(contests := plan.columns.rivals()) == 1:
        return _standings(scores, metric)
    ranks, wins = np.empty((2, *scores.shape))
    for rivals in contests:
        ranks[rivals], wins[rivals] = _standings(scores[rivals], metric)
    return ranks, wins


@quiet
def _described(
    scores: np.ndarray, metric: Metric, cells: _Cells, plan: Scores
) -> inference.Columns:
    scores = _in_common(scores, plan)
    average = Average(scores, cells.weights, cells.runs)
    value, reason = average.mean(), _reason(average)
    columns = {"value": value, "reason": reason}
    if plan.ci is not None:
        error, limits = average.standard_error(), (metric.scale.low, metric.scale.high)
        columns |= _interval(average, error, limits, plan.ci)
    ranks, wins = _among_rivals(scores, metric, plan)
    columns |= {"median": average.median(), "sd": average.sd()}
    columns |= {"mean_rank": average.of(ranks), "win_rate": average.of(wins)}
    return columns | _group_counts(average, cells)


@quiet
def _compared(scores: np.ndarray, metric: Metric, cells: _Cells, plan: Scores) -> inference.Columns:
    """Make the paired t test against the baseline, which is each prediction's only rival."""
    baselines = _scores(metric, map(inference.of_baseline, cells.moments), plan)
    differences = _in_common(scores - baselines, plan)
    both = np.where(np.isnan(differences), np.nan, [scores, baselines])
    value, baseline = (Average(side, cells.weights, cells.runs).mean() for side in both)
    average = Average(differences, cells.weights, cells.runs)
    diff, widest = average.mean(), metric.scale.high - metric.scale.low
    # A difference within the metrics' own accuracy is no evidence.
    accuracy = np.maximum(_accuracy(value, metric), _accuracy(baseline, metric))
    error = np.maximum(average.standard_error(), accuracy * (diff != 0))
    interval = _interval(average, error, (-widest, widest), plan.ci or 0)
    p_value = inference.t_test(diff, error, _freedom(average))
    p_value[interval["ci_reason"] != DEFINED] = np.nan
    _, (wins, _) = _standings(both, metric)
    columns = {"value": value, "baseline_value": baseline, "diff": diff, "reason": _reason(average)}
    columns |= interval | {"p_value": p_value, "win_rate": average.of(wins)}
    return columns | _group_counts(average, cells)


def _reason(average: Average) -> np.ndarray:
    return np.where(average.count > 0, DEFINED, CODE["no_groups"]).astype(np.int8)


def _freedom(average: Average) -> np.ndarray:
    return np.fmax(average.effective_count() - 1, 1)


def _interval(
    average: Average, error: np.ndarray, limits: tuple[float, float], level: float
) -> inference.Columns:
    mean, margin = average.mean(), error * inference.t_quantile(_freedom(average), level)
    bounds = np.clip([mean - margin, mean + margin], *limits)
    few = average.effective_count() < inference.MIN_EFFECTIVE_UNITS
    return inference.interval_columns(bounds, few, _reason(average))


def _group_counts(average: Average, cells: _Cells) -> inference.Columns:
    # A time Grouper has cells for its empty bins too.
    present = run_sums(np.minimum(cells.moments[0].rows, 1), cells.runs)
    return {"n_groups": average.count, "n_undefined": present - average.count}


def _counts(pairs: list[Moments], plan: Scores) -> Grids:
    found = [counts_of(m, plan) for m in pairs]
    return {
        name: np.array([own[name] for own in found]).T[..., None].repeat(len(plan.metrics), -1)
        for name in found[0]
    }
