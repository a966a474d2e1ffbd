"""A wrong call raises at once, naming the argument and the remedy."""

import sys

import numpy as np
import pandas as pd
import pytest

WRONG = [
    (KeyError, "actual: there is no column 'Y '. Did you mean 'y'", {"actual": "Y "}),
    (KeyError, "by: there is no column 'stor'. Did you mean 'store'", {"by": "stor"}),
    (KeyError, "weights: .*'revenue'. Choose from 'region'", {"weights": "revenue"}),
    (KeyError, "baseline: there is no column", {"baseline": "naive"}),
    (KeyError, "by: .*Did you mean 'day'", {"by": pd.Grouper(key="days", freq="D")}),
    (TypeError, "predicted must be a column label, a Series or an array", {"predicted": {1, 2}}),
    (TypeError, "weights: column 'region'.*holds '", {"weights": "region"}),
    (
        TypeError,
        "by: column 'y' must hold times.*group by the column itself",
        {"by": pd.Grouper(key="y", freq="D")},
    ),
    (TypeError, "by holds values that cannot be grouped", {"by": pd.Series([[1]] * 600)}),
    (TypeError, "no option 'weight'. Did you mean 'weights'", {"weight": "w"}),
    (TypeError, "baseline must be one column", {"baseline": ["p", "q"]}),
    (ValueError, "predicted is an empty list", {"predicted": []}),
    (ValueError, "equal length", {"actual": ["y", "w"], "predicted": ["p", "q", "w"]}),
    (ValueError, "duplicated", {"predicted": ["p", "p"]}),
    (ValueError, "weights has length 2, but the frame has 600", {"weights": [1, 2]}),
    (ValueError, "weights must be.*one-dimensional", {"weights": np.ones((600, 1))}),
    (ValueError, "weights: .*cannot be aligned", {"weights": pd.Series([1, 2], [0, 0])}),
    (ValueError, "weights: .*shares no index label", {"weights": pd.Series([1, 2], [-1, -2])}),
    (KeyError, "A tuple is one label", {"by": ("region", "store")}),
    (ValueError, "by has length 3", {"by": np.arange(3)}),
    (ValueError, "whole numbers.*sampling", {"weights": "w", "weight_kind": "frequency"}),
    (ValueError, "weight_kind must be one of 'sampling', 'frequency'", {"weight_kind": "freq"}),
    (ValueError, "missing must be one of", {"missing": "drop"}),
    (ValueError, "no metric 'r3'. help", {"metrics": ["r3"]}),
    (ValueError, "metrics is empty", {"metrics": []}),
    (ValueError, "'residual_se' needs n_params", {"metrics": "residual_se"}),
    (ValueError, "'r2_baseline' needs baseline", {"metrics": "r2_baseline"}),
    (ValueError, "n_params must be a whole number", {"n_params": 1.5}),
    (ValueError, "min_n must be a whole number", {"min_n": -1}),
    (ValueError, "sort must be True or False", {"sort": "no"}),
    *[
        (ValueError, "ci must be a level between 0 and 1", {"ci": ci})
        for ci in (95, 0, 1, False, np.nan, "a")
    ],
    (ValueError, "Add ci=0.95", {"cluster": "day"}),
]


@pytest.mark.parametrize(("error", "message", "arguments"), WRONG)
def test_wrong_arguments(sales, error, message, arguments):
    with pytest.raises(error, match=message):
        sales.fit.summary(**{"actual": "y", "predicted": "p", **arguments})


def test_a_duplicated_column_matters_only_when_it_is_named(sales):
    frame = sales.rename(columns={"q": "p"})
    with pytest.raises(ValueError, match=r"predicted: the label 'p' is duplicated.*Rename"):
        frame.fit.r2("y", "p")
    assert frame.fit.r2("y", "w")["n"][0] == 600


@pytest.mark.parametrize("name", ["y", "p", "w", "day"])
def test_missing_raise_names_the_column(sales, name):
    options = {"weights": "w", "missing": "raise", "ci": 0.9, "cluster": "day"}
    assert sales.fit.r2("y", "p", **options)["n"][0] == 600
    sales.loc[5, name] = None
    with pytest.raises(ValueError, match=f"'{name}' has 1 missing value.*position 5"):
        sales.fit.r2("y", "p", **options)


def test_a_mistyped_year_is_refused_before_its_bins_are_made(engine):
    times = np.array(["2024-01-01", "0224-01-01"], "datetime64[s]")
    frame = pd.DataFrame({"t": times, "g": [0, 1], "y": 1, "p": 2})
    seconds = pd.Grouper(key="t", freq="s")
    with pytest.raises(ValueError, match=r"between 0?224-01-01.*limit is 2,000,000.*mistyped"):
        frame.fit.r2("y", "p", by=seconds)
    with pytest.raises(ValueError, match="limit is 2,000,000"):
        frame.fit.rolling("y", "p", on="t", every="s", window=5)
    with pytest.raises(ValueError, match=r"finer than.*as_unit"):
        frame.fit.r2("y", "p", by=pd.Grouper(key="t", freq="500ms"))
    assert frame.fit.r2("y", "p", by=["g", seconds])["t"].tolist() == frame["t"].tolist()


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("scipy.special", "stats", lambda fit: fit.r2("y", "p", ci=0.9)),
        ("jinja2", "plot", lambda fit: fit.table("y", "p")),
        ("matplotlib", "plot", lambda fit: fit.plot("y", "p")),
    ],
)
def test_a_missing_extra_is_named(sales, monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pandas_fitstats\[{extra}\]"):
        call(sales.fit)


def test_a_forced_engine_must_exist(sales, monkeypatch):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "gpu")
    with pytest.raises(ValueError, match="'numpy' or 'numba'"):
        sales.fit.r2("y", "p")
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match=r"\[fast\]"):
        sales.fit.r2("y", "p")
