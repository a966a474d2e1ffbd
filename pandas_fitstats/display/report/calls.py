"""The calls behind a report. Each is planned as the user's own would be, and written down."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.hints import maker_of
from pandas_fitstats.arguments.options import OptionSet
from pandas_fitstats.arguments.quantile_levels import quantiles_read
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.report.phrases import counted
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.methods.compare import plan_comparison
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.methods.slicing.findings import Search
from pandas_fitstats.methods.slicing.slices import plan_slices
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.units import holds_times
from pandas_fitstats.support.checks import is_label

_MOST_LISTED = 50
_OF_GROUPS = ("by", "sort")
SomePlan = TypeVar("SomePlan", bound=PredictionPlan)

_FEWEST, _MOST = 12, 100  # periods that a figure may have, by how many rows there are
_ROWS_PER_PERIOD = 20
_MOST_UNITS, _POOLED_UNITS = 10_000, 1500  # more times than the first are pooled into the second
_DAY = 86_400
_ENDS_IN_A_ZONE = re.compile(r":\d\d.*(Z|[+-][\d:]+)$")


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


class _Length(NamedTuple):
    frequency: str
    name: str
    seconds: float
    place: str = "in the {name} from"  # the words before the label that pandas gives a period


_LENGTHS = [
    _Length("s", "second", 1),
    _Length("min", "minute", 60),
    _Length("10min", "ten minutes", 600),
    _Length("h", "hour", 3600),
    _Length("6h", "six hours", _DAY / 4),
    _Length("D", "day", _DAY, "on"),
    _Length("W", "week", 7 * _DAY, "in the week ending"),
    _Length("MS", "month", 30 * _DAY),
    _Length("QS", "quarter", 91 * _DAY),
    _Length("YS", "year", math.inf),
]
_FIXED = [length for length in _LENGTHS if length.frequency in ("s", "min", "h", "D")]


class TimeAxis(NamedTuple):
    grouping: CallKeys
    name: str  # as in "by week"
    place: str  # as in "lowest in the week ending 2024-03-03"


class _Converted(NamedTuple):
    values: pd.Series
    code: str = ""  # that converts the column, which stands as {}
    place: str = "at"


class Times:
    """The column ``on``: times, or steps such as years, horizons or durations."""

    def __init__(self, front: FrameFront, on: Hashable) -> None:
        self._front, self._on = front, on
        values = resolve(front.frame, on, "on").values.array
        if isinstance(values, pd.Categorical):
            values = pd.Series(values.categories).reindex(values.codes).array  # -1 gives a gap
        self._values = pd.Series(values, front.frame.index, name=on)
        self._distinct = self._values.dropna().drop_duplicates()
        self.are_steps = self._distinct.dtype.kind in "iufm"
        if len(self._distinct) and not (self.are_steps or holds_times(self._distinct)):
            raise TypeError(
                f"on: column {on!r} must hold times, or numbers such as years, not values like "
                f"{self._distinct.iloc[0]!r:.80}. Read times with pd.to_datetime."
            )

    @cached_property
    def _converted(self) -> _Converted:
        """Make timestamps of text and of periods, which cannot be binned."""
        if isinstance(self._values.dtype, pd.PeriodDtype):
            starts = pd.Series(self._values.dt.to_timestamp())
            return _Converted(starts, "{}.dt.to_timestamp()", "in the period from")
        if self._distinct.empty or not isinstance(first := self._distinct.iloc[0], str):
            return _Converted(self._values)
        # Daylight saving gives one column two offsets, which only UTC can hold together.
        has_zone = bool(_ENDS_IN_A_ZONE.search(first))
        return _Converted(
            pd.to_datetime(self._values, format="ISO8601", utc=has_zone),
            f"pd.to_datetime({{}}, format='ISO8601'{', utc=True' if has_zone else ''})",
            "in the month from" if len(first) == len("2024-01") else "at",
        )

    def units(self) -> object:
        """Give the key of clusters. Of very many times, neighbours would be pooled anyway."""
        if len(self._distinct) <= _MOST_UNITS:
            return self._on
        values, is_converted = self._converted.values, bool(self._converted.code)
        if values.dtype.kind not in "Miuf":
            return self._on
        # A stray time must not make the periods long.
        bulk = (values if is_converted else self._distinct).quantile([0.01, 0.99])
        if values.dtype.kind != "M":
            return values // _round_step(np.ptp(bulk) / _POOLED_UNITS)
        if not is_converted:
            return pd.Grouper(key=self._on, freq=_length_for(bulk, _POOLED_UNITS).frequency)
        return values.dt.floor(_fixed_length_for(bulk, _POOLED_UNITS).frequency)

    def periods(self, rows: int) -> TimeAxis:
        most = int(np.clip(rows // _ROWS_PER_PERIOD, _FEWEST, _MOST))
        values, conversion, place = self._converted
        label = code_of(self._on)
        frame_code = "df"
        if conversion:
            frame_code = f"df.assign(**{{{label}: {conversion.format(f'df[{label}]')}}})"

        code, name, grouper = label, as_text(self._on), None
        if len(self._distinct) > most and values.dtype.kind in "iuf":
            finite = self._distinct[np.isfinite(self._distinct)].astype(float)
            step = _round_step(np.ptp(finite) / most)
            values, code = values // step * step, f"df[{label}] // {step} * {step}"
            name, place = f"{name}, in steps of {step:g}", "in the step from"
        elif len(self._distinct) > most:
            choose = _fixed_length_for if values.dtype.kind == "m" else _length_for
            length = choose(values if conversion else self._distinct, most)
            grouper = pd.Grouper(key=self._on, freq=length.frequency)
            code, name, place = code_of(grouper), length.name, length.place.format(name=length.name)
        keys = self._front.key_list([KeyColumn(self._on, values, "on", grouper)], "on")
        return TimeAxis(CallKeys(keys, code, frame_code), name, place)


def _round_step(least: float) -> float:
    """Give the next of 1, 2 and 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _length_for(times: pd.Series, most: int) -> _Length:
    """Choose the shortest usual period, of which at most so many cover the times."""
    seconds = (times.max() - times.min()).total_seconds() / most
    return next(length for length in _LENGTHS if length.seconds >= seconds)


def _fixed_length_for(times: pd.Series, most: int) -> _Length:
    """Choose a round count of seconds, minutes, hours or days, since durations have no calendar."""
    seconds = max((times.max() - times.min()).total_seconds() / most, 1)
    unit = [length for length in _FIXED if length.seconds <= seconds][-1]
    count = math.ceil(_round_step(seconds / unit.seconds))
    name = f"steps of {counted(count, unit.name)}"
    return _Length(f"{count}{unit.frequency}", name, count * unit.seconds, "in the step from")
