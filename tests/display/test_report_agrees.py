"""On drawn frames, a report's sentences agree with its tables, and both with the calls it lists."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.display.report_pages import (
    assert_reads_as,
    findings,
    number,
    result_of,
    section,
    tables_of,
)

NUMBER = r"-?[\d,]*\.?\d+"


def drawn(seed):
    """Groups of very unequal sizes, some of them worse, and in every other frame a break."""
    rng = np.random.default_rng(seed)
    rows, groups = [(15, 3), (400, 8), (3000, 12), (6000, 150), (6000, 19)][seed % 5]
    shares = rng.lognormal(0, 1.5, groups)
    group = rng.choice(groups, rows, p=shares / shares.sum())
    day = rng.integers(0, 60, rows)
    size = rng.choice([1, 3], groups, p=[0.85, 0.15])[group]
    is_broken = (day >= 40) & (group == shares.argmax()) & (seed % 2 == 1)
    frame = pd.DataFrame({"g": [f"g{one}" for one in group], "y": rng.normal(50, 10, rows)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    for model in ["a", "b", "base"]:
        errors = rng.normal(rng.choice([0, 0.5]), rng.uniform(1, 1.5), rows) * size
        frame[model] = frame["y"] + errors * np.where(is_broken & (model == "a"), 30, 1)
    return frame, f"g{shares.argmax()}" if is_broken.sum() > 50 else None


@pytest.fixture(
    scope="module", params=[1, *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 21))]
)
def case(request):
    frame, broken = drawn(request.param)
    sort = request.param % 3 > 0
    return frame, frame.fit.report("y", ["a", "b"], by="g", baseline="base", sort=sort), broken


def test_the_leaderboard(case):
    frame, report, _ = case
    (board,) = tables_of(report, "Leaderboard")
    board = board.rename(index={"base (baseline)": "base"})
    scores = result_of(report, "With the baseline", frame).query("metric == 'rmse'")
    assert list(board.index) == list(scores.sort_values("value")["predicted"])

    said = findings(report)
    leader = next(said[topic] for topic in said if topic in ("Baseline", "Best model"))
    assert re.search(r"\b(a|b|base)\b", leader)[0] == board.index[0]
    for topic, column in {"Best model": "Among models", "Baseline": "Against baseline"}.items():
        for model, verdict in result_of(report, topic, frame)[["predicted", "verdict"]].to_numpy():
            assert board.loc[model, column] == verdict
            (sentence,) = [s for s in said[topic].split(". ") if re.search(rf"\b{model} [(h]", s)]
            assert board.loc[model, "RMSE"].split()[0] in sentence
            assert (f"clearly {verdict}" in sentence) == (verdict in ("better", "worse"))


def test_the_groups(case):
    frame, report, _ = case
    (table,) = tables_of(report, "Groups")
    sentence = findings(report)["Groups"]
    model = re.search(r"RMSE of (\w+)", sentence)[1]
    scores = result_of(report, "Groups", frame).query(
        f"metric == 'rmse' and predicted == '{model}'"
    )
    scores = scores.set_index("g")["value"]
    shown = table["RMSE"].str.split().str[0]
    assert_reads_as(" ".join(shown), scores[table.index])
    assert "worst first by RMSE" in section(report, "Groups")
    assert shown.map(number).is_monotonic_decreasing and table.index[0] == scores.idxmax()

    found = result_of(report, "Worse groups", frame).query("verdict == 'worse'")
    worse = {scores.index[int(query.split()[-1])] for query in found["slice"]}
    marks = table.get("Verdict", pd.Series("", table.index))
    assert set(table.index[marks == "worse"]) == worse

    opening, verdicts = sentence.split(" overall. ")
    assert re.search(rf"(g\d+) \(({NUMBER})", opening).groups() == (table.index[0], shown.iloc[0])
    assert verdicts.startswith("That is clearly worse") == (table.index[0] in worse)
    named = dict(re.findall(rf"(g\d+) \(({NUMBER})", verdicts))
    assert named == shown[list(named)].to_dict() and set(named) <= worse
    counted = sum(map(int, re.findall(r"(\d+) others", verdicts)))
    assert len(named) + counted == len(worse - {table.index[0]})


def test_the_break(case):
    frame, report, broken = case
    said = findings(report)
    if frame["day"].nunique() < 10:
        assert said["Over time"] == "There are too few times to search for a break."
        return
    change = result_of(report, "Break", frame).fillna({"g": "Total"})
    change = change.set_index(["g", "predicted"])
    is_clear = change["verdict"] != "inconclusive"
    assert (next(iter(said)) == "Break") == is_clear.any() == ("Over time" not in said)
    text = said.get("Break") or said["Over time"]
    assert f"{change['since'].iloc[0]:%Y-%m-%d}" in text
    if broken:
        assert re.match(rf"Since 2024-02-(09|10|11), the RMSE of a .* in {broken}\b", text)

    (table,) = tables_of(report, "Over time")
    for sentence in text.split(". ")[:1]:
        model = re.search(r"RMSE of (\w+)", sentence)[1]
        moves = rf"from ({NUMBER}) to ({NUMBER}) (?:in (g\d+)|overall)"
        for move in re.finditer(moves, sentence):
            group = move[3] or "Total"
            row = table.loc[(group, model) if table.index.nlevels > 1 else group]
            want = change.loc[group, model]
            assert [move[1], move[2], want["verdict"]] == list(row)
            assert_reads_as(f"{move[1]} {move[2]}", want[["before", "after"]])
            is_claimed = f"clearly {want['verdict']}" in sentence[move.end() :]
            assert is_claimed == is_clear[group, model]


def test_the_bias(case):
    frame, report, _ = case
    bias = result_of(report, "Bias", frame).set_index("predicted")
    clear = set()
    for sentence in findings(report)["Bias"].split(". "):
        for model, size, way in re.findall(rf"(\w+) predicts ({NUMBER}) too (\w+)", sentence):
            assert_reads_as(size, [bias.loc[model, "value"] * (1 if way == "high" else -1)])
            clear |= {model} if "clear bias" in sentence else set()
    assert clear == set(bias.query("ci_low > 0 or ci_high < 0").index)
