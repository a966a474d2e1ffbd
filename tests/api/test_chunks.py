"""Any split of the rows gives the result of the whole."""

import weakref
from dataclasses import dataclass
from io import StringIO

import pandas as pd
import pytest
from hypothesis import given

from pandas_fitstats import from_chunks
from tests.frames import needs_arrow
from tests.reference import EVERYTHING, assert_groups_exact, assert_same
from tests.strategies import (
    calls,
    cuts,
    groupings,
    hard_frames,
    panels,
    split,
    weights_of,
    with_times,
)


def csv_chunks(text, **options):
    return from_chunks(pd.read_csv(StringIO(text), chunksize=2, **options))


@given(hard_frames(), cuts)
@pytest.mark.slow
def test_hard_rows_stay_exact_for_any_split(engine, frame, cuts):
    result = from_chunks(split(frame, cuts)).summary(
        "y", "p", by="g", weights=weights_of(frame), **EVERYTHING
    )
    assert_groups_exact(result, frame)


@given(panels().map(with_times), cuts, calls, groupings)
def test_every_method_and_option_equals_the_whole(frame, cuts, call, grouping):
    name, options = call
    results = (
        getattr(x, name)("y", "p", **options, **grouping)
        for x in (from_chunks(split(frame, cuts)), frame.fit)
    )
    assert_same(*results)


@pytest.mark.parametrize("sort", [True, False])
def test_more_chunks_than_are_held_at_once(sales, sort):
    options = {"by": ["region", pd.Grouper(key="day", freq="3D")], "sort": sort, "totals": True}
    chunks = from_chunks(sales[i : i + 7] for i in range(0, 600, 7))
    assert_same(
        chunks.summary("y", ["p", "q"], **options), sales.fit.summary("y", ["p", "q"], **options)
    )


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        (["1", "2", "1.0", "", "2", "1"], {}),
        (["", "", "a", "b", "", ""], {}),
        (["1", "2", "", "", "2", "1"], {}),
        (["True", "False", "", "", "True", ""], {}),
        (["b", "c", "", "", "a", "b"], {"dtype": {"g": "category"}}),
        (["1", "2", "", "", "2", "1"], {"dtype_backend": "numpy_nullable"}),
        (["", "", "2024-01-02", "2024-01-01", "", "2024-01-02"], {"parse_dates": ["g"]}),
    ],
)
def test_dtypes_inferred_chunk_by_chunk(keys, options):
    text = "g,y,p\n" + "".join(
        f"{key},{y},1\n" for key, y in zip(keys, ["1", "2", "3.5", "4", "", ""], strict=True)
    )
    whole = pd.read_csv(StringIO(text), **options)
    assert_same(
        csv_chunks(text, **options).rmse("y", "p", by="g"), whole.fit.rmse("y", "p", by="g")
    )


def test_text_in_one_chunk_names_the_column_and_the_chunk():
    text = "g,y,p\n1,1,1\n2,2,2\n1,3,3\nx,4,oops\n"
    with pytest.raises(TypeError, match=r"In chunk 2, predicted: column 'p'.*'oops'"):
        csv_chunks(text).r2("y", "p")
    with pytest.raises(
        TypeError, match=r"'g' holds numbers in chunk 1 and text in chunk 2.*dtype="
    ):
        csv_chunks(text).r2("y", "y", by="g")


def test_a_one_shot_iterator_cannot_be_used_twice(sales):
    for source in (iter([sales, sales]), (x for x in [sales, sales])):
        chunks = from_chunks(source)
        with pytest.raises(KeyError):
            chunks.r2("y", "typo")
        with pytest.raises(ValueError, match="already used"):
            chunks.r2("y", "p")
    with pytest.raises(ValueError, match="already used"):
        from_chunks(source).r2("y", "p")
    with pytest.raises(ValueError, match="no chunks"):
        from_chunks([]).r2("y", "p")
    again = from_chunks([sales, sales])
    assert again.r2("y", "p")["n"][0] == again.rmse("y", "p")["n"][0] == 1200


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "need cluster=", {"ci": 0.9}),
        (TypeError, "weights must name columns", {"weights": [1, 2]}),
        (TypeError, "by must name a column", {"by": pd.Series([1])}),
        (ValueError, "Use origin=", {"by": pd.Grouper(key="day", freq="7h", origin="start")}),
    ],
)
def test_a_wrong_call_takes_no_chunk(sales, error, message, options):
    chunks = from_chunks(iter([sales]))
    with pytest.raises(error, match=message):
        chunks.r2("y", "p", **options)
    assert chunks.r2("y", "p")["n"][0] == 600


@pytest.mark.parametrize("metric", ["spearman", "median_ae"])
def test_a_metric_that_needs_the_rows_is_refused_by_name(sales, metric):
    chunks = from_chunks(iter([sales]))
    with pytest.raises(ValueError, match=f"'{metric}' needs all rows.*chunks"):
        chunks.summary("y", "p", metrics=["mae", metric])
    assert chunks.r2("y", "p")["n"][0] == 600


def test_what_is_not_an_iterable_of_frames(sales):
    with pytest.raises(TypeError, match=r"use df\.fit"):
        from_chunks(sales)
    with pytest.raises(TypeError, match="chunk 2 is a dict"):
        from_chunks([sales, {}]).r2("y", "p")


@pytest.mark.filterwarnings("ignore:IProgress not found")
def test_progress_counts_the_chunks(sales, capsys):
    assert from_chunks([sales] * 3, progress=True).r2("y", "p")["n"][0] == 1800
    assert "3/3" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:IProgress not found")
@pytest.mark.parametrize("progress", [False, True])
@pytest.mark.parametrize("peek", [False, True])
def test_no_chunk_is_alive_while_the_next_is_read(sales, progress, peek):
    read, alive = [], []

    def fresh(_):
        alive.append(sum(chunk() is not None for chunk in read))
        chunk = sales.copy()
        read.append(weakref.ref(chunk))
        return chunk

    chunks = from_chunks(map(fresh, range(4)), progress=progress)
    if peek:
        assert chunks.corr()["n"][0] == 2400
    else:
        assert chunks.r2("y", "p", by="store")["n"].sum() == 2400
    assert alive == [0, 0, 0, 0]


def test_an_iterator_that_cannot_be_hashed(sales):
    @dataclass
    class Pages:
        left: list

        def __iter__(self):
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()

    pages = Pages([sales, sales])
    assert from_chunks(pages).r2("y", "p")["n"][0] == 1200
    with pytest.raises(ValueError, match="one-shot iterator that was already used"):
        from_chunks(pages).r2("y", "p")


def test_a_long_chunk_of_missing_values_leaves_no_trace(engine, sales):
    result = from_chunks([sales.assign(y=float("nan")), sales]).summary("y", "p", weights="w")
    assert_same(result, sales.fit.summary("y", "p", weights="w").assign(n_dropped=600))


@needs_arrow
@pytest.mark.parametrize("by", ["day", pd.Grouper(key="day", freq="W")])
def test_dates_are_the_same_as_objects_and_in_arrow(sales, by):
    frame = sales.assign(day=sales["day"].dt.date)
    chunks = from_chunks([frame[:300], frame[300:].astype({"day": "date32[pyarrow]"})])
    assert_same(chunks.r2("y", "p", by=by), frame.fit.r2("y", "p", by=by))
