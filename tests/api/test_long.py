"""``df.fit.long`` gives what the pivoted frame would."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pandas_fitstats.metrics import mase
from tests.backtests import CALLS, scorable_panels
from tests.reference import assert_same
from tests.strategies import seeds

MODELS = ["p", "q"]


def melted(frame):
    """Give a row per model and row of the frame, which the column i numbers."""
    frame = frame.assign(i=np.arange(len(frame)))
    shared = [label for label in frame if label not in MODELS]
    return frame.melt(shared, MODELS, "model", "forecast")


@pytest.fixture
def log(sales):
    return melted(sales)


def long(log, id="i"):
    return log.fit.long(model="model", id=id)


options = st.fixed_dictionaries(
    {
        "by": st.sampled_from([None, "a", ["a", "b"]]),
        "weights": st.sampled_from([None, "w"]),
        "missing": st.sampled_from(["common", "pairwise"]),
        "baseline": st.sampled_from([None, "q"]),
        "totals": st.booleans(),
        "sort": st.booleans(),
        "dropna": st.booleans(),
    }
)
units = st.sampled_from([{}, {"over": "c"}, {"ci": 0.9}, {"ci": 0.9, "cluster": "c"}])


@given(scorable_panels, seeds, options, units, st.sampled_from(["i", ["a", "i"], ["i", "c", "b"]]))
def test_long_equals_wide(frame, rng, options, units, id):
    log = melted(frame)
    absent = (rng.random(len(log)) < 0.2) & (log["i"] > 0)
    log = log[~absent].sample(frac=1, random_state=rng)
    predictions = log.pivot(index="i", columns="model", values="forecast")
    wide = log.drop_duplicates("i").join(predictions, on="i")
    result = long(log, id).summary("y", "forecast", **options, **units)
    pd.testing.assert_frame_equal(result, wide.fit.summary("y", MODELS, **options, **units))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("by", [None, "region", pd.Grouper(key="day", freq="MS")], ids=str)
def test_every_method_on_a_frame_and_a_groupby(sales, log, call, by):
    wide, log = (x if by is None else x.groupby(by) for x in (sales, log))
    assert_same(call(long(log), "y", "forecast"), call(wide.fit, "y", MODELS))


def test_a_model_gains_nothing_by_skipping_hard_rows(log):
    hard = (log["forecast"] - log["y"]).abs() > 3
    log = log[~(hard & (log["model"] == "q"))]
    result = long(log).rmse("y", "forecast")
    assert result["n"].tolist() == [600 - (hard[600:]).sum()] * 2
    assert (result["n"] + result["n_dropped"]).tolist() == [600, 600]
    assert long(log).rmse("y", "forecast", missing="pairwise")["n"][0] == 600
    with pytest.raises(ValueError, match=r"predicted: 'q' has \d+ missing"):
        long(log).rmse("y", "forecast", missing="raise")


def test_models_with_no_row_in_common_are_refused(log):
    with pytest.raises(ValueError, match=r"leave no row.*pairwise"):
        long(log[300:900]).rmse("y", "forecast")


def test_a_scale_belongs_to_the_observation(sales, log):
    options = {"over": "store", "metrics": [mase("w"), "median_ae"]}
    want = sales.fit.summary("y", MODELS, **options)
    assert_same(long(log).summary("y", "forecast", **options), want)
    log.loc[0, "w"] += 1
    with pytest.raises(ValueError, match="scale: column 'w' differs within an id"):
        long(log).summary("y", "forecast", **options)


def test_compare_tests_the_other_models_against_the_baseline(sales, log):
    for options in ({}, {"over": "day"}):
        result = long(log).compare("y", "forecast", baseline="q", **options)
        assert_same(result, sales.fit.compare("y", "p", baseline="q", **options))
    with pytest.raises(ValueError, match="'p' is the only model"):
        long(log[:600]).compare("y", "forecast", baseline="p")


def test_corr_relates_the_models_to_each_other_or_to_other_columns(sales, log):
    options = {"by": "region", "weights": "w", "ci": 0.9}
    assert_same(long(log).corr("forecast", **options), sales.fit.corr(MODELS, **options))
    want = sales.fit.corr(["y", "w"], MODELS, within="store")
    assert_same(long(log).corr(["y", "w"], "forecast", within="store"), want)
    with pytest.raises(ValueError, match="corr needs columns"):
        long(log).corr()


def test_a_baseline_that_is_no_model_is_a_column_or_values(sales, log):
    want = sales.fit.r2("y", MODELS, baseline="w")
    assert_same(long(log).r2("y", "forecast", baseline="w"), want)
    assert_same(long(log).r2("y", "forecast", baseline=log["w"].to_numpy()), want)
    with pytest.raises(KeyError, match=r"no model 'Q'\. Did you mean 'q'"):
        long(log).r2("y", "forecast", baseline="Q")


def test_values_go_with_the_rows_of_the_long_frame(sales, log):
    log = log.sample(frac=1, random_state=0)
    fit = log[[]].fit.long(model=log["model"].to_numpy(), id=log["i"].sort_index())
    options = {"by": log["region"], "weights": log["w"].to_numpy(), "over": log["day"]}
    result = fit.rmse(log["y"].sort_index(), log["forecast"].to_numpy(), **options)
    assert_same(result, sales.fit.rmse("y", MODELS, by="region", weights="w", over="day"))


def test_index_levels_serve_as_columns(sales, log):
    fit = long(log.set_index(["model", "i", "day", "region"]))
    for by in ("region", pd.Grouper(level="day", freq="W")):
        want = sales.set_index(["day", "region"]).fit.rmse("y", MODELS, by=by)
        assert_same(fit.rmse("y", "forecast", by=by), want)
    want = sales.fit.rolling("y", MODELS, on="day", window=7)
    assert_same(fit.rolling("y", "forecast", window=7), want)


@pytest.mark.parametrize("dtype", ["Float64", "float32", "object", "Int64"])
def test_columns_of_any_dtype_with_gaps(log, dtype):
    log = log.round({"y": 0, "forecast": 0})
    log.loc[log["i"] == 3, "y"] = log.loc[7, "forecast"] = np.nan
    typed = log.astype({"y": dtype, "forecast": dtype, "region": "category"})
    result, want = (long(x).rmse("y", "forecast", by="region") for x in (typed, log))
    assert_same(result.iloc[:, 1:], want.iloc[:, 1:])
    assert result["n_dropped"].sum() == 4


def test_the_names_of_models(log):
    def names(frame, model="model", predicted="forecast"):
        return frame.fit.long(model, "i").rmse("y", predicted)["predicted"].tolist()

    assert names(log[::-1]) == ["p", "q"]
    assert names(log.astype({"model": pd.CategoricalDtype(["q", "unused", "p"])})) == ["q", "p"]
    assert names(log.assign(model=np.repeat([7, 2], 600))) == [2, 7]
    assert names(log.assign(seed=1), ["model", "seed"]) == [("p", 1), ("q", 1)]
    assert names(log, predicted=["forecast", "w"])[1:3] == [("forecast", "q"), ("w", "p")]


def test_a_model_may_be_named_like_a_column(sales, log):
    log["model"] = log["model"].map({"p": "w", "q": "y"})
    result = long(log).r2("y", "forecast", weights="w", baseline="y")
    want = sales.fit.r2("y", MODELS, weights="w", baseline="q")
    assert_same(result.iloc[:, 2:], want.iloc[:, 2:])


def test_many_rows_with_text_ids(engine):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(300_000, 3)), columns=["y", *MODELS])
    wide["series"], wide["step"] = np.divmod(wide.index, 30)
    wide["series"] = "s" + wide["series"].astype(str)
    log = melted(wide).sample(frac=1, random_state=0)
    result = long(log, ["series", "step"]).summary("y", "forecast", by="step")
    assert_same(result, wide.fit.summary("y", MODELS, by="step"))
    log.iloc[-1, 0] += 1
    with pytest.raises(ValueError, match="differs within an id"):
        long(log, ["series", "step"]).rmse("y", "forecast")


def test_a_repeated_model_and_id_is_shown(log):
    with pytest.raises(ValueError, match=r"2 row\(s\) repeat .* first 'q' at region='\w+', i=5\."):
        long(pd.concat([log, log.loc[[605, 2]]]), ["region", "i"])


@pytest.mark.parametrize("value", [99.5, np.nan])
@pytest.mark.parametrize("argument", ["actual", "weights", "by", "over", "cluster"])
@pytest.mark.parametrize("as_values", [False, True])
def test_a_conflict_within_an_id_is_shown(log, argument, value, as_values):
    log["x"] = 1.5
    log.loc[[604, 609], "x"] = value
    options = {"actual": "y", "ci": 0.9, argument: log["x"] if as_values else "x"}
    message = rf"{argument}.* within an id: at i=4 it is 1.5 for 'p' and {value} for 'q'"
    with pytest.raises(ValueError, match=message):
        long(log).rmse(predicted="forecast", **options)


def test_a_conflict_in_text_or_times_is_shown(log):
    log.loc[601, ["region", "day"]] = ["north", pd.NaT]
    with pytest.raises(ValueError, match=r"by: column 'region' differs.*i=1.*'north' for 'q'"):
        long(log).rmse("y", "forecast", by="region")
    with pytest.raises(ValueError, match=r"on: column 'day' differs.*NaT for 'q'"):
        long(log).rolling("y", "forecast", on="day", window=7)
    assert long(log).rmse("y", "forecast")["n"].tolist() == [600, 600]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (KeyError, "id: there is no column 'j'", lambda log: long(log, "j")),
        (KeyError, "model: there is no column", lambda log: log.fit.long("name", "i")),
        (ValueError, "id is empty", lambda log: long(log, [])),
        (ValueError, "'model' names the model", lambda log: long(log, ["i", "model"])),
        (ValueError, "no rows", lambda log: long(log[:0])),
        (ValueError, "names no model in 1 row", lambda log: long(log.shift())),
        (ValueError, "by: 'model' names", lambda log: long(log).rmse("y", "forecast", by="model")),
        (KeyError, "no column 'p'", lambda log: long(log).rmse("y", "p")),
        (TypeError, "'region' must hold real", lambda log: long(log).rmse("y", "region")),
    ],
)
def test_wrong_arguments(log, error, message, call):
    with pytest.raises(error, match=message):
        call(log)


def test_a_pivot_that_would_be_nearly_empty_is_refused():
    with pytest.raises(ValueError, match="100,000 models and 100,000 ids"):
        long(pd.DataFrame({"model": range(100_000), "i": range(100_000)}))


def test_an_error_about_on_names_that_argument():
    log = pd.DataFrame({"model": ["a", "b"], "day": 1, "y": 0, "p": 1})
    with pytest.raises(ValueError, match="on: 'model' names the model"):
        log.fit.long("model", "day").change("y", "p", on="model", before="a", after="b")
