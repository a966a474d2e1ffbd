"""df.fit and groupby.fit live peacefully in the user's process."""

import inspect
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score, train_test_split

from pandas_fitstats import FitAccessor, from_chunks, metrics
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.support.threads import single_threaded
from tests.forecasts import suited
from tests.reference import assert_same

CALLS = {
    "r2": {},
    "pearson": {"weights": "w"},
    "rmse": {"ci": 0.9},
    "summary": {"totals": True},
    "explain": {},
    "rolling": {"on": "day", "window": 7},
    "compare": {"baseline": "q"},
}


def test_scikit_learn_still_takes_frames(sales):
    train, test = train_test_split(sales, test_size=100, random_state=0)
    assert (len(train), len(test)) == (500, 100)
    assert cross_val_score(LinearRegression(), sales[["p"]], sales["y"]).min() > 0.8


@pytest.mark.parametrize(
    "use",
    [
        lambda df: df.fit == 1,
        lambda df: df.fit != 1,
        lambda df: df.fit > 1,
        lambda df: df.y == df.fit,
        lambda df: df.y - df.fit,
        lambda df: df.fit.mean(),
        lambda df: np.log(df.fit[0]),
        lambda df: df.assign(z=df.fit),
        lambda df: df.insert(0, "z", df.fit),
        lambda df: df.loc.__setitem__((slice(None), "y"), df.fit),
        lambda df: pd.crosstab(df.y, df.fit),
        lambda df: pd.Series(df.fit),
        lambda df: pd.DataFrame({"y": df.y, "z": df.fit}),
        lambda df: df.y.where(df.y > 1, df.fit),
        lambda df: df[df.fit],
    ],
)
def test_meaning_a_column_named_fit_points_to_brackets(use):
    with pytest.raises((TypeError, AttributeError), match=r'df\["fit"\]'):
        use(pd.DataFrame({"y": [1, 2], "fit": [1, 3]}))


def test_assigning_to_fit_does_what_it_would_without_the_accessor():
    frame = pd.DataFrame({"y": [1, 2], "fit": [1, 3]})
    assert frame.fit.rmse("y", "fit")["value"][0] > 0
    frame.fit = frame["y"]
    assert frame["fit"].tolist() == [1, 2]
    assert frame.fit.rmse("y", "fit")["value"][0] == 0
    other = frame[["y"]]
    other.fit = "a note"
    assert (other.fit, list(other)) == ("a note", ["y"])
    del other.fit
    assert other.fit.rmse("y", "y")["value"][0] == 0


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_a_method(sales, name):
    sales, needed = suited(METRICS[name], sales)
    if name == "r2":
        del needed["baseline"]  # with which it gives r2_baseline
    want = sales.fit.summary("y", "p", by="store", metrics=name, **needed)
    assert_same(getattr(sales.groupby("store").fit, name)("y", "p", **needed), want)


@pytest.mark.parametrize(
    ("name", "metric"), [("smape", "smape"), ("MSE", "mse"), ("r2_score", "r2")]
)
def test_a_method_in_any_spelling_and_on_chunks(sales, name, metric):
    for fit in (sales.fit, from_chunks([sales])):
        assert_same(getattr(fit, name)("y", "p"), sales.fit.summary("y", "p", metrics=metric))
        with pytest.raises(TypeError, match="Did you mean 'weights'"):
            getattr(fit, name)("y", "p", weight="w")


def test_a_metric_with_a_parameter_points_to_its_maker(sales):
    with pytest.raises(AttributeError, match=r"pandas_fitstats\.metrics\.mase\(history="):
        sales.fit.mase("y", "p")
    assert not hasattr(sales.fit, "tweedie_1")
    assert not hasattr(sales.fit, "pinball_1")


def test_a_bare_accessor_shows_the_methods_that_it_has(sales):
    for fit in (sales.fit, sales.groupby("store").fit, from_chunks([sales])):
        shown = re.findall(r"\w+", repr(fit).split(".")[0])
        assert {"score", "mae", "ols"} <= set(shown)
        assert ("plot" in shown) == hasattr(fit, "plot")
    assert 'df["fit"]' in repr(sales.assign(fit=1).fit)


@pytest.mark.parametrize("name", [name for name in dir(FitAccessor) if not name.startswith("_")])
def test_help_has_the_example_before_the_options(name):
    text = getattr(FitAccessor, name).__doc__
    assert text.index(">>>") < text.index("Parameters")
    if name != "long":
        assert text.index("\nby : ") < text.index("Other Parameters") < text.index("\nmin_n : ")


def test_the_help_of_summary_names_every_metric():
    named = set(re.findall(r"\w+", FitAccessor.summary.__doc__))
    assert {*METRICS, *metrics.__all__} - named == set()


def test_writing_into_one_result_leaves_later_ones_alone(sales):
    def score():
        return sales.fit.summary("y", ["p", "q"], by="store", ci=0.9)

    first = score()
    before = first.to_csv()
    for name in first.select_dtypes("category"):
        first[name].array[0] = first[name].cat.categories[-1]
        with suppress(ValueError):  # the newest pandas makes these read-only
            np.asarray(first[name].cat.categories)[0] = "changed"
    with suppress(ValueError):
        first.columns.values[0] = "changed"
    assert score().to_csv() == before


def test_a_later_change_to_the_frame_is_seen(sales):
    assert sales.fit.rmse("y", "p")["value"][0] > 0
    sales["p"] = sales["y"]
    assert sales.fit.rmse("y", "p")["value"][0] == 0


@pytest.mark.parametrize("name", [*CALLS, "table", "plot"])
def test_help_shows_and_explains_every_option(sales, name):
    method = getattr(sales.fit, name)
    actual, predicted, *options = inspect.signature(method).parameters.values()
    assert (actual.name, predicted.name) == ("actual", "predicted")
    assert {"by", "weights", "missing", "totals", "ci"} <= {option.name for option in options}
    for option in options:
        assert option.kind == option.KEYWORD_ONLY
        assert re.search(rf"\n(\w+, )*{option.name}(, \w+)* : ", method.__doc__)


@pytest.mark.slow
def test_importing_and_small_calls_load_no_optional_dependency():
    code = """
import sys, pandas
before = set(sys.modules)
import pandas_fitstats
pandas.DataFrame({"y": range(300_000), "g": "a"}).fit.summary("y", "y", by="g")
loaded = {name.split(".")[0] for name in set(sys.modules) - before}
print(sorted(loaded & {"numba", "scipy", "matplotlib", "jinja2", "dask", "tqdm"}))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def _score(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(600_000, 2)), columns=["y", "p"])
    return frame.fit.summary("y", "p", by=rng.integers(0, 50, 600_000) * 10**9)["value"].tolist()


def test_any_number_of_threads_gives_the_same_bits(engine):
    with single_threaded():
        want = [_score(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(_score, range(4))) == want


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_call_it(engine):
    want = _score()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_score).get(timeout=120) == want


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("options", [{}, {"sort": False, "dropna": False}])
def test_groupby_fit_equals_by(sales, name, options):
    sales.loc[:30, "region"] = None
    by = ["region", "store"]
    result = getattr(sales.groupby(by, **options).fit, name)("y", "p", **CALLS[name])
    options = {"dropna": True, **options, **CALLS[name]}
    assert_same(result, getattr(sales.fit, name)("y", "p", by=by, **options))


def test_groupby_levels_tables_and_plots(sales):
    frame = sales.set_index(["region", "store"])
    assert_same(
        frame.groupby(level=[1, "region"]).fit.r2("y", "p"),
        sales.fit.r2("y", "p", by=["store", "region"]),
    )
    grouped = frame.groupby(level="store")[["y", "p"]]
    assert grouped.fit.table("y", "p").data.equals(sales.fit.table("y", "p", by="store").data)
    assert len(grouped.fit.plot("y", "p").axes) == 6


def test_weights_follow_the_rows_that_a_time_grouper_sorts(sales):
    sales.index = sales.index // 2
    want = sales.fit.r2("y", "p", by=pd.Grouper(key="day", freq="W"), weights="w")
    for weights in ("w", sales["w"], sales["w"].to_numpy()):
        assert_same(
            sales.groupby(pd.Grouper(key="day", freq="W")).fit.r2("y", "p", weights=weights), want
        )


def test_a_groupby_keeps_its_column_named_fit_and_its_keys(sales):
    assert sales.assign(fit=1).groupby("region").fit.sum().sum() == 600
    with pytest.raises(TypeError, match="by comes from the groupby"):
        sales.groupby("region").fit.r2("y", "p", by="store")
