"""Every real numeric column is read as float64, and anything else is refused."""

from decimal import Decimal
from fractions import Fraction
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from tests.reference import assert_exact, assert_same

PLAIN = pd.DataFrame(
    {"y": [12, 120, 90, 33, 0, 7], "p": [60, 100, 127, 5, 1, 9], "w": [1, 2, 3, 1, 2, 3]}
)
GAPS = PLAIN.mask(np.eye(6, 3, dtype=bool))
NUMBERS = ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "float32", "float64"]


def check(frame, like):
    before = frame.copy(deep=True)
    assert_exact(frame.fit.summary("y", "p", weights="w"), like)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "dtype", [*NUMBERS, "float16", "longdouble", ">f8", "object", "Sparse[int64]"]
)
def test_columns_without_gaps(engine, dtype):
    assert_exact(PLAIN.astype(dtype).fit.summary("y", "p", weights="w"), PLAIN)


@pytest.mark.parametrize(
    "dtype",
    [
        "Int8",
        "UInt16",
        "Int64",
        "Float32",
        "Float64",
        "object",
        "Sparse[float64]",
        pd.SparseDtype(float, pd.NA),
    ],
)
def test_columns_with_gaps(engine, dtype):
    check(GAPS.astype(dtype), GAPS)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_arrow_columns_sliced_and_in_chunks(engine, dtype):
    pytest.importorskip("pyarrow")
    arrow = GAPS.astype(f"{dtype}[pyarrow]")
    check(pd.concat([arrow] * 4).iloc[9:], pd.concat([GAPS] * 4).iloc[9:])
    rows = np.arange(30) % 6
    check(arrow.iloc[rows].iloc[11:], GAPS.iloc[rows].iloc[11:])


def test_arrow_decimals_booleans_and_nulls(engine):
    pa = pytest.importorskip("pyarrow")
    y = pd.array(
        [Decimal("0.1"), None, Decimal("1234.567"), Decimal(3)], pd.ArrowDtype(pa.decimal128(20, 9))
    )
    frame = pd.DataFrame(
        {"y": y, "p": pd.array([True, True, False, None], "bool[pyarrow]"), "w": 1}
    )
    check(frame, pd.DataFrame({"y": [0.1, None, 1234.567, 3], "p": [1, 1, 0, None]}))
    nothing = frame.assign(y=pd.array([None] * 4, pd.ArrowDtype(pa.null())))
    assert nothing.fit.r2("y", "p")["reason"][0] == "no_rows"


@pytest.mark.parametrize("dtype", ["bool", "boolean", "Sparse[bool]"])
def test_booleans(engine, dtype):
    check((PLAIN > [20, 20, 1]).astype(dtype), (PLAIN > [20, 20, 1]).astype(float))


def test_objects_of_every_real_kind(engine):
    y = [Decimal("1.5"), None, Fraction(1, 4), np.float32(2), True, pd.NA, 10**20, Decimal("NaN")]
    frame = pd.DataFrame({"y": pd.Series(y, dtype=object), "p": range(8), "w": 1})
    like = frame.assign(y=[1.5, None, 0.25, 2, 1, None, 1e20, None])
    assert_exact(frame.fit.summary("y", "p"), like)


def test_strided_and_mixed_columns(engine, sales):
    frame = pd.DataFrame(
        np.ascontiguousarray(sales[["y", "p", "w"]]), columns=["y", "p", "w"], copy=False
    )
    check(frame.iloc[::-3], frame.iloc[::-3])
    mixed = sales.assign(q=sales["q"].astype("float32"), r=sales["store"].astype("int32"))
    result = mixed.fit.summary("y", ["q", "r"], weights="w")
    assert_exact(result[:3], mixed, "q")
    assert_exact(result[3:], mixed, "r")


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_each_csv_backend_gives_the_same_values(sales, backend):
    pytest.importorskip("pyarrow" if backend == "pyarrow" else "numpy")
    text = sales.assign(y=sales["y"].mask(sales["p"] > 90)).to_csv()
    frames = pd.read_csv(StringIO(text)), pd.read_csv(StringIO(text), dtype_backend=backend)
    assert_same(*(x.fit.summary("y", "p", by=["region", "store"]).iloc[:, 2:] for x in frames))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2"], "'1'.*to_numeric"),
        (["1.5", "n/a"], "'n/a'.*na_values"),
        (pd.Series([1, "2,5"], dtype=object), "'2,5'.*decimal"),
        (pd.Series([1, np.timedelta64(1, "s")], dtype=object), "timedelta64"),
        (pd.Categorical([1, 2]), "category.*astype"),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), "2020-01-01.*total_seconds"),
        (pd.to_timedelta([1, 2], "D"), "1 days.*total_seconds"),
        ([1 + 2j, 3], r"1\+2j.*real part"),
    ],
)
def test_other_columns_are_refused_with_an_offending_value(values, message):
    with pytest.raises(TypeError, match=f"predicted: column 'bad'.*{message}"):
        pd.DataFrame({"y": [1, 2], "bad": values}).fit.r2("y", "bad")


def test_a_long_double_beyond_float64_is_reported_without_a_warning():
    with np.errstate(over="ignore"):
        frame = pd.DataFrame({"y": np.longdouble([1, 2, 1e300]) ** 2, "p": [1, 2, 3]})
    assert frame.fit.rmse("y", "p")["reason"].tolist() == ["infinite_value"]


def test_a_signalling_nan_is_named():
    frame = pd.DataFrame({"y": [Decimal(1), Decimal("sNaN")], "p": [1, 2]})
    with pytest.raises(ValueError, match=r"column 'y' holds Decimal\('sNaN'\)"):
        frame.fit.rmse("y", "p")


@pytest.mark.parametrize("scale", [1e80, 1e200, 1e-80, 1e-200])
def test_extreme_sizes_where_the_processor_reports_no_overflow(monkeypatch, sales, scale):
    frame, errstate = sales[["y", "p", "w"]][:40] * scale, np.errstate
    monkeypatch.setenv("PANDAS_FITSTATS_ENGINE", "numpy")
    monkeypatch.setattr(np, "errstate", lambda **_: errstate(all="ignore"))  # as in WebAssembly
    result = frame.fit.summary("y", "p", weights="w")
    monkeypatch.undo()
    assert_exact(result, frame)
