"""The plan of ``line``, whose result has one row per group and pair of columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Prediction
from pandas_fitstats.arguments.options import needs_jackknife
from pandas_fitstats.engine.sample import ColumnSet
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.samples import samples
from pandas_fitstats.methods.regression.design import (
    Regressor,
    Terms,
    regressor_of,
    time_as_number,
    values_of_x,
)
from pandas_fitstats.methods.regression.estimates import Reasoned, Regression, first_reason_of
from pandas_fitstats.methods.regression.plan import RegressionPlan, RegressionReader, shared_fields
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, Encode, FrameReader
from pandas_fitstats.pipeline.result import Grids, build_result, pair_labels

_INTERCEPT, _SLOPE = range(2)
_TERMS = Terms([Regressor("slope", [])], intercept=True, within=False)
_PEARSON = METRICS["pearson"]

# In terms of the height at the mean of x, and of the rise over one standard deviation.
_RISE_AND_HEIGHTS = np.array([[0.0, 1], [1, 0], [1, 1]])


@dataclass(eq=False, repr=False, kw_only=True)
class LinePlan(RegressionPlan, PredictionPlan):
    """Its columns pair up as actuals and predictions do, with y as the actual."""

    band: bool = False  # the result also has the columns of ``_band``, for a plot

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> LineReader:  # type: ignore[override]
        return LineReader(frame, self, encode)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        (batch,) = batches
        layout, columns = self.tabulate(batch, _TERMS, self._columns_of, rows=1)
        result = build_result(layout, pair_labels(self.columns) | columns, len(self.columns))
        times = batch.reader.time_dtypes if isinstance(batch.reader, LineReader) else {}
        x = [Regressor(name, [], time_dtype=dtype) for name, dtype in times.items()]
        result.attrs = self.attrs(layout, Terms(x, intercept=True, within=False).notes)
        return result

    def _columns_of(self, regression: Regression) -> Grids:
        coefficients, errors = regression.coefficients(), regression.errors()
        goodness = regression.goodness()
        pearson, _ = _PEARSON.evaluate(regression.moments, self.counting)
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
        columns["reason"] = first_reason_of([one.reason for one in (leading | inferred).values()])
        columns |= {name: column.value for name, column in inferred.items()}
        if self.band:
            columns |= _band(regression, columns["slope"], columns["slope_se"])
        return columns


class LineReader(RegressionReader):
    def __init__(self, frame: pd.DataFrame, plan: LinePlan, encode: Encode) -> None:
        self.plan, self.terms = plan, _TERMS
        self.time_dtypes: dict[Hashable, Any] = {}  # of each x that holds times
        x = [self._as_numbers(frame, one) for one in plan.columns.predictions]
        self.samples = samples(frame, replace(plan.columns, predictions=x))
        super().__init__(frame, plan, encode)

        # Where several lines share their rows, y has the gaps of all.
        by_position = {}
        for sample, positions in self.samples:
            for position, one in zip(positions, sample.split(len(frame)), strict=True):
                by_position[position] = ColumnSet([one.predictions[0], one.actual], one.weights)
        self.variables = [by_position[position] for position in sorted(by_position)]

    _sum = FrameReader._sum  # in which lines that share their rows share a pass

    def _as_numbers(self, frame: pd.DataFrame, x: Prediction) -> Prediction:
        values, described = values_of_x(frame, x.column)
        if times := time_as_number(values, described):
            days, self.time_dtypes[x.name] = times
            return Prediction(x.column.holding(days), {})
        if values.dtype.kind not in "biuf":
            if values.isna().all():  # as in an empty chunk of dates that are text
                return Prediction(x.column.holding(np.full(len(values), np.nan)), {})
            remedy = "A line needs numbers or times: use ols for a term for each, or by=."
            regressor_of(x.name, values, described, self.plan.columns, no_categories=remedy)
        return Prediction(x.column.holding(values.array), {})  # which may be those of a level


def _band(regression: Regression, slope: np.ndarray, slope_se: np.ndarray) -> Grids:
    """Give the point at which each line is known best, and the standard error there.

    At any x, the height's standard error is hypot(centre_se, (x − x_centre)·slope_se).
    """
    fit = regression.fit
    x_mean, y_mean = np.ldexp(fit.centre, fit.exponent)
    x_deviation = np.ldexp(1 / fit.whitening[0, 0], fit.exponent[0])

    # In standard deviations of x: the point's distance from the mean, and centre_se / slope_se.
    shift, ratio = np.zeros(len(slope)), np.ones(len(slope))
    if regression.units is not None:
        loadings = _RISE_AND_HEIGHTS[:, :, None].repeat(len(slope), axis=2)
        errors = regression.jackknife(regression.units, loadings).error
        of_rise = errors[0]
        at_mean, one_above = np.where(of_rise > 0, (errors[1:] / of_rise) ** 2, 0)
        shift = np.where(of_rise > 0, (at_mean + 1 - one_above) / 2, 0)
        ratio = np.sqrt(np.maximum(at_mean - shift**2, 0))
    distance = np.nan_to_num(shift * x_deviation, posinf=0, neginf=0)
    return {
        "x_centre": x_mean + distance,
        "y_centre": y_mean + distance * slope,
        "centre_se": ratio * x_deviation * slope_se,
        "freedom": np.broadcast_to(regression.standard_error.df, (2, len(slope)))[_SLOPE],
    }


def plan_lines(
    front: Front[Any], y: ColumnsLike, x: ColumnsLike, given: Mapping[str, Any]
) -> LinePlan:
    options = front.options(given, option_sets.LINE)
    return LinePlan(
        columns=front.predictions(y, x, options, [_PEARSON], arguments=("y", "x")),
        metrics=[_PEARSON],
        **shared_fields(front, front.sources(x, "x"), options, needs_jackknife(options)),
    )
