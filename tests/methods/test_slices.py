"""slices finds where a model does worst, and only there."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from pandas_fitstats import from_chunks, metrics
from tests.benchmarks.diagnosis import FEATURES, simulated
from tests.reference import assert_exact, assert_same, row_reason, triples
from tests.strategies import hard_frames, weights_of


@pytest.fixture
def frame():
    return simulated(np.random.default_rng(0), 6000)[0]


@pytest.fixture
def planted(frame):
    """Mark 3% of the rows, whose errors are tripled."""
    rows = (frame["shop"] == "c") & (frame["price"] > frame["price"].quantile(0.8))
    frame.loc[rows, "p"] *= 3
    return rows


def search(frame, predicted="p", **options):
    return frame.fit.slices("y", predicted, **{"features": FEATURES} | options)


def worse(frame, **options):
    """Give the rows of each slice that has a verdict."""
    found = search(frame, ci=0.95, **options)
    return [frame.eval(query).tolist() for query in found["slice"][found["verdict"] == "worse"]]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("metric", "power"), [("rmse", 2), ("mae", 1)])
def test_each_row_reports_the_rows_of_its_query(engine, frame, planted, weights, metric, power):
    frame.loc[::7, "p"] = np.nan
    untouched = frame.copy()
    found = search(frame, weights=weights, metric=metric, top=3)
    pd.testing.assert_frame_equal(frame, untouched)
    assert (
        " ".join(found.columns)
        == "actual predicted slice metric value rest_value share loss_share n"
    )
    assert found.index.equals(pd.RangeIndex(3))
    rows = frame.dropna()
    w = rows["w"] if weights else pd.Series(1, rows.index)
    loss = w * abs(rows["p"]) ** power
    for row in found.itertuples():
        inside = rows.eval(row.slice)
        values = [(loss[x].sum() / w[x].sum()) ** (1 / power) for x in (inside, ~inside)]
        shares = [x[inside].sum() / x.sum() for x in (w, loss)]
        got = [row.value, row.rest_value, row.share, row.loss_share]
        assert got == pytest.approx([*values, *shares], rel=1e-12)
        assert row.n == inside.sum() >= 30
        assert row.value > row.rest_value


@given(hard_frames())
def test_hard_rows_are_scored_exactly(engine, frame):
    frame["third"] = np.arange(len(frame)) % 3
    options = {"features": ["g", "third"], "weights": weights_of(frame), "min_n": 1, "ci": 0.9}
    try:
        found = search(frame, **options)
    except ValueError as error:
        assert (row_reason(triples(frame)) or "out_of_range") in str(error)
        return
    assert found["p_adjusted"].between(0, 1).all()
    assert (found["value"] > found["rest_value"]).all()
    for i, query in enumerate(found["slice"]):
        rows = frame.query(query)
        row = found[i : i + 1].assign(reason=np.nan, n_dropped=len(rows) - found["n"][i])
        assert_exact(row, rows)


def test_what_is_only_bad_by_overlap_is_not_listed(frame, planted):
    found = search(frame.assign(twin=frame["shop"]), features=[*FEATURES, "twin"], top=30)
    assert frame.eval(found["slice"][0]).equals(planted)
    for query in found["slice"][1:]:
        inside = frame.eval(query)
        assert planted[inside].mean() < 0.1, query
        assert frame["p"][inside & ~planted].pow(2).mean() > frame["p"][~planted].pow(2).mean()


def test_two_segments_that_cross_are_both_found(frame, planted):
    second = (frame["kind"] == "x") & (frame["age"] <= frame["age"].quantile(0.4))
    frame.loc[second & ~planted, "p"] *= 1.8
    assert sorted(worse(frame)) == sorted([planted.tolist(), second.tolist()])


def test_a_segment_that_is_bad_beyond_its_worst_part_is_found_too(frame, planted):
    shop = frame["shop"] == "c"
    frame["p"] *= 1 + 0.7 * shop + planted
    assert sorted(worse(frame)) == sorted([planted.tolist(), shop.tolist()])


def test_a_condition_that_adds_nothing_is_left_out(frame):
    for shop in "abcdefg":
        bad = frame.assign(p=frame["p"].where(frame["shop"] != shop, frame["p"] * 2))
        assert search(bad, depth=3, top=1)["slice"].tolist() == [f"shop == '{shop}'"]


def test_one_wild_row_earns_no_verdict(frame):
    frame.loc[17, "p"] = 1e6
    found = search(frame, ci=0.95)
    assert found["loss_share"][0] > 0.999
    assert (found["p_adjusted"] == 1).all()


def test_missing_values_are_a_level(frame):
    frame["age"] = frame["age"].mask(frame.index % 20 == 0)
    frame.loc[frame["age"].isna(), "p"] *= 3
    assert search(frame)["slice"][0] == "age.isna()"


def test_one_value_of_a_large_key_is_found():
    rng = np.random.default_rng(0)
    key = np.r_[np.arange(100_000), np.arange(40_000) % 1000]
    frame = pd.DataFrame({"key": key.astype(str), "other": (key % 997).astype(str), "y": 0})
    frame["x"], frame["p"] = rng.normal(size=len(key)), rng.normal(size=len(key))
    frame.loc[key == 123, "p"] = 6.0
    assert search(frame, features=["other", "x", "key"], top=1)["slice"][0] == "key == '123'"


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_the_units_of_errors_and_weights_do_not_matter(engine, frame, planted, scale):
    want = search(frame, weights="w", ci=0.95, top=3)
    found = search(frame.assign(p=frame["p"] * scale), weights=frame["w"] * scale, ci=0.95, top=3)
    found[["value", "rest_value"]] /= scale
    assert_same(found, want)


@pytest.mark.parametrize(
    "metric",
    [
        "mape",
        "rmsle",
        metrics.pinball(0.9),
        metrics.mase("scale"),
        metrics.hit_rate(2),
        metrics.mean_loss(lambda y, p: abs(p - y) - 5, name="negative"),
        metrics.mean_loss(lambda y, p: np.exp(-abs(p - y)), name="closeness", better="higher"),
    ],
    ids=str,
)
@pytest.mark.parametrize("baseline", [None, "q"])
def test_any_mean_of_losses_will_do(frame, planted, metric, baseline):
    frame[["y", "p", "q"]] += 50
    frame["scale"] = (2 + frame["day"] / 100).mask(frame.index % 500 == 1)
    options = {"metric": metric, "baseline": baseline, "ci": 0.95}
    first = search(frame, **options).iloc[0]
    assert first["slice"].startswith("shop == 'c' and price > ")
    assert first["verdict"] == "worse"
    want = frame.query(first["slice"]).fit.summary("y", "p", metrics=metric).iloc[0]
    assert (first["value"], first["n"]) == (pytest.approx(want["value"]), want["n"])


def test_the_loss_of_a_hit_rate_is_its_misses(frame, planted):
    missed = abs(frame["p"]) > 2
    found = search(frame, metric=metrics.hit_rate(2))
    assert found["loss_share"][0] == pytest.approx(missed[planted].sum() / missed.sum())


def test_with_a_baseline_it_finds_where_the_model_loses(frame, planted):
    frame.loc[frame["shop"] == "a", ["p", "q"]] = 20.0  # hard for both
    found = search(frame, baseline="q", ci=0.95)
    inside = frame.query(found["slice"][0])
    assert inside.index.equals(frame.index[planted])
    assert found["verdict"].tolist()[:2] == ["worse", "inconclusive"]
    assert found["baseline_value"][0] == pytest.approx(inside["q"].pow(2).mean() ** 0.5)
    assert (found["value"] > found["baseline_value"]).all()


@pytest.mark.parametrize("test", [{}, {"ci": 0.95}, {"ci": 0.95, "cluster": "day"}], ids=str)
def test_each_group_and_model_has_its_own_search(frame, planted, test):
    frame.loc[::9, "q"] = np.nan
    options = {"features": ["shop", "price", "age"], "top": 2, **test}
    found = frame.groupby("kind", sort=False, observed=True).fit.slices("y", ["p", "q"], **options)
    assert found["kind"].unique().tolist() == frame["kind"].unique().tolist()
    for (kind, model), own in found.groupby(["kind", "predicted"], observed=True):
        alone = search(frame[frame["kind"] == kind].dropna(), model, **options)
        assert set(own["slice"]) == {f"kind == '{kind}' and {query}" for query in alone["slice"]}
        assert sorted(own["value"]) == pytest.approx(sorted(alone["value"]))
        if test:  # eight searches share the level
            assert own["p_adjusted"].min() == pytest.approx(min(8 * alone["p_adjusted"].min(), 1))


def test_keys_that_are_no_columns_stay_out_of_the_query(frame, planted):
    frame["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["day"] // 50 * 70, "D")
    for by in (pd.Grouper(key="when", freq="MS"), frame["day"] // 50):
        found = search(frame, by=by, top=1)
        assert (
            found["slice"].str.fullmatch(r"shop == 'c' and price > [\d.]+").tolist() == [True] * 2
        )


def test_pairwise_and_dropna_decide_the_rows(frame, planted):
    frame["q"], frame["g"] = frame["q"].mask(planted), np.where(frame.index % 2, "a", None)
    found = search(frame, ["p", "q"], missing="pairwise", by="g", dropna=True, top=1)
    assert found["n"][0] == len(frame.query(found["slice"][0])) > 80
    assert found["g"].tolist() == ["a", "a"]


def test_frequency_weights_act_as_repeated_rows(frame, planted):
    frame["w"] = frame.index % 4
    found = search(frame, weights="w", weight_kind="frequency", ci=0.95)
    want = search(frame.loc[frame.index.repeat(frame["w"])], ci=0.95)
    assert_same(found.drop(columns="n"), want.drop(columns="n"))


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[:0],
        lambda x: x[:20],
        lambda x: x.assign(p=np.nan),
        lambda x: x.assign(p=0),
        lambda x: x.assign(y=x["age"], p=x["age"] + 1),
        lambda x: x.assign(shop="a", kind=None, rare=True, price=np.nan, age=1.5, day=pd.NaT),
    ],
)
@pytest.mark.parametrize("by", [None, "rare"])
def test_with_nothing_to_find_the_result_is_empty(frame, change, by):
    found = search(change(frame), ci=0.95, by=by)
    assert found.empty
    assert found.dtypes.equals(search(frame, ci=0.95, by=by).dtypes)


def test_an_undefined_metric_raises_with_its_reason(frame):
    with pytest.raises(ValueError, match=r"mape, which is undefined \(zero_actual\).*wape"):
        search(frame, metric="mape")
    frame.loc[5, "q"] = np.inf
    with pytest.raises(ValueError, match=rf"where kind={frame['kind'][5]} \(infinite_value\)"):
        search(frame, baseline="q", by="kind")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "r2"}, ValueError, "mean of losses.*'r2'"),
        ({"metric": "bias", "baseline": "q"}, ValueError, "no better direction.*baseline"),
        ({"metric": "median_ae"}, ValueError, "mean of losses.*'median_ae'"),
        ({"features": []}, ValueError, "features is an empty list"),
        ({"features": ["age", "age"]}, ValueError, "'age' is duplicated"),
        ({"features": "prize"}, KeyError, "features.*Did you mean 'price'"),
        ({"features": [np.arange(6000)]}, TypeError, "features must be column labels"),
        ({"depth": 0}, ValueError, "depth"),
        ({"bins": 1}, ValueError, "bins"),
        ({"bins": 101}, ValueError, "bins must be at most 100"),
        ({"top": 2.5}, ValueError, "top"),
        ({"cluster": "day"}, ValueError, "cluster"),
        ({"totals": True}, TypeError, "no option 'totals'"),
        ({"features": list(range(900)), "depth": 450}, ValueError, "limit is 100,000"),
        ({"by": np.arange(6000), "min_n": 1}, ValueError, "126,000 combinations"),
        ({"bins": 100, "depth": 3}, ValueError, "segments, and the limit is 20,000,000"),
    ],
)
def test_a_wrong_or_vast_search_is_refused(frame, options, error, message):
    with pytest.raises(error, match=message):
        search(frame, **options)


def test_a_glance_at_a_large_frame_refuses_only_what_all_rows_would(frame, planted, monkeypatch):
    want = search(frame)
    monkeypatch.setattr("pandas_fitstats.methods.slicing.findings._GLANCE_FROM", 0)
    monkeypatch.setattr("pandas_fitstats.methods.slicing.findings._GLANCED_ROWS", 1000)
    assert_same(search(frame), want)
    with pytest.raises(ValueError, match="segments, and the limit") as error:
        search(frame, bins=100, depth=3)
    assert "_refuse_at_a_glance" in [entry.name for entry in error.traceback]


def test_chunks_and_dask_refuse_it(frame):
    with pytest.raises(TypeError, match=r"slices .* in memory"):
        from_chunks([frame]).slices("y", "p", features="shop")
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    with pytest.raises(TypeError, match=r"slices .* in memory"):
        dd.from_pandas(frame, npartitions=2).fit.slices("y", "p", features="shop")


def test_features_may_be_an_array_of_names_and_hold_pythons_times():
    times = pd.Series(pd.date_range("2024-01-01", periods=500, freq="h"))
    frame = pd.DataFrame({"t": times.astype(object), "y": 0, "p": [1] * 400 + [3] * 100})
    found = frame.fit.slices("y", "p", features=np.array(["t"]))
    assert found[["value", "n"]].to_numpy().tolist() == [[3, 100]]
    assert frame.query(found["slice"][0]).index.tolist() == list(range(400, 500))


def test_a_cut_at_zero_has_no_sign():
    frame = pd.DataFrame({"x": -np.arange(-100.0, 400.0), "y": 0, "p": [3] * 100 + [1] * 400})
    assert frame.fit.slices("y", "p", features="x")["slice"].tolist() == ["x > 0"]
