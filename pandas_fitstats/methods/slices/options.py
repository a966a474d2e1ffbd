"""The arguments that only ``slices`` has, checked before any data is read."""

from collections.abc import Hashable
from math import comb
from typing import Any, NamedTuple

import pandas as pd

from pandas_fitstats.request.checks import refuse_repeats, whole_number
from pandas_fitstats.request.sources import holds_text
from pandas_fitstats.support.labels import is_label

MAX_BINS = 100
MAX_TOP = 1000
MAX_COMBINATIONS = 100_000  # of features, times the groups and predictions
MAX_VISITS = 20_000_000_000  # rows, times the combinations and predictions
MAX_SEGMENTS = 20_000_000  # in one group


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
