"""The sentences that open a report. Each gives a size, and then how sure it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from pandas_fitstats.display.digits import Notation
from pandas_fitstats.display.labels import GroupKeys, as_text, key_texts, listed
from pandas_fitstats.display.notes import CallFacts, meaning
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report.left_out import Undefined
from pandas_fitstats.display.report.study import FEWEST_ROWS, MOST_MARKED, Study
from pandas_fitstats.inputs.times import read_times

_FEW_ROWS = 60  # a slice has at least 30, and is tested against the rest

_MOST_NAMES = 5
_MOST_MOVES = 4  # of a break, in one sentence
_MOST_GROUPS, _MOST_MODELS = 15, 6  # in the table of a break
_START, _END = "\x02", "\x03"  # around a name; no label holds a control character


class Break(NamedTuple):
    """The part of a result of ``change`` that the page shows. Its last group is the total."""

    shown: Result  # its first model has the largest change
    since: str
    verdict: str
    is_found: np.ndarray  # whether that model has the verdict, in each group of the whole result
    others: list[str]  # the other models that have it somewhere

    @classmethod
    def of(cls, result: Result, on: str) -> Break:
        """Take what got worse, or else what got better, or else the smallest p-value."""
        verdicts = result.grid("verdict")[..., 0]
        verdict = next((one for one in ("worse", "better") if one in verdicts), "inconclusive")
        is_found = verdicts == verdict
        if verdict == "inconclusive":
            p_values = np.nan_to_num(result.grid("p_value")[..., 0], nan=np.inf)
            is_found = p_values == p_values.min()
            is_found.flat[: np.flatnonzero(is_found)[-1]] = False  # of equals, the total is last
        sizes = np.where(is_found, np.nan_to_num(abs(result.grid("diff")[..., 0])), -1)
        models = np.argsort(-sizes.max(axis=0), kind="stable")[: is_found.any(axis=0).sum()]
        groups = np.lexsort([-sizes[:-1].max(axis=1), -sizes[:-1, models[0]]])
        groups = groups[is_found[groups].any(axis=1)][:_MOST_GROUPS]
        shown = result.only([*groups, -1], models[:_MOST_MODELS])
        others = [named(result.models[model]) for model in models[1:]]
        first = result.frame["since"].iloc[:1]
        times = read_times(first, "since")
        since = f"{on} {key_texts(first)[0]}" if times is None else key_texts(pd.Series(times))[0]
        return cls(shown, since, verdict, is_found[:, models[0]], others)

    @property
    def is_clear(self) -> bool:
        return self.verdict != "inconclusive"

    def sentences(self, topic: str) -> list[str]:
        shown, is_found = self.shown, self.is_found
        subject = f"the {shown.titles[0]} of {named(shown.models[0])}"
        if topic == "Missing":
            subject = f"the share of the rows that {named(shown.models[0])} predicts"
        before, after = (shown.cells(0, side, ())[:, 0] for side in ("before", "after"))
        places = [f" in {name}" for name in _group_names(shown.keys, np.arange(len(before) - 1))]
        places.append(" overall" if shown.keys.names else "")
        *of_groups, overall = (
            f"from {old.text()} to {new.text()}{place}"
            for old, new, place in zip(before, after, places, strict=True)
        )
        count = is_found[:-1].sum()
        moves = [overall] * bool(is_found[-1]) + of_groups[: min(count, _MOST_MOVES - 1)]
        if count >= _MOST_MOVES:
            moves.append(f"likewise in {counted(count + 1 - _MOST_MOVES, 'more group')}")

        if not self.is_clear:
            is_tested = not np.isnan(shown.grid("p_value")).all()
            doubt = "may be chance, or a passing spell" if is_tested else "could not be tested"
            when = f"The likeliest break is at {self.since}"
            return [f"{when}, when {subject} went {names(moves)}. That {doubt}."]
        change = f"{subject} has gone {names(moves)}, which is clearly {self.verdict}"
        sentences = [f"Since {self.since}, {change}{'' if is_found[-1] else f', and {overall}'}."]
        if self.others:
            sentences.append(f"It is also clearly {self.verdict} for {names(self.others)}.")
        return sentences


def breaks_of(study: Study) -> dict[str, Break]:
    """Put a change for the worse first. Fewer missing predictions are no news."""
    on = study.times.name if study.times else ""
    found = {topic: Break.of(result, on) for topic, result in study.breaks.items()}
    worse = {topic: one for topic, one in found.items() if one.verdict == "worse"}
    return worse | {topic: one for topic, one in found.items() if topic == "Break"}


def findings(
    study: Study, breaks: dict[str, Break], dropped: int, undefined: list[Undefined]
) -> dict[str, str]:
    """A clear break comes first, and then a baseline that beats every model."""
    by_topic = {topic: one.sentences(topic) for topic, one in breaks.items() if one.is_clear}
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
        }
        if "Break" in breaks and not breaks["Break"].is_clear:
            by_topic["Over time"] = breaks["Break"].sentences("Break")
        elif study.times and "Break" not in breaks:
            by_topic["Over time"] = ["There are too few times to search for a break."]
    by_topic |= {"Time": _time(study), "Left out": _left_out(study, dropped, undefined)}
    return {topic: " ".join(texts) for topic, texts in by_topic.items() if texts}


def _time(study: Study) -> list[str]:
    """Say what was taken for ``on``."""
    found = study.times_found
    if len(found) > 1:
        columns = names([named(times.name) for times in found])
        return [f"No break was searched for, since there are times in {columns}. Name one as on."]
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

    values = _value_texts(result.only(shown, [0]), study.loss)[:, 0]
    labels, rows = _group_names(result.keys, shown), result.by_model("n")[:, 0]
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
        sentences.append(f"{counted(tiny, 'group')} {_is_or_are(tiny)} too small for a test.")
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
    return list(_value_texts(study.board.result, metric)[0])


def _left_out(study: Study, dropped: int, undefined: list[Undefined]) -> list[str]:
    result = study.overall.result
    whose = f" for {named(study.best_name)}" if np.ptp(result.by_model("n")) else ""
    sentences = [f"No row was dropped{whose}."]
    if dropped:
        rows = study.rows + dropped
        share = "under 0.1%" if dropped < rows / 1000 else f"{dropped / rows:.1%}"
        sentences = [f"{dropped:,} of {counted(rows, 'row')} ({share}) could not be scored{whose}."]
    if scores := sum(entry.times for entry in undefined if entry.what == "score"):
        sentences.append(f"{counted(scores, 'score')} {_is_or_are(scores)} undefined.")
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
    if np.isnan(contest.values[0, study.best, 0]):
        return ["The models share too few rows to be tested against each other.", follows]
    rows = ""
    if not study.contest_has_all_rows:
        shared = counted(contest.by_model("n")[0, study.best], "row")
        rows = f", on the {shared} that all models have"
    lead = f"{leader} has the best {title}, {_as_on_board(study, contest)[study.best]}{rows}."
    return [lead, *_verdicts(study, contest.only(models=study.ranked_models[1:]))]


def _baseline(study: Study) -> list[str]:
    tests, plan = study.against_baseline, study.overall.plan
    if tests is None or plan.columns.baseline is None:
        return []
    described, title = CallFacts(plan).baseline(), tests.titles[0]
    has_a_name = described == as_text(plan.columns.baseline.name)
    the_baseline = f"baseline, {named(described)}," if has_a_name else "baseline"
    value = _as_on_board(study, tests, "baseline_value")[0]
    if study.baseline_leads:
        sentences = [f"The {the_baseline} has the best {title}, {value}."]
    else:
        sentences = [f"The {title} of the {the_baseline} is {value}."]
    if np.ptp(tests.by_model("n")):
        sentences.append("Each model is tested against it on the rows that both have.")
    return sentences + _verdicts(study, tests)


def _verdicts(study: Study, tests: Result) -> list[str]:
    """Say how some models stand against the one that the sentence before has named."""
    is_tested, is_defined = (~np.isnan(tests.grid(one)[0, :, 0]) for one in ("p_value", "value"))
    verdicts = np.where(is_tested, tests.grid("verdict")[0, :, 0], "untested")
    values = _as_on_board(study, tests)

    def judged(verdict: str) -> list[str]:
        meant = np.flatnonzero((verdicts == verdict) & is_defined)
        return [f"{named(tests.models[model])} ({values[model]})" for model in meant]

    sentences = []
    for verdict in ("better", "worse"):
        if models := judged(verdict):
            sentences.append(f"{names(models)} {_is_or_are(len(models))} clearly {verdict}.")
    if close := judged("inconclusive"):
        sentences.append(f"The data cannot tell it from {names(close, 'or')}.")
    if untested := judged("untested"):
        has_too_few = (tests.grid("ci_reason") == "too_few_units").any()
        obstacle = "There is too little data for a test" if has_too_few else "No test is possible"
        sentences.append(f"{obstacle} against {names(untested, 'or')}.")
    if lacking := [named(tests.models[model]) for model in np.flatnonzero(~is_defined)]:
        sentences.append(f"The {tests.titles[0]} of {names(lacking)} is undefined.")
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
    if (result := study.bias) is None:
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
        models = names([described(model) for model in clear], rest="others miss too")
        each = "which" if len(clear) == 1 else "each of which"
        sentences.append(f"On average, {models}, {each} is a clear bias.")
    if best not in clear and not np.isnan(values[best]):
        doubt = ", which may be chance" if values[best] else ""
        if np.isnan(low[best]):
            doubt = ", with too little data for a test"
        sentences.append(f"{'' if clear else 'On average, '}{described(best)}{doubt}.")
    return sentences


def named(label: str) -> str:
    """Set a user's label apart from the words around it."""
    return f"{_START}{label}{_END}"


def as_html(sentence: str) -> Markup:
    return escape(sentence).replace(_START, Markup("<b>")).replace(_END, Markup("</b>"))


def as_plain_text(sentence: str) -> str:
    return sentence.replace(_START, "").replace(_END, "")


def names(texts: Sequence[str], joint: str = "and", rest: str = "others") -> str:
    """List a few, and count the rest."""
    if len(texts) > _MOST_NAMES:
        texts = [*texts[: _MOST_NAMES - 1], f"{len(texts) - _MOST_NAMES + 1:,} {rest}"]
    return f"{', '.join(texts[:-1])} {joint} {texts[-1]}" if len(texts) > 1 else texts[0]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def _is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"


def _value_texts(result: Result, metric: int) -> np.ndarray:
    """Write the values by group and model, with the digits of the report's tables."""
    cells = result.cells(metric, notation=Notation.of(result.metrics[metric], is_brief=True))
    return np.array([[cell.digits.text(cell.value) for cell in row] for row in cells], object)


def _group_names(keys: GroupKeys, groups: np.ndarray) -> list[str]:
    """Put its key before a bare number, which would read as a score."""

    def described(key: str, text: str) -> str:
        return text if text[:1].isalpha() else f"{key} {text}"

    return [named(" / ".join(map(described, keys.names, texts))) for texts in keys.texts(groups)]
