"""df.query takes the text of every slice, and selects its rows."""

from decimal import Decimal
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pandas_fitstats.methods.slicing.queries import operand

# With numexpr installed, pandas says this of any query on a nullable column.
pytestmark = pytest.mark.filterwarnings("ignore:Engine has switched to 'python'")

STEPS = pd.Series(np.arange(240) % 15)
TIMES = pd.Timestamp("2024-10-26") + pd.to_timedelta(STEPS * 6, "h")
TEXTS = ["O'Hare", 'say "hi"', "a`b", "C:\\", "two\nlines", "@y", "", " ", "a & b", "#1", "Zürich"]
TEXTS += ["') or (y == 0", "nan", "1", "<b>"]

COLUMNS = {
    "text": STEPS.map(TEXTS.__getitem__),
    "objects": STEPS.map(TEXTS.__getitem__).astype(object),
    "string": STEPS.map(TEXTS.__getitem__).astype("string"),
    "categories": STEPS.map(TEXTS.__getitem__).astype("category"),
    "categories of numbers": (STEPS / 10 - 0.5).astype("category"),
    "categories of float32": (STEPS / 10 - 0.5).astype("float32").astype("category"),
    "categories of times": TIMES.astype("category"),
    "intervals": pd.cut(STEPS, [-1, 3, 7, 14]),
    "booleans": STEPS < 4,
    "nullable booleans": (STEPS < 4).astype("boolean"),
    "integers": STEPS - 6,
    "large integers": (STEPS + 2**60).astype("Int64"),
    "unsigned": (STEPS.astype("uint64") + np.uint64(2**63)).astype("UInt64"),
    "nullable integers": (STEPS - 6).astype("Int8"),
    "floats": STEPS / 7 - 1,
    "close floats": 1 + STEPS * 2.0**-52,
    "tiny floats": (STEPS - 6) * 5e-324,
    "infinite floats": (STEPS / 7).mask(STEPS < 4, -np.inf).mask(STEPS > 7, np.inf),
    "float32": (STEPS / 10 - 0.7).astype("float32"),
    "few float32": (STEPS % 3 / 10 - 0.1).astype("float32"),
    "nullable floats": (STEPS / 10 - 0.7).astype("Float32"),
    "NaN beside NA": (STEPS % 5).astype("Float64") ** 2 / (STEPS % 5).astype("Float64"),
    "sparse": (STEPS / 2).astype("Sparse[float]"),
    "decimals": STEPS.map(lambda x: Decimal(x) / 10),
    "numbers as objects": STEPS.astype(object),
    "mixed": STEPS.map(lambda x: [1, "a", 2.5, "b"][x % 4]),
    "times": TIMES,
    "few times": TIMES.dt.normalize(),
    "nanoseconds": TIMES.astype("datetime64[ns]") + pd.to_timedelta(STEPS, "ns"),
    "times in a zone": TIMES.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "dates": TIMES.dt.date,
    "times of day": TIMES.dt.time,
    "durations": TIMES - TIMES[5],
    "periods": TIMES.dt.to_period("h"),
    "weeks": TIMES.dt.to_period("W"),
}
if find_spec("pyarrow"):
    import pyarrow

    kinds = ["text", "booleans", "integers", "floats", "float32", "decimals", "dates", "durations"]
    for kind in [*kinds, "times", "times in a zone", "categories"]:
        array = pd.arrays.ArrowExtensionArray(pyarrow.array(COLUMNS[kind]))
        COLUMNS[f"Arrow {kind}"] = pd.Series(array)


def assert_queries_hold(frame, **options):
    """Make several values the worst in turn, so that every kind of condition is met."""
    queries, row_number = set(), np.arange(240)
    texts = np.array(list(map(str, frame.iloc[:, :1].to_numpy().tolist())))
    for step in [1, 4, 7, 14, 0]:  # the first row is the one that may be a gap
        near = 5 / (1 + abs(row_number % 15 - step))
        error = near + 5 * (texts == texts[step]) + 3 * (row_number > 120) + row_number / 1e4
        frame = frame.assign(y=0, p=error)
        for row in frame.fit.slices("y", "p", metric="mae", min_n=2, **options).itertuples():
            rows = frame.query(row.slice)
            assert (len(rows), rows["p"].mean()) == (row.n, pytest.approx(row.value)), row.slice
            queries.add(row.slice)
    assert queries
    return queries


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", COLUMNS)
def test_any_dtype_as_a_feature_and_as_a_key(kind, gaps):
    values = COLUMNS[kind]
    if gaps:
        values = values.reindex(np.where(np.arange(240) % 13, np.arange(240), -1)).set_axis(
            STEPS.index
        )
    frame = pd.DataFrame({"x": values, "late": np.arange(240) > 120})
    queries = assert_queries_hold(frame, features="x")
    assert not gaps or any("isna()" in query for query in queries)
    if kind != "NaN beside NA":  # two keys that a query cannot tell apart
        assert_queries_hold(frame, features="late", by="x")


@pytest.mark.parametrize(
    "name",
    ["two words", "it's", 'a "b"', "class", "1st", "a.b", "größe (€)", "datetime", "index", "@"],
)
@pytest.mark.parametrize("kind", ["text", "floats", "times"])
def test_awkward_names(name, kind):
    frame = pd.DataFrame({name: COLUMNS[kind].mask(np.arange(240) % 13 == 0)})
    if name == "it's" and pd.__version__ < "3":  # which has no way to write it beside a text
        with pytest.raises(ValueError, match="cannot name the column"):
            assert_queries_hold(frame, features=name)
    else:
        assert_queries_hold(frame, features=name)


@pytest.mark.parametrize("name", ["round", "__index_level_0__"])
@pytest.mark.parametrize("kind", ["text", "booleans", "floats", "times", "categories of numbers"])
def test_names_that_numexpr_misreads(name, kind):
    frame = pd.DataFrame({name: COLUMNS[kind], "late": np.arange(240) > 120})
    assert_queries_hold(frame, features=[name, "late"])
    assert_queries_hold(frame, features="late", by=name)


def test_no_function_of_numexpr_is_taken_for_a_feature():
    numexpr = pytest.importorskip("numexpr")
    for name in numexpr.expressions.functions:
        query = operand(name, STEPS).equal_to(3)
        assert len(STEPS.to_frame(name).query(query)) == 16, query


@given(st.text(max_size=6), st.lists(st.text(max_size=5), min_size=2, max_size=2, unique=True))
def test_any_text_stays_text(name, texts):
    values = pd.Series(texts * 5, dtype=object)
    frame = pd.DataFrame({name: values, "actual": 0, "predicted": [2, 1] * 5})
    try:
        found = frame.fit.slices("actual", "predicted", features=[name], min_n=1)
    except ValueError as error:
        assert "cannot name the column" in str(error)
    else:
        assert frame.query(found["slice"][0]).index.tolist() == [0, 2, 4, 6, 8]


def test_a_name_that_query_takes_for_another_column_is_refused():
    frame = pd.DataFrame({"a b c": STEPS, "a_b c": -STEPS, "two\nlines": STEPS, "inf": STEPS})
    for name in ("a b c", "two\nlines", "inf"):
        with pytest.raises(ValueError, match=r"cannot name the column.*Rename it"):
            assert_queries_hold(frame, features=name)


def test_index_levels_are_features():
    frame = pd.DataFrame({"a b": COLUMNS["text"], "t": TIMES}).set_index(["a b", "t"])
    assert_queries_hold(frame, features=["a b", "t"])


def test_cuts_are_those_of_qcut_and_are_written_short():
    x = pd.Series(np.random.default_rng(0).normal(size=240))
    for _, rows in x.groupby(pd.qcut(x, 5), observed=True):
        frame = pd.DataFrame({"x": x, "y": 0, "p": 1 + x.isin(rows)})
        (query,) = frame.fit.slices("y", "p", features="x")["slice"]
        assert frame.query(query).index.equals(rows.index)
        assert len(query) < 22


@pytest.mark.parametrize(("common", "query"), [(0, "x > 0"), (100, "x <= 15")])
def test_a_value_that_fills_most_bins_is_set_apart(common, query):
    x = (STEPS + 1).where(np.arange(240) < 36, common)
    frame = pd.DataFrame({"x": x, "y": 0, "p": 1 + (x != common)})
    assert frame.fit.slices("y", "p", features="x")["slice"].tolist() == [query]


@pytest.mark.parametrize("month", [1, 2, 7, 12])
def test_a_number_with_few_values_is_not_cut(month):
    frame = pd.DataFrame({"month": np.arange(600) % 12 + 1, "y": 0})
    frame["p"] = 1 + (frame["month"] == month)
    assert frame.fit.slices("y", "p", features="month")["slice"].tolist() == [f"month == {month}"]


@pytest.mark.parametrize("dtype", [object, "string", str])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f"])
def test_iso_times_left_as_text_are_cut_as_times(dtype, form):
    days = pd.Series(pd.date_range("2024-01-01", periods=550))
    frame = pd.DataFrame({"t": days.dt.strftime(form).astype(dtype).where(days.index < 500)})
    frame = frame.assign(y=0, p=np.repeat([1, 4, 1, 3], [100, 100, 300, 50]))
    found = frame.fit.slices("y", "p", features="t")
    rows = [frame.query(query).index.tolist() for query in found["slice"]]
    assert rows == [list(range(100, 200)), list(range(500, 550))]


@pytest.mark.parametrize("odd", ["unknown", "2024-13-45", ""])
def test_text_that_is_not_all_times_is_taken_value_by_value(odd):
    frame = pd.DataFrame({"t": ["2024-01-01", odd] * 50, "y": 0, "p": [1, 3] * 50})
    assert frame.fit.slices("y", "p", features="t")["slice"].tolist() == [f"t == {odd!r}"]
