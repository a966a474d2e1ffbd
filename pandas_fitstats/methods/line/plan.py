"""The plan of ``line``, whose result has one row per group and pair of columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pandas_fitstats.loops.column_set import ColumnSet
from pandas_fitstats.methods.line.band import band
from pandas_fitstats.methods.ols.levels import regression_of
from pandas_fitstats.methods.ols.regression import Reasoned, first_reason_of
from pandas_fitstats.methods.relating import ROBUST_NEEDS_CLUSTER, needs_jackknife
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.tally.evaluation import Grids, counts_of
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.repeats import refuse_repeated_observations
from pandas_fitstats.tally.result import build_result, pair_labels
from pandas_fitstats.tally.tally import Level, Tally

_INTERCEPT, _SLOPE = range(2)
_PEARSON = METRICS["pearson"]


@dataclass(eq=False, repr=False, kw_only=True)
class LinePlan(PredictionPlan):
    """The loops read y as an actual and x as its prediction."""

    robust: bool  # its errors are the jackknife's, and not the textbook's
    band: bool = False  # the result also has the columns of ``band``, for a plot

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    def needs_rows(self) -> str | None:
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        if self.robust and self.ci is not None:
            refuse_repeated_observations(reader)
        return super().answer(reader)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        all_levels, pairs = levels(cells, self, reader), range(len(self.columns))
        layout = lay_out(all_levels, self)
        rows = [None] * len(pairs) if reader is None else _variables(reader)
        by_level = [
            by_pair([self._of_pair(level, pair, reader, rows[pair]) for pair in pairs])
            for level in all_levels
        ]
        columns = {**pair_labels(self.columns), **layout.in_order(by_level)}
        return build_result(layout, columns, len(pairs))

    def _of_pair(
        self, level: Level, pair: int, reader: FrameReader | None, variables: ColumnSet | None
    ) -> Grids:
        moments = level.groups.moments[pair]
        regression = regression_of(level, pair, self, reader, variables)
        coefficients, errors = regression.coefficients(), regression.errors()
        goodness = regression.goodness()
        pearson, _ = _PEARSON.evaluate(moments, self.counting)
        leading = {
            "slope": coefficients.term(_SLOPE),
            "intercept": coefficients.term(_INTERCEPT),
            "r2": goodness["r2"],
            "r2_adjusted": goodness["r2_adjusted"],
            "pearson": Reasoned(pearson, goodness["r2"].reason),
            "residual_se": goodness["residual_se"],
            "slope_se": errors.term(_SLOPE),
            "intercept_se": errors.term(_INTERCEPT),
        }
        inferred = {}
        if self.ci is not None:
            low, high, p_value = regression.tested(self.ci)
            for name, term in (("slope", _SLOPE), ("intercept", _INTERCEPT)):
                inferred[f"{name}_low"], inferred[f"{name}_high"] = low.term(term), high.term(term)
            inferred["p_value"] = p_value.term(_SLOPE)

        columns = {name: column.value for name, column in leading.items()}
        columns["reason"] = first_reason_of([*leading.values(), *inferred.values()])
        columns |= {name: column.value for name, column in inferred.items()}
        if self.band:
            units = level.units[pair] if self.robust else None
            columns |= band(regression, units, columns["slope"], columns["slope_se"])
        return columns | counts_of(moments, self)


def _variables(reader: FrameReader) -> list[Any]:
    """Give x and y of each pair. Where several pairs share their rows, y has the gaps of all."""
    pairs = {}
    for sample, positions in reader.samples:
        for position, one in zip(positions, sample.split(len(reader.frame)), strict=True):
            pairs[position] = ColumnSet([one.predictions[0], one.actual], one.weights)
    return [pairs[position] for position in sorted(pairs)]


def plan_lines(
    front: Front[Any], y: ColumnsLike, x: ColumnsLike, given: Mapping[str, Any]
) -> LinePlan:
    options = front.options(given, option_sets.LINE)
    return LinePlan(
        columns=front.predictions(y, x, options, [_PEARSON], arguments=("y", "x")),
        keys=front.keys(options),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[_PEARSON],
        robust=needs_jackknife(options),
    )
