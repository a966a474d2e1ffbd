"""The compiled jackknife over rows gives the results of the one that merges moments."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from pandas_fitstats import metrics
from pandas_fitstats.inference import units
from tests.reference import POINT_METRICS
from tests.strategies import hard_frames, weights_of

pytest.importorskip("numba")

SMOOTH = [
    name for name, metric in POINT_METRICS.items() if not metric.order and name != "r2_within"
]
MADE = [metrics.hit_rate(3), metrics.mase("w"), metrics.coverage(0.8)]
GROUPS = {"by": "store", "totals": True}
CALLS = {
    "summary": lambda fit, **options: fit.summary(
        "y", "p", metrics=SMOOTH, baseline="q", n_params=2, ci=0.9, **GROUPS, **options
    ),
    "made": lambda fit, **options: fit.summary(
        "y", "p", metrics=MADE, quantiles={0.1: "lo", 0.9: "hi"}, ci=0.9, **GROUPS, **options
    ),
    "compare": lambda fit, **options: fit.compare(
        "y", ["p", "lo", "y", "q"], baseline="q", **options
    ),
    "change": lambda fit, **options: fit.change(
        "y", "p", on="store", before=[0, 2], after=[1, 5], by="region", ci=0.9, **options
    ),
}


def on_both_engines(call):
    for engine in ("numba", "numpy"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PANDAS_FITSTATS_ENGINE", engine)
            yield call()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", ["clean", "gaps", "outlier"])
def test_both_give_the_same(sales, call, weights, kind):
    sales = sales.assign(lo=sales["p"] - 5, hi=sales["p"] + 5)
    if kind == "gaps":
        sales = sales.mask(np.random.default_rng(0).random(sales.shape) < 0.03)
        sales = sales.astype({"p": "Float64"})
    if kind == "outlier":
        sales.loc[7, ["y", "p"]] = 1e9, 1.1e9
    results = list(on_both_engines(lambda: call(sales.fit, weights=weights)))
    pd.testing.assert_frame_equal(*results, rtol=1e-6)


@pytest.mark.slow
@given(hard_frames())
def test_hard_input_gives_the_same(frame):
    options = {"metrics": ["rmse", "mae"], "by": "g", "weights": weights_of(frame), "ci": 0.9}
    results = list(on_both_engines(lambda: frame.fit.summary("y", "p", **options)))
    pd.testing.assert_frame_equal(*results, rtol=1e-3)


@pytest.mark.parametrize("name", ["summary", "made", "compare", "change"])
def test_ordinary_rows_need_no_merges(sales, monkeypatch, name):
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numba")
    monkeypatch.setattr(units, "UnitBatch", None)
    result = CALLS[name](sales.assign(lo=sales["p"] - 5, hi=sales["p"] + 5).fit)
    assert result["ci_low"].notna().any()
