"""Every kind of key gives the groups, order and dtypes of DataFrame.groupby."""

import gc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats.engine.native.kernels import constants
from pandas_fitstats.keys import buffers as string_memory
from pandas_fitstats.keys import hashing
from pandas_fitstats.keys.buffers import shared_addresses
from tests.frames import assert_like_groupby, needs_arrow
from tests.strategies import seeds

pytestmark = pytest.mark.usefixtures("engine")


def column(values, dtype):
    """Draw rows from a few distinct values, so that groups have several."""
    rows = st.lists(values, min_size=1, max_size=6).flatmap(
        lambda pool: st.lists(st.sampled_from(pool), min_size=20, max_size=20)
    )
    return rows.map(lambda x: pd.Series(x, dtype=dtype))


def integers(dtype):
    info = np.iinfo(dtype.lower().removesuffix("[pyarrow]"))
    near = st.sampled_from([info.min, max(info.min, -4), 0, info.max // 2, info.max - 5])
    values = near.flatmap(lambda low: st.just(st.integers(low, low + 5) | st.just(low)))
    values |= st.just(st.integers(info.min, info.max))
    gaps = st.nothing() if dtype.isalnum() and dtype.islower() else st.none()
    return values.flatmap(lambda x: column(x | gaps, object)).map(
        lambda x: pd.Series(pd.array(x.tolist(), dtype))
    )


# Strings that differ in one byte, at every length around a word's, and in the middle of long ones.
texts = st.builds(
    lambda before, middle, after: "x" * before + middle + "x" * after,
    st.sampled_from([0, 6, 7, 8, 15, 17, 40]),
    st.sampled_from(["", "a", "b", "x", " ", "é", "日", "𝄞"]),
    st.sampled_from([0, 1, 8, 9, 23, 50]),
)
times = st.integers(0, 5).map(lambda day: pd.Timestamp("1969-12-30") + pd.Timedelta(days=day))
floats = st.sampled_from([0.0, -0.0, 1.5, -np.inf, np.nan, -np.nan, 1e-30])

KEYS = {
    **{
        dtype: integers(dtype)
        for dtype in ("int8", "uint8", "int32", "int64", "uint64", "Int16", "Int64")
    },
    "bool": column(st.booleans(), bool),
    "boolean": column(st.booleans() | st.none(), "boolean"),
    "float64": column(floats, "float64"),
    "float32": column(floats, "float32"),
    "Float64": column(st.sampled_from([0.0, 2.5, None]), "Float64"),
    "object": column(texts | st.none(), object),
    "unshared strings": column(
        texts | st.text("aé", max_size=9) | st.sampled_from([None, np.nan]), object
    ).map(lambda x: pd.Series([v if pd.isna(v) else f"{v}!"[:-1] for v in x], dtype=object)),
    "unshared dates": column(times, "datetime64[s]").map(lambda x: x.dt.date),
    "mixed objects": column(st.sampled_from([1, 2, "a", "b"]), object),
    "string[python]": column(texts | st.none(), "string[python]"),
    "category": column(st.sampled_from(["b", "a", "z", None]), pd.CategoricalDtype(list("zcba"))),
    "datetime": column(times | st.none(), "datetime64[s]"),
    "zoned": column(times | st.none(), "datetime64[ns]").map(
        lambda x: x.dt.tz_localize("Asia/Tokyo")
    ),
    "timedelta": column(st.integers(-2, 2) | st.none(), "timedelta64[ns]"),
    "period": column(times | st.none(), "period[D]"),
}
ARROW_KEYS = {
    "string[pyarrow]": column(texts | st.text("a\0", max_size=9) | st.none(), "string[pyarrow]"),
    "large_string": column(texts | st.none(), "large_string[pyarrow]"),
    "binary": column(st.binary(max_size=20) | st.none(), "binary[pyarrow]"),
    "int64[pyarrow]": integers("int64[pyarrow]"),
    "uint8[pyarrow]": integers("uint8[pyarrow]"),
    "bool[pyarrow]": column(st.booleans() | st.none(), "bool[pyarrow]"),
    "date32": column(times.map(pd.Timestamp.date) | st.none(), "date32[pyarrow]"),
}
flags = st.fixed_dictionaries({"sort": st.booleans(), "dropna": st.booleans()})


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KEYS, *(pytest.param(x, marks=needs_arrow) for x in ARROW_KEYS)])
@given(data=st.data(), options=flags, start=st.integers(0, 19), chunks=st.integers(1, 3))
def test_one_key_sliced_and_in_chunks(kind, data, options, start, chunks):
    key = data.draw((KEYS | ARROW_KEYS)[kind])
    key = pd.concat([key.iloc[start:]] * chunks, ignore_index=True)
    assert_like_groupby(key.to_frame("k"), "k", **options)


@given(
    st.lists(
        st.one_of(*(KEYS[k] for k in KEYS if k not in ("mixed objects", "unshared strings"))),
        min_size=2,
        max_size=3,
    ),
    flags,
)
def test_several_keys(keys, options):
    frame = pd.concat(keys, axis=1, keys=list("abc")[: len(keys)])
    assert_like_groupby(frame, list(frame), **options)


def test_keys_whose_combinations_pass_64_bits():
    frame = pd.DataFrame(
        np.random.default_rng(0).integers(0, 60_000, (50, 6)), columns=list("abcdef")
    )
    assert_like_groupby(pd.concat([frame, frame], ignore_index=True), list("abcdef"))


@pytest.mark.parametrize("stray", [-1, 1040, 10**6, 2**62])
@pytest.mark.parametrize("by", ["a", ["b", "a"]])
def test_a_rare_integer_far_from_the_others(stray, by):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 1000, 300_000), "b": rng.integers(5, 8, 300_000)})
    frame.loc[299_998, "a"] = stray
    assert_like_groupby(frame, by)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [
        "dense",
        "sparse",
        "object",
        "string[python]",
        pytest.param("string[pyarrow]", marks=needs_arrow),
    ],
)
@pytest.mark.parametrize("sort", [True, False])
def test_very_many_groups(kind, sort):
    codes = pd.Series(np.random.default_rng(0).integers(0, 150_000, 400_000))
    if kind not in ("dense", "sparse"):
        names = np.array(
            [f"{i}" if i % 2 else f"customer/{i}/profile" for i in range(150_000)], object
        )
        codes = pd.Series(names[codes], dtype=kind).mask(codes % 97 == 0)
    assert_like_groupby(
        (codes * 7919**2 if kind == "sparse" else codes).to_frame("k"), "k", sort=sort
    )


@needs_arrow
def test_arrow_dictionaries():
    import pyarrow

    dtype = pd.ArrowDtype(pyarrow.dictionary(pyarrow.int32(), pyarrow.string()))
    frame = pd.DataFrame({"k": pd.array(["b", None, "a", "b"], dtype), "y": 1, "p": 2})
    result = frame.fit.rmse("y", "p", by="k")
    assert (result["k"].dtype, result["k"].tolist(), result["n"].tolist()) == (
        dtype,
        ["a", "b", pd.NA],
        [1, 2, 1],
    )


@pytest.mark.slow
@given(seeds)
def test_levels_series_arrays_and_functions(rng):
    index = pd.MultiIndex.from_arrays(
        [rng.integers(0, 3, 30), rng.permutation(30)], names=["u", "v"]
    )
    frame = pd.DataFrame({"a": rng.integers(0, 2, 30)}, index)
    for by in (
        "u",
        ["a", "u"],
        [pd.Grouper(level=0)],
        [pd.Grouper(key="a")],
        pd.Series(rng.integers(0, 3, 30), index, name="s").iloc[:3:-1],
        [rng.integers(0, 3, 30), "a"],
        rng.integers(7, 9, 30).tolist(),
        lambda label: label[1] % 2,
    ):
        assert_like_groupby(frame, by)


def test_a_name_that_is_both_a_column_and_a_level_is_refused(sales):
    with pytest.raises(ValueError, match="both a column and an index level"):
        sales.set_index("store", drop=False).fit.r2("y", "p", by="store")


@pytest.mark.parametrize("kind", [*KEYS, *(pytest.param(x, marks=needs_arrow) for x in ARROW_KEYS)])
@settings(max_examples=3)
@given(data=st.data())
def test_one_key_of_enough_rows_for_threads(monkeypatch, kind, data):
    monkeypatch.setattr("pandas_fitstats.keys.factorize._THREADS_FROM", 100_000)
    key = data.draw((KEYS | ARROW_KEYS)[kind])
    parts = [key.take(np.arange(40_000) % length) for length in (3, 20, 7)]
    assert_like_groupby(pd.concat(parts, ignore_index=True).to_frame("k"), "k")


@pytest.mark.parametrize("times", [1, 2, 9])
def test_python_strings_whose_characters_have_the_same_bytes(times):
    lookalikes = [b"ab\x01\x00".decode(codec) for codec in ("latin1", "utf-16le", "utf-32le")]
    keys = pd.Series([text * times for text in lookalikes * 2], dtype=object)
    result = pd.DataFrame({"y": range(6)}).fit.rmse("y", "y", by=keys)
    assert (result["key"].tolist(), result["n"].tolist()) == (sorted(set(keys)), [2, 2, 2])


def test_only_objects_that_rows_share_are_told_apart_by_address():
    """Else each of ten million rows would be a key, just because a sample had no two alike."""
    own = np.array([f"key {i % 500}" for i in range(50_000)], object)
    assert shared_addresses(own) is None
    assert len(set(shared_addresses(np.tile(own[:500], 100)))) == 500


@pytest.mark.parametrize("kind", [*KEYS, *(pytest.param(x, marks=needs_arrow) for x in ARROW_KEYS)])
@settings(max_examples=3)
@given(data=st.data(), options=flags)
def test_one_key_in_long_runs(kind, data, options):
    key = data.draw((KEYS | ARROW_KEYS)[kind])
    lengths = [1, 65_535, 1, 196_607, 1, 1, *range(100, 1500, 100)]  # some end where blocks do
    rows = np.repeat(np.arange(20), lengths)
    key = pd.concat([key.take(rows), key.take(rows[:-3000:-1])], ignore_index=True)
    assert_like_groupby(key.to_frame("k"), "k", **options)


@pytest.mark.parametrize("kind", [int, object, pytest.param("string[pyarrow]", marks=needs_arrow)])
def test_short_runs_of_which_one_key_comes_back(kind):
    numbers = np.arange(10_000) * 7919**2 % 10**9
    numbers[7777] = numbers[3]
    keys = pd.Series(numbers if kind is int else numbers.astype(str), dtype=kind)
    assert_like_groupby(keys.repeat(7).reset_index(drop=True).to_frame("k"), "k")


@pytest.mark.parametrize("dtype", [object, "string[python]"])
def test_unshared_strings_of_enough_rows_for_threads(monkeypatch, dtype):
    monkeypatch.setattr("pandas_fitstats.keys.factorize._THREADS_FROM", 100_000)
    keys = [f"é{i % 7}{i // 50_000}" if i % 11 else None for i in range(120_000)]
    assert_like_groupby(pd.Series(keys, dtype=dtype).to_frame("k"), "k")


@pytest.mark.parametrize("dtype", [object, "string[python]"])
@pytest.mark.parametrize("step", [2, -1, -3])
@pytest.mark.parametrize("run", [1, 500])
def test_shared_strings_of_a_frame_sliced_with_a_step(dtype, step, run):
    names = np.array(["b", None, "a", "é", "a longer name"], object)
    keys = names[np.random.default_rng(0).integers(0, 5, 600_000 // run).repeat(run)]
    frame = pd.DataFrame({"k": pd.Series(keys, dtype=dtype), "y": 1.0})[::step]
    result = frame.fit.rmse("y", "y", by="k")  # on the slice itself, which assign would copy
    want = frame.groupby("k", dropna=False).size()
    assert result["n"].tolist() == want.tolist()
    assert result["k"].dropna().tolist() == want.index.dropna().tolist()


def test_pandas_takes_over_where_a_str_is_laid_out_otherwise(monkeypatch):
    monkeypatch.setattr(constants, "ASCII_AT", constants.ASCII_AT + 1)
    monkeypatch.setattr(string_memory, "in_python", None)
    keys = pd.Series([f"key {i % 7}" for i in range(300)], dtype=object)
    assert_like_groupby(keys.to_frame("k"), "k")


@pytest.mark.parametrize("dtype", [object, pytest.param("string[pyarrow]", marks=needs_arrow)])
@pytest.mark.parametrize("letter", ["x", "\0"])
def test_strings_that_differ_only_in_length(dtype, letter):
    keys = [letter * length for length in [*range(70), 104, 264, 265]]
    result = pd.DataFrame({"y": range(146)}).fit.rmse("y", "y", by=pd.Series(keys * 2, dtype=dtype))
    assert (result["key"].tolist(), set(result["n"])) == (keys, {2})


def test_strings_that_are_not_valid_unicode():
    keys = pd.Series(
        [f"{start}x" for start in ["a", "\ud800", "a", "a", "\ud800"] * 2], dtype=object
    )
    result = pd.DataFrame({"y": range(10)}).fit.rmse("y", "y", by=keys)
    assert (result["key"].tolist(), result["n"].tolist()) == (["ax", "\ud800x"], [6, 4])


@pytest.mark.parametrize(
    "dtype", [object, "string[python]", pytest.param("string[pyarrow]", marks=needs_arrow)]
)
@pytest.mark.parametrize(
    "rare", ["short", None, "x" * 8 + "a" + "x" * 8, "new", "x" * 8 + "b" + "x" * 8]
)
def test_a_rare_key_late_in_the_frame(dtype, rare):
    common = np.array(["short", "", None, "x" * 8 + "a" + "x" * 8], object)
    keys = common[np.random.default_rng(0).integers(0, 4, 300_000)]
    keys[200_000] = rare
    assert_like_groupby(pd.Series(keys, dtype=dtype).to_frame("k"), "k", sort=False)


@pytest.mark.slow
@pytest.mark.parametrize("length", [7, 8, 9, 15, 16, 17, 24, 25, 32, 33, 40, 41, 57, 65, 100])
@pytest.mark.parametrize("dtype", [object, pytest.param("string[pyarrow]", marks=needs_arrow)])
def test_long_strings_that_differ_in_any_one_byte(length, dtype):
    for at in range(length):
        pair = ["x" * at + letter + "x" * (length - at - 1) for letter in "ab"]
        result = pd.DataFrame({"y": [1, 2]}).fit.rmse("y", "y", by=pd.Series(pair, dtype=dtype))
        assert result["key"].tolist() == pair


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("stray", [-1, -(2**31), 70, 2**31 - 1])
def test_a_stray_among_small_integers_in_runs(dtype, stray):
    keys = np.repeat([0, 1, 2], 4000).astype(dtype)
    keys[7001] = stray
    assert_like_groupby(pd.DataFrame({"k": keys}), "k", sort=False)


@pytest.mark.parametrize("late", [None, 0, 39_999])
def test_very_many_groups_in_order_or_nearly(late):
    keys = np.arange(400_000) // 10
    if late is not None:
        keys[[100_000, 300_000]] = late
    assert_like_groupby(pd.DataFrame({"k": keys}), "k")


@pytest.mark.parametrize("dtype", [object, pytest.param("string[pyarrow]", marks=needs_arrow)])
@pytest.mark.parametrize("longer", [16, 32, 96, 256, 65_536])
def test_a_long_string_with_the_ends_of_a_short_one(dtype, longer):
    keys = ["x" * 8, "x" * (8 + longer), "\u7878" * 4]
    result = pd.DataFrame({"y": range(3)}).fit.rmse("y", "y", by=pd.Series(keys, dtype=dtype))
    assert result["key"].tolist() == keys


@pytest.mark.parametrize("dtype", [object, pytest.param("string[pyarrow]", marks=needs_arrow)])
def test_threads_that_each_meet_one_of_two_strings_with_the_same_ends(dtype):
    halves = [[f"{'x' * 9}{middle}{'x' * 9}{k % 3}" for k in range(40)] for middle in "ab"]
    assert_like_groupby(pd.Series(halves[0] + halves[1], dtype=dtype).to_frame("k"), "k")


@needs_arrow
def test_the_codes_of_arrow_text_follow_its_edits_and_end_with_it(engine):
    def counts():
        return frame.fit.rmse("y", "y", by="g").set_index("g")["n"].to_dict()

    frame = pd.DataFrame({"g": pd.array(list("abc") * 50, "string[pyarrow]"), "y": 1})
    gc.collect()
    before = len(hashing._entries)
    assert counts() == counts() == {"a": 50, "b": 50, "c": 50}
    assert len(hashing._entries) - before == (engine == "numba")
    frame.loc[0, "g"] = "b"
    assert counts() == {"a": 49, "b": 51, "c": 50}
    frame["g"] = frame["g"].astype("large_string[pyarrow]")
    assert frame.fit.rmse("y", "y", by="g")["g"].dtype == frame["g"].dtype
    frame = None
    gc.collect()
    assert len(hashing._entries) == before
