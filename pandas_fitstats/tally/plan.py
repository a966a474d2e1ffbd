"""A checked call, and the two steps that answer it: read the rows, and report on their tally."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import pandas as pd

from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.request.columns import Columns, Predictions
from pandas_fitstats.request.further import Computed
from pandas_fitstats.request.keys import Keys
from pandas_fitstats.request.limits import check_result_rows
from pandas_fitstats.request.metrics import needs_of, why_rows_are_needed
from pandas_fitstats.request.options import Options
from pandas_fitstats.stats.metric import Counting, Metric
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.reading import FrameReader, PredictionReader
from pandas_fitstats.tally.tally import Tally

Encode: TypeAlias = Callable[[KeyColumn], Encoding]


@dataclass(eq=False, repr=False, kw_only=True)
class Plan(ABC):
    """Each method has a subclass, which adds its own options. Every front end can run any plan.

    Change only a copy, with ``replace``. A frozen class would slow the import.
    """

    columns: Columns
    keys: Keys
    counting: Counting
    ci: float | None
    metrics: Sequence[Metric] = ()

    @abstractmethod
    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> FrameReader:
        """Make the pass over a frame, or over one chunk."""

    @abstractmethod
    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        """Make the result. There is no reader where the rows came in chunks."""

    @abstractmethod
    def check_size(self, groups: float) -> None:
        """Refuse a result of so many groups, if it is past the limit."""

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        """Report on a frame in memory. A method may take its cells a few models at a time."""
        reader.refuse_no_overlap()
        return self.report(reader.tally, reader)

    def check_cells(self, cells: float) -> None:
        """Refuse so many combinations of the keys that get a score."""
        self.check_size(cells)

    def empty_report(self, cells: Tally) -> pd.DataFrame:
        """Give the result's columns from a tally of no rows, as Dask needs them."""
        return self.report(cells, None)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.metrics, weighted=self.columns.weights is not None)

    def reads(self, need: str) -> bool:
        return any(need in metric.needs for metric in self.metrics)

    @property
    def is_paired(self) -> bool:
        """Say if each prediction is tested against the baseline."""
        return False

    @property
    def leaves_units_out(self) -> bool:
        """Say if the jackknife runs, on the rows, clusters or periods of each group."""
        return self.ci is not None and not self.keys.over

    @property
    def rows_are_units(self) -> bool:
        return self.leaves_units_out and not self.keys.inner and not self.keys.window

    def needs_rows(self) -> str | None:
        """Say why one pass over chunks cannot answer the call, if it cannot."""
        if why := why_rows_are_needed(self.metrics, "a pass over chunks or Dask partitions"):
            return why
        for source in self.columns.sources():
            if isinstance(source.given, Computed) and (why := source.given.needs_rows()):
                return why
        if self.rows_are_units:
            return (
                "Intervals and compare need cluster= here, since the rows are read only once. "
                "Name a column that puts the rows in blocks, such as a day or a batch number."
            )
        return None

    def labels(self) -> dict[Hashable, str]:
        """List every column that the call reads by its label, with an argument that names it."""
        labels = {}
        for source in self.columns.with_weights():
            if source.is_label:
                labels[source.name] = source.argument
            elif isinstance(source.given, Computed):
                labels |= source.given.labels()
        for argument, key in self.keys.every():
            label = key.key if isinstance(key, pd.Grouper) else key  # type: ignore[attr-defined]
            if label is not None and is_label(label):
                labels[label] = argument
        return labels


@dataclass(eq=False, repr=False, kw_only=True)
class PredictionPlan(Plan):
    """A plan that reads pairs of an actual and a prediction."""

    columns: Predictions

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PredictionReader:
        return PredictionReader(frame, self, encode)

    def check_size(self, groups: float) -> None:
        check_result_rows(groups * len(self.columns) * max(len(self.metrics), 1))


def counting_of(options: Options) -> Counting:
    frequency = options["weights"] is not None and options["weight_kind"] == "frequency"
    return Counting(frequency, options["min_n"], options["n_params"] or 0)
