"""The report shows the numbers of the other methods, and claims only what their tests support."""

import re
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest

from tests.display.report_pages import (
    assert_reads_as,
    findings,
    pictures,
    result_of,
    rows_of,
    section,
    tables_of,
    text_of,
)
from tests.forecasts import QUANTILES, with_bands

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MODELS = ["q", "p"]


@pytest.fixture
def uneven(sales):
    """The model p is far off in store 3."""
    return sales.assign(
        p=sales["y"] + (sales["p"] - sales["y"]) * np.where(sales["store"] == 3, 3.5, 1)
    )


def test_its_numbers_are_those_of_the_methods_and_of_the_calls_it_gives(uneven):
    report = uneven.fit.report(
        "y", MODELS, by="store", on="day", features=["store", "w"], weights="w"
    )
    shared = {"weights": "w", "ci": 0.95, "cluster": "day"}
    metrics, bounds = ["rmse", "mae", "bias", "r2"], ["value", "ci_low", "ci_high"]

    overall = uneven.fit.summary("y", MODELS, metrics=metrics, **shared)
    board = rows_of(report, "Leaderboard")
    assert [(row[0], row[-1]) for row in board] == [("p", "best"), ("q", "worse")]
    for model, _, *scores, _ in board:
        assert_reads_as(
            " ".join(scores), overall[overall["predicted"] == model][bounds].to_numpy().flat
        )

    by_store = uneven.fit.summary("y", MODELS, by="store", metrics=metrics, **shared)
    of_best, groups = by_store.query("predicted == 'p'"), rows_of(report, "Groups")
    worst_first = of_best.query("metric == 'rmse'").sort_values("value", ascending=False)["store"]
    assert [int(row[0]) for row in groups] == worst_first.tolist()
    for store, _, *scores, _ in groups:
        assert_reads_as(
            " ".join(scores), of_best[of_best["store"] == int(store)][bounds].to_numpy().flat
        )

    slices = uneven.fit.slices("y", "p", features=["store", "w"], **shared)
    query, *numbers = rows_of(report, "Where p")[0]
    assert query == slices["slice"][0] == "store == 3"
    assert_reads_as(" ".join(numbers[:3]), slices.loc[0, ["n", "value", "rest_value"]])

    for purpose, want in {"Leaderboard": overall, "Groups": by_store, "Slices": slices}.items():
        pd.testing.assert_frame_equal(result_of(report, purpose, uneven), want)
    weekly = result_of(report, "Over time", uneven).query("predicted == 'p' and metric == 'rmse'")
    lowest, highest = re.search(
        r"lowest .*?\((\S+)\) .* \((\S+)\)\.", text_of(section(report, "Over time"))
    ).groups()
    assert_reads_as(f"{lowest} {highest}", weekly["value"].agg(["min", "max"]))


def test_what_is_planted_is_found(uneven):
    found = findings(uneven.fit.report("y", MODELS, by="store", features="store"))
    assert re.fullmatch(
        r"p has the best RMSE, \S+\. q \(\S+\) is clearly worse\.", found["Best model"]
    )
    assert re.search(r"p predicts \S+ too high and q .* too low, each of which is", found["Bias"])
    assert re.search(r"worst in store 3 .* That is clearly worse .* rows\.$", found["Groups"])
    assert re.match(r"Where store == 3, .* clearly worse", found["Slices"])


@pytest.mark.slow
def test_noise_is_not_reported_as_a_finding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_t(5, (4000, 12))).add_prefix("m").assign(y=0.0)
    frame = frame.assign(g=np.arange(4000) % 200, x=rng.random(4000))
    report = frame.fit.report("y", list(frame)[:12], by="g", features="x")
    found = findings(report)
    assert re.search(r"The data cannot tell it from .* or \d+ others\.", found["Best model"])
    assert "clear" not in repr(report)
    assert found["Groups"].endswith("The data cannot confirm that gap.")
    assert len(rows_of(report, "Groups")) == 20
    assert "180 more are not" in section(report, "Groups")


def test_with_on_the_units_are_times():
    """Each day has one error, which its 200 rows share."""
    frame = pd.DataFrame({"day": np.arange(2400) // 200, "y": 0.0})
    frame["p"] = np.tile([3, -2, 2, -2.5], 3)[frame["day"]]
    assert "a clear bias" in findings(frame.fit.report("y", "p"))["Bias"]
    report = frame.fit.report("y", "p", on="day")
    assert findings(report)["Bias"].endswith("which may be chance.")
    assert "cluster='day', serial=True" in text_of(section(report, "The calls"))


MINUTES = pd.date_range("2024", periods=12_000, freq="min")


@pytest.mark.parametrize(
    "times", [MINUTES, MINUTES.astype(str), MINUTES.to_period("min"), range(12_000)]
)
@pytest.mark.slow
def test_very_many_times_are_pooled_and_stay_in_order(times):
    """The error drifts about zero, in waves that last for thousands of rows."""
    frame = pd.DataFrame({"t": times, "y": 0, "p": np.sin(np.arange(12_000) / 700)})
    report = frame.fit.report("y", "p", on="t")
    assert findings(report)["Bias"].endswith("which may be chance.")


def test_a_tiny_group_leads_the_list_but_gets_no_verdict():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": ["tiny"] * 2 + ["bad"] * 100 + ["good"] * 100, "y": 0})
    frame["p"] = rng.normal(size=202) * frame["g"].map({"tiny": 50, "bad": 3, "good": 1})
    report = frame.fit.report("y", "p", by="g")
    assert [row[0] for row in rows_of(report, "Groups")] == ["tiny", "bad", "good"]
    said = findings(report)["Groups"]
    assert re.search(r"tiny \(\S+ on 2 rows\).* cannot confirm .* 1 group is too small", said)


def test_dropped_rows_and_undefined_scores_are_counted_by_reason(sales):
    sales.loc[sales["store"] == 0, ["y", "p"]] = 50
    sales["base"] = sales["y"].mean()
    for start, column in enumerate(["y", "w", "p", "base", "q", "day"], 1):
        sales.loc[10 * start : 11 * start - 1, column] = None
    report = sales.fit.report("y", MODELS, by="store", on="day", weights="w", baseline="base")
    rows = rows_of(report, "What was left out")
    assert [(row[0], row[1].split()[1]) for row in rows[:6]] == [
        ("1", "actual"), ("2", "weight"), ("3", "prediction"),
        ("4", "baseline"), ("5", "model"), ("6", "is"),
    ]  # fmt: skip
    assert rows[6][:2] == ["Groups", "1\xa0score"]
    assert rows[6][2].startswith("Constant actual: the actual values are all equal")
    assert findings(report)["Left out"].startswith("21 of 600 rows (3.5%) could not be scored.")
    assert re.search(
        r"base, is .* p \S+ and q \S+ are clearly better", findings(report)["Baseline"]
    )


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_too_little_data_is_said_plainly(sales, rows):
    report = sales[:rows].fit.report("y", MODELS, by="region", on="day", features="w", baseline="q")
    assert "clearly" not in repr(report)
    assert ("too little data" if rows else "undefined") in repr(report)
    assert not re.search(r"\bnan\b", text_of(report.to_html()), re.IGNORECASE)


@pytest.mark.slow
def test_undefined_scores_and_no_intervals_make_no_claim(sales):
    assert (
        "infinite" in findings(sales.assign(p=np.inf).fit.report("y", "p", features="w"))["Score"]
    )
    assert "RMSE of q is undefined" in repr(sales.assign(q=np.inf).fit.report("y", MODELS))
    untested = sales.fit.report("y", MODELS, by="store", metrics="max_error")
    assert "not tested" in findings(untested)["Best model"]
    assert "the RMSE of" in findings(untested)["Groups"]


@pytest.mark.slow
def test_a_metric_that_no_model_has_gives_way_to_the_next(uneven):
    uneven.loc[0, "y"] = 0
    found = findings(uneven.fit.report("y", MODELS, by="store", metrics=["mape", "wape"]))
    assert re.fullmatch(r"The MAPE is undefined: .*zero\. The WAPE decides.*", found.pop("Metric"))
    want = findings(uneven.fit.report("y", MODELS, by="store", metrics="wape"))
    assert (found["Best model"], found["Groups"]) == (want["Best model"], want["Groups"])


def test_a_baseline_that_was_not_tested_is_not_called_as_good(sales):
    found = findings(sales[:3].fit.report("y", "p", baseline="q"))
    assert "There is too little data for a test against p" in found["Baseline"]


def test_a_ratio_to_the_baseline_is_what_judges_the_baseline(sales):
    options = {"baseline": "q", "over": "store"}
    report = sales.fit.report("y", "p", metrics="relative_mae", **options)
    assert findings(report)["Baseline"].startswith("The Relative MAE of the baseline, q, is 1.00.")
    want = sales.fit.compare("y", "p", metric="relative_mae", **options)
    pd.testing.assert_frame_equal(result_of(report, "Baseline", sales), want)


def test_models_that_share_no_row_have_no_best(sales):
    is_early = sales.index < 300
    halves = sales.assign(p=sales["p"].where(is_early), q=sales["q"].mask(is_early))
    sentences = findings(halves.fit.report("y", MODELS, missing="pairwise"))["Best model"]
    assert re.fullmatch(
        r"The models share too few rows .* The rest of the page follows p\.", sentences
    )


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=60).repeat(40)
    frame = pd.DataFrame({"day": days, "shop": list("abcd") * 600, "y": rng.normal(50, 9, 2400)})
    return frame.assign(p=frame["y"] + rng.normal(size=2400), q=frame["y"] + rng.normal(0, 2, 2400))


def lately(log, shop):
    return (log["day"] >= "2024-02-10") & (log["shop"] == shop)


def test_a_break_leads_even_in_a_model_that_is_not_the_best(log):
    log["q"] += 40 * lately(log, "c")
    report = log.fit.report("y", MODELS, by="shop")
    topic, text = next(iter(findings(report).items()))
    assert topic == "Break"
    assert re.match(r"Since 2024-02-10, the RMSE of q has gone .* to 40\.\d+ in c, .* worse", text)
    assert any("Actual" in picture for picture in pictures(report))


def test_a_model_that_was_mended_is_said_to_be_better(log):
    log["p"] += 40 * (log["day"] < "2024-02-10")
    assert re.match("Since 2024-02-10, .* better", findings(log.fit.report("y", "p"))["Break"])


def test_a_break_at_a_number_names_its_column(log):
    log = log.assign(p=log["p"] + 40 * lately(log, "c"), step=log["day"].dt.day_of_year)
    assert findings(log.fit.report("y", "p", on="step"))["Break"].startswith("Since step 41, ")


def test_a_rise_in_missing_predictions_leads(log):
    is_gone = lately(log, "b")
    frame = log.assign(p=log["p"].mask(is_gone))
    report = frame.fit.report("y", MODELS, by="shop")
    topic, text = next(iter(findings(report).items()))
    assert topic == "Missing"
    assert re.match(r"Since 2024-02-10, .* that p predicts .* from 100.0% to 0.0% in b,", text)
    assert result_of(report, "Missing", frame).query("shop == 'b'")["after"].tolist() == [1, 0]

    long = frame.reset_index().melt(["index", "day", "shop", "y"], MODELS, "model").dropna()
    of_long = long.fit.long("model", "index").report("y", "value", by="shop")
    assert findings(of_long)["Missing"] == text
    assert "Missing" not in findings(frame.assign(y=log["y"].mask(is_gone)).fit.report("y", "p"))


@pytest.mark.parametrize(
    ("form", "place"),
    [
        (lambda log: log, "the column day"),
        (lambda log: log.assign(day=log["day"].dt.strftime("%d %b %Y")), "the column day"),
        (
            lambda log: log.assign(day=log["day"].dt.strftime("%Y%m%d").astype(int)),
            "the column day",
        ),
        (
            lambda log: log.assign(loaded=pd.Timestamp("2025"), left=log["day"][:99]),
            "the column day",
        ),
        (lambda log: log.set_index("day").rename_axis(None), "the index"),
        (lambda log: log.set_index(["shop", "day"]).assign(other=log["day"].array), "the index"),
    ],
)
@pytest.mark.slow
def test_it_finds_the_times_and_says_so(log, form, place):
    log["p"] += 40 * lately(log, "c")
    frame = form(log)
    report = frame.fit.report("y", "p")
    found = findings(report)
    assert found.pop("Time") == f"The page takes its times from {place}."
    assert found == findings(log.fit.report("y", "p", on="day"))
    assert result_of(report, "Break", frame)["verdict"].item() == "worse"
    assert len(pictures(report)) == 5


@pytest.mark.slow
def test_of_several_columns_of_times_it_takes_none_but_a_key_of_groups_does_not_count(log):
    log["month"] = log["day"].dt.to_period("M")
    assert "No break was searched for, since there are times in day and month" in repr(
        log.fit.report("y", "p")
    )
    for report in (log.fit.report("y", "p", by="month"), log.groupby("month").fit.report("y", "p")):
        assert findings(report)["Time"].endswith("the column day.")


@pytest.mark.slow
def test_a_time_that_each_model_has_for_itself_is_not_taken(log):
    long = log.reset_index().melt(["index", "day", "y"], MODELS, "model")
    long["saved"] = pd.Timestamp("2025") + pd.to_timedelta(long.index, "s")
    report = long.fit.long("model", "index").report("y", "value")
    assert findings(report)["Time"].endswith("the column day.")


@pytest.mark.parametrize("as_values", [False, True])
def test_a_baseline_that_leads_is_named_first_and_tops_the_leaderboard(log, as_values):
    report = log.fit.report("y", "q", baseline=log["p"].rename("q") if as_values else "p")
    topic, text = next(iter(findings(report).items()))
    assert topic == "Baseline"
    assert re.match(r"The baseline.* has the best RMSE, \S+ q \S+ is clearly worse", text)
    (board,) = tables_of(report, "Leaderboard")
    assert list(board.index) == ["the baseline" if as_values else "p (baseline)", "q"]


def test_a_baseline_among_the_models_stands_once(log):
    report = log.fit.report("y", MODELS, baseline="p")
    (board,) = tables_of(report, "Leaderboard")
    assert board["Against baseline"].to_dict() == {"p": "", "q": "worse"}


def test_groups_are_judged_by_a_loss_and_not_by_r2(log):
    """The shop a has the errors of the others, but its actuals hardly vary."""
    log[["y", "p"]] = log[["y", "p"]].sub((log["y"] - 50) * (log["shop"] == "a"), axis=0)
    report = log.fit.report("y", "p", by="shop", metrics="r2")
    assert re.search("the RMSE of p .* cannot confirm", findings(report)["Groups"])
    assert "Constant actual" in section(report, "What was left out")


@pytest.mark.parametrize("dropna", [False, True])
@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.slow
def test_the_mark_lands_on_its_group_with_any_keys(log, dropna, sort):
    log["group"] = np.tile([7, 3, np.nan], 800)
    log["p"] += 5 * ((log["shop"] == "b") & (log["group"] == 3))
    report = log[::-1].fit.report("y", "p", by=["shop", "group"], dropna=dropna, sort=sort)
    (table,) = tables_of(report, "Groups")
    assert list(table.index[table["Verdict"] == "worse"]) == [("b", "3")]


@pytest.mark.slow
def test_reports_in_two_threads_leave_the_users_style_alone(log):
    with matplotlib.rc_context({"font.size": 17}), ThreadPoolExecutor(2) as pool:
        before = dict(matplotlib.rcParams)
        list(pool.map(lambda _: log.fit.report("y", "p"), range(2)))
        assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("days", "form", "place"),
    [
        (70, pd.Series, "in the week from 2024-01-08"),
        (300, pd.Series, "in the month from 2024-01-01"),
        (70, lambda days: days.to_period("W"), "at 2024-01-08/2024-01-14"),
        (70, lambda days: days.strftime("%Y-%m"), "at 2024-01"),
        (70, lambda days: days.day_of_year, "in the step from 10"),
    ],
)
@pytest.mark.slow
def test_a_period_is_named_by_its_start(days, form, place):
    times = pd.date_range("2024-01-01", periods=days)
    frame = pd.DataFrame({"t": form(times), "y": 0, "p": np.where(times == "2024-01-10", 9, 1)})
    assert f"highest {place} (" in section(frame.fit.report("y", "p", on="t"), "Over time")


@pytest.mark.slow
def test_a_report_of_moderate_size_compiles_nothing(monkeypatch):
    monkeypatch.delenv("PANDAS_FITSTATS_ENGINE", raising=False)
    monkeypatch.setattr(
        "pandas_fitstats.engine.native.loading.kernels", lambda: pytest.fail("compiled")
    )
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 2)), columns=["y", "p"])
    assert "on 200,000 rows" in repr(frame.fit.report("y", "p"))


def test_a_model_that_skips_the_hard_rows_is_not_the_best():
    error = np.random.default_rng(0).normal(size=200) * np.repeat([1, 50], 100)
    frame = pd.DataFrame(
        {"y": 0, "part": np.where(np.arange(200) < 100, 2 * error, np.nan), "full": error}
    )
    report = frame.fit.report("y", ["part", "full"], missing="pairwise")
    assert re.match("full has the best .* on the 100 rows that all", findings(report)["Best model"])
    assert rows_of(report, "Leaderboard")[0][0] == "full"


def test_quantiles_bring_their_own_score_coverage_and_plot(sales):
    bands = with_bands(sales, p=2, q=6)
    report = bands.fit.report("y", MODELS, by="region", on="day", features="w", quantiles=QUANTILES)
    assert "p has the best WIS" in findings(report)["Best model"]
    assert "clearly too few" in findings(report)["Coverage"]
    assert any("Level of the quantile of p" in text for text in pictures(report))
    assert "wis" in result_of(report, "Leaderboard", bands)["metric"].tolist()


@pytest.mark.slow
def test_the_coverage_of_a_model_that_leads_by_luck_is_not_called_wrong():
    """At a level of 0.8, 89 of 100 has p = 0.02, which is not rare among twelve models."""
    frame = pd.DataFrame({"y": np.zeros(100)})
    for model, covered in enumerate([89, *[80] * 11]):
        centre = np.where(np.arange(100) < covered, 0.0, 2.0)
        frame[[f"m{model}", f"m{model}-lo", f"m{model}-hi"]] = np.add.outer(centre, [0, -1, 1])
    options = {"quantiles": {0.1: "{model}-lo", 0.9: "{model}-hi"}}
    assert "clearly too many" in findings(frame.fit.report("y", "m0", **options))["Coverage"]
    among_twelve = frame.fit.report("y", [f"m{model}" for model in range(12)], **options)
    assert re.search("of m0 .* by chance", findings(among_twelve)["Coverage"])


@pytest.mark.slow
def test_a_groupby_and_a_long_frame_give_the_same_findings(uneven):
    options = {"on": "day", "features": "store"}
    want = findings(uneven.fit.report("y", MODELS, by="region", **options))
    assert findings(uneven.groupby("region").fit.report("y", MODELS, **options)) == want
    log = uneven.reset_index().melt(["index", "y", "region", "day", "store"], MODELS, "model")
    assert (
        findings(log.fit.long("model", "index").report("y", "value", by="region", **options))
        == want
    )


@pytest.mark.slow
def test_over_makes_the_units_and_the_ranks(sales):
    report = sales.fit.report("y", MODELS, over="store", by="region", on="day", features="w")
    want = sales.fit.summary("y", "p", over="store", metrics="rmse")["value"]
    assert_reads_as(re.search(r"RMSE, (\S+)", findings(report)["Best model"])[1], want)
    assert "Mean rank" in section(report, "Leaderboard")


DAYS = pd.date_range("2020-01-01", periods=600)


@pytest.mark.parametrize(
    ("times", "period"),
    [
        (DAYS, "month"),
        (DAYS.tz_localize("Europe/London"), "month"),
        (DAYS.tz_localize("Europe/London").astype(str), "month"),
        (DAYS.date, "month"),
        (DAYS.strftime("%Y-%m-%d"), "month"),
        (pd.Categorical(DAYS), "month"),
        (pd.Categorical([None, *DAYS[1:].strftime("%Y-%m-%d")]), "month"),
        (pd.array([None, *range(599)], "Int64"), "t, in steps of 50"),
        (DAYS.to_period("D"), "month"),
        (DAYS - DAYS[0], "20 days"),
        (np.arange(600), "t, in steps of 20"),
        (np.arange(600) % 7, "t"),
    ],
)
@pytest.mark.slow
def test_time_may_come_in_any_form(sales, times, period):
    frame = sales.assign(t=times)
    report = frame.fit.report("y", "p", on="t")
    assert f"RMSE and Bias, by {period}." in section(report, "Over time")
    assert 6 < result_of(report, "Over time", frame)["value"].count() / 2 <= 31


def test_the_file_is_whole_and_labels_stay_text(sales, tmp_path):
    label = "<script>alert(1)</script> {{ 7*7 }} $x$ 漢\uffff"
    frame = sales.rename(columns=lambda name: label + name).assign(
        **{label: label}, k=[label, "b"] * 300
    )
    y, p, q, day, store = (label + name for name in ("y", "p", "q", "day", "store"))
    report = frame.fit.report(y, [p, q], by=[label, store], on=day, features="k", title=label)
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page == report.to_html()
    with open(tmp_path / "opened.html", "w", encoding="cp1252") as file:
        report.to_html(file)
    assert text_of((tmp_path / "opened.html").read_text("utf-8")) == text_of(page)
    assert page.startswith("<!DOCTYPE html>")
    assert '<meta charset="utf-8">' in page
    assert not re.search(r"<script|<link|https?:|url\(|@import", page)
    assert all(
        address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert "<h1" in page and "{{ 7*7 }} $x$ 漢" in text_of(page)
    assert all("<script>" in text for text in pictures(report))


def test_in_a_notebook_its_styles_reach_nothing_else(sales):
    fragment = sales.fit.report("y", MODELS, by="region")._repr_html_()
    assert not re.search("<html|<body|<meta", fragment)
    css = "".join(re.findall(r"<style[^>]*>(.*?)</style>", fragment, re.DOTALL))
    css = re.sub(r":not\(.*?\)", "", css)
    selectors = ",".join(re.findall(r"([^{}]+)\{", re.sub(r"@media.*?\{", "", css))).split(",")
    assert len(selectors) > 20
    assert all(re.match(r"\s*(#T_|(div)?\.fitstats-report)", selector) for selector in selectors)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "region"}, "must hold times"),
        ({"on": "dya"}, "Did you mean 'day'"),
        ({"on": ["day"]}, "on must be the label"),
        ({"features": ["stor"]}, "Did you mean 'store'"),
        ({"actual": ["y", "w"]}, "one actual"),
        ({"metrics": "actual_sum"}, "one that measures the fit"),
        ({"ci": None}, "ci must be a level"),
        ({"title": 3}, "title must be text"),
        ({"totals": True}, "no option 'totals'"),
    ],
)
def test_a_wrong_call_is_refused(sales, options, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        sales.fit.report(**{"actual": "y", "predicted": MODELS, **options})
