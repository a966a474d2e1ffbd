"""The scores behind a figure: which groups it draws, and what its heading says."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from pandas_fitstats.display.labels import listed
from pandas_fitstats.display.notes import Call
from pandas_fitstats.display.plots.panel_rows import PanelRows
from pandas_fitstats.display.ranking import worst
from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.standings import badness
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan


@dataclass(frozen=True, eq=False)
class Scored:
    front: FrameFront
    plan: PredictionPlan
    result: Result
    notes: list[str]

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Scored:
        call, frame = Call.run(front, plan)
        result = call.read(frame)
        notes = call.notes(result)
        if result.has_intervals:  # a table says this in its cells
            has_none = (result.grid("ci_reason") == "no_interval").any(axis=(0, 1))
            if has_none.any():
                notes.append(f"There is none for {listed(compress(result.titles, has_none))}.")
        return cls(front, plan, result, notes)

    @cached_property
    def rows(self) -> PanelRows:
        return PanelRows(self.front, self.plan, self.result)

    @property
    def criterion(self) -> str:
        """Name what ``badness`` goes by."""
        return self.result.titles[0]

    def badness(self) -> np.ndarray:
        """Rate each group by its worst model on the first metric. NaN is undefined."""
        by_model = badness(self.result.values[:, :, 0], self.result.metrics[0])
        return np.fmax.reduce(by_model, axis=1)

    def groups_to_draw(self, limit: int) -> tuple[np.ndarray, list[str]]:
        """Choose the groups of a figure, always with the grand total, and give its notes."""
        result = self.result
        groups, choice = worst(self.badness(), result.keys.is_grand_total, limit, self.criterion)
        return groups, choice + (self.notes if len(groups) else ["There are no rows."])

    def titled(self, title: str) -> str:
        names = self.result.keys.names
        return f"{title}, by {', '.join(names)}." if names else f"{title}."
