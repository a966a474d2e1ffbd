"""The plan of ``corr``, whose result has one row per group and pair of columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.methods.corr.correlations import of_batches, of_cells
from pandas_fitstats.methods.corr.reading import PairReader
from pandas_fitstats.methods.corr.result import as_matrix, as_pairs
from pandas_fitstats.methods.relating import ROBUST_NEEDS_CLUSTER
from pandas_fitstats.request.columns import Variables
from pandas_fitstats.request.limits import MAX_RESULT_ROWS
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.layout import Layout
from pandas_fitstats.tally.plan import Encode, Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.repeats import refuse_repeated_observations
from pandas_fitstats.tally.tally import Tally


@dataclass(eq=False, repr=False, kw_only=True)
class CorrelationPlan(Plan):
    """Each x goes with each y or, without any y, with each x after it."""

    columns: Variables
    robust: bool  # its errors are the jackknife's, and not the textbook's
    adjust: str | None
    wide: bool

    @property
    def is_ranked(self) -> bool:
        return self.metrics[0].needs_rows

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    @property
    def takes_pairs_apart(self) -> bool:
        """Say if the intervals need each pair's own rows."""
        return self.rows_are_units or (self.robust and self.is_ranked)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each pair's y and x as positions in their lists. A matrix has its diagonal too."""
        if self.columns.y:
            x, y = np.divmod(np.arange(self._pair_count), len(self.columns.y))
        else:
            x, y = np.triu_indices(len(self.columns.x), 0 if self.wide else 1)
        return y, x

    @property
    def _pair_count(self) -> int:
        count = len(self.columns.x)
        return count * len(self.columns.y) if self.columns.y else count * (count - 1) // 2

    def needs_rows(self) -> str | None:
        if self.is_ranked:
            return (
                f"method={self.metrics[0].name!r} needs all rows of a group at once, which chunks "
                "and Dask cannot give it. Use df.fit.corr for it, or method='pearson'."
            )
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def check_size(self, groups: float) -> None:
        pairs = self._pair_count
        if groups * pairs > MAX_RESULT_ROWS:
            raise ValueError(
                f"corr would need {groups * pairs:,.0f} correlations, of "
                f"{pairs:,} pairs in {groups:,.0f} group(s) or cluster(s), and the limit "
                f"is {MAX_RESULT_ROWS:,}. Name fewer columns, pass other=, or use fewer keys."
            )

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PairReader:
        return PairReader(frame, self, encode)

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        assert isinstance(reader, PairReader), "A plan answers its own reader."
        if self.robust:
            for column in reader.crossing.columns:
                refuse_repeated_observations(reader, column)
        return self._result(*of_batches(reader), reader)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        assert reader is None or isinstance(reader, PairReader), "A plan answers its own reader."
        return self._result(*of_cells(cells, self, reader), reader)

    def _result(self, layout: Layout, grids: Grids, reader: PairReader | None) -> pd.DataFrame:
        if self.wide:
            return as_matrix(layout, grids["value"], self)
        return as_pairs(layout, grids, self, reader)
