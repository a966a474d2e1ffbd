"""The plan of ``line``, whose result has one row per group and pair of columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.engine.sample import ColumnSet
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.regression.estimates import (
    Reasoned,
    Regression,
    first_reason_of,
    regression_of,
)
from pandas_fitstats.methods.variables import ROBUST_NEEDS_CLUSTER, needs_jackknife
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.cells import Level
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, FrameReader
from pandas_fitstats.pipeline.repeats import refuse_repeated_observations
from pandas_fitstats.pipeline.result import (
    Grids,
    build_result,
    by_pair,
    counts_of,
    lay_out,
    pair_labels,
)

_INTERCEPT, _SLOPE = range(2)
_PEARSON = METRICS["pearson"]

# In terms of the height at the mean of x, and of the rise over one standard deviation.
_RISE_AND_HEIGHTS = np.array([[0.0, 1], [1, 0], [1, 1]])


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

    def sum(self, reader: FrameReader) -> Iterable[Batch]:
        if self.robust and self.ci is not None:
            refuse_repeated_observations(reader)
        return super().sum(reader)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        ((cells, reader, _),) = batches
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


@quiet
def band(
    regression: Regression, units: Units | None, slope: np.ndarray, slope_se: np.ndarray
) -> Grids:
    """Give the point at which each line is known best, and the standard error there.

    At any x, the height's standard error is hypot(centre_se, (x − x_centre)·slope_se).
    """
    scaling, fit, _ = regression.fitted
    x_mean, y_mean = np.ldexp(scaling.centre, scaling.exponent)
    x_deviation = np.ldexp(1 / fit.whitening[0, 0], scaling.exponent[0])

    # In standard deviations of x: the point's distance from the mean, and centre_se / slope_se.
    shift, ratio = np.zeros(len(slope)), np.ones(len(slope))
    if units is not None:
        loadings = _RISE_AND_HEIGHTS[:, :, None].repeat(len(slope), axis=2)
        errors = regression.jackknife(units, loadings).error
        of_rise = errors[0]
        at_mean, extra = np.where(of_rise > 0, (errors[1:] / of_rise) ** 2, 0)
        shift = np.where(of_rise > 0, (at_mean + 1 - extra) / 2, 0)
        ratio = np.sqrt(np.maximum(at_mean - shift**2, 0))
    distance = np.nan_to_num(shift * x_deviation, posinf=0, neginf=0)
    return {
        "x_centre": x_mean + distance,
        "y_centre": y_mean + distance * slope,
        "centre_se": ratio * x_deviation * slope_se,
        "freedom": np.broadcast_to(regression.spread.freedom, (2, len(slope)))[1],
    }
