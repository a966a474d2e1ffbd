"""The sentences that open a report. Each claims only what a test supports."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pandas_fitstats.display.digits import Notation
from pandas_fitstats.display.labels import as_text, listed
from pandas_fitstats.display.notes import CallFacts, meaning
from pandas_fitstats.display.reading import Result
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
from pandas_fitstats.inference.standings import badness
from pandas_fitstats.metrics.metric import Metric

_FEW_ROWS = 60  # a slice has at least 30, and is tested against the rest

_MOST_GROUPS, _WORST_GROUPS = 20, 15  # of more groups than the first, so many are shown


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
            by_topic["Best model"] = best(study)
        else:
            by_topic["Score"] = only_model(study)
        by_topic |= {
            "Baseline": baseline(study),
            "Coverage": coverage(study),
            "Bias": bias(study),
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
    order = worst_first(result, 0)
    (first,) = _with_values(result, order, order[:1])
    if np.isnan(low).all():
        if (result.grid("ci_reason") == "no_interval").any():
            return [f"Of the {groups}, {score} is worst in {first}. That cannot be tested."]
        return [f"The {groups} have too little data to tell which are worse."]

    clear = order[clearly_worse(study)[order]]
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
    in_table = worst_first[: count_shown(len(worst_first))]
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
    if extra := clear.keys.count - 1:
        sentences.append(f"The search found {counted(extra, 'more such slice')}.")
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


def only_model(study: Study) -> list[str]:
    result = study.overall.result
    cell = result.cells(study.lead, notation=Notation.of(study.metric, is_brief=True))[0, 0]
    title, model = result.titles[study.lead], named(result.models[0])
    rows = counted(result.by_model("n")[0, 0], "row")
    sentences = [f"The {title} of {model} is {cell.digits.text(cell.value)}, on {rows}."]
    if cell.interval:
        low, high = (end.digits.text(end.value) for end in cell.interval)
        sentences.append(f"Its {cell.level} interval runs from {low} to {high}.")
    elif cell.reason:
        sentences.append("The data cannot tell how sure that is.")
    return sentences


def best(study: Study) -> list[str]:
    result, contest = study.overall.result, study.contest
    title, leader = result.titles[study.lead], named(study.best_name)
    follows = f"The rest of the page follows {leader}."
    if contest is None and study.on_shared_rows:
        return ["The models have different rows, and were not tested against each other.", follows]
    if contest is None:
        value = value_texts(result, study.lead)[0, study.best]
        return [f"{leader} has the best {title}, {value}. Its lead was not tested."]
    is_defined = ~np.isnan(contest.values[0, :, 0])
    if not is_defined[study.best]:
        return ["The models share too few rows to be tested against each other.", follows]

    values, rows = list(value_texts(result, study.lead)[0]), ""
    if not study.contest_has_all_rows:
        values = [cell.text() for cell in contest.cells(0, interval=())[0]]
        shared = counted(contest.by_model("n")[0, study.best], "row")
        rows = f", on the {shared} that all models have"

    def competitors(is_meant: np.ndarray) -> list[str]:
        meant = [model for model in study.ranked_models[1:] if is_meant[model]]
        return [f"{named(result.models[model])} ({values[model]})" for model in meant]

    is_worse = contest.grid("verdict")[0, :, 0] == "worse"
    is_tested = ~np.isnan(contest.grid("p_value")[0, :, 0])
    lead = f"{leader} has the best {title}, {values[study.best]}{rows}"
    if close := competitors(is_tested & ~is_worse):
        lead += f", but the data cannot tell it from {names(close, 'or')}"
    sentences = [f"{lead}."]
    if worse := competitors(is_worse):
        sentences.append(f"{names(worse)} {is_or_are(len(worse))} clearly worse.")
    if untested := competitors(is_defined & ~is_tested):
        sentences.append(f"{_obstacle(contest)} against {names(untested, 'or')}.")
    if lacking := [named(result.models[model]) for model in np.flatnonzero(~is_defined)]:
        sentences.append(f"The {title} of {names(lacking)} is undefined.")
    return sentences


def _obstacle(tests: Result) -> str:
    has_too_few = (tests.grid("ci_reason") == "too_few_units").any()
    return "There is too little data for a test" if has_too_few else "No test is possible"


def baseline(study: Study) -> list[str]:
    tests, plan = study.against_baseline, study.overall.plan
    if tests is None or plan.columns.baseline is None:
        return []
    described = CallFacts(plan).baseline()
    has_a_name = described == as_text(plan.columns.baseline.name)
    verdicts = dict(zip(tests.models, tests.grid("verdict")[0, :, 0], strict=True))
    if has_a_name:
        verdicts.pop(described, None)  # it may be one of the models

    def judged(verdict: str) -> list[str]:
        ranked = (study.overall.result.models[model] for model in study.ranked_models)
        return [named(model) for model in ranked if verdicts.get(model) == verdict]

    title, better = tests.titles[0], judged("better")
    the_baseline = f"the baseline, {named(described)}" if has_a_name else "the baseline"
    if np.isnan(tests.grid("p_value")).all():
        return [f"{_obstacle(tests)} against {the_baseline}."]
    if better:
        subject = f"{names(better)} {is_or_are(len(better))}"
        sentences = [f"By {title}, {subject} clearly better than {the_baseline}."]
    else:
        sentences = [f"By {title}, the data show no model to be better than {the_baseline}."]
    if worse := judged("worse"):
        sentences.append(f"{names(worse)} {is_or_are(len(worse))} clearly worse.")
    if better and (close := judged("inconclusive")):
        sentences.append(f"The data cannot tell the baseline from {names(close, 'or')}.")
    return sentences


def coverage(study: Study) -> list[str]:
    result, sentences = study.coverages, []
    if result is None:
        return []
    for position, metric in enumerate(result.metrics):
        value, low, high = result.numbers(position)[:, 0, study.best]
        if np.isnan(value):
            continue
        if np.isnan(low):
            verdict = "with too little data for a test"
        elif low <= metric.ideal <= high:
            verdict = "which agrees with their level as far as the data can tell"
            if _seems_off(study, metric.name)[study.best]:
                verdict += ", once all the coverages that were tested are allowed for"
        else:
            verdict = f"which is clearly too {'few' if value < metric.ideal else 'many'}"
        share = value_texts(study.overall.result, study.metrics.index(metric))[0, study.best]
        sentences.append(
            f"The {metric.ideal * 100:g}% intervals of {named(study.best_name)} hold "
            f"{share} of the actuals, {verdict}."
        )
    return sentences


def bias(study: Study) -> list[str]:
    result = study.bias
    if result is None:
        return []
    _, low, high = result.numbers(0)[:, 0]
    if np.isnan(low).all():
        return ["There is too little data to test for bias."]
    sizes, sentences = [text.removeprefix("-") for text in value_texts(result, 0)[0]], []
    for direction, is_clear in (("high", low > 0), ("low", high < 0)):
        clear = [model for model in study.ranked_models if is_clear[model]]
        if len(clear) == 1:
            model, size = named(result.models[clear[0]]), sizes[clear[0]]
            sentences.append(f"{model} clearly predicts too {direction}, by {size} on average.")
        elif clear:
            models = names(
                [f"{named(result.models[model])} (by {sizes[model]})" for model in clear]
            )
            sentences.append(f"On average, {models} clearly predict too {direction}.")
    seems_biased = _seems_off(study, "bias")
    caveat = f", once the {len(sizes):,} models that were tested are allowed for"
    if not sentences:
        return [f"The data show no clear bias{caveat if seems_biased.any() else ''}."]
    if low[study.best] <= 0 <= high[study.best]:
        leader = named(study.best_name)
        sentences.append(
            f"{leader} shows no clear bias{caveat if seems_biased[study.best] else ''}."
        )
    return sentences


def _seems_off(study: Study, metric_name: str) -> np.ndarray:
    """Mark the models whose interval misses the ideal on the leaderboard, where it stands alone."""
    result, metric_names = study.overall.result, [metric.name for metric in study.metrics]
    if metric_name not in metric_names:
        return np.zeros(len(result.models), bool)
    position = metric_names.index(metric_name)
    _, low, high = result.numbers(position)[:, 0]
    ideal = study.metrics[position].ideal
    return (low > ideal) | (high < ideal)


def count_shown(groups: int) -> int:
    return groups if groups <= _MOST_GROUPS else _WORST_GROUPS


def worst_first(result: Result, metric: int) -> np.ndarray:
    """Order the groups by how bad the first model at least is in each.

    Groups with no interval follow in the order of their values, and undefined ones come last.
    """
    values, low, high = result.numbers(metric)[:, :, 0]
    at_least, _ = _range_of_badness(low, high, result.metrics[metric])
    return np.lexsort([-badness(values, result.metrics[metric]), -at_least])


def clearly_worse(study: Study) -> np.ndarray:
    """Mark the groups whose whole interval is worse than the whole interval of all rows.

    Each of the two bounds fails with half of 1 − ci, that of the groups for all of them together.
    """
    assert study.groups_at_once is not None
    _, low, high = study.groups_at_once.numbers(0)[:, :, 0]
    at_least, _ = _range_of_badness(low, high, study.metric)
    _, low, high = study.overall.result.numbers(study.lead)[:, :, study.best]
    _, at_most = _range_of_badness(low, high, study.metric)
    return at_least > at_most


def _range_of_badness(
    low: np.ndarray, high: np.ndarray, metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    at_low, at_high = badness(low, metric), badness(high, metric)
    least = np.minimum(at_low, at_high)
    if not metric.better:
        least[(low <= metric.ideal) & (metric.ideal <= high)] = 0
    return least, np.maximum(at_low, at_high)
