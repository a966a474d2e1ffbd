"""``wide=True`` is the tidy result with the metrics across."""

import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from pandas_fitstats.metrics import huber
from tests.backtests import scorable_panels

METRICS = ["rmse", "r2", "pearson"]

options = st.fixed_dictionaries(
    {
        "by": st.sampled_from([None, "a", ["a", "b"]]),
        "over": st.sampled_from([None, "c"]),
        "weights": st.sampled_from([None, "w"]),
        "missing": st.sampled_from(["common", "pairwise"]),
        "ci": st.sampled_from([None, 0.9]),
        "totals": st.booleans(),
        "sort": st.booleans(),
    }
)


def pivoted(tidy):
    """Pivot with pandas. The metrics of one group and pair are consecutive rows."""
    tidy = tidy.assign(row=tidy.index // len(METRICS))
    rows = tidy.groupby("row")
    labels = tidy.loc[:: len(METRICS), :"predicted"].reset_index(drop=True)
    scores = {
        metric + suffix: tidy.pivot(index="row", columns="metric", values=name)[metric]
        for metric in METRICS
        for name, suffix in {"value": "", "ci_low": "_low", "ci_high": "_high"}.items()
        if name in tidy
    }
    shared = dict.fromkeys(["reason", "ci_reason"], "first")
    shared |= {"n_groups": "min", "n_undefined": "max"}
    shared |= dict.fromkeys(["n", "n_dropped", "weight_sum", "n_eff"], "first")
    shared["n_units"] = "min"
    return labels.assign(**scores, **rows.agg({x: how for x, how in shared.items() if x in tidy}))


@given(scorable_panels, options)
def test_it_equals_the_pivoted_tidy_result(frame, options):
    options = options | {"average": options["over"] and "equal"}
    tidy = frame.fit.summary("y", ["p", "q"], metrics=METRICS, **options)
    wide = frame.fit.summary("y", ["p", "q"], metrics=METRICS, wide=True, **options)
    pd.testing.assert_frame_equal(wide, pivoted(tidy), check_exact=True)


def test_windows_and_chunks_take_it(sales):
    options = {"by": "store", "on": "day", "window": 7, "metrics": METRICS}
    want = pivoted(sales.fit.rolling("y", "p", **options))
    for fit in (sales.fit, from_chunks([sales[:100], sales[100:]])):
        pd.testing.assert_frame_equal(fit.rolling("y", "p", wide=True, **options), want)


def test_it_merges_back(sales):
    merged = sales.merge(sales.fit.rmse("y", "p", by="store", wide=True), on="store")
    squares = (sales["p"] - sales["y"]) ** 2
    want = squares.groupby(sales["store"]).transform("mean") ** 0.5
    assert merged["rmse"].tolist() == pytest.approx(want.tolist())


def test_its_columns_can_be_written_to_apart(sales):
    result = sales.fit.summary("y", "p", by="store", wide=True)
    before = result.copy()
    result.loc[:, "r2"] = 0.0
    pd.testing.assert_frame_equal(result.drop(columns="r2"), before.drop(columns="r2"))


@pytest.mark.parametrize("min_n", [1, 100], ids=["no reason", "some reasons"])
@pytest.mark.parametrize("form", ["parquet", "csv", "excel"])
def test_it_survives_a_round_trip(sales, form, min_n):
    options = {"by": ["region", "store"], "totals": True, "ci": 0.9, "min_n": min_n}
    wide, file = sales.fit.summary("y", ["q", "p"], wide=True, **options), io.BytesIO()
    if form == "parquet":
        pytest.importorskip("pyarrow")
        wide.to_parquet(file)
        back = pd.read_parquet(file)
        back["region"] = back["region"].mask(back["region"].isna())  # pandas 2 reads a gap as None
    else:  # these store no dtypes
        getattr(wide, f"to_{form}")(file, index=False)
        file.seek(0)
        back = getattr(pd, f"read_{form}")(file).astype(wide.dtypes)
    pd.testing.assert_frame_equal(back, wide, rtol=1e-14)
    assert wide["reason"].notna().any() == (min_n > 1)


def test_a_key_named_like_a_metric_gets_a_suffix(sales):
    result = sales.rename(columns={"store": "rmse"}).fit.rmse("y", "p", by="rmse", wide=True)
    assert list(result) == ["rmse_key", "actual", "predicted", "rmse", "reason", "n", "n_dropped"]


@pytest.mark.parametrize("name", ["n", "reason", "r2_low"])
def test_a_metric_named_like_another_column_is_refused(sales, name):
    with pytest.raises(ValueError, match=f"{name}' would take the name of another column"):
        sales.fit.summary("y", "p", metrics=["r2", huber(1, name=name)], wide=True)


def test_methods_with_one_row_per_pair_refuse_it(sales):
    with pytest.raises(TypeError, match=r"compare\(\) has no option 'wide'"):
        sales.fit.compare("y", "p", baseline="q", wide=True)
    with pytest.raises(TypeError, match=r"table\(\) has no option 'wide'"):
        sales.fit.table("y", "p", wide=True)
