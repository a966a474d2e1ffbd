"""The sentences that open a report. Each gives a size, and then how sure it is."""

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
    group_names,
    is_or_are,
    named,
    names,
    value_texts,
)
from pandas_fitstats.display.report.study import FEWEST_ROWS, MOST_MARKED, Study

_FEW_ROWS = 60  # a slice has at least 30, and is tested against the rest


class Statement(NamedTuple):
    topic: str
    text: str


def findings(study: Study, dropped: list[Dropped], undefined: list[Undefined]) -> list[Statement]:
    """A clear break comes first, and then a baseline that beats every model."""
    by_topic: dict[str, list[str]] = {}
    for found in sorted(study.breaks, key=lambda found: found.verdict != "worse"):
        if found.is_clear:
            by_topic["Missing" if found.is_of_gaps else "Break"] = found.sentences()

    if np.isnan(study.overall.result.values[0, study.best, study.lead]):
        by_topic["Score"] = [_why_undefined(study, study.lead)]
    else:
        if study.baseline_leads:
            by_topic["Baseline"] = []  # keeps its place
        if study.lead != study.deciding[0]:
            stand_in = f"The {study.overall.result.titles[study.lead]} decides in its place."
            by_topic["Metric"] = [_why_undefined(study, study.deciding[0]), stand_in]
        if len(study.overall.result.models) > 1:
            by_topic["Best model"] = _best_model(study)
        else:
            by_topic["Score"] = _only_model(study)
        by_topic |= {
            "Baseline": _baseline(study),
            "Coverage": _coverage(study),
            "Bias": _bias(study),
            "Groups": _groups(study),
            "Slices": _slices(study),
            "Over time": _unclear_break(study),
        }
    by_topic |= {"Time": _time(study), "Left out": _left_out(study, dropped, undefined)}
    return [Statement(topic, " ".join(texts)) for topic, texts in by_topic.items() if texts]


def _unclear_break(study: Study) -> list[str]:
    for found in study.breaks:
        if not found.is_of_gaps:
            return [] if found.is_clear else found.sentences()
    return ["There are too few times to search for a break."] if study.times else []


def _time(study: Study) -> list[str]:
    """Say what was taken for ``on``."""
    found = study.times_found
    if len(found) > 1:
        columns = names([named(times.name) for times in found])
        return [f"No break was searched for, since {columns} all hold times. Name one as on."]
    places = [f"the column {named(one.name)}" if one.is_column else "the index" for one in found]
    return [f"The page takes its times from {place}." for place in places]


def _why_undefined(study: Study, metric: int) -> str:
    result = study.overall.result
    reason = result.grid("reason")[0, study.best, metric]
    return f"The {result.titles[metric]} is undefined: {meaning(reason)}."


def _groups(study: Study) -> list[str]:
    if study.groups is None or not study.groups.result.keys.count:
        return []
    result, shown = study.groups.result, study.groups_shown
    score = f"the {result.titles[study.loss]} of {named(study.best_name)}"
    groups = f"{counted(result.keys.count, 'group')} by {listed(result.keys.names)}"
    if result.keys.count == 1:
        return [f"There is only {groups}."]
    if np.isnan(result.values[shown[0], 0, study.loss]):
        return [f"In all {groups}, {score} is undefined."]

    values = value_texts(result.only(shown, [0]), study.loss)[:, 0]
    labels, rows = group_names(result.keys, shown), result.by_model("n")[:, 0]
    is_tiny = rows < FEWEST_ROWS
    few_rows = f", on {counted(rows[shown[0]], 'row')}" if is_tiny[shown[0]] else ""
    opening = f"Of the {groups}, {score} is worst in {labels[0]} ({values[0]}{few_rows})"
    if study.worse_groups is None:
        return [f"{opening}. That cannot be tested."]
    sentences = [f"{opening}, against {_on_board(study, study.loss)[study.best]} overall."]

    is_worse = study.worse_groups[shown]
    others = [f"{labels[at]} ({values[at]})" for at in np.flatnonzero(is_worse) if at]
    if is_worse[0]:
        too = f", as it is in {names(others)}" if others else ""
        sentences.append(f"That is clearly worse than in the other rows{too}.")
    else:
        sentences.append("The data cannot confirm that gap.")
        if others:
            sentences.append(f"It is clearly worse than in the other rows in {names(others)}.")
    if is_worse.sum() == MOST_MARKED:
        sentences.append(f"The search stops at {MOST_MARKED} groups, so there may be more.")
    if tiny := int(np.sum(is_tiny & (rows > 0))):
        sentences.append(f"{counted(tiny, 'group')} {is_or_are(tiny)} too small for a test.")
    return sentences


def _slices(study: Study) -> list[str]:
    result, model = study.slices, named(study.best_name)
    if result is None:
        return []
    if not result.keys.count and study.rows < _FEW_ROWS:
        return ["There is too little data to find slices."]
    if not result.keys.count:
        return [f"The search found no slice in which {model} does worse. It may miss a small one."]
    (query,) = result.keys.joined(np.array([0]))
    inside, outside = (result.cells(0, column)[0, 0].text() for column in ("value", "rest_value"))
    is_clear = result.grid("verdict")[0, 0, 0] == "worse"
    sentences = [
        f"Where {named(query)}, the {result.titles[0]} of {model} is {inside}, against {outside} "
        f"elsewhere, which {'is clearly worse' if is_clear else 'may be chance'}."
    ]
    if others := result.keys.count - 1:
        sentences.append(f"The search found {counted(others, 'more such slice')}.")
    return sentences


def _on_board(study: Study, metric: int) -> list[str]:
    """Write each model's value as the leaderboard does. Any baseline's comes last."""
    return list(value_texts(study.board.result, metric)[0])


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


def _only_model(study: Study) -> list[str]:
    result = study.board.result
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


def _best_model(study: Study) -> list[str]:
    result, contest = study.overall.result, study.contest
    title, leader = result.titles[study.lead], named(study.best_name)
    if study.baseline_leads and not study.baseline_is_a_model:
        title += " among the models"
    follows = f"The rest of the page follows {leader}."
    if contest is None and study.on_shared_rows:
        return ["The models have different rows, and were not tested against each other.", follows]
    if contest is None:
        value = _on_board(study, study.lead)[study.best]
        return [f"{leader} has the best {title}, {value}. Its lead was not tested."]
    is_defined = ~np.isnan(contest.values[0, :, 0])
    if not is_defined[study.best]:
        return ["The models share too few rows to be tested against each other.", follows]

    values, rows = _as_on_board(study, contest), ""
    if not study.contest_has_all_rows:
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
        sentences.append(f"The {result.titles[study.lead]} of {names(lacking)} is undefined.")
    return sentences


def _obstacle(tests: Result) -> str:
    has_too_few = (tests.grid("ci_reason") == "too_few_units").any()
    return "There is too little data for a test" if has_too_few else "No test is possible"


def _baseline(study: Study) -> list[str]:
    tests, plan = study.against_baseline, study.overall.plan
    if tests is None or plan.columns.baseline is None:
        return []
    described, title = CallFacts(plan).baseline(), tests.titles[0]
    has_a_name = described == as_text(plan.columns.baseline.name)
    the_baseline = f"baseline, {named(described)}," if has_a_name else "baseline"
    values, of_baseline = (_as_on_board(study, tests, one) for one in ("value", "baseline_value"))
    if study.baseline_leads:
        sentences = [f"The {the_baseline} has the best {title}, {of_baseline[0]}."]
    else:
        sentences = [f"The {title} of the {the_baseline} is {of_baseline[0]}."]
    if np.ptp(tests.by_model("n")):
        sentences.append("Each model is tested against it on the rows that both have.")

    is_tested = ~np.isnan(tests.grid("p_value")[0, :, 0])
    verdicts = np.where(is_tested, tests.grid("verdict")[0, :, 0], "untested")

    def judged(verdict: str) -> list[str]:
        meant = np.flatnonzero(verdicts == verdict)
        return [f"{named(tests.models[model])} ({values[model]})" for model in meant]

    for verdict in ("better", "worse"):
        if models := judged(verdict):
            sentences.append(f"{names(models)} {is_or_are(len(models))} clearly {verdict}.")
    if close := judged("inconclusive"):
        sentences.append(f"The data cannot tell it from {names(close, 'or')}.")
    if untested := judged("untested"):
        sentences.append(f"{_obstacle(tests)} against {names(untested, 'or')}.")
    return sentences


def _as_on_board(study: Study, result: Result, column: str = "value") -> list[str]:
    """Write another call's values with the digits that the leaderboard has for them, if any."""
    texts = [cell.text() for cell in result.cells(0, column, ())[0]]
    if result.metrics[0] in study.metrics:
        metric = study.metrics.index(result.metrics[0])
        on_board, board_texts = study.board.result.values[0, :, metric], _on_board(study, metric)
        is_same = np.isclose(result.grid(column)[0, :, :1], on_board, rtol=1e-9, atol=0)
        for model, same in zip(*is_same.nonzero(), strict=True):
            texts[model] = board_texts[same]
    return texts


def _coverage(study: Study) -> list[str]:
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
            verdict = "which may differ from their level by chance"
            if _seems_off(study, metric.name)[study.best]:
                verdict += ", once all the coverages that were tested are allowed for"
        else:
            verdict = f"which is clearly too {'few' if value < metric.ideal else 'many'}"
        share = _on_board(study, study.metrics.index(metric))[study.best]
        sentences.append(
            f"The {metric.ideal * 100:g}% intervals of {named(study.best_name)} hold "
            f"{share} of the actuals, {verdict}."
        )
    return sentences


def _bias(study: Study) -> list[str]:
    """Name the models with a clear bias, and the best one in any case."""
    result = study.bias
    if result is None:
        return []
    values, low, high = result.numbers(0)[:, 0]
    sizes = [text.removeprefix("-") for text in _as_on_board(study, result)]

    def described(model: int) -> str:
        direction = "high" if values[model] > 0 else "low"
        miss = f"predicts {sizes[model]} too {direction}" if values[model] else "is exactly right"
        return f"{named(result.models[model])} {miss}"

    sentences, best = [], study.best
    clear = [model for model in study.ranked_models if low[model] > 0 or high[model] < 0]
    if clear:
        shown = [described(model) for model in clear[: MOST_NAMES - 1]]
        sentences.append(f"On average, {names(shown)}, which is a clear bias.")
        if others := len(clear) - len(shown):
            sentences.append(f"So is that of {counted(others, 'more model')}.")
    if best not in clear and not np.isnan(values[best]):
        doubt = ", which may be chance" if values[best] else ""
        if np.isnan(low[best]):
            doubt = ", with too little data for a test"
        elif _seems_off(study, "bias")[best]:
            doubt += f" among {len(sizes):,} models"
        sentences.append(f"{'' if clear else 'On average, '}{described(best)}{doubt}.")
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
