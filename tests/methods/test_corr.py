"""Correlations equal SciPy's, for few pairs and for many, in every front end."""

from decimal import Decimal
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pandas_fitstats import from_chunks
from tests.benchmarks.relations import NULL_CASES, rejections
from tests.strategies import hard_frames, weights_of

FEATURES = list("abcde")
METHODS = ["pearson", "spearman"]
NUMBERS = ["value", "ci_low", "ci_high", "p_value"]
# Without the kernel, few pairs are summed one by one, and many as matrix products.
few_or_many = pytest.mark.parametrize("columns", [FEATURES[:3], FEATURES], ids=["few", "many"])


@pytest.fixture
def survey():
    """Five related features, two of them with gaps, of 30 subjects in three groups."""
    rng = np.random.default_rng(0)
    subject = rng.integers(30, size=400)
    values = rng.normal(size=(400, 5)) @ rng.normal(size=(5, 5)) + rng.normal(size=(30, 5))[subject]
    frame = pd.DataFrame(values, columns=FEATURES)
    frame = frame.assign(
        g=rng.choice(list("uvw"), 400), subject=subject, w=rng.integers(4, size=400)
    )
    frame.loc[::5, "b"] = frame.loc[::3, "c"] = np.nan
    return frame


def rows_of(frame, row):
    rows = frame[frame["g"] == row.g] if pd.notna(row.g) else frame
    return rows.dropna(subset=[row.x, row.y])


def in_chunks(frame, size=70):
    return from_chunks([frame[at : at + size] for at in range(0, len(frame), size)])


def assert_equals_one_by_one(frame, columns, other=None, method="pearson", **options):
    """The reference is the metric, whose accuracy has tests of its own."""
    result = frame.fit.corr(columns, other, method=method, **options)
    for (x, y), got in result.groupby(["x", "y"], observed=True):
        want = frame.fit.summary(y, x, metrics=method, **options)
        reasons = (
            want["reason"].astype(str).str.replace("actual", "y").str.replace("predicted", "x")
        )
        assert got["reason"].astype(str).tolist() == reasons.tolist()
        np.testing.assert_allclose(got["value"], want["value"], rtol=0, atol=1e-12)
        np.testing.assert_allclose(got.loc[:, "n":], want.loc[:, "n":], rtol=1e-12)


def test_the_columns_and_the_order_of_pairs(survey):
    result = survey.fit.corr(FEATURES, by="g", weights="w", totals=True, ci=0.95)
    assert " ".join(result) == (
        "g level x y metric value reason ci_low ci_high ci_reason p_value p_adjusted "
        "n n_dropped weight_sum n_eff"
    )
    assert list(zip(result["x"], result["y"], strict=True)) == list(combinations(FEATURES, 2)) * 4


@pytest.mark.parametrize("pairs", [(["a", "b"],), (FEATURES,), (["a", "b"], FEATURES)], ids=str)
def test_groups_and_totals_equal_scipy(engine, survey, pairs):
    result = survey.fit.corr(*pairs, by="g", totals=True, ci=0.9)
    for row in result[result["x"].astype(str) != result["y"].astype(str)].itertuples():
        rows = rows_of(survey, row)
        want = stats.pearsonr(rows[row.x], rows[row.y])
        numbers = [want.statistic, *want.confidence_interval(0.9), want.pvalue, len(rows)]
        got = [row.value, row.ci_low, row.ci_high, row.p_value, row.n]
        assert got == pytest.approx(numbers, rel=1e-9, abs=1e-200)


@pytest.mark.parametrize("pairs", [(["a", "b"],), (FEATURES,), (["b", "d"], FEATURES)], ids=str)
def test_ranks_of_groups_and_totals_equal_scipy(engine, survey, pairs):
    survey = survey.round({"a": 0, "b": 0})  # ties
    result = survey.fit.corr(*pairs, method="spearman", by="g", totals=True, ci=0.95)
    for row in result[result["x"].astype(str) != result["y"].astype(str)].itertuples():
        rows = rows_of(survey, row)
        r, p_value = stats.spearmanr(rows[row.x], rows[row.y])
        error = ((1 + r**2 / 2) / (len(rows) - 3)) ** 0.5
        want = [r, np.tanh(np.arctanh(r) - stats.norm.ppf(0.975) * error), p_value]
        assert [row.value, row.ci_low, row.p_value] == pytest.approx(want, rel=1e-9, abs=0)


def test_ranks_refuse_chunks(survey):
    with pytest.raises(ValueError, match="method='spearman' needs all rows"):
        in_chunks(survey).corr(method="spearman")


@pytest.mark.parametrize("rows", [3, 4, 5, 7])
def test_ranks_of_a_few_rows_count_every_order(rows):
    orders = np.array(list(permutations(range(rows))))
    frame = pd.DataFrame({"x": np.tile(orders[0], len(orders)), "y": orders.ravel()})
    result = frame.fit.corr(by=frame.index // rows, method="spearman", ci=0.95)
    size = abs(1 - 6 * ((orders - orders[0]) ** 2).sum(axis=1) / (rows**3 - rows)).round(9)
    as_large = 1 - np.sort(size).searchsorted(size) / len(size)
    np.testing.assert_allclose(result["p_value"], as_large)
    excludes_zero = (result["ci_low"] > 0) | (result["ci_high"] < 0)
    assert not excludes_zero[result["p_value"] >= 0.05].any()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.2] * 5], ids=str)
@pytest.mark.parametrize("rows", [4, 8, 15, 30])
def test_tied_ranks_keep_their_level(rows, shares):
    values = np.random.default_rng(0).choice(len(shares), (4000 * rows, 2), p=shares)
    frame = pd.DataFrame(values)
    result = frame.fit.corr(by=frame.index // rows, method="spearman", ci=0.95)
    assert (result["p_value"].dropna() < 0.05).mean() < 0.07
    assert not (result["p_adjusted"] < 0.05).any()


@pytest.mark.parametrize("weights", [None, "w"])
def test_ranks_that_agree_give_exactly_one(survey, weights):
    columns = {"a": "a", "same": np.exp(survey["a"]), "mirrored": -survey["a"]}
    result = survey.fit.corr(columns, by="subject", method="spearman", weights=weights)
    assert result["value"].tolist() == [1, -1, -1] * 30


def test_ordered_categories_are_ranked_by_their_order(survey):
    grades = pd.cut(survey["b"], 3, labels=["low", "medium", "high"])
    frame = survey[["a", "d"]].assign(grade=grades, kind=survey["g"].astype("category"))
    want = frame[["a", "d"]].assign(grade=grades.cat.codes.where(grades.notna()))
    pd.testing.assert_frame_equal(*(x.fit.corr(method="spearman") for x in (frame, want)))
    assert len(frame.fit.corr()) == 1


@pytest.mark.parametrize("adjust", ["holm", "fdr"])
@pytest.mark.parametrize("given", ["labels", "values", "chunks"])
def test_a_pair_is_one_test_and_a_column_with_itself_is_none(survey, adjust, given):
    front = in_chunks(survey) if given == "chunks" else survey.fit
    columns = survey[FEATURES] if given == "values" else FEATURES
    square = front.corr(columns, FEATURES, by="g", ci=0.95, adjust=adjust)
    pairs = survey.fit.corr(FEATURES, by="g", ci=0.95, adjust=adjust)
    x, y = square["x"].astype(str), square["y"].astype(str)
    np.testing.assert_allclose(square["p_adjusted"][x < y], pairs["p_adjusted"])
    np.testing.assert_allclose(sorted(square["p_adjusted"][x > y]), sorted(pairs["p_adjusted"]))
    assert set(square["ci_reason"][x == y]) == {"same_column"}
    assert square.loc[x == y, ["ci_low", "p_value", "p_adjusted"]].isna().all(axis=None)


def test_a_shifted_column_is_not_the_column_itself(survey):
    assert survey.fit.corr("a", survey["a"].shift(), ci=0.95)["p_value"].notna().all()


@pytest.mark.parametrize("method", METHODS)
def test_wide_is_the_matrix_of_pandas(engine, survey, method):
    survey.loc[survey["g"] == "u", "e"] = 0.1
    got = survey.fit.corr(FEATURES, by="g", method=method, wide=True)
    want = survey.groupby("g")[FEATURES].corr(method)
    assert list(zip(got["g"], got["x"], strict=True)) == list(want.index)
    np.testing.assert_allclose(got[FEATURES], want, rtol=1e-12)
    assert np.diag(got[FEATURES][-5:]).tolist() == [1] * 5


def test_wide_with_other_columns_and_names_that_are_taken(survey):
    frame = survey.rename(columns={"a": "x", "b": "verdict"})
    got = in_chunks(frame).corr(["c", "d", "e"], ["x", "verdict"], wide=True).set_index("x_key")
    want = frame.corr(numeric_only=True).loc[["c", "d", "e"], ["x", "verdict"]]
    assert list(got) == list(want) and list(got.index) == list(want.index)
    np.testing.assert_allclose(got, want)


@pytest.mark.parametrize("gaps", ["none", "shared", "apart"])
@pytest.mark.parametrize(
    "options",
    [
        {"within": "subject"},
        {"within": "subject", "weights": "w", "weight_kind": "frequency"},
        {"within": "subject", "robust": True},
        {"cluster": "subject"},
    ],
    ids=str,
)
def test_pairs_in_batches_equal_all_at_once(survey, monkeypatch, options, gaps):
    survey = survey.fillna(1e3) if gaps == "none" else survey
    survey.loc[:9, "subject"], survey.loc[20:40, "g"] = np.nan, None
    missing = "common" if gaps == "shared" else "pairwise"
    options = {"by": "g", "totals": True, "ci": 0.95, "dropna": True, "missing": missing, **options}
    want = survey.fit.corr(FEATURES, **options)
    monkeypatch.setattr("pandas_fitstats.methods.correlation.pairs._CELLS", 500)
    pd.testing.assert_frame_equal(survey.fit.corr(FEATURES, **options), want, rtol=1e-9)


def test_many_clustered_pairs_have_each_one_s_own_interval(survey):
    options = {"by": survey.index % 12, "cluster": "subject", "ci": 0.95}
    got = survey.fit.corr(FEATURES, **options).query("x == 'b' and y == 'd'")
    want = survey.fit.summary("d", "b", metrics="pearson", **options)
    np.testing.assert_allclose(got[NUMBERS[:3]], want[NUMBERS[:3]], rtol=1e-9)


@pytest.mark.parametrize(("adjust", "method"), [("holm", "holm"), ("fdr", "fdr_bh")])
def test_adjusted_p_values_equal_statsmodels(survey, adjust, method):
    result = survey.assign(e=1).fit.corr(FEATURES, by="g", ci=0.95, adjust=adjust)
    tested = result.dropna(subset="p_value")
    assert len(tested) == 18
    np.testing.assert_allclose(
        tested["p_adjusted"], multipletests(tested["p_value"], method=method)[1]
    )


@few_or_many
def test_common_rows_have_every_column(survey, columns):
    result = survey.fit.corr(columns, missing="common")
    np.testing.assert_allclose(result["value"], survey.dropna().fit.corr(columns)["value"])
    assert set(result["n"]) == {len(survey.dropna())}


@few_or_many
@pytest.mark.parametrize(
    "options", [{}, {"robust": True}, {"within": "subject"}, {"method": "spearman"}], ids=str
)
def test_frequency_weights_equal_repeated_rows(survey, columns, options):
    options = {"by": "g", "ci": 0.95, **options}
    weighted = survey.fit.corr(columns, weights="w", weight_kind="frequency", **options)
    repeated = survey.loc[survey.index.repeat(survey["w"])].reset_index()
    repeated = repeated.fit.corr(columns, **options)
    np.testing.assert_allclose(weighted[NUMBERS], repeated[NUMBERS], rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"robust": True}, {"weights": "w"}, {"cluster": "subject"}], ids=str
)
@pytest.mark.parametrize("method", METHODS)
def test_robust_intervals_are_the_metrics_and_agree_with_the_test(survey, options, method):
    rows = survey[:60]
    got = rows.fit.corr("d", "e", method=method, ci=0.95, **options).iloc[0]
    shared = {name: value for name, value in options.items() if name != "robust"}
    want = rows.fit.summary("e", "d", metrics=method, ci=0.95, **shared).iloc[0]
    assert got[NUMBERS[:3]].tolist() == want[NUMBERS[:3]].tolist()
    widest = rows.fit.corr("d", "e", method=method, ci=1 - got["p_value"], **options).iloc[0]
    assert widest[["ci_low", "ci_high"]].abs().min() < 1e-7


@pytest.mark.parametrize("factor", [1e-200, 0.3, 1e200])
@pytest.mark.parametrize("ci", [None, 0.95])
def test_scaling_sampling_weights_changes_nothing(survey, factor, ci):
    results = (survey.fit.corr(FEATURES, weights=survey["w"] * k, ci=ci) for k in (1, factor))
    np.testing.assert_allclose(*(x.filter(NUMBERS) for x in results), rtol=1e-7)


@pytest.mark.parametrize("case", list(NULL_CASES)[1:])
def test_robust_tests_of_lines_and_correlations_keep_their_level(case):
    assert rejections(NULL_CASES[case]) == pytest.approx([0.05] * 4, abs=0.02)


@few_or_many
def test_within_equals_a_regression_with_an_intercept_per_subject(survey, columns):
    survey.loc[:9, "subject"] = np.nan
    result = survey.fit.corr(columns, by="g", totals=True, within="subject", ci=0.95)
    for row in result[::3].itertuples():
        rows = rows_of(survey, row).dropna(subset="subject")
        fit = smf.ols(f"{row.y} ~ {row.x} + C(subject)", rows).fit()
        r = fit.tvalues[row.x] / np.hypot(fit.tvalues[row.x], fit.df_resid**0.5)
        low = np.tanh(np.arctanh(r) - stats.norm.ppf(0.975) / (fit.df_resid - 1) ** 0.5)
        want = [r, low, fit.pvalues[row.x], len(rows)]
        assert [row.value, row.ci_low, row.p_value, row.n] == pytest.approx(want, rel=1e-8, abs=0)


def test_within_leaves_out_whole_subjects_when_robust(survey):
    deviations = survey[["a", "d"]] - survey.groupby("subject")[["a", "d"]].transform("mean")
    want = deviations.fit.corr(cluster=survey["subject"], ci=0.95)
    got = survey.fit.corr(["a", "d"], within="subject", robust=True, ci=0.95)
    np.testing.assert_allclose(got[NUMBERS], want[NUMBERS], rtol=1e-6)


@few_or_many
def test_within_needs_variation_within_a_subject(survey, columns):
    flat = survey.assign(a=survey["subject"] / 10).fit.corr(columns, within="subject")
    assert flat["reason"][0] == "constant_x"
    assert set(survey.fit.corr(columns, within=survey.index)["reason"]) == {"too_few_rows"}


@few_or_many
@pytest.mark.parametrize("options", [{}, {"within": "subject"}, {"cluster": "subject"}], ids=str)
def test_every_front_end_agrees(survey, columns, options):
    options = {"ci": 0.95, "totals": True, **options}
    want = survey.fit.corr(columns, by="g", sort=False, **options)
    grouped = survey.groupby("g", sort=False).fit.corr(columns, **options)
    pd.testing.assert_frame_equal(grouped, want)
    chunks = from_chunks([survey[:0], survey[:1], survey[1:150], survey[150:]])
    pd.testing.assert_frame_equal(chunks.corr(columns, by="g", sort=False, **options), want)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "g"},
        {"by": "g", "wide": True},
        {"within": "subject", "ci": 0.95},
        {"cluster": "subject", "ci": 0.95},
    ],
    ids=str,
)
def test_dask_agrees(survey, options):
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(survey, npartitions=3).fit.corr(**options)
    pd.testing.assert_frame_equal(lazy.compute(), survey.fit.corr(**options), check_dtype=False)


@pytest.mark.slow
@given(hard_frames(), st.booleans(), st.sampled_from(METHODS))
def test_many_pairs_are_as_exact_as_one_on_hard_input(engine, frame, crossed, method):
    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    frame = frame.assign(a=y[::-1], b=np.roll(p, 1), c=0.1)
    pairs = (["y", "a", "c"], ["p", "b", "y", "c"]) if crossed else (["y", "p", "a", "b", "c"],)
    options = {"method": method, "by": "g", "totals": True, "weights": weights_of(frame)}
    assert_equals_one_by_one(frame, *pairs, **options)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("groups", [1, 7, 1000])
def test_many_pairs_over_several_blocks_of_rows(groups, weights):
    rng, rows = np.random.default_rng(0), 600_000
    a, b, c, w = rng.normal(size=(4, rows))
    late_gaps = pd.array(np.where(np.arange(rows) > 580_000, np.nan, (9 * c).round()), "Int32")
    frame = pd.DataFrame({"a": a + 1e12, "b": np.sort(a + b), "c": late_gaps, "d": 0.1, "w": w * w})
    frame = frame.assign(g=(groups * rng.random(rows) ** 3).astype(int), e=a > 0)
    frame.loc[0, "b"] = 1e9
    assert_equals_one_by_one(frame, FEATURES, by="g", weights=weights)


@few_or_many
def test_an_odd_value_spoils_only_its_own_pairs(engine, survey, columns):
    survey = survey.fillna(0).astype({"w": float})
    survey.loc[survey["subject"] == 0, "a"] = np.nan
    survey.loc[survey["subject"] == 1, "b"] = np.inf
    survey.loc[survey["subject"] == 2, ["c", "w"]] = np.nan, -1
    survey.loc[survey["subject"] == 3, "w"] = np.inf
    survey.loc[survey["subject"] == 4, ["a", "w"]] = np.inf, 0
    survey.loc[::9, "c"] = np.nan
    assert_equals_one_by_one(survey, columns, by="subject", weights="w")


def test_a_column_that_is_constant_where_another_has_values(survey):
    survey["a"] = survey["a"].where(survey["c"].isna(), 0.1)
    result = survey.fit.corr(FEATURES, by="subject", totals=True).query("x == 'a' and y == 'c'")
    assert set(result["reason"]) == {"constant_x"}


@pytest.mark.parametrize(
    ("rows", "bounds", "ci_reason"), [(2, [np.nan] * 2, ["too_few_rows"]), (3, [-1, 1], [])]
)
def test_the_fewest_rows(survey, rows, bounds, ci_reason):
    result = survey[:rows].fit.corr("a", "d", ci=0.95)
    np.testing.assert_array_equal(result.loc[0, ["ci_low", "ci_high"]].tolist(), bounds)
    assert result["ci_reason"].dropna().tolist() == ci_reason
    assert result["p_value"].count() == rows - 2


@pytest.mark.parametrize("robust", [False, True])
def test_a_perfect_correlation(survey, robust):
    got = survey.fit.corr("a", -2 * survey["a"], ci=0.95, robust=robust).iloc[0]
    assert got[NUMBERS].tolist() == pytest.approx([-1, -1, -1, 0], abs=1e-12)


@few_or_many
@pytest.mark.parametrize(
    "options", [{}, {"within": "subject"}, {"robust": True}, {"method": "spearman"}], ids=str
)
def test_a_frame_with_no_rows(survey, columns, options):
    result = survey[:0].fit.corr(columns, ci=0.95, **options)
    assert result["reason"].tolist() == ["no_rows"] * len(list(combinations(columns, 2)))
    assert survey[:0].fit.corr(columns, by="g", ci=0.95, **options).empty


def test_the_default_is_every_numeric_column_that_has_no_other_part(survey):
    frame = survey[["a", "g", "subject", "w"]].assign(
        flag=survey["a"] > 0,
        money=[Decimal(i) for i in range(400)],
        digits=pd.Series(["1", "2"] * 200, dtype=object),
        day=pd.Timestamp("2024-01-01"),
        kind=pd.Categorical([1, 2] * 200),
    )

    def used(result):
        return list(result["x"].cat.categories)

    assert used(frame.fit.corr(by="subject", weights="w")) == ["a", "flag", "money"]
    assert used(frame.groupby("subject").fit.corr(other="a")) == ["w", "flag", "money"]
    options = {"by": frame["a"] > 1, "weights": frame["w"], "within": pd.Grouper(key="subject")}
    assert used(frame.fit.corr(**options)) == ["a", "flag", "money"]
    assert used(in_chunks(frame).corr(by="subject", weights="w")) == ["a", "flag", "money"]


@pytest.mark.parametrize(("columns", "by"), [(15_000, None), (5000, np.arange(10))])
def test_too_large_a_result_is_refused(columns, by):
    with pytest.raises(ValueError, match="the limit is 100,000,000"):
        pd.DataFrame(np.zeros((10, columns))).fit.corr(by=by)


def test_chunks_refuse_too_many_subjects():
    frame = pd.DataFrame(np.zeros((300, 1000), np.int8)).assign(subject=range(300))
    with pytest.raises(ValueError, match=r"300 group\(s\) or cluster\(s\), and the limit"):
        from_chunks([frame]).corr(within="subject")


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, r"no pair of columns. columns is \['a'\]", {"columns": "a"}),
        (ValueError, "columns: the column 'a' is duplicated", {"columns": ["a", "b", "a"]}),
        (TypeError, "columns: column 'g' must hold real numbers", {"columns": ["a", "g"]}),
        (KeyError, "other: there is no column 'z'", {"other": "z"}),
        (ValueError, "A tuple is one label", {"columns": ("a", "b")}),
        (ValueError, "matrix as a DataFrame", {"columns": np.zeros((5, 2))}),
        (ValueError, "within: column 'b' has 80 missing", {"within": "b", "missing": "raise"}),
        (KeyError, "within: there is no column 'z'", {"within": "z"}),
        (ValueError, "column 'b' has 80 missing", {"missing": "raise"}),
        (ValueError, "method must be one of 'pearson'", {"method": "kendall"}),
        (ValueError, "weight_kind must be one of", {"weight_kind": "precision"}),
        (ValueError, "matrix of the values alone", {"wide": True, "ci": 0.95}),
        (ValueError, "subjects have no order", {"within": "g", "serial": True, "ci": 0.95}),
        (ValueError, "robust only shapes", {"robust": True}),
        (ValueError, "adjust only shapes", {"adjust": "fdr"}),
        (ValueError, "cluster only shapes", {"cluster": "g"}),
        (ValueError, "robust must be True or False", {"robust": "HC3", "ci": 0.95}),
        (ValueError, "within and cluster", {"within": "subject", "cluster": "g", "ci": 0.95}),
        (ValueError, "within cannot be combined", {"within": "subject", "method": "spearman"}),
        (TypeError, "has no option 'baseline'", {"baseline": "a"}),
    ],
)
def test_wrong_calls(survey, error, message, options):
    with pytest.raises(error, match=message):
        survey.fit.corr(**options)


def test_an_array_of_names_holds_labels_and_a_list_of_numbers_values(survey):
    expected = survey["a"].corr(survey["b"])
    names = np.array(["a", "b"])
    results = [
        survey.fit.corr(names),
        from_chunks(iter([survey])).corr(names),
        survey.fit.corr("a", survey["b"].tolist()),
    ]
    assert [result["value"].item() for result in results] == pytest.approx([expected] * 3)
