"""The design matrix: each column of x as numbers, as days, or as a dummy for each category.

``within`` absorbs a fixed effect by taking each subject's means out of every column. A subject is
one of its values in one group.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import Columns, Source
from pandas_fitstats.engine.cross_products import GroupedRows, batch_size
from pandas_fitstats.engine.sample import Codes, Column, ColumnSet, column_of, floats, numbering
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.numbers import why_text_is_no_number
from pandas_fitstats.inputs.samples import values_of, variable
from pandas_fitstats.inputs.times import read_times
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.keys.grouping import group, occupied
from pandas_fitstats.methods.regression.solving import CrossProducts
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.pooling import SUBJECTS, Ranges, Take, demeaned, pool
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Wide, narrow, quiet
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import in_threads, scan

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

    @property
    def unit(self) -> str:
        if isinstance(self.time_dtype, pd.PeriodDtype):
            return f"periods ({self.time_dtype.freq.base.freqstr}) since 1970"
        if self.time_dtype is None:
            return "numbers"
        return "days" if self.time_dtype.kind == "m" else "days since 1970"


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


def are_dates(values: pd.Series, described: str) -> bool:
    """Say if a column of x places its rows in time, as a duration or a category does not."""
    if values.empty and pd.api.types.is_string_dtype(values.dtype):
        return True  # the schema of files or of Dask, which take no other text as x
    if values.dtype == "category" or values.dtype.kind in "biuf":
        return False
    times = read_times(values, described)
    return times is not None and times.dtype.kind != "m"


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
    codes = np.setdiff1d(occupied(encoding.codes), encoding.missing)
    if not len(codes):
        return Regressor(name, [column_of(np.full(len(values), np.nan))])
    categories = pd.Index(list(encoding.labels(codes[: MAX_CATEGORIES + 1])), tupleize_cols=False)
    if not is_categorical:
        _refuse_numbers_as_text(categories, values, described)
    if no_categories:
        raise TypeError(
            f"{described} holds categories, such as {categories[0]!r:.80}. {no_categories}"
        )
    _refuse_ids(len(codes), values, described)
    positions = numbering(codes, encoding.codes.size).astype(np.int16)[encoding.codes.array()]
    return Regressor(name, dummies(positions, len(codes)), categories)


def dummies(positions: np.ndarray, count: int) -> list[Column]:
    """Make a column for each category. A position of -1 is a gap, which drops its row."""

    def dummy(category: int) -> Column:
        return lambda rows: (positions[rows] == category, None if category else positions[rows] < 0)

    return [dummy(category) for category in range(count)]


def _refuse_numbers_as_text(categories: pd.Index, values: pd.Series, described: str) -> None:
    """Digits alone may be codes, as ``astype(str)`` makes them."""
    texts = pd.Series(categories, dtype=object).str.strip()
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
        self.notes: list[str] = []  # from what, and in which units, the coefficients are measured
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
            if regressor.time_dtype is not None:
                self.notes.append(f"{regressor.name} counts in {regressor.unit}.")
            if regressor.categories is None:
                self.shown[span.stop] = regressor.name
                continue
            labels = regressor.categories.astype(str)
            for position, label in enumerate(labels, start=span.start + 1):
                self.shown[position] = f"{regressor.name}[{label}]"
            if spans_the_intercept:  # if not, this column's dummies do so from here on, as in R
                self._with_reference.append(span)
                del self.shown[span.start + 1]
                self.notes.append(
                    f"The terms of {regressor.name} are differences from {labels[0]}."
                )
            spans_the_intercept = True

    def constant(self, sums: CrossProducts) -> np.ndarray:
        """Mark as x × groups the columns that are constant or, without an intercept, zero."""
        constant = sums.squares()[:-1] == 0
        return constant if self.intercept else constant & (sums.anchor[:-1] == 0)

    def left_out(self, constant: np.ndarray, sums: CrossProducts) -> np.ndarray:
        """Give the reason for which a column is not fitted, or DEFINED."""
        reasons = np.full(constant.shape, DEFINED, np.int8)
        for span, reason in self._optional:
            lacking = constant[span]
            if reason == "absent_category":  # a dummy is also constant in a group of one category
                lacking = lacking & (sums.anchor[span] == 0)
            reasons[span][lacking] = CODE[reason]
        for span in self._with_reference:
            present = reasons[span] == DEFINED
            reasons[span][present & (present.cumsum(axis=0) == 1)] = CODE["reference_category"]
        return reasons


def within_products(subjects: Take, of_groups: Ranges, columns: int) -> Moments:
    """Add up the demeaned products of each group's subjects, a batch of them at a time."""
    pieces, owner = of_groups.cut(batch_size(columns))

    def of_batch(batch: slice) -> Moments:
        some = pieces.take(batch)
        return _summed(demeaned(subjects(some.positions()[0])), Ranges.end_to_end(some.length))

    parts = in_threads(of_batch, pieces.batches(batch_size(columns)) or [slice(0, 0)])
    by_group = Ranges.end_to_end(np.bincount(owner, minlength=len(of_groups.first)))
    return pool(Moments.concat(parts).take, by_group)


@quiet
def _summed(moments: Moments, runs: Ranges) -> Moments:
    """With means of zero, plain sums do what merging does, unless they leave float64."""
    if not any(isinstance(values, Wide) for values in moments.arrays()):
        sums = moments.map(lambda values: np.add.reduceat(values, runs.first))
        sums.faults = np.bitwise_or.reduceat(moments.faults, runs.first)
        if all(np.isfinite(values).all() for values in sums.arrays()):
            return sums
    return pool(moments.take, runs)


def effects_absorbed(groups: Moments) -> np.ndarray:
    """Count the subjects behind each group's products, which is 0 without ``within``."""
    if SUBJECTS not in groups.terms:
        return np.zeros(len(groups))
    return narrow(groups.terms[SUBJECTS]).reshape(len(groups))


class FixedEffects:
    """The subjects of rows in memory. A row whose code is ``groups`` is in no group."""

    def __init__(self, variables: ColumnSet, by: Codes, groups: int, within: Encoding) -> None:
        self._variables, self._columns = variables, len(variables.columns)
        grouping = group([by, within.codes] if by.size > 1 else [within.codes], by.rows)
        self.codes = grouping.codes
        with_rows = occupied(self.codes)
        *owners, value = grouping.split(with_rows)
        owner = owners[0] if owners else np.zeros(len(value), int)
        kept = (owner < groups) & (value != within.missing)
        self._subjects = with_rows[kept]  # in the order of the groups
        self._of_groups = Ranges.end_to_end(np.bincount(owner[kept], minlength=groups))
        self._products = GroupedRows(variables, self.codes).products()

    def products(self, groups: np.ndarray) -> Moments:
        def subjects(positions: np.ndarray) -> Moments:
            return self._products(self._subjects[positions])

        return within_products(subjects, self._of_groups.take(groups), self._columns)

    def demeaned(self, variables: ColumnSet, codes: Codes) -> ColumnSet:
        """Subtract the means as rows are read. A subject with no usable row gives NaN."""

        def less_means(column: Column, anchor: np.ndarray, offset: np.ndarray) -> Column:
            @quiet
            def read(rows: slice) -> tuple[np.ndarray, None]:
                subject = codes.read(rows)
                return (floats(column, rows) - anchor.take(subject)) - offset.take(subject), None

            return read

        return variables._replace(columns=list(map(less_means, variables.columns, *self._means)))

    @quiet
    def for_jackknife(self, clusters: Codes | None, frequency: bool) -> ColumnSet:
        """Give the rows whose products are what leaving out their unit takes from the group's.

        Without a unit, its subjects' means change too. If it has a share s of a subject's weight,
        the distance of its mean from the subject's counts 1/√(1 − s) times.
        """
        rows, subject = self.codes.rows, self.codes.array()
        columns, weights = self.demeaned(self._variables, self.codes).read(slice(0, rows))
        usable = np.logical_and.reduce([np.isfinite(values) for values in columns])
        w = usable * 1.0 if weights is None else np.where(usable & (weights > 0), weights, 0.0)
        cell = np.arange(rows)
        if clusters is not None:
            cell = group([self.codes, clusters], rows).codes.array()
        of_cell = np.bincount(cell, w)[cell]
        of_unit = 1 if frequency and clusters is None else of_cell  # one copy of a row is a unit
        share = of_unit / np.bincount(subject, w)[subject]
        stretch = np.where(share < 1, 1 / np.sqrt(1 - share) - 1, 0)
        for values in columns:
            parts = np.where(w > 0, values * (w / of_cell), 0)
            values += stretch * np.bincount(cell, parts)[cell]
        return ColumnSet(list(map(column_of, columns)), self._variables.weights)

    @cached_property
    def _means(self) -> np.ndarray:
        """(Anchor, offset) × columns × codes, with one more code for a subject that is unknown."""
        means = np.full((2, self._columns, self.codes.size + 1), np.nan)

        def fill(batch: slice) -> None:
            counts, anchor, offset, _ = CrossProducts.of(self._products(self._subjects[batch]))
            known = [narrow(anchor), narrow(offset)]
            means[:, :, self._subjects[batch]] = np.where(counts.n > 0, known, np.nan)

        scan(fill, len(self._subjects), batch_size(self._columns))
        return means
