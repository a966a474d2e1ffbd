"""The table holds the summary's numbers, in the order and with the digits that a reader needs."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats.display.digits import Notation, choose_digits
from pandas_fitstats.metrics import hit_rate, mean_loss
from pandas_fitstats.metrics.table import METRICS
from tests.reference import POINT_METRICS
from tests.rendered import cells, styled
from tests.strategies import hard_frames, weights_of


def with_rmse(**models):
    """Make a frame of one row per group, whose RMSE are the given numbers."""
    frame = pd.DataFrame(models)
    return frame.assign(y=0.0, g=[f"g{i:03}" for i in frame.index])


def test_groups_go_down_with_metrics_and_models_across_and_the_best_in_bold():
    frame = pd.DataFrame(
        {"g": list("aaabbb"), "y": [1, 2, 3] * 2, "p": [1, 2, 4, 3, 2, 1], "q": [1, 2, 5, 1, 2, 3]}
    )
    table = frame.fit.table("y", ["p", "q"], by="g", metrics=["r2", "bias"])
    assert list(table.data) == [("n", ""), ("R²", "p"), ("R²", "q"), ("Bias", "p"), ("Bias", "q")]
    assert table.data.loc["a"].tolist() == pytest.approx([3, 0.5, -1, 1 / 3, 2 / 3])
    assert table.data.dtypes.tolist() == [np.int64] + [np.float64] * 4
    assert cells(table)[0] == ["3", "0.500", "-1.000", "0.333", "0.667"]
    assert styled(table, "font-weight: bold") == {(0, 1), (1, 2)}
    assert ["Bold marks" in x for x in (table.to_html(), table.to_string())] == [True, False]


def test_every_metric_shows_the_summarys_value(sales):
    options = {"by": "region", "baseline": "q", "n_params": 2, "metrics": list(POINT_METRICS)}
    table, want = sales.fit.table("y", "p", **options), sales.fit.summary("y", "p", **options)
    assert table.data.iloc[:, 1:].to_numpy().ravel().tolist() == want["value"].tolist()
    texts = [text.replace(",", "") for row in cells(table) for text in row[1:]]
    assert [text.endswith("%") for text in texts] == [x.percent for x in POINT_METRICS.values()] * 2
    shown = [float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in texts]
    assert shown == pytest.approx(want["value"].tolist(), rel=0.01, abs=5e-4)


def test_a_total_a_missing_key_and_a_key_named_total_are_told_apart(sales):
    sales["region"] = np.where(sales["store"] < 2, "Total", None)
    index = sales.fit.table("y", "p", by=["region", "store"], totals=True).data.index
    assert [index[i] for i in (0, 2, -2, -1)] == [
        ("Total", "0"), ("Total", "Subtotal"), ("(missing)", "Subtotal"), ("Total (all)", ""),
    ]  # fmt: skip


def test_labels_that_would_read_the_same_stay_apart():
    frame = pd.DataFrame({"y": [1, 2], 1: [1, 3], "1": [2, 2], "model": ["(missing)", None]})
    metrics = ["mae", hit_rate(1, name="n")]
    table = frame.fit.table("y", [1, "1"], by="model", metrics=metrics, models="rows")
    assert list(table.data) == ["n", "MAE", "n (2)"]
    assert table.data.index.names == ["model", "model (2)"]
    assert table.data.index.is_unique


@pytest.mark.parametrize(
    ("zone", "day"),
    [("America/Sao_Paulo", "2018-11-04"), ("America/Havana", "2018-11-04"), (None, "2018-11-04")],
)
def test_days_are_dates_also_where_clocks_change_at_midnight(zone, day):
    noons = pd.date_range(f"{day} 12:00", periods=3).shift(-1).tz_localize(zone)
    frame = pd.DataFrame({"t": noons, "y": 1, "p": 2})
    days = frame.fit.table("y", "p", by=pd.Grouper(key="t", freq="D")).data.index
    assert days.tolist() == ["2018-11-03", "2018-11-04", "2018-11-05"]
    assert frame[1:2].fit.table("y", "p", by="t").data.index[0].startswith(f"{day} 12:00")


def test_intervals_reasons_and_dropped_rows(sales):
    sales.loc[sales["store"] == 0, "y"] = 5
    sales.loc[sales.index[sales["store"] == 1][3:], "p"] = None
    options = {"by": "store", "ci": 0.9, "weights": "w"}
    table = sales.fit.table("y", "p", metrics="r2", digits=3, **options)
    want = sales.fit.r2("y", "p", **options)
    assert [row[-1] for row in cells(table)[:3]] == [
        "constant actual",
        f"{want['value'][1]:.3f} [too few units]",
        "{value:.3f} [{ci_low:.3f}, {ci_high:.3f}]".format(**want.loc[2]),
    ]
    assert table.data["Dropped"].tolist() == want["n_dropped"].tolist()
    assert "Weighted by w." in table.caption
    assert "actual values are all equal" in table.caption


def test_a_metric_with_no_interval_says_so(sales):
    table = sales.fit.table("y", "p", metrics="max_error", ci=0.9, digits=1)
    assert cells(table) == [["600", f"{(sales['p'] - sales['y']).abs().max():.1f} [no interval]"]]
    assert "no sound interval" in table.caption


@pytest.mark.parametrize(("metrics", "named"), [("rmse", False), ("relative_mae", True)])
def test_the_caption_names_a_baseline_that_a_metric_uses(sales, metrics, named):
    table = sales.fit.table("y", "p", baseline="q", metrics=metrics)
    assert ("The baseline is q." in table.caption) == named


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (1e-6, [">0.999", "1.00e-06"]),
        (0.003, ["0.99996", "0.00300"]),
        (0, ["1.000", "0.000"]),
        (1234.6, ["-6.10e+06", "1,235"]),
    ],
)
def test_rounding_never_makes_a_fit_look_perfect(error, shown):
    frame = pd.DataFrame({"y": [0, 1], "p": [error, 1 + error]})
    assert cells(frame.fit.table("y", "p", metrics=["r2", "rmse"]))[0][1:] == shown


def test_a_narrow_interval_has_ends_that_differ():
    frame = pd.DataFrame({"y": 0, "p": np.random.default_rng(0).normal(1.002, 0.006, 100)})
    ((_, text),) = cells(frame.fit.table("y", "p", metrics="rmse", ci=0.95))
    want = frame.fit.rmse("y", "p", ci=0.95).loc[0]
    assert text == "{value:.3f} [{ci_low:.3f}, {ci_high:.3f}]".format(**want)


@given(
    size=st.sampled_from([1e-200, 1e-7, 0.01, 1, 1e4, 1e15, 1e200]),
    gaps=st.lists(st.sampled_from([0, 3e-8, 1e-5, 0.0024, 0.5, 1, 900]), min_size=2, max_size=6),
)
def test_models_and_a_few_groups_that_differ_read_differently(size, gaps):
    errors = size * (1 + np.cumsum(gaps))
    by_group = with_rmse(p=errors).fit.table("y", "p", by="g", metrics="mae")
    models = {f"m{i}": [error] for i, error in enumerate(errors)}
    by_model = with_rmse(**models).fit.table("y", list(models), metrics="mae")
    for texts in ([row[1] for row in cells(by_group)], cells(by_model)[0][1:]):
        shown = [float(text.replace(",", "")) for text in texts]
        assert np.sign(np.diff(shown)).tolist() == np.sign(np.diff(errors)).tolist()
        assert shown == pytest.approx(errors, rel=0.5, abs=0)


def test_one_close_call_adds_no_digits_to_the_other_rows():
    p = np.linspace(2, 9, 50)
    frame = with_rmse(p=p, q=np.r_[2.000003, p[1:] + 1])
    shown = cells(frame.fit.table("y", ["p", "q"], by="g", metrics="mae"))
    assert [shown[0][1:], shown[-1][1:]] == [["2.000000", "2.000003"], ["9.00", "10.00"]]


@pytest.mark.parametrize(
    ("digits", "shown"),
    [(0, ["1", "62%"]), (3, ["1.250", "62.500%"]), ({"mape": 2}, ["1.25", "62.50%"])],
)
def test_digits_are_decimals(digits, shown):
    frame = pd.DataFrame({"y": [2], "p": [3.25]})
    assert cells(frame.fit.table("y", "p", metrics=["mae", "mape"], digits=digits))[0][1:] == shown


@pytest.mark.parametrize(
    ("misses", "digits", "shown"),
    [(0, None, "100.0%"), (1, None, "99.995%"), (1, 1, ">99.9%"), (19_999, None, "0.0050%")],
)
def test_a_share_reads_as_all_or_none_only_if_it_is(misses, digits, shown):
    frame = pd.DataFrame({"y": 0, "p": 2 * (np.arange(20_000) < misses)})
    assert cells(frame.fit.table("y", "p", metrics=hit_rate(1), digits=digits))[0][1] == shown


def test_a_perfect_correlation_reads_as_one_whatever_its_last_bit():
    frame = pd.DataFrame({"g": np.arange(60) // 3, "y": np.sqrt(np.arange(60))})
    table = frame.fit.table(
        "y", 0.7 * frame["y"].rename("p"), by="g", metrics=["pearson", "spearman"]
    )
    assert {text for row in cells(table) for text in row[1:]} == {"1.000"}


def test_models_as_rows_are_ranked_within_each_group():
    frame = with_rmse(p=[3, 1], q=[2, None], r=[4, 0.5])
    options = {"metrics": "mae", "models": "rows", "sort_by": "mae", "missing": "pairwise"}
    table = frame.fit.table("y", ["p", "q", "r"], by="g", **options)
    assert ["".join(labels)[3:] for labels in table.data.index] == [
        "0q", "0p", "0r", "1r", "1p", "1q",
    ]  # fmt: skip
    assert [row[-1] for row in cells(table)] == ["2.00", "3.00", "4.00", "0.50", "1.00", "no rows"]
    assert styled(table, "bold") == {(0, 2), (3, 2)}


@pytest.mark.parametrize(("metric", "order"), [("mae", "qpr"), ("r2", "qpr"), ("slope", "prq")])
def test_best_first_follows_the_metrics_direction(metric, order):
    frame = pd.DataFrame({"y": [0, 10], "p": [2, 12], "q": [1, 9], "r": [-4, 7]})
    table = frame.fit.table("y", list("pqr"), metrics=metric, sort_by=metric)
    assert "".join(model for _, model in table.data.columns) == order


def test_sorted_groups_stay_above_their_totals():
    frame = with_rmse(p=[9, 1, 3, None, 2]).assign(top=list("aabbb"))
    table = frame.fit.table("y", "p", by=["top", "g"], metrics="mae", sort_by="mae", totals=True)
    assert [f"{top} {g[-1:]}" for top, g in table.data.index] == [
        "b 4", "b 2", "b 3", "b l", "a 1", "a 0", "a l", "Total ",
    ]  # fmt: skip
    assert {row for row, _ in styled(table, "background-color")} == {3, 6, 7}
    flat = frame.fit.table("y", "p", by=["top", "g"], metrics="mae", sort_by="mae")
    assert flat.data["MAE"].tolist()[:4] == [1, 2, 3, 9]


def test_over_gives_a_leaderboard():
    frame = pd.DataFrame({"s": [1, 2, 3], "y": [0, 10, 10], "p": [6, 11, 12], "q": [1, 12, 13]})
    options = {"metrics": ["mape", "mae"], "models": "rows", "sort_by": "mae"}
    table = frame.fit.table("y", ["p", "q"], over="s", **options)
    assert table.data.index.tolist() == ["q", "p"]
    assert table.data.loc["p"].to_dict() == pytest.approx(
        {"n": 3, "Groups": 3, "Undefined (MAPE)": 1, "MAPE": 0.15, "MAE": 3}
        | {"Mean rank": 4 / 3, "Wins": 2 / 3}
    )
    assert "means over s. Undefined ones are left out: 1 of MAPE." in table.caption


def test_pandas_styles_work_on_the_numbers():
    table = with_rmse(p=[9, 12, None]).fit.table("y", "p", by="g", metrics="mae")
    assert styled(copy.deepcopy(table).highlight_max("MAE"), "yellow") == {(1, 2)}
    assert styled(table.background_gradient("Greys", subset="MAE"), "color: #ffffff") == {(0, 2)}
    assert styled(table, "background-color") == {(0, 2), (1, 2)}
    assert styled(table, "yellow") == set()


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"formatter": "{:.1f}"}, r"6\.0 1001\.0 \[\d+\.\d, \d+\.\d\] 1001\.0 .* no rows"),
        ({"formatter": {"MAE": "{:.0f} s"}}, r"6 1001 s \[\d+ s, \d+ s\] 1,001\.0 .* no rows"),
        ({"precision": 2, "subset": "MAE"}, r"6 1001\.00 \[.*\] 1,001\.0 .* no rows"),
        ({"formatter": lambda x: int(x)}, r"6 1001 \[\d+, \d+\] .* no rows"),
        ({"decimal": ",", "na_rep": "-"}, r"6 1001,0 \[.*\] 1001,0 \[.*\] 0 - -"),
    ],
)
def test_format_reaches_intervals_and_keeps_reasons(options, shown):
    frame = pd.DataFrame({"g": list("aaaaaab"), "y": 0, "p": [1000.5, 1001.5] * 3 + [None]})
    table = frame.fit.table("y", "p", by="g", metrics=["mae", "bias"], ci=0.9).hide("Dropped", 1)
    assert re.fullmatch(shown, " ".join(map(" ".join, cells(table.format(**options)))))


def test_a_title_formats_all_models():
    table = with_rmse(p=[1], q=[2]).fit.table("y", ["p", "q"], metrics=["mae", "mse"])
    assert cells(table.format({"MAE": "{:.0f}"})) == [["1", "1", "2", "1.00", "4.00"]]


def test_an_empty_frame(sales):
    for models in ("columns", "rows"):
        options = {"by": ["region", "store"], "totals": True, "sort_by": "r2", "models": models}
        table = sales[:0].fit.table("y", ["p", "q"], **options)
        assert all("RMSE" in x for x in (table.to_html(), table.to_latex(), table.to_string()))
    assert cells(sales[:0].fit.table("y", "p", metrics="r2")) == [["0", "no rows"]]


@settings(max_examples=settings().max_examples // 2)
@given(frame=hard_frames())
def test_hard_input_reads_as_its_value(frame):
    options = {"by": "g", "weights": weights_of(frame), "ci": 0.9, "totals": True}
    table = frame.fit.table("y", "p", metrics=["r2", "rmse", "wape", "bias"], **options)
    for texts, values in zip(cells(table), table.data.to_numpy(), strict=True):
        for text, value in zip(texts[-4:], values[-4:], strict=True):
            number = text.split(" [")[0].replace(",", "").lstrip(">")
            if np.isnan(value):
                assert number.replace(" ", "").isalpha()
            else:
                shown = float(number.rstrip("%")) / (100 if "%" in number else 1)
                assert shown == pytest.approx(value, rel=0.5, abs=1e-3)
                assert len(number) < 25


@pytest.mark.parametrize("option", ["max_elements", "max_rows", "max_columns"])
def test_no_display_option_trims_a_table(option):
    table = with_rmse(p=np.arange(50.0)).fit.table("y", "p", by="g", metrics=["mae", "mse"])
    whole = table.to_html(), table.to_latex(), table.to_string()
    with pd.option_context(f"styler.render.{option}", 2):
        assert (table.to_html(), table.to_latex(), table.to_string()) == whole
    assert all("g049" in text for text in whole)


@pytest.mark.parametrize("over", [None, "p"])
def test_a_table_too_large_to_show_is_refused(over):
    frame = pd.DataFrame({"y": range(40_000), "p": 1})
    with pytest.raises(ValueError, match="120,000 values, and the limit is 100,000"):
        frame.fit.table("y", "y", by="y", over=over)


def test_a_table_too_large_is_refused_before_any_score():
    def loss(y, p):
        raise AssertionError("The rows were scored.")

    frame = pd.DataFrame({"y": range(100_001)})
    with pytest.raises(ValueError, match="the limit is 100,000"):
        frame.fit.table("y", "y", by="y", metrics=mean_loss(loss), ci=0.9)


@pytest.mark.parametrize("over", [None, "target"])
def test_a_model_that_skips_the_hard_rows_does_not_lead(over):
    frame = pd.DataFrame(
        {"target": [1, 1, 2], "y": 0, "part": [2, None, None], "full": [1, 50, 99]}
    )
    options = {"metrics": "mae", "models": "rows", "sort_by": "mae", "missing": "pairwise"}
    table = frame.fit.table("y", ["part", "full"], over=over, **options)
    assert table.data.index.tolist() == ["full", "part"]
    assert {row for row, _ in styled(table, "bold")} == {0}
    assert "only on what they all share" in table.caption
    if over:
        assert table.data["Wins"].tolist() == [1, 0]


def test_models_that_share_no_row_are_not_marked():
    frame = pd.DataFrame({"y": 0, "p": [1, None], "q": [None, 2]})
    assert styled(frame.fit.table("y", ["p", "q"], missing="pairwise"), "bold") == set()


def test_a_baseline_that_was_made_from_a_column_is_not_called_that_column(sales):
    def caption(baseline):
        return sales.fit.table("y", "p", baseline=baseline).caption

    assert "The baseline is a series made from y." in caption(sales["y"].shift())
    assert "The baseline is naive." in caption({"naive": sales["y"].shift()})
    assert "The baseline is given as values." in caption(sales["q"].to_numpy())


def test_the_caption_has_the_results_method_and_the_table_counts_its_units(sales):
    options = {"ci": 0.9, "cluster": "day"}
    table = sales.fit.table("y", "p", **options)
    assert sales.fit.summary("y", "p", **options).attrs["method"] in table.to_string()
    assert table.data["Units"].tolist() == [40]


def test_a_ratio_that_is_averaged_says_how(sales):
    table = sales.fit.table("y", "p", baseline="q", over="store", metrics=["mae", "relative_mae"])
    assert "For Relative MAE, the ratios of errors are averaged geometrically." in table.caption


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sort_by": "mae"}, "sort_by must name a metric of the table.*add it to metrics="),
        ({"digits": {"mae": 2}}, "digits must name a metric of the table"),
        ({"digits": -1}, "digits must be a whole number"),
        ({"digits": 10**9}, "digits must be at most 20"),
        ({"models": "down"}, "models must be one of 'columns', 'rows'"),
    ],
)
def test_wrong_options_are_refused(sales, options, message):
    with pytest.raises(ValueError, match=message):
        sales.fit.table("y", "p", **options)


def test_ranks_and_wins_go_by_the_first_metric_that_has_them():
    frame = pd.DataFrame({"s": [1, 2], "y": 0, "a": 1, "b": 2})
    options = {"over": "s", "metrics": ["actual_mean", "mae"], "models": "rows"}
    table = frame.fit.table("y", ["a", "b"], **options)
    assert table.data[["Mean rank", "Wins"]].to_numpy().tolist() == [[1, 1], [2, 0]]
    assert "Ranks and wins are by MAE" in table.caption


def test_models_of_different_actuals_are_not_ranked():
    frame = pd.DataFrame({"s": [1, 2], "y": 0, "z": 0, "a": 1, "b": 2})
    table = frame.fit.table(["y", "z"], ["a", "b"], over="s", metrics="mae", models="rows")
    assert list(table.data) == ["n", "Groups", "MAE"]


def test_data_cannot_be_moved_from_under_their_reasons():
    frame = pd.DataFrame({"g": list("aabb"), "y": [1, 2, 5, 5], "p": 1})
    table = frame.fit.table("y", "p", by="g", metrics="r2")
    table.data = table.data.sort_index(ascending=False)
    with pytest.raises(ValueError, match="changed or reordered"):
        table.to_html()


def test_bold_needs_no_style_sheet():
    frame = pd.DataFrame({"y": 0, "p": [1, 1], "q": [2, 2]})
    page = frame.fit.table("y", ["p", "q"], metrics="mae").to_html(exclude_styles=True)
    assert re.findall("<b>(.*?)</b>", page) == ["1.00"]


def test_a_metric_may_be_named_in_any_spelling(sales):
    table = sales.fit.table(
        "y", "p", by="store", metrics="wape", sort_by="wmape", digits={"WMAPE": 3}
    )
    assert table.data["WAPE"].is_monotonic_increasing
    assert re.fullmatch(r"\d\.\d{3}%", cells(table)[0][1])


@pytest.mark.parametrize(
    ("metric", "numbers", "want"),
    [
        ("brier", [0.0041, 1e-9, 0.9999], ["0.0041", "0.00", "1.00"]),
        ("r2", [0.041, -3.2, 0.87], ["0.041", "-3.2", "0.87"]),
        ("bias", [0.0061, 0.0056, 40], ["0.0061", "0.0056", "40"]),
        ("bias", [1e-17, -0.51, 0.51], ["0.0", "-0.51", "0.51"]),
    ],
)
def test_a_brief_value_keeps_two_digits_beside_a_wide_interval(metric, numbers, want):
    digits = choose_digits(np.reshape(numbers, (3, 1, 1)), Notation.of(METRICS[metric], True))
    assert [each.text(number) for each, number in zip(digits.flat, numbers, strict=True)] == want


def test_a_small_table_shows_itself_as_text():
    table = pd.DataFrame({"y": [0], "p": [2]}).fit.table("y", "p", metrics="mae")
    assert repr(table).split() == [
        "n",
        "MAE",
        "All",
        "rows",
        "1",
        "2.00",
        "Actual:",
        "y.",
        "Predicted:",
        "p.",
    ]
