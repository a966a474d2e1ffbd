"""``df.fit.long``: the methods on a frame with one row per model and observation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.api.diagnosis import Slices
from pandas_fitstats.api.front import Columns, Given, InMemory
from pandas_fitstats.api.methods import Methods
from pandas_fitstats.api.not_a_column import no_method
from pandas_fitstats.api.options import Keys
from pandas_fitstats.api.relations import Relations
from pandas_fitstats.api.reports import Reports
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.keys import KeyColumn, as_keys, key_columns, resolve
from pandas_fitstats.inputs.samples import named_values
from pandas_fitstats.request.call import Request, Sources, as_list
from pandas_fitstats.request.metrics import MetricList
from pandas_fitstats.request.values import Named, parse_columns
from pandas_fitstats.support.labels import is_label, suggestion

if TYPE_CHECKING:
    from pandas_fitstats.inputs.pivot import Pivot

_Models = dict[Hashable, np.ndarray]  # each one's prediction for each observation


class _Observations(InMemory, Relations[pd.DataFrame]):
    """A long frame as one row per observation, with the columns on which its models agree."""

    def __init__(self, front: InMemory, frame: pd.DataFrame, pivot: Pivot) -> None:
        self._front, self._frame, self._pivot = front, frame, pivot

    def _schema(self) -> pd.DataFrame:
        return self._frame

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Keep one value per observation of what is given by row. ``_data`` does so for labels."""
        completed = dict(self._front._complete(options))
        for argument in ("by", "over", "cluster"):
            if (keys := as_keys(self._frame, completed.get(argument))) is not None:
                shared = [self._shared_key(key, argument) for key in as_list(keys)]
                completed[argument] = shared if isinstance(keys, list) else shared[0]
        if not is_label(weights := completed.get("weights")):
            values = lookup.per_row(self._frame, weights, "weights")
            completed["weights"] = self._pivot.shared(KeyColumn(None, values, "weights")).array
        return completed

    def _shared_key(self, key: object, argument: str) -> object:
        if is_label(key):
            return key
        column = resolve(self._frame, key, argument)
        return column._replace(values=self._pivot.shared(column))

    def _data(self, request: Request) -> pd.DataFrame:
        columns = {
            label: self._pivot.shared_column(label, argument)
            for label, argument in _labels_read(request).items()
        }
        if request.others:  # slices writes a groupby's keys into its queries, if they are columns
            places = [*self._frame.columns, *self._frame.index.names]
            for key in request.by:
                named = isinstance(key, KeyColumn) and key.name is not None
                if named and places.count(key.name) == 1:
                    column = resolve(self._frame, key.name, "by")
                    columns.setdefault(key.name, self._pivot.shared(column, check=False))
        frame = pd.DataFrame(dict(enumerate(columns.values())), range(len(self._pivot)), copy=False)
        frame.columns = pd.Index(list(columns), dtype=object, tupleize_cols=False)
        if request.window and request.window.on is None:
            (times,) = key_columns(self._frame, replace(request, by=[]))
            frame.index = pd.Index(self._pivot.shared(times))
        return frame


class LongFit(_Observations, Methods[pd.DataFrame], Reports, Slices):
    """The methods of ``df.fit``, on the predictions of each model. Make it with ``df.fit.long``."""

    def __init__(self, front: InMemory, model: Keys, ids: Keys) -> None:
        from pandas_fitstats.inputs.pivot import Pivot

        frame = front._schema().copy(deep=False)  # so that later changes cannot move its rows
        for argument, keys in (("model", model), ("id", ids)):
            for key in as_list(keys):
                front._in_order(key, argument)
        super().__init__(front, frame, Pivot(frame, model, ids))

    def corr(
        self, columns: Columns | None = None, other: Columns | None = None, **options: Any
    ) -> pd.DataFrame:
        """Correlate the models with each other, or other columns with each model.

        Parameters
        ----------
        columns, other : label, Series or array, or a list or dict of them
            The last that is given holds the predictions, and stands for a column per model.
        **options
            As in ``df.fit.corr``.

        Examples
        --------
        >>> log = pd.DataFrame({"model": list("aaabbb"), "day": [1, 2, 3] * 2})
        >>> log["forecast"] = [1, 2, 3, 1, 3, 2]
        >>> log.fit.long(model="model", id="day").corr("forecast")
           x  y   metric  value reason  n  n_dropped
        0  a  b  pearson    0.5    NaN  3          0
        """
        if columns is None:
            raise ValueError(
                "corr needs columns on a long frame. Name the predictions to correlate the models "
                "with each other, or a column and then the predictions."
            )
        observations = _Observations(self._front, self._frame, self._pivot)
        first = parse_columns(self._by_content(columns), "columns")
        last = first if other is None else parse_columns(self._by_content(other), "other")
        models = _joined(self._spread(last, refuse_missing=False))
        if other is None:
            return observations.corr(models, **options)
        shared = {name: self._shared(name, first) for name in first.names}
        return observations.corr(shared, models, **options)

    if not TYPE_CHECKING:  # a type checker should still report unknown methods

        def __getattr__(self, name: str) -> NoReturn:
            raise no_method(name, "Other metrics come from summary(metrics=...).")

    def _in_order(self, values: Given, argument: str) -> Given:
        return self._front._in_order(values, argument)

    def _request(
        self,
        actual: Columns,
        predicted: Columns,
        metrics: MetricList | None,
        options: Mapping[str, Any],
        **extra: Any,
    ) -> Request:
        """Put the models in the place of the column that holds their predictions."""
        request = super()._request(actual, predicted, metrics, options, **extra)
        spread = self._spread(request.sources.predicted, request.missing == "raise")
        models = _joined(spread)
        pairs = [(y, model) for y, column in request.pairs for model in spread[column]]
        if request.comparison and not request.sources.baseline.values:
            pairs = [(y, model) for y, model in pairs if model != request.baseline]
        if not pairs:
            raise ValueError(
                f"baseline: {request.baseline!r} is the only model, so there is none to compare."
            )
        sources = Sources(
            self._with_shared_values(request.sources.actual),
            Named(request.sources.predicted.argument, list(models), models),
            self._baseline(request, models),
        )
        return replace(request, pairs=pairs, sources=sources)

    def _spread(self, source: Named, refuse_missing: bool) -> dict[Hashable, _Models]:
        """Give each column's values by model. Among several columns, a name is (column, model)."""
        spread: dict[Hashable, _Models] = {}
        columns = dict.fromkeys(source.names)
        for column in columns:
            rows = self._pivot.spread(*named_values(self._frame, column, source), refuse_missing)
            names = [(column, x) if len(columns) > 1 else x for x in self._pivot.models]
            spread[column] = dict(zip(names, rows, strict=True))
        return spread

    def _baseline(self, request: Request, models: _Models) -> Named:
        name, source = request.baseline, request.sources.baseline
        if name is None or source.values:
            return self._with_shared_values(source)
        if name in models:
            return source._replace(values={name: models[name]})
        if name not in self._frame.columns:
            raise KeyError(f"baseline: there is no model {name!r}. {suggestion(name, models)}")
        return source._replace(values={name: self._shared(name, source)})

    def _with_shared_values(self, source: Named) -> Named:
        return source._replace(values={name: self._shared(name, source) for name in source.values})

    def _shared(self, name: Hashable, source: Named) -> ExtensionArray:
        values, described = named_values(self._frame, name, source)
        return self._pivot.shared(KeyColumn(None, values, described)).array


def _joined(spread: Mapping[Hashable, _Models]) -> _Models:
    return {name: values for models in spread.values() for name, values in models.items()}


def _labels_read(request: Request) -> dict[Hashable, str]:
    """Give the labels of the columns that a request reads, each with an argument that names it."""
    actual = request.sources.actual
    given = {
        actual.argument: [name for name in actual.names if name not in actual.values],
        "weights": [request.weights],
        "scale": request.needs.columns,
        "cluster": as_list(request.cluster),
        "on": [request.window and request.window.on],
    }
    listed = [*given.items(), *request.others.items()]
    named = request.named_keys + [(argument, key) for argument, keys in listed for key in keys]
    return {key: argument for argument, key in named if key is not None and is_label(key)}
