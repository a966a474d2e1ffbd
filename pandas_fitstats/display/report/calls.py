"""The calls behind a report. Each is planned as the user's own would be, and written down."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import as_text
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.methods.compare import plan_comparison
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.methods.slices.options import Search
from pandas_fitstats.methods.slices.plan import plan_slices
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.hints import maker_of
from pandas_fitstats.request.options import OptionSet
from pandas_fitstats.request.quantiles import quantiles_read
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan

_MOST_LISTED = 50
_OF_GROUPS = ("by", "sort")
SomePlan = TypeVar("SomePlan", bound=PredictionPlan)


class CallKeys(NamedTuple):
    """The keys of one call, and how a user would write them."""

    keys: Sequence[Any] = ()  # as the front end has them
    code: str = ""
    frame_code: str = "df"
    dropna: bool = False
    sort: bool = True


_WHOLE = CallKeys()


class Calls:
    def __init__(
        self,
        front: FrameFront,
        actual: ColumnsLike,
        predicted: ColumnsLike,
        given: Mapping[str, Any],
    ) -> None:
        self.front, self.actual, self.predicted = front, actual, predicted
        self._shared = {name: value for name, value in given.items() if name not in _OF_GROUPS}
        self.written: list[tuple[str, str]] = []  # what each call is for, and its code

    def summary(
        self,
        purpose: str,
        metrics: Sequence[Metric],
        grouping: CallKeys = _WHOLE,
        **changes: Any,
    ) -> Scores:
        options = self._options(option_sets.SUMMARY, metrics, changes)
        plan = plan_scores(self.front, self.actual, self.predicted, list(metrics), options)
        self._write(
            purpose, "summary", self.predicted, {"metrics": list(metrics), **options}, grouping
        )
        return self._grouped(plan, grouping)

    def compare(self, purpose: str, metric: Metric, **changes: Any) -> Scores:
        options = self._options(option_sets.COMPARE, [metric], changes)
        plan = plan_comparison(self.front, self.actual, self.predicted, metric, options)
        self._write(purpose, "compare", self.predicted, {"metric": metric, **options}, _WHOLE)
        return self._grouped(plan, _WHOLE)

    def slices(self, purpose: str, model: object, search: Search, metric: Metric) -> PredictionPlan:
        """Search for one model, unless a long frame has them all in one column."""
        predicted = self.predicted
        if not self.front.has_models:
            sources = self.front.sources(predicted, "predicted")
            (source,) = (source for source in sources if source.name == model)
            predicted = source.name if source.is_label else {source.name: source.given}
        units = self._shared.get("cluster")
        if units is None:
            units = self._shared.get("over")
        options = self._options(option_sets.SLICES, [metric], {"baseline": None, "cluster": units})
        plan = plan_slices(self.front, self.actual, predicted, search, metric, options)
        arguments = {"features": search.features, "metric": metric, **options}
        self._write(purpose, "slices", predicted, arguments, _WHOLE)
        return self._grouped(plan, _WHOLE)

    def _options(
        self, taken: OptionSet, metrics: Sequence[Metric], changes: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Pass on those of the report's options that this call has a use for."""
        options = {**self._shared, **changes}
        if not any(map(quantiles_read, metrics)):
            options["quantiles"] = None
        if options["ci"] is None:
            options |= {"cluster": None, "serial": None}
        return {
            name: value for name, value in options.items() if name in taken and value is not None
        }

    def _write(
        self,
        purpose: str,
        method: str,
        predicted: object,
        options: Mapping[str, Any],
        grouping: CallKeys,
    ) -> None:
        arguments = [code_of(self.actual), code_of(predicted)]
        if grouping.keys:
            arguments.append(f"by={grouping.code}")
        if grouping.dropna and "dropna" not in options:
            arguments.append("dropna=True")
        arguments += [f"{name}={code_of(value)}" for name, value in options.items()]
        fit = f"{grouping.frame_code}.fit{'.long(...)' if self.front.has_models else ''}"
        self.written.append((purpose, f"{fit}.{method}({', '.join(arguments)})"))

    def _grouped(self, plan: SomePlan, grouping: CallKeys) -> SomePlan:
        """Replace the keys, also those that a groupby has put into every plan."""
        dropna = grouping.dropna or bool(self._shared.get("dropna"))
        keys = replace(plan.keys, by=list(grouping.keys), dropna=dropna, sort=grouping.sort)
        return replace(plan, keys=keys)


def code_of(value: object) -> str:
    """Write an argument as Python. Values that have no short form stand in angle brackets."""
    if isinstance(value, KeyColumn):  # from a groupby
        return code_of(value.grouper or value.name)
    if isinstance(value, Metric):
        if value.name in METRICS:
            return repr(value.name)
        return maker_of(value.name) or f"<metric {as_text(value.name)}>"
    if isinstance(value, pd.Grouper):
        parts = {name: getattr(value, name, None) for name in ("key", "level", "freq")}
        parts["freq"] = getattr(parts["freq"], "freqstr", None)
        given = [f"{name}={code_of(part)}" for name, part in parts.items() if part is not None]
        return f"pd.Grouper({', '.join(given)})"
    if isinstance(value, Mapping):
        return f"{{{_some([f'{code_of(key)}: {code_of(item)}' for key, item in value.items()])}}}"
    if isinstance(value, list):
        return f"[{_some([code_of(item) for item in value[: _MOST_LISTED + 1]])}]"
    if is_label(value):
        return as_text(repr(value.item() if isinstance(value, np.generic) else value))
    return f"<{type(value).__name__}>"


def _some(items: list[str]) -> str:
    return ", ".join(items if len(items) <= _MOST_LISTED else [*items[:_MOST_LISTED], "..."])
