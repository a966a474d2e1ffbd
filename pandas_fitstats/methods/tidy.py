"""The tidy result: one row per group, pair of columns and metric. Or its wide form."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.methods.scores import Grids, score
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.reasons import DEFINED
from pandas_fitstats.tally.layout import Layout, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import result_frame, tiled
from pandas_fitstats.tally.tally import Tally


def tidy(cells: Tally, request: Request, reader: FrameReader | None) -> pd.DataFrame:
    found = levels(cells, request, reader)
    layout = lay_out(found, request)
    return arranged(score(found, layout, request), layout, request)


def arranged(grids: Grids, layout: Layout, request: Request) -> pd.DataFrame:
    """Put the keys and labels before the scores, with the metrics down or across."""
    groups, metrics = len(layout.moments[0]), 1 if request.wide else len(request.metrics)
    repeats = len(request.pairs) * metrics
    columns = layout.level_column(repeats) | pair_columns(request, metrics, groups)
    if request.comparison:
        columns["baseline"] = tiled([request.baseline], repeats, groups)
    if request.wide:
        grids = _across(grids, request.metric_names)
    else:
        columns["metric"] = tiled(request.metric_names, 1, groups * len(request.pairs))
    for name, grid in grids.items():
        columns[name] = grid.ravel()
    return result_frame(layout.key_columns(repeats), columns)


def pair_columns(request: Request, each: int, times: int) -> dict[Hashable, Any]:
    """Name the two columns of each pair, under the names of the method's arguments."""
    first, second = zip(*request.pairs, strict=True)
    return {
        request.sources.actual.argument: tiled(first, each, times),
        request.sources.predicted.argument: tiled(second, each, times),
    }


def _across(grids: Grids, metrics: list[str]) -> Grids:
    """Give each metric its own columns, and keep one of each reason and count."""
    columns = {
        metric + suffix: grids[name][..., position]
        for position, metric in enumerate(metrics)
        for name, suffix in _SUFFIXES.items()
        if name in grids
    }
    return columns | {name: one(grids[name]) for name, one in _SHARED.items() if name in grids}


def _first_reason(reasons: np.ndarray) -> np.ndarray:
    first = (reasons != DEFINED).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(reasons, first, axis=-1)


_SUFFIXES = {"value": "", "ci_low": "_low", "ci_high": "_high"}
_SHARED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "reason": _first_reason,
    "ci_reason": _first_reason,
    "n_groups": lambda counts: counts.min(axis=-1),
    "n_undefined": lambda counts: counts.max(axis=-1),
    **dict.fromkeys(["n", "n_dropped", "weight_sum", "n_eff"], lambda counts: counts[..., 0]),
}

SCORES = Plan(tidy)
