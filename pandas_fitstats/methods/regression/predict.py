"""``predict`` and ``residuals``: each group's fit, back on the rows or on those of a new frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Source
from pandas_fitstats.engine.sample import Codes, Column, ColumnSet
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.keys.grouping import group
from pandas_fitstats.methods.regression.design import Regressor, dummies, regressor_of, values_of_x
from pandas_fitstats.methods.regression.estimates import Regression
from pandas_fitstats.methods.regression.ols import OlsReader, checked_plan
from pandas_fitstats.methods.regression.plan import Fits
from pandas_fitstats.methods.regression.solving import Fit
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.chunks import concat_keys, kind_of
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import scan

_BLOCK = 1 << 15
_NEEDS_LABELS = "With new, {} must name columns that both frames have. Add its values with assign."


def read_for_rows(
    front: FrameFront,
    y: ColumnsLike,
    x: ColumnsLike,
    intercept: bool,
    within: Any,
    given: Mapping[str, Any],
) -> OlsReader:
    options = front.options(given, option_sets.RESIDUALS)
    plan = checked_plan(front, y, x, intercept, within, options)
    if len(plan.columns.y) > 1:
        raise ValueError(
            f"y must be one column, not {len(plan.columns.y)}, since the result is one Series."
        )
    if front.has_models:
        raise ValueError(
            "predict and residuals cannot follow long, whose observations are not the frame's "
            "rows. For each model's own fit, call them on df.fit with the model's column in by."
        )
    return plan.read(front.frame)


def residuals(reader: OlsReader) -> pd.Series:
    fits = _fits(reader)
    values = _residuals(fits, fits.variables, lambda codes: codes)
    return pd.Series(values, reader.frame.index, name="residual", copy=False)


def predictions(reader: OlsReader, new: pd.DataFrame | None) -> pd.Series:
    if new is not None and not isinstance(new, pd.DataFrame):
        raise TypeError(f"new must be a DataFrame with the columns of x, not {type(new).__name__}.")
    plan, x, rows = reader.plan, reader.variables[0].columns[:-1], None
    if new is not None:
        pairs = zip(plan.columns.x, reader.terms.regressors, strict=True)
        x = [column for source, fitted in pairs for column in _x_in(new, source, fitted, reader)]
        columns = [*reader.key_columns, *reader.within_columns]
        keys = zip([*plan.keys.by, *plan.within], columns, strict=True)
        both = [_key_in(new, key, column, reader.frame) for key, column in keys]
        rows = _matching_rows(both, len(reader.frame), len(new))

    def of_rows(codes: Codes) -> Codes:
        return codes if rows is None else Codes.of(np.append(codes.array(), -1)[rows], codes.size)

    def zeros(part: slice) -> tuple[np.ndarray, None]:
        return np.zeros(part.stop - part.start), None

    # A prediction is what the fit leaves of a y of zero, with the other sign.
    values = _residuals(_fits(reader), ColumnSet([*x, zeros], None), of_rows)
    index = reader.frame.index if new is None else new.index
    return pd.Series(np.subtract(0, values, out=values), index, name="predicted", copy=False)


def _fits(reader: OlsReader) -> Fits:
    (level,) = levels(reader.sum(), reader.plan, reader)
    return Fits(reader.plan, level, 0, reader.terms, reader)


def _residuals(fits: Fits, variables: ColumnSet, of_rows: Callable[[Codes], Codes]) -> np.ndarray:
    """``of_rows`` turns the codes of the fit's rows into those of these, with -1 for none."""
    if fits.effects is not None:
        variables = fits.effects.demeaned(variables, of_rows(fits.effects.codes))
    *arrays, constants = map(_joined, *fits.each_block(_kept_of))
    fit, groups = Fit(fits.terms.intercept, *arrays), of_rows(fits.group)
    with_constants = np.flatnonzero(~np.isnan(constants).all(axis=1))
    values = np.empty(groups.rows)

    @quiet
    def fill(part: slice) -> None:
        (columns, weights), group = variables.read(part), groups.read(part)
        scaled = fit.residuals(columns, group)
        residuals = np.ldexp(scaled, fit.exponent[-1].take(group), out=values[part])
        # A gap or an infinite value in any column has left its mark on the residual.
        unknown = ~np.isfinite(residuals)
        if weights is not None:
            unknown |= ~(weights > 0)
        for column in with_constants:
            unknown |= abs(columns[column] - constants[column].take(group)) > 0
        residuals[unknown] = np.nan

    scan(fill, groups.rows, _BLOCK)
    return values


def _kept_of(_: slice, regression: Regression) -> list[np.ndarray]:
    """Keep the fit, and the value of each constant x, since it knows nothing of any other."""
    fit = replace(regression.fit, whitening=regression.fit.whitening[:0].copy())
    fit.coefficients[:, regression.reason != DEFINED] = np.nan
    is_constant = ~np.isin(regression.left_out, [DEFINED, CODE["reference_category"]])
    return [*fit.arrays(), np.where(is_constant, fit.centre[:-1], np.nan)]


def _joined(*blocks: np.ndarray) -> np.ndarray:
    """Add a last group without a fit, for the rows of no group."""
    none = np.full((*blocks[0].shape[:-1], 1), np.nan if blocks[0].dtype == float else False)
    return np.concatenate([*blocks, none], axis=-1)


def _x_in(new: pd.DataFrame, source: Source, fitted: Regressor, reader: OlsReader) -> list[Column]:
    """Read a column of x from the new frame as the fit read its own."""
    if not is_label(source.given):
        raise TypeError(_NEEDS_LABELS.format("x"))
    values, described = values_of_x(new, source._replace(argument="new"))
    if fitted.categories is not None:
        both = KeyColumn(None, fitted.categories, "x"), KeyColumn(None, values, described)
        return dummies(_matching_rows([both], fitted.width, len(new)), fitted.width)
    found = regressor_of(source.name, values, described, reader.plan.columns, "Give it numbers.")
    if values.count() and found.unit != fitted.unit:
        raise TypeError(f"{described} holds {found.unit}, but the fit was made on {fitted.unit}.")
    return found.columns


def _key_in(
    new: pd.DataFrame, key: Any, fitted: KeyColumn, frame: pd.DataFrame
) -> tuple[KeyColumn, KeyColumn]:
    # A groupby passes values. Those worked out from a column, as by dt.year, bear its name too.
    if isinstance(key, KeyColumn) and key.name in {*frame.columns, *frame.index.names} - {None}:
        values = key.values, resolve(frame, key.name, "by").values
        of_key, of_column = (pd.factorize(one, use_na_sentinel=False)[0] for one in values)
        if np.array_equal(of_key, of_column):
            key = key.name
    if fitted.grouper is not None or not (is_label(key) or isinstance(key, pd.Grouper)):
        raise TypeError(_NEEDS_LABELS.format(fitted.argument))
    return resolve(frame, key, fitted.argument), resolve(new, key, "new")


def _matching_rows(keys: list[tuple[KeyColumn, KeyColumn]], rows: int, new_rows: int) -> np.ndarray:
    """Give each new row one of the fit's rows that has the same values, or else -1."""
    of_keys = []
    for fitted, new in keys:
        pieces = [pd.Series(column.values, copy=False) for column in (fitted, new)]
        of_fit, of_new = map(kind_of, pieces)
        if of_fit and of_new and of_fit != of_new:
            raise TypeError(f"{new.described} holds {of_new}, but the fit was made on {of_fit}.")
        both = new._replace(values=concat_keys(pieces, new.described), sort=False)
        of_keys.append(both.encode().codes)
    combined = group(of_keys, rows + new_rows).codes
    codes, row_of = combined.array(), np.full(combined.size, -1)
    row_of[codes[:rows]] = np.arange(rows)
    return row_of[codes[rows:]]
