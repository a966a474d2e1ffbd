"""Metrics with a parameter, and a user's own."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import metrics as made
from pandas_fitstats.metrics.metric import share_of
from tests.reference import assert_same


def test_default_and_given_names(sales):
    metrics = [
        made.pinball(1 - 0.975),
        made.huber(np.float32(1.5)),
        made.hit_rate(15.0),
        made.tweedie(1, name="poisson"),
        made.mase("w"),
        made.mase("q", name="other"),
        made.mean_loss(partial(np.hypot)),
    ]
    result = sales.fit.summary("y", "p", metrics=metrics)
    names = "pinball_0.025 huber_1.5 hit_rate_15 poisson mase other hypot"
    assert result["metric"].tolist() == names.split()
    assert result["value"][5] == pytest.approx((abs(sales["p"] - sales["y"]) / sales["q"]).mean())


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (ValueError, "pinball: q must be a number between 0 and 1", lambda: made.pinball(90)),
        (ValueError, "max_error is the largest", lambda: made.error_quantile(1)),
        (ValueError, "huber: delta must be a number above 0", lambda: made.huber(0)),
        (ValueError, "huber: delta", lambda: made.huber(np.inf)),
        (ValueError, "tweedie: power", lambda: made.tweedie(0.5)),
        (ValueError, "hit_rate: tolerance.*not '5'", lambda: made.hit_rate("5")),
        (ValueError, "hit_rate: tolerance", lambda: made.hit_rate(True)),
        (ValueError, "name must be a text", lambda: made.huber(1, name=3)),
        (TypeError, "scale must be a column label.*assign", lambda: made.mase(np.ones(600))),
        (KeyError, "scale: there is no column 'naive'", lambda: made.rmsse("naive")),
        (TypeError, "needs a function", lambda: made.mean_loss("mae")),
        (ValueError, "better must be one of", lambda: made.mean_loss(np.hypot, better="less")),
        (ValueError, "'mae' is duplicated", lambda: ["mae", made.huber(1, name="mae")]),
        (ValueError, r"metrics\.pinball\(0\.\d+\)", lambda: "pinball"),
        (ValueError, "such as 0.8 for 80%", lambda: "coverage_80"),
        (ValueError, "such as 0.1 for 10%", lambda: made.hit_rate(10, relative=True)),
        (ValueError, r"metrics\.mase\(", lambda: "MASE"),
        (ValueError, "duplicated.*name=", lambda: [made.mase("w"), made.mase("q")]),
        (ValueError, "NumPy arrays.*np.maximum", lambda: made.mean_loss(lambda y, p: max(y, p))),
        (ValueError, "among other rows", lambda: made.mean_loss(lambda y, p: np.cumsum(y - p))),
        (ValueError, r"metrics\.huber\(\d\)", lambda: made.huber),
        (ValueError, r"metrics\.mean_loss\(function\)", lambda: np.hypot),
        (ValueError, r"gave the shape \(\)", lambda: made.mean_loss(lambda y, p: np.mean(y - p))),
        (ValueError, "one loss per row", lambda: made.mean_loss(lambda y, p: y[:, None] - p)),
        (TypeError, "real numbers", lambda: made.mean_loss(lambda y, p: y.astype(str))),
        (ValueError, "among other rows", lambda: made.mean_loss(lambda y, p: p / y.mean())),
    ],
)
def test_a_wrong_metric_says_so(sales, error, message, make):
    with pytest.raises(error, match=message):
        sales.fit.summary("y", "p", metrics=make())


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_a_missing_scale_drops_its_row_and_an_odd_one_has_a_reason(engine, dtype):
    scale = pd.array([2, None, 4, 0, 1, np.inf, 1, 0], dtype)
    frame = pd.DataFrame({"g": list("aaabbccd"), "y": 1, "p": 5, "s": scale, "w": [1] * 7 + [0]})
    result = frame.fit.summary("y", "p", by="g", weights="w", metrics=made.mase("s"))
    assert result.loc[0, ["value", "n", "n_dropped"]].tolist() == [1.5, 2, 1]
    assert result["reason"].tolist()[1:] == ["zero_scale", "infinite_value", "zero_weight"]


def test_a_users_function_sees_only_usable_rows_and_cannot_change_the_frame(engine):
    def log_ratio(y, p):
        assert np.isfinite([y, p]).all()
        assert 99 not in y
        p /= y
        return np.log(p)

    y, p = [1, np.nan, 99, 2, 1, 1, 1], [np.e, 1, 1, 2, 0, -1, np.inf]
    frame = pd.DataFrame({"g": list("aaaabcd"), "y": y, "p": p, "w": [1, 1, 0, 3, 1, 1, 1]})
    result = frame.fit.summary("y", "p", by="g", weights="w", metrics=made.mean_loss(log_ratio))
    assert result["value"][0] == pytest.approx(0.25)
    assert result["reason"].tolist()[1:] == ["out_of_domain", "out_of_domain", "infinite_value"]
    assert frame["p"].tolist() == p


@pytest.mark.parametrize(("better", "verdict"), [("higher", "better"), ("lower", "worse")])
def test_a_users_direction_decides_the_verdict(sales, better, verdict):
    metric = made.mean_loss(lambda y, p: -abs(p - y), name="closeness", better=better)
    assert sales.fit.compare("y", "p", baseline="q", metric=metric)["verdict"][0] == verdict


def test_a_hit_rate_of_all_rows_has_wilsons_interval_and_no_certain_test(sales):
    frame = sales[:50].assign(q=1e3)
    result = frame.fit.summary("y", "p", metrics=made.hit_rate(100), ci=0.95)
    assert result.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(
        [50 / 54.038, 1], rel=1e-4
    )
    test = frame[:6].fit.compare("y", "p", baseline="q", metric=made.hit_rate(100)).iloc[0]
    assert 1e-4 < test["p_value"] < 0.05


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_users_loss_that_never_varies_gives_no_false_certainty(sales, weights):
    frame, miss = sales[:8].assign(q=1e3), made.mean_loss(lambda y, p: abs(p - y) > 100)
    result = frame.fit.summary("y", ["p", "q"], metrics=miss, ci=0.95, weights=weights)
    assert result["value"].tolist() == pytest.approx([0, 1])
    assert set(result["ci_reason"]) == {"unstable"}
    frame["same"] = frame["q"]
    tests = frame.fit.compare("y", ["p", "same"], baseline="q", metric=miss, weights=weights)
    assert 1e-5 < tests["p_value"][0] < 0.05
    assert tests["ci_low"][0] < -1 < tests["ci_high"][0] < 0
    assert tests["p_value"][1] == 1


def test_made_metrics_can_be_sent_to_other_processes(sales):
    metrics = [made.mase("w"), made.hit_rate(3), made.error_quantile(0.8), made.mean_loss(np.hypot)]
    copies = pickle.loads(pickle.dumps(metrics))
    assert_same(*(sales.fit.summary("y", "p", metrics=x, ci=0.9) for x in (metrics, copies)))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_users_function_runs_on_a_cluster_of_processes(sales):
    distributed = pytest.importorskip("distributed")
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    cost = 3
    metrics = [made.mean_loss(lambda y, p: cost * (y - p).clip(0), name="short"), made.mase("w")]
    options = {"metrics": [*metrics, "max_error"], "by": "store", "ci": 0.9, "cluster": "day"}
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **local) as cluster, distributed.Client(cluster):
        result = dd.from_pandas(sales, npartitions=6).fit.summary("y", "p", **options).compute()
    assert_same(result, sales.fit.summary("y", "p", **options))


def test_a_users_function_takes_extra_columns_of_usable_rows(engine):
    def cost(y, p, price, limit):
        assert not np.isnan([price, limit]).any()
        return price * np.minimum(abs(p - y), limit)

    frame = pd.DataFrame({"y": 0, "a": [1, 5, 9], "b": [2, 2, 2], "price": [10, 20, None]})
    frame = frame.assign(a_limit=3, b_limit=[1, np.inf, 1])
    metric = made.mean_loss(cost, columns=["price", "{model}_limit"])
    result = frame.fit.summary("y", ["a", "b"], metrics=metric)
    assert result[["value", "n"]].to_numpy().tolist() == [[35, 2], [25, 2]]
    with pytest.raises(KeyError, match="columns: there is no column 'y_limit'"):
        frame.fit.summary("a", "y", metrics=metric)
    with pytest.raises(TypeError, match="failed on y and p and 'price'"):
        frame.fit.summary("y", "a", metrics=made.mean_loss(cost, columns="price"))


def test_tab_completion_shows_only_the_makers():
    assert dir(made) == sorted(made.__all__)


def test_a_relative_hit_at_the_limit_at_zero_and_below_it(engine):
    frame = pd.DataFrame({"y": [100, 100, 0, 0, -100], "p": [129, 130, 0, 1e-9, -71]})
    hits = frame.fit.score("y", "p", metric=made.hit_rate(0.29, relative=True), by=frame.index)
    assert hits.tolist() == [1, 0, 1, 0, 1]


def test_a_budget_is_judged_by_the_size_of_its_plan():
    books = pd.DataFrame({"actual": [113.2, -120, 50, 5], "plan": [100, -100, 50, 0]})
    names = ["plan_variance", "relative_plan_variance", "relative_bias"]
    got = books.fit.score("actual", "plan", metric=names, by=books.index)
    want = [[13.2, 0.132, -13.2 / 113.2], [-20, -0.2, 1 / 6], [0, 0, 0], [5, np.nan, -1]]
    np.testing.assert_allclose(got, want)
    assert not np.signbit(got.loc[2]).any()


def test_a_share_that_is_declared_in_one_call_has_wilsons_interval(engine):
    metric = share_of(lambda rows: rows.error <= 0, "not_too_high", "Not too high")
    result = pd.DataFrame({"y": range(200), "p": 0}).fit.summary("y", "p", metric=metric, ci=True)
    wilson = 200 / (200 + 1.96**2)
    assert result.loc[0, ["value", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [1, wilson, 1], 1e-3
    )
