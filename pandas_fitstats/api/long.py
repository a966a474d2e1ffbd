"""``df.fit.long``: the methods on a frame with one row per model and observation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from pandas_fitstats.api.methods import FrameMethods
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.keys import KeyColumn, resolve, time_key
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.request.columns import Prediction, Predictions, Variables
from pandas_fitstats.request.keys import KeysLike
from pandas_fitstats.request.options import Options, OptionSet
from pandas_fitstats.request.sources import ColumnsLike, Source
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.support.labels import is_label, suggestion
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import Plan

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class LongFit(FrameMethods):
    """The methods of ``df.fit``, on the predictions of each model. Make it with ``df.fit.long``."""

    def __init__(self, front: FrameFront, model: KeysLike, ids: KeysLike) -> None:
        self._long = _LongFront(front, model, ids)

    @property
    def _front(self) -> FrameFront:
        return self._long


class _LongFront(FrameFront):
    """Makes plans for the pivoted frame, which has one row per observation.

    Predictions become a column of values per model. Other values and keys keep one value per
    observation, and ``data`` does the same for the columns that a plan names by label.
    """

    def __init__(self, front: FrameFront, model: KeysLike, ids: KeysLike) -> None:
        from pandas_fitstats.inputs.pivot import Pivot

        # The pivot notes where each row belongs, so later edits must not reach this frame.
        super().__init__(front.frame.copy(deep=not _COPIES_ON_WRITE))
        self._rows, self._ids = front, front.key_list(ids, "id")
        self._pivot = Pivot(self.frame, front.key_list(model, "model"), self._ids)

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        return self._rows.options(given, taken)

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

    def predictions(
        self,
        actual: ColumnsLike,
        predicted: ColumnsLike,
        options: Options,
        metrics: Sequence[Metric],
        arguments: tuple[str, str] = ("actual", "predicted"),
    ) -> Predictions:
        """Put the models in the place of the column that holds their predictions."""
        given = super().predictions(actual, predicted, options, metrics, arguments)
        columns = [prediction.column for prediction in given.predictions]
        models_of = self._spread(columns, refuse_missing=given.missing == "raise")
        shared = {actual.name: self._shared(actual) for actual in _distinct(given.actuals)}

        actuals, predictions = [], []
        for source, prediction in zip(given.actuals, given.predictions, strict=True):
            for model in models_of[prediction.name]:
                actuals.append(shared[source.name])
                predictions.append(Prediction(model, prediction.further))
        baseline = given.baseline and self._baseline(given.baseline, predictions)
        return replace(given, actuals=actuals, predictions=predictions, baseline=baseline)

    def challengers(self, columns: Predictions) -> Predictions:
        """Leave out the model that is the baseline."""
        if columns.baseline is None:
            return columns
        values = columns.baseline.column.given
        others = [i for i, one in enumerate(columns.predictions) if one.column.given is not values]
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
            models_of = self._spread(sources, refuse_missing=False)
            return [model for models in models_of.values() for model in models]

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
        if plan.keys.window and plan.keys.window.on is None:
            frame.index = pd.Index(pivot.shared(time_key(self.frame, plan.keys.window)))
        elif plan.ci is not None and len(self._ids) == 1:  # which may put the units in time
            ids = pivot.shared(resolve(self.frame, self._ids[0], "id"), check=False)
            frame.index = pd.Index(ids.array, tupleize_cols=False)
        return frame

    def _spread(self, columns: list[Source], refuse_missing: bool) -> dict[Hashable, list[Source]]:
        """Give each column's values by model. Among several columns, a name is (column, model)."""
        columns, models_of = _distinct(columns), {}
        for column in columns:
            by_model = self._pivot.spread(*values_of(self.frame, column), refuse_missing)
            names = self._pivot.models
            if len(columns) > 1:
                names = [(column.name, model) for model in names]
            models_of[column.name] = [
                Source(column.argument, name, values, is_label=False)
                for name, values in zip(names, by_model, strict=True)
            ]
        return models_of

    def _baseline(self, baseline: Prediction, predictions: list[Prediction]) -> Prediction:
        """Take a label for a model's name, or else for a column on which the models agree."""
        name = baseline.name
        if baseline.column.is_label:
            for model in predictions:
                if model.name == name:
                    return model._replace(column=model.column._replace(argument="baseline"))
            if name not in self.frame.columns:
                models = [model.name for model in predictions]
                raise KeyError(f"baseline: there is no model {name!r}. {suggestion(name, models)}")
        return baseline._replace(column=self._shared(baseline.column))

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


def _distinct(sources: list[Source]) -> list[Source]:
    return list({source.name: source for source in sources}.values())
