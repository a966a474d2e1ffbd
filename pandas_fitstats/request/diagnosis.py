"""The arguments that only ``change`` and ``slices`` have, checked before any data is read."""

from collections.abc import Hashable
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.request.call import Request
from pandas_fitstats.request.checks import refuse_repeats, whole_number
from pandas_fitstats.request.metrics import check_comparable
from pandas_fitstats.request.values import holds_text
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.support.labels import is_label

MAX_BINS = 100
MAX_TOP = 1000
MAX_COMBINATIONS = 100_000  # of features, times the groups and predictions
MAX_VISITS = 20_000_000_000  # rows, times the combinations and predictions
MAX_SEGMENTS = 20_000_000  # in one group


class Periods(NamedTuple):
    """The two sets of rows that ``change`` compares."""

    on: Hashable
    before: object
    after: object
    adjust: str | None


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


def parse_periods(on: Hashable, before: object, after: object, adjust: str | None) -> Periods:
    if on is None or not is_label(on):
        raise TypeError(
            f"on must be the label of a column, not {type(on).__name__}. "
            "Add the values to the frame with assign, and pass the column's label."
        )
    return Periods(on, _side(before, "before"), _side(after, "after"), adjust)


def _side(wanted: Any, argument: str) -> object:
    if isinstance(wanted, slice) and wanted.step is not None:
        raise ValueError(f"{argument} is a slice with a step. List the values instead.")
    if not pd.api.types.is_list_like(wanted):
        return wanted
    items = list(wanted)
    if len(items) > 2 and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(
            f"{argument} must hold values of the column on, not a mask of the rows. "
            f"Add the mask as a column, and pass its label as on with {argument}=True."
        )
    return items


def check_change(request: Request) -> None:
    if request.reads("within"):
        raise ValueError("change has no 'r2_within'. Use metric='r2', whose groups are the same.")
    if request.ci is not None:
        check_comparable(request.metrics[0], "change with ci=")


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
        labels,
        min(whole_number("depth", depth, 1), len(labels)),
        _at_most("bins", whole_number("bins", bins, 2), MAX_BINS),
        _at_most("top", whole_number("top", top, 1), MAX_TOP),
    )
    search.check_size(1, 0)
    return search


def _at_most(argument: str, value: int, limit: int) -> int:
    if value > limit:
        raise ValueError(f"{argument} must be at most {limit:,}, not {value:,}.")
    return value


def check_slices(request: Request) -> None:
    metric = request.metrics[0]
    if metric.loss is None or not metric.better:
        names = [name for name, other in METRICS.items() if other.loss and other.better]
        raise ValueError(
            f"slices needs a mean of losses or its root, and metric={metric.name!r} is neither. "
            f"Choose from {', '.join(names)}, or make one such as pinball(0.9) or mean_loss(...)."
        )
