"""Models that have no row in common, so that missing="common" would leave nothing to score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pandas_fitstats.inputs.samples import SharedRows
from pandas_fitstats.loops.sample import Column, Sample
from pandas_fitstats.request.columns import Columns, Predictions
from pandas_fitstats.support.threads import blocks

_BLOCK = 1 << 16


class Overlap(NamedTuple):
    """For each pair of columns, whether some row has its actual and..."""

    common: np.ndarray  # all predictions of that actual
    itself: np.ndarray  # its own prediction
    others: np.ndarray  # all the other predictions

    @classmethod
    def of(cls, samples: Sequence[SharedRows], pairs: int, rows: int) -> Overlap:
        """Look at the rows of these samples. The pairs of any others are known to overlap."""
        marks = np.ones((3, pairs), bool)
        for sample, positions in samples:
            if len(positions) > 1:
                parts = blocks(rows, _BLOCK)
                by_block = [_in_block(sample, len(positions), part) for part in parts]
                marks[:, positions] = np.any(by_block, axis=0)
        return cls(*marks)

    @classmethod
    def union(cls, parts: Sequence[Overlap]) -> Overlap:
        return cls(*np.any(parts, axis=0))

    def refuse_none(self, columns: Columns) -> None:
        deprived = self.itself & ~self.common
        if not isinstance(columns, Predictions) or not deprived.any():
            return
        actual = columns.actuals[int(deprived.argmax())].name
        rivals = np.array([other.name == actual for other in columns.actuals])
        empty, lone_obstacles = rivals & ~self.itself, rivals & self.others
        blamed = next(marks for marks in (empty, lone_obstacles, rivals) if marks.any())
        names = ", ".join(repr(columns.predictions[i].name) for i in np.flatnonzero(blamed))
        raise ValueError(
            f"{columns.predictions[0].column.argument}: the gaps in {names} leave no row on which "
            'all models can be scored. Use missing="pairwise" to score each on its own rows.'
        )


def _in_block(sample: Sample, models: int, rows: slice) -> np.ndarray:
    def missing(column: Column) -> np.ndarray:
        values, mask = column(rows)
        return np.isnan(values) if mask is None else mask | np.isnan(values)

    shared = [sample.actual, *sample.predictions[models:], *filter(None, [sample.weights])]
    present = ~np.any([missing(column) for column in shared], axis=0)
    gaps = np.array([missing(column)[present] for column in sample.predictions[:models]])
    count = gaps.sum(axis=0)
    common, itself, others = np.broadcast_to(count == 0, gaps.shape), ~gaps, count == gaps
    return np.array([marks.any(axis=1) for marks in (common, itself, others)])
