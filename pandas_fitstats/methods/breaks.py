"""``change`` without ``before`` and ``after``: the search for the time at which a score broke.

The split is the least-squares change point of the scores of single times, in the group or total
where it fits best. A verdict needs both the likelihood ratio of that fit and the test of
``change``, with Bonferroni's correction for all the splits.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import SideKey
from pandas_fitstats.arguments.metrics import MetricLike
from pandas_fitstats.inputs.times import read_times
from pandas_fitstats.methods.change import Change, Periods, plan_change
from pandas_fitstats.metrics.metric import ACCURACY, Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.cells import Cells, Key
from pandas_fitstats.pipeline.evidence import FIRST, NEITHER, SECOND, evidence_of
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch

SHORTEST_SIDE = 5  # in times


class TooFewTimesError(ValueError):
    """No split leaves enough times on both sides."""


class _Split(NamedTuple):
    likelihood_ratio: float  # twice its logarithm, against no break
    since: int  # the rank of the later side's first time


@dataclass(eq=False, repr=False, kw_only=True)
class BreakSearch(PredictionPlan):
    """Sums each group's rows at each time. The time is the first key, where a side will be."""

    takes_batches = True

    change: Change
    times_are_units: bool  # of the test, if there is one

    def labels(self) -> dict[Hashable, str]:
        return self.change.labels()

    def check_cells(self, cells: float) -> None:
        """The times make no rows of the result, whose size ``change`` checks."""

    def needs_rows(self) -> str | None:
        if self.times_are_units:
            return self.change.needs_rows()
        return (
            "A search for a break takes the times as its units here, since the rows are read "
            "only once. Leave cluster and serial out, or pass before and after."
        )

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        splits = []
        for batch in batches:  # all have the same times
            time = batch.cells.keys[0]
            ranks = _ranks(time)
            splits += self._splits(batch, ranks)
        if not splits:
            raise TooFewTimesError(
                f"A search for a break needs {2 * SHORTEST_SIDE} times with a score, so that each "
                f"side has {SHORTEST_SIDE}. Pass before= and after= to compare fewer."
            )
        likelihood_ratio, since = max(splits)
        sides = np.select([ranks < 0, ranks < since], [NEITHER, FIRST], SECOND).astype(np.int8)
        result = self._change_between(sides, batch)

        del result.attrs["note"]  # on before and after
        if self.change.ci is not None:
            tried = ranks.max() + 2 - 2 * SHORTEST_SIDE
            # Far in its tail, the test of change is too eager where one side has no rare error.
            of_any_break = math.erfc(math.sqrt(max(likelihood_ratio, 0) / 2)) * len(result)
            result["p_adjusted"] = (result["p_adjusted"].clip(of_any_break) * tried).clip(upper=1)
            result.loc[result["p_adjusted"] >= 1 - self.change.ci, "verdict"] = "inconclusive"
            result.attrs["method"] = (
                f"{result.attrs['method'].removesuffix('.')}, with Bonferroni's correction for "
                f"the {tried:,} splits that were searched."
            )
        return _with_since(result, time.labels(np.flatnonzero(ranks == since).repeat(len(result))))

    def empty_report(self, cells: Cells) -> pd.DataFrame:
        time = cells.keys[0]
        result = self.change.empty_report(self._by_side(cells, np.zeros(0, np.int8)))
        return _with_since(result[:0], time.labels(time.codes))

    def _splits(self, batch: Batch, ranks: np.ndarray) -> list[_Split]:
        """Give each prediction's best split among its groups, and that of its total."""
        by_depth = {level.depth: level for level in levels(batch.cells, self, batch.reader)}
        splits: list[_Split] = []
        # Where one time has too few rows for a metric such as R², the RMSE places the split.
        for metric in (self.metrics[0], METRICS["rmse"]):
            for depth in sorted({1, self.keys.depth}):
                time, *by = (key.codes for key in by_depth[depth].groups.keys)
                order = np.lexsort([ranks[time], *by])
                order = order[ranks[time[order]] >= 0]
                _, groups = Ranges.of_runs([codes[order] for codes in by], len(order)).positions()
                for evidence in evidence_of(by_depth[depth], self, batch.reader):
                    scores, _ = evidence.evaluate(metric)
                    splits += _best_split(scores[order], groups, ranks[time[order]], metric)
            if splits:
                break
        return splits

    def _change_between(self, side_of_code: np.ndarray, batch: Batch) -> pd.DataFrame:
        """Read the rows again only if the cells do not hold all that ``change`` needs."""
        cells, reader, positions = batch
        if reader is None or (len(positions) == len(self.columns) and not self.needs_rows()):
            return self.change.report([Batch.of_all(self._by_side(cells, side_of_code))])
        keys = replace(self.change.keys, side=side_of_code[reader.encodings[0].codes.array()])
        return replace(self.change, keys=keys).answer(reader.frame)

    def _by_side(self, cells: Cells, side_of_code: np.ndarray) -> Cells:
        """Give the cells that ``change`` would have summed."""
        time, *by = cells.keys
        side = Key(None, side_of_code[time.codes], np.asarray, missing=-1, periodic=False)
        return cells.pooled([side, *by, time] if self.change.keys.cluster else [side, *by])


def plan_break_search(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    on: Any,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> BreakSearch:
    if on is not None:
        on = _one_key(front, on)
    is_tested = given.get("ci") is not None
    takes_times = given.get("cluster") is None and given.get("serial") is not False
    if is_tested and takes_times:
        given = {**given, "serial": True}  # numbers are in the order of time too
    periods = Periods(on, before=slice(None), after=slice(None))
    change = plan_change(front, actual, predicted, periods, metric, given)
    assert isinstance(change.keys.side, SideKey), "It has found the times, if on is left out."
    return BreakSearch(
        columns=change.columns,
        keys=replace(change.keys, side=change.keys.side.on, cluster=[]),
        counting=change.counting._replace(min_n=1),
        ci=None,
        metrics=change.metrics,
        change=change,
        times_are_units=takes_times or not is_tested,
    )


def _one_key(front: Front[Any], on: Any) -> Any:
    if isinstance(on, list):
        raise TypeError("on must be one column of times, not a list.")
    if isinstance(on, pd.Grouper) and getattr(on, "label", None) == "right":
        raise ValueError(
            "on: since is the start of a period, but this Grouper labels periods by their end. "
            "Pass it label='left' and closed='left'."
        )
    return front.key_list(on, "on")[0]


def _ranks(time: Key) -> np.ndarray:
    """Give each code's place in the order of time, or −1 if it is missing or has no rows."""
    codes = np.flatnonzero(np.bincount(time.codes[~time.is_missing()]))
    values = time.labels(codes)
    is_ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered
    if (times := read_times(values, "on")) is not None:
        codes = codes[times.argsort()]
    elif len(codes) and not (is_ordered or np.asarray(values).dtype.kind in "iuf"):
        raise TypeError(
            "on: a search for a break needs times, numbers or ordered categories, not values like "
            f"{values[0]!r:.80}. Convert them, or pass before= and after=."
        )
    ranks = np.full(time.codes.max(initial=0) + 1, -1)
    ranks[codes] = np.arange(len(codes))
    return ranks


@quiet
def _best_split(
    scores: np.ndarray, groups: np.ndarray, times: np.ndarray, metric: Metric
) -> list[_Split]:
    """Fit one step to each group's series, and give the likeliest, if any series is long enough.

    The series lie end to end, each in the order of time.
    """
    is_defined = ~np.isnan(scores)
    scores, times = scores[is_defined], times[is_defined]
    series = Ranges.of_runs([groups[is_defined]], len(scores))
    if series.length.max(initial=0) < 2 * SHORTEST_SIDE:
        return []

    def of_series(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.repeat(combine.reduceat(values, series.first), series.length)

    length = series.length.repeat(series.length)
    before = np.arange(len(scores)) - series.first.repeat(series.length)

    def likelihood_ratios(values: np.ndarray) -> np.ndarray:
        """Give that of a step before each value, in normal noise."""
        values = np.nan_to_num(values / of_series(np.maximum, abs(values)))
        centred = values - of_series(np.add, values) / length
        squares = of_series(np.add, centred**2)
        standardised = np.where(squares > length * ACCURACY**2, centred / np.sqrt(squares), 0)
        sum_before = np.cumsum(standardised) - standardised
        explained = sum_before**2 * length / (before * (length - before))
        # Scores that tie, as on days with no sales, make a clean step whenever the others all fall
        # on one short side. The chance of that bounds the ratio, through a least residual.
        ends = of_series(np.minimum, values), of_series(np.maximum, values)
        untied = np.minimum(*(of_series(np.add, abs(values - end) > ACCURACY) for end in ends))
        return -length * np.log(1 - explained + (SHORTEST_SIDE / length) ** (2 * untied / length))

    # On the metric's scale one bad day weighs little, so that scale places the split. It also
    # makes too much of a calm spell, so the evidence is no more than the plain scores give.
    on_scale = metric.scale.forward(scores)
    has_scale = of_series(np.logical_and, np.isfinite(on_scale))  # a perfect day has no logarithm
    ratios = likelihood_ratios(np.where(has_scale, on_scale, scores))
    ratios[np.minimum(before, length - before) < SHORTEST_SIDE] = -np.inf
    is_best_of_series = ratios == of_series(np.maximum, ratios)
    ratios = np.where(is_best_of_series, np.fmin(ratios, likelihood_ratios(scores)), -np.inf)
    return [_Split(ratios.max(), times[ratios.argmax()])]


def _with_since(result: pd.DataFrame, since: Any) -> pd.DataFrame:
    result = result.rename(columns={"since": "since_key"})
    result.insert(list(result.columns).index("metric") + 1, "since", since)
    return result
