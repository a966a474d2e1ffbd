"""``pandas_fitstats.table`` shows the result of any method, from its columns alone."""

import pickle
import re
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from pandas_fitstats import from_chunks, metrics, table
from tests.rendered import cells, sheet_of, styled

MODELS = ["p", "q"]
RESULTS = {
    "summary": lambda fit: fit.summary("y", MODELS, by="region", totals=True, ci=0.9, weights="w"),
    "wide": lambda fit: fit.summary("y", MODELS, by="region", wide=True, ci=0.9),
    "over": lambda fit: fit.summary("y", MODELS, over="store", metrics=["mae", "mape"]),
    "compare": lambda fit: fit.compare("y", "p", baseline="q", by="region", totals=True),
    "rolling": lambda fit: fit.rolling("y", "p", on="day", window=2, every="W", by="region"),
    "change": lambda fit: fit.change("y", "p", on="store", before=0, after=1, by="region", ci=0.9),
    "slices": lambda fit: fit.slices("y", MODELS, features=["store", "w"], ci=0.9),
    "line": lambda fit: fit.line("y", MODELS, by="region", ci=0.9),
    "best": lambda fit: fit.compare("y", MODELS, by="region"),
    "ols": lambda fit: fit.ols("y", MODELS, by="region", ci=0.9),
    "wide ols": lambda fit: fit.ols("y", MODELS, by="region", ci=0.9, wide=True),
    "corr": lambda fit: fit.corr(["y", "p", "w"], by="region", totals=True, ci=0.9),
}


@pytest.mark.parametrize("method", RESULTS)
def test_a_result_reads_the_same_from_a_file_and_has_every_export(sales, method):
    result = RESULTS[method](sales.fit)
    shown = table(result)
    assert cells(table(pd.read_csv(StringIO(result.to_csv(index=False))))) == cells(shown)
    first = cells(shown)[0][0]
    assert first in shown.to_latex()
    assert shown.data.iloc[0, 0] == pytest.approx(
        float(first.split()[0].replace(",", "")), abs=0.01
    )
    in_workbook = [x for row in sheet_of(shown).values for x in row]
    assert pytest.approx(shown.data.iloc[0, 0]) in in_workbook
    for part in (result[:0], result[::-2]):
        for models in ("rows", "columns"):
            assert "<table" in table(part, models=models).to_html()
    assert sheet_of(table(result[:0])).max_row > 1


def test_keys_may_be_the_index_or_have_the_types_of_arrow(sales):
    sales["week"] = sales["day"].dt.to_period("W")
    result = sales.fit.compare("y", MODELS, by=["region", "week"])
    want = table(result).to_string()
    assert table(result.set_index(["region", "week"])).to_string() == want
    pytest.importorskip("pyarrow")
    for made in (result, sales.fit.compare("y", "p", baseline="q", over="day")):
        loaded = pd.read_parquet(BytesIO(made.to_parquet()), dtype_backend="pyarrow")
        dtypes = loaded.dtypes
        assert table(loaded).to_string() == table(made).to_string()
        assert loaded.dtypes.equals(dtypes)


def test_a_matrix_names_its_constant_variable(sales):
    shown = table(sales.assign(flat=1).fit.corr(["y", "flat", "p"]))
    assert cells(shown)[1] == ["constant", "", "constant"]
    assert "has no correlation: flat." in shown.caption


def test_a_verdict_or_a_reason_that_was_reworded_stays_text(sales):
    result = sales.fit.compare("y", "p", baseline="q", by="region")
    shown = table(result.assign(verdict="<R&D_1>", value=np.nan, reason="<i>5%"))
    assert "&lt;R&amp;D_1&gt;" in shown.to_html() and "<i>" not in shown.to_html()
    assert "R\\&D\\_1" in shown.to_latex() and "5\\%" in shown.to_latex()


def test_chunks_and_parquet_give_the_table_of_the_call(sales):
    pytest.importorskip("pyarrow")
    options = {"by": ["region", "store"], "totals": True, "metrics": ["r2", metrics.hit_rate(2)]}
    result = from_chunks([sales[:300], sales[300:]]).summary("y", MODELS, **options)
    shown, want = (
        table(pd.read_parquet(BytesIO(result.to_parquet()))),
        sales.fit.table("y", MODELS, **options),
    )
    assert shown.to_string() == want.to_string()
    assert styled(shown, "bold") == styled(want, "bold") != set()


def test_a_wide_result_gives_the_same_table_but_knows_only_its_first_reason(sales):
    sales.loc[sales["store"] == 0, "y"] = 0
    options = {"by": "store", "metrics": ["r2", "mae", "mape"], "ci": 0.9}
    wide, tidy = (
        cells(table(sales.fit.summary("y", "p", wide=x, **options))) for x in (True, False)
    )
    assert wide[1:] == tidy[1:]
    assert wide[0][1::2] == ["constant actual", "undefined"]


def test_filtered_and_sorted_rows_keep_their_order_and_leave_blanks():
    frame = pd.DataFrame({"g": list("abc"), "y": 0, "p": [1, 5, 3], "q": [2, 9, 0.5]})
    result = frame.fit.rmse("y", MODELS, by="g").sort_values("value", ascending=False)[:4]
    shown = table(result, digits=0)
    assert shown.data.index.tolist() == ["b", "c", "a"]
    assert [row[-2:] for row in cells(shown)] == [["9", "5"], ["", "3"], ["2", ""]]
    assert table(result, models="rows").data["RMSE"].tolist() == [9, 5, 3, 2]


@pytest.mark.parametrize("name", ["level", "x", "y", "value", "slice", "verdict", "ci_low"])
def test_a_key_may_have_the_name_of_another_results_column(name):
    frame = pd.DataFrame({"g": list("aabb"), name: [0, 1, 0, 1], "a": 0, "p": [1, 2, 3, 4]})
    shown = table(frame.fit.rmse("a", "p", by=["g", name]))
    assert shown.data["RMSE"].to_dict() == {
        ("a", "0"): 1,
        ("a", "1"): 2,
        ("b", "0"): 3,
        ("b", "1"): 4,
    }


def test_the_totals_of_windows_keep_their_periods():
    frame = pd.DataFrame({"g": list("aabb"), "t": [1, 2, 1, 2], "y": 0, "p": [1, 2, 3, 6]})
    result = frame.fit.rolling("y", "p", on="t", window=1, by="g", totals=True, metrics="mae")
    assert table(result).data["MAE"]["Total"].to_dict() == {"1": 2, "2": 4}
    assert table(result, columns="t").data.to_numpy().tolist() == [[1, 2], [3, 6], [2, 4]]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("stored", ["as it is", "pickle", "parquet", "concat"])
def test_a_metric_that_the_user_named_keeps_its_format_and_direction(sales, stored, wide):
    close = metrics.hit_rate(5, name="close")
    result = sales.fit.summary("y", MODELS, metrics=close, wide=wide)
    if stored == "pickle":
        result = pickle.loads(pickle.dumps(result))
    elif stored == "parquet":
        pytest.importorskip("pyarrow")
        result = pd.read_parquet(BytesIO(result.to_parquet()))
    elif stored == "concat":
        result = pd.concat([sales.fit.summary("y", x, metrics=close, wide=wide) for x in MODELS])
    shares = [((sales[model] - sales["y"]).abs() <= 5).mean() for model in MODELS]
    assert cells(table(result)) == [["600", *(f"{share:.1%}" for share in shares)]]
    assert styled(table(result), "bold") == {(0, 1)}


@pytest.mark.parametrize("method", ["compare", "change", "rolling", "slices"])
def test_every_result_carries_the_format_of_its_metric(sales, method):
    options = {
        "compare": {"baseline": "q"},
        "change": {"on": "store", "before": 0, "after": 1},
        "rolling": {"on": "day", "window": None},
        "slices": {"features": ["store"]},
    }
    sales["p"] += 9 * (sales["store"] == 3)
    close = metrics.hit_rate(5, name="close")
    shown = table(getattr(sales.fit, method)("y", "p", metric=close, **options[method]))
    column = next(at for at, title in enumerate(shown.data) if title.startswith("close"))
    assert cells(shown)[0][column].endswith("%")


def test_without_attrs_only_the_usual_names_are_known(sales):
    chosen = [metrics.hit_rate(2, name="coverage_80"), metrics.pinball(0.9), metrics.mase(2)]
    result = sales.fit.summary("y", MODELS, metrics=chosen)
    result.attrs = {}
    shown = table(result)
    assert list(shown.data.columns.unique(0)) == ["n", "coverage_80", "Pinball 0.9", "MASE"]
    assert styled(shown, "bold") == {(0, 3), (0, 5)}


def test_a_change_says_what_its_sides_are_and_counts_what_they_dropped(sales):
    sales.loc[sales.query("store == 1").index[:3], "p"] = np.nan
    result = sales.fit.change("y", "p", on="store", before=0, after=1)
    assert re.search("Before is .*0.* after is .*1", table(result).caption)
    assert table(result).data["Dropped after"].tolist() == [3]
    assert "Dropped before" not in table(result).data


def test_a_break_that_was_found_has_its_date(sales):
    result = sales.fit.change("y", "p", on="store", before=0, after=1)
    result.attrs = {}
    july, august = (result.assign(since=pd.Timestamp(2024, month, 15)) for month in (7, 8))
    assert "After is since 2024-07-15," in table(july).caption
    joined = pd.concat({"a": july, "b": august}, names=["run"])
    assert table(joined).data["Since"].tolist() == ["2024-07-15", "2024-08-15"]


def test_a_comparison_has_its_difference_test_and_verdict(sales):
    result = sales.fit.compare("y", "p", baseline="q", metric="mae")
    shown = table(result, digits=2)
    ours, theirs = ((sales[name] - sales["y"]).abs().mean() for name in MODELS)
    interval = "[{ci_low:.2f}, {ci_high:.2f}]".format(**result.loc[0])
    assert cells(shown) == [
        [
            "600",
            f"{ours:.2f}",
            f"{theirs:.2f}",
            f"{ours - theirs:.2f} {interval}",
            "<0.001",
            "better",
        ]
    ]
    assert "&lt;0.001" in shown.to_html()
    assert r"\textless{}0.001" in shown.to_latex()
    assert "better" in shown.format("{:.1f}").to_string()


def test_a_change_has_both_sides_and_its_parts():
    frame = pd.DataFrame({"year": [1, 1, 2, 2, 2, 2], "g": list("ababbb"), "y": 0})
    frame["p"] = [1, 5, 2, 5, 5, 5]
    shown = table(frame.fit.change("y", "p", on="year", before=1, after=2, by="g", metric="mae"))
    assert shown.data.loc["Total", "MAE before":"Mix"].to_dict() == pytest.approx(
        {"MAE before": 3, "MAE after": 4.25, "Change": 1.25, "Rate": 0.375, "Mix": 0.875}
    )


def test_slices_are_rows_and_say_when_they_were_not_tested():
    frame = pd.DataFrame({"shop": ["<a>", "b", "c"] * 40, "y": 0, "p": [4, 1, 1] * 40})
    shown = table(frame.fit.slices("y", "p", features=["shop"]))
    assert shown.data.loc["shop == '<a>'", ["n", "RMSE", "RMSE elsewhere"]].tolist() == [40, 4, 1]
    assert "<a>" not in shown.to_html()
    assert "may be chance" in shown.caption


def test_lines_have_the_textbooks_numbers(sales):
    shown, want = (
        table(sales.fit.line("y", MODELS, ci=0.9)),
        stats.linregress(sales["q"], sales["y"]),
    )
    assert shown.data.loc["q", ["Slope", "Slope SE", "Intercept", "R²"]].tolist() == pytest.approx(
        [want.slope, want.stderr, want.intercept, want.rvalue**2]
    )


def test_correlations_are_a_shaded_matrix(sales):
    columns = sales[["y", "p", "w"]].assign(w=-sales["q"], flat=1)
    shown = table(columns.fit.corr())
    assert shown.data.to_numpy() == pytest.approx(columns.corr().to_numpy(), nan_ok=True)
    assert styled(shown, "rgba(0, 114, 178") == {(0, 1), (1, 0)}
    assert styled(shown, "rgba(213, 94, 0") == {(0, 2), (2, 0), (1, 2), (2, 1)}
    assert "color" not in shown.to_latex()
    assert sheet_of(shown)["C2"].fill.fgColor.rgb.endswith("75B3D5")  # 54% of #0072b2
    assert table(columns.fit.corr(["y", "p"], "w")).data.shape == (2, 1)
    as_rows = table(columns.fit.corr(), models="rows", sort_by="pearson")
    assert as_rows.data.index[0] == "y and p"


@pytest.mark.parametrize("names", [["y", "p", "q"], ["x", "actual", "predicted"]])
def test_a_wide_matrix_of_correlations_is_shaded_too(sales, names):
    columns = sales[["y", "p", "q"]].set_axis(names, axis=1)
    shown = table(columns.fit.corr(by=sales["region"], wide=True))
    assert shown.data.to_numpy() == pytest.approx(
        columns.groupby(sales["region"]).corr().to_numpy()
    )
    assert len(styled(shown, "rgba(0, 114, 178")) == 12


def test_a_regression_has_a_row_for_each_term_and_one_for_the_whole_model(sales):
    result = sales.fit.ols("y", MODELS, ci=0.9)
    want = sm.OLS(sales["y"], sm.add_constant(sales[MODELS])).fit()
    shown = table(result).data
    assert shown.index.tolist() == ["intercept", "p", "q", "Whole model"]
    assert shown["Coefficient"].dropna().to_dict() == pytest.approx(
        want.params.rename({"const": "intercept"}).to_dict()
    )
    assert shown["SE"].dropna().tolist() == pytest.approx(want.bse.tolist())
    assert shown["R²"].dropna().to_dict() == {"Whole model": pytest.approx(want.rsquared)}
    assert shown["n"].dropna().to_dict() == {"Whole model": 600}
    across = table(result, models="columns").data
    assert list(across["R²"].columns) == ["Whole model"]
    assert list(across["Coefficient"].columns) == ["intercept", "p", "q"]


def test_a_regression_names_its_reference_and_says_why_a_term_is_left_out(sales):
    sales["size"] = np.where(sales["region"] == "west", "b", np.resize(list("abc"), 600))
    options = {"y": "y", "x": ["p", "size"], "by": "region"}
    shown = table(sales.fit.ols(**options))
    assert [row[:2] for row in cells(shown)[7:9]] == [
        ["reference category", ""],
        ["absent category", ""],
    ]
    assert "differences from a." in shown.caption
    west = sales.query("region == 'west'")
    assert shown.data["R²"]["west", "Whole model"] == pytest.approx(west["y"].corr(west["p"]) ** 2)
    wide = table(sales.fit.ols(**options, wide=True))
    assert [row[0] for row in cells(wide)[7:9]] == ["reference category", "undefined"]
    assert "R² is within" in table(sales.fit.ols("y", "p", within="store")).caption


def test_a_result_says_its_own_method_and_note(sales):
    result = sales.fit.rmse("y", "p", ci=0.9)
    result.attrs = {}
    assert table(result).caption.endswith("The ranges are confidence intervals.")
    result.attrs = {"method": "By <a> method.", "note": "A note."}
    assert table(result).caption.endswith("A note. By &lt;a&gt; method.")


def test_an_inconclusive_interval_that_excludes_0_has_a_word_on_the_adjustment():
    # Each of four groups has t = 3.1 on 7 degrees of freedom, and so p = 0.017.
    errors = np.tile([0.0, 2.0] * 4, 4) + 0.17
    frame = pd.DataFrame({"g": np.arange(32) // 8, "y": 0, "p": 9 + errors, "q": 9})
    results = {
        adjust: frame.fit.compare("y", "p", baseline="q", by="g", metric="mae", adjust=adjust)
        for adjust in ("holm", None)
    }
    assert "inconclusive interval can exclude 0" in table(results["holm"]).caption
    assert "can exclude 0" not in table(results[None]).caption


@pytest.mark.parametrize("by", [None, "region", ["region", "store"]])
@pytest.mark.parametrize("predicted", ["p", MODELS])
@pytest.mark.parametrize("chosen", ["wape", ["r2", metrics.hit_rate(5, name="close")]])
def test_bare_scores_read_as_the_table_of_their_call(sales, by, predicted, chosen):
    scores = sales.fit.score("y", predicted, by=by, metric=chosen)
    want = sales.fit.table("y", predicted, by=by, metrics=chosen)
    if isinstance(scores, float):  # which has lost its metric
        assert table(scores).data["Score"].tolist() == want.data["WAPE"].tolist()
    else:
        assert cells(table(scores)) == [row[1:] for row in cells(want)]
        assert table(scores).data.index.equals(want.data.index)
        assert table(scores).data.columns.equals(want.data.columns[1:])
        assert len(styled(table(scores), "bold")) == len(styled(want, "bold"))


def test_bare_scores_of_several_actuals_or_by_a_key_called_metric(sales):
    shown = table(sales.fit.score(MODELS, "y", metric="mae"))
    assert shown.data["MAE"].columns.tolist() == MODELS
    shown = table(sales.assign(metric=sales["region"]).fit.score("y", "p", by="metric"))
    assert shown.data["R²"].index.tolist() == ["east", "west"]


def test_a_contest_names_the_best_model(sales):
    shown = table(sales.fit.compare("y", ["q", "p"]), sort_by="rmse")
    assert shown.data["Verdict"].to_dict() == {"p": "best", "q": "worse"}
    assert cells(shown)[0][2:4] == ["", ""]


def test_models_whose_rows_differ_are_not_marked():
    frame = pd.DataFrame({"g": list("aabb"), "y": 0, "p": [1, 100, 1, 1], "q": [2, None, 2, 2]})
    shown = table(frame.fit.rmse("y", MODELS, by="g", missing="pairwise"))
    assert styled(shown, "bold") == {(1, 4)}
    assert "may not share their rows" in shown.caption


def test_an_average_is_sorted_and_marked_on_the_values_that_the_models_share():
    frame = pd.DataFrame({"target": [1, 2], "y": 0, "part": [2, None], "full": [1, 99]})
    result = frame.fit.rmse("y", ["part", "full"], over="target", missing="pairwise")
    shown = table(result, models="rows", sort_by="rmse")
    assert shown.data["RMSE"].to_dict() == {"full": 50, "part": 2}
    assert shown.data.index[0] == "full"
    assert {row for row, _ in styled(shown, "bold")} == {0}


def test_what_is_no_result_is_refused(sales):
    result = sales.fit.rmse("y", "p", by="store")
    with pytest.raises(ValueError, match=r"call df\.fit\.table"):
        table(sales)
    with pytest.raises(ValueError, match="with its columns"):
        table(result[["store", "value"]])
    with pytest.raises(TypeError, match="not Series"):
        table(result["value"])
    with pytest.raises(ValueError, match="tell them apart in a first column"):
        table(pd.concat([result, result]))
    with pytest.raises(ValueError, match="an order of its own"):
        table(sales.fit.corr(), sort_by="pearson")
    with pytest.raises(ValueError, match="the limit is 100,000"):
        table(pd.DataFrame({"y": np.arange(40_000)}).fit.summary("y", "y", by="y"))
