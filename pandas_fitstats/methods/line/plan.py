"""The plan of ``line``, whose result has one row per group and pair of columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pandas_fitstats.methods.line.refinement import fit_lines
from pandas_fitstats.methods.line.statistics import SLOPE, Lines
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.tally.evaluation import Grids, evaluate
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import build_result, pair_labels
from pandas_fitstats.tally.tally import Level, Tally

ROBUST_NEEDS_CLUSTER = (
    "Errors under sampling weights or robust=True need cluster= here, since the rows are "
    "read only once. Name a column that puts the rows in blocks, such as a day, or set "
    "weight_kind if these are not sampling weights."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinePlan(PredictionPlan):
    robust: bool  # its errors are the jackknife's, and not the textbook's
    band: bool = False  # the result also has the columns of Lines.band, for a plot

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    def needs_rows(self) -> str | None:
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        all_levels, pairs = levels(cells, self, reader), len(self.columns)
        layout = lay_out(all_levels, self)
        by_level = [
            by_pair([self._of_pair(level, pair, reader) for pair in range(pairs)])
            for level in all_levels
        ]
        _, counts = evaluate(layout.moments, self)
        columns = {**pair_labels(self.columns), **layout.in_order(by_level), **counts}
        return build_result(layout, columns, pairs)

    def _of_pair(self, level: Level, pair: int, reader: FrameReader | None) -> Grids:
        precision = self.columns.weight_kind == "precision"
        fit = fit_lines(level.groups, pair, self.counting, reader)
        lines = Lines(level.groups.moments[pair], fit, self.counting, precision)
        units = level.units[pair]._replace(by_weight=not precision) if self.robust else None
        if units:
            lines.use_jackknife(units)
        leading = dict(lines.values)
        if self.ci is not None:
            lines.add_intervals(self.ci)
        drawing = lines.band(units) if self.band else {}
        return leading | {"reason": lines.reason} | lines.values | drawing


def plan_lines(
    front: Front[Any], y: ColumnsLike, x: ColumnsLike, given: Mapping[str, Any]
) -> LinePlan:
    options = front.options(given, option_sets.LINE)
    return LinePlan(
        columns=front.predictions(y, x, options, [SLOPE], arguments=("y", "x")),
        keys=front.keys(options),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[SLOPE],
        robust=needs_jackknife(options),
    )


def needs_jackknife(options: Options) -> bool:
    """Say if the call's options rule the textbook's errors out."""
    sampling_weights = options["weights"] is not None and options["weight_kind"] == "sampling"
    return options["robust"] or sampling_weights or options["cluster"] is not None
