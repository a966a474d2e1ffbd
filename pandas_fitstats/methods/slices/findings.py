"""The slices of one group and prediction, and their exact moments."""

import heapq
from collections.abc import Iterator
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pandas_fitstats.methods.slices.criteria import Criterion, SliceValues
from pandas_fitstats.methods.slices.features import Feature, as_feature
from pandas_fitstats.methods.slices.group_rows import MOST_PER_PASS, GroupRows, Rows
from pandas_fitstats.methods.slices.losses import losses_of
from pandas_fitstats.methods.slices.options import MAX_SEGMENTS, Search, check_search
from pandas_fitstats.methods.slices.queries import Operand
from pandas_fitstats.methods.slices.search import Finding, Searcher
from pandas_fitstats.methods.slices.segments import count_segments, crosstabs_of
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.support.threads import in_threads
from pandas_fitstats.tally.plan import Plan

_THREADS_FROM = 50_000
_GLANCE_FROM, _GLANCED_ROWS = 500_000, 5000


class Slice(NamedTuple):
    group: int
    pair: int
    place: int  # among the slices of its group and pair
    finding: Finding
    moments: Moments
    rest: Moments  # of the group's other rows
    group_rows: Rows  # in the frame; the finding's marks run over these
    usable: np.ndarray  # marks those too, as packed bits


class Outcome(NamedTuple):
    slices: list[Slice]
    combinations: int  # of features, that had any segment of enough rows


def search_group(
    rows: GroupRows, operands: list[Operand], search: Search, criterion: Criterion, plan: Plan
) -> Outcome:
    min_n = max(plan.counting.min_n, 1)
    columns = [operand.take(rows.in_frame) for operand in operands]
    if len(rows.usable) > _GLANCE_FROM:
        _refuse_at_a_glance(columns, rows.copies, search, min_n)
    features = _features(columns, rows.copies, search.bins, min_n)
    crosstabs = crosstabs_of(features, search.depth, len(rows.usable))
    check_search("segments", count_segments(crosstabs), MAX_SEGMENTS)
    losses = losses_of(rows, criterion)
    direction = criterion.directions[0]
    searchers = [Searcher(features, crosstabs, losses, direction, min_n)]
    if criterion.is_two_sided:
        searchers.append(Searcher(features, crosstabs, losses.mirrored(), -direction, min_n))

    best_first = heapq.merge(*searchers, key=attrgetter("merit"), reverse=True)
    confirmed = _confirmed(islice(best_first, search.top), rows, criterion, plan)
    usable = np.packbits(rows.usable)
    slices = [
        Slice(rows.group, rows.pair, place, finding, moments, rest, rows.in_frame, usable)
        for place, (finding, moments, rest) in enumerate(confirmed)
    ]
    # Every test is two-sided, so the second direction adds none.
    return Outcome(slices, searchers[0].combinations)


def _refuse_at_a_glance(
    columns: list[Operand], copies: np.ndarray, search: Search, min_n: int
) -> None:
    """Refuse a search that even a few rows show to be far too large, before all rows are cut."""
    some_rows = slice(None, None, len(copies) // _GLANCED_ROWS)
    some_columns = [column.take(some_rows) for column in columns]
    features = _features(some_columns, copies[some_rows], search.bins, min_n)
    segments = count_segments(crosstabs_of(features, search.depth, _GLANCED_ROWS))
    if segments > 2 * MAX_SEGMENTS:  # all rows may give somewhat fewer
        check_search("segments", segments, MAX_SEGMENTS)


def _features(columns: list[Operand], copies: np.ndarray, bins: int, min_n: int) -> list[Feature]:
    feature_of = partial(as_feature, copies=copies, bins=bins, min_n=min_n)
    if len(copies) > _THREADS_FROM:
        return in_threads(feature_of, columns)
    return [feature_of(column) for column in columns]


def _confirmed(
    findings: Iterator[Finding], rows: GroupRows, criterion: Criterion, plan: Plan
) -> Iterator[tuple[Finding, Moments, Moments]]:
    """Keep those that the exact moments show to be worse. On extreme ranges the search may err."""
    score = partial(criterion.values, counting=plan.counting)
    while batch := list(islice(findings, MOST_PER_PASS)):
        inside, rest = rows.split_moments([finding.inside for finding in batch], plan.needs)
        reference = inside.baseline if rows.has_baseline else rest
        scores = SliceValues(score(inside), score(reference), score(rows.moments))
        directions = np.array([finding.direction for finding in batch])
        for at in np.flatnonzero(criterion.is_worse(scores, directions)).tolist():
            yield batch[at], inside[at : at + 1], rest[at : at + 1]
