"""What a front end provides. Each method only describes a request and a plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.methods.tidy import SCORES
from pandas_fitstats.request.call import Request, Sources, parse_request
from pandas_fitstats.request.metrics import MetricList
from pandas_fitstats.request.values import Named, by_content
from pandas_fitstats.tally.overlap import Overlap
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader

Result = TypeVar("Result")
Given = TypeVar("Given")
Labels: TypeAlias = Hashable | Sequence[Hashable]
Column: TypeAlias = "Hashable | pd.Series[Any] | np.ndarray | ExtensionArray"
Columns: TypeAlias = "Column | Sequence[Column] | Mapping[Any, Column] | pd.DataFrame"

_ARRAYS = np.ndarray, ExtensionArray


class Front(ABC, Generic[Result]):
    """Says where the rows come from."""

    @abstractmethod
    def _schema(self) -> pd.DataFrame:
        """Give a frame with the columns and dtypes of the data, on which a default may depend."""

    @abstractmethod
    def _run(self, request: Request, plan: Plan = SCORES) -> Result: ...

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Add what the front end itself knows to the options of a call."""
        return options

    def _by_content(self, given: Columns) -> Columns:
        """Tell labels from values where the type does not. A list holds labels here."""
        return by_content(given, self._schema) if isinstance(given, _ARRAYS) else given

    def _request(
        self,
        actual: Columns,
        predicted: Columns,
        metrics: MetricList | None,
        options: Mapping[str, Any],
        **extra: Any,
    ) -> Request:
        actual, predicted = self._by_content(actual), self._by_content(predicted)
        if isinstance(baseline := options.get("baseline"), list):
            options = {**options, "baseline": self._by_content(baseline)}
        request = parse_request(actual, predicted, metrics, self._complete(options), **extra)
        if any(source.values for source in request.sources):
            return self._with_values(request)
        return request

    def _with_values(self, request: Request) -> Request:
        """Accept a request that holds values in the place of labels."""
        argument = next(source.argument for source in request.sources if source.values)
        raise TypeError(
            f"{argument} must name columns here, since a Series, an array or a dict cannot follow "
            "the chunks. Add the values to the data as a column and pass its label."
        )

    def _score(self, request: Request) -> Result:
        """Give the scores of a request, or with ``over`` their averages."""
        if not request.over:
            return self._run(request)
        from pandas_fitstats.methods.over import averaged

        return self._run(request.before_averaging(), Plan(partial(averaged, request)))


class InMemory(Front[pd.DataFrame]):
    """A front end that can look at its rows again."""

    @abstractmethod
    def _data(self, request: Request) -> pd.DataFrame:
        """Give the frame that holds what a request names."""

    def _by_content(self, given: Columns) -> Columns:
        return by_content(given, self._schema)

    def _in_order(self, values: Given, argument: str) -> Given:
        """Put values that were given by position in the order of the front end's rows."""
        return values

    def _with_values(self, request: Request) -> Request:
        def in_order(source: Named) -> Named:
            values = {name: self._in_order(x, source.argument) for name, x in source.values.items()}
            return source._replace(values=values)

        return replace(request, sources=Sources(*map(in_order, request.sources)))

    def _read(
        self, request: Request, reader: Callable[..., FrameReader] = FrameReader
    ) -> FrameReader:
        found = reader(self._data(request), request)
        if len(request.pairs) > 1:
            rows = found.grouping.codes.rows
            Overlap.of(found.samples, found.tally.moments, rows).refuse_none(request)
        return found

    def _run(self, request: Request, plan: Plan = SCORES) -> pd.DataFrame:
        reader = self._read(request, plan.reader)
        return plan.report(reader.tally, request, reader)
