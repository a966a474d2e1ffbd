"""``df.fit.long``: the methods on a frame with one row per model and observation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pandas_fitstats.api.methods import FrameMethods
from pandas_fitstats.arguments.columns import Computed, Prediction, Predictions, Source, Variables
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.options import Options, OptionSet
from pandas_fitstats.arguments.quantile_levels import (
    MEDIAN,
    Place,
    listed,
    matching,
    quantiles_read,
)
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.extra_columns import ExtraColumns, is_same_for_all_models
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve, time_key
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.support.checks import is_label, suggestion
from pandas_fitstats.support.snapshot import snapshot


class LongFit(FrameMethods):
    """The methods of ``df.fit``, on the predictions of each model. Make it with ``df.fit.long``."""

    def __init__(
        self, front: FrameFront, model: KeysLike, ids: KeysLike, quantile: KeysLike = None
    ) -> None:
        self._long = _LongFront(front, model, ids, quantile)

    @property
    def _front(self) -> FrameFront:
        return self._long


class _LongFront(FrameFront):
    """Makes plans for the pivoted frame, which has one row per observation.

    Predictions become a column of values per model. Other values and keys keep one value per
    observation, and ``data`` does the same for the columns that a plan names by label.
    """

    has_models = True

    def __init__(
        self, front: FrameFront, model: KeysLike, ids: KeysLike, quantile: KeysLike
    ) -> None:
        from pandas_fitstats.inputs.pivot import Pivot

        super().__init__(snapshot(front.frame))
        self._rows, self._ids = front, front.key_list(ids, "id")
        level = None if quantile is None else front.key_list(quantile, "quantile")
        self._pivot = Pivot(self.frame, front.key_list(model, "model"), self._ids, level)

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        options = self._rows.options(given, taken)
        if not self._pivot.levels:
            return options
        if options["quantiles"] is not None:
            raise ValueError(
                "quantiles names columns, but long(quantile=) has found the quantiles in the rows. "
                "Leave one of them out."
            )
        return {**options, "quantiles": dict.fromkeys(self._pivot.levels, Place.ROWS)}

    def admitted(self, source: Source) -> Source:
        return self._rows.admitted(source)

    def key_list(self, given: Any, argument: str) -> list[Any]:
        return [self._shared_key(key, argument) for key in self._rows.key_list(given, argument)]

    def weights(self, options: Options) -> Source | None:
        weights = super().weights(options)
        if weights is None or weights.is_label:
            return weights
        values = lookup.per_row(self.frame, weights.given, "weights")
        return weights.holding(self._pivot.shared(KeyColumn(None, values, "weights")).array)

    def completed(self, columns: Predictions, extra: ExtraColumns) -> Predictions:
        """Put the models in the place of the column that holds their predictions."""
        given = extra.added_to(replace(columns, baseline=None))
        self._check_levels(extra.metrics, given.missing)
        models_of = self._spread(given.predictions, refuse_missing=given.missing == "raise")
        shared = {actual.name: actual for actual in given.actuals}
        shared = {name: self._shared(actual) for name, actual in shared.items()}

        actuals, predictions = [], []
        for actual, prediction in zip(given.actuals, given.predictions, strict=True):
            for source in prediction.extra.values():
                if isinstance(source.given, Computed):  # the pivoted frame cannot check it
                    source.given.check_actual(self.frame, actual)
            for model in models_of[prediction.name]:
                actuals.append(shared[actual.name])
                predictions.append(model)
        baseline = columns.baseline and self._baseline(columns.baseline.column, predictions, extra)
        return replace(given, actuals=actuals, predictions=predictions, baseline=baseline)

    def challengers(self, columns: Predictions) -> Predictions:
        """Leave out the model that is the baseline."""
        if columns.baseline is None:
            return columns
        values = columns.baseline.column.given
        others = [
            position
            for position, prediction in enumerate(columns.predictions)
            if prediction.column.given is not values
        ]
        if not others:
            raise ValueError(
                f"baseline: {columns.baseline.name!r} is the only model, "
                "so there is none to compare."
            )
        return columns.only(others)

    def variables(
        self, x: list[Source], y: list[Source], options: Options, by_model: Literal["x", "y"] = "x"
    ) -> Variables:
        def spread(sources: list[Source]) -> list[Source]:
            columns = [Prediction(source, {}) for source in sources]
            models_of = self._spread(columns, refuse_missing=False)
            return [model.column for models in models_of.values() for model in models]

        self._refuse_no_median("this method")
        if by_model == "x":
            return super().variables(spread(x), list(map(self._shared, y)), options)
        return super().variables(list(map(self._shared, x)), spread(y), options)

    def default_variables(self) -> pd.DataFrame:
        raise ValueError(
            "corr needs columns on a long frame. Name the predictions to correlate the models "
            "with each other, or a column and then the predictions."
        )

    def data(self, plan: Plan) -> pd.DataFrame:
        pivot = self._pivot
        columns = {
            label: pivot.shared_column(label, argument) for label, argument in plan.labels().items()
        }
        # slices writes a groupby's keys into its queries, if they are columns.
        places = [*self.frame.columns, *self.frame.index.names]
        for key in plan.keys.by:
            if isinstance(key, KeyColumn) and key.name is not None and places.count(key.name) == 1:
                column = resolve(self.frame, key.name, "by")
                columns.setdefault(key.name, pivot.shared(column, check=False))

        frame = pd.DataFrame(dict(enumerate(columns.values())), range(len(pivot)), copy=False)
        frame.columns = pd.Index(list(columns), dtype=object, tupleize_cols=False)
        names_a_cluster = plan.keys.cluster and not plan.keys.cluster_is_index
        if plan.keys.window and plan.keys.window.on is None:
            frame.index = pd.Index(pivot.shared(time_key(self.frame, plan.keys.window)))
        elif plan.ci is not None and (len(self._ids) == 1 or not names_a_cluster):
            frame.index = self.row_index()
        return frame

    def row_index(self) -> pd.Index:
        """Intervals look in the index for times, and for observations that are scored again."""
        keys = [resolve(self.frame, key, "id") for key in self._ids]
        ids = [self._pivot.shared(key, check=False).array for key in keys]
        if len(ids) == 1:
            return pd.Index(ids[0], tupleize_cols=False)
        return pd.MultiIndex.from_arrays(ids)  # with no names, which could be those of columns

    def on_rows(self, by_pair: pd.DataFrame, is_list: bool) -> pd.Series | pd.DataFrame:
        """Give each row its own model's value, or else all values of its observation."""
        per_model = list(by_pair.columns) == self._pivot.models
        values = self._pivot.on_rows(by_pair.to_numpy(), per_model)
        if per_model:
            return pd.Series(values, self.frame.index, copy=False)
        return super().on_rows(pd.DataFrame(values, columns=by_pair.columns, copy=False), is_list)

    def _check_levels(self, metrics: Sequence[Metric], missing: str) -> None:
        for metric in metrics:
            if not quantiles_read(metric):
                self._refuse_no_median(f"the metric {metric.name!r}")
        if self._pivot.levels and missing != "pairwise":
            read = [quantile.level for metric in metrics for quantile in quantiles_read(metric)]
            self._pivot.refuse_absent_levels([MEDIAN, *read])

    def _refuse_no_median(self, reader: str) -> None:
        levels = self._pivot.levels
        if levels and matching(MEDIAN, levels) is None:
            raise ValueError(
                f"quantile: {reader} needs a point forecast, which is the level 0.5, but the "
                f"levels are {listed(levels)}. Add those rows, or choose a metric such as 'wis'."
            )

    def _spread(
        self, predictions: list[Prediction], refuse_missing: bool
    ) -> dict[Hashable, list[Prediction]]:
        """Give each prediction's models. Among several predictions, a name is (column, model)."""
        distinct = {prediction.name: prediction for prediction in predictions}
        models_of = {}
        for label, prediction in distinct.items():
            names = self._pivot.models
            if len(distinct) > 1:
                names = [(label, model) for model in names]
            models_of[label] = self._models(prediction, names, refuse_missing)
        return models_of

    def _models(
        self, prediction: Prediction, names: list[Hashable], refuse_missing: bool
    ) -> list[Prediction]:
        pivot, column = self._pivot, prediction.column
        by_level = pivot.spread(*values_of(self.frame, column), refuse_missing)
        points = by_level[0]
        if pivot.levels:
            median = matching(MEDIAN, pivot.levels)
            # Without a median the metrics read only quantiles, and zeros drop no row.
            points = (
                np.zeros_like(points) if median is None else by_level[pivot.levels.index(median)]
            )

        def of_each_model(name: Hashable, source: Source) -> list[Source]:
            if is_same_for_all_models(name):
                return [source] * len(names)
            if source.given is Place.ROWS:
                by_model = by_level[pivot.levels.index(source.name)]  # type: ignore[arg-type]
            else:
                by_model = pivot.by_model(*values_of(self.frame, source), refuse_missing)
            return [source.holding(values) for values in by_model]

        extra = {name: of_each_model(name, source) for name, source in prediction.extra.items()}
        return [
            Prediction(
                Source(column.argument, model, points[position], is_label=False),
                {name: sources[position] for name, sources in extra.items()},
            )
            for position, model in enumerate(names)
        ]

    def _baseline(
        self, column: Source, predictions: list[Prediction], extra: ExtraColumns
    ) -> Prediction:
        """Take a label for a model's name, or else for a column on which the models agree."""
        name = column.name
        if column.is_label:
            for model in predictions:
                if model.name == name:
                    return model._replace(column=model.column._replace(argument="baseline"))
            if name not in self.frame.columns:
                models = [model.name for model in predictions]
                raise KeyError(f"baseline: there is no model {name!r}. {suggestion(name, models)}")
        return extra.of_baseline(self._shared(column), [])

    def _shared(self, source: Source) -> Source:
        if source.is_label:
            return source
        values, described = values_of(self.frame, source)
        return source.holding(self._pivot.shared(KeyColumn(None, values, described)).array)

    def _shared_key(self, key: object, argument: str) -> object:
        if is_label(key):
            return key
        column = resolve(self.frame, key, argument)
        return column._replace(values=self._pivot.shared(column))
