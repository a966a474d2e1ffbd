"""The search for slices: take the segment with the best evidence, set its rows aside, repeat."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pandas_fitstats.methods.slices.candidates import Background, Candidates, Choice
from pandas_fitstats.methods.slices.features import Feature
from pandas_fitstats.methods.slices.group_rows import add_to_marked
from pandas_fitstats.methods.slices.losses import Losses
from pandas_fitstats.methods.slices.segments import Crosstab


class Finding(NamedTuple):
    conditions: list[str]
    direction: int  # in which its value is too far out
    inside: np.ndarray  # marks its rows, as packed bits
    # Marks those of all rows that no earlier finding holds. The first finding has None.
    open_rows: np.ndarray | None
    merit: float
    z: float
    rivals: int  # the segments searched in its combination of features


class _Taken(NamedTuple):
    rows: np.ndarray
    losses: Losses  # of those rows


class Searcher:
    """Gives the findings in one direction among one group's rows, the best first."""

    def __init__(
        self,
        features: list[Feature],
        crosstabs: list[Crosstab],
        losses: Losses,
        direction: int,
        min_n: int,
    ) -> None:
        self._features, self._losses, self._direction = features, losses, direction
        self._findings = 0
        self._taken_by = np.zeros(len(losses.values), np.int16)  # each row's finding, from 1
        self._candidates = []
        variances = losses.variances()
        for crosstab in crosstabs:
            whole, by_combination = crosstab.totals(features, losses, None)
            background = Background(whole, *variances, min_n, losses.is_paired, losses.ideal)
            self._candidates.append(Candidates(crosstab, by_combination, background))

    @property
    def combinations(self) -> int:
        """Count those that have any segment of enough rows."""
        return sum(int(np.count_nonzero(candidates.rivals)) for candidates in self._candidates)

    def __iter__(self) -> Iterator[Finding]:
        while (finding := self._next()) is not None:
            yield finding
            self._findings += 1
            newly_taken = finding.inside
            if finding.open_rows is not None:
                newly_taken = newly_taken & finding.open_rows
            add_to_marked(self._taken_by, newly_taken, self._findings)

    def _next(self) -> Finding | None:
        """Bring up to date only the crosstabs that could still hold the best segment."""
        winner: tuple[Candidates, Choice] | None = None
        highest_merit = -np.inf
        taken_since: dict[int, _Taken] = {}
        for candidates in sorted(self._candidates, key=attrgetter("bound"), reverse=True):
            if candidates.bound <= highest_merit:
                break
            self._update(candidates, taken_since)
            choice = candidates.best()
            if choice is not None and choice.merit > highest_merit:
                winner, highest_merit = (candidates, choice), choice.merit
        return None if winner is None else self._finding(*winner)

    def _update(self, candidates: Candidates, taken_since: dict[int, _Taken]) -> None:
        """Close the rows that later findings took. The next crosstab often needs the same ones."""
        seen = candidates.findings_seen
        if seen == self._findings:
            return
        if seen not in taken_since:
            taken_since.clear()  # each entry may be as large as a column
            rows = np.flatnonzero(self._taken_by > seen)
            taken_since[seen] = _Taken(rows, self._losses.take(rows))
        taken = taken_since[seen]
        candidates.close_rows(*candidates.crosstab.totals(self._features, taken.losses, taken.rows))
        candidates.findings_seen = self._findings

    def _finding(self, candidates: Candidates, choice: Choice) -> Finding:
        axes = candidates.crosstab.combinations[choice.combination]
        numbers = np.unravel_index(choice.segment, [axis.conditions for axis in axes])
        conditions, inside = [], np.ones(len(self._taken_by), bool)
        for axis, number in zip(axes, map(int, numbers), strict=True):
            feature = self._features[axis.feature]
            conditions.append(feature.describe(number))
            inside &= feature.selects(number)
        return Finding(
            conditions=conditions,
            direction=self._direction,
            inside=np.packbits(inside),
            open_rows=np.packbits(self._taken_by == 0) if self._findings else None,
            merit=choice.merit,
            z=choice.z,
            rivals=candidates.rivals[choice.combination],
        )
