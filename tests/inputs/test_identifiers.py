"""Nothing is rounded, merged or split on its way in: large integers, mixed ids and NUL."""

from decimal import Decimal
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.frames import numbered, sse

BASE = 1_700_000_000_000_000_000
TIMES = pd.DataFrame({"y": [1, 101, 201, 301], "p": [-9, 111, 191, 311]}) + BASE
DTYPES = ["int64", "uint64", "Int64", "UInt64", "Sparse[int64]", "object", "decimal"]


def stored(frame, dtype):
    if "arrow" in dtype:
        pa = pytest.importorskip("pyarrow")
    if "decimal" not in dtype:
        return frame.astype(dtype)
    decimals = frame.astype(object).map(Decimal)
    return decimals.astype(pd.ArrowDtype(pa.decimal128(30, 2))) if "arrow" in dtype else decimals


@pytest.mark.parametrize("dtype", [*DTYPES, "int64[pyarrow]", "uint64[pyarrow]", "arrow decimal"])
def test_integers_that_would_be_rounded_are_refused_with_a_remedy_that_works(engine, dtype):
    frame = stored(TIMES, dtype)
    with pytest.raises(ValueError, match=rf"actual: column 'y' holds {BASE + 1}") as error:
        frame.fit.rmse("y", "p")
    assert ("astype(object)" in str(error.value)) == ("uint" in dtype.lower())
    signed = frame.astype(object) if "uint" in dtype.lower() else frame
    assert (signed - BASE).fit.rmse("y", "p")["value"][0] == 10
    assert frame.astype(float).fit.rmse("y", "p")["n"][0] == 4


@pytest.mark.parametrize("value", [2**53 + 1, -(2**53) - 1, 2**63 - 1])
@pytest.mark.parametrize("dtype", ["int64", "Int64", "object"])
@pytest.mark.parametrize("column", ["y", "p", "q"])
def test_one_such_value_in_any_scored_column(engine, value, dtype, column):
    frame = pd.DataFrame({"y": 1, "p": 2, "q": range(300), column: [1] * 299 + [value]})
    for fit in (frame.astype(dtype).fit, from_chunks([frame[:9], frame[9:]])):
        with pytest.raises(ValueError, match=f"'{column}' holds {value}.*near in each row"):
            fit.r2("y", "p", baseline="q")


@pytest.mark.parametrize("dtype", ["int64", "Int64", "object", "decimal"])
def test_large_integers_that_float64_holds_are_scored(engine, dtype):
    y = np.array([2**53, -(2**63), BASE, 0])
    frame = stored(pd.DataFrame({"y": y, "p": y + 1024}), dtype)
    assert frame.fit.rmse("y", "p", weights=[BASE + 1] * 4)["value"][0] == 1024


def test_a_large_value_under_a_mask_does_not_count():
    y = pd.arrays.IntegerArray(np.array([1, BASE + 1]), np.array([False, True]))
    assert pd.DataFrame({"y": y, "p": 3}).fit.rmse("y", "p")["value"][0] == 2


LOW, HIGH = [2**62 + 1, 2**62 + 2], [2**63 + 1, 2**63 + 2]


@pytest.mark.parametrize(
    "pieces",
    [
        [(LOW, "int64"), (HIGH, "uint64")],
        [([-1, 5], "int64"), (HIGH, "uint64")],
        [([*LOW, None], "Int64"), (HIGH, "UInt64")],
        [(LOW, "int64"), ([None], "float64")],
        [(LOW, "int64"), ([7, None], "float64")],
        [(LOW, "category"), (HIGH, "category")],
        [(LOW, "category"), (HIGH, "uint64"), ([None], "float64")],
    ],
)
def test_large_ids_stay_apart_across_chunks(pieces):
    chunks = [numbered(k=pd.Series(ids, dtype=dtype)) for ids, dtype in pieces]
    ids = [x for piece, _ in pieces for x in piece]
    result = sse(from_chunks(chunks), by="k")
    assert result["k"].dropna().tolist() == sorted(x for x in ids if x is not None)
    assert result["n"].tolist() == [1] * len(ids)


@pytest.mark.parametrize("ids", [LOW, [10**18 + 1, 10**18 + 2]])
def test_ids_that_read_csv_rounded_for_a_gap_are_refused(ids):
    text = "k,y,p\n" + "".join(f"{k},1,2\n" for k in [*ids, ids[0], ""])
    with pytest.raises(TypeError, match="dtype='Int64'"):
        sse(from_chunks(pd.read_csv(StringIO(text), chunksize=2)), by="k")
    with pytest.raises(TypeError, match="dtype='Int64'"):
        sse(pd.read_csv(StringIO(text)).fit, by="k")
    assert sse(pd.read_csv(StringIO(text)).astype({"k": object}).fit, by="k")["n"].sum() == 4
    chunks = pd.read_csv(StringIO(text), chunksize=2, dtype={"k": "Int64"})
    assert sse(from_chunks(chunks), by="k")["n"].tolist() == [2, 1, 1]


@pytest.mark.parametrize("doses", [[1e16, 2.5e17], [-0.5, 2.0**60], [1e30, np.inf]])
def test_large_quantities_are_keys_like_any_other(doses):
    chunks = [numbered(k=[0]), numbered(k=[*doses, None])]
    for fit in (pd.concat(chunks).fit, from_chunks(chunks)):
        np.testing.assert_array_equal(sse(fit, by="k")["k"], np.sort([0, *doses, np.nan]))


@pytest.mark.parametrize("by", [pd.Series(LOW), dict(enumerate(LOW)), [[*LOW, None]]])
def test_large_ids_stay_apart_beside_a_missing_one(by):
    result = sse(numbered(k=range(3)).fit, by=by)
    assert result["key"].tolist()[:2] == LOW
    assert result["value"].tolist() == [1, 4, 9]


@pytest.mark.parametrize("number", [7, 7.0, True, 2**62 + 1])
def test_an_id_that_is_also_text_is_refused_with_a_remedy_that_works(number):
    text = str(number).removesuffix(".0")
    frame = numbered(k=pd.Series([number, number, text, "x", None], dtype=object))
    for call in (
        lambda: sse(frame.fit, by=frame["k"].astype("category")),
        lambda: sse(frame.groupby("k").fit),
        lambda: sse(frame.fit, cluster="k", ci=0.9),
        lambda: sse(frame.fit, by="k"),
    ):
        with pytest.raises(TypeError, match=f"both {number} and the text '{text}'") as error:
            call()
    as_text = frame.astype({"k": "string"})
    joins_them = sse(as_text.fit, by="k")["n"].tolist() == [3, 1, 1]
    assert ("astype('string')" in str(error.value)) == joins_them


def test_an_id_that_lost_its_leading_zeros_in_some_rows():
    with pytest.raises(TypeError, match=r"'007'.*dtype=\{'k': str\}"):
        sse(numbered(k=pd.Series([7, "007", "x"], dtype=object)).fit, by="k")


@pytest.mark.parametrize("dtype", [object, "string[python]"])
@pytest.mark.parametrize("copies", [1, 8000])
def test_text_that_holds_nul_stays_apart(engine, dtype, copies):
    frame = numbered(k=pd.Series(["a", "a\0c", "a\0b"] * copies, dtype=dtype))
    for fit in (frame.fit, from_chunks([frame[:1], frame[1:]])):
        result = sse(fit, by="k")
        assert result["k"].tolist() == ["a", "a\0b", "a\0c"]
        assert result["k"].dtype == frame["k"].dtype


@pytest.mark.parametrize("copies", [1, 8000])
def test_text_with_undecoded_bytes_stays_apart(engine, copies):
    names = [bytes([109, 128 + i]).decode(errors="surrogateescape") for i in range(100)]
    frame = numbered(k=pd.Series(names * copies, dtype=object))
    assert sse(frame.fit, by="k")["k"].tolist() == names
