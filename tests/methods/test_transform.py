"""``transform`` puts on each row the score of its group, or of its window's own rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks, metrics
from tests.reference import Exact, expected, row_reason, triples, usable
from tests.strategies import hard_frames, panels, seeds, weights_of


@given(panels(), seeds, st.sampled_from(["r2", "mae", "median_ae"]), st.booleans())
def test_each_row_gets_the_tidy_score_of_its_group(engine, panel, rng, metric, dropna):
    panel.index = rng.integers(0, 20, len(panel))
    options = {"by": ["a", "b"], "weights": "w", "dropna": dropna}
    tidy = panel.fit.summary("y", "p", metrics=metric, **options)
    want = panel.merge(tidy, how="left", on=["a", "b"])["value"].set_axis(panel.index)
    got = panel.fit.transform("y", "p", metric=metric, **options)
    pd.testing.assert_series_equal(got, want.rename(metric))


def test_groupby_resample_and_several_predictions(sales):
    squares = (sales[["p", "q"]].sub(sales["y"], axis=0) ** 2).rename_axis(columns="predicted")
    want = squares.groupby(sales["store"]).transform("mean")
    got = sales.groupby("store").fit.transform("y", ["p", "q"], metric="mse")
    pd.testing.assert_frame_equal(got, want)
    weeks = sales.resample("W", on="day").fit.transform("y", "p", metric="mse")
    want = squares["p"].groupby(sales["day"].dt.to_period("W")).transform("mean")
    pd.testing.assert_series_equal(weeks, want.rename("mse"))


@settings(max_examples=settings().max_examples * 2)
@given(
    hard_frames(),
    st.sampled_from(["r2", "pearson", "rmse", "max_error", "error_sd", "mape"]),
    st.sampled_from([1, 2, 3, 7, 40]),
    st.sampled_from([None, 1]),
    seeds,
)
def test_a_window_is_exact_for_its_own_rows(engine, frame, metric, window, min_n, rng):
    options = {"metric": metric, "window": window, "min_n": min_n, "weights": weights_of(frame)}
    frame = frame.assign(got=frame.fit.transform("y", "p", by="g", **options))
    for _, group in frame.groupby("g"):
        for end in rng.permutation(len(group))[:6] + 1:
            rows, got = triples(group[max(end - window, 0) : end]), group["got"].iloc[end - 1]
            enough = len(usable(rows)) >= (min_n or window) and not row_reason(rows)
            want = expected(metric, Exact(usable(rows))) if enough else "undefined"
            if isinstance(want, str):
                assert np.isnan(got)
            else:
                assert abs(got - want[0]) <= want[1] / 10**12 + 5e-324


@pytest.mark.parametrize("window", [20, 300, 5000])
def test_an_outlier_leaves_no_trace_in_later_windows(engine, window):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(1e6, 1, (270_000, 2)), columns=["y", "p"])
    frame.loc[[0, 15_000, 131_050], "y"] = 1e15
    got = frame.fit.transform("y", "p", metric="pearson", window=window)
    assert got.isna().sum() == window - 1
    for end in [window + 1, 15_000 + window + 1, 131_050 + window + 1, 262_130, 270_000]:
        rows = frame[end - window : end] - 1e6
        assert got[end - 1] == pytest.approx(np.corrcoef(rows["y"], rows["p"])[0, 1], abs=1e-12)


@pytest.mark.parametrize("min_n", [None, 3])
@pytest.mark.parametrize("kind", ["times", "text", "index"])
def test_windows_follow_on_as_pandas_would_after_sorting(engine, sales, min_n, kind):
    sales.loc[[4, 90], "day"], sales.loc[[7, 300], "p"] = pd.NaT, np.nan
    errors = sales.dropna(subset="day").sort_values("day", kind="stable").eval("e = abs(p - y)")
    want = errors.groupby("store")["e"].rolling(9, min_periods=min_n).mean().droplevel(0)
    if kind == "text":
        sales["day"] = sales["day"].dt.strftime("%Y-%m-%d")
    frame = sales.set_index("day") if kind == "index" else sales
    got = frame.fit.transform("y", "p", metric="mae", by="store", on="day", window=9, min_n=min_n)
    assert got.index.equals(frame.index)
    np.testing.assert_allclose(got, want.reindex(sales.index), rtol=1e-11)


@pytest.mark.parametrize(("window", "min_n"), [(1, None), (6, None), (6, 2), (70, 1)])
@pytest.mark.parametrize(
    "options",
    [
        {"metric": "ccc"},
        {"metric": "wape", "weights": "w"},
        {"metric": "kge", "weights": "w", "missing": "pairwise"},
        {"metric": "r2_baseline", "baseline": "base"},
        {"metric": metrics.mase("scale")},
        {"metric": metrics.mean_loss(lambda y, p: np.log(p / y), name="loss")},
    ],
    ids=lambda options: str(options["metric"]),
)
def test_a_window_has_the_score_of_its_rows_as_a_group(
    engine, monkeypatch, sales, options, window, min_n
):
    monkeypatch.setattr("pandas_fitstats.methods.transform._TILE", 100)
    frame = sales[:300].assign(base=50.0, scale=sales["w"] + 1)
    frame["store"] = frame["store"].where(frame.index % 29 > 0).where(frame.index % 37 > 0, 9)
    frame.loc[::41, "p"], frame.loc[::53, "scale"], frame.loc[::47, "w"] = np.nan, np.nan, 0
    frame.loc[100, "q"], frame.loc[200, "w"] = np.inf, -1
    got = frame.fit.transform(
        "y", ["p", "q"], by="store", dropna=True, window=window, min_n=min_n, **options
    )
    rows = frame.dropna(subset="store")
    rows = rows.assign(place=rows.groupby("store").cumcount())
    pairs = rows.merge(rows[["store", "place"]].reset_index(), on="store", suffixes=("", "_end"))
    windows = pairs[(pairs["place_end"] - pairs["place"]).between(0, window - 1)]
    want = windows.fit.score("y", ["p", "q"], by="index", min_n=min_n or window, **options)
    np.testing.assert_allclose(got, want.reindex(frame.index), rtol=1e-10, atol=1e-12)


def test_windows_leave_out_the_missing_one_of_two_sparse_keys(engine):
    frame = pd.DataFrame({"a": [0, 50_000, None] * 2, "b": [0, 50_000, 7] * 2, "y": range(6)})
    frame = frame.astype({"a": "Int64"}).assign(p=0)
    got = frame.groupby(["a", "b"]).fit.transform("y", "p", metric="mae", window=2)
    np.testing.assert_array_equal(got, [np.nan, np.nan, np.nan, 1.5, 2.5, np.nan])


def test_a_window_against_a_baseline_and_one_longer_than_the_data(engine, sales):
    options = {"metric": "relative_mae", "baseline": "q"}
    got = sales.fit.transform("y", "p", window=10**15, min_n=1, **options)
    errors = sales[["p", "q"]].sub(sales["y"], axis=0).abs().cumsum()
    np.testing.assert_allclose(got, errors["p"] / errors["q"], rtol=1e-12)
    assert sales.fit.transform("y", "p", window=10**15).isna().all()
    assert sales[:0].fit.transform("y", "p", window=3, by="store", min_n=1).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "7D"}, "count of rows.*call rolling"),
        ({"window": 0}, "at least 1"),
        ({"on": "day"}, "Add window="),
        ({"window": 3, "min_n": 4}, "more than a window of 3"),
        ({"window": 3, "metric": "spearman"}, "needs all rows"),
        ({"window": 3, "on": "region"}, "must hold times or numbers"),
        ({"over": "store"}, "belongs to"),
    ],
)
def test_wrong_calls(sales, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sales.fit.transform("y", "p", **options)


def test_chunks_have_no_rows_to_put_scores_on(sales):
    with pytest.raises(AttributeError, match="needs a frame in memory"):
        from_chunks([sales]).transform("y", "p")
