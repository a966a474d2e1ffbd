"""What a report says of the models. Each sentence claims only what a test supports."""

from __future__ import annotations

import numpy as np

from pandas_fitstats.display.digits import Notation
from pandas_fitstats.display.labels import as_text
from pandas_fitstats.display.notes import Call
from pandas_fitstats.display.report.phrases import counted, is_or_are, named, names, value_texts
from pandas_fitstats.display.report.study import Study
from pandas_fitstats.display.result import Result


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

    def rivals(is_meant: np.ndarray) -> list[str]:
        meant = [model for model in study.ranked_models[1:] if is_meant[model]]
        return [f"{named(result.models[model])} ({values[model]})" for model in meant]

    is_worse = contest.grid("verdict")[0, :, 0] == "worse"
    is_tested = ~np.isnan(contest.grid("p_value")[0, :, 0])
    lead = f"{leader} has the best {title}, {values[study.best]}{rows}"
    if close := rivals(is_tested & ~is_worse):
        lead += f", but the data cannot tell it from {names(close, 'or')}"
    sentences = [f"{lead}."]
    if worse := rivals(is_worse):
        sentences.append(f"{names(worse)} {is_or_are(len(worse))} clearly worse.")
    if untested := rivals(is_defined & ~is_tested):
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
    described = Call(plan).baseline()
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
