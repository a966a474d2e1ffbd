"""The extra columns that a call's metrics read of each prediction."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.columns import Computed, Prediction, Predictions, Source
from pandas_fitstats.arguments.quantile_levels import (
    EXAMPLE,
    Place,
    Quantiles,
    are_in_rows,
    extra_names,
    listed,
    matching,
    quantiles_read,
)
from pandas_fitstats.metrics.losses import ErrorScale, History
from pandas_fitstats.metrics.metric import Metric, as_number
from pandas_fitstats.metrics.quantiles import Quantile
from pandas_fitstats.support.checks import is_label, suggestion

_MODEL = "{model}"


class Constant(Computed):
    def __init__(self, number: float) -> None:
        self._number = number

    def values(
        self, frame: pd.DataFrame, actual: Source, scored: Callable[[], np.ndarray]
    ) -> np.ndarray:
        return np.full(len(frame), self._number)


class ExtraColumns(NamedTuple):
    """Finds a prediction's column for each name that a term reads."""

    metrics: Sequence[Metric]
    quantiles: Quantiles | None
    scores_baseline: bool  # if not, the metrics read no more than the baseline's errors
    schema: Callable[[], pd.DataFrame]
    admitted: Callable[[Source], Source]

    def added_to(self, columns: Predictions) -> Predictions:
        if self.quantiles is None and not any(map(extra_names, self.metrics)):
            return columns
        self._check_levels()
        are_several = len({prediction.name for prediction in columns.predictions}) > 1
        predictions = [
            self._with_extra(prediction.column, are_several) for prediction in columns.predictions
        ]
        baseline = columns.baseline and self.of_baseline(columns.baseline.column, predictions)
        return replace(columns, predictions=predictions, baseline=baseline)

    def of_baseline(self, column: Source, predictions: Sequence[Prediction]) -> Prediction:
        if column.is_label and self._names():
            for prediction in predictions:
                if prediction.name == column.name and not self._is_column(column.name):
                    return Prediction(column, prediction.extra)
        reads_quantiles = any(map(quantiles_read, self.metrics))
        if self.scores_baseline and reads_quantiles:
            if are_in_rows(self.quantiles):
                raise ValueError(
                    f"baseline: the column {column.name!r} has no quantiles. Name a model."
                )
            return self._with_extra(column, are_several=True)
        # Terms of its quantiles are added up and never read, so any column can stand for them.
        extra = {
            name: column if isinstance(name, Quantile) else self._column_for(name, column)
            for name in self._names()
        }
        return Prediction(column, extra)

    def _names(self) -> list[Hashable]:
        names = (name for metric in self.metrics for name in extra_names(metric))
        return list(dict.fromkeys(names))

    def _check_levels(self) -> None:
        read = [(metric, name) for metric in self.metrics for name in quantiles_read(metric)]
        argument = "quantile" if are_in_rows(self.quantiles) else "quantiles"
        for metric, quantile in read:
            if self.quantiles is None:
                raise ValueError(
                    f"The metric {metric.name!r} needs the columns of quantiles, as in {EXAMPLE}. "
                    "If each quantile has a row of its own, pass quantile= to df.fit.long."
                )
            if matching(quantile.level, self.quantiles) is None:
                raise ValueError(
                    f"{argument}: the metric {metric.name!r} needs the level "
                    f"{listed([quantile.level])}, but the levels are {listed(self.quantiles)}. "
                    "Add that level, or choose a metric for those."
                )
        if self.quantiles is not None and not read and not are_in_rows(self.quantiles):
            raise ValueError(
                "quantiles: no metric of this call reads them. "
                "Choose one that does, such as 'wis', or leave quantiles out."
            )

    def _with_extra(self, column: Source, are_several: bool) -> Prediction:
        by_level = {
            level: self._quantile(level, given, column, are_several)
            for level, given in (self.quantiles or {}).items()
        }
        extra = {}
        for name in self._names():
            level = matching(name.level, by_level) if isinstance(name, Quantile) else None
            extra[name] = self._column_for(name, column) if level is None else by_level[level]
        return Prediction(column, extra)

    def _quantile(self, level: float, given: Any, column: Source, are_several: bool) -> Source:
        if given is Place.ROWS:
            return Source("quantile", level, given, is_label=False)
        described = f"the level {listed([level])}"
        if are_several and not _has_placeholder(given):
            shown = repr(given) if is_label(given) else f"the {type(given).__name__}"
            raise ValueError(
                f"quantiles: {shown} would be {described} of every prediction and of any baseline. "
                f"Write {_MODEL} for the label of each, as in {EXAMPLE}."
            )
        if not is_label(given):
            return self.admitted(Source("quantiles", level, given, is_label=False))

        label, labels = _filled(given, column), self.schema().columns
        if len(labels) and label not in labels:  # also for a level that no metric reads
            advice = _quantile_advice(label, column.name, labels) if are_several else None
            raise KeyError(
                f"quantiles: there is no column {label!r} for {described} of {column.name!r}. "
                f"{advice or suggestion(label, labels)}"
            )
        return Source.of_label("quantiles", label)

    def _column_for(self, name: Hashable, column: Source) -> Source:
        if isinstance(name, History):
            from pandas_fitstats.inputs.history import naive_scale

            return Source("scale", "scale", naive_scale(name), is_label=False)
        if isinstance(name, ErrorScale):
            return self._scale(name.given)
        return Source.of_label("columns", _filled(name, column))

    def _scale(self, given: Hashable) -> Source:
        number = as_number(given)
        if math.isnan(number) or self._is_column(given):
            return Source.of_label("scale", given)
        if not 0 < number < math.inf:
            raise ValueError(f"scale must be a column's label or a number above 0, not {given!r}.")
        return Source("scale", "scale", Constant(number), is_label=False)

    def _is_column(self, label: Hashable) -> bool:
        return label in self.schema().columns


def is_same_for_all_models(name: Hashable) -> bool:
    """Errors that each model divided by a scale of its own could not be compared."""
    return isinstance(name, ErrorScale | History)


def _quantile_advice(label: Hashable, model: Hashable, labels: pd.Index) -> str:
    """Never suggest the quantile of another model."""
    if own := [one for one in labels if one != model and str(model) in str(one)]:
        return suggestion(label, own)
    return (
        f"If {model!r} has no quantiles, compare the models without quantiles=, by a metric such "
        "as 'mae'. Or copy its predictions into a column for each level, as a band of no width."
    )


def _has_placeholder(label: object) -> bool:
    if isinstance(label, tuple):
        return any(map(_has_placeholder, label))
    return isinstance(label, str) and _MODEL in label


def _filled(label: Hashable, column: Source) -> Hashable:
    """Put in a prediction's label, or its name if it came as values. Other braces stay."""
    if isinstance(label, tuple):
        return tuple(_filled(part, column) for part in label)
    if not isinstance(label, str):
        return label
    model = column.given if is_label(column.given) else column.name
    return model if label == _MODEL else label.replace(_MODEL, str(model))
