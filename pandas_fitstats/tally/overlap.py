"""Models that have no row in common, so that missing="common" would leave nothing to score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.sample import Sample
from pandas_fitstats.request.call import Request
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.support.threads import blocks


class Overlap(NamedTuple):
    """For each pair of columns, whether some row has its actual and..."""

    common: np.ndarray  # all predictions of that actual
    own: np.ndarray  # its own prediction
    others: np.ndarray  # all the other predictions

    @classmethod
    def of(
        cls, samples: Sequence[tuple[Sample, list[int]]], moments: Sequence[Moments], rows: int
    ) -> "Overlap":
        """Look at the rows again only where the pass over them has found none to use."""
        found = np.ones((3, len(moments)), bool)
        for sample, positions in samples:
            if len(positions) > 1 and not any(moments[i].n.any() for i in positions):
                each = [_in_block(sample, len(positions), part) for part in blocks(rows, 1 << 16)]
                found[:, positions] = np.any(each, axis=0)
        return cls(*found)

    @classmethod
    def union(cls, parts: Sequence["Overlap"]) -> "Overlap":
        return cls(*np.any(parts, axis=0))

    def refuse_none(self, request: Request) -> None:
        if self.common.all() or not (deprived := self.own & ~self.common).any():
            return
        actual = request.pairs[int(deprived.argmax())][0]
        rivals = np.array([y == actual for y, _ in request.pairs])
        blamed = next(x for x in (rivals & ~self.own, rivals & self.others, rivals) if x.any())
        names = ", ".join(repr(request.pairs[i][1]) for i in np.flatnonzero(blamed))
        raise ValueError(
            f"{request.sources.predicted.argument}: the gaps in {names} leave no row on which all "
            'models can be scored. Use missing="pairwise" to score each on its own rows.'
        )


def _in_block(sample: Sample, models: int, rows: slice) -> np.ndarray:
    def missing(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        return np.isnan(values) if mask is None else mask | np.isnan(values)

    shared = [sample.actual, *sample.predictions[models:], *filter(None, [sample.weights])]
    present = ~np.any([missing(*column(rows)) for column in shared], axis=0)
    gaps = np.array([missing(*column(rows))[present] for column in sample.predictions[:models]])
    count = gaps.sum(axis=0)
    common, own, others = np.broadcast_to(count == 0, gaps.shape), ~gaps, count == gaps
    return np.array([marked.any(axis=1) for marked in (common, own, others)])
