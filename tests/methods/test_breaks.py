"""change without before and after finds when a score broke, and tests that split."""

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.benchmarks.breaks import daily, has_verdict

DAYS = pd.date_range("2024-01-01", periods=60)
SINCE = pd.Timestamp("2024-02-10")
SIDES = {"before": slice(None, "2024-02-09"), "after": slice(SINCE, None)}


@pytest.fixture
def log():
    """From 10 February, the errors of p in shop b are six times as large. The rows are shuffled."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": DAYS.repeat(30), "shop": list("abc") * 600})
    frame["y"] = rng.normal(100, 20, len(frame))
    is_broken = (frame["day"] >= SINCE) & (frame["shop"] == "b")
    frame["p"] = frame["y"] + rng.normal(size=len(frame)) * np.where(is_broken, 6, 1)
    frame["q"] = frame["y"] + rng.normal(size=len(frame))
    frame["w"] = rng.integers(1, 4, len(frame))
    frame["customer"] = rng.integers(0, 50, len(frame))
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"weights": "w", "weight_kind": "frequency"},
        {"cluster": "customer"},
        {"serial": False},
        {"sort": False, "adjust": None},
        {"metric": "r2"},
        {"metric": "mae"},
        {"metric": "median_ae"},
    ],
    ids=str,
)
def test_it_gives_the_result_of_that_split_and_allows_for_the_search(log, options):
    options = {"on": "day", "by": "shop", "ci": 0.95, **options}
    found = log.fit.change("y", ["p", "q"], **options)
    want = log.fit.change("y", ["p", "q"], **SIDES, **options)
    want["p_adjusted"] = np.minimum(want["p_adjusted"] * 51, 1)  # of 60 days, 5 on each side
    want.loc[want["p_adjusted"] >= 0.05, "verdict"] = "inconclusive"
    want.insert(list(want).index("metric") + 1, "since", SINCE)
    pd.testing.assert_frame_equal(found, want, check_dtype=False)
    worse = found.query("verdict == 'worse' and level == 1")
    assert worse[["shop", "predicted"]].to_numpy().tolist() == [["b", "p"]]


@pytest.mark.parametrize("seed", range(10))
def test_the_split_is_that_of_least_squares_on_the_logarithms(seed):
    errors = np.random.default_rng(seed).lognormal(size=25)
    logs = np.log(errors)
    best = min(range(5, 21), key=lambda k: k * logs[:k].var() + (25 - k) * logs[k:].var())
    frame = pd.DataFrame({"step": range(25), "y": 0, "p": errors})
    assert frame.fit.change("y", "p", on="step")["since"].item() == best


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days.dt.strftime("%Y-%m-%d"),
        lambda days: days.dt.strftime("%d %b %Y"),
        lambda days: days.astype(pd.CategoricalDtype(DAYS[::-1])),
        lambda days: days.dt.day_of_year,
        lambda days: days.dt.day_of_year.astype("Int64").mask(days.index < 9),
        lambda days: days.mask(days.index < 9),
        lambda days: days - DAYS[0],
    ],
)
def test_since_is_a_value_of_the_column_in_whatever_form(log, form):
    log["t"] = form(log["day"])
    found = log.fit.change("y", "p", on="t", ci=0.95).iloc[0]
    assert found["since"] == log["t"][log["day"] == SINCE].dropna().iloc[0]
    assert found["verdict"] == "worse"
    assert found["n_before"] + found["n_after"] == log["t"].count()


def test_every_front_end_gives_the_same(log):
    options = {"on": "day", "ci": 0.95}
    want = log.fit.change("y", ["p", "q"], by="shop", **options)
    long = log.reset_index().melt(["index", "day", "shop", "y"], ["p", "q"], "model")
    stamped = log.assign(day=log["day"] + pd.to_timedelta(log.index % 24, "h"))
    by_day = {"on": pd.Grouper(key="day", freq="D"), "by": "shop", "ci": 0.95}
    for found in [
        log.groupby("shop").fit.change("y", ["p", "q"], **options),
        log.set_index("day").fit.change("y", ["p", "q"], by="shop", ci=0.95),
        long.fit.long("model", "index").change("y", "value", by="shop", **options),
        from_chunks([log[:700], log[700:]]).change("y", ["p", "q"], by="shop", **options),
        stamped.fit.change("y", ["p", "q"], **by_day),
        from_chunks([stamped[:700], stamped[700:]]).change("y", ["p", "q"], **by_day),
    ]:
        pd.testing.assert_frame_equal(found, want)


@pytest.mark.slow
def test_dask_knows_the_columns_before_it_computes(log):
    dask = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    options = {"on": "day", "by": "w", "ci": 0.95}
    lazy = dask.from_pandas(log, 3).fit.change("y", "p", **options)
    want = log.fit.change("y", "p", **options)
    pd.testing.assert_series_equal(lazy.dtypes, want.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(), want)


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
@pytest.mark.parametrize("metric", ["rmse", "bias"])
def test_a_perfect_model_that_breaks(metric, size):
    errors = np.where(DAYS >= SINCE, np.random.default_rng(0).uniform(1, 2, 60), 0)
    frame = pd.DataFrame({"y": 0, "p": size * errors}, DAYS)
    found = frame.fit.change("y", "p", metric=metric, ci=0.95).iloc[0]
    assert (found["since"], found["verdict"]) == (SINCE, "worse")


def test_many_models_are_searched_a_few_at_a_time(log, monkeypatch):
    models = {f"m{model}": "p" if model == 3 else "q" for model in range(20)}
    want = log.fit.change("y", models, on="day", by="shop", ci=0.95)
    monkeypatch.setattr("pandas_fitstats.pipeline.reader._CELLS", 1)
    pd.testing.assert_frame_equal(log.fit.change("y", models, on="day", by="shop", ci=0.95), want)
    assert want.attrs["method"].endswith("the 51 splits that were searched.")


def test_r2_with_one_row_a_day(log):
    series = log.query("shop == 'b'").drop_duplicates("day")
    since = series.fit.change("y", "p", on="day", metric="r2")["since"].item()
    assert abs(since - SINCE).days <= 3


def test_a_score_that_never_moves_has_no_verdict():
    frame = pd.DataFrame({"y": 0, "p": 0.1}, DAYS)
    assert frame.fit.change("y", "p", ci=0.95)["verdict"].item() == "inconclusive"


def test_a_key_may_be_called_since(log):
    found = log.rename(columns={"shop": "since"}).fit.change("y", "p", on="day", by="since")
    assert found[["since_key", "since"]].iloc[0].tolist() == ["a", SINCE]


@pytest.mark.slow
def test_false_alarms_are_rare_and_a_doubled_error_is_found():
    rng = np.random.default_rng(0)
    assert np.mean([has_verdict(daily(rng, 90, 0.6)) for _ in range(200)]) < 0.08
    assert np.mean([has_verdict(daily(rng, 90, 0, factor=2)) for _ in range(50)]) > 0.9


@pytest.mark.slow
def test_a_few_sales_of_one_slow_product_among_many_are_no_break():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.arange(18_000) % 60, "product": np.arange(18_000) // 60})
    frames = (frame.assign(y=rng.poisson(0.1, 18_000), p=0.1) for _ in range(60))
    assert np.mean([has_verdict(one, by="product") for one in frames]) < 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda log: log.fit.change("y", "p", on="day", after=SINCE), "both before and after"),
        (lambda log: log.fit.change("y", "p"), "on is left out"),
        (lambda log: log.fit.change("y", "p", on="shop"), "needs times, numbers or ordered"),
        (lambda log: log.fit.change("y", "p", on="w"), "needs 10 times"),
        (lambda log: log[:0].fit.change("y", "p", on="day"), "needs 10 times"),
        (lambda log: log.fit.change("y", "p", on=["day"]), "one column"),
        (lambda log: log.fit.change("y", "p", on=pd.Grouper(key="day", freq="W")), "label='left'"),
        (
            lambda log: from_chunks([log]).change("y", "p", on="day", cluster="w", ci=0.95),
            "Leave cluster and serial out",
        ),
    ],
)
def test_a_wrong_call_is_refused(log, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(log)
