"""Categories, times, fixed effects and predictions are what statsmodels gives for each group."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from pandas_fitstats import from_chunks
from pandas_fitstats.engine import cross_products

NUMBERS = ["coefficient", "se", "ci_low", "ci_high", "p_value"]
PRECISION = {"weights": "w", "weight_kind": "precision"}


@pytest.fixture
def panel():
    """Group b lacks the first kind and c another one. Each column has gaps."""
    rng, rows = np.random.default_rng(0), 360
    frame = pd.DataFrame(
        {
            "g": rng.choice(list("abc"), rows),
            "kind": rng.choice(["low", "mid", "top"], rows),
            "firm": rng.integers(12, size=rows) * 1.0,
            "year": rng.integers(2001, 2008, size=rows),
            "flag": rng.random(rows) < 0.4,
            "z": rng.normal(size=rows),
            "w": rng.integers(1, 5, size=rows) * 1.0,
        }
    )
    frame["x"] = frame["firm"] + rng.normal(1000, size=rows)
    frame["y"] = frame.eval("x / 2 - z + firm ** 2 + flag") + rng.normal(size=rows)
    frame = frame[~(frame["g"] + frame["kind"]).isin(["blow", "cmid"])].reset_index(drop=True)
    for column in ("kind", "firm", "x", "y", "w"):
        frame[column] = frame[column].mask(rng.random(len(frame)) < 0.03)
    return frame


@pytest.fixture(params=["at once", "in batches"])
def batches(request, monkeypatch):
    """Take a small frame the way of one whose cross products would outgrow its rows."""
    if request.param == "in batches":
        monkeypatch.setattr(cross_products, "_BATCH", 1)
        monkeypatch.setattr(cross_products, "_FEWEST", 2)
        monkeypatch.setattr(cross_products, "_SMALL_TABLE", 0)
        monkeypatch.setattr(cross_products, "_COPIES", 0)


def fitted(formula, rows, weighted=False):
    used = [name for name in ("kind", "firm") if name in formula] + ["x", "y"] + ["w"] * weighted
    rows = rows.dropna(subset=used)
    return smf.wls(formula, rows, weights=rows["w"] if weighted else 1.0).fit()


def table_of(fit):
    table = pd.concat([fit.params, fit.bse, fit.conf_int(), fit.pvalues], axis=1)
    names = table.index.str.replace("[T.True]", "").str.replace("[T.", "[")
    return table.set_axis(names.str.replace("Intercept", "intercept")).set_axis(NUMBERS, axis=1)


def each_group(result, frame):
    for g, got in result.groupby("g", dropna=False):
        yield got.set_index("term"), frame if pd.isna(g) else frame[frame["g"] == g]


def in_chunks(frame):
    return from_chunks([frame[:0]] + [frame[at : at + 70] for at in range(0, len(frame), 70)])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_categories_equal_statsmodels_in_each_group(engine, batches, panel, intercept, weighted):
    options = {"by": "g", "totals": True, "ci": 0.95, **(PRECISION if weighted else {})}
    result = panel.fit.ols("y", ["x", "kind", "flag"], intercept=intercept, **options)
    for got, rows in each_group(result, panel):
        fit = fitted(f"y ~ kind + x + flag + {int(intercept)}", rows, weighted)
        want = table_of(fit)
        assert set(got["coefficient"].dropna().index) == set(want.index)
        assert_allclose(got.loc[want.index, NUMBERS], want, rtol=1e-6)
        assert_allclose(got["r2_adjusted"], fit.rsquared_adj, rtol=1e-9)
        assert set(got["n"]) == {fit.nobs} and set(got["n_dropped"]) == {len(rows) - fit.nobs}


def test_a_term_that_a_group_goes_without_has_a_reason(panel):
    panel["flag"] |= panel["g"] == "a"
    result = panel.fit.ols("y", ["kind", "flag"], by="g", ci=0.95)
    assert result["term"][:4].tolist() == ["intercept", "kind[mid]", "kind[top]", "flag"]
    assert result.set_index(["g", "term"])["reason"].dropna().to_dict() == {
        ("a", "flag"): "constant_x",
        ("b", "kind[mid]"): "reference_category",
        ("c", "kind[mid]"): "absent_category",
    }
    assert result[NUMBERS].isna().eq(result["reason"].notna(), axis=0).all(axis=None)
    assert result.attrs["note"] == "The terms of kind are differences from low."


def test_a_group_of_one_category_has_its_mean(engine, panel):
    rows = panel[(panel["g"] == "a") | (panel["kind"] == "top")].dropna()
    got = rows.fit.ols("y", "kind", by="g", wide=True)
    assert_allclose(got["intercept"][1:], rows.groupby("g")["y"].mean()[1:])
    alone = rows[rows["g"] == "b"]
    assert_allclose(alone.fit.ols("y", "kind")["coefficient"], [alone["y"].mean()])


@pytest.mark.parametrize("dtype", [object, "string", "category", "dictionary"])
def test_text_of_any_dtype_gives_the_same_terms(panel, dtype):
    if dtype == "dictionary":
        pa = pytest.importorskip("pyarrow")
        dtype = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))
    got = panel.astype({"kind": dtype}).fit.ols("y", ["x", "kind"])
    pd.testing.assert_frame_equal(got, panel.fit.ols("y", ["x", "kind"]))


def test_categories_keep_their_order_and_unused_ones_get_no_term(panel):
    panel["year"] = pd.Categorical(panel["year"].clip(2005), [1999, 2007, 2005, 2006])
    got = panel.fit.ols("y", "year")
    assert got["term"].tolist() == ["intercept", "year[2005]", "year[2006]"]
    means = panel.groupby("year", observed=True)["y"].mean()
    assert_allclose(got["coefficient"], [means[2007], *(means[[2005, 2006]] - means[2007])])


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "year"}], ids=str)
def test_the_jackknife_of_a_group_is_that_of_the_group_alone(batches, panel, options):
    result = panel.fit.ols("y", ["x", "kind"], by="g", **options)
    for got, rows in each_group(result, panel):
        rows = rows.dropna(subset="kind")
        x = rows[["x"]].join(pd.get_dummies(rows["kind"], drop_first=True))
        assert_allclose(got["se"].dropna(), rows.fit.ols("y", x, **options)["se"], rtol=1e-8)


def test_a_close_fit_with_a_term_left_out_is_exact(panel):
    panel["y"] = panel["year"] / 4 + (panel["kind"] == "top")
    got = panel.fit.ols("y", ["year", "kind"], by="g").query("g == 'c'")
    np.testing.assert_array_equal(
        got[["coefficient", "se"]].T, [[0, 0.25, np.nan, 1], [0, 0, np.nan, 0]]
    )


def test_chunks_leave_out_a_constant_boolean_and_refuse_categories(panel):
    panel["flag"] |= panel["g"] == "a"
    want = panel.fit.ols("y", ["x", "flag"], by="g")
    pd.testing.assert_frame_equal(in_chunks(panel).ols("y", ["x", "flag"], by="g"), want)
    with pytest.raises(TypeError, match=r"'kind' holds categories.*in memory.*within="):
        in_chunks(panel).ols("y", ["x", "kind"])


@pytest.mark.parametrize(("rows", "ids"), [(100, 100), (100_000, 600)])
def test_ids_are_pointed_to_within(rows, ids):
    frame = pd.DataFrame({"y": 1.0, "id": (np.arange(rows) % ids).astype(str)})
    with pytest.raises(ValueError, match=f"'id' has {ids} different values.*within="):
        frame.fit.ols("y", "id")


@pytest.mark.parametrize("texts", [["1.5", "2", "3"], ["1,5", "2,5", "3"], ["130", "165", "?"]])
def test_numbers_that_were_read_as_text_are_not_categories(texts):
    with pytest.raises(TypeError, match=r"looks like numbers.*astype\('category'\)"):
        pd.DataFrame({"y": range(30), "x": texts * 10}).fit.ols("y", "x")


@pytest.mark.parametrize("options", [{"x": "kind"}, {"x": "year", "within": "kind"}], ids=str)
def test_missing_raise_looks_at_categories_and_within(panel, options):
    with pytest.raises(ValueError, match=r"'kind' has \d+ missing value"):
        panel.fit.ols("z", missing="raise", **options)


def test_years_as_text_are_categories(panel):
    terms = panel.astype({"year": str}).fit.ols("y", "year")["term"]
    assert terms[1:].tolist() == [f"year[{year}]" for year in range(2002, 2008)]


def test_close_fits_of_many_terms_in_mingled_groups_are_exact(panel):
    panel = panel.dropna().astype({"firm": "category"})
    panel["y"] = panel["year"] / 4 + panel["firm"].cat.codes
    got = panel.fit.ols("y", ["year", "firm"], by="g")
    assert_allclose(got["coefficient"], [0, 0.25, *range(1, 12)] * 3, rtol=1e-14)


DAYS = pd.date_range("2024-02-27", periods=6)


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (DAYS, 19_780),
        (DAYS.as_unit("s"), 19_780),
        (DAYS.tz_localize("Etc/GMT-12"), 19_779.5),
        (DAYS.date, 19_780),
        (DAYS.strftime("%Y-%m-%d"), 19_780),
        (DAYS - DAYS[0], 0),
        (pd.period_range("1971-01", periods=6, freq="M"), 12),
    ],
)
def test_times_count_in_days_or_periods(times, first):
    frame = pd.DataFrame({"t": times, "y": [1, 3, 4, 8, 9, 0]})
    frame["t"] = frame["t"].mask(frame.index == 5)
    slope, intercept = np.polyfit(first + np.arange(5), frame["y"][:5], 1)
    for fit in (frame.fit, frame.set_index("t").fit, from_chunks([frame[:2], frame[2:]])):
        assert_allclose(fit.line("y", "t")[["intercept", "slope", "n"]], [[intercept, slope, 5]])
        assert_allclose(fit.ols("y", "t")["coefficient"], [intercept, slope])


def test_a_level_of_the_index_may_hold_numbers_or_categories(panel):
    on_index = panel.set_index(["year", "kind"]).fit
    want = panel.fit.ols("y", ["year", "kind"])
    pd.testing.assert_frame_equal(on_index.ols("y", ["year", "kind"]), want)
    pd.testing.assert_frame_equal(on_index.line("y", "year"), panel.fit.line("y", "year"))


@pytest.mark.parametrize("weighted", [False, True])
def test_within_equals_a_dummy_for_each_value(engine, batches, panel, weighted):
    options = {"by": "g", "totals": True, "ci": 0.95, **(PRECISION if weighted else {})}
    result = panel.fit.ols("y", ["x", "z", "kind"], within="firm", **options)
    assert result["term"][:4].tolist() == ["x", "z", "kind[mid]", "kind[top]"]
    for got, rows in each_group(result, panel):
        fit = fitted("y ~ x + z + kind + C(firm)", rows, weighted)
        means = fitted("y ~ C(firm)", rows.dropna(subset="kind"), weighted)
        want = table_of(fit).filter(regex="^[xzk]", axis=0)
        assert set(got["coefficient"].dropna().index) == set(want.index)
        assert_allclose(got.loc[want.index, NUMBERS], want, rtol=1e-6)
        goodness = 1 - fit.ssr / means.ssr, 1 - fit.scale / means.scale, fit.scale**0.5
        assert_allclose(got[["r2", "r2_adjusted", "residual_se"]].iloc[0], goodness)
        assert set(got["n"]) == {fit.nobs} and set(got["n_dropped"]) == {len(rows) - fit.nobs}


def test_within_several_keys_absorbs_their_combinations(panel):
    both = (panel["kind"] + panel["g"]).rename("both")
    want = panel.fit.ols("y", "x", within=both)
    pd.testing.assert_frame_equal(panel.fit.ols("y", "x", within=["kind", "g"]), want)


@pytest.mark.parametrize("unit", ["row", "firm", "year"])
def test_the_jackknife_under_within_equals_refitting_with_dummies(batches, panel, unit):
    panel = panel[:100].assign(row=range(100), year=panel["year"].mask(panel.index == 3))
    options = {} if unit == "row" else {"cluster": unit}
    got = panel.fit.ols("y", ["x", "z"], within="firm", weights="w", **options)
    rows = panel.dropna(subset=["x", "y", "w", "firm", unit])
    design = np.column_stack([rows["x"] - 1000, rows["z"], pd.get_dummies(rows["firm"]), rows["y"]])
    design *= np.sqrt(rows[["w"]].to_numpy())
    rests = [design[rows[unit] != one] for one in rows[unit].unique()]
    refits = np.array([np.linalg.lstsq(rest[:, :-1], rest[:, -1], None)[0][:2] for rest in rests])
    assert_allclose(got["se"], np.sqrt((len(refits) - 1) * refits.var(axis=0)), rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "year"}], ids=str)
def test_frequency_weights_under_within_equal_repeated_rows(panel, options):
    panel, options = panel.dropna(subset="w"), {"within": "firm", "ci": 0.95, **options}
    got = panel.fit.ols("y", "x", weights="w", weight_kind="frequency", **options)
    repeated = panel.loc[panel.index.repeat(panel["w"].astype(int))].reset_index(drop=True)
    assert_allclose(got[NUMBERS], repeated.fit.ols("y", "x", **options)[NUMBERS], rtol=1e-7)


def test_an_x_that_within_absorbs_leaves_the_others(panel):
    got = panel.assign(size=panel["firm"] / 10).fit.ols("y", ["size", "x"], within="firm")
    assert got["reason"][0] == "constant_x"
    assert got["se"][1] == pytest.approx(panel.fit.ols("y", "x", within="firm")["se"].item())


def test_an_exact_fit_within_finds_no_effect_where_there_is_none(panel):
    panel["y"] = panel["year"] / 4 + panel["firm"] * 1e6
    got = panel.fit.ols("y", ["year", "z"], within="firm", ci=0.95)
    assert_allclose(got[["coefficient", "se", "p_value"]], [[0.25, 0, 0], [0, 0, 1]], rtol=1e-14)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_huge_and_tiny_units_only_rescale_a_fit_within(panel, factor):
    scaled = panel.assign(y=panel["y"] * factor, x=panel["x"] * factor)
    got, want = (one.fit.ols("y", "x", within="firm", robust=True) for one in (scaled, panel))
    assert_allclose(got[["coefficient", "se", "r2"]], want[["coefficient", "se", "r2"]], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"cluster": "firm", "weights": "w"}], ids=str)
def test_chunks_and_dask_absorb_the_same_effects(panel, options):
    options = {"by": "g", "totals": True, "within": "firm", "ci": 0.95, **options}
    want = panel.fit.ols("y", ["x", "flag"], **options)
    pd.testing.assert_frame_equal(in_chunks(panel).ols("y", ["x", "flag"], **options), want)
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(panel, npartitions=3).fit.ols("y", ["x", "flag"], **options)
    pd.testing.assert_frame_equal(lazy.compute(), want, check_dtype=False)


@pytest.mark.parametrize("options", [{"cluster": "year"}, {"robust": True}], ids=str)
def test_chunks_refuse_other_units_than_those_of_within(panel, options):
    with pytest.raises(ValueError, match=r"With within.*need the rows in memory"):
        in_chunks(panel).ols("y", "x", within="firm", **options)


def test_within_on_a_long_frame(panel):
    long = panel.reset_index().melt(["index", "y", "firm"], ["x", "z"], "model")
    got = long.fit.long("model", "index").ols("y", "value", within="firm")
    assert_allclose(got["se"], fitted("y ~ x + z + C(firm)", panel).bse[["x", "z"]])


@pytest.mark.parametrize("options", [{}, {"cluster": "year"}, {"robust": True}], ids=str)
def test_within_on_no_rows(panel, options):
    empty = panel[:0].fit
    assert empty.ols("y", "x", within="firm", **options)["reason"].tolist() == ["no_rows"]
    assert empty.ols("y", ["x", "kind"], within="firm", by="g", **options).empty


@pytest.mark.slow
@pytest.mark.parametrize("key", ["by", "cluster", "within"])
def test_many_keys_take_no_square_of_products_each(key):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(44_000, 41)))
    tracemalloc.start()
    frame.fit.ols(0, list(range(1, 41)), **{key: frame.index // 2})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6  # one square for each would be 296 MB


@pytest.mark.parametrize("within", [None, "firm"])
@pytest.mark.parametrize("weighted", [False, True])
def test_predictions_and_residuals_equal_statsmodels(engine, batches, panel, weighted, within):
    formula = "y ~ x + kind + flag" + (" + C(firm)" if within else "")
    want = pd.Series(np.nan, panel.index, name="predicted")
    for _, rows in panel.groupby("g"):
        known = rows.dropna(subset=["x", "kind"] + ["firm"] * bool(within))
        want[known.index] = fitted(formula, rows, weighted).predict(known)
    x, options = ["x", "kind", "flag"], {"by": "g", "within": within}
    options["weights"] = "w" if weighted else None
    got = panel.fit.predict("y", x, **options)
    pd.testing.assert_series_equal(got, want, rtol=1e-8)
    assert got[panel["y"].isna()].notna().any()

    left = (panel["y"] - want).mask(weighted & panel["w"].isna())
    assert_allclose(panel.fit.residuals("y", x, **options), left, atol=1e-7)
    new = panel.drop(columns=["y", "w"])[::-3].astype({"g": "category", "kind": "category"})
    pd.testing.assert_series_equal(panel.fit.predict("y", x, new=new, **options), got[::-3])


def test_what_a_fit_has_not_seen_has_no_prediction(panel):
    panel["flag"] |= panel["g"] == "b"
    seen = {"g": "b", "kind": "mid", "flag": True, "firm": 3, "x": 1000}
    unseen = [{"g": "d"}, {"g": None}, {"kind": "low"}, {"kind": "new"}, {"flag": False}]
    unseen += [{"x": np.inf}, {"x": None}, {"firm": 99}, {"firm": None}]
    new = pd.DataFrame([seen | change for change in [{}, *unseen]])
    options = {"x": ["x", "kind", "flag"], "by": "g", "new": new}
    assert panel.fit.predict("y", within="firm", **options).dropna().index.tolist() == [0]
    assert panel.fit.predict("y", **options).dropna().index.tolist() == [0, 8, 9]


@pytest.mark.parametrize("dropna", [False, True])
def test_a_missing_key_is_a_group_unless_it_is_dropped(dropna):
    frame = pd.DataFrame({"g": [1, 1, None, None], "x": [0, 1, 0, 1], "y": [0, 1, 0, 5]})
    new = pd.DataFrame({"g": pd.array([None, 1]), "x": 2})
    want = [np.nan if dropna else 10, 2]
    assert_allclose(frame.fit.predict("y", "x", by="g", dropna=dropna, new=new), want)
    assert_allclose(frame.groupby("g", dropna=dropna).fit.predict("y", "x", new=new), want)


def test_a_trend_goes_on_to_later_times_of_another_type():
    frame = pd.DataFrame({"y": np.arange(6) / 2}, DAYS.rename("day"))
    new = pd.DataFrame({"day": ["2024-03-08", None]})
    assert_allclose(frame.fit.predict("y", "day", new=new), [5, np.nan])


def test_predictions_keep_their_digits_far_from_zero():
    x = 1e12 + np.array([0.0, 1, 2, 4])
    frame = pd.DataFrame({"x": x, "y": [1, 3, 4, 8]})
    want = np.polyval(np.polyfit(x - 1e12, frame["y"], 1), x - 1e12)
    assert_allclose(frame.fit.predict("y", "x"), want, rtol=1e-12)


def test_predictions_of_and_from_no_rows(panel):
    options = {"x": ["x", "kind"], "by": "g", "within": "firm"}
    assert panel.fit.predict("y", new=panel[:0], **options).empty
    assert panel[:0].fit.predict("y", "x", by="g", new=panel).isna().all()


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (TypeError, "new must be a DataFrame", lambda df: {"new": [1, 2]}),
        (KeyError, "new: there is no column 'g'", lambda df: {"new": df[["x"]]}),
        (TypeError, "x must name columns", lambda df: {"x": df["x"] ** 2}),
        (TypeError, "by must name columns", lambda df: {"by": df["g"]}),
        (TypeError, "holds numbers, but.*on text", lambda df: {"new": df.assign(g=1)}),
        (
            TypeError,
            "holds days since 1970, but.*on numbers",
            lambda df: {"new": df.assign(x=DAYS[0])},
        ),
        (ValueError, "y must be one column", lambda df: {"y": ["y", "z"]}),
        (ValueError, "leave intercept=False out", lambda df: {"within": "g", "intercept": False}),
    ],
)
def test_wrong_calls_of_predict(panel, error, message, options):
    with pytest.raises(error, match=message):
        panel.fit.predict(**{"y": "y", "x": "x", "by": "g", "new": panel} | options(panel))


def test_a_computed_key_of_a_groupby_is_not_taken_for_its_column(panel):
    with pytest.raises(TypeError, match="by must name columns"):
        panel.groupby(panel["year"] // 2 * 2).fit.predict("y", "x", new=panel)
