"""The options of the search, and the slices that it finds in one group and prediction."""

import heapq
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import islice
from math import comb
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import holds_text
from pandas_fitstats.methods.slicing.features import Feature, as_feature
from pandas_fitstats.methods.slicing.queries import Operand
from pandas_fitstats.methods.slicing.row_losses import (
    MOST_PER_PASS,
    Criterion,
    GroupRows,
    Rows,
    SliceValues,
    losses_of,
)
from pandas_fitstats.methods.slicing.search import Finding, Searcher, count_segments, crosstabs_of
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.support.checks import is_label, refuse_repeats, whole_number
from pandas_fitstats.support.threads import in_threads

MAX_BINS = 100
MAX_TOP = 1000
MAX_COMBINATIONS = 100_000  # of features, times the groups and predictions
MAX_VISITS = 20_000_000_000  # rows, times the combinations and predictions
MAX_SEGMENTS = 20_000_000  # in one group

_THREADS_FROM = 50_000
_GLANCE_FROM, _GLANCED_ROWS = 500_000, 5000


class Search(NamedTuple):
    features: list[Hashable]
    depth: int
    bins: int
    top: int

    def check_size(self, searches: int, rows: int) -> None:
        """Refuse too many searches, one per group and prediction, or too many rows in them."""
        count = len(self.features)
        combinations = sum(comb(count, size) for size in range(1, self.depth + 1))
        check_search("combinations of features", combinations * searches, MAX_COMBINATIONS)
        check_search("rows × combinations of features", combinations * rows, MAX_VISITS)


def check_search(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(
            f"The search would cover {min(size, 10**30):,} {what}, and the limit is {limit:,}. "
            "Use a lower depth, or fewer features, bins, groups or predictions."
        )


def parse_search(features: Any, depth: int, bins: int, top: int) -> Search:
    if holds_text(features):
        features = [str(label) for label in features]
    labels = list(features) if isinstance(features, list | pd.Index) else [features]
    if not labels:
        raise ValueError("features is an empty list. Name at least one column.")
    for label in labels:
        if not is_label(label):
            raise TypeError(
                f"features must be column labels, not {type(label).__name__}, since the slices "
                "name them. Add the values to the frame with assign, and pass their labels."
            )
    refuse_repeats("features: the label", labels)
    search = Search(
        features=labels,
        depth=min(whole_number("depth", depth, 1), len(labels)),
        bins=_at_most("bins", whole_number("bins", bins, 2), MAX_BINS),
        top=_at_most("top", whole_number("top", top, 1), MAX_TOP),
    )
    search.check_size(searches=1, rows=0)
    return search


def _at_most(argument: str, value: int, limit: int) -> int:
    if value > limit:
        raise ValueError(f"{argument} must be at most {limit:,}, not {value:,}.")
    return value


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
