"""A front end says where the rows come from, and so what a call's arguments mean."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Literal, TypeVar

import pandas as pd

from pandas_fitstats.arguments.columns import (
    ColumnsLike,
    Prediction,
    Predictions,
    Source,
    Variables,
    numbers_as_values,
    pair_up,
    parse_baseline,
    parse_sources,
    parse_weights,
    texts_as_labels,
)
from pandas_fitstats.arguments.keys import Keys, Window
from pandas_fitstats.arguments.metrics import refuse_actual_as_weights
from pandas_fitstats.arguments.options import Options, OptionSet, checked_options
from pandas_fitstats.inputs.extra_columns import ExtraColumns
from pandas_fitstats.inputs.key_columns import KeyColumn, as_keys
from pandas_fitstats.inputs.samples import hold_same_numbers
from pandas_fitstats.inputs.times import time_levels
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import FrameReader
from pandas_fitstats.support.checks import as_list

Result = TypeVar("Result", covariant=True)


class Front(ABC, Generic[Result]):
    """A method makes its plan from the front end's options, keys and columns, and runs it there."""

    has_models = False  # one column of predictions stands for a column per model

    @abstractmethod
    def schema(self) -> pd.DataFrame:
        """Give a frame with the columns and dtypes of the data, on which a default may depend."""

    @abstractmethod
    def run(self, plan: Plan) -> Result: ...

    def then(self, result: Any, step: Callable[[pd.DataFrame], Any]) -> Any:
        """Take a further step on what ``run`` gave, which may be lazy."""
        return step(result)

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        return checked_options(given, taken)

    def keys(
        self,
        options: Options,
        *,
        side: Any = None,
        within: Any = None,
        window: Window | None = None,
    ) -> Keys:
        over = self.key_list(options["over"], "over")
        cluster = self.key_list(options["cluster"], "cluster")
        if options["serial"] and len(cluster or over) > 1:
            raise ValueError(
                "serial=True needs one key whose values have an order, but cluster or over has "
                "several. Combine them into one column, such as a date."
            )
        keys = Keys(
            side=side,
            over=over,
            by=self.key_list(options["by"], "by"),
            cluster=cluster,
            within=self.key_list(within, "within"),
            window=window,
            dropna=options["dropna"],
            sort=options["sort"],
            totals=options["totals"],
            serial=options["serial"],
        )
        if over and options["ci"] is not None and (timed := self._with_index_as_cluster(keys)):
            return timed
        return keys

    def row_index(self) -> pd.Index:
        """Give the index of the rows that a plan reads, or at least one of its type."""
        return self.schema().index

    def on_index_of_times(self, keys: Keys) -> Keys | None:
        """Give the keys under which errors allow for an index of times, if that rule applies."""
        return self._with_index_as_cluster(keys)

    def _time_level(self, keys: Keys) -> int | None:
        if keys.serial is False or keys.inner:
            return None
        return next(iter(time_levels(self.row_index())), None)

    def _with_index_as_cluster(self, keys: Keys) -> Keys | None:
        if (level := self._time_level(keys)) is None:
            return None
        return replace(keys, cluster=[pd.Grouper(level=level)], cluster_is_index=True)

    def predictions(
        self,
        actual: ColumnsLike,
        predicted: ColumnsLike,
        options: Options,
        metrics: Sequence[Metric],
        arguments: tuple[str, str] = ("actual", "predicted"),
        scores_baseline: bool = True,
    ) -> Predictions:
        """Pair the columns up. ``arguments`` are the method's own names for the first two.

        A baseline that only metrics such as ``r2_baseline`` read needs no quantiles.
        """
        actuals, columns = pair_up(
            self.sources(actual, arguments[0]), self.sources(predicted, arguments[1])
        )
        if weights := parse_weights(options["weights"]):
            refuse_actual_as_weights(metrics, actuals, partial(self.are_equal, weights))
        baseline = parse_baseline(self.by_content(options["baseline"]))
        bare = Predictions(
            actuals=actuals,
            predictions=[Prediction(column, {}) for column in columns],
            baseline=baseline and Prediction(self.admitted(baseline), {}),
            weights=self.weights(options),
            weight_kind=options["weight_kind"],
            missing=options["missing"],
        )
        quantiles = options["quantiles"]
        extra = ExtraColumns(metrics, quantiles, scores_baseline, self.schema, self.admitted)
        return self.completed(bare, extra)

    def completed(self, columns: Predictions, extra: ExtraColumns) -> Predictions:
        """Give each prediction the extra columns that the metrics read."""
        return extra.added_to(columns)

    def challengers(self, columns: Predictions) -> Predictions:
        """Give the predictions that are to be tested against the baseline."""
        return columns

    def variables(
        self, x: list[Source], y: list[Source], options: Options, by_model: Literal["x", "y"] = "x"
    ) -> Variables:
        """``by_model`` says which of the lists stands for a column per model in a long frame."""
        return Variables(
            x=x,
            y=y,
            weights=self.weights(options),
            weight_kind=options["weight_kind"],
            missing=options["missing"],
        )

    def default_variables(self) -> pd.DataFrame:
        """Give a frame with the columns among which ``corr`` finds its default."""
        return self.schema()

    def sources(self, given: ColumnsLike, argument: str) -> list[Source]:
        return [self.admitted(source) for source in parse_sources(self.by_content(given), argument)]

    def is_list(self, given: ColumnsLike) -> bool:
        """Say if an argument lists columns, even if only one."""
        return isinstance(self.by_content(given), list | pd.Index | Mapping | pd.DataFrame)

    def weights(self, options: Options) -> Source | None:
        weights = parse_weights(options["weights"])
        return weights and self.admitted(weights)

    def are_equal(self, one: Source, other: Source) -> bool:
        return one.is_label and other.is_label and one.name == other.name

    def key_list(self, given: Any, argument: str) -> list[Any]:
        return as_list(given)

    def by_content(self, given: ColumnsLike) -> ColumnsLike:
        """Tell labels from values where the type does not."""
        return texts_as_labels(given, self.schema)

    def admitted(self, source: Source) -> Source:
        """Refuse values that this front end cannot match with its rows."""
        if not source.is_label:
            raise TypeError(
                f"{source.argument} must name columns here, since a Series, an array or a dict "
                "cannot follow the chunks. Add the values to the data and pass the column's label."
            )
        return source


class FrameFront(Front[pd.DataFrame]):
    """A frame in memory, whose rows can be looked at again."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def schema(self) -> pd.DataFrame:
        return self.frame

    def data(self, plan: Plan) -> pd.DataFrame:
        """Give the frame that holds what a plan names."""
        return self.frame

    def on_index_of_times(self, keys: Keys) -> Keys | None:
        return None if self._time_level(keys) is None else keys  # the rows stay the units

    def _with_index_as_cluster(self, keys: Keys) -> Keys | None:
        if (level := self._time_level(keys)) is None:
            return None
        times = self.row_index().get_level_values(level)
        if times.is_unique or times.isna().all():  # no time joins two values of over
            return None
        if times.hasnans:  # a cluster drops such rows, but the index must not change the value
            times = times.fillna(times.dropna()[0])
        cluster = KeyColumn("the index" if times.name is None else times.name, times, "cluster")
        return replace(keys, cluster=[cluster], cluster_is_index=True)

    def read(self, plan: Plan) -> FrameReader:
        return plan.read(self.data(plan))

    def run(self, plan: Plan) -> pd.DataFrame:
        return plan.answer(self.data(plan))

    def on_rows(self, by_pair: pd.DataFrame, is_list: bool) -> pd.Series | pd.DataFrame:
        """Put a column for each pair, with a value for each row of ``data``, on the user's rows."""
        by_pair.index = self.frame.index
        return by_pair if is_list else by_pair.iloc[:, 0]

    def are_equal(self, one: Source, other: Source) -> bool:
        return super().are_equal(one, other) or hold_same_numbers(self.frame, one, other)

    def key_list(self, given: Any, argument: str) -> list[Any]:
        if given is None:
            return []
        return as_list(as_keys(self.frame, given))

    def by_content(self, given: ColumnsLike) -> ColumnsLike:
        if given is None or isinstance(given, str):
            return given
        return numbers_as_values(super().by_content(given), self.schema)

    def admitted(self, source: Source) -> Source:
        return source
