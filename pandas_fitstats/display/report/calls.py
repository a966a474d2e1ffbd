"""The calls behind a report. Each is planned as the user's own would be, and written down."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Prediction, Source
from pandas_fitstats.arguments.options import OptionSet
from pandas_fitstats.arguments.quantile_levels import quantiles_read
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.methods.breaks import BreakSearch, plan_break_search
from pandas_fitstats.methods.compare import plan_comparison
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.methods.slicing.findings import Search
from pandas_fitstats.methods.slicing.slices import plan_slices
from pandas_fitstats.metrics import hit_rate
from pandas_fitstats.metrics.metric import Counting, Metric
from pandas_fitstats.metrics.table import metric_named
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.support.checks import is_label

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
        self._of_groups = {name: given[name] for name in _OF_GROUPS if name in given}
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
        self._write(purpose, "summary", {"metrics": list(metrics), **options}, grouping)
        return self._grouped(plan, grouping)

    def with_baseline(self, purpose: str, plan: PredictionPlan) -> PredictionPlan:
        """Score the baseline as one more model."""
        columns, baseline = plan.columns, plan.columns.baseline
        assert baseline is not None, "The report has one."
        if not baseline.column.is_label:  # a Series may bear the name of a model
            baseline = baseline._replace(column=baseline.column._replace(name="the baseline"))
        predictions = [*columns.predictions, baseline]
        options = {"metrics": plan.metrics, **self._options(option_sets.SUMMARY, plan.metrics, {})}
        written = [one.name if one.column.is_label else one.column.given for one in predictions]
        self._write(purpose, "summary", options, _WHOLE, (code_of(self.actual), code_of(written)))
        actuals = columns.actuals[:1] * len(predictions)
        return replace(plan, columns=replace(columns, actuals=actuals, predictions=predictions))

    def compare(self, purpose: str, metric: Metric, **changes: Any) -> Scores:
        options = self._options(option_sets.COMPARE, [metric], changes)
        plan = plan_comparison(self.front, self.actual, self.predicted, metric, options)
        self._write(purpose, "compare", {"metric": metric, **options}, _WHOLE)
        return self._grouped(plan, _WHOLE)

    def slices(
        self,
        purpose: str,
        model: Hashable,
        search: Search,
        metric: Metric,
        frame_code: str = "df",
        **changes: Any,
    ) -> PredictionPlan:
        """Search for one model, unless a long frame has them all in one column."""
        predicted = self.predicted
        if not self.front.has_models:
            sources = self.front.sources(predicted, "predicted")
            (source,) = (source for source in sources if source.name == model)
            predicted = source.name if source.is_label else {source.name: source.given}
        units = self._shared.get("cluster")
        changes |= {
            "baseline": None,
            "cluster": self._shared.get("over") if units is None else units,
        }
        options = self._options(option_sets.SLICES, [metric], changes)
        plan = plan_slices(self.front, self.actual, predicted, search, metric, options)
        arguments = {"features": search.features, "metric": metric, "top": search.top, **options}
        columns = code_of(self.actual), code_of(predicted)
        self._write(purpose, "slices", arguments, CallKeys(frame_code=frame_code), columns)
        return self._grouped(plan, _WHOLE)

    def break_search(self, purpose: str, on: Any, metric: Metric, groups: CallKeys) -> BreakSearch:
        options = self._options(option_sets.CHANGE, [metric], self._times_as_units())
        self._write(purpose, "change", {"on": on, "metric": metric, **options}, groups)
        options |= self._of_groups
        return plan_break_search(self.front, self.actual, self.predicted, on, metric, options)

    def gap_search(
        self, purpose: str, on: Any, search: BreakSearch, groups: CallKeys
    ) -> tuple[BreakSearch, pd.DataFrame] | None:
        """Turn a search to the share of the actuals that have a prediction, if some have none."""
        frame, columns = self.front.data(search), search.columns

        def gaps(source: Source) -> np.ndarray:
            return np.asarray(pd.isna(values_of(frame, source)[0]))

        actual = columns.actuals[0]
        has_actual = ~gaps(actual)
        marks = [one.column.holding(gaps(one.column) & has_actual) for one in columns.predictions]
        if not any(mark.given.any() for mark in marks):
            return None
        columns = replace(
            columns,
            actuals=[actual.holding(np.where(has_actual, 0, np.nan))] * len(marks),
            predictions=[Prediction(mark, {}) for mark in marks],
            baseline=None,
            weights=None,
        )
        scoring: dict[str, Any] = {
            "columns": columns,
            "metrics": [hit_rate(0)],
            "counting": Counting(),
        }
        given = self._options(option_sets.CHANGE, [], self._times_as_units())
        options: dict[str, Any] = {
            name: given[name] for name in given if name in ("ci", "cluster", "serial")
        }
        written = f"0 * df[{code_of(self.actual)}]", f"df[{code_of(self.predicted)}].isna()"
        self._write(
            purpose, "change", {"on": on, "metric": hit_rate(0), **options}, groups, written
        )
        return replace(search, change=replace(search.change, **scoring), **scoring), frame

    def _times_as_units(self) -> dict[str, Any]:
        """Other clusters would let one bad day pass for a break."""
        return {} if self._shared.get("serial") is False else {"cluster": None, "serial": None}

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
        options: Mapping[str, Any],
        grouping: CallKeys,
        columns: tuple[str, str] | None = None,
    ) -> None:
        arguments = list(columns or map(code_of, (self.actual, self.predicted)))
        if grouping.keys:
            arguments.append(f"by={grouping.code}")
        if grouping.dropna and "dropna" not in options:
            arguments.append("dropna=True")
        if not grouping.sort:
            arguments.append("sort=False")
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
        with suppress(ValueError):
            if (known := metric_named(value.name)) and known.name == value.name:
                return repr(value.name)
        return f"<metric {as_text(value.name)}>"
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
