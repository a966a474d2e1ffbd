"""The pass over rows in NumPy: terms for a cache-sized block, added up with ``np.add.at``.

Rounding grows with the length of a running sum, so those are kept short. A group with many rows
in a block is summed pairwise instead, and sums are carried over once they have a few dozen terms.
"""

import numpy as np

from pandas_fitstats.numeric.rows import Block
from pandas_fitstats.numeric.terms import Needs, Sums, carry, is_usable, row_faults, row_terms

BLOCK = 1 << 14
_CARRY_FROM = 32
_LONGEST_CHAIN = 256
_PAIRWISE_CHAIN = 24  # NumPy's pairwise sums round about as much as this many additions


class Table:
    """Running sums per group."""

    may_have_tiny = None  # this loop does not look

    def __init__(
        self, size: int, needs: Needs, predictions: int, anchors: np.ndarray | None
    ) -> None:
        self.size, self.needs = size, needs
        self.anchors = np.full((1 + predictions, size), np.nan) if anchors is None else anchors
        self.recent, self.total = np.zeros((2, needs.width(predictions), size))
        self.n_recent, self.n_total, self.dropped = np.zeros((3, size), np.int64)
        self.faults = np.zeros(size, np.uint8)
        self.chain = _CARRY_FROM
        self.due = np.zeros(0, np.intp)  # the groups to carry over before the next block
        self.has_infinite_prediction = False  # among several

    @np.errstate(all="ignore")
    def add(self, codes: np.ndarray, block: Block) -> None:
        if len(self.due):
            self._carry_over()
        if len(block.predictions) > 1:
            self.has_infinite_prediction |= any(np.isinf(p).any() for p in block.predictions)
        codes, columns = self._usable(codes.astype(np.intp, copy=False), block.floats())
        if len(codes):
            self._add_terms(*self._counted(codes, columns))

    @np.errstate(all="ignore")
    def sums(self, groups: np.ndarray) -> list[Sums]:
        terms, n = self.recent.take(groups, axis=1), self.n_recent[groups]
        if (carried := self.n_total[groups]).any():
            terms, n = terms + self.total.take(groups, axis=1), n + carried
        anchors = self.anchors.take(groups, axis=1)
        anchors[np.isnan(anchors)] = 0
        rest = (
            n,
            self.dropped[groups],
            self.faults[groups],
            np.minimum(n, self.chain + _PAIRWISE_CHAIN),
        )
        return [
            Sums(self.needs.named(terms, i), (anchors[0], own), *rest)
            for i, own in enumerate(anchors[1:])
        ]

    def occupied(self) -> np.ndarray:
        return (self.n_recent + self.n_total + self.dropped) > 0

    def _usable(
        self, codes: np.ndarray, columns: list[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Count the rows that cannot be used, and give the others."""
        usable = is_usable(*columns[:3])
        if usable.all():
            return codes, columns
        dropped = np.flatnonzero(~usable)
        np.add.at(self.dropped, codes.take(dropped), 1)
        faults = row_faults(*(column.take(dropped) for column in columns[:3]))
        faulty = np.flatnonzero(faults)
        np.bitwise_or.at(self.faults, codes[dropped[faulty]], faults[faulty].astype(np.uint8))
        kept = np.flatnonzero(usable)
        return codes.take(kept), [column.take(kept) for column in columns]

    def _counted(
        self, codes: np.ndarray, columns: list[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
        """Count the rows. If they are to be summed run by run, also give where the runs start."""
        changes = codes[1:] != codes[:-1]
        runs = int(np.count_nonzero(changes)) + 1
        if runs * (BLOCK // _LONGEST_CHAIN) > len(codes):
            if self.size * _LONGEST_CHAIN > len(codes):
                if (longest := self._count(codes, 1)) <= _LONGEST_CHAIN:
                    self.chain = max(self.chain, longest)
                    return codes, columns, None
                np.subtract.at(self.n_recent, codes, 1)
            order = np.argsort(codes.astype(np.min_scalar_type(self.size)), kind="stable")
            codes, columns = codes.take(order), [column.take(order) for column in columns]
            changes, runs = codes[1:] != codes[:-1], 1
        bounds = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(codes)]])
        self._count(codes[bounds[:-1]], bounds[1:] - bounds[:-1])
        self.chain = max(self.chain, runs + _CARRY_FROM)
        return codes, columns, bounds[:-1]

    def _count(self, codes: np.ndarray, rows: np.ndarray | int) -> int:
        """Note which groups are due to be carried over, and give the most recent rows of any."""
        np.add.at(self.n_recent, codes, rows)
        if self.size <= len(codes):
            recent, self.due = self.n_recent, np.flatnonzero(self.n_recent >= _CARRY_FROM)
        else:
            recent = self.n_recent.take(codes)
            self.due = np.unique(codes[recent >= _CARRY_FROM])
        return int(recent.max())

    def _add_terms(
        self, codes: np.ndarray, columns: list[np.ndarray], starts: np.ndarray | None
    ) -> None:
        y, first, w, *others = columns
        needs, sums = self.needs, iter(self.recent)
        one_run = starts is not None and len(starts) == 1
        y0, *p0 = self._anchors(
            codes[:1] if one_run else codes, [y, first, *others] if needs.predicted else [y]
        )
        targets = codes if starts is None else codes[starts]
        for i, p in enumerate([first, *others]):
            terms = row_terms(y, p, w, y0, p0 and p0[i], needs.predicted, needs.errors)
            for k in needs.own if i else needs.terms:
                np.add.at(
                    next(sums),
                    targets,
                    terms[k] if starts is None else np.add.reduceat(terms[k], starts),
                )

    def _anchors(self, codes: np.ndarray, columns: list[np.ndarray]) -> list[np.ndarray]:
        """Look up each row's anchors. A new group takes them from one of its rows."""
        y0 = self.anchors[0].take(codes)
        if (new := np.isnan(y0)).any():
            rows = slice(len(codes)) if new.all() else np.flatnonzero(new)
            for anchors, values in zip(self.anchors, columns, strict=False):
                anchors[codes[rows]] = values[rows]
            y0 = self.anchors[0].take(codes)
        return [y0, *(anchors.take(codes) for anchors in self.anchors[1 : len(columns)])]

    def _carry_over(self) -> None:
        due = slice(None) if 4 * len(self.due) > self.size else self.due
        self.total[:, due], self.recent[:, due] = carry(self.total[:, due], self.recent[:, due])
        self.n_total[due] += self.n_recent[due]
        self.n_recent[due] = 0
