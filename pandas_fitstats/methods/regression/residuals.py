"""``residuals``: y less its group's fit, back on the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.methods.regression.ols import RegressionPlan, RegressionReader, checked_plan
from pandas_fitstats.methods.regression.refinement import FittedRows
from pandas_fitstats.metrics.reasons import DEFINED
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.reader import group_of_codes
from pandas_fitstats.support.threads import scan


def residuals(
    front: FrameFront, y: ColumnsLike, x: ColumnsLike, intercept: bool, given: Mapping[str, Any]
) -> pd.Series:
    options = front.options(given, option_sets.RESIDUALS)
    plan = checked_plan(front, y, x, intercept, options, robust=False)
    if len(plan.columns.y) > 1:
        raise ValueError(
            f"y must be one column, not {len(plan.columns.y)}, since the residuals are one Series."
        )
    if front.data(plan) is not front.frame:
        raise ValueError(
            "residuals cannot follow long, whose observations are not the frame's rows. "
            "For each model's own fit, use df.fit.residuals with the model's column in by."
        )
    values = _of_rows(plan, plan.read(front.frame))
    return pd.Series(values, index=front.frame.index, name="residual", copy=False)


def _of_rows(plan: RegressionPlan, reader: RegressionReader) -> np.ndarray:
    reader.may_refine = True
    (level,) = levels(reader.sum(), plan, reader)
    regression, (variables,) = plan.regression(level, 0, reader), reader.variables
    fitted, codes = regression.fitted, reader.grouping.codes
    values = np.full(codes.rows, np.nan)
    has_fit = np.append(regression.reason == DEFINED, False)
    if not has_fit.any():
        return values
    group_of = group_of_codes(level.groups, reader)
    group_of = np.where(has_fit[group_of], group_of, -1)

    @quiet
    def fill(part: slice) -> None:
        columns, weights = variables.read(part)
        group = group_of.take(codes.read(part))
        scaled = FittedRows(fitted, columns, group).residuals()
        in_units_of_y = np.ldexp(scaled, fitted.scaling.exponent[-1].take(group))
        # A gap or an infinite value in any column has left its mark on the residual.
        used = is_usable(in_units_of_y, in_units_of_y, 1.0 if weights is None else weights)
        np.copyto(values[part], in_units_of_y, where=used & (group >= 0))

    scan(fill, codes.rows, fitted.rows_per_block)
    return values
