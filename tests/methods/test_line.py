"""Lines equal statsmodels' in every front end, and give a reason where a number is undefined."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from pandas_fitstats.methods.regression.line import plan_lines
from tests.strategies import hard_frames, weights_of

NUMBERS = [
    "slope",
    "intercept",
    "r2",
    "r2_adjusted",
    "pearson",
    "residual_se",
    "slope_se",
    "intercept_se",
]
INFERRED = ["slope_low", "slope_high", "intercept_low", "intercept_high", "p_value"]


def fitted(rows, x="p", weights=1.0):
    return sm.WLS(rows["y"], sm.add_constant(rows[x]), weights).fit()


def textbook(fit, level=0.95):
    (intercept, slope), (intercept_se, slope_se) = fit.params, fit.bse
    of_intercept, of_slope = fit.conf_int(1 - level).to_numpy()
    pearson = np.sign(slope) * fit.rsquared**0.5
    numbers = [slope, intercept, fit.rsquared, fit.rsquared_adj, pearson, fit.scale**0.5]
    return [*numbers, slope_se, intercept_se, *of_slope, *of_intercept, fit.pvalues.iloc[1]]


def assert_textbook(row, fit, level=0.95):
    assert row[NUMBERS + INFERRED].tolist() == pytest.approx(textbook(fit, level), rel=1e-9, abs=0)


def exact_residual_se(rows):
    y, x = ([Fraction(value) for value in rows[name]] for name in ("y", "x"))
    dy, dx = (np.array(values) - sum(values) / len(values) for values in (y, x))
    return float((dy @ dy - (dy @ dx) ** 2 / (dx @ dx)) / (len(y) - 2)) ** 0.5


def close_to_a_line(left, rows=60, offset=0.0, seed=0):
    """Make rows for which 1 − r² is about ``left``."""
    x, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame({"x": x + offset, "y": 3.7 * (x + left**0.5 * noise) - 2})


def in_chunks(frame, size=70):
    return from_chunks([frame[at : at + size] for at in range(0, len(frame), size)])


def test_the_columns(sales):
    result = sales.fit.line("y", ["p", "q"], by="region", weights="w", totals=True, ci=0.95)
    counts = ["n", "n_dropped", "weight_sum", "n_eff"]
    assert list(result) == ["region", "level", "y", "x", *NUMBERS, "reason", *INFERRED, *counts]
    assert result["x"].tolist() == ["p", "q"] * 3


def test_groups_and_totals_equal_ordinary_least_squares(engine, sales):
    sales.loc[::7, "q"] = np.nan
    result = sales.fit.line("y", ["p", "q"], by="store", totals=True, ci=0.9)
    for _, row in result.iterrows():
        rows = sales[sales["store"] == row["store"]] if row["level"] else sales
        assert_textbook(row, fitted(rows.dropna(subset=row["x"]), row["x"]), 0.9)


def test_common_rows_are_those_with_every_x(sales):
    sales.loc[::7, "q"] = np.nan
    result = sales.fit.line("y", ["p", "q"], missing="common", ci=0.95)
    assert_textbook(result.iloc[0], fitted(sales.dropna()))


def test_precision_weights_equal_weighted_least_squares(engine, sales):
    result = sales.fit.line("y", "p", by="store", weights="w", weight_kind="precision", ci=0.95)
    for store, rows in sales.groupby("store"):
        assert_textbook(result.iloc[store], fitted(rows, weights=rows["w"]))


@pytest.mark.parametrize("robust", [False, True])
def test_frequency_weights_equal_repeated_rows(sales, robust):
    sales["w"] = sales["w"].astype(int)
    options = {"by": "store", "ci": 0.95, "robust": robust}
    weighted = sales.fit.line("y", "p", weights="w", weight_kind="frequency", **options)
    repeated = sales.loc[sales.index.repeat(sales["w"])].reset_index().fit.line("y", "p", **options)
    np.testing.assert_allclose(weighted[NUMBERS + INFERRED], repeated[NUMBERS + INFERRED], 1e-7)


@pytest.mark.parametrize(
    "options", [{"robust": True}, {"weights": "w"}, {"weights": "w", "cluster": "day"}], ids=str
)
def test_robust_errors_equal_refitting_without_each_unit(sales, options):
    rows = sales[:80].assign(w=sales["w"] if "weights" in options else 1.0)
    unit = rows["day"] if "cluster" in options else rows.index
    rests = [rows[unit != one] for one in unit.unique()]
    refits = np.array([np.polyfit(x["p"], x["y"], 1, w=x["w"] ** 0.5) for x in rests])
    errors = np.sqrt((len(refits) - 1) * refits.var(axis=0))
    got = rows.fit.line("y", "p", serial=False, **options).iloc[0]
    assert got[["slope_se", "intercept_se"]].tolist() == pytest.approx(errors, rel=1e-8)


def test_a_precise_row_is_still_one_unit_of_a_robust_calibration():
    x = np.append(1, np.linspace(10, 1000, 29))
    frame = pd.DataFrame({"x": x, "y": x * np.random.default_rng(0).normal(2, 0.1, len(x))})
    options = {"weights": x**-2, "weight_kind": "precision", "ci": 0.95}
    robust, plain = (frame.fit.line("y", "x", robust=flag, **options) for flag in (True, False))
    widths = [result["slope_high"][0] - result["slope_low"][0] for result in (robust, plain)]
    assert widths[0] / widths[1] == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("factor", [1e-200, 0.3, 1e200])
def test_scaling_sampling_weights_changes_nothing(sales, factor):
    results = (
        sales.fit.line("q", "store", by="region", weights=sales["w"] * k, ci=0.95)
        for k in (1, factor)
    )
    np.testing.assert_allclose(*(x[NUMBERS + INFERRED] for x in results), rtol=1e-8)


def test_every_front_end_agrees(sales):
    options = {"weights": "w", "cluster": "day", "ci": 0.95, "totals": True}
    want = sales.fit.line("y", ["p", "q"], by="store", **options)
    pd.testing.assert_frame_equal(sales.groupby("store").fit.line("y", ["p", "q"], **options), want)
    pd.testing.assert_frame_equal(
        in_chunks(sales).line("y", ["p", "q"], by="store", **options), want
    )


@pytest.mark.parametrize("options", [{"ci": 0.95}, {"cluster": "store", "totals": True}], ids=str)
def test_dask_agrees(sales, options):
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(sales, npartitions=3).fit.line("y", "p", by="day", **options)
    pd.testing.assert_frame_equal(lazy.compute(), sales.fit.line("y", "p", by="day", **options))


@pytest.mark.parametrize("options", [{"weights": "w"}, {"robust": True}], ids=str)
def test_chunks_refuse_errors_that_need_the_rows(sales, options):
    with pytest.raises(ValueError, match="sampling weights or robust=True need cluster="):
        in_chunks(sales).line("y", "p", **options)


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("left", [1e-3, 1e-7, 1e-15, 1e-24, 0])
def test_the_residual_error_keeps_its_digits_in_memory(engine, left, offset):
    rows = close_to_a_line(left, offset=offset)
    got = rows.fit.line("y", "x")["residual_se"][0]
    assert got == pytest.approx(exact_residual_se(rows), rel=1e-10, abs=0)


def test_close_groups_and_their_totals_are_refined_on_their_own_rows():
    frame = pd.concat([close_to_a_line(left, seed=i) for i, left in enumerate([1e-15, 1, 1e-14])])
    frame = frame.assign(a=np.repeat([1, None, 1], 60), b=np.repeat(list("uvw"), 60), c=range(180))
    frame = frame.sample(frac=1, random_state=0).assign(other=lambda x: x["x"].where(x["c"] != 7))
    frame["c"] = frame["c"].where(frame["c"] != 5)
    options = {"by": ["a", "b"], "totals": True, "cluster": "c", "missing": "common"}
    result = frame.fit.line("y", ["other", "x"], dropna=True, **options)[1::2]
    usable = frame.dropna()
    want = [usable[usable["b"] == "u"], usable[usable["b"] == "w"], usable, usable]
    np.testing.assert_allclose(result["residual_se"], list(map(exact_residual_se, want)), 1e-10)


@pytest.mark.parametrize("left", 10.0 ** -np.arange(5, 18))
def test_chunks_give_six_digits_or_a_reason(left):
    rows = close_to_a_line(left, rows=300)
    got = in_chunks(rows).line("y", "x", ci=0.95).iloc[0]
    assert got[["slope", "r2"]].tolist() == pytest.approx([3.7, 1], rel=1e-3)
    if pd.isna(got["reason"]):
        assert got["residual_se"] == pytest.approx(exact_residual_se(rows), rel=1e-6)
    else:
        assert (got["reason"], left < 1e-7) == ("near_perfect_fit", True)
        assert got[["residual_se", "slope_se", *INFERRED]].isna().all()


@pytest.mark.parametrize("robust", [False, True])
def test_an_exact_line_has_no_error(robust):
    x = np.array([3.0, 9, 12, 21, 300, 33])
    got = pd.DataFrame({"x": x, "y": x / 3 + 1}).fit.line("y", "x", ci=0.95, robust=robust).iloc[0]
    exact = ["slope", "intercept", "r2", "residual_se", "slope_se", "p_value"]
    assert got[exact].tolist() == [1 / 3, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("left", [0.5, 1e-15])
@pytest.mark.parametrize(("of_y", "of_x"), [(600, 600), (-600, -600), (500, -400), (-700, 0)])
def test_huge_and_tiny_units_only_rescale_the_line(left, of_y, of_x):
    rows = close_to_a_line(left)
    scaled = rows.assign(y=np.ldexp(rows["y"], of_y), x=np.ldexp(rows["x"], of_x))
    powers = np.array([of_y - of_x, of_y, 0, 0, 0, of_y, of_y - of_x, of_y])
    want = np.ldexp(rows.fit.line("y", "x")[NUMBERS].to_numpy(), powers)
    np.testing.assert_allclose(scaled.fit.line("y", "x")[NUMBERS], want, rtol=1e-10)


@pytest.mark.parametrize(
    ("y", "x", "reason", "defined"),
    [
        ([1, 5], [0, 2], "too_few_rows", {"slope": 2, "intercept": 1, "r2": 1, "pearson": 1}),
        ([1], [2], "too_few_rows", {}),
        ([1, 2, 4], [0.1] * 3, "constant_x", {}),
        ([0.1] * 3, [0.1] * 3, "constant_x", {}),
        ([1, 2, np.inf], [1, 2, 3], "infinite_value", {}),
        ([1, None], [None, 2], "no_rows", {}),
    ],
)
def test_what_can_be_computed_is(y, x, reason, defined):
    got = pd.DataFrame({"y": y, "x": x}).fit.line("y", "x", ci=0.95).iloc[0]
    assert (got["reason"], got[NUMBERS + INFERRED].dropna().to_dict()) == (reason, defined)


def test_a_constant_y_has_a_flat_line_and_no_test():
    got = pd.DataFrame({"y": 0.1, "x": [1, 2, 4]}).fit.line("y", "x", ci=0.95).iloc[0]
    assert got[["reason", "slope", "intercept", "residual_se"]].tolist() == [
        "constant_y",
        0,
        0.1,
        0,
    ]
    assert got[["r2", "pearson", "p_value"]].isna().all()


@pytest.mark.parametrize(
    ("x", "reason"), [([1, 2, 3, 5], "too_few_units"), ([8] * 6 + [19], "unstable")]
)
def test_a_jackknife_that_cannot_work_leaves_the_line(x, reason):
    frame = pd.DataFrame({"x": x, "y": np.sqrt(np.arange(len(x)))})
    got = frame.fit.line("y", "x", robust=True, ci=0.95).iloc[0]
    assert (got["reason"], list(got[NUMBERS + INFERRED].dropna().index)) == (reason, NUMBERS[:6])


@given(hard_frames(), st.sampled_from(["sampling", "precision"]))
def test_hard_input_gives_finite_numbers_or_a_reason(frame, kind):
    options = {"by": "g", "totals": True, "weights": weights_of(frame)}
    result = frame.fit.line("y", "p", weight_kind=kind, ci=0.95, **options)
    numbers = result[NUMBERS + INFERRED]
    assert not np.isinf(numbers).any(axis=None)
    assert numbers.isna().any(axis=1).equals(result["reason"].notna())
    np.testing.assert_array_equal(
        result["pearson"], frame.fit.pearson("y", "p", **options)["value"]
    )


def test_a_frame_with_no_rows(sales):
    assert sales[:0].fit.line("y", "p", weights="w", ci=0.95)["reason"].tolist() == ["no_rows"]
    assert sales[:0].fit.line("y", "p", by="store", ci=0.95).shape == (0, 19)


def band(frame, x, **options):
    """Give the line's heights and their standard errors, as a plot finds them."""
    front = frame.fit._front
    got = front.run(replace(plan_lines(front, "y", "p", options), band=True)).iloc[0]
    distance = x - got["x_centre"]
    errors = np.hypot(got["centre_se"], distance * got["slope_se"])
    return got["y_centre"] + got["slope"] * distance, errors


def test_the_band_is_that_of_the_mean_response(sales):
    x = np.array([0.0, 55, 80, 200])
    want = fitted(sales).get_prediction(sm.add_constant(x))
    np.testing.assert_allclose(band(sales, x), [want.predicted_mean, want.se_mean], rtol=1e-9)


def test_a_robust_band_follows_the_refitted_lines(sales):
    rows, x = sales[:50], np.array([0.0, 55, 80, 200])
    rests = [rows.drop(index=i) for i in rows.index]
    heights = np.array([np.polyval(np.polyfit(rest["p"], rest["y"], 1), x) for rest in rests])
    want = [fitted(rows).predict(sm.add_constant(x)), np.sqrt(49 * heights.var(axis=0))]
    np.testing.assert_allclose(band(rows, x, robust=True), want, rtol=1e-9)


def test_text_as_x_is_pointed_to_ols(sales):
    with pytest.raises(TypeError, match=r"'region' holds categories, such as 'east'.*use ols"):
        sales.fit.line("y", "region")
