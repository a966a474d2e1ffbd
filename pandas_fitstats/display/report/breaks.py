"""What a report says and shows of a search for a break."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import key_texts
from pandas_fitstats.display.notes import CallFacts
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report.phrases import counted, group_names, named, names
from pandas_fitstats.display.tables import contents
from pandas_fitstats.display.tables.contents import Contents, Measure
from pandas_fitstats.inputs.times import read_times
from pandas_fitstats.methods.breaks import BreakSearch

_MOST_GROUPS = 15  # in the table, unless the sentences name more
_MOST_DESCRIBED = 2  # models that get a sentence for each verdict
_MOST_MOVES = 4  # in one sentence


class _Finding(NamedTuple):
    """One model's change in one direction."""

    verdict: str
    model: int
    groups: list[int]  # those with this verdict: any total, and then the largest changes


class Break:
    """A result of ``change``, whose last group is the total."""

    def __init__(
        self, search: BreakSearch, frame: pd.DataFrame, best: int, is_of_gaps: bool
    ) -> None:
        """``is_of_gaps`` says that the score is the share of the rows that have a prediction."""
        self.is_of_gaps = is_of_gaps
        self._result = result = CallFacts(search.change).read(frame, value="after")
        self._total = result.keys.count - 1
        self._clear = {"worse": _with_verdict(result, "worse")}
        if not is_of_gaps:  # a past with no forecast is no news
            self._clear["better"] = _with_verdict(result, "better")
        described = [one for some in self._clear.values() for one in some[:_MOST_DESCRIBED]]
        self._described = described or [_likeliest(result, best)]
        self.verdict = self._described[0].verdict

        first = [group for one in self._described for group in one.groups[:_MOST_MOVES]]
        others = [group for one in self._described for group in one.groups[_MOST_MOVES:]]
        groups = [group for group in dict.fromkeys(first + others) if group != self._total]
        self._groups = [*groups[: max(len(first), _MOST_GROUPS)], self._total]
        self._models = list(dict.fromkeys(one.model for one in self._described))
        self._shown = result.only(self._groups, self._models)
        self._sides = [self._shown.cells(0, side, ()) for side in ("before", "after")]

        since = frame["since"].iloc[:1]
        times = read_times(since, "since")
        self.since = key_texts(since if times is None else pd.Series(times))[0]

    @property
    def is_clear(self) -> bool:
        return self.verdict != "inconclusive"

    def sentences(self) -> list[str]:
        if not self.is_clear:
            finding = self._described[0]
            change = f"{self._subject(finding)} went {self._moves(finding)}"
            is_tested = not np.isnan(self._result.grid("p_value")).all()
            doubt = "may be chance, or a passing spell" if is_tested else "could not be tested"
            return [f"The likeliest break is at {self.since}, when {change}. That {doubt}."]
        sentences: list[str] = []
        for verdict, findings in self._clear.items():
            for finding in findings[:_MOST_DESCRIBED]:
                opening = "Meanwhile" if sentences else f"Since {self.since}"
                change = f"{self._subject(finding)} has gone {self._moves(finding)}"
                overall = ""
                if self._total not in finding.groups:
                    overall = f", and {self._move(self._total, finding.model)}"
                sentences.append(f"{opening}, {change}, which is clearly {verdict}{overall}.")
            if others := len(findings[_MOST_DESCRIBED:]):
                sentences.append(f"It is clearly {verdict} for {counted(others, 'more model')}.")
        return sentences

    def _subject(self, finding: _Finding) -> str:
        model = named(self._result.models[finding.model])
        if self.is_of_gaps:
            return f"the share of the rows that {model} predicts"
        return f"the {self._result.titles[0]} of {model}"

    def _moves(self, finding: _Finding) -> str:
        moves = [self._move(group, finding.model) for group in finding.groups[:_MOST_MOVES]]
        if others := len(finding.groups[_MOST_MOVES:]):
            moves.append(f"likewise in {counted(others, 'more group')}")
        return names(moves)

    def _move(self, group: int, model: int) -> str:
        at = self._groups.index(group), self._models.index(model)
        before, after = (cells[at].text() for cells in self._sides)
        keys = self._result.keys
        if group == self._total:
            return f"from {before} to {after}{' overall' if keys.names else ''}"
        return f"from {before} to {after} in {group_names(keys, np.array([group]))[0]}"

    def table(self) -> Contents:
        shown = self._shown
        title = "Rows predicted" if self.is_of_gaps else shown.titles[0]
        before, after = self._sides
        measures = [
            Measure(f"{title} before", before),
            Measure(f"{title} since", after),
            contents.plain("Verdict", shown.grid("verdict")[..., 0]),
        ]
        return Contents.of(shown, measures, sentences=[])


def _with_verdict(result: Result, verdict: str) -> list[_Finding]:
    """List the models that have it in some group, the largest change first."""
    has_it, sizes = result.grid("verdict")[..., 0] == verdict, abs(result.grid("diff")[..., 0])
    is_group = np.arange(result.keys.count) < result.keys.count - 1
    largest = np.where(has_it, sizes, -1).max(axis=0)
    findings = []
    for model in np.argsort(-largest, kind="stable")[: has_it.any(axis=0).sum()]:
        order = np.lexsort([-sizes[:, model], is_group])
        findings.append(_Finding(verdict, model, order[has_it[order, model]].tolist()))
    return findings


def _likeliest(result: Result, best: int) -> _Finding:
    p_values = result.grid("p_value")[..., 0]
    group, model = len(p_values) - 1, best
    if not np.isnan(p_values).all():
        group, model = divmod(int(np.nanargmin(p_values)), p_values.shape[1])
    return _Finding("inconclusive", model, [group])
