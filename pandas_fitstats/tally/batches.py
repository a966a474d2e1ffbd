"""A few models at a time, since the cells of many together can outgrow the frame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pandas_fitstats.tally.plan import PredictionPlan
from pandas_fitstats.tally.reading import FrameReader, PredictionReader
from pandas_fitstats.tally.tally import Tally

_FEWEST_MODELS = 8  # as many as share a pass over the rows
_CELLS = 1 << 18  # of all models of a batch, unless the fewest have more


class Batch(NamedTuple):
    positions: list[int]  # of its predictions among those of the call
    reader: FrameReader | None
    tally: Tally | None = None  # if it is already made

    def cells(self) -> Tally:
        """Make the pass over the rows only now, when the batch before has been let go."""
        if self.tally is not None:
            return self.tally
        assert self.reader is not None, "The cells come from chunks or from a reader."
        return self.reader.tally


def one_batch(cells: Tally, reader: FrameReader | None) -> list[Batch]:
    return [Batch(list(range(len(cells.moments))), reader, cells)]


def batches_of(reader: FrameReader, plan: PredictionPlan) -> Iterator[Batch]:
    """Where the cells are the result's own groups, all models come at once."""
    cells = min(reader.grouping.codes.size, len(reader.frame))
    most = max(_CELLS // max(cells, 1), _FEWEST_MODELS)
    has_cells_to_spare = plan.keys.over or (plan.keys.cluster and plan.leaves_units_out)
    if has_cells_to_spare and len(plan.columns) > most and isinstance(reader, PredictionReader):
        for positions, batch in reader.batches(most):
            yield Batch(positions, batch)
    else:
        reader.refuse_no_overlap()
        yield Batch(list(range(len(plan.columns))), reader)
