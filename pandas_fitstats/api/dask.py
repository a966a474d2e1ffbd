"""``ddf.fit``: the methods on a Dask DataFrame, lazily."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from pandas_fitstats.api.groupby import refuse_own_grouping
from pandas_fitstats.api.methods import Methods
from pandas_fitstats.api.not_a_column import HIDDEN_COLUMN, NotAColumn
from pandas_fitstats.request.options import Options, OptionSet
from pandas_fitstats.support.extras import require
from pandas_fitstats.support.threads import single_threaded
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.partial import Partial, check_streamable, combine, finish, summarise
from pandas_fitstats.tally.plan import Plan

require("dask.dataframe", "dask")

from dask.dataframe.api import (  # type: ignore[attr-defined]  # noqa: E402
    GroupBy,
    SeriesGroupBy,
    new_collection,
)
from dask.dataframe.extensions import register_dataframe_accessor  # noqa: E402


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
        empty = summarise(self.schema(), plan, None)
        meta = plan.empty_report(finish([empty], plan)).iloc[:0]
        parts = self._columns(plan.labels()).map_partitions(
            _summarise,
            [plan],
            meta=_boxed(),
            enforce_metadata=False,
            clear_divisions=True,
        )
        given = {"plan": plan}
        return parts.reduction(
            _same, combine=_combine, aggregate=_finish, meta=meta,
            combine_kwargs=given, aggregate_kwargs=given, token="fit",
        )  # fmt: skip

    def _columns(self, named: Collection[Any]) -> Any:
        labels = self._frame.columns
        if labels.nlevels > 1:  # Dask's optimiser cannot select among these
            return self._frame
        return self._frame[[label for label in labels if label in named]]


class _DaskGroupByFront(_DaskFront):
    def __init__(self, grouped: Any) -> None:
        self._grouped = grouped
        # A key such as ddf["day"].dt.year becomes a column, and gets its name back in the result.
        self._by = [
            f"__key_{i}" if hasattr(key, "ndim") else key for i, key in enumerate(grouped.by)
        ]
        keys = zip(self._by, grouped.by, strict=True)
        self._derived = {label: new_collection(key) for label, key in keys if label is not key}
        super().__init__(grouped.obj.assign(**self._derived) if self._derived else grouped.obj)

    def run(self, plan: Plan) -> Any:
        result = super().run(plan)
        for label, key in self._derived.items():
            name = "key" if key.name is None else key.name
            while name in result.columns:
                name = f"{name}_key"
            result = result.rename(columns={label: name})
        return result

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        refuse_own_grouping(given)
        grouped = self._grouped  # Dask has None where sort and dropna were left out
        sort, dropna = (flag is None or bool(flag) for flag in (grouped.sort, grouped.dropna))
        return super().options({**given, "by": self._by, "sort": sort, "dropna": dropna}, taken)


def _of_groupby(grouped: Any) -> Any:
    if isinstance(grouped, SeriesGroupBy):
        raise AttributeError("fit needs a DataFrame, with an actual and a predicted column.")
    return grouped["fit"] if "fit" in grouped.obj.columns else DaskGroupByFit(grouped)


def _boxed(*parts: Partial) -> pd.DataFrame:
    """Dask passes frames between tasks, so a partial travels as the cell of one."""
    cells = pd.Series(None, range(len(parts)), object)
    for position, part in enumerate(parts):
        cells.array[position] = part
    return cells.to_frame("partial")


def _same(box: pd.DataFrame) -> pd.DataFrame:
    return box


@single_threaded()
def _summarise(frame: pd.DataFrame, call: list[Plan], partition_info: Any = None) -> pd.DataFrame:
    return _boxed(summarise(frame, call[0], f"partition {partition_info['number']}"))


@single_threaded()
def _combine(box: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    return _boxed(combine(list(box["partial"]), plan))


@single_threaded()
def _finish(box: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    return plan.report(finish(list(box["partial"]), plan), None)


register_dataframe_accessor("fit")(DaskFit)  # type: ignore[no-untyped-call]
GroupBy.fit = property(_of_groupby, doc=DaskGroupByFit.__doc__)  # type: ignore[attr-defined]
