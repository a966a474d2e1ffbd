"""The sentences that open a report. Each claims only what a test supports."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pandas_fitstats.display.labels import listed
from pandas_fitstats.display.notes import meaning
from pandas_fitstats.display.report import on_models, worst_groups
from pandas_fitstats.display.report.left_out import Dropped, Undefined
from pandas_fitstats.display.report.phrases import (
    MOST_NAMES,
    counted,
    is_or_are,
    named,
    names,
    value_texts,
)
from pandas_fitstats.display.report.study import Study
from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.standings import badness

_FEW_ROWS = 60  # a slice has at least 30, and is tested against the rest


class Statement(NamedTuple):
    topic: str
    text: str


def findings(study: Study, dropped: list[Dropped], undefined: list[Undefined]) -> list[Statement]:
    first_choice = study.deciding[0]
    if np.isnan(study.overall.result.values[0, study.best, study.lead]):
        by_topic = {"Score": [_why_undefined(study, study.lead)]}
    else:
        by_topic = {}
        if study.lead != first_choice:
            stand_in = f"The {study.overall.result.titles[study.lead]} decides in its place."
            by_topic["Metric"] = [_why_undefined(study, first_choice), stand_in]
        if len(study.overall.result.models) > 1:
            by_topic["Best model"] = on_models.best(study)
        else:
            by_topic["Score"] = on_models.only_model(study)
        by_topic |= {
            "Baseline": on_models.baseline(study),
            "Coverage": on_models.coverage(study),
            "Bias": on_models.bias(study),
            "Groups": _groups(study),
            "Slices": _slices(study),
        }
    by_topic["Left out"] = _left_out(study, dropped, undefined)
    return [Statement(topic, " ".join(texts)) for topic, texts in by_topic.items() if texts]


def _why_undefined(study: Study, metric: int) -> str:
    result = study.overall.result
    reason = result.grid("reason")[0, study.best, metric]
    return f"The {result.titles[metric]} is undefined: {meaning(reason)}."


def _groups(study: Study) -> list[str]:
    if study.groups is None or not study.groups.result.keys.count:
        return []
    result = study.groups.result.only(models=[0], metrics=[study.lead])
    score = f"the {result.titles[0]} of {named(result.models[0])}"
    groups = f"{counted(result.keys.count, 'group')} by {listed(result.keys.names)}"
    values, low, _ = result.numbers(0)[:, :, 0]
    if result.keys.count == 1:
        return [f"There is only {groups}."]
    if np.isnan(values).all():
        return [f"In all {groups}, {score} is undefined."]
    order = worst_groups.worst_first(result, 0)
    (first,) = _with_values(result, order, order[:1])
    if np.isnan(low).all():
        if (result.grid("ci_reason") == "no_interval").any():
            return [f"Of the {groups}, {score} is worst in {first}. That cannot be tested."]
        return [f"The {groups} have too little data to tell which are worse."]

    clear = order[worst_groups.clearly_worse(study)[order]]
    if len(clear):
        described = _with_values(result, order, clear[:MOST_NAMES])
        overall = value_texts(study.overall.result, study.lead)[0, study.best]
        sentences = [
            f"In {len(clear):,} of the {groups}, {score} is clearly worse than its overall "
            f"{overall}: {names(described, count=len(clear))}."
        ]
    else:
        sentences = [f"In none of the {groups} is {score} clearly worse than overall."]
        of_all_rows = study.overall.result.values[0, study.best, study.lead]
        if badness(values[order[0]], study.metric) > badness(of_all_rows, study.metric):
            sentences.append(f"It looks worst in {first}, but the data cannot confirm that.")
    if untested := int(np.isnan(low).sum()):
        sentences.append(f"{counted(untested, 'group')} could not be tested.")
    return sentences


def _with_values(result: Result, worst_first: np.ndarray, groups: np.ndarray) -> list[str]:
    """Name some groups, with their values as the table of groups writes them."""
    in_table = worst_first[: worst_groups.count_shown(len(worst_first))]
    written = np.union1d(in_table, groups)
    values = value_texts(result.only(written), 0)[written.searchsorted(groups), 0]
    described = []
    for texts, value in zip(result.keys.texts(groups), values, strict=True):
        # A bare number would read as a score.
        keys = [
            text if text[:1].isalpha() else f"{name} {text}"
            for name, text in zip(result.keys.names, texts, strict=True)
        ]
        described.append(f"{named(' / '.join(keys))} ({value})")
    return described


def _slices(study: Study) -> list[str]:
    result = study.slices
    if result is None:
        return []
    model = named(study.best_name)
    clear = result.only(np.flatnonzero(result.grid("verdict")[:, 0, 0] == "worse"))
    if not clear.keys.count and study.rows < _FEW_ROWS:
        return ["There is too little data to find slices."]
    if not clear.keys.count:
        return [f"The data show no slice of the features in which {model} clearly does worse."]
    (query,) = clear.keys.joined(np.array([0]))
    inside, outside = (clear.cells(0, column)[0, 0].text() for column in ("value", "rest_value"))
    sentences = [
        f"{model} clearly does worse where {named(query)}: its {clear.titles[0]} is {inside} "
        f"there, and {outside} elsewhere."
    ]
    if further := clear.keys.count - 1:
        sentences.append(f"The search found {counted(further, 'more such slice')}.")
    return sentences


def _left_out(study: Study, dropped: list[Dropped], undefined: list[Undefined]) -> list[str]:
    result = study.overall.result
    used, rows = study.rows, sum(entry.rows for entry in dropped)
    whose = f" for {named(study.best_name)}" if np.ptp(result.by_model("n")) else ""
    sentences = [f"No row was dropped{whose}."]
    if rows:
        share = rows / (used + rows)
        percent = "under 0.1%" if share < 0.001 else f"{share:.1%}"
        sentences = [
            f"{rows:,} of {counted(used + rows, 'row')} ({percent}) could not be scored{whose}."
        ]
    if scores := sum(entry.times for entry in undefined if entry.what == "score"):
        sentences.append(f"{counted(scores, 'score')} {is_or_are(scores)} undefined.")
    return sentences
