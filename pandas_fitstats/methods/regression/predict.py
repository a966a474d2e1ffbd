"""``predict`` and ``residuals``: each group's fit, back on the rows or on those of a new frame."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Source
from pandas_fitstats.engine.sample import Codes, Column, ColumnSet
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.keys.grouping import group
from pandas_fitstats.methods.regression.design import (
    Regressor,
    distinct_values,
    dummies,
    regressor_of,
    time_note,
    values_of_x,
)
from pandas_fitstats.methods.regression.estimates import Regression
from pandas_fitstats.methods.regression.ols import OlsReader, checked_plan
from pandas_fitstats.methods.regression.plan import FitsOfRows
from pandas_fitstats.methods.regression.refinement import Equation
from pandas_fitstats.methods.regression.solving import Scaling
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.chunks import kind_of
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import scan

_BLOCK = 1 << 15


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
    values = _residuals(fits, fits.variables, fits.group, fits.subject)
    return pd.Series(values, reader.frame.index, name="residual", copy=False)


def predictions(reader: OlsReader, new: pd.DataFrame | None) -> pd.Series:
    if new is None:
        fits, index = _fits(reader), reader.frame.index
        x, groups, subjects = fits.variables.columns[:-1], fits.group, fits.subject
    elif isinstance(new, pd.DataFrame):
        pairs = zip(reader.plan.columns.x, reader.terms.regressors, strict=True)
        x = [column for source, fitted in pairs for column in _x_in(new, source, fitted, reader)]
        rows = _matching_rows(reader, new)
        fits, index = _fits(reader), new.index
        groups = _taken(fits.group, rows, otherwise=len(fits.level.groups))
        subjects = fits.subject and _taken(fits.subject, rows, otherwise=fits.subject.size)
    else:
        raise TypeError(f"new must be a DataFrame with the columns of x, not {type(new).__name__}.")

    # A prediction is what the fit leaves of a y of zero, with the other sign.
    zeros: Column = lambda rows: (np.zeros(rows.stop - rows.start), None)  # noqa: E731
    values = _residuals(fits, ColumnSet([*x, zeros], None), groups, subjects)
    return pd.Series(np.subtract(0, values, out=values), index, name="predicted", copy=False)


def _fits(reader: OlsReader) -> FitsOfRows:
    (level,) = levels(reader.sum(), reader.plan, reader)
    return FitsOfRows(reader, level, 0)


@quiet
def _residuals(
    fits: FitsOfRows, variables: ColumnSet, groups: Codes, subjects: Codes | None
) -> np.ndarray:
    if fits.effects is not None and subjects is not None:
        variables = fits.effects.demeaned(variables, subjects)
    exponent, anchor, offset, *of_terms, constants = map(_joined, *fits.each_block(_kept_of))
    scaling = Scaling(exponent, anchor, offset)
    equation = Equation(scaling, *of_terms)
    with_constants = np.flatnonzero(~np.isnan(constants).all(axis=1))
    values = np.empty(groups.rows)

    @quiet
    def fill(part: slice) -> None:
        (columns, weights), group = variables.read(part), groups.read(part)
        scaled = equation.residuals(columns, group)
        residuals = np.ldexp(scaled, scaling.exponent[-1].take(group), out=values[part])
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
    """Keep the equations, and the value of each constant x: a fit knows nothing of any other."""
    scaling, solution, _intercept = regression.fit
    coefficients = np.where(regression.reason == DEFINED, solution.coefficients, np.nan)
    is_constant = ~np.isin(regression.left_out, [DEFINED, CODE["reference_category"]])
    constants = np.where(is_constant, scaling.centre[:-1], np.nan)
    return [*scaling, coefficients, solution.remainders, solution.is_refined, constants]


def _joined(*blocks: np.ndarray) -> np.ndarray:
    """Add a last group without a fit, for the rows of no group."""
    none = np.full((*blocks[0].shape[:-1], 1), np.nan if blocks[0].dtype == float else False)
    return np.concatenate([*blocks, none], axis=-1)


def _x_in(new: pd.DataFrame, source: Source, fitted: Regressor, reader: OlsReader) -> list[Column]:
    """Read a column of x from the new frame as the fit read its own."""
    if not is_label(source.given):
        raise TypeError(
            f"With new, x must name columns that both frames have, but {source.name!r} was given "
            "as values. Add it to both frames with assign."
        )
    values, described = values_of_x(new, source._replace(argument="new"))
    if fitted.categories is not None:
        column = KeyColumn(None, values, described)
        return dummies(_positions_among(fitted.categories, column), fitted.width)
    found = regressor_of(source.name, values, described, reader.plan.columns, "Give it numbers.")
    if values.count() and _unit(found) != _unit(fitted):
        raise TypeError(
            f"{described} must have the type that the fit was made on, where {_unit(fitted)}"
        )
    return found.columns


def _unit(x: Regressor) -> str:
    return f"{x.name} holds numbers." if x.time_dtype is None else time_note(x.name, x.time_dtype)


def _matching_rows(reader: OlsReader, new: pd.DataFrame) -> np.ndarray:
    """Give each new row a row of the fit that has its values of by and within, or else -1."""
    plan, rows = reader.plan, len(reader.frame)
    encodings = [*reader.encodings, *(column.encode() for column in reader.within_columns)]
    columns = [*reader.key_columns, *reader.within_columns]
    of_both = []
    for key, column, encoding in zip(
        [*plan.keys.by, *plan.within], columns, encodings, strict=True
    ):
        codes = encoding.codes.array()
        if isinstance(key, KeyColumn) and _is_column_of(reader.frame, key.name, encoding):
            key = key.name  # as a groupby passes it
        if column.grouper is not None or not (is_label(key) or isinstance(key, pd.Grouper)):
            raise TypeError(
                f"With new, {column.argument} must name columns that both frames have. "
                "Add its values or periods to both frames with assign."
            )
        of_new = _codes_of(encoding, resolve(new, key, "new"))
        of_both.append(Codes.of(np.concatenate([codes, of_new]), encoding.codes.size + 1))
    combined = group(of_both, rows + len(new)).codes
    codes, row_of = combined.array(), np.full(combined.size, -1)
    row_of[codes[:rows]] = np.arange(rows)
    return row_of[codes[rows:]]


def _is_column_of(frame: pd.DataFrame, name: Any, encoding: Encoding) -> bool:
    """A key that was worked out from a column, as ``df["day"].dt.year`` is, bears its name too."""
    if name is None or name not in [*frame.columns, *frame.index.names]:
        return False
    try:
        codes = _codes_of(encoding, resolve(frame, name, "by"))
    except TypeError:
        return False
    return np.array_equal(codes, encoding.codes.array())


def _codes_of(encoding: Encoding, column: KeyColumn) -> np.ndarray:
    """Code a column by another's encoding. A value that it lacks gets a code after its last."""
    codes, known = distinct_values(encoding)
    unseen = encoding.codes.size
    of_positions = np.append(codes, [encoding.missing if encoding.missing >= 0 else unseen, unseen])
    return of_positions[_positions_among(known, column, of_missing=len(known))]


def _positions_among(known: pd.Index, column: KeyColumn, of_missing: int = -1) -> np.ndarray:
    """Find each row's value among those that the fit has seen, or give -1."""
    encoding = column._replace(sort=False).encode()
    codes, values = distinct_values(encoding)
    kinds = kind_of(known), kind_of(values)
    if None not in kinds and kinds[0] != kinds[1]:
        raise TypeError(
            f"{column.described} holds {kinds[1]}, but the fit was made on {kinds[0]}. "
            "Give it the same type in both frames."
        )
    positions = np.full(encoding.codes.size, of_missing)
    positions[codes] = known.get_indexer(values)
    return positions[encoding.codes.array()]


def _taken(codes: Codes, rows: np.ndarray, otherwise: int) -> Codes:
    return Codes.of(np.append(codes.array(), otherwise)[rows], otherwise + 1)
