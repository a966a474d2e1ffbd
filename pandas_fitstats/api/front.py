"""What a front end provides. Each method only describes a request and a plan."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import pandas as pd

from pandas_fitstats.request.call import Request, parse_request
from pandas_fitstats.scoring.plan import SCORES, Plan
from pandas_fitstats.scoring.reading import FrameReader

Result = TypeVar("Result")
Labels: TypeAlias = Hashable | Sequence[Hashable]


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

    def _request(
        self,
        actual: Labels,
        predicted: Labels,
        metrics: Any,
        options: Mapping[str, Any],
        **extra: Any,
    ) -> Request:
        return parse_request(actual, predicted, metrics, self._complete(options), **extra)


class InMemory(Front[pd.DataFrame]):
    """A front end that can look at its rows again."""

    @abstractmethod
    def _data(self, request: Request) -> pd.DataFrame:
        """Give the frame that holds what a request names."""

    def _read(self, request: Request, reader: type[FrameReader] = FrameReader) -> FrameReader:
        return reader(self._data(request), request)

    def _run(self, request: Request, plan: Plan = SCORES) -> pd.DataFrame:
        reader = self._read(request, plan.reader)
        return plan.report(reader.tally, request, reader)
