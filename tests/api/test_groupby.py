"""groupby(...).fit and resample(...).fit have the groups of that object, in its order."""

import enum

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.frames import numbered, sse
from tests.reference import assert_same
from tests.strategies import seeds

Kind = enum.Enum("Kind", "a b c")
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(origin|offset).*does not take effect", "ignore:.*(PeriodIndex|convention)"
)


def assert_groups_of(grouped):
    result = sse(grouped.fit)
    sizes, sums = grouped.size(), grouped["square"].sum()
    if isinstance(sizes.index, pd.CategoricalIndex):  # pandas 2 ignores observed for a lone Grouper
        sizes, sums = sizes[sizes > 0], sums[sizes > 0]
    assert result["n"].tolist() == sizes.tolist()
    assert result["value"].fillna(0).tolist() == sums.tolist()
    for position in range(sizes.index.nlevels):
        got, keys = result.iloc[:, position], sizes.index.get_level_values(position)
        assert got.isna().tolist() == keys.isna().tolist()
        assert got.dropna().tolist() == keys.dropna().tolist()
        assert keys.name is None or got.name == keys.name


def keyed(rng, n=14):
    frame = numbered(
        text=rng.choice(np.array(["b", "a", "c", None]), n),
        number=rng.choice([3, 1, 2], n),
        category=pd.Categorical(rng.choice(np.array(["x", "z", None]), n), list("zyx")),
        t=pd.Timestamp("2024-01-30 05:00") + pd.to_timedelta(rng.integers(0, 300, n), "h"),
    )
    frame.loc[rng.random(n) < 0.1, "t"] = pd.NaT
    frame.loc[0, "t"] = pd.Timestamp("2024-02-02")
    index = pd.MultiIndex.from_arrays(rng.integers(0, 4, (2, n)), names=["outer", "inner"])
    return frame.assign(square=frame["p"] ** 2).set_axis(index)


sides = st.sampled_from([None, "left", "right"])
time_groupers = st.builds(
    dict,
    key=st.just("t"),
    freq=st.sampled_from(["D", "3D", "7h", "W", "MS"]),
    closed=sides,
    label=sides,
    origin=st.sampled_from(["start_day", "epoch", "end"]),
)
plain_groupers = st.builds(
    dict, key=st.sampled_from(["text", "category"]), sort=st.booleans(), dropna=st.booleans()
)
one_key = st.sampled_from(["text", "number", "category", "inner", lambda label: label[0] % 2])
flags = st.fixed_dictionaries({"sort": st.booleans(), "dropna": st.booleans()})


@settings(max_examples=6 * settings().max_examples)
@given(seeds, st.data(), flags, st.booleans())
def test_any_keys_and_options(rng, data, options, used_before):
    key = one_key | time_groupers
    by = data.draw(key | plain_groupers | st.lists(key, min_size=1, max_size=3, unique_by=type))

    def made(spec):
        return pd.Grouper(**spec) if isinstance(spec, dict) else spec

    by = list(map(made, by)) if isinstance(by, list) else made(by)
    grouped = keyed(rng).groupby(by, observed=True, **options)
    if used_before:
        grouped.size()
    assert_groups_of(grouped)


@pytest.mark.parametrize(
    "group",
    [
        lambda df: df.groupby(level=[1, "outer"], sort=False),
        lambda df: df.groupby(lambda label: label % 2, level="inner"),
        lambda df: df.groupby({0: "low", 1: "low", 2: "high"}, level=0),
        lambda df: df.droplevel(0).groupby(lambda label: label % 2, level=0),
        lambda df: df.droplevel(0).groupby("text", level=0),
        lambda df: df.groupby(df.index),
        lambda df: df.groupby(df["number"].tolist()),
        lambda df: df.groupby([(Kind.c, Kind.a, None)[i % 3] for i in range(14)], sort=False),
        lambda df: df.resample("2D", on="t"),
        lambda df: df.set_index("t").resample("W", closed="left"),
        lambda df: df.set_index("t", append=True).resample("36h", level="t"),
        lambda df: df.set_index(pd.to_timedelta(df["p"] * 17 % 99, "h").rename("d")).resample("D"),
    ],
)
def test_levels_mappings_and_resamplers(group):
    frame = keyed(np.random.default_rng(0))
    grouped = group(frame)
    if isinstance(grouped.size().index, pd.MultiIndex) and grouped.keys is frame.index:
        assert sse(grouped.fit)["key"].tolist() == grouped.size().index.tolist()
    else:
        assert_groups_of(grouped)


@pytest.mark.parametrize("convention", ["start", "end"])
def test_periods_follow_the_convention(convention):
    frame = numbered(t=pd.period_range("2024-01-20", periods=9, freq="W"))
    frame = frame.assign(square=frame["p"] ** 2).set_index("t")
    by = {"freq": "ME", "convention": convention}
    grouped = frame.groupby(pd.Grouper(**by))
    assert_groups_of(grouped)
    assert_same(sse(frame.fit, by=pd.Grouper(**by)), sse(grouped.fit))


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_the_key_column_changes_after_grouping(used_before, in_place):
    frame = keyed(np.random.default_rng(0)).reset_index()
    grouped = frame.groupby(["text", "number"])
    if used_before:
        grouped.size()
    if in_place:
        frame.loc[:5, "number"] = 9
    else:
        frame["number"] = 9
    assert_groups_of(grouped)


def test_keys_keep_their_dtypes():
    frame = keyed(np.random.default_rng(0)).astype({"number": "Int8"})
    by = ["category", "number", "text"]
    for used_before in (False, True):
        grouped = frame.groupby(by, observed=True, sort=False, dropna=False)
        if used_before:
            grouped.size()
        assert_same(sse(grouped.fit), sse(frame.fit, by=by, sort=False))


def test_keys_with_no_order_need_sort_false():
    frame = numbered(k=[Kind.c, Kind.a, Kind.c, None])
    with pytest.raises(TypeError, match="sort=False"):
        sse(frame.fit, by="k")
    for fit in (frame.fit, from_chunks([frame[:2], frame[2:]])):
        result = sse(fit, by="k", sort=False)
        assert result["k"].tolist()[:2] == [Kind.c, Kind.a]
        assert result["value"].tolist() == [10, 4, 16]


def test_values_by_position_follow_the_rows_that_a_resampler_sorts(sales):
    options = {"weights": sales["w"].to_numpy(), "ci": 0.9, "cluster": sales["store"].to_numpy()}
    assert_same(
        sales.resample("W", on="day").fit.r2("y", sales["p"].to_numpy(), **options),
        sales.fit.r2("y", sales["p"].to_numpy(), by=pd.Grouper(key="day", freq="W"), **options),
    )


def test_a_sorting_grouper_refuses_values_by_position(sales):
    fit = sales.groupby(pd.Grouper(key="store", sort=True)).fit
    assert_same(
        fit.r2("y", "p", weights=sales["w"]), sales.fit.r2("y", "p", by="store", weights="w")
    )
    with pytest.raises(ValueError, match="weights: this Grouper may have reordered"):
        fit.r2("y", "p", weights=sales["w"].to_numpy())
    with pytest.raises(ValueError, match="predicted: this Grouper may have reordered"):
        fit.r2("y", sales["p"].to_numpy())


@pytest.mark.skipif(pd.__version__ >= "3", reason="pandas 3 has no axis")
@pytest.mark.filterwarnings("ignore:.*axis:FutureWarning")
def test_groups_of_columns_are_refused():
    with pytest.raises(ValueError, match="axis=1"):
        sse(numbered(k=[1, 2, 3]).groupby([0, 0, 1], axis=1).fit)


def test_what_has_no_fit(sales):
    assert not hasattr(sales.set_index("day")["y"].resample("D"), "fit")
    with pytest.raises(AttributeError, match="Grouper among the keys"):
        sales.set_index("day").groupby("store").resample("W").fit  # noqa: B018
    assert sales.assign(fit=1).resample("D", on="day").fit.sum().sum() == 600
