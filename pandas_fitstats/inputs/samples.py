"""The columns of numbers that a call names, in sets that are scored on the same rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import Columns, Computed, Prediction, Predictions, Source
from pandas_fitstats.engine.sample import Column, Sample, column_of, floats
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.numbers import Numbers, real_numbers, refuse_fractions
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import blocks

_BLOCK = 1 << 15


class SharedRows(NamedTuple):
    sample: Sample  # with the baseline, if there is one, as its last prediction
    positions: list[int]  # of its predictions among those of the call

    def batches(self, rows: int, most: int) -> Iterator[SharedRows]:
        """Give at most so many predictions at a time, each time with the baseline."""
        count = len(self.positions)
        if count <= most:
            yield self
            return
        actual = self.sample.split(rows)[0].actual  # which has the gaps of all predictions
        predictions, extra = self.sample.predictions, list(self.sample.extra)
        for start in range(0, count, most):
            batch = slice(start, min(start + most, count))
            sample = self.sample._replace(
                actual=actual,
                predictions=predictions[batch] + predictions[count:],
                extra=extra[batch] + extra[count:],
            )
            yield SharedRows(sample, self.positions[batch])


def samples(frame: pd.DataFrame, columns: Predictions) -> list[SharedRows]:
    """Give each set of columns that share their rows."""
    converted: dict[Hashable, Numbers] = {}

    def numbers(source: Source) -> Numbers:
        # Values may bear the name of a column, as df["y"].shift() does.
        key = (source.name,) if source.is_label else id(source.given)
        if key not in converted:
            values, described = values_of(frame, source)
            converted[key] = real_numbers(values, described, columns.missing == "raise")
        return converted[key]

    baseline = [] if columns.baseline is None else [_baseline(frame, columns, columns.baseline)]

    def sample(positions: list[int]) -> Sample:
        predictions = [columns.predictions[position] for position in positions] + baseline
        actual = numbers(columns.actuals[positions[0]])
        predicted = [numbers(prediction.column) for prediction in predictions]

        def scored() -> np.ndarray:
            complete = np.ones(len(frame), bool)
            for column in (actual, *predicted):
                complete &= ~np.isnan(floats(column.read, slice(0, len(frame))))
            return complete

        @cache
        def computed(column: Computed) -> Column:
            values = column.values(frame, columns.actuals[positions[0]], scored)
            if columns.missing == "raise":
                lookup.refuse_missing(pd.Series(values, copy=False), "scale: the id or the time")
            return column_of(values)

        def read(source: Source) -> Column:
            is_computed = isinstance(source.given, Computed)
            return computed(source.given) if is_computed else numbers(source).read

        extra = [
            {name: read(source) for name, source in prediction.extra.items()}
            for prediction in predictions
            if prediction.extra
        ]

        @cache  # each pass over a few of the predictions asks again
        def verify() -> None:
            for column in (actual, *predicted):
                column.verify()

        reads = [column.read for column in predicted]
        return Sample(actual.read, reads, weights and weights.read, extra, verify)

    weights = weights_of(frame, columns)
    if columns.missing == "pairwise":
        together = [[position] for position in range(len(columns))]
    else:
        together = columns.competitors()
    return [SharedRows(sample(positions), positions) for positions in together]


def values_of(frame: pd.DataFrame, source: Source) -> tuple[pd.Series, str]:
    """Give a value for each row of the frame, and the words by which an error points to them."""
    argument = source.argument
    given: Any = source.given
    if source.is_label or (is_label(given) and np.ndim(given) == 0):  # a dict may rename a label
        return lookup.column(frame, given, argument), f"{argument}: column {given!r}"

    described = argument if source.name == argument else f"{argument}: {source.name!r}"
    if getattr(given, "shape", ())[1:] == (1,):  # as neural networks give their predictions
        given = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else given[:, 0]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        raise ValueError(
            f"{described} must be one-dimensional, but it has {given.shape[1]} columns. "
            "Pass several as pd.DataFrame(values, df.index), which names each."
        )
    if isinstance(given, pd.Series):
        _refuse_row_numbers(given.index, frame.index, described)
    return lookup.per_row(frame, given, described), described


def variable(values: pd.Series, described: str, columns: Columns) -> Column:
    """Check that a column holds real numbers, all of which float64 can hold."""
    numbers = real_numbers(values, described, columns.missing == "raise")
    numbers.verify()
    return numbers.read


def weights_of(frame: pd.DataFrame, columns: Columns) -> Numbers | None:
    if columns.weights is None:
        return None
    if columns.weights.is_label:
        values, described = values_of(frame, columns.weights)
    else:
        values, described = lookup.per_row(frame, columns.weights.given, "weights"), "weights"
    weights = real_numbers(values, described, columns.missing == "raise")
    if columns.has_frequency_weights and values.dtype.kind not in "biu":
        refuse_fractions(weights.read, len(frame), described)
    return weights


def hold_same_numbers(frame: pd.DataFrame, one: Source, other: Source) -> bool:
    """Say if two columns vary, and have the same size in every row that has both."""
    columns = [
        real_numbers(*values_of(frame, source), refuse_missing=False) for source in (one, other)
    ]
    low, high = np.inf, -np.inf
    for rows in blocks(len(frame), _BLOCK):  # most differ in the first
        left, right = (abs(floats(column.read, rows)) for column in columns)
        if (left < right).any() or (left > right).any():
            return False
        both = left[left == right]
        low, high = both.min(initial=low), both.max(initial=high)
    return low < high


def _refuse_row_numbers(labels: pd.Index, rows: pd.Index, described: str) -> None:
    """``pd.Series(model.predict(test))`` shares labels with a test set only by coincidence."""
    if labels is rows or len(labels) != len(rows) or rows.dtype.kind not in "iu" or not len(rows):
        return
    has_other_labels = rows.min() < 0 or rows.max() >= len(rows)
    if has_other_labels and labels.equals(pd.RangeIndex(len(labels))):
        raise ValueError(
            f"{described}: the Series is numbered from 0 to {len(labels) - 1}, and the frame's "
            "rows have other labels. Pass its to_numpy() to match the rows by position."
        )


def _baseline(frame: pd.DataFrame, columns: Predictions, baseline: Prediction) -> Prediction:
    """Let a baseline name one of the predictions that were given as values."""
    name = baseline.name
    passed = {one.name: one for one in columns.predictions if not one.column.is_label}
    if not baseline.column.is_label or name not in passed:
        return baseline
    if name not in frame.columns:
        return passed[name]
    column, values = (values_of(frame, one.column)[0] for one in (baseline, passed[name]))
    has_others = any(one.name != name for one in columns.predictions)
    if has_others and not column.array.equals(values.array):
        raise ValueError(
            f"baseline: {name!r} names both a column and other values in predicted. "
            f"Pass the values that you mean, such as baseline=df[{name!r}]."
        )
    return baseline
