"""The tidy result: one row per group, pair of columns and metric."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from pandas_fitstats.request.call import Request
from pandas_fitstats.scoring.layout import Layout, lay_out
from pandas_fitstats.scoring.levels import levels
from pandas_fitstats.scoring.reading import FrameReader
from pandas_fitstats.scoring.result import result_frame, tiled
from pandas_fitstats.scoring.scores import score
from pandas_fitstats.scoring.tally import Level, Tally


def tidy(cells: Tally, request: Request, reader: FrameReader | None) -> pd.DataFrame:
    found = levels(cells, request, reader)
    return tidy_levels(found, lay_out(found, request), request)


def tidy_levels(found: list[Level], layout: Layout, request: Request) -> pd.DataFrame:
    groups, metrics = len(layout.moments[0]), len(request.metrics)
    repeats = len(request.pairs) * metrics
    columns: dict[Hashable, Any] = {}
    if layout.depth is not None:
        columns["level"] = layout.depth.repeat(repeats)
    for name, labels in zip(("actual", "predicted"), zip(*request.pairs, strict=True), strict=True):
        columns[name] = tiled(labels, metrics, groups)
    if request.comparison:
        columns["baseline"] = tiled([request.baseline], repeats, groups)
    columns["metric"] = tiled(request.metric_names, 1, groups * len(request.pairs))
    for name, grid in score(found, layout, request).items():
        columns[name] = grid.ravel()
    return result_frame(layout.key_columns(repeats), columns)
