"""The steps that answer a checked call: read the frame, sum its rows, and report on the sums."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.columns import Predictions
from pandas_fitstats.arguments.limits import check_result_rows
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.pipeline.cells import Cells
from pandas_fitstats.pipeline.reader import Batch, Encode, FrameReader, PredictionReader


@dataclass(eq=False, repr=False, kw_only=True)
class Plan(Call):
    """Each method has a subclass, which adds its own options. Every front end can run any plan."""

    takes_batches = False  # its report can take a few models at a time

    @property
    def checks_repeats(self) -> bool:
        """Say if its intervals would count an observation that is scored again as a new one."""
        return True

    def answer(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take the steps of a call on a frame. Chunks merge their cells before the last one."""
        reader = self.read(frame)
        batches = self.sum(reader)
        return self.report(batches)

    @abstractmethod
    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> FrameReader:
        """Find the columns in a frame or in one chunk, and turn its keys into codes."""

    def sum(self, reader: FrameReader) -> Iterable[Batch]:
        """Make the pass over the rows."""
        if self.ci is not None and self.checks_repeats:
            from pandas_fitstats.pipeline.repeats import refuse_repeated_observations

            refuse_repeated_observations(reader)
        if self.takes_batches and isinstance(reader, PredictionReader) and reader.has_many_cells():
            return reader.sum_in_batches()
        cells = reader.sum()
        reader.refuse_no_overlap()
        return [Batch.of_all(cells, reader)]

    @abstractmethod
    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        """Evaluate the moments, and build the result."""

    def empty_report(self, cells: Cells) -> pd.DataFrame:
        """Give the result's columns from the cells of no rows, as Dask needs them."""
        return self.report([Batch.of_all(cells)])


@dataclass(eq=False, repr=False, kw_only=True)
class PredictionPlan(Plan):
    """A plan that reads pairs of an actual and a prediction."""

    columns: Predictions

    def check_size(self, groups: float) -> None:
        check_result_rows(groups * len(self.columns) * max(len(self.metrics), 1))

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PredictionReader:
        return PredictionReader(frame, self, encode)
