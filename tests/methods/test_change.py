"""change scores two sets of rows, and splits the difference into rate and mix."""

from datetime import date
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pandas_fitstats import from_chunks, metrics
from tests.reference import Exact, assert_same, row_reason, sqrt, triples, usable
from tests.strategies import cuts, hard_frames, panels, seeds, split, weights_of

HALVES = {"on": "day", "before": slice(None, "2024-03-20"), "after": slice("2024-03-21", None)}
EVEN = {"on": "c", "before": [0, 2, 4], "after": slice(5, 8)}


def halves(sales):
    early = sales["day"] <= "2024-03-20"
    return sales[early], sales[~early]


def has_both_sides(frame):
    return frame["c"].isin([0, 2, 4]).any() and (frame["c"] >= 5).any()


def test_a_worked_example_with_groups_that_vanish_and_appear():
    rows = [(1, "a", 1), (1, "a", 3), (1, "b", 4), (1, "gone", 8)]
    rows += [(2, "a", 3), (2, "b", 4), (2, "b", 4), (2, "b", 4), (2, "new", 10), (3, "other", 9)]
    frame = pd.DataFrame(rows, columns=["t", "g", "p"]).assign(y=0)
    result = frame.fit.change("y", "p", on="t", before=1, after=2, by="g", metric="mae")
    assert " ".join(result.columns) == (
        "g level actual predicted metric before after diff reason "
        "share_before share_after rate mix n_before n_after n_dropped_before n_dropped_after"
    )
    assert result["g"].tolist()[:4] == ["a", "b", "gone", "new"]
    assert result["level"].tolist() == [1, 1, 1, 1, 0]
    assert result["reason"].isna().tolist() == [True, True, False, False, True]
    assert set(result["reason"].dropna()) == {"no_rows"}
    want = {
        "before": [2, 4, 8, np.nan, 4],
        "after": [3, 4, np.nan, 10, 5],
        "diff": [1, 0, np.nan, np.nan, 1],
        "share_before": [0.5, 0.25, 0.25, 0, 1],
        "share_after": [0.2, 0.6, 0, 0.2, 1],
        "rate": [0.35, 0, 0, 0, 0.35],
        "mix": [-0.3 * -2, 0.35 * -0.5, -0.25 * 3.5, 0.2 * 5.5, 0.65],
        "n_before": [2, 1, 1, 0, 4],
        "n_after": [1, 3, 0, 1, 5],
    }
    for name, values in want.items():
        assert result[name].tolist() == pytest.approx(values, nan_ok=True), name


@given(hard_frames(), seeds, st.sampled_from(["rmse", "mse", "mae", "bias"]))
def test_rate_and_mix_add_up_to_the_exact_difference(engine, frame, rng, metric):
    frame["t"] = rng.random(len(frame)) < rng.choice([0, 0.2, 0.5, 1], 4)[frame["g"]]
    assume(frame["t"].nunique() == 2)
    options = {"by": "g", "metric": metric, "weights": weights_of(frame)}
    result = frame.fit.change("y", "p", on="t", before=False, after=True, **options)
    numbers = result[["before", "after", "diff", "rate", "mix"]]
    assert not np.isinf(numbers).any(axis=None)
    assert numbers.isna().any(axis=1).equals(result["reason"].notna())
    sides = [triples(rows) for _, rows in frame.groupby("t")]
    if any(map(row_reason, sides)):
        assert result[["rate", "mix"]].isna().all(axis=None)
    elif pd.isna(result["reason"].iloc[-1]):
        formulas = {"rmse": lambda s: sqrt(s.sse / s.w), "mse": lambda s: s.sse / s.w}
        formulas |= {"mae": lambda s: s.sae / s.w, "bias": lambda s: s.p - s.y}
        sums = [Exact(usable(rows)) for rows in sides]
        before, after = map(formulas[metric], sums)
        parts = list(map(Fraction, result[["rate", "mix"]][:-1].to_numpy().ravel()))
        sizes = map(formulas["mae" if metric == "bias" else metric], sums)
        allowed = max(*sizes, *map(abs, parts)) / 10**12 + Fraction(1e-322)
        assert abs(sum(parts) - (after - before)) <= allowed
        assert abs(Fraction(result["diff"].iloc[-1]) - (after - before)) <= allowed


MEANS = ["rmse", "mape", metrics.pinball(0.9), metrics.rmsse("w"), metrics.hit_rate(3)]
MEANS += [metrics.mean_loss(lambda y, p: np.log(abs(p - y)), name="log_error")]
OTHERS = ["r2", "relative_mae", "residual_se", "max_error", "spearman", "median_ae"]


@pytest.mark.parametrize("metric", MEANS + OTHERS, ids=str)
@pytest.mark.parametrize("by", [None, "store", ["region", "store"]])
def test_each_side_is_scored_as_summary_scores_its_rows(sales, metric, by):
    options = {"by": by, "weights": "w", "baseline": "q", "n_params": 2}
    result = sales.fit.change("y", ["p", "w"], metric=metric, **HALVES, **options)
    for side, rows in zip(["before", "after"], halves(sales), strict=True):
        want = rows.fit.summary("y", ["p", "w"], metrics=metric, totals=True, **options)
        want = want[want["level"].isin([0, want["level"].max()])]
        assert result[side].tolist() == pytest.approx(want["value"].tolist())
        assert result[f"n_{side}"].tolist() == want["n"].tolist()
        assert result["predicted"].tolist() == want["predicted"].tolist()
    assert ("rate" in result) == ("mix" in result) == (metric in MEANS)
    if metric in MEANS:
        total = result[-2:]
        assert (total["rate"] + total["mix"]).tolist() == pytest.approx(total["diff"].tolist())


def test_a_group_under_min_n_has_its_reason_and_stays_in_the_sum(sales):
    result = sales.fit.change("y", "p", by="store", min_n=50, **HALVES)
    assert (result["reason"] == "too_few_rows").any()
    assert result[["rate", "mix"]][:-1].to_numpy().sum() == pytest.approx(result["diff"].iloc[-1])


def test_perfect_fits_have_parts_of_zero(sales):
    result = sales.fit.change("y", "y", by="region", ci=0.95, **HALVES)
    assert (result[["diff", "rate", "mix", "ci_low", "ci_high"]] == 0).all(axis=None)
    assert (result["p_value"] == 1).all()


def test_groupby_sort_and_dropna_shape_the_groups(sales):
    sales["store"] = sales["store"].where(sales["store"] != 3)
    result = sales.groupby("store", sort=False).fit.change("y", "p", **HALVES)
    assert result["store"].tolist()[:-1] == sales["store"].dropna().unique().tolist()
    want = sales.dropna().fit.change("y", "p", by="store", sort=False, **HALVES)
    assert_same(result, want)


def test_frequency_weights_act_as_repeated_rows(sales):
    sales["w"] = sales["w"].astype(int)
    options = {"by": "region", "ci": 0.9, **HALVES}
    result = sales.fit.change("y", "p", weights="w", weight_kind="frequency", **options)
    want = sales.loc[sales.index.repeat(sales["w"])].fit.change("y", "p", **options)
    assert_same(*(x.filter(regex="^(?!n_.*(before|after))") for x in (result, want)))


TIMES = pd.Series(
    pd.to_datetime(
        ["2024-04-30 23:00", "2024-05-01 00:00", "2024-05-31 18:00", "2024-06-01 00:00", None]
    )
)
YEARS = ["2023-12-31", "2024-01-01", "2024-12-31", "2025-01-01", None]
SIZES = pd.Categorical(["S", "M", "L", "XL", None], ["S", "M", "L", "XL"], ordered=True)


@pytest.mark.parametrize(
    ("values", "before"),
    [
        ([1, 2, 3, 4, None], slice(2, 3)),
        (pd.array([1, 2, 3, 4, None], "Int8"), range(2, 4)),
        (["a", "b", "c", "d", None], {"b", "c"}),
        (["a", "b", "c", "d", None], slice("b", "c")),
        (SIZES, slice("M", "L")),
        (SIZES.as_unordered(), np.array(["M", "L"])),
        (TIMES, "2024-05"),
        (TIMES, pd.Period("2024-05")),
        (TIMES, slice("2024-05-01", "2024-05-31")),
        (TIMES, [date(2024, 5, 1), pd.Timestamp("2024-05-31 18:00")]),
        (TIMES.dt.tz_localize("Asia/Tokyo"), "2024-05"),
        (TIMES.dt.tz_localize("Asia/Tokyo"), slice("2024-04-30 15:00Z", "2024-05-31 09:00Z")),
        (TIMES.dt.date, "2024-05"),
        (TIMES, pd.period_range("2024-05-01", "2024-05-31")),
        (TIMES.dt.strftime("%Y-%m-%d %H:%M"), "2024-05"),
        (TIMES.dt.strftime("%Y-%m-%dT%H:%M"), slice("2024-05-01", "2024-05-31")),
        (TIMES.astype("category"), "2024-05"),
        (TIMES.dt.to_period("M"), "2024-05"),
        (TIMES.dt.to_period("D"), "2024-05"),
        (TIMES.dt.to_period("h"), slice(date(2024, 5, 1), "2024-05-31")),
        (TIMES.dt.to_period("D"), pd.date_range("2024-05-01", "2024-05-31")),
        (pd.PeriodIndex(["2023Q4", "2024Q1", "2024Q1", "2024Q2", None], freq="Q-MAR"), "2024Q1"),
        (TIMES, np.datetime64("2024-05")),
        (TIMES, pd.date_range("2024-05-01", "2024-05-31 23:00", freq="h")),
        (TIMES.dt.tz_localize("UTC"), pd.date_range("2024-05", periods=124, freq="6h", tz="UTC")),
        (TIMES.astype("string"), pd.date_range("2024-05-01", "2024-05-31").astype(str)),
        (YEARS, "2024"),
        (TIMES.dt.as_unit("s"), [*TIMES[1:3], *(TIMES[0] + pd.to_timedelta(range(1, 9), "ms"))]),
        (TIMES.dt.tz_localize("UTC"), [*TIMES[1:3].dt.tz_localize("UTC").dt.tz_convert("CET")] * 5),
        (TIMES.dt.strftime("%Y-%m-%dT%H:%M:%S"), slice("2024-05", "2024-05-31 18:00")),
        (["W08", "W09", "W10", "W11", None], slice("W09", "W10")),
        (pd.to_datetime(YEARS), slice("2024Q1", "2024Q4")),
        (pd.to_datetime(YEARS).to_period("M"), "2024"),
        (YEARS, slice("2024", "2024")),
        (["20245", "2024", "2024", "2024-A", None], "2024"),
        (np.array([0.1, 0.2, 0.3, 0.4, np.nan], "float32"), [0.2, 0.3]),
        (TIMES - TIMES[0], slice("1h", "30D 19h")),
    ],
)
def test_a_side_is_a_value_a_list_or_a_slice(values, before):
    frame = pd.DataFrame({"t": values, "y": 0, "p": [1, 2, 4, 8, 16]})
    for data in (frame, frame.set_index("t")):
        result = data.fit.change("y", "p", on="t", before=before, after=None, metric="mae")
        assert result.loc[0, ["before", "n_before", "after"]].tolist() == [3, 2, 16]


def test_pythons_times_are_times():
    frame = pd.DataFrame({"t": TIMES.astype(object), "y": 0, "p": [1, 2, 4, 8, 16]})
    result = frame.fit.change("y", "p", on="t", before="2024-05", after="2024-06", metric="mae")
    assert result.loc[0, ["before", "after"]].tolist() == [3, 8]


@pytest.mark.parametrize("front", [lambda x: x.fit, lambda x: from_chunks(split(x, [0.3, 0.6]))])
def test_a_side_with_no_rows_shows_the_values_of_on(sales, front):
    with pytest.raises(ValueError, match=r"no rows for after='West'.*'east'.*'west'"):
        front(sales).change("y", "p", on="region", before="east", after="West")
    with pytest.raises(ValueError, match=r"before='2023' or after='2025'.*2024-03-01.*2024-04-09"):
        front(sales).change("y", "p", on="day", before="2023", after="2025")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"before": slice(0, 2), "after": slice(2, 5)}, ValueError, "both select.*is 2"),
        ({"before": slice("a", "b")}, TypeError, "cannot be compared.*0, 1, 2, 3, 4, 5"),
        ({"on": "day", "before": "spring"}, TypeError, "before='spring' cannot be compared"),
        ({"before": slice(0, 4, 2)}, ValueError, "step"),
        ({"before": np.arange(600) < 9}, TypeError, "not a mask"),
        ({"on": "stor"}, KeyError, "on: there is no column 'stor'"),
        ({"on": ["store"]}, TypeError, "on must be the label"),
        ({"metric": "actual_mean", "ci": 0.95}, ValueError, "no better direction"),
        ({"metric": "error_sum", "ci": 0.95}, ValueError, "grows with the rows"),
        ({"metric": "r2_within"}, ValueError, "r2_within"),
        ({"adjust": "none"}, ValueError, "adjust"),
        ({"adjust": "fdr"}, ValueError, "adjust only shapes"),
        ({"cluster": "day"}, ValueError, "cluster"),
        ({"totals": True}, TypeError, "no option 'totals'"),
        ({"over": "day"}, TypeError, "no option 'over'"),
    ],
)
def test_a_wrong_call_is_refused_by_name(sales, options, error, message):
    with pytest.raises(error, match=message):
        sales.fit.change("y", "p", **{"on": "store", "before": 0, "after": 1} | options)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%b", "%A"])
def test_a_slice_of_dates_as_text_that_does_not_sort_is_refused(sales, form):
    sales["day"], end = sales["day"].dt.strftime(form), date(2024, 3, 20).strftime(form)
    with pytest.raises(TypeError, match="to_datetime"):
        sales.fit.change("y", "p", on="day", before=slice(None, end), after=None)


@pytest.mark.parametrize("prefix", ["", "v", "2024-W"])
def test_a_slice_of_numbers_as_text_that_does_not_sort_is_refused(prefix):
    frame = pd.DataFrame({"t": [f"{prefix}{i}" for i in range(1, 13)], "y": 0, "p": 1})
    sides = {"before": slice(None, f"{prefix}3"), "after": f"{prefix}4"}
    with pytest.raises(TypeError, match=f"'{prefix}10' comes before '{prefix}3'"):
        frame.fit.change("y", "p", on="t", **sides)


def test_a_misspelt_end_among_ordered_categories_is_not_placed_by_the_alphabet():
    frame = pd.DataFrame({"size": SIZES, "y": 0, "p": 1})
    with pytest.raises(TypeError, match="among its ordered categories"):
        frame.fit.change("y", "p", on="size", before=slice(None, "Medium"), after="XL")


def test_only_the_groups_that_moved_get_a_verdict(sales):
    late = sales["day"] > "2024-03-20"
    factor = np.select([late & (sales["store"] == 1), late & (sales["store"] == 4)], [3, 0.2], 1)
    sales["p"] = sales["y"] + (sales["p"] - sales["y"]) * factor
    for metric in ("rmse", "mae"):
        options = {"by": "store", "metric": metric, "ci": 0.95, "serial": False}
        result = sales.fit.change("y", "p", **options, **HALVES)[:-1]
        judged = result[result["verdict"] != "inconclusive"]
        assert judged[["store", "verdict"]].to_numpy().tolist() == [[1, "worse"], [4, "better"]]


@pytest.mark.parametrize(
    "cluster", [None, "day", np.arange(600) % 30], ids=["rows", "days", "shared"]
)
@pytest.mark.parametrize("metric", [*MEANS, "r2", "spearman", "median_ae"], ids=str)
def test_a_verdict_follows_the_metrics_direction(sales, metric, cluster):
    late = sales["day"] > "2024-03-20"
    sales["p"] += late * (sales["p"] - sales["y"]) * 3
    result = sales.fit.change("y", "p", metric=metric, ci=0.9, cluster=cluster, **HALVES)
    assert result["verdict"].tolist() == ["worse"]


def test_chunks_refuse_a_metric_that_needs_the_rows(sales):
    with pytest.raises(ValueError, match="'median_ae' needs all rows"):
        from_chunks([sales]).change("y", "p", metric="median_ae", **HALVES)


@pytest.mark.parametrize(("metric", "after"), [("rmse", "2024-04-01"), ("r2", "2024-04")])
def test_one_side_needs_five_units_and_for_a_share_of_variance_both(sales, metric, after):
    sides = {"on": "day", "before": slice(None, "2024-03-04"), "after": after}
    result = sales.fit.change("y", "p", ci=0.95, metric=metric, **sides)
    assert result.loc[0, ["ci_reason", "verdict"]].tolist() == ["too_few_units", "inconclusive"]


OPTIONS = st.fixed_dictionaries(
    {
        "by": st.sampled_from([None, "a", ["b", "a"]]),
        "weights": st.sampled_from([None, "w"]),
        **dict.fromkeys(["sort", "dropna"], st.booleans()),
    }
)
TESTS = st.sampled_from(
    [
        {},
        {"ci": 0.9, "cluster": "k"},
        {"ci": 0.9, "cluster": "k", "metric": "relative_mae", "baseline": "q"},
    ]
)
CLUSTERED = panels().filter(has_both_sides).map(lambda x: x.assign(k=np.arange(len(x)) % 11))


@given(CLUSTERED, cuts, OPTIONS, TESTS)
def test_chunks_give_the_result_of_the_whole(frame, cuts, options, test):
    results = (
        x.change("y", "p", **EVEN, **options, **test)
        for x in (from_chunks(split(frame, cuts)), frame.fit)
    )
    assert_same(*results)


@pytest.mark.parametrize("options", [{}, {"by": "store", "ci": 0.95, "cluster": "day"}], ids=str)
def test_dask_gives_the_result_of_the_whole(sales, options):
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    parts = dd.from_pandas(sales.sort_values("day", ignore_index=True), npartitions=12)
    lazy, want = (x.fit.change("y", "p", **HALVES, **options) for x in (parts, sales))
    assert_same(lazy.compute(), want)
    assert lazy.dtypes.equals(want.dtypes)
    with pytest.raises(ValueError, match=r"no rows for before='2023'.*2024-03-01"):
        parts.fit.change("y", "p", on="day", before="2023", after="2024-04").compute()


def test_the_times_of_on_are_the_units_also_in_chunks_and_as_the_index(sales):
    options = {"by": "region", "ci": 0.9, "before": "2024-03", "after": "2024-04"}
    want = sales.fit.change("y", "p", on="day", cluster="day", **options)
    indexed = sales.set_index("day").rename_axis(None)
    sales["text"] = sales["day"].astype(str)
    for result in (
        sales.fit.change("y", "p", on="text", **options),
        from_chunks(split(sales, [0.5])).change("y", "p", on="text", **options),
        indexed.fit.change("y", "p", **options),
        sales.set_index(["store", "day"]).fit.change("y", "p", **options),
        from_chunks([indexed[:200], indexed[200:]]).change("y", "p", **options),
    ):
        assert_same(result, want)
    by_rows = sales.fit.change("y", "p", on="day", serial=False, **options)
    sales["late"] = sales["day"] >= "2024-04"
    options |= {"before": False, "after": True}
    assert_same(by_rows, sales.fit.change("y", "p", on="late", **options))


def test_times_of_one_row_each_give_what_they_do_as_clusters(sales):
    sales = sales.assign(t=pd.date_range("2024-03-01", periods=600, freq="2h"))
    options = {"on": "t", "by": "region", "ci": 0.9, "before": "2024-03", "after": "2024-04"}
    assert_same(*(sales.fit.change("y", "p", cluster=x, **options) for x in (None, "t")))


def test_serial_takes_the_numbers_of_on_in_order(sales):
    sales["number"] = sales["day"].dt.day_of_year
    sides = {"on": "number", "before": slice(None, 80), "after": slice(81, None)}
    result = sales.fit.change("y", "p", ci=0.9, serial=True, **sides)
    assert_same(result, sales.fit.change("y", "p", ci=0.9, **HALVES))


def test_without_times_on_must_be_named_and_chunks_need_a_cluster(sales):
    with pytest.raises(TypeError, match="index must hold the times"):
        sales.fit.change("y", "p", before=0, after=1)
    with pytest.raises(ValueError, match="need cluster="):
        from_chunks([sales]).change("y", "p", on="store", before=0, after=1, ci=0.9)
    with pytest.raises(ValueError, match="'sse' grows with the rows"):
        sales.fit.change("y", "p", metric="sse", ci=0.9, **HALVES)


def test_a_pair_is_not_guessed_to_be_a_list_or_a_range(sales):
    with pytest.raises(TypeError, match=r"list \[0, 2\], or slice\(0, 2\)"):
        sales.fit.change("y", "p", on="store", before=(0, 2), after=5)
