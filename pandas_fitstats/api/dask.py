"""``ddf.fit``: the methods on a Dask DataFrame, lazily."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import pandas as pd

from pandas_fitstats.api.accessor import HIDDEN_COLUMN, NotAColumn, refuse_own_grouping
from pandas_fitstats.api.methods import Methods
from pandas_fitstats.arguments.options import Options, OptionSet
from pandas_fitstats.pipeline.chunks import (
    Partial,
    check_streamable,
    combine,
    finish,
    labels_to_read,
    summarise,
)
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.support.extras import require
from pandas_fitstats.support.threads import single_threaded

require("dask.dataframe", "dask")

from dask.dataframe.api import (  # type: ignore[attr-defined]  # noqa: E402
    GroupBy,
    SeriesGroupBy,
    new_collection,
)
from dask.dataframe.extensions import register_dataframe_accessor  # noqa: E402
from dask.delayed import delayed  # noqa: E402


class DaskFit(Methods[Any], NotAColumn):
    """The methods of ``df.fit`` that return a DataFrame. Call ``compute()`` on the result."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    @property
    def _front(self) -> Front[Any]:
        return _DaskFront(self._frame)

    def _hides_a_column(self) -> bool:
        return "fit" in self._frame.columns

    def _advice(self, name: str) -> str:
        advice = super()._advice(name)
        return f"{advice} {HIDDEN_COLUMN}" if self._hides_a_column() else advice


class DaskGroupByFit(DaskFit):
    """The methods of ``ddf.fit``, with the ``by``, ``sort`` and ``dropna`` of a groupby."""

    def __init__(self, grouped: Any) -> None:
        super().__init__(grouped.obj)
        self._grouped = grouped

    @property
    def _front(self) -> Front[Any]:
        return _DaskGroupByFront(self._grouped)


class _DaskFront(Front[Any]):
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def schema(self) -> pd.DataFrame:
        return self._frame._meta

    @single_threaded()
    def run(self, plan: Plan) -> Any:
        check_streamable(plan)
        # The call runs on the empty schema first, which checks it and gives the result's dtypes.
        no_cells = finish([summarise(self.schema(), plan, None)], plan)
        empty_result = plan.empty_report(no_cells).iloc[:0]
        parts = self._only(labels_to_read(plan, self.schema)).map_partitions(
            _summarise,
            [plan],  # in a list, which Dask passes on as it is
            meta=_boxed(),
            enforce_metadata=False,
            clear_divisions=True,
        )
        return parts.reduction(
            _unchanged,
            combine=_combine,
            combine_kwargs={"plan": plan},
            aggregate=_finish,
            aggregate_kwargs={"plan": plan},
            meta=empty_result,
            token="fit",
        )

    def then(self, result: Any, step: Callable[[pd.DataFrame], Any]) -> Any:
        (only_partition,) = result.to_delayed()
        return delayed(step)(only_partition)

    def _only(self, named: Collection[Hashable]) -> Any:
        """Select the columns that a call names, so that Dask reads no others."""
        labels = self._frame.columns
        if labels.nlevels > 1:  # Dask's optimiser cannot select among these
            return self._frame
        return self._frame[[label for label in labels if label in named]]


class _DaskGroupByFront(_DaskFront):
    def __init__(self, grouped: Any) -> None:
        self._grouped = grouped
        # A key such as ddf["day"].dt.year becomes a column, and gets its name back in the result.
        self._by: list[Any] = []
        self._computed_keys: dict[str, Any] = {}
        for position, key in enumerate(grouped.by):
            is_computed = hasattr(key, "ndim")
            label = f"__key_{position}" if is_computed else key
            self._by.append(label)
            if is_computed:
                self._computed_keys[label] = new_collection(key)
        frame = _before_selection(grouped)
        super().__init__(frame.assign(**self._computed_keys) if self._computed_keys else frame)

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        refuse_own_grouping(given)
        # Dask has None where these were left out, and pandas then sorts and drops.
        sort = self._grouped.sort is None or bool(self._grouped.sort)
        dropna = self._grouped.dropna is None or bool(self._grouped.dropna)
        return super().options({**given, "by": self._by, "sort": sort, "dropna": dropna}, taken)

    def default_variables(self) -> pd.DataFrame:
        """Keep to the columns that were selected, as pandas does."""
        return self._grouped.obj._meta

    def run(self, plan: Plan) -> Any:
        result = super().run(plan)
        for label, key in self._computed_keys.items():
            name = "key" if key.name is None else key.name
            while name in result.columns:
                name = f"{name}_key"
            result = result.rename(columns={label: name})
        return result

    def then(self, result: Any, step: Callable[[pd.DataFrame], Any]) -> Any:
        names = {label: key.name for label, key in self._computed_keys.items()}
        return super().then(result, step).rename_axis(index=names)


def _before_selection(grouped: Any) -> Any:
    """Give the frame with all its columns. Dask narrows it to those selected, unlike pandas."""
    expression = grouped.obj.expr
    was_narrowed = grouped._slice is not None and type(expression).__name__ == "Projection"
    return new_collection(expression.frame) if was_narrowed else grouped.obj


def _fit_of_groupby(grouped: Any) -> DaskGroupByFit:
    if isinstance(grouped, SeriesGroupBy):
        raise AttributeError("fit needs a DataFrame, with an actual and a predicted column.")
    if "fit" in grouped.obj.columns:
        return grouped["fit"]
    return DaskGroupByFit(grouped)


def _boxed(*parts: Partial) -> pd.DataFrame:
    """Dask passes frames between tasks, so a partial travels as the cell of one."""
    cells = pd.Series(None, range(len(parts)), object)
    for position, part in enumerate(parts):
        cells.array[position] = part
    return cells.to_frame("partial")


def _unchanged(box: pd.DataFrame) -> pd.DataFrame:
    return box


@single_threaded()
def _summarise(frame: pd.DataFrame, plans: list[Plan], partition_info: Any = None) -> pd.DataFrame:
    (plan,) = plans
    return _boxed(summarise(frame, plan, f"partition {partition_info['number']}"))


@single_threaded()
def _combine(box: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    return _boxed(combine(list(box["partial"]), plan))


@single_threaded()
def _finish(box: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    return plan.report([Batch.of_all(finish(list(box["partial"]), plan))])


register_dataframe_accessor("fit")(DaskFit)  # type: ignore[no-untyped-call]
GroupBy.fit = property(_fit_of_groupby, doc=DaskGroupByFit.__doc__)  # type: ignore[attr-defined]
