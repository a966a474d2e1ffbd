"""Regressions equal statsmodels' in every front end, and a group that has none says why."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from pandas_fitstats import from_chunks

X = ["p", "q", "hour"]
OF_TERMS = ["coefficient", "se", "ci_low", "ci_high", "p_value"]
OF_FIT = ["r2", "r2_adjusted", "residual_se"]


@pytest.fixture
def sales(sales):
    return sales.assign(hour=np.random.default_rng(2).integers(24, size=len(sales)))


def fitted(rows, x=X, weights=1.0, intercept=True):
    return sm.WLS(rows["y"], sm.add_constant(rows[x]) if intercept else rows[x], weights).fit()


def assert_textbook(result, fit, level=0.95):
    want = np.column_stack([fit.params, fit.bse, fit.conf_int(1 - level), fit.pvalues])
    np.testing.assert_allclose(result[OF_TERMS[1:]], want[:, 1:], rtol=1e-9)
    sizes = np.maximum(abs(fit.params), fit.bse).to_numpy()
    assert (abs(result["coefficient"] - want[:, 0]) < 1e-9 * sizes).all()
    np.testing.assert_allclose(result["residual_se"], fit.scale**0.5, rtol=1e-9)
    if fit.k_constant:
        np.testing.assert_allclose(result["r2"], fit.rsquared, rtol=1e-9)
        np.testing.assert_allclose(result["r2_adjusted"], fit.rsquared_adj, rtol=1e-9)
    assert result["reason"].isna().all()


def in_chunks(frame, size=70):
    return from_chunks([frame[:0]] + [frame[at : at + size] for at in range(0, len(frame), size)])


def refitted_errors(rows, x, unit, weights, intercept=True):
    design = (sm.add_constant(rows[x]) if intercept else rows[x]).to_numpy(float)
    root = np.sqrt(np.broadcast_to(weights, len(rows)))
    design, y, unit = design * root[:, None], rows["y"].to_numpy() * root, np.asarray(unit)
    refits = np.array(
        [np.linalg.lstsq(design[unit != one], y[unit != one], None)[0] for one in set(unit)]
    )
    return np.sqrt((len(refits) - 1) * refits.var(axis=0))


def test_the_columns(sales):
    result = sales.fit.ols("y", X, by="region", weights="w", totals=True, ci=0.95)
    counts = ["n", "n_dropped", "weight_sum", "n_eff"]
    assert list(result) == ["region", "level", "y", "term", *OF_TERMS, *OF_FIT, "reason", *counts]
    assert result["term"].tolist() == ["intercept", *X] * 3
    result.loc[0, "r2"] = 0  # each row has a copy of its own
    assert result["r2"][1] > 0


@pytest.mark.parametrize("intercept", [True, False])
def test_groups_and_totals_equal_statsmodels(engine, sales, intercept):
    sales.loc[::7, "q"] = np.nan
    result = sales.fit.ols("y", X, by="store", totals=True, ci=0.9, intercept=intercept)
    for store, got in result.groupby("store", dropna=False):
        rows = sales if pd.isna(store) else sales[sales["store"] == store]
        assert_textbook(got, fitted(rows.dropna(), intercept=intercept), 0.9)
        assert set(got["n_dropped"]) == {rows["q"].isna().sum()}


def test_r2_compares_a_fit_through_the_origin_with_the_mean(sales):
    fit = fitted(sales, ["hour"], intercept=False)
    got = sales.fit.ols("y", "hour", intercept=False).iloc[0]
    assert got["r2"] == pytest.approx(1 - fit.ssr / fit.centered_tss) and got["r2"] < 0
    assert got["r2_adjusted"] == pytest.approx(1 - fit.mse_resid / sales["y"].var())


def test_many_columns_equal_statsmodels(engine):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 40)) @ rng.normal(size=(40, 40))).add_prefix("x")
    x = list(frame)
    frame["y"] = frame["x0"] + rng.normal(size=300)
    assert_textbook(frame.fit.ols("y", x, ci=0.95), fitted(frame, x))
    robust = frame.fit.ols("y", x, robust=True)
    np.testing.assert_allclose(robust["se"], refitted_errors(frame, x, frame.index, 1), rtol=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"cluster": "day"}, {"robust": True}], ids=str
)
def test_one_x_gives_the_line(sales, options):
    options = {"by": "store", "ci": 0.95, **options}
    slopes, line = sales.fit.ols("y", "p", **options)[1::2], sales.fit.line("y", "p", **options)
    of_line = ["slope", "slope_se", "slope_low", "slope_high", "p_value"]
    np.testing.assert_allclose(slopes[OF_TERMS + OF_FIT], line[of_line + OF_FIT], rtol=1e-9)


def test_each_y_has_a_fit_on_its_own_rows(sales):
    sales.loc[::7, "w"] = np.nan
    both = sales.fit.ols(["w", "y"], X, by="region", robust=True).query("y == 'y'")
    alone = sales.fit.ols("y", X, by="region", robust=True)
    np.testing.assert_array_equal(
        both[["coefficient", "se", "n"]], alone[["coefficient", "se", "n"]]
    )


def test_a_dict_names_the_terms_of_a_curve(sales):
    result = sales.fit.ols("y", {"p": "p", "p²": sales["p"] ** 2})
    assert result["term"].tolist() == ["intercept", "p", "p²"]
    np.testing.assert_allclose(result["coefficient"], np.polyfit(sales["p"], sales["y"], 2)[::-1])


def test_precision_weights_equal_weighted_least_squares(engine, sales):
    result = sales.fit.ols("y", X, weights="w", weight_kind="precision", ci=0.95)
    assert_textbook(result, fitted(sales, weights=sales["w"]))


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "store"}], ids=str)
def test_frequency_weights_equal_repeated_rows(sales, options):
    sales["w"] = sales["w"].astype(int)
    weighted = sales.fit.ols("y", X, weights="w", weight_kind="frequency", ci=0.95, **options)
    repeated = sales.loc[sales.index.repeat(sales["w"])].reset_index(drop=True)
    want = repeated.fit.ols("y", X, ci=0.95, **options)
    np.testing.assert_allclose(weighted[OF_TERMS + OF_FIT], want[OF_TERMS + OF_FIT], rtol=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "options", [{"robust": True}, {"weights": "w"}, {"weights": "w", "cluster": "c"}], ids=str
)
def test_robust_errors_equal_refitting_without_each_unit(sales, options, intercept):
    sales = sales[:120].assign(c=np.arange(120) % 7)
    sales.loc[::9, "q"] = np.nan
    result = sales.fit.ols("y", X, by="region", totals=True, intercept=intercept, **options)
    for region, got in result.groupby("region", dropna=False):
        rows = (sales if pd.isna(region) else sales[sales["region"] == region]).dropna()
        unit = rows["c"] if "cluster" in options else rows.index
        want = refitted_errors(rows, X, unit, rows["w"] if "weights" in options else 1, intercept)
        np.testing.assert_allclose(got["se"], want, rtol=1e-8)


@pytest.fixture
def related_days():
    """In no order. Neither x nor y depends on the other, and each wanders from day to day."""
    rng = np.random.default_rng(0)
    x, y = pd.DataFrame(rng.normal(size=(300, 2))).rolling(7, 1).mean().to_numpy().T
    frame = pd.DataFrame({"x": x, "y": y, "day": pd.date_range("2024-01-01", periods=300)})
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize("method", ["line", "ols", "corr"])
def test_tests_take_an_index_of_times_in_order(related_days, method):
    def p_value(front, **options):
        return getattr(front, method)("y", "x", ci=0.95, **options)["p_value"].iloc[-1]

    plain, on_times = related_days.fit, related_days.set_index("day").fit
    related = p_value(related_days.sort_index().fit, serial=True)
    assert p_value(on_times, robust=True) == pytest.approx(related)
    assert p_value(plain, cluster="day") == pytest.approx(related)
    assert p_value(in_chunks(related_days), cluster="day") == pytest.approx(related)
    independent = p_value(plain, robust=True)
    assert independent < related
    assert p_value(on_times, robust=True, serial=False) == pytest.approx(independent)
    assert p_value(on_times) == pytest.approx(related)
    assert p_value(in_chunks(related_days.set_index("day"))) == pytest.approx(related)
    assert p_value(on_times, serial=False) == p_value(plain)


@pytest.mark.parametrize("method", ["line", "ols"])
@pytest.mark.parametrize("as_loaded", [lambda days: days, lambda days: days.astype(str)])
def test_a_series_that_wanders_has_no_trend_over_a_column_of_dates(method, as_loaded):
    noise = np.random.default_rng(1).normal(size=(400, 150))
    wandering = lfilter([1], [1, -0.6], noise)[:, 50:].ravel()
    days = as_loaded(pd.Series(np.tile(pd.date_range("2024-01-01", periods=100), 400)))
    frame = pd.DataFrame({"g": np.arange(400).repeat(100), "day": days, "y": wandering})

    def alarms(front, x="day", **options):
        result = getattr(front, method)("y", x, by="g", ci=0.95, **options)
        slopes = result if method == "line" else result.query("term == 'day'")
        return (slopes["p_value"] < 0.05).mean()

    assert alarms(frame.fit) < 0.1 < 0.25 < alarms(frame.fit, serial=False)
    assert alarms(frame.fit, frame["day"]) == alarms(in_chunks(frame)) == alarms(frame.fit)
    assert alarms(frame.assign(y=frame["y"] + frame.index % 100 / 20).fit) > 0.95


@pytest.mark.parametrize("method", ["line", "ols"])
def test_a_result_says_how_its_errors_were_found(sales, method):
    fit = getattr(sales.fit, method)
    assert fit("y", "p").attrs == {}
    assert "of least squares" in fit("y", "p", ci=0.9).attrs["method"]
    by_rows, by_stores = fit("y", "p", robust=True), fit("y", "p", cluster="store", by="region")
    assert "over rows" in by_rows.attrs["method"] and "n_units" not in by_rows
    assert "values of store" in by_stores.attrs["method"]
    assert by_stores.groupby("region")["n_units"].max().to_dict() == {"east": 4, "west": 2}
    timed = getattr(sales.set_index("day").fit, method)("y", "p", ci=0.95)
    assert "HAC" in timed.attrs["method"] and set(timed["n_units"]) == {40}


@pytest.mark.parametrize("within", [None, "firm"])
def test_two_way_clusters_are_near_those_of_statsmodels(within):
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(3600), 60)
    of_firm, of_year = rng.normal(size=(2, 2, 60))
    x, y = of_firm[:, firm] + of_year[:, year] + rng.normal(size=(2, 3600))
    frame = pd.DataFrame({"x": x, "y": y, "firm": firm, "year": year})
    got = frame.fit.ols("y", "x", within=within, cluster=["firm", "year"])["se"].iloc[-1]
    if within:
        frame -= frame.groupby("firm")[["x", "y"]].transform("mean")
    fit = sm.OLS(frame["y"], sm.add_constant(frame["x"])).fit(
        "pinv", "cluster", {"groups": np.c_[firm, year]}
    )
    assert got == pytest.approx(fit.bse["x"], rel=0.05)


@pytest.mark.parametrize("method", ["line", "ols", "corr"])
def test_robust_tests_refuse_observations_that_are_scored_again(sales, method):
    with pytest.raises(ValueError, match=r"cluster=df\.index"):
        getattr(pd.concat([sales] * 3).fit, method)("y", "p", robust=True, ci=0.95)


@pytest.mark.parametrize("chunks", [False, True])
def test_dummies_of_the_clusters_leave_the_other_errors(sales, chunks):
    frame = sales.join(pd.get_dummies(sales["store"], prefix="store", drop_first=True))
    x = ["p", *frame.filter(like="store_")]
    result = (in_chunks(frame) if chunks else frame.fit).ols("y", x, cluster="store")
    assert result["se"][1] == pytest.approx(refitted_errors(frame, x, frame["store"], 1)[1])
    assert result["reason"].drop(1).tolist() == ["unstable"] * 6
    assert result["coefficient"].notna().all()


def test_a_dummy_of_one_row_leaves_the_other_errors(sales):
    rows = sales[:50].assign(strike=np.arange(50) == 7)
    result = rows.fit.ols("y", ["p", "strike"], robust=True)
    want = refitted_errors(rows, ["p", "strike"], rows.index, 1)
    np.testing.assert_allclose(result["se"], [*want[:2], np.nan])
    assert result["reason"][2] == "unstable"


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "cluster": "day"}, {"wide": True, "sort": False}], ids=str
)
def test_every_front_end_agrees(sales, options):
    options = {"ci": 0.95, "totals": True, **options}
    want = sales.fit.ols("y", X, by="store", **options)
    pd.testing.assert_frame_equal(in_chunks(sales).ols("y", X, by="store", **options), want)
    grouped = sales.groupby("store", sort=options.pop("sort", True))
    pd.testing.assert_frame_equal(grouped.fit.ols("y", X, **options), want)


@pytest.mark.parametrize("options", [{"ci": 0.95}, {"cluster": "day"}, {"wide": True}], ids=str)
def test_dask_agrees(sales, options):
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(sales, npartitions=3).fit.ols("y", X, by="store", **options)
    pd.testing.assert_frame_equal(lazy.compute(), sales.fit.ols("y", X, by="store", **options))


def test_the_models_of_a_long_frame_are_fitted_together(sales):
    long = sales.reset_index().melt(["index", "y"], ["p", "q"], "model").fit.long("model", "index")
    np.testing.assert_allclose(long.ols("y", "value")["se"], fitted(sales, ["p", "q"]).bse)
    with pytest.raises(ValueError, match="residuals cannot follow long"):
        long.residuals("y", "value")


def test_empty_periods_have_no_rows(sales):
    sales = sales[sales["day"] != "2024-03-02"]
    result = sales.fit.ols("y", X, by=pd.Grouper(key="day", freq="D"), robust=True)
    assert result["reason"][4:8].tolist() == ["no_rows"] * 4
    assert result["coefficient"].count() == 39 * 4


def test_wide_has_a_column_for_each_term(sales):
    options = {"by": "store", "ci": 0.95}
    x = {"p": "p", "n": "q"}
    wide, tidy = sales.fit.ols("y", x, wide=True, **options), sales.fit.ols("y", x, **options)
    terms = [term + end for term in ("intercept", "p") for end in ("", "_low", "_high")]
    terms += ["n_term", "n_low", "n_high"]
    assert list(wide) == ["store", "y", *terms, *OF_FIT, "reason", "n", "n_dropped"]
    want = tidy[["coefficient", "ci_low", "ci_high"]].to_numpy().reshape(6, 9)
    np.testing.assert_array_equal(wide[terms], want)


def test_coefficients_alone_need_no_clusters_in_chunks(sales):
    got = in_chunks(sales).ols("y", X, weights="w", wide=True)[["intercept", *X]]
    np.testing.assert_allclose(got.iloc[0], fitted(sales, weights=sales["w"]).params)
    with pytest.raises(ValueError, match="sampling weights or robust=True need cluster="):
        in_chunks(sales).ols("y", X, weights="w")


@pytest.mark.parametrize("chunks", [False, True])
def test_each_group_stands_alone(sales, chunks):
    broken = {
        "too_few_rows": sales[:3],
        "constant_x": sales.assign(q=0.1),
        "collinear": sales.assign(q=sales["p"] / 3 - 7 * sales["hour"]),
        "infinite_value": sales.assign(q=sales["q"].where(sales.index > 0, np.inf)),
        "no_rows": sales.assign(q=np.nan),
        "sound": sales,
    }
    frame = pd.concat(broken, names=["case"]).reset_index()
    result = (in_chunks(frame, 500) if chunks else frame.fit).ols("y", X, by="case", ci=0.95)
    assert_textbook(result.query("case == 'sound'"), fitted(sales))
    others = result.query("case != 'sound'")
    assert others["reason"].tolist() == others["case"].tolist()
    assert others[OF_TERMS + OF_FIT].isna().all(axis=None)


def test_every_level_of_a_category_is_collinear_with_the_intercept(sales):
    dummies = pd.get_dummies(sales["store"])
    assert set(sales.fit.ols("y", dummies)["reason"]) == {"collinear"}
    means = sales.fit.ols("y", dummies, intercept=False)["coefficient"]
    np.testing.assert_allclose(means, sales.groupby("store")["y"].mean())


def test_as_many_rows_as_terms_give_coefficients_alone(sales):
    result = sales[:4].fit.ols("y", X, ci=0.95)
    np.testing.assert_allclose(result["coefficient"], fitted(sales[:4]).params)
    assert set(result["reason"]) == {"too_few_rows"} and set(result["r2"]) == {1}
    assert result[["se", "p_value", "r2_adjusted", "residual_se"]].isna().all(axis=None)


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "store"}], ids=str)
def test_an_exact_fit_finds_no_effect_where_there_is_none(sales, options):
    sales["y"] = sales["hour"] / 4 + 1
    result = sales.fit.ols("y", X, ci=0.95, **options)
    assert result["coefficient"].tolist() == [1, 0, 0, 0.25]
    assert result["p_value"].tolist() == [0, 1, 1, 0]
    assert set(result["se"]) == {0}


def test_a_constant_y_has_flat_slopes_and_no_test(sales):
    result = sales.assign(y=0.1).fit.ols("y", X, ci=0.95)
    assert result["coefficient"].tolist() == [0.1, 0, 0, 0]
    assert set(result["reason"]) == {"constant_y"} and result["p_value"].isna().all()


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "store"}], ids=str)
def test_a_frame_with_no_rows(sales, options):
    assert sales[:0].fit.ols("y", X, ci=0.95, **options)["reason"].tolist() == ["no_rows"] * 4
    assert sales[:0].fit.ols("y", X, by="region", ci=0.95, **options).empty
    assert sales[:0].fit.residuals("y", X, by="region").empty


@pytest.mark.parametrize("intercept", [True, False])
def test_residuals_equal_statsmodels_on_any_index(engine, sales, intercept):
    sales.loc[::7, "q"], sales.loc[::11, "w"] = np.nan, 0
    sales.loc[sales["store"] == 0, "p"] = 0
    sales["store"] = sales["store"].where(sales["store"] != 1)
    want = pd.Series(np.nan, sales.index, name="residual")
    for _, rows in sales.dropna().query("w > 0 and store > 1").groupby("store"):
        want[rows.index] = fitted(rows, weights=rows["w"], intercept=intercept).resid
    sales.index = want.index = sales["hour"].to_numpy()
    got = sales.fit.residuals("y", X, by="store", dropna=True, weights="w", intercept=intercept)
    pd.testing.assert_series_equal(got, want, rtol=1e-9)
    grouped = sales.groupby("store").fit.residuals("y", X, weights="w", intercept=intercept)
    pd.testing.assert_series_equal(grouped, got)


@pytest.mark.parametrize("key", ["by", "cluster"])
def test_too_many_products_are_refused(key):
    frame = pd.DataFrame(np.zeros((10_000, 101), np.int8))
    with pytest.raises(ValueError, match="10,000 groups or clusters, and the limit is 100,000,000"):
        frame.fit.ols(0, list(range(1, 101)), **{key: frame.index})


def test_unused_categories_take_no_room(sales):
    sales["store"] = pd.Categorical(sales["store"] * 1000, range(500_000))
    result = sales.fit.ols("y", X, by="store", ci=0.95)
    assert_textbook(result[-4:], fitted(sales[sales["store"] == 5000]))


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "x: the column 'p' is duplicated", {"x": ["p", "p"]}),
        (ValueError, "column named 'intercept'", {"x": {"intercept": "p"}}),
        (ValueError, "limit is 2,000", {"x": dict.fromkeys(range(2000), "p")}),
        (TypeError, "'day' must hold real numbers", {"x": "p", "weights": "day"}),
        (ValueError, "intercept must be True or False", {"intercept": "no"}),
        (ValueError, "missing must be one of", {"missing": "pairwise"}),
        (ValueError, "robust only shapes intervals", {"wide": True, "robust": True}),
        (ValueError, "cluster only shapes intervals", {"wide": True, "cluster": "day"}),
    ],
)
def test_wrong_calls(sales, error, message, options):
    with pytest.raises(error, match=message):
        sales.fit.ols("y", **{"x": X, **options})
