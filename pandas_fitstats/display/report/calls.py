"""The calls behind a report, each planned as the user's own would be and written down, and the
times by which they cluster and group.
"""

from __future__ import annotations

import math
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
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.inputs.samples import values_of
from pandas_fitstats.inputs.times import UnreadableTimesError, read_times, time_columns, time_levels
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

_MOST_UNITS, _POOLED_UNITS = 10_000, 1500  # more times than the first are pooled into the second
_MOST_GAPS = 0.1  # a column with more, such as the date of a cancellation, is not the rows' time
_DAY = 86_400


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
        """The times are always its units, or one bad day could pass for a break."""
        options = self._options(option_sets.CHANGE, [metric], {"cluster": None, "serial": None})
        self._write(purpose, "change", {"on": on, "metric": metric, **options}, groups)
        options |= self._of_groups
        return plan_break_search(self.front, self.actual, self.predicted, on, metric, options)

    def gap_search(
        self, purpose: str, on: Any, search: BreakSearch, groups: CallKeys
    ) -> BreakSearch | None:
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
        share = [hit_rate(0)]
        change = replace(search.change, columns=columns, metrics=share, counting=Counting())
        written = f"0 * df[{code_of(self.actual)}]", f"df[{code_of(self.predicted)}].isna()"
        options = {"on": on, "metric": share[0], "ci": change.ci}
        self._write(purpose, "change", options, groups, written)
        return replace(search, change=change, columns=columns, metrics=share, counting=Counting())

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


class _Length(NamedTuple):
    frequency: str
    name: str
    seconds: float


_LENGTHS = [
    _Length("s", "second", 1),
    _Length("min", "minute", 60),
    _Length("10min", "ten minutes", 600),
    _Length("h", "hour", 3600),
    _Length("6h", "six hours", _DAY / 4),
    _Length("D", "day", _DAY),
    _Length("7D", "week", 7 * _DAY),
    _Length("MS", "month", 30 * _DAY),
    _Length("QS", "quarter", 91 * _DAY),
    _Length("YS", "year", math.inf),
]


class TimeAxis(NamedTuple):
    key: KeyColumn  # on the user's rows
    grouping: CallKeys
    name: str  # as in "by week"
    place: str  # as in "lowest in the week from 2024-03-03"


class Times:
    """A column or an index of times, or of steps such as years, horizons or durations."""

    def __init__(self, front: FrameFront, **where: Any) -> None:
        """``where`` is a Grouper's ``key`` or ``level``, or nothing for a plain index."""
        self._front, self._where = front, where
        self._key = where.get("key", pd.Grouper(**where))
        self.is_column = "key" in where
        self._column = column = resolve(front.frame, self._key, "on")
        self.label, self.name = column.name, as_text("time" if column.name is None else column.name)

        times = read_times(column.values, column.described)
        self.are_numbers = times is None
        values = pd.Index(column.values) if times is None else times
        if isinstance(values, pd.CategoricalIndex):
            values = pd.Index(np.asarray(values))
        self._values = pd.Series(values.array, front.frame.index, name=column.name, copy=False)
        self._distinct = self._values.drop_duplicates().dropna()
        if self.are_numbers and len(self._distinct) and values.dtype.kind not in "iuf":
            raise TypeError(
                f"{column.described} must hold times, or numbers such as years, not values like "
                f"{self._distinct.iloc[0]!r:.80}. Read times with pd.to_datetime."
            )

    def dates_the_rows(self) -> bool:
        self._front.key_list(self._column, "on")  # raises if the models of a long frame disagree
        return len(self._distinct) > 1 and self._values.isna().mean() <= _MOST_GAPS

    def units(self) -> Any:
        """Give the key of clusters. Of very many times, neighbours would be pooled anyway."""
        if len(self._distinct) <= _MOST_UNITS or isinstance(self._values.dtype, pd.PeriodDtype):
            return self._key
        bulk = self._distinct.quantile([0.01, 0.99])  # a stray time must not make the periods long
        if self.are_numbers:
            step = _round_step(np.ptp(bulk) / _POOLED_UNITS)
            return self._values // step * step
        length = _length_for(bulk, _POOLED_UNITS)
        return pd.Grouper(**self._where, freq=length.frequency if length.seconds < _DAY else "D")

    def periods(self, most: int) -> TimeAxis:
        """Bin the times, if there are more than so many."""
        values, distinct = self._values, self._distinct
        column = f"df[{code_of(self._key)}]" if self.is_column else "df.index"
        code, frame_code, name, place, grouper = code_of(self._key), "df", self.name, "at", None
        if len(distinct) > most and self.are_numbers:
            step = _round_step(np.ptp(distinct[np.isfinite(distinct)].astype(float)) / most)
            values, code = values // step * step, f"{column} // {step} * {step}"
            name, place = f"{name}, in steps of {step:g}", "in the step from"
        elif len(distinct) > most:
            if isinstance(values.dtype, pd.PeriodDtype):  # a Grouper cannot bin these
                values, distinct = (pd.Series(one.dt.to_timestamp()) for one in (values, distinct))
                frame_code = "df.to_timestamp()"
                if self.is_column:
                    frame_code = f"df.assign(**{{{code}: {column}.dt.to_timestamp()}})"
            length = _length_for(distinct, most)
            grouper = pd.Grouper(**self._where, freq=length.frequency)
            code, name, place = code_of(grouper), length.name, f"in the {length.name} from"
        key = KeyColumn(self.label, values, "on", grouper) if len(distinct) > most else self._column
        grouping = CallKeys(self._front.key_list([key], "on"), code, frame_code)
        return TimeAxis(key, grouping, name, place)


def times_in(front: FrameFront, by: Sequence[Any]) -> list[Times]:
    """Find the index of times, or else the columns of times. The keys of groups are none."""
    groups = [key.name for key in by if isinstance(key, KeyColumn) and key.grouper is None]
    groups += filter(is_label, by)

    def usable(places: list[dict[str, Any]]) -> list[Times]:
        found = []
        for where in places:
            with suppress(ValueError):  # no call has named them, so none raises
                times = Times(front, **where)
                found += [times] if times.dates_the_rows() and times.label not in groups else []
        return found

    index, levels = front.frame.index, []
    with suppress(UnreadableTimesError):  # an interval that needs them says so itself
        levels = [{"level": index.names[at] or at} for at in time_levels(index)]
    of_index = usable([level if index.nlevels > 1 else {} for level in levels])
    return of_index[:1] or usable([{"key": label} for label in time_columns(front.frame)])


def _round_step(least: float) -> float:
    """Give the next of 1, 2 and 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _length_for(times: pd.Series, most: int) -> _Length:
    """Choose the shortest usual period, of which at most so many cover the times."""
    seconds = (times.max() - times.min()).total_seconds() / most
    if times.dtype.kind == "m" and seconds > _DAY:  # durations have no calendar
        days = _round_step(seconds / _DAY)
        return _Length(f"{days}D", f"{days} days", days * _DAY)
    return next(length for length in _LENGTHS if length.seconds >= seconds)
