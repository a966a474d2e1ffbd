"""The design matrix: each column of x as numbers, as days, or as a dummy for each category."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import Columns, Source
from pandas_fitstats.engine.sample import Column, column_of, numbering
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.numbers import why_text_is_no_number
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.inputs.times import read_times
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.keys.grouping import occupied
from pandas_fitstats.methods.regression.solving import Scaled
from pandas_fitstats.methods.variables import variable
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.support.checks import is_label

MAX_CATEGORIES = 500  # the time for each row grows with their square
_FEW_CATEGORIES = 20  # are never taken for ids
_NUMBER = r"[-+−(]?[$€£]?\s*[\d.,]*\d(?:[eE][-+]?\d+)?\s*[%)]?"
_TICKS_PER_DAY = {unit: 86_400 * 1000**i for i, unit in enumerate(("s", "ms", "us", "ns"))}


class Regressor(NamedTuple):
    """One column of x."""

    name: Hashable
    columns: list[Column]  # its numbers, or else a dummy for each category, the first included
    categories: pd.Index | None = None
    time_dtype: Any = None
    is_boolean: bool = False

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)


def values_of_x(frame: pd.DataFrame, source: Source) -> tuple[pd.Series, str]:
    """Act as ``values_of``, but take the name of a level of the index too."""
    label = source.given
    is_level = is_label(label) and label is not None and label in frame.index.names
    if not is_level or label in frame.columns:
        return values_of(frame, source)
    level = frame.index.get_level_values(label)
    return pd.Series(level, copy=False), f"{source.argument}: the index level {label!r}"


def time_as_number(values: pd.Series, described: str) -> tuple[np.ndarray, Any] | None:
    """Count days since 1970, periods, or the days of a duration. Give the times' dtype too."""
    times: Any = None if values.dtype.kind in "biuf" else read_times(values, described)
    if times is None:
        return None
    if isinstance(times, pd.PeriodIndex):
        numbers = times.asi8.astype(float)  # type: ignore[attr-defined]
    else:
        numbers = times.asi8 / _TICKS_PER_DAY[times.unit]
    numbers[times.isna()] = np.nan
    return numbers, times.dtype


def time_note(name: Hashable, dtype: Any) -> str:
    if isinstance(dtype, pd.PeriodDtype):
        return f"{name} counts in periods ({dtype.freq.base.freqstr}) since 1970."
    return f"{name} counts in days." if dtype.kind == "m" else f"{name} counts in days since 1970."


def _holds_text(values: pd.Series) -> bool:
    if values.dtype.kind in "biuf":
        return False
    return pd.api.types.infer_dtype(buffers.without_dictionary(buffers.plain(values))) == "string"


def regressor_of(
    name: Hashable, values: pd.Series, described: str, columns: Columns, no_categories: str = ""
) -> Regressor:
    """Read a column. ``no_categories`` is the remedy, where those are to be refused.

    The dtype category makes categories of anything, also of numbers and times.
    """
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    times = None if is_categorical else time_as_number(values, described)
    if times is None and not (is_categorical or _holds_text(values)):
        is_boolean = values.dtype.kind == "b" or (
            values.dtype == object and pd.api.types.infer_dtype(values) == "boolean"
        )
        return Regressor(name, [variable(values, described, columns)], is_boolean=is_boolean)

    if columns.missing == "raise":
        lookup.refuse_missing(values, described)
    if times is not None:
        return Regressor(name, [column_of(times[0])], time_dtype=times[1])
    encoding = KeyColumn(None, values, described).encode()
    codes, categories = distinct_values(encoding)
    if not len(codes):
        return Regressor(name, [column_of(np.full(len(values), np.nan))])
    if not is_categorical:
        _refuse_numbers_as_text(categories, values, described)
    if no_categories:
        raise TypeError(
            f"{described} holds categories, such as {categories[0]!r:.80}. {no_categories}"
        )
    _refuse_ids(len(categories), values, described)
    positions = numbering(codes, encoding.codes.size).astype(np.int16)[encoding.codes.array()]
    return Regressor(name, dummies(positions, len(codes)), categories)


def distinct_values(encoding: Encoding) -> tuple[np.ndarray, pd.Index]:
    """Give the codes that have rows, but for the missing value's, and what they stand for."""
    codes = occupied(encoding.codes)
    codes = codes[codes != encoding.missing]
    labels = encoding.labels(codes)
    if isinstance(labels, pd.Categorical):
        return codes, labels.categories.take(labels.codes)
    return codes, pd.Index(buffers.without_dictionary(labels), tupleize_cols=False)


def dummies(positions: np.ndarray, count: int) -> list[Column]:
    """Make a column for each category. A position of -1 is a gap, which drops its row."""

    def dummy(category: int) -> Column:
        return lambda rows: (positions[rows] == category, None if category else positions[rows] < 0)

    return [dummy(category) for category in range(count)]


def _refuse_numbers_as_text(categories: pd.Index, values: pd.Series, described: str) -> None:
    """Digits alone may be codes, as ``astype(str)`` makes them."""
    texts = pd.Series(categories[:MAX_CATEGORIES], dtype=object).str.strip()
    if texts.str.fullmatch(_NUMBER).mean() > 0.5 and not texts.str.isdigit().all():
        raise TypeError(
            f"{described} looks like numbers, but {why_text_is_no_number(values.dropna())} "
            "If its values are categories, convert it with astype('category')."
        )


def _refuse_ids(count: int, values: pd.Series, described: str) -> None:
    if count > MAX_CATEGORIES or count > max(_FEW_CATEGORIES, values.count() / 2):
        raise ValueError(
            f"{described} has {count:,} different values in {len(values):,} rows, as ids do, and "
            f"each would get a term (at most {MAX_CATEGORIES}, and one for two rows). Pass it as "
            "within=, which absorbs any number of fixed effects, or as by=, for a fit of each."
        )


class Terms:
    """What the columns of the design matrix stand for, and which of them a group goes without."""

    def __init__(self, regressors: Sequence[Regressor], intercept: bool, within: bool) -> None:
        self.regressors, self.intercept, self.within = regressors, intercept and not within, within
        self.columns = 0
        self._with_reference: list[slice] = []
        self._optional: list[tuple[slice, str]] = []  # with the reason for one that is constant
        # The rows of the result, and each one's position among the intercept and the columns.
        self.shown: dict[int, Hashable] = {0: "intercept"} if self.intercept else {}
        spans_the_intercept = intercept
        for regressor in regressors:
            span = slice(self.columns, self.columns + regressor.width)
            self.columns = span.stop
            if within or regressor.is_boolean:
                self._optional.append((span, "constant_x"))
            elif regressor.categories is not None:
                self._optional.append((span, "absent_category"))
            if regressor.categories is None:
                self.shown[span.stop] = regressor.name
                continue
            labels = regressor.categories.astype(str)
            for position, label in enumerate(labels, start=span.start + 1):
                self.shown[position] = f"{regressor.name}[{label}]"
            if spans_the_intercept:  # if not, this column's dummies do so from here on, as in R
                self._with_reference.append(span)
                del self.shown[span.start + 1]
            spans_the_intercept = True

    def left_out(self, scaled: Scaled) -> np.ndarray:
        """Give as columns × groups the reason for which a column is not fitted, or DEFINED."""
        constant = scaled.squares[:-1] == 0
        reasons = np.full(constant.shape, DEFINED, np.int8)
        for span, reason in self._optional:
            lacking = constant[span]
            if reason == "absent_category":  # a dummy is also constant in a group of one category
                lacking = lacking & (scaled.scaling.anchor[span] == 0)
            reasons[span][lacking] = CODE[reason]
        for span in self._with_reference:
            present = reasons[span] == DEFINED
            reasons[span][present & (present.cumsum(axis=0) == 1)] = CODE["reference_category"]
        return reasons

    def notes(self) -> list[str]:
        """Say what the coefficients are measured from, and in which units."""
        notes, shown = [], set(self.shown.values())
        for name, _, categories, time_dtype, _ in self.regressors:
            if time_dtype is not None:
                notes.append(time_note(name, time_dtype))
            elif categories is not None:
                first = categories.astype(str)[0]
                if f"{name}[{first}]" not in shown:
                    notes.append(f"The terms of {name} are differences from {first}.")
        return notes
