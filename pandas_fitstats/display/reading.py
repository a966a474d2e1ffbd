"""A tidy result, read by group, model and metric. Its rows may have been filtered or sorted."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from pandas_fitstats.display.digits import Cell, End, Notation, choose_digits
from pandas_fitstats.display.labels import GroupKeys, as_text, distinct, in_words, numbered
from pandas_fitstats.metrics import mase, rmsse
from pandas_fitstats.metrics.metric import LINEAR, UP_TO_ONE, Metric
from pandas_fitstats.metrics.table import METRICS, metric_named

PAIR = ("actual", "predicted")
INTERVAL = ("ci_low", "ci_high")
_TEXTS = ("reason", "ci_reason", "verdict")
_SCALED = {"mase": mase, "rmsse": rmsse}  # whose names do not give their scale


class Result:
    """Each column is a grid of groups × models × metrics, with NaN where there is no row.

    A model is a combination of the columns of labels: a prediction with its actual, a pair of
    variables, or a term of a regression.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        row_keys: GroupKeys,
        label_columns: Sequence[str] = PAIR,
        metrics: Sequence[Metric] | None = None,
        level: float | None = None,
        value: str = "value",
    ) -> None:
        """The metrics and the level of the intervals are given where the call is known."""
        self.frame, self.level, self._value = frame, level, value
        columns = list(frame.columns)
        self._columns = columns[columns.index(label_columns[0] if label_columns else PAIR[0]) :]
        self._group_of_row, first_rows = row_keys.numbered()
        self.keys = row_keys.take(first_rows)
        self._model_of_row, self.labels = _combinations(frame, label_columns)
        metric_columns = ["metric"] if "metric" in self else []
        self._metric_of_row, names = _combinations(frame, metric_columns)
        if metrics is None:
            metrics = [_metric_of(frame, str(name[0]) if name else "r2") for name in names]
        self.metrics = list(metrics)
        self.titles = distinct(as_text(metric.title) for metric in self.metrics)
        self.shape = self.keys.count, len(self.labels), len(self.metrics)
        self._grids: dict[str, np.ndarray] = {}

    def __contains__(self, column: str) -> bool:
        """Say if the result has this column, and not just a key of that name."""
        return column in self._columns

    @cached_property
    def places(self) -> np.ndarray:
        """Give the row of the frame for each place of a grid, or -1."""
        rows = np.full(self.shape, -1)
        rows[self._group_of_row, self._model_of_row, self._metric_of_row] = range(len(self.frame))
        if np.count_nonzero(rows >= 0) < len(self.frame):
            raise ValueError(
                "The result has several rows for one group, model and metric. If it joins several "
                "results, tell them apart in a first column, as with result.insert(0, 'run', ...)."
            )
        return rows

    def only(
        self,
        groups: Sequence[int] | np.ndarray | None = None,
        models: Sequence[int] | np.ndarray | None = None,
        metrics: Sequence[int] | None = None,
    ) -> Result:
        """Give the groups, models and metrics at these positions, in this order."""
        groups, models, kept_metrics = (
            np.arange(count) if chosen is None else np.asarray(chosen, np.intp)
            for chosen, count in zip((groups, models, metrics), self.shape, strict=True)
        )
        part = copy(self)
        part.places, part._grids = self.places[np.ix_(groups, models, kept_metrics)], {}
        part.shape = len(groups), len(models), len(kept_metrics)
        part.keys = self.keys.take(groups)
        part.labels = [self.labels[position] for position in models]
        part.metrics = [self.metrics[position] for position in kept_metrics]
        part.titles = [self.titles[position] for position in kept_metrics]
        vars(part).pop("models", None)
        return part

    def grid(self, column: str) -> np.ndarray:
        if column not in self._grids:
            is_present = self.places >= 0
            values = _plain_array(
                self.frame[column].iloc[self.places[is_present]], column in _TEXTS
            )
            if is_present.all():
                self._grids[column] = values.reshape(self.shape)
            else:
                self._grids[column] = np.full(self.shape, np.nan, np.result_type(values, float))
                self._grids[column][is_present] = values
        return self._grids[column]

    def by_model(self, column: str) -> np.ndarray:
        """Give a column that is the same for all metrics, such as a count."""
        return np.fmax.reduce(self.grid(column), axis=2)

    def rows_read(self) -> np.ndarray:
        """Count each group's rows, used or dropped."""
        return (self.by_model("n") + self.by_model("n_dropped"))[:, 0]

    @property
    def values(self) -> np.ndarray:
        return self.grid(self._value)

    @property
    def has_intervals(self) -> bool:
        return INTERVAL[0] in self

    @property
    def actuals(self) -> list[Hashable]:
        return [labels[0] for labels in self.labels]

    @cached_property
    def models(self) -> list[str]:
        """Name each prediction, with its actual where there are several."""
        if self.labels == [()]:  # slices have their models among the keys
            return [""]
        several = len(set(self.actuals)) > 1
        names = (f"{second} (for {first})" if several else second for first, second in self.labels)
        if all(second == "" for _, second in self.labels):  # score names the actuals alone
            names = (first for first in self.actuals)
        return distinct(map(as_text, names))

    def competitors(self) -> list[list[int]]:
        """Give the positions of the models that share each actual."""
        by_actual: dict[Hashable, list[int]] = {}
        for position, actual in enumerate(self.actuals):
            by_actual.setdefault(actual, []).append(position)
        return list(by_actual.values())

    def numbers(
        self, metric: int, column: str = "value", interval: Sequence[str] = INTERVAL
    ) -> np.ndarray:
        """Give values, low ends and high ends, each by group and model."""
        numbers = np.full((3, *self.shape[:2]), np.nan)
        for position, name in enumerate([column, *interval]):
            if name in self:
                numbers[position] = self.grid(name)[:, :, metric]
        return numbers

    def reasons(
        self, metric: int, column: str = "value", interval: Sequence[str] = INTERVAL
    ) -> np.ndarray:
        """Say by group and model why the value, or else its interval, is undefined."""
        values, low, _ = self.numbers(metric, column, interval)
        is_lacking = np.isnan(values)
        if interval and interval[0] in self:
            is_lacking |= np.isnan(low)
        reasons = np.full(values.shape, None)
        for name in ("ci_reason", "reason"):
            if name in self:
                given = self.grid(name)[:, :, metric]
                applies = is_lacking & pd.notna(given)
                reasons[applies] = [in_words(reason) for reason in given[applies]]
        return reasons

    def cells(
        self,
        metric: int,
        column: str = "value",
        interval: Sequence[str] = INTERVAL,
        *,
        notation: Notation | None = None,
        decimals: int | None = None,
        comparable: bool = True,
    ) -> np.ndarray:
        """Give a ``Cell`` for each group and model, by default in the metric's notation.

        Values that are not ``comparable``, as the coefficients of terms, get their digits apart.
        """
        numbers = self.numbers(metric, column, interval)
        reasons = self.reasons(metric, column, interval)
        notation = notation or Notation.of(self.metrics[metric])
        parts = [numbers] if comparable else np.split(numbers, len(self.labels), axis=2)
        digits = np.concatenate([choose_digits(part, notation, decimals) for part in parts], axis=2)
        level = None
        if interval and interval[0] in self:
            level = "" if self.level is None else f"{self.level * 100:g}%"

        def cell(
            value: float, low: End, high: End, value_digits: object, reason: str | None
        ) -> Cell:
            ends = (low, high) if low.value == low.value else None
            return Cell(value, value_digits, reason, ends, level)  # type: ignore[arg-type]

        lows, highs = np.frompyfunc(End, 2, 1)(numbers[1:], digits[1:])
        with np.errstate(invalid="ignore"):  # comparing NaN sets the flag
            return np.frompyfunc(cell, 5, 1)(numbers[0], lows, highs, digits[0], reasons)


def _plain_array(column: pd.Series, is_text: bool) -> np.ndarray:
    """A result that was read back from a file may have any dtypes."""
    if is_text:
        return np.where(column.isna(), np.nan, column.to_numpy(object))
    if pd.api.types.is_integer_dtype(column) and not column.hasnans:
        return column.to_numpy(np.int64)
    return column.to_numpy(float, na_value=np.nan)


def _combinations(
    frame: pd.DataFrame, columns: Sequence[str]
) -> tuple[np.ndarray, list[tuple[Hashable, ...]]]:
    """Number the combinations of some columns' labels as they come, and list them."""
    if not columns:
        return np.zeros(len(frame), np.intp), [()]
    if frame.empty:  # its categories still tell what was asked for
        categories = [
            list(frame[name].astype("category").cat.categories) or [name] for name in columns
        ]
        count = max(map(len, categories))
        labels = [tuple(each[i % len(each)] for each in categories) for i in range(count)]
        return np.zeros(0, np.intp), labels
    codes = np.column_stack([pd.factorize(frame[name])[0] + 1 for name in columns])
    numbers, first_rows = numbered(codes)
    return numbers, list(zip(*(frame[name].iloc[first_rows] for name in columns), strict=True))


def _metric_of(result: pd.DataFrame, name: str) -> Metric:
    """A result describes the metrics that were made for its call. Others are known by name."""
    plain = replace(METRICS["bias"], name=name, title=name, ideal=np.nan)
    if fields := dict(result.attrs.get("metrics", {}).get(name, {})):
        fields["scale"] = UP_TO_ONE if fields.pop("at_most_one") else LINEAR
        fields["needs"] = ("baseline",) if fields.pop("is_ratio") else ()
        return replace(plain, **fields)
    with suppress(ValueError):  # a user's own name, such as "coverage_80"
        known = _SCALED[name](1) if name in _SCALED else metric_named(name)
        if known and known.name == name:
            return known
    return plain
